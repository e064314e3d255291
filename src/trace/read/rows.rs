//! A row that is one request: Mooncake with all its kin, and every CSV format.

use std::ops::Range;
use std::sync::Arc;

use super::Reader;
use super::layout::Field::{self, *};
use super::record::{Record, name};
use crate::base::time::Nanos;
use crate::scenario::TimeUnit::{self, Milliseconds, Nanoseconds};
use crate::scenario::{MAX_REQUEST_TOKENS, TraceFormat};
use crate::trace::error::{Fault, quote};
use crate::trace::limits;
use crate::trace::table::{Details, NamedDependency, Row};
use crate::trace::value::{items, push_ids, scaled};
use crate::workload::{ClassId, Course, Trigger};

/// A row with only these needs no [`Details`].
const BASIC: u64 = Timestamp.bit()
    | TimestampNs.bit()
    | Input.bit()
    | Output.bit()
    | HashIds.bit()
    | BlockSize.bit();
pub const NO_OUTPUT: &str = "set workload.trace.default_output_length, or name another column in \
                             workload.trace.columns.output_length";
const AGENTIC_SCHEMA: &str = "dynamo.agentic_mooncake";

impl Reader<'_, '_> {
    pub(super) fn add_request(&mut self, record: &Record<'_>) -> Result<(), Fault> {
        self.note_block_size(record)?;
        if record.has(Schema) && !record.has(Output) {
            return self.read_agentic_header(record);
        }
        let row = self.request(record)?;
        self.table.rows.push(row);
        Ok(())
    }

    pub(super) fn request(&mut self, record: &Record<'_>) -> Result<Row, Fault> {
        let input = record.optional(Input, |text| self.tokens(text))?;
        let output = self.output_length(record)?;
        let ids = self.hash_ids(record, HashIds)?;
        if input.is_none() && ids.is_empty() {
            return Err(record.missing(Input));
        }
        let exact = record.optional(TimestampNs, |text| {
            self.clock.read_in(text, Nanoseconds, &mut self.notation)
        })?;
        let time = if exact.is_some() { exact } else { self.timestamp(record)? };
        let details =
            (record.present & !BASIC != 0).then(|| self.details(record, time)).transpose()?;
        Ok(Row { location: self.location, time, input, output, ids, details })
    }

    pub(super) fn tokens(&mut self, text: &str) -> Result<u32, String> {
        self.notation.count(text, MAX_REQUEST_TOKENS)
    }

    pub(super) fn timestamp(&mut self, record: &Record<'_>) -> Result<Option<u64>, Fault> {
        record.optional(Timestamp, |text| {
            self.clock.read(text, record.layout.unit, &mut self.notation)
        })
    }

    pub(super) fn wait(&mut self, text: &str, unit: TimeUnit) -> Result<Nanos, String> {
        let nanos = scaled(self.notation.decimal(text)?, unit.digits());
        let nanos = nanos.filter(|&nanos| nanos <= limits::NANOS);
        nanos.ok_or_else(|| format!("{} is over the limit of {} years", quote(text), limits::YEARS))
    }

    /// Appends the ids in `field` to the table's, and says where they lie.
    pub(super) fn hash_ids(
        &mut self,
        record: &Record<'_>,
        field: Field,
    ) -> Result<Range<u32>, Fault> {
        let start = self.table.ids.len() as u32;
        record.optional(field, |text| push_ids(text, &mut self.table.ids))?;
        Ok(start..self.table.ids.len() as u32)
    }

    pub(super) fn note_block_size(&mut self, record: &Record<'_>) -> Result<(), Fault> {
        let Some(size) = record.optional(BlockSize, |text| self.tokens(text))? else {
            return Ok(());
        };
        if size == 0 {
            return Err(record.fault(BlockSize, "must be at least 1"));
        }
        match *self.table.block_size.get_or_insert(size) {
            stated if stated == size => Ok(()),
            stated => {
                Err(record.fault(BlockSize, format!("is {size}, but {stated} in the rows before")))
            }
        }
    }

    fn read_agentic_header(&mut self, record: &Record<'_>) -> Result<(), Fault> {
        if record.text(Schema) != Some(AGENTIC_SCHEMA) {
            return Err(record
                .fault(Schema, format!("the only header that is known has `{AGENTIC_SCHEMA}`")));
        }
        match record.required(Version, |text| self.notation.count(text, u32::MAX))? {
            2 => Ok(()),
            other => Err(record.fault(Version, format!("is {other}, and only version 2 is known"))),
        }
    }

