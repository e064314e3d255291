//! One request, as the workload states it.

use std::sync::Arc;

use uuid::Uuid;

use super::TokenPath;
use crate::base::random;
use crate::base::time::Nanos;

/// A request's position in the workload. Requests added during a run continue the count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub u32);

impl RequestId {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn uuid(self, seed: u64) -> Uuid {
        let bits = random::derive(seed, "uuid", self.0.into());
        uuid::Builder::from_random_bytes(bits.to_le_bytes()).into_uuid()
    }

    /// The id that the workload gave this request, or else `r` and its position.
    pub fn label(self, name: Option<&str>) -> String {
        name.map_or_else(|| format!("r{}", self.0), str::to_owned)
    }
}

pub type ClassId = u16;

#[derive(Clone, Debug, PartialEq)]
pub struct RequestSpec {
    /// The earliest it can arrive, before `speedup`; the workload's first arrival is 0.
    pub arrival: Nanos,
    /// At least 1.
    pub input_length: u32,
    pub output_length: u32,
    /// The content of its prompt and output.
    pub path: TokenPath,
    /// An engine's `priority` policy serves smaller first; the router's queue serves larger first.
    pub priority: i32,
    /// In the router's queue, a larger one always goes first.
    pub strict_priority: u32,
    pub class: Option<ClassId>,
    /// The id that the trace gave it.
    pub name: Option<Arc<str>>,
    pub turn: Option<Arc<Turn>>,
    /// Its client gives up this long after arrival.
    pub cancel_after: Option<Nanos>,
    /// The worker that it must go to, past the router.
    pub worker: Option<u32>,
    /// The rank of that worker, if it has so many.
    pub rank: Option<u32>,
    /// Few requests have any of this.
    pub course: Option<Arc<Course>>,
}

/// How a request goes, in ways that its engine cannot foresee.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Course {
    /// What it asks for, if a stop token ends it sooner. `u32::MAX` asks for all that is allowed.
    pub max_tokens: Option<u32>,
    /// Its client leaves this long after arrival, before any pass that ends at that instant.
    pub abort_after: Option<Nanos>,
    /// How many drafts each of its passes accepts, round and round, in place of chance.
    pub accepted: Vec<u32>,
}

impl RequestSpec {
    pub fn new(arrival: Nanos, input_length: u32, output_length: u32, path: TokenPath) -> Self {
        Self {
            arrival,
            input_length,
            output_length,
            path,
            priority: 0,
            strict_priority: 0,
            class: None,
            name: None,
            turn: None,
            cancel_after: None,
            worker: None,
            rank: None,
            course: None,
        }
    }
}

/// A request's place in a conversation.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub session: Arc<str>,
    pub index: u32,
}

impl Turn {
    pub fn first(session: Arc<str>) -> Self {
        Self { session, index: 0 }
    }
}

/// `request` is not ready until `delay` after `trigger` happens to `on`.
///
/// Requests joined by dependencies hold one slot of a closed loop between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dependency {
    pub request: RequestId,
    pub on: RequestId,
    pub trigger: Trigger,
    pub delay: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    Arrival,
    /// Completed, rejected or failed.
    End,
}
