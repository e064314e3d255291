//! An event, as the log keeps it: small, owned, and put into words only when it is shown.

use std::sync::Arc;

use crate::base::time::Nanos;
use crate::engine::Shortage;
use crate::event::{Event, Fact, Outcome, Role, Stage, WorkerState};
use crate::live::Topic;
use crate::report::{Metric, Rules};
use crate::router::Place;
use crate::scenario::TimedEvent;
use crate::workload::RequestId;

#[derive(Clone, Debug)]
pub struct Entry {
    pub at: Nanos,
    pub what: What,
}

/// A fact as it came, or what the log needs of an event that borrows.
#[derive(Clone, Debug)]
pub enum What {
    Fact(Fact),
    Arrived { request: RequestId, input: u32, output: u32 },
    Routed { request: RequestId, role: Role, place: Place, overlap: u32, blocks: u32, ahead: u32 },
    Ended { request: RequestId, worker: Option<u32>, ending: Ending, missed: Option<Metric> },
    Applied(Arc<TimedEvent>),
    Ignored(Arc<str>),
}

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub outcome: Outcome,
    pub output: u32,
    pub ttft: Nanos,
    /// The mean gap between its tokens.
    pub itl: Nanos,
    pub max_gap: Nanos,
    pub latency: Nanos,
}

impl What {
    pub fn of(event: &Event<'_>, rules: &Rules) -> Option<Self> {
        Some(match *event {
            Event::Arrived { request, spec } => {
                Self::Arrived { request, input: spec.input_length, output: spec.output_length }
            }
            Event::Fact(fact) if fact.is_news() => Self::Fact(fact),
            Event::Routed { request, role, decision } => Self::Routed {
                request,
                role,
                place: decision.chosen.place,
                overlap: decision.chosen.overlap_blocks,
                blocks: decision.prompt_blocks,
                ahead: decision.chosen.in_flight,
            },
            Event::Ended(record) => Self::Ended {
                request: record.id,
                worker: record.place.map(|place| place.worker),
                ending: Ending {
                    outcome: record.outcome,
                    output: record.output_length,
                    ttft: record.ttft().unwrap_or(0),
                    itl: record.tpot().unwrap_or(0.0) as Nanos,
                    max_gap: record.max_gap,
                    latency: record.latency(),
                },
                missed: rules.missed(record),
            },
            Event::Applied(event) => Self::Applied(Arc::new(event.clone())),
            Event::Ignored { why } => Self::Ignored(why.into()),
            _ => return None,
        })
    }

    pub fn request(&self) -> Option<RequestId> {
        match *self {
            Self::Fact(fact) => fact.request(),
            Self::Arrived { request, .. }
            | Self::Routed { request, .. }
            | Self::Ended { request, .. } => Some(request),
            _ => None,
        }
    }

    /// The request that it happened to, and the one that made it happen.
    pub fn involved(&self) -> impl Iterator<Item = RequestId> {
        let cause = match self {
            Self::Fact(Fact::Preempted { preemption, .. }) => preemption.by,
            _ => None,
        };
        self.request().into_iter().chain(cause)
    }

    pub fn worker(&self) -> Option<u32> {
        match *self {
            Self::Fact(fact) => fact.worker(),
            Self::Routed { place, .. } => Some(place.worker),
            Self::Ended { worker, .. } => worker,
            _ => None,
        }
    }

    pub fn is_on(&self, worker: u32) -> bool {
        self.worker() == Some(worker)
            || matches!(self, Self::Fact(Fact::TransferStarted { to, .. }) if to.worker == worker)
    }

    pub fn topic(&self) -> Topic {
        match self {
            Self::Fact(Fact::Blocked { .. })
            | Self::Fact(Fact::Entered { stage: Stage::RouterQueue, .. }) => Topic::Blocked,
            Self::Fact(Fact::Preempted { .. }) => Topic::Preemption,
            Self::Ended { ending, missed: None, .. } if ending.outcome == Outcome::Completed => {
                Topic::Routine
            }
            Self::Ended { .. }
            | Self::Fact(Fact::Retried { .. })
            | Self::Ignored(_)
            | Self::Fact(Fact::Entered { stage: Stage::NoWorker, .. })
            | Self::Fact(Fact::WorkerChanged { state: WorkerState::Failed, .. }) => Topic::Trouble,
            Self::Fact(Fact::WorkerChanged { .. })
            | Self::Fact(Fact::Autoscaled { .. })
            | Self::Applied(_) => Topic::Cluster,
            _ => Topic::Routine,
        }
    }

    /// A wait for the token budget lasts a pass or two, and is part of ordinary life.
    pub fn is_notable(&self) -> bool {
        match self {
            Self::Fact(Fact::Blocked { blocked, .. }) => blocked.by != Shortage::TokenBudget,
            _ => self.topic() != Topic::Routine,
        }
    }
}
