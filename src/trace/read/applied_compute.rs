//! Applied Compute's agentic traces: a row is a whole session of tool calls.

use std::sync::Arc;

use super::Reader;
use super::layout::Field::{self, *};
use super::record::Record;
use crate::scenario::{MAX_WORKLOAD_REQUESTS, TimeUnit};
use crate::trace::error::Fault;
use crate::trace::table::{Details, Row};
use crate::trace::value::items;

impl Reader<'_, '_> {
    /// Adds its turns as a delta trace has them: the new input of each is a tool's output.
    pub(super) fn add_tool_session(&mut self, record: &Record<'_>) -> Result<(), Fault> {
        let room = MAX_WORKLOAD_REQUESTS - 1 - self.table.rows.len() as u32;
        let calls = record.required(Turns, |text| self.notation.count(text, room))?;
        let prompt = record.required(Input, |text| self.tokens(text))?;
        let last_response = record.required(Output, |text| self.tokens(text))?;
        let responses = one_for_each_call(record, Responses, calls, |text| self.tokens(text))?;
        let results = one_for_each_call(record, ToolOutputs, calls, |text| self.tokens(text))?;
        let latencies = one_for_each_call(record, ToolLatencies, calls, |text| {
            self.wait(text, TimeUnit::Seconds)
        })?;

        let session: Arc<str> = format!("s{}", self.table.rows.len()).into();
        let inputs = [(prompt, 0)].into_iter().chain(results.into_iter().zip(latencies));
        for ((input, delay), output) in inputs.zip(responses.into_iter().chain([last_response])) {
            let details = Details {
                session: Some(session.clone()),
                delay: Some(delay),
                ..Details::default()
            };
            let details = Some(Box::new(details));
            self.table.rows.push(Row {
                location: self.location,
                input: Some(input),
                output,
                details,
                ..Row::default()
            });
        }
        Ok(())
    }
}

fn one_for_each_call<T>(
    record: &Record<'_>,
    field: Field,
    calls: u32,
    mut read: impl FnMut(&str) -> Result<T, String>,
) -> Result<Vec<T>, Fault> {
    record.required(field, |list| match items(list) {
        items if items.len() == calls as usize => items.iter().map(|item| read(item)).collect(),
        items => Err(format!("has {} entries, but num_turns is {calls}", items.len())),
    })
}
