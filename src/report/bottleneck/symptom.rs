//! Phases, grouped by what a request was waiting for or doing.

use strum::VariantArray;

use crate::event::Phase;

#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum Symptom {
    Kv,
    Slots,
    PrefillBacklog,
    SlowedByPrefills,
    RouterQueue,
    NoWorker,
    DecodeRoom,
    Transfer,
    Tiers,
    Ranks,
    SlowWorker,
    Retry,
    Frontend,
    Prefill,
    Decode,
}

impl Symptom {
    pub fn of(phase: Phase) -> Self {
        use Phase::*;
        match phase {
            WaitKv | BehindKv | Preempted | Recompute => Self::Kv,
            WaitSlot | BehindSlot => Self::Slots,
            WaitBudget | BehindBudget | PassInProgress | PassAhead => Self::PrefillBacklog,
            DecodeSlowed => Self::SlowedByPrefills,
            RouterQueue => Self::RouterQueue,
            NoWorker => Self::NoWorker,
            Reservation => Self::DecodeRoom,
            Transfer => Self::Transfer,
            Onboard | OffloadWait => Self::Tiers,
            RankWait => Self::Ranks,
            SlowWorker => Self::SlowWorker,
            Retry => Self::Retry,
            Frontend => Self::Frontend,
            Prefill => Self::Prefill,
            Decode => Self::Decode,
        }
    }

    /// It would take its time even on a cluster with nothing else to do.
    pub fn is_own_work(self) -> bool {
        matches!(self, Self::Frontend | Self::Prefill | Self::Decode)
    }

    /// Follows "spend their time".
    pub fn words(self) -> &'static str {
        match self {
            Self::Kv => "waiting for KV blocks, or preempted for lack of them",
            Self::Slots => "waiting for a sequence slot",
            Self::PrefillBacklog => "queueing behind other requests' passes",
            Self::SlowedByPrefills => "in decode passes that other requests' prefills lengthen",
            Self::RouterQueue => "held at the router",
            Self::NoWorker => "waiting for a worker to come up",
            Self::DecodeRoom => "waiting for room on a decode worker",
            Self::Transfer => "moving KV from prefill to decode",
            Self::Tiers => "waiting for copies between KV tiers",
            Self::Ranks => "waiting for a slower rank to end the pass",
            Self::SlowWorker => "in what a slow worker adds to its passes",
            Self::Retry => "starting again after a worker failed",
            Self::Frontend => "reaching the router",
            Self::Prefill => "computing their own prompts",
            Self::Decode => "decoding",
        }
    }
}
