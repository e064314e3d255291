//! An event, as the log keeps it: small, owned, and put into words only when it is shown.

use std::sync::Arc;

use crate::base::time::Nanos;
use crate::engine::{Admission, Blocked, Load, Preemption, Shortage};
use crate::event::{Event, Outcome, Role, Stage, WorkerState};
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

#[derive(Clone, Debug)]
pub enum What {
    Arrived {
        request: RequestId,
        input: u32,
        output: u32,
    },
    /// It waits somewhere other than in a worker's queue.
    Held {
        request: RequestId,
        stage: Stage,
    },
    Routed {
        request: RequestId,
        role: Role,
        place: Place,
        overlap: u32,
        blocks: u32,
        ahead: u32,
    },
    Admitted {
        place: Place,
        admission: Admission,
        again: bool,
    },
    Blocked {
        place: Place,
        blocked: Blocked,
    },
    Preempted {
        place: Place,
        preemption: Preemption,
    },
    Evicted {
        place: Place,
        blocks: u32,
    },
    Loading {
        place: Place,
        load: Load,
    },
    Transfer {
        request: RequestId,
        from: Place,
        to: Place,
        tokens: u32,
        ends: Nanos,
    },
    FirstToken {
        request: RequestId,
        place: Place,
        ttft: Nanos,
    },
    Retried {
        request: RequestId,
        worker: u32,
    },
    Ended {
        request: RequestId,
        worker: Option<u32>,
        ending: Ending,
        missed: Option<Metric>,
    },
    WorkerChanged {
        worker: u32,
        state: WorkerState,
    },
    Autoscaled {
        group: usize,
        from: u32,
        to: u32,
        measured: f64,
        target: f64,
    },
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
    pub latency: Nanos,
}

impl What {
    pub fn of(event: &Event<'_>, rules: &Rules) -> Option<Self> {
        Some(match *event {
            Event::Arrived { request, spec } => {
                Self::Arrived { request, input: spec.input_length, output: spec.output_length }
            }
            Event::Entered {
                request,
                stage: stage @ (Stage::RouterQueue | Stage::NoWorker | Stage::Reserving),
            } => Self::Held { request, stage },
            Event::Routed { request, role, decision } => Self::Routed {
                request,
                role,
                place: decision.chosen.place,
                overlap: decision.chosen.overlap_blocks,
                blocks: decision.prompt_blocks,
                ahead: decision.chosen.in_flight,
            },
            Event::Admitted { place, admission, again } => {
                Self::Admitted { place, admission, again }
            }
            Event::Blocked { place, blocked } => Self::Blocked { place, blocked },
            Event::Preempted { place, preemption } => Self::Preempted { place, preemption },
            Event::Evicted { place, blocks } => Self::Evicted { place, blocks },
            Event::Loading { place, load } => Self::Loading { place, load },
            Event::TransferStarted { request, from, to, tokens, ends } => {
                Self::Transfer { request, from, to, tokens, ends }
            }
            Event::FirstToken { request, place, ttft } => Self::FirstToken { request, place, ttft },
            Event::Retried { request, worker } => Self::Retried { request, worker },
            Event::Ended(record) => Self::Ended {
                request: record.id,
                worker: record.place.map(|place| place.worker),
                ending: Ending {
                    outcome: record.outcome,
                    output: record.output_length,
                    ttft: record.ttft().unwrap_or(0),
                    itl: record.tpot().unwrap_or(0.0) as Nanos,
                    latency: record.latency(),
                },
                missed: rules.missed(record),
            },
            Event::WorkerChanged { worker, state } => Self::WorkerChanged { worker, state },
            Event::Autoscaled { group, from, to, measured, target } => {
                Self::Autoscaled { group, from, to, measured, target }
            }
            Event::Applied(event) => Self::Applied(Arc::new(event.clone())),
            Event::Ignored { why } => Self::Ignored(why.into()),
            _ => return None,
        })
    }

    pub fn request(&self) -> Option<RequestId> {
        match *self {
            Self::Arrived { request, .. }
            | Self::Held { request, .. }
            | Self::Routed { request, .. }
            | Self::Admitted { admission: Admission { request, .. }, .. }
            | Self::Blocked { blocked: Blocked { request, .. }, .. }
            | Self::Preempted { preemption: Preemption { victim: request, .. }, .. }
            | Self::Loading { load: Load { request, .. }, .. }
            | Self::Transfer { request, .. }
            | Self::FirstToken { request, .. }
            | Self::Retried { request, .. }
            | Self::Ended { request, .. } => Some(request),
            _ => None,
        }
    }

    /// The request that it happened to, and the one that made it happen.
    pub fn involved(&self) -> impl Iterator<Item = RequestId> {
        let cause = match self {
            Self::Preempted { preemption, .. } => preemption.by,
            _ => None,
        };
        self.request().into_iter().chain(cause)
    }

    pub fn worker(&self) -> Option<u32> {
        match *self {
            Self::Routed { place, .. }
            | Self::Admitted { place, .. }
            | Self::Blocked { place, .. }
            | Self::Preempted { place, .. }
            | Self::Evicted { place, .. }
            | Self::Loading { place, .. }
            | Self::Transfer { from: place, .. }
            | Self::FirstToken { place, .. } => Some(place.worker),
            Self::Retried { worker, .. } | Self::WorkerChanged { worker, .. } => Some(worker),
            Self::Ended { worker, .. } => worker,
            _ => None,
        }
    }

    pub fn is_on(&self, worker: u32) -> bool {
        self.worker() == Some(worker)
            || matches!(self, Self::Transfer { to, .. } if to.worker == worker)
    }

    pub fn topic(&self) -> Topic {
        match self {
            Self::Blocked { .. } | Self::Held { stage: Stage::RouterQueue, .. } => Topic::Blocked,
            Self::Preempted { .. } => Topic::Preemption,
            Self::Ended { ending, missed: None, .. } if ending.outcome == Outcome::Completed => {
                Topic::Routine
            }
            Self::Ended { .. }
            | Self::Retried { .. }
            | Self::Ignored(_)
            | Self::Held { stage: Stage::NoWorker, .. }
            | Self::WorkerChanged { state: WorkerState::Failed, .. } => Topic::Trouble,
            Self::WorkerChanged { .. } | Self::Autoscaled { .. } | Self::Applied(_) => {
                Topic::Cluster
            }
            _ => Topic::Routine,
        }
    }

    /// A wait for the token budget lasts a pass or two, and is part of ordinary life.
    pub fn is_notable(&self) -> bool {
        match self {
            Self::Blocked { blocked, .. } => blocked.by != Shortage::TokenBudget,
            _ => self.topic() != Topic::Routine,
        }
    }
}
