//! Weka's traces of coding agents: a row is a whole conversation, with its subagents.
//!
//! The recorded times become waits, so that a faster server gets through a conversation sooner.

use std::collections::BTreeMap;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Reader;
use super::layout::Field::*;
use super::record::{Record, name};
use crate::base::time::{Nanos, SECOND};
use crate::scenario::TimeUnit::Seconds;
use crate::trace::error::{Fault, quote};
use crate::trace::table::{Details, NamedDependency, Row};
use crate::trace::value::items;
use crate::workload::Trigger;

/// Times are rounded, so a request may seem to start this long before the end of the one before.
const ROUNDING: Nanos = SECOND;
const MOST_LEVELS: u32 = 8;

/// A request, as it was recorded.
#[derive(Clone)]
struct Call {
    name: Arc<str>,
    start: Nanos,
    end: Option<Nanos>,
}

#[derive(Clone)]
struct Thread {
    trace: Arc<str>,
    /// The trace's first row.
    first: usize,
    /// Its hash ids mean nothing in another trace.
    is_local: bool,
    session: Arc<str>,
    level: u32,
    spawned_at: Nanos,
    /// Its latest request, or before its first, that of its parent.
    latest: Option<Call>,
}

impl Reader<'_, '_> {
    pub(super) fn add_weka_trace(&mut self, record: &Record<'_>) -> Result<(), Fault> {
        self.note_block_size(record)?;
        record.required(Calls, |_| Ok(()))?;
        let is_local = record.optional(Scope, |scope| match scope {
            "local" | "global" => Ok(scope == "local"),
            other => Err(format!("is {}, not local or global", quote(other))),
        })?;
        if record.text(Models).is_some_and(|models| items(models).len() > 1) {
            self.log.warn("the trace calls several models; the simulated one serves them all");
        }
        let first = self.table.rows.len();
        let trace = record.optional(SessionId, name)?.unwrap_or_else(|| format!("s{first}").into());
        let (session, is_local) = (trace.clone(), is_local.unwrap_or(true));
        let thread =
            Thread { trace, first, is_local, session, level: 0, spawned_at: 0, latest: None };
        self.add_thread(record, thread).map(drop)
    }

    /// Adds the requests of an agent and of its subagents, and returns its last.
    fn add_thread(
        &mut self,
        record: &Record<'_>,
        mut thread: Thread,
    ) -> Result<Option<Call>, Fault> {
        // The last request of each subagent that has not been waited for, in order of start.
        let mut subagents = BTreeMap::new();
        let mut last = None;
        let mut origin = None;
        self.for_each_in(record, Calls, |reader, entry| {
            let time = entry.required(Timestamp, |text| reader.wait(text, Seconds))?;
            // Some producers count a subagent's times from its start, and others from the trace's.
            let is_relative = time + SECOND / 1000 < thread.spawned_at;
            let start =
                time + *origin.get_or_insert(if is_relative { thread.spawned_at } else { 0 });
            match entry.text(Kind).unwrap_or("n") {
                "n" | "s" => {
                    let running = subagents.split_off(&(start + 1, 0));
                    let done = std::mem::replace(&mut subagents, running).into_values();
                    let awaited: Vec<Call> = thread.latest.take().into_iter().chain(done).collect();
                    // Think time is since the agent's own request before.
                    let think = entry.optional(Delay, |text| reader.wait(text, Seconds))?;
                    let think = think.filter(|_| last.is_some() && awaited.len() == 1);
                    last = Some(reader.add_call(entry, &thread, start, think, &awaited)?);
                    thread.latest.clone_from(&last);
                }
                "subagent" if thread.level == MOST_LEVELS => {
                    return Err(Fault::new(format!(
                        "subagents lie over {MOST_LEVELS} deep, the limit"
                    )));
                }
                "subagent" => {
                    let agent = entry.optional(Agent, name)?;
                    let agent = agent.unwrap_or_else(|| reader.table.rows.len().to_string().into());
                    let session = format!("{}/{agent}", thread.session).into();
                    let child = Thread {
                        session,
                        level: thread.level + 1,
                        spawned_at: start,
                        ..thread.clone()
                    };
                    if let Some(call) = reader.add_thread(entry, child)? {
                        subagents.insert((call.start, reader.table.rows.len()), call);
                    }
                }
                other => {
                    return Err(
                        entry.fault(Kind, format!("is {}, not n, s or subagent", quote(other)))
                    );
                }
            }
            Ok(())
        })?;
        Ok(last)
    }

    fn add_call(
        &mut self,
        entry: &Record<'_>,
        thread: &Thread,
        start: Nanos,
        think: Option<Nanos>,
        awaited: &[Call],
    ) -> Result<Call, Fault> {
        let took = entry.optional(TotalTime, |text| self.wait(text, Seconds))?;
        let ids = self.hash_ids(entry, HashIds)?;
        if thread.is_local && !ids.is_empty() {
            // Prompts that differ in their first id share nothing.
            let id = &mut self.table.ids[ids.start as usize];
            *id = xxh3_64_with_seed(&id.to_le_bytes(), thread.first as u64);
        }
        let overlaps = |call: &Call| call.end.is_some_and(|end| end > start + ROUNDING);
        let mut ended = awaited.iter().filter(|call| !overlaps(call));
        let latest_end = ended.try_fold(0, |latest, call| Some(call.end?.max(latest)));
        let idle = think.or(latest_end.map(|end| start.saturating_sub(end)));
        let mut dependencies = Vec::new();
        for call in awaited {
            let on = |trigger, delay| NamedDependency { on: call.name.clone(), trigger, delay };
            if !overlaps(call) {
                dependencies.push(on(Trigger::End, idle.unwrap_or(0)));
            }
            // With no end to count from, the recorded gap lies between the two arrivals.
            if overlaps(call) || idle.is_none() {
                dependencies.push(on(Trigger::Arrival, start.saturating_sub(call.start)));
            }
        }
        let name: Arc<str> =
            format!("{}/{}", thread.trace, self.table.rows.len() - thread.first).into();
        let (own_name, session) = (Some(name.clone()), Some(thread.session.clone()));
        let row = Row {
            location: self.location,
            time: (awaited.is_empty() || idle.is_none()).then_some(start),
            input: Some(entry.required(Input, |text| self.tokens(text))?),
            output: self.output_length(entry)?,
            ids,
            details: Some(Box::new(Details {
                name: own_name,
                session,
                dependencies,
                ..Details::default()
            })),
        };
        self.table.rows.push(row);
        Ok(Call { name, start, end: took.map(|took| start + took) })
    }
}
