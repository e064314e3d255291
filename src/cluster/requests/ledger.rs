//! Splitting a request's time by cause, at no cost for each pass.
//!
//! Each rank keeps a running clock for every cause that hits all its requests alike. A request
//! notes the clocks when it enters a stage, and takes the differences when it leaves. Whatever
//! they do not explain goes to the stage's own phase, so the phases always add up.

use smallvec::SmallVec;

use crate::base::time::Nanos;
use crate::event::{Phase, Phases, Stage};
use crate::router::Place;

/// Clocks move forward by a whole pass when it becomes the oldest in flight.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clocks {
    /// The head of the queue was blocked, by each `Shortage`.
    pub blocked: [Nanos; 3],
    pub delays: PassDelays,
}

/// What makes a pass longer than a rank's own decodes would be.
#[derive(Clone, Copy, Debug, Default)]
pub struct PassDelays {
    pub slowed_by_prefill: Nanos,
    pub rank_wait: Nanos,
    pub slow_worker: Nanos,
    /// The length of the stage that these are parts of.
    pub stage: Nanos,
}

impl PassDelays {
    #[inline]
    pub fn is_any(&self) -> bool {
        self.slowed_by_prefill | self.rank_wait | self.slow_worker > 0
    }

    /// The same shares of `time`, which in a pipeline may span several stages.
    pub fn over(&self, time: Nanos) -> Self {
        if time == self.stage {
            return *self;
        }
        let share = |part: Nanos| {
            (u128::from(part) * u128::from(time) / u128::from(self.stage.max(1))) as Nanos
        };
        Self {
            slowed_by_prefill: share(self.slowed_by_prefill),
            rank_wait: share(self.rank_wait),
            slow_worker: share(self.slow_worker),
            stage: time,
        }
    }
}

/// By worker and rank.
#[derive(Clone, Debug, Default)]
pub struct RankClocks(Vec<SmallVec<[Clocks; 1]>>);

impl RankClocks {
    pub fn add_worker(&mut self, ranks: u32) {
        self.0.push(SmallVec::from_elem(Clocks::default(), ranks as usize));
    }

    pub fn at(&self, place: Option<Place>) -> Clocks {
        place.map(|place| self.0[place.worker as usize][place.rank as usize]).unwrap_or_default()
    }

    pub fn of(&mut self, place: Place) -> &mut Clocks {
        &mut self.0[place.worker as usize][place.rank as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Ledger {
    pub stage: Stage,
    /// The rank whose clocks apply.
    pub place: Option<Place>,
    since: Nanos,
    marks: Clocks,
    /// The part of `blocked` during which this request was itself the head.
    pub(super) at_head: [Nanos; 3],
    pub(super) awaited_offload: Nanos,
    /// From its admission until that pass started.
    pub(super) pass_ahead: Nanos,
}

impl Ledger {
    pub fn open(now: Nanos, stage: Stage, place: Option<Place>, clocks: Clocks) -> Self {
        Self {
            stage,
            place,
            since: now,
            marks: clocks,
            at_head: [0; 3],
            awaited_offload: 0,
            pass_ahead: 0,
        }
    }

    /// Adds the stage so far to `phases`.
    pub fn settle(&self, now: Nanos, clocks: &Clocks, phases: &mut Phases) {
        let mut left = now - self.since;
        // A request that leaves in mid-pass has been charged for time still to come.
        let mut charge = |phase, time: Nanos| {
            let time = time.min(left);
            left -= time;
            phases[phase] += time;
        };
        let (marks, delays, before) = (&self.marks, &clocks.delays, &self.marks.delays);
        if self.stage == Stage::Waiting {
            let behind = [Phase::BehindKv, Phase::BehindBudget, Phase::BehindSlot];
            let at_head = [Phase::WaitKv, Phase::WaitBudget, Phase::WaitSlot];
            for (cause, own) in self.at_head.into_iter().enumerate() {
                charge(at_head[cause], own);
                charge(
                    behind[cause],
                    (clocks.blocked[cause] - marks.blocked[cause]).saturating_sub(own),
                );
            }
        }
        if self.stage != Stage::Retry {
            charge(Phase::PassAhead, self.pass_ahead);
        }
        if matches!(self.stage, Stage::Prefill | Stage::Decode) {
            charge(Phase::OffloadWait, self.awaited_offload);
            charge(Phase::RankWait, delays.rank_wait - before.rank_wait);
            charge(Phase::SlowWorker, delays.slow_worker - before.slow_worker);
        }
        if self.stage == Stage::Decode {
            charge(Phase::DecodeSlowed, delays.slowed_by_prefill - before.slowed_by_prefill);
        }
        charge(own_phase(self.stage), Nanos::MAX);
    }
}

fn own_phase(stage: Stage) -> Phase {
    match stage {
        Stage::Frontend => Phase::Frontend,
        Stage::RouterQueue => Phase::RouterQueue,
        Stage::NoWorker => Phase::NoWorker,
        Stage::Waiting => Phase::PassInProgress,
        Stage::Loading => Phase::Onboard,
        Stage::Prefill => Phase::Prefill,
        Stage::Reserving => Phase::Reservation,
        Stage::Transfer => Phase::Transfer,
        Stage::Decode => Phase::Decode,
        Stage::Preempted => Phase::Preempted,
        Stage::Recompute => Phase::Recompute,
        Stage::Retry => Phase::Retry,
    }
}
