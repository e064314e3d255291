//! The one stream through which the core reports what happens, and why.
//!
//! Unless an observer needs every pass, plain decode passes are taken in bulk, and their
//! [`Event::TokenGaps`] come late and merged. They have all been reported
//! when `Simulation::run_until` returns, and their sums do not depend on how they were merged.
//! All other events come in time order, and are the same either way.

mod phase;
mod record;

pub use phase::{Activity, Phase, Phases, Stage};
pub use record::{Failure, Outcome, Rejection, RequestRecord};

use crate::base::time::Nanos;
use crate::engine::{Admission, Blocked, Load, Pass, Preemption};
use crate::kv::{KvEvent, Medium};
use crate::router::{Decision, Place};
pub use crate::scenario::Role;
use crate::scenario::TimedEvent;
use crate::workload::{RequestId, RequestSpec};

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Fact(Fact),
    Arrived {
        request: RequestId,
        spec: &'a RequestSpec,
    },
    Routed {
        request: RequestId,
        role: Role,
        decision: &'a Decision,
    },
    /// `requests` requests each saw these gaps between tokens, one after another, the last just now.
    TokenGaps {
        gaps: &'a [Nanos],
        requests: u32,
    },
    Ended(&'a RequestRecord),
    /// A scenario event or an edit took effect.
    Applied(&'a TimedEvent),
    /// A part of such an event could not, such as failing a worker that does not exist.
    Ignored {
        why: &'a str,
    },

    // These come only to an observer that needs every pass.
    /// One for each rank that schedules or preempts anybody. A pass that schedules nobody never ends.
    PassFormed {
        place: Place,
        pass: &'a Pass,
    },
    /// The pass's tokens appear now.
    PassEnded {
        place: Place,
        pass: &'a Pass,
    },
    /// The changes that a rank announces, in order.
    KvChanged {
        place: Place,
        medium: Medium,
        changes: &'a [KvEvent],
    },
}

/// An event that borrows nothing, so that an observer can keep it as it is.
#[derive(Clone, Copy, Debug)]
pub enum Fact {
    // It stays in this stage until the next such event, or its end.
    Entered { request: RequestId, stage: Stage },
    // `again`: after a preemption, a retry or a handoff.
    Admitted { place: Place, admission: Admission, again: bool },
    // The head of a queue, or what it lacks, has changed.
    Blocked { place: Place, blocked: Blocked },
    Preempted { place: Place, preemption: Preemption },
    Loading { place: Place, load: Load },
    TransferStarted { request: RequestId, from: Place, to: Place, tokens: u32, ends: Nanos },
    FirstToken { request: RequestId, place: Place, ttft: Nanos },
    // Its worker failed, and it went back to the router.
    Retried { request: RequestId, worker: u32 },
    WorkerChanged { worker: u32, state: WorkerState },
    Autoscaled { group: usize, from: u32, to: u32, measured: f64, target: f64 },
    // Only for an observer that needs every pass.
    Evicted { place: Place, blocks: u32 },
}

impl Fact {
    /// False for a change of stage that another event tells of too.
    pub fn is_news(&self) -> bool {
        use Stage::{NoWorker, Reserving, RouterQueue};
        !matches!(self, Self::Entered { stage, .. } if !matches!(stage, RouterQueue | NoWorker | Reserving))
    }

    /// The request that it happened to.
    pub fn request(&self) -> Option<RequestId> {
        match *self {
            Self::Entered { request, .. }
            | Self::Admitted { admission: Admission { request, .. }, .. }
            | Self::Blocked { blocked: Blocked { request, .. }, .. }
            | Self::Preempted { preemption: Preemption { victim: request, .. }, .. }
            | Self::Loading { load: Load { request, .. }, .. }
            | Self::TransferStarted { request, .. }
            | Self::FirstToken { request, .. }
            | Self::Retried { request, .. } => Some(request),
            _ => None,
        }
    }

    /// Where it happened; for a transfer, where it comes from.
    pub fn worker(&self) -> Option<u32> {
        match *self {
            Self::Admitted { place, .. }
            | Self::Blocked { place, .. }
            | Self::Preempted { place, .. }
            | Self::Evicted { place, .. }
            | Self::Loading { place, .. }
            | Self::TransferStarted { from: place, .. }
            | Self::FirstToken { place, .. } => Some(place.worker),
            Self::Retried { worker, .. } | Self::WorkerChanged { worker, .. } => Some(worker),
            _ => None,
        }
    }
}

/// Listens to a run.
pub trait Observer {
    fn observe(&mut self, at: Nanos, event: &Event<'_>);

    /// Asked once for each call that advances the run.
    fn needs(&self) -> Needs {
        Needs::default()
    }
}

/// Detail that costs time, so is produced only on request. It never changes a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub every_pass: bool,
    /// The passes of this worker alone, so that the others keep their shortcuts.
    pub passes_of: Option<u32>,
    /// Every candidate of each routing decision.
    pub candidates: bool,
}

impl Needs {
    #[inline]
    pub fn passes(self, worker: u32) -> bool {
        self.every_pass || self.passes_of == Some(worker)
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            every_pass: self.every_pass
                || other.every_pass
                || self.passes_of.zip(other.passes_of).is_some(),
            passes_of: self.passes_of.or(other.passes_of),
            candidates: self.candidates || other.candidates,
        }
    }
}

impl Observer for () {
    fn observe(&mut self, _: Nanos, _: &Event<'_>) {}
}

impl<T: Observer + ?Sized> Observer for &mut T {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        (**self).observe(at, event);
    }

    fn needs(&self) -> Needs {
        (**self).needs()
    }
}

impl<T: Observer> Observer for Option<T> {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        if let Some(observer) = self {
            observer.observe(at, event);
        }
    }

    fn needs(&self) -> Needs {
        self.as_ref().map(T::needs).unwrap_or_default()
    }
}

impl<A: Observer, B: Observer> Observer for (A, B) {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        self.0.observe(at, event);
        self.1.observe(at, event);
    }

    fn needs(&self) -> Needs {
        self.0.needs().or(self.1.needs())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum WorkerState {
    #[default]
    Starting,
    Active,
    /// It finishes what it has, and gets nothing new.
    Draining,
    Failed,
    Removed,
}

impl WorkerState {
    /// Its name in the report and the exports.
    pub fn key(self) -> &'static str {
        self.into()
    }
}