    pub(super) fn output_length(&mut self, record: &Record<'_>) -> Result<u32, Fault> {
        let stated = record.optional(Output, |text| self.tokens(text))?;
        let listed =
            record.optional(OutputTokenIds, |text| self.tokens(&items(text).len().to_string()))?;
        match (stated, listed) {
            (Some(stated), Some(listed)) if stated != listed => Err(record.fault(
                OutputTokenIds,
                format!("has {listed} tokens, but the output has {stated}"),
            )),
            (None, None) if self.log.is_inline() => Err(record.missing(Output)),
            _ => (stated.or(listed).or(self.settings.default_output_length))
                .ok_or_else(|| record.fault(Output, format!("is missing; {NO_OUTPUT}"))),
        }
    }

    fn details(&mut self, record: &Record<'_>, time: Option<u64>) -> Result<Box<Details>, Fault> {
        let delay = record.optional(Delay, |text| self.wait(text, Milliseconds))?;
        let tool_wait = record.optional(ToolWait, |text| self.wait(text, Milliseconds))?;
        let cancel_after = record.optional(CancelAfter, |text| self.wait(text, Milliseconds))?;
        let wait_for = record
            .optional(WaitFor, |text| items(text).iter().map(|id| name(id.trim())).collect())?;
        if record.layout.format == TraceFormat::AgenticMooncake && !record.has(RequestId) {
            return Err(record.missing(RequestId));
        }
        Ok(Box::new(Details {
            name: record.optional(RequestId, name)?,
            session: record.optional(SessionId, name)?,
            routing_key: record.optional(RoutingKey, name)?,
            parent: record.optional(Parent, name)?.filter(|parent| &**parent != "-1"),
            delay: delay.into_iter().chain(tool_wait).reduce(|delay, wait| delay + wait),
            wait_for: wait_for.unwrap_or_default(),
            dependencies: self.dependencies(record)?,
            output_ids: self.hash_ids(record, OutputHashIds)?.len() as u32,
            end: 0,
            priority: record.optional(Priority, |text| self.notation.signed(text))?.unwrap_or(0),
            strict_priority: record
                .optional(StrictPriority, |text| self.notation.count(text, u32::MAX))?
                .unwrap_or(0),
            cancel_after: record
                .optional(CancelAfterNs, |text| self.wait(text, Nanoseconds))?
                .or(cancel_after),
            worker: record.optional(Worker, |text| self.notation.count(text, u32::MAX))?,
            course: self.course(record, time)?,
            rank: record.optional(Rank, |text| self.notation.count(text, u32::MAX))?,
            class: record.optional(Class, |text| self.class(text))?,
        }))
    }

    /// `time` is the row's timestamp.
    fn course(
        &mut self,
        record: &Record<'_>,
        time: Option<u64>,
    ) -> Result<Option<Arc<Course>>, Fault> {
        let stops = record.optional(StopToken, |text| match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(format!("{} is neither true nor false", quote(text))),
        })?;
        let max_tokens = record.optional(MaxTokens, |text| self.notation.count(text, u32::MAX))?;
        let abort_after = record.optional(AbortAt, |text| {
            let arrival = time.ok_or("needs a timestamp; without one, give cancel_after_ms")?;
            let at = self.clock.read(text, record.layout.unit, &mut self.notation)?;
            at.checked_sub(arrival)
                .ok_or_else(|| format!("{} is before the timestamp", quote(text)))
        })?;
        let accepted = record.optional(Accepted, |text| {
            items(text).iter().map(|drafts| self.notation.count(drafts.trim(), u32::MAX)).collect()
        })?;
        let max_tokens = max_tokens.or((stops == Some(true)).then_some(u32::MAX));
        let course = Course { max_tokens, abort_after, accepted: accepted.unwrap_or_default() };
        Ok((course != Course::default()).then(|| course.into()))
    }

    /// Those of version 2 of agentic Mooncake.
    fn dependencies(&mut self, record: &Record<'_>) -> Result<Vec<NamedDependency>, Fault> {
        let mut dependencies = Vec::new();
        self.for_each_in(record, Dependencies, |reader, entry| {
            let trigger = match entry.text(Kind) {
                Some("dispatch") => Trigger::Arrival,
                Some("completion") | None => Trigger::End,
                Some(_) => return Err(entry.fault(Kind, "must be dispatch or completion")),
            };
            let delay = entry.optional(Delay, |text| reader.wait(text, Milliseconds))?.unwrap_or(0);
            dependencies.push(NamedDependency {
                on: entry.required(RequestId, name)?,
                trigger,
                delay,
            });
            Ok(())
        })?;
        Ok(dependencies)
    }

    fn class(&mut self, text: &str) -> Result<ClassId, String> {
        let (name, classes) = (name(text)?, &mut self.table.classes);
        let index = classes.iter().position(|known| **known == *name).unwrap_or(classes.len());
        if index == limits::CLASSES {
            return Err(format!("{} is one more than the limit of {index} classes", quote(text)));
        } else if index == classes.len() {
            classes.push(name.to_string());
        }
        Ok(index as ClassId)
    }
}
