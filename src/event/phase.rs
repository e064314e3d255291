//! Where a request is, and what its time went on.

use std::ops::{Index, IndexMut};

use strum::{IntoStaticStr, VariantArray};

use crate::base::time::Nanos;

/// Where a request is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// On its way to the router.
    Frontend,
    RouterQueue,
    /// At the router, with no worker up to take it.
    NoWorker,
    /// In a worker's queue.
    Waiting,
    /// Its prefix is on its way up from a lower tier.
    Loading,
    Prefill,
    /// Waiting for room on its decode worker.
    Reserving,
    Transfer,
    Decode,
    /// Back in a worker's queue.
    Preempted,
    /// Prefilling again, after a preemption.
    Recompute,
    /// Waiting or prefilling again, after its worker failed.
    Retry,
}

/// A cause of latency, in the order that a request usually meets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    Frontend,
    NoWorker,
    RouterQueue,
    /// Arrived while a pass was running.
    PassInProgress,
    /// Behind another request, which lacked the thing named.
    #[strum(serialize = "behind_kv_blocks")]
    BehindKv,
    #[strum(serialize = "behind_token_budget")]
    BehindBudget,
    #[strum(serialize = "behind_sequence_slot")]
    BehindSlot,
    /// At the head of the queue, lacking the thing named.
    #[strum(serialize = "wait_kv_blocks")]
    WaitKv,
    #[strum(serialize = "wait_token_budget")]
    WaitBudget,
    #[strum(serialize = "wait_sequence_slot")]
    WaitSlot,
    Onboard,
    /// Admitted to a pass that was formed while the one ahead of it still ran.
    PassAhead,
    Prefill,
    #[strum(serialize = "decode_reservation")]
    Reservation,
    #[strum(serialize = "kv_transfer")]
    Transfer,
    Decode,
    /// What other requests' prefills added to its decode passes.
    DecodeSlowed,
    /// Sitting out passes until an offload freed blocks.
    OffloadWait,
    /// Waiting for a slower data-parallel rank to end the pass.
    RankWait,
    /// What a slow worker added to its passes.
    SlowWorker,
    Preempted,
    Recompute,
    Retry,
}

/// The kinds of phase that a picture gives a colour each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Waiting,
    Prefill,
    Moving,
    Decode,
    Slowed,
    SetBack,
}

impl Phase {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn activity(self) -> Activity {
        use Phase::*;
        match self {
            Frontend | NoWorker | RouterQueue | PassInProgress | PassAhead | BehindKv
            | BehindBudget | BehindSlot | WaitKv | WaitBudget | WaitSlot | Reservation => {
                Activity::Waiting
            }
            Prefill => Activity::Prefill,
            Onboard | Transfer => Activity::Moving,
            Decode => Activity::Decode,
            DecodeSlowed | OffloadWait | RankWait | SlowWorker => Activity::Slowed,
            Preempted | Recompute | Retry => Activity::SetBack,
        }
    }

    /// Its name in JSON output.
    pub fn key(self) -> &'static str {
        self.into()
    }
}

/// A request's time by cause. It adds up to the request's latency, to the nanosecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Phases([Nanos; Phase::ALL.len()]);

impl Phases {
    /// The phases that took any time.
    pub fn iter(&self) -> impl Iterator<Item = (Phase, Nanos)> + '_ {
        Phase::ALL.iter().copied().zip(self.0).filter(|&(_, time)| time > 0)
    }
}

impl Index<Phase> for Phases {
    type Output = Nanos;

    fn index(&self, phase: Phase) -> &Nanos {
        &self.0[phase as usize]
    }
}

impl IndexMut<Phase> for Phases {
    fn index_mut(&mut self, phase: Phase) -> &mut Nanos {
        &mut self.0[phase as usize]
    }
}
