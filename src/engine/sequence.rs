//! A request inside an engine.
//!
//! There is one idea, vLLM's: a pass lets `computed` catch up with `length`, and a sequence that
//! has caught up gains a token. `computed` moves when the pass is formed, and `length` when it is
//! settled; in between, placeholders stand for the tokens to come.

use std::num::NonZeroU64;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use rand::RngExt;

use super::{EngineConfig, PassResult, Scheduled};
use crate::base::random::Stream;
use crate::base::time::Nanos;
use crate::kv::Tokens;
use crate::timing::PassShape;
use crate::workload::{Course, RequestId, RequestSpec};

#[derive(Clone, Debug)]
pub struct Sequence {
    pub id: RequestId,
    tokens: Tokens,
    /// Where it will end, which only the simulation knows, and where the scheduler thinks it may.
    pub(super) final_length: u32,
    pub(super) max_length: u32,
    /// The passes in flight that sample for it, the most tokens that they can give it, and those
    /// that they will.
    pub(super) rounds: u32,
    pub(super) placeholders: u32,
    pub(super) coming: u32,
    /// The number of the last pass that samples for it.
    pub(super) sampled_in: Option<NonZeroU64>,
    /// How many drafts its passes accept, if the workload says so, and how many have asked.
    course: Option<Arc<Course>>,
    draws: u32,
    /// In a pipeline: the blocks that a lookup found, and its length then.
    pub(super) estimated_hit: Option<(u32, u32)>,
    /// The most that it had computed when preempted.
    pub(super) lost: u32,
    /// The same, when it was alone and preempted itself.
    pub(super) stuck_at: u32,
    /// Its priority and its order of arrival. Smaller is better.
    pub(super) priority: (i32, i64),
    /// Since it was last admitted: a pass that samples for it has been formed, and has ended.
    pub(super) sampled: bool,
    pub(super) streaming: bool,
    /// Its KV came from a prefill worker.
    pub(super) handed_over: bool,
    /// Its blocks stay held when it finishes, for a handoff.
    pub(super) keeps_kv: bool,
    /// The position up to which a lower tier is sending its prefix.
    pub(super) loading: Option<u32>,
    /// One has, since it last lost its KV.
    pub(super) loaded: bool,
    token_times: [Nanos; 3],
    max_gap: Nanos,
}

