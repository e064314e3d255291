//! Where a request is, and what its time went on.

use std::ops::{Index, IndexMut};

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Frontend,
    NoWorker,
    RouterQueue,
    /// Arrived while a pass was running.
    PassInProgress,
    /// Behind another request, which lacked the thing named.
    BehindKv,
    BehindBudget,
    BehindSlot,
    /// At the head of the queue, lacking the thing named.
    WaitKv,
    WaitBudget,
    WaitSlot,
    Onboard,
    Prefill,
    Reservation,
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

impl Phase {
    pub const ALL: [Self; 22] = [
        Self::Frontend,
        Self::NoWorker,
        Self::RouterQueue,
        Self::PassInProgress,
        Self::BehindKv,
        Self::BehindBudget,
        Self::BehindSlot,
        Self::WaitKv,
        Self::WaitBudget,
        Self::WaitSlot,
        Self::Onboard,
        Self::Prefill,
        Self::Reservation,
        Self::Transfer,
        Self::Decode,
        Self::DecodeSlowed,
        Self::OffloadWait,
        Self::RankWait,
        Self::SlowWorker,
        Self::Preempted,
        Self::Recompute,
        Self::Retry,
    ];

    /// Its name in JSON output.
    pub fn key(self) -> &'static str {
        match self {
            Self::Frontend => "frontend",
            Self::NoWorker => "no_worker",
            Self::RouterQueue => "router_queue",
            Self::PassInProgress => "pass_in_progress",
            Self::BehindKv => "behind_kv_blocks",
            Self::BehindBudget => "behind_token_budget",
            Self::BehindSlot => "behind_sequence_slot",
            Self::WaitKv => "wait_kv_blocks",
            Self::WaitBudget => "wait_token_budget",
            Self::WaitSlot => "wait_sequence_slot",
            Self::Onboard => "onboard",
            Self::Prefill => "prefill",
            Self::Reservation => "decode_reservation",
            Self::Transfer => "kv_transfer",
            Self::Decode => "decode",
            Self::DecodeSlowed => "decode_slowed",
            Self::OffloadWait => "offload_wait",
            Self::RankWait => "rank_wait",
            Self::SlowWorker => "slow_worker",
            Self::Preempted => "preempted",
            Self::Recompute => "recompute",
            Self::Retry => "retry",
        }
    }
}

/// A request's time by cause. It adds up to the request's latency, to the nanosecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Phases([Nanos; Phase::ALL.len()]);

impl Phases {
    /// The phases that took any time.
    pub fn iter(&self) -> impl Iterator<Item = (Phase, Nanos)> + '_ {
        Phase::ALL.into_iter().zip(self.0).filter(|&(_, time)| time > 0)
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
