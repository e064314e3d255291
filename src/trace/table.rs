//! The rows of a trace as they were read, before they are linked, selected and given content.

use std::ops::Range;
use std::sync::Arc;

use super::error::Location;
use crate::base::time::Nanos;
use crate::scenario::TraceFormat;
use crate::workload::{ClassId, Course, Trigger};

#[derive(Default)]
pub struct Table {
    /// Known from the header or the first row on.
    pub format: Option<TraceFormat>,
    pub rows: Vec<Row>,
    /// The hash ids of all rows, end to end.
    pub ids: Vec<u64>,
    pub classes: Vec<String>,
    /// The block size that the trace itself states.
    pub block_size: Option<u32>,
    pub spawns: Vec<Spawn>,
    /// Reading stopped at the row limit.
    pub is_partial: bool,
}

#[derive(Default)]
pub struct Row {
    pub location: Location,
    /// On the trace's own clock.
    pub time: Option<u64>,
    /// Left out, it is all that the ids cover.
    pub input: Option<u32>,
    pub output: u32,
    /// Where its prompt's ids lie in [`Table::ids`].
    pub ids: Range<u32>,
    /// Most rows of most traces have none, and stay small.
    pub details: Option<Box<Details>>,
}

#[derive(Default)]
pub struct Details {
    pub name: Option<Arc<str>>,
    pub session: Option<Arc<str>>,
    /// Names a session to the router, and makes no request wait.
    pub routing_key: Option<Arc<str>>,
    /// Bailian: the request before it. Dynamo: the session that started its own.
    pub parent: Option<Arc<str>>,
    /// Think time, after the turn before it or all of `wait_for`.
    pub delay: Option<Nanos>,
    pub wait_for: Vec<Arc<str>>,
    pub dependencies: Vec<NamedDependency>,
    /// How many ids of its output follow those of its prompt in [`Table::ids`].
    pub output_ids: u32,
    /// Dynamo: when it ended in the recording.
    pub end: u64,
    pub priority: i32,
    pub strict_priority: u32,
    pub class: Option<ClassId>,
    pub cancel_after: Option<Nanos>,
    pub worker: Option<u32>,
    pub course: Option<Arc<Course>>,
    pub rank: Option<u32>,
}

pub struct NamedDependency {
    pub on: Arc<str>,
    pub trigger: Trigger,
    pub delay: Nanos,
}

/// Dynamo: a tool call that ran a session of its own.
pub struct Spawn {
    pub child_session: Arc<str>,
    pub source: Arc<str>,
    pub consumer: Option<Arc<str>>,
}

static NO_DETAILS: Details = Details {
    name: None,
    session: None,
    routing_key: None,
    parent: None,
    delay: None,
    wait_for: Vec::new(),
    dependencies: Vec::new(),
    output_ids: 0,
    end: 0,
    priority: 0,
    strict_priority: 0,
    class: None,
    cancel_after: None,
    worker: None,
    course: None,
    rank: None,
};

impl Row {
    pub fn details(&self) -> &Details {
        self.details.as_deref().unwrap_or(&NO_DETAILS)
    }

    /// Its own input, once the block size is settled.
    pub fn input_length(&self) -> u32 {
        self.input.unwrap_or(0)
    }
}
