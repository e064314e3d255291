//! What the router weighs, and the seam for a policy of one's own.

use std::fmt;

use crate::base::time::Nanos;

/// One scheduler in the cluster: a data-parallel rank of a worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The worker's id. Ids count from 0, and are never reused.
    pub worker: u32,
    /// 0 unless `dp_size` is above 1.
    pub rank: u32,
}

/// A place that a request could go to, as the router knows it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// Which rank of which worker.
    pub place: Place,
    /// Leading blocks of the prompt that are cached on its GPU.
    pub overlap_blocks: u32,
    /// Further blocks in its host memory.
    pub host_blocks: u32,
    /// Further blocks on disk.
    pub disk_blocks: u32,
    /// Requests routed there and not finished.
    pub in_flight: u32,
    /// Their uncached prompt tokens, for those still without a first token.
    pub prefill_tokens: u64,
    /// Their distinct prompt blocks, with those that this request would add.
    pub active_blocks: u64,
    /// What the KV router makes of all that. The lowest wins.
    pub cost: f64,
    pub(crate) score: Score,
}

/// What a deployed router makes of a candidate, in its own terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Score {
    /// The other kinds have only the KV router's cost.
    Cost,
    /// `cache_aware`: the share of the prompt that it was sent.
    Match { share: f32 },
    /// `power_of_two`: whether it was drawn first or second, and its load when last polled.
    Pair { draw: Option<u8>, tokens: Option<u64> },
    /// `llm_d`: its queue when last scraped; its weighted scores for queue, KV and prefix.
    Weighted { waiting: Option<u32>, parts: [f32; 3] },
    /// `session`: the share of the ring between the session and its next point.
    Ring { distance: f32 },
    /// `session`, for a request without one: those sent lately. Nothing, if it was never used.
    Recent { requests: Option<u32> },
    /// `vllm_dp`: its last snapshot, with those sent since among the waiting, and its score.
    Queues { waiting: u32, running: u32, kv_use: f32, total: f32 },
}

/// The rule that settled a choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumIter))]
pub enum Reason {
    OwnPolicy,
    InTurn,
    AtRandom,
    FewestInFlight,
    LowestCost,
    SampledByCost,
    /// The decode worker has enough of the prompt to compute the rest itself.
    LocalPrefill,
    Imbalanced,
    LongestMatch,
    ShortMatch,
    FewerTokens,
    /// One of the pair has not been polled yet.
    FewerInFlight,
    HighestTotal,
    NextOnRing,
    NoSession,
    LowestScore,
    NamedRank,
}

/// A request to place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// How many requests this router has placed before.
    pub sequence: u64,
    /// Prompt tokens.
    pub input_length: u32,
    /// The prompt's full blocks.
    pub prompt_blocks: u32,
    /// The request's `priority`.
    pub priority: i32,
}

/// Chooses where requests go, in place of the scenario's `router.kind`.
///
/// It must depend on its arguments alone, or runs will not repeat.
pub trait PlacementPolicy: Send + Sync {
    /// The index of the chosen one of `candidates`, which is never empty. An index past the end
    /// chooses the last.
    fn choose(&self, request: &Placement, candidates: &[Candidate]) -> usize;
}

impl fmt::Debug for dyn PlacementPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PlacementPolicy")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub chosen: Candidate,
    pub reason: Reason,
    /// How old the workers' metrics were, for a router that polls them.
    pub metrics_age: Option<Nanos>,
    pub prompt_blocks: u32,
    /// Every candidate, in id order. Empty unless an observer asked for them.
    pub candidates: Vec<Candidate>,
}
