//! What a scheduler decided for one pass, and why.

use super::Census;
use crate::kv::KvUsage;
use crate::timing::PassShape;
use crate::workload::RequestId;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pass {
    /// In scheduling order.
    pub scheduled: Vec<Scheduled>,
    pub admitted: Vec<Admission>,
    pub preempted: Vec<Preemption>,
    /// Requests that left the queue to load their prefix from a lower tier.
    pub loading: Vec<Load>,
    /// Running requests that sit this pass out until an offload frees their blocks.
    pub awaiting_offload: Vec<RequestId>,
    /// Why the head of the queue stayed there.
    pub blocked: Option<Blocked>,
    pub shape: PassShape,
    /// The tokens that the pass could have computed (for SGLang, prefilled).
    pub token_budget: u32,
    /// These three are read once the pass is formed, so they include requests about to finish.
    pub used_blocks: u32,
    pub running: u32,
    pub waiting: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scheduled {
    pub request: RequestId,
    /// Tokens computed, hits excluded.
    pub tokens: u32,
    /// Output tokens that appear when the pass ends.
    pub emits: u32,
    pub is_decode: bool,
    pub finishes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Admission {
    pub request: RequestId,
    /// Tokens found in the cache.
    pub cached: u32,
    /// Tokens that it had computed before a preemption, and must compute again.
    pub recomputed: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preemption {
    pub victim: RequestId,
    /// Who needed the blocks: perhaps the victim, or for an SGLang retraction the whole batch.
    pub by: Option<RequestId>,
    pub needed_blocks: u32,
    pub free_blocks: u32,
    /// The victim's computed tokens. It recomputes those that it cannot hit when it returns.
    pub lost_tokens: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    pub request: RequestId,
    pub tokens: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocked {
    pub request: RequestId,
    pub by: Shortage,
    /// For a shortage of KV blocks found by the admission test: how many it needs, and can have.
    pub blocks: Option<(u32, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortage {
    KvBlocks,
    TokenBudget,
    SequenceSlot,
}

impl Pass {
    /// Empties it, keeping its memory.
    pub(super) fn reset(&mut self, token_budget: u32, draft_tokens: u32) {
        self.scheduled.clear();
        self.admitted.clear();
        self.preempted.clear();
        self.loading.clear();
        self.awaiting_offload.clear();
        self.blocked = None;
        self.shape = PassShape { draft_tokens, ..PassShape::default() };
        self.token_budget = token_budget;
    }

    pub(super) fn close(&mut self, usage: KvUsage, census: Census) {
        self.used_blocks = usage.active as u32;
        (self.running, self.waiting) = (census.running, census.waiting);
    }

    /// Every running request decodes, and nothing else happens.
    pub(super) fn is_plain(&self) -> bool {
        self.shape.decode_requests == self.running
            && self.running > 0
            && self.shape.draft_tokens == 0
            && self.admitted.is_empty()
            && self.preempted.is_empty()
            && self.loading.is_empty()
    }
}
