//! A request inside an engine.
//!
//! There is one idea, vLLM's: a pass lets `computed` catch up with `length`, and a sequence that
//! has caught up gains a token. `computed` moves when the pass is formed, and `length` when it is
//! settled; in between, placeholders stand for the tokens to come.

use std::ops::{Deref, DerefMut};

use rand::RngExt;

use super::{EngineConfig, PassResult, Scheduled};
use crate::base::random::Stream;
use crate::base::time::Nanos;
use crate::kv::Tokens;
use crate::timing::PassShape;
use crate::workload::{RequestId, RequestSpec};

#[derive(Clone, Debug)]
pub struct Sequence {
    pub id: RequestId,
    tokens: Tokens,
    pub(super) final_length: u32,
    /// The most tokens that the passes in flight can give it.
    pub(super) placeholders: u32,
    /// The most that it had computed when preempted.
    pub(super) lost: u32,
    /// Its priority and its order of arrival. Smaller is better.
    pub(super) priority: (i32, i64),
    /// Since it was last admitted: a pass that samples for it has been formed, and has ended.
    pub(super) sampled: bool,
    pub(super) streaming: bool,
    /// Its KV came from a prefill worker.
    pub(super) handed_over: bool,
    /// Its blocks stay held when it finishes, for a handoff.
    pub(super) keeps_kv: bool,
    /// A lower tier is sending its prefix, or has since it last lost its KV.
    pub(super) loading: bool,
    pub(super) loaded: bool,
    token_times: [Nanos; 3],
}

/// A request's output so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub tokens: u32,
    /// When its first, second and latest token appeared.
    pub times: [Nanos; 3],
}

impl Deref for Sequence {
    type Target = Tokens;

    #[inline]
    fn deref(&self) -> &Tokens {
        &self.tokens
    }
}

impl DerefMut for Sequence {
    #[inline]
    fn deref_mut(&mut self) -> &mut Tokens {
        &mut self.tokens
    }
}

impl Sequence {
    /// The request that arrived as number `order`. It will have `output` tokens when it finishes,
    /// counting those `so_far`.
    pub fn new(id: RequestId, spec: &RequestSpec, order: u64, output: u32, so_far: Output) -> Self {
        let prompt = spec.input_length;
        Self {
            id,
            tokens: Tokens::new(spec.path.clone(), prompt, prompt + so_far.tokens),
            final_length: prompt + output.max(so_far.tokens),
            placeholders: 0,
            lost: 0,
            priority: (spec.priority, order as i64),
            sampled: false,
            streaming: false,
            handed_over: false,
            keeps_kv: false,
            loading: false,
            loaded: false,
            token_times: so_far.times,
        }
    }

    /// Makes it stop before its next token, and keep its blocks.
    pub fn for_handoff(self) -> Self {
        Self { final_length: self.length, keeps_kv: true, ..self }
    }

    pub fn output(&self) -> Output {
        Output { tokens: self.length - self.prompt, times: self.token_times }
    }

    /// Output still to come.
    #[inline]
    pub(super) fn remainder(&self) -> u32 {
        self.final_length - self.length
    }

    /// The tokens that it has and has not computed.
    #[inline]
    pub(super) fn uncomputed(&self) -> u32 {
        self.length + self.placeholders - self.computed
    }

    /// Its prompt is done, so that it computes one token a pass.
    #[inline]
    pub(super) fn is_decoding(&self) -> bool {
        self.sampled || self.handed_over
    }

    /// The KV that it was parked for has arrived. Returns how many tokens that covers.
    pub(super) fn receive_kv(&mut self, block_size: u32) -> u32 {
        if std::mem::take(&mut self.loading) {
            (self.computed, self.loaded) = (self.blocks() * block_size, true);
            return self.computed;
        }
        (self.computed, self.handed_over) = (self.length - 1, true);
        self.prompt
    }

    /// The most tokens that its next pass could give it. Each needs room beforehand.
    #[inline]
    pub(super) fn most_emitted(&self, draft_tokens: u32) -> u32 {
        self.remainder().min(if self.sampled { draft_tokens + 1 } else { 1 })
    }

    pub(super) fn forget_kv(&mut self) {
        self.lost = self.lost.max(self.computed);
        (self.computed, self.placeholders) = (0, 0);
        (self.sampled, self.streaming) = (false, false);
        (self.handed_over, self.loaded) = (false, false);
    }

    /// Puts its part of a pass in flight, and draws how many drafts will be accepted.
    #[inline(always)]
    pub(super) fn launch(
        &mut self,
        work: &mut Scheduled,
        shape: &mut PassShape,
        config: &EngineConfig,
        random: &mut Stream,
    ) {
        work.is_decode = self.is_decoding();
        shape.add(work.tokens, self.computed, work.is_decode);
        if work.tokens >= self.uncomputed() {
            work.emits = self.most_emitted(config.draft_tokens());
            if work.emits > 1 {
                let rates = config.accept_rates.iter();
                let accepted = rates.take_while(|&&rate| random.random::<f64>() < rate);
                work.emits = work.emits.min(1 + accepted.count() as u32);
            }
            (work.placeholders, work.finishes) =
                (work.emits.max(1), work.emits == self.remainder());
            self.placeholders += work.placeholders;
            self.sampled = true;
        }
        self.computed += work.advance();
        self.flying += work.advance();
    }

    /// Applies its part of the pass that ends `now`.
    #[inline(always)]
    pub(super) fn settle(&mut self, work: &Scheduled, now: Nanos, result: &mut PassResult) {
        self.flying -= work.advance();
        self.placeholders -= work.placeholders;
        if work.emits > 0 {
            self.emit(work, now, result);
        }
        if work.finishes {
            result.finished.push((self.id, self.output()));
        }
    }

    /// Applies `passes` plain decode passes, the last of which ends at `end`.
    #[inline]
    pub(super) fn skip(&mut self, passes: u32, end: Nanos) {
        self.length += passes;
        self.computed += passes;
        self.token_times[2] = end;
    }

    #[inline(always)]
    fn emit(&mut self, work: &Scheduled, now: Nanos, result: &mut PassResult) {
        let before = self.length - self.prompt;
        let [first, second, latest] = &mut self.token_times;
        if before == 0 {
            *first = now;
        } else {
            result.count_gap(now - *latest, 1);
        }
        if before < 2 {
            *second = now;
        }
        *latest = now;
        if work.emits > 1 {
            result.count_gap(0, work.emits - 1);
        }
        self.length += work.emits;
        result.tokens += u64::from(work.emits);
        if work.is_decode {
            result.decode_tokens += u64::from(work.emits);
        }
        if !std::mem::replace(&mut self.streaming, true) {
            result.streaming.push((self.id, self.output()));
        }
    }
}
