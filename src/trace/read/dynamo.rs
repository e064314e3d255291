//! The events of a Dynamo request trace.

use super::Reader;
use super::layout::Field::*;
use super::record::{Record, name};
use crate::scenario::TimeUnit::Milliseconds;
use crate::trace::error::{Fault, quote};
use crate::trace::table::{Details, Row, Spawn};

const SCHEMA: &str = "dynamo.request.trace.v1";

impl Reader<'_, '_> {
    pub(super) fn add_dynamo_event(&mut self, record: &Record<'_>) -> Result<(), Fault> {
        record.required(Schema, |schema| match schema {
            SCHEMA => Ok(()),
            other => Err(format!("is {}, and only `{SCHEMA}` is known", quote(other))),
        })?;
        match record.text(EventType).ok_or_else(|| record.missing(EventType))? {
            "request_end" => self.add_dynamo_request(record),
            "tool_end" | "tool_error" => self.add_tool_span(record),
            "tool_start" | "request_payload" => Ok(()),
            other => Err(record.fault(EventType, format!("{} is not a known event", quote(other)))),
        }
    }

    fn add_dynamo_request(&mut self, record: &Record<'_>) -> Result<(), Fault> {
        let logged = record.required(EventTime, |text| {
            self.clock.read_in(text, Milliseconds, &mut self.notation)
        })?;
        let received = record.optional(Timestamp, |text| {
            self.clock.read_in(text, Milliseconds, &mut self.notation)
        })?;
        let took = record.optional(TotalTime, |text| self.wait(text, Milliseconds))?;
        let details = Details {
            name: Some(record.required(RequestId, name)?),
            session: record.optional(SessionId, name)?,
            parent: record.optional(Parent, name)?,
            end: received
                .zip(took)
                .map_or(logged, |(received, took)| received.saturating_add(took)),
            ..Details::default()
        };
        self.note_block_size(record)?;
        let row = Row {
            location: self.location,
            time: Some(received.unwrap_or(logged.saturating_sub(took.unwrap_or(0)))),
            input: Some(record.required(Input, |text| self.tokens(text))?),
            output: record.required(Output, |text| self.tokens(text))?,
            ids: self.hash_ids(record, HashIds)?,
            details: Some(Box::new(details)),
        };
        self.table.rows.push(row);
        Ok(())
    }

    /// Only a tool call that ran a session matters: the time of others is in the gaps between requests.
    fn add_tool_span(&mut self, record: &Record<'_>) -> Result<(), Fault> {
        if let Some(child_session) = record.optional(ChildSession, name)? {
            let source = record.required(SourceRequest, name)?;
            let consumer = record.optional(ConsumerRequest, name)?;
            self.table.spawns.push(Spawn { child_session, source, consumer });
        }
        Ok(())
    }
}
