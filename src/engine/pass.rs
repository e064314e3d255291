//! What a scheduler decided for one pass, and why.

use super::{EngineConfig, Key, Output, Sequence};
use crate::base::time::Nanos;
use crate::timing::PassShape;
use crate::workload::RequestId;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pass {
    /// Counted from 1 on each rank, empty passes included.
    pub number: u64,
    /// Its worker fills these in: when it was formed, starts on the GPU, and is settled.
    pub formed: Nanos,
    pub starts: Nanos,
    pub ends: Nanos,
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
    /// In a pipeline: the latest pass whose token one of its requests goes on from.
    pub follows: u64,
    /// Some request was passed over only because its turn in the pipeline has not come.
    pub awaits_turn: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scheduled {
    pub request: RequestId,
    pub(super) key: Key,
    /// Tokens computed, hits excluded.
    pub tokens: u32,
    /// Those of them that are drafts to check.
    pub drafts: u32,
    /// Output tokens that appear when the pass ends.
    pub emits: u32,
    pub is_decode: bool,
    pub finishes: bool,
    /// The most tokens that it could give, or 0 if it does not sample.
    pub(super) placeholders: u32,
}

impl Scheduled {
    /// How far it moves `computed`.
    #[inline]
    pub(super) fn advance(&self) -> u32 {
        self.tokens.max(self.placeholders)
    }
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
    pub(super) fn reset(&mut self, config: &EngineConfig) {
        self.scheduled.clear();
        self.admitted.clear();
        self.preempted.clear();
        self.loading.clear();
        self.awaiting_offload.clear();
        (self.blocked, self.follows, self.awaits_turn) = (None, 0, false);
        self.shape = PassShape { draft_tokens: config.draft_tokens(), ..PassShape::default() };
        self.token_budget = config.token_budget();
    }

    #[inline]
    pub(super) fn schedule(&mut self, key: Key, sequence: &Sequence, tokens: u32) {
        self.scheduled.push(Scheduled {
            request: sequence.id,
            key,
            tokens,
            ..Scheduled::default()
        });
    }

    pub(super) fn admit(&mut self, sequence: &Sequence) {
        // A sequence whose KV was handed over has hit nothing here.
        let cached = if sequence.handed_over { 0 } else { sequence.computed };
        let recomputed = sequence.lost.saturating_sub(sequence.computed);
        self.admitted.push(Admission { request: sequence.id, cached, recomputed });
    }

    pub(super) fn preempt(&mut self, victim: &Sequence, by: Option<RequestId>, blocks: (u32, u32)) {
        let ((needed_blocks, free_blocks), lost_tokens) =
            (blocks, victim.computed.min(victim.length + victim.coming));
        let victim = victim.id;
        self.preempted.push(Preemption { victim, by, needed_blocks, free_blocks, lost_tokens });
    }

    /// Every running request decodes, and nothing else happens.
    pub fn is_plain(&self) -> bool {
        self.shape.decode_requests == self.running
            && self.running > 0
            && self.shape.draft_tokens == 0
            && self.admitted.is_empty()
            && self.preempted.is_empty()
            && self.loading.is_empty()
    }
}

/// What the end of a pass brought.
#[derive(Clone, Debug, Default)]
pub struct PassResult {
    /// Requests that gained their first token since admission or preemption, each with whether it
    /// is running.
    pub first_tokens: Vec<(RequestId, Output, bool)>,
    pub finished: Vec<(RequestId, Output)>,
    /// Gaps between tokens, each with how often it was seen.
    pub gaps: Vec<(Nanos, u32)>,
    pub tokens: u64,
    /// Those of them that came from decodes.
    pub decode_tokens: u64,
}

impl PassResult {
    pub(super) fn reset(&mut self) {
        self.first_tokens.clear();
        self.finished.clear();
        self.gaps.clear();
        (self.tokens, self.decode_tokens) = (0, 0);
    }

    /// These many `requests` each decoded one token, after this `gap`.
    #[inline]
    pub(super) fn count_steady(&mut self, requests: u32, gap: Nanos) {
        if requests > 0 {
            self.count_gap(gap, requests);
            self.tokens += u64::from(requests);
            self.decode_tokens += u64::from(requests);
        }
    }

    #[inline]
    pub(super) fn count_gap(&mut self, gap: Nanos, times: u32) {
        match self.gaps.last_mut() {
            Some((last, count)) if *last == gap => *count += times,
            _ => self.gaps.push((gap, times)),
        }
    }
}