/// A request's output so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub tokens: u32,
    /// When its first, second and latest token appeared.
    pub times: [Nanos; 3],
    /// The longest time between two of its tokens.
    pub max_gap: Nanos,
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
    pub fn new(
        (id, spec): (RequestId, &RequestSpec),
        order: u64,
        (output, so_far): (u32, Output),
        config: &EngineConfig,
    ) -> Self {
        let (prompt, final_length) =
            (spec.input_length, spec.input_length + output.max(so_far.tokens));
        let asked = spec.course.as_ref().and_then(|course| course.max_tokens);
        let asked = if output > so_far.tokens { asked.unwrap_or(spec.output_length) } else { 0 };
        // A drafter's KV for a position depends on the next token.
        let path =
            if config.checks_drafts() { spec.path.by_next_token() } else { spec.path.clone() };
        Self {
            id,
            tokens: Tokens::new(path, prompt, prompt + so_far.tokens),
            final_length,
            max_length: config.max_length(prompt, asked, final_length),
            rounds: 0,
            placeholders: 0,
            coming: 0,
            sampled_in: None,
            course: spec.course.clone(),
            draws: 0,
            estimated_hit: None,
            lost: 0,
            stuck_at: 0,
            priority: (spec.priority, order as i64),
            sampled: false,
            streaming: false,
            handed_over: false,
            keeps_kv: false,
            loading: None,
            loaded: false,
            token_times: so_far.times,
            max_gap: so_far.max_gap,
        }
    }

    /// Makes it stop before its next token, and keep its blocks.
    pub fn for_handoff(self) -> Self {
        Self { final_length: self.length, max_length: self.length, keeps_kv: true, ..self }
    }

    pub fn output(&self) -> Output {
        Output { tokens: self.length - self.prompt, times: self.token_times, max_gap: self.max_gap }
    }

    /// Output still to come.
    #[inline]
    pub(super) fn remainder(&self) -> u32 {
        self.final_length - self.length
    }

    /// The same, as far as the scheduler can tell.
    #[inline]
    pub(super) fn wanted(&self) -> u32 {
        self.max_length - self.length
    }

    /// Its last token is known to be on its way.
    #[inline]
    pub(super) fn is_finishing(&self, config: &EngineConfig) -> bool {
        self.rounds > 0 && self.length + self.rounds >= self.max_length.min(config.longest)
    }

    /// vLLM's pipelines go by this instead, which overlooks the end of the context.
    pub(super) fn is_spent(&self, config: &EngineConfig) -> bool {
        config.async_scheduling
            && self.rounds > 0
            && self.length + self.placeholders >= self.max_length
    }

    /// Whether a running sequence has anything to compute yet.
    #[inline]
    pub(super) fn can_run(&self, config: &EngineConfig) -> bool {
        self.rounds == 0 || config.async_scheduling && !self.is_finishing(config)
    }

    /// What it does not compute, of the `cached` tokens. One is always left to give logits.
    pub(super) fn tokens_hit(&self, cached: u32) -> u32 {
        cached.min(self.length - 1)
    }

    /// The tokens that it has, or is about to, and has not computed.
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
    pub(super) fn receive_kv(&mut self) -> u32 {
        if let Some(end) = self.loading.take() {
            (self.computed, self.loaded) = (end, true);
            return end;
        }
        (self.computed, self.handed_over) = (self.length - 1, true);
        self.prompt
    }

    /// The most tokens that its next pass could give it. Each needs room beforehand.
    #[inline]
    pub(super) fn most_emitted(&self, draft_tokens: u32) -> u32 {
        (self.remainder() - self.coming).min(if self.sampled { draft_tokens + 1 } else { 1 })
    }

    pub(super) fn forget_kv(&mut self) {
        self.lost = self.lost.max(self.computed.min(self.length + self.coming));
        (self.computed, self.placeholders, self.rounds) = (0, 0, 0);
        (self.sampled, self.streaming) = (false, false);
        (self.handed_over, self.loaded) = (false, false);
    }

    /// Puts its part of a pass in flight, and draws how many drafts will be accepted.
    #[inline(always)]
    pub(super) fn launch(
        &mut self,
        work: &mut Scheduled,
        shape: &mut PassShape,
        (config, pass): (&EngineConfig, u64),
        random: &mut Stream,
    ) {
        work.is_decode = self.is_decoding();
        shape.add(work.tokens, self.computed, work.is_decode);
        if let Some(drafts) = work.tokens.checked_sub(self.uncomputed()) {
            let left = self.remainder() - self.coming;
            work.drafts = drafts;
            if config.checks_drafts() {
                // Drafts that only pad an admission are never accepted.
                let accepted = self.accept(if self.sampled { drafts } else { 0 }, config, random);
                (work.emits, work.placeholders) = (left.min(1 + accepted), 1 + drafts);
            } else {
                let most = self.most_emitted(config.draft_tokens());
                work.emits = most.min(1 + self.accept(most.saturating_sub(1), config, random));
                work.placeholders = work.emits.max(1);
            }
            work.finishes = work.emits == left && (left > 0 || self.rounds == 0);
            self.placeholders += work.placeholders;
            (self.rounds, self.coming) = (self.rounds + 1, self.coming + work.emits);
            (self.sampled, self.sampled_in) = (true, NonZeroU64::new(pass));
        }
        self.computed += work.advance();
        self.flying += work.advance();
    }

    /// [`Self::launch`] without speculation, if it decodes a token that is not its last.
    #[inline(always)]
    pub(super) fn launch_steady(&mut self, work: &mut Scheduled, pass: u64) -> bool {
        let is_steady = self.sampled
            && work.tokens == 1
            && self.uncomputed() == 1
            && self.remainder() - self.coming > 1;
        if is_steady {
            (work.is_decode, work.emits, work.placeholders) = (true, 1, 1);
            self.placeholders += 1;
            (self.rounds, self.coming) = (self.rounds + 1, self.coming + 1);
            (self.computed, self.flying) = (self.computed + 1, self.flying + 1);
            self.sampled_in = NonZeroU64::new(pass);
        }
        is_steady
    }

    /// [`Self::settle`] for such a token, if it is at least its third and the last came at `since`.
    #[inline(always)]
    pub(super) fn settle_steady(&mut self, work: &Scheduled, since: Nanos, now: Nanos) -> bool {
        let is_steady = (work.tokens, work.emits, work.placeholders) == (1, 1, 1)
            && work.is_decode
            && !work.finishes
            && self.streaming
            && self.length - self.prompt >= 2
            && self.token_times[2] == since;
        if is_steady {
            self.placeholders -= 1;
            (self.rounds, self.coming) = (self.rounds - 1, self.coming - 1);
            (self.length, self.flying) = (self.length + 1, self.flying - 1);
            (self.token_times[2], self.max_gap) = (now, self.max_gap.max(now - since));
        }
        is_steady
    }

    /// Applies its part of the pass that ends `now`. One preempted meanwhile is not running.
    #[inline(always)]
    pub(super) fn settle(
        &mut self,
        work: &mut Scheduled,
        is_running: bool,
        now: Nanos,
        result: &mut PassResult,
    ) {
        self.flying -= work.advance();
        if !is_running {
            // A handoff needs the KV, so it has to be computed again.
            work.finishes &= work.emits <= self.coming && !self.keeps_kv;
            work.emits = work.emits.min(self.coming);
        } else if work.placeholders > 0 {
            self.computed -= work.placeholders - work.emits.max(1);
            (self.placeholders, self.rounds) =
                (self.placeholders - work.placeholders, self.rounds - 1);
        }
        if work.emits > 0 {
            self.emit(work, now, result);
            if !self.streaming {
                self.streaming = is_running;
                result.first_tokens.push((self.id, self.output(), is_running));
            }
        }
        if work.finishes {
            result.finished.push((self.id, self.output()));
        }
    }

    /// How many of `drafts` are accepted.
    #[inline(always)]
    fn accept(&mut self, drafts: u32, config: &EngineConfig, random: &mut Stream) -> u32 {
        if drafts == 0 {
            return 0;
        }
        let accepted = match self.course.as_ref().map(|course| &course.accepted) {
            Some(list) if !list.is_empty() => list[self.draws as usize % list.len()],
            _ => config
                .accept_rates
                .iter()
                .take_while(|&&rate| random.random::<f64>() < rate)
                .count() as u32,
        };
        self.draws += 1;
        accepted.min(drafts)
    }

    /// Applies `passes` plain decode passes, given when the first and the last of them end, and
    /// the length of the longest.
    #[inline]
    pub(super) fn skip(&mut self, passes: u32, [first, end]: [Nanos; 2], longest: Nanos) {
        if self.length - self.prompt == 1 {
            self.token_times[1] = first;
        }
        self.length += passes;
        self.computed += passes;
        (self.token_times[2], self.max_gap) = (end, self.max_gap.max(longest));
        self.sampled_in = self.sampled_in.map(|pass| pass.saturating_add(passes.into()));
    }

    #[inline(always)]
    fn emit(&mut self, work: &Scheduled, now: Nanos, result: &mut PassResult) {
        let before = self.length - self.prompt;
        let [first, second, latest] = &mut self.token_times;
        if before == 0 {
            *first = now;
        } else {
            result.count_gap(now - *latest, 1);
            self.max_gap = self.max_gap.max(now - *latest);
        }
        if before < 2 {
            *second = now;
        }
        *latest = now;
        if work.emits > 1 {
            result.count_gap(0, work.emits - 1);
        }
        self.length += work.emits;
        self.coming -= work.emits;
        result.tokens += u64::from(work.emits);
        if work.is_decode {
            result.decode_tokens += u64::from(work.emits);
        }
    }
}
