//! The one stream through which the core reports what happens, and why.
//!
//! Unless an observer needs every pass, plain decode passes are taken in bulk, and their
//! [`Event::TokenGaps`] come late and merged. They have all been reported
//! when `Simulation::run_until` returns, and their sums do not depend on how they were merged.
//! All other events come in time order, and are the same either way.

mod phase;
mod record;

pub use phase::{Phase, Phases, Stage};
pub use record::{Failure, Outcome, Rejection, RequestRecord};

use crate::base::time::Nanos;
use crate::engine::{Admission, Blocked, Load, Pass, Preemption};
use crate::kv::{KvEvent, Medium};
use crate::router::{Decision, Place};
use crate::scenario::TimedEvent;
use crate::workload::{RequestId, RequestSpec};

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Arrived {
        request: RequestId,
        spec: &'a RequestSpec,
    },
    /// It stays in this stage until the next such event, or its end.
    Entered {
        request: RequestId,
        stage: Stage,
    },
    Routed {
        request: RequestId,
        role: Role,
        decision: &'a Decision,
    },
    /// `again`: after a preemption, a retry or a handoff.
    Admitted {
        place: Place,
        admission: Admission,
        again: bool,
    },
    /// The head of a queue, or what it lacks, has changed.
    Blocked {
        place: Place,
        blocked: Blocked,
    },
    Preempted {
        place: Place,
        preemption: Preemption,
    },
    Loading {
        place: Place,
        load: Load,
    },
    TransferStarted {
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
    /// `requests` requests each saw these gaps between tokens, one after another, the last just now.
    TokenGaps {
        gaps: &'a [Nanos],
        requests: u32,
    },
    /// Its worker failed, and it went back to the router.
    Retried {
        request: RequestId,
        worker: u32,
    },
    Ended(&'a RequestRecord),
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
    /// A scenario event or an edit took effect.
    Applied(&'a TimedEvent),
    /// A part of such an event could not, such as failing a worker that does not exist.
    Ignored {
        why: &'a str,
    },

    // These come only to an observer that needs every pass.
    /// One for each rank that has work.
    PassStarted {
        place: Place,
        pass: &'a Pass,
    },
    /// The pass's tokens appear now, but for those of requests that ended while it ran.
    PassEnded {
        place: Place,
        pass: &'a Pass,
    },
    Evicted {
        place: Place,
        blocks: u32,
    },
    /// The changes that a rank announces, in order.
    KvChanged {
        place: Place,
        medium: Medium,
        changes: &'a [KvEvent],
    },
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
    /// Every candidate of each routing decision.
    pub candidates: bool,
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
        let (a, b) = (self.0.needs(), self.1.needs());
        Needs { every_pass: a.every_pass || b.every_pass, candidates: a.candidates || b.candidates }
    }
}

/// The part of a request that a worker serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Aggregated,
    Prefill,
    Decode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkerState {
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
        match self {
            Self::Starting => "starting",
            Self::Active => "active",
            Self::Draining => "draining",
            Self::Failed => "failed",
            Self::Removed => "removed",
        }
    }
}
