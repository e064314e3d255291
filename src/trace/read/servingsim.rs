//! LLMServingSim's workloads: a row is a request, or a session of calls with tools between them.

use super::Reader;
use super::layout::Field::*;
use super::record::{Record, name};
use crate::scenario::TimeUnit::Nanoseconds;
use crate::trace::error::Fault;

impl Reader<'_, '_> {
    pub(super) fn add_servingsim_row(&mut self, record: &Record<'_>) -> Result<(), Fault> {
        if !record.has(Calls) {
            return self.add_request(record);
        }
        let first = self.table.rows.len();
        let session =
            record.optional(SessionId, name)?.unwrap_or_else(|| format!("s{first}").into());
        let mut time = record.optional(TimestampNs, |text| {
            self.clock.read_in(text, Nanoseconds, &mut self.notation)
        })?;
        // A call's tool runs after it, and so delays the next.
        let mut delay = None;
        self.for_each_in(record, Calls, |reader, call| {
            let tool = call.optional(ToolLatencies, |text| reader.wait(text, Nanoseconds))?;
            let mut row = reader.request(call)?;
            let details = row.details.get_or_insert_default();
            details.session = Some(session.clone());
            details.delay = delay.replace(tool.unwrap_or(0));
            row.time = time.take();
            reader.table.rows.push(row);
            Ok(())
        })?;
        if self.table.rows.len() == first { Err(record.fault(Calls, "is empty")) } else { Ok(()) }
    }
}
