//! A request inside an engine.
//!
//! There is one idea, vLLM's: a pass lets `computed` catch up with `length`, and a sequence that
//! has caught up gains a token.

use rand::RngExt;

use super::{Admission, Pass, Scheduled};
use crate::base::random::Stream;
use crate::base::time::Nanos;
use crate::workload::{RequestId, TokenPath};

#[derive(Clone, Debug)]
pub struct Sequence {
    pub id: RequestId,
    pub(super) path: TokenPath,
    pub(super) prompt: u32,
    /// Prompt and output so far.
    pub(super) length: u32,
    pub(super) final_length: u32,
    /// Tokens whose KV exists.
    pub(super) computed: u32,
    /// Tokens that it computes in the pass in progress.
    pub(super) scheduled: u32,
    /// The most tokens that this pass may give it, and then the number that it does.
    pub(super) emits: u32,
    /// The most that it had computed when preempted.
    lost: u32,
    /// Its priority and its order of arrival. Smaller is better.
    pub(super) rank: (i32, u64),
    /// Its prompt is done, so that it computes one token a pass.
    pub(super) decoding: bool,
    /// It has gained a token since it was last admitted.
    pub(super) streaming: bool,
    /// Its blocks stay held when it finishes, for a handoff.
    pub(super) keeps_kv: bool,
    /// A lower tier has sent its prefix since it last lost its KV.
    pub(super) loaded: bool,
    token_times: [Nanos; 3],
}

/// A request's output so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub tokens: u32,
    /// When its first, second and latest token appeared.
    pub times: [Nanos; 3],
}

/// What the end of a pass brought.
#[derive(Clone, Debug, Default)]
pub struct PassResult {
    /// Requests that gained their first token since admission.
    pub streaming: Vec<(RequestId, Progress)>,
    pub finished: Vec<(RequestId, Progress)>,
    /// Gaps between tokens, each with how often it was seen.
    pub gaps: Vec<(Nanos, u32)>,
    pub tokens: u64,
    /// Those of them that came from decodes.
    pub decode_tokens: u64,
}

impl PassResult {
    pub(super) fn reset(&mut self) {
        self.streaming.clear();
        self.finished.clear();
        self.gaps.clear();
        (self.tokens, self.decode_tokens) = (0, 0);
    }

    #[inline]
    fn count_gap(&mut self, gap: Nanos, times: u32) {
        match self.gaps.last_mut() {
            Some((last, count)) if *last == gap => *count += times,
            _ => self.gaps.push((gap, times)),
        }
    }
}

impl Sequence {
    /// It will have `output` tokens when it finishes, counting those in `progress`.
    pub fn new(
        id: RequestId,
        path: TokenPath,
        (prompt, output): (u32, u32),
        rank: (i32, u64),
        progress: Progress,
    ) -> Self {
        Self {
            id,
            path,
            prompt,
            length: prompt + progress.tokens,
            final_length: prompt + output.max(progress.tokens),
            computed: 0,
            scheduled: 0,
            emits: 0,
            lost: 0,
            rank,
            decoding: false,
            streaming: false,
            keeps_kv: false,
            loaded: false,
            token_times: progress.times,
        }
    }

    /// Makes it stop before its next token, and keep its blocks.
    pub fn for_handoff(self) -> Self {
        Self { final_length: self.length, keeps_kv: true, ..self }
    }

    pub fn progress(&self) -> Progress {
        Progress { tokens: self.length - self.prompt, times: self.token_times }
    }

    pub fn computed(&self) -> u32 {
        self.computed
    }

    /// Output still to come.
    pub(super) fn remainder(&self) -> u32 {
        self.final_length - self.length
    }

    pub(super) fn admission(&self) -> Admission {
        // A sequence whose KV was handed over has hit nothing here.
        let cached = if self.decoding { 0 } else { self.computed };
        Admission { request: self.id, cached, recomputed: self.lost.saturating_sub(self.computed) }
    }

    /// The KV of its whole prompt has arrived from a prefill worker.
    pub(super) fn receive_kv(&mut self) {
        (self.computed, self.decoding) = (self.length - 1, true);
    }

    /// The most tokens that its next pass could give it. Each needs room beforehand.
    #[inline]
    pub(super) fn most_emitted(&self, draft_tokens: u32) -> u32 {
        self.remainder().min(if self.streaming { draft_tokens + 1 } else { 1 })
    }

    pub(super) fn forget_kv(&mut self) {
        self.lost = self.lost.max(self.computed);
        (self.computed, self.scheduled) = (0, 0);
        (self.decoding, self.streaming, self.loaded) = (false, false, false);
    }

    /// Writes its part in a pass into `pass`, and draws how many drafts are accepted.
    #[inline(always)]
    pub(super) fn describe(&mut self, pass: &mut Pass, accept_rates: &[f64], random: &mut Stream) {
        let catches_up = self.computed + self.scheduled == self.length;
        self.emits = if catches_up { self.most_emitted(accept_rates.len() as u32) } else { 0 };
        if self.emits > 1 {
            let accepted = accept_rates.iter().take_while(|&&rate| random.random::<f64>() < rate);
            self.emits = self.emits.min(1 + accepted.count() as u32);
        }
        let shape = &mut pass.shape;
        if self.decoding {
            shape.decode_requests += 1;
            shape.decode_context += u64::from(self.length);
        } else {
            let (tokens, context) = (u64::from(self.scheduled), u64::from(self.computed));
            shape.prefill_requests += 1;
            shape.prefill_tokens += tokens;
            shape.prefill_context += context;
            shape.prefill_attention = shape
                .prefill_attention
                .saturating_add(tokens * context + tokens * (tokens + 1) / 2);
        }
        pass.scheduled.push(Scheduled {
            request: self.id,
            tokens: self.scheduled,
            emits: self.emits,
            is_decode: self.decoding,
            finishes: catches_up && self.emits == self.remainder(),
        });
    }

    /// Applies the pass that ends `now`. Returns whether the sequence has finished.
    #[inline(always)]
    pub(super) fn complete_pass(&mut self, now: Nanos, result: &mut PassResult) -> bool {
        self.computed += std::mem::take(&mut self.scheduled);
        if self.computed < self.length {
            return false;
        }
        if self.emits > 0 {
            self.emit(now, result);
        }
        let finished = self.remainder() == 0;
        if finished {
            result.finished.push((self.id, self.progress()));
        }
        finished
    }

    /// Applies `passes` plain decode passes, the last of which ends at `end`.
    pub(super) fn skip(&mut self, passes: u32, end: Nanos) {
        self.length += passes;
        self.computed += passes;
        self.token_times[2] = end;
    }

    #[inline(always)]
    fn emit(&mut self, now: Nanos, result: &mut PassResult) {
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
        if self.emits > 1 {
            result.count_gap(0, self.emits - 1);
        }
        self.length += self.emits;
        self.computed = self.length - 1;
        result.tokens += u64::from(self.emits);
        if self.decoding {
            result.decode_tokens += u64::from(self.emits);
        }
        if !self.streaming {
            (self.decoding, self.streaming) = (true, true);
            result.streaming.push((self.id, self.progress()));
        }
    }
}

/// A sequence with the blocks that it holds.
#[derive(Clone, Debug)]
pub(super) struct Seated<Blocks> {
    pub sequence: Sequence,
    pub blocks: Blocks,
}
