//! The first half of a pass: serving the running sequences, and preempting for them.

use super::{Holder, Vllm};
use crate::engine::{Census, Limits, Pass, Preemption, Tiers};
use crate::kv::{Acquire, BlockPool, Cache};
use crate::scenario::PreemptionMode;

/// The tokens that a pass can still give out.
pub struct Budget {
    pub left: u32,
    /// The most for any one sequence.
    pub cap: u32,
}

impl Budget {
    pub fn new(limits: &Limits, census: Census) -> Self {
        let threshold = limits.long_prefill_token_threshold;
        let capped = threshold > 0 && limits.chunked_prefill && census.running + census.waiting > 1;
        Self { left: limits.max_num_batched_tokens, cap: if capped { threshold } else { u32::MAX } }
    }
}

impl Vllm {
    pub(super) fn serve_running(
        &mut self,
        budget: &mut Budget,
        pass: &mut Pass,
        tiers: &mut Tiers<'_>,
    ) {
        let drafts = self.limits.draft_tokens();
        let mut index = 0;
        while budget.left > 0
            && let Some(Holder { sequence, blocks }) = self.running.get(index)
        {
            let tokens = (sequence.length - sequence.computed).min(budget.cap).min(budget.left);
            let room = tokens.max(sequence.most_emitted(drafts));
            let growth = self.limits.growth(blocks.blocks(), sequence.computed + room);
            if growth == 0 || self.make_room(&mut index, growth, budget, pass, tiers) {
                let holder = &mut self.running[index];
                Self::schedule(&mut self.pool, &self.limits, holder, tokens, growth);
                budget.left -= tokens;
                index += 1;
            }
        }
    }

    /// Gives a sequence `tokens` to compute, and the `growth` in blocks that was acquired for it.
    #[inline]
    pub(super) fn schedule(
        pool: &mut BlockPool,
        limits: &Limits,
        holder: &mut Holder,
        tokens: u32,
        growth: u32,
    ) {
        pool.grow(&mut holder.blocks, growth);
        let sequence = &mut holder.sequence;
        sequence.scheduled = tokens;
        if !sequence.decoding {
            let prompt_filled = (sequence.computed + tokens).min(sequence.prompt);
            Self::label(pool, limits, holder, prompt_filled);
        }
    }

    /// Preempts until the sequence at `index` can grow, and keeps `index` on it. If it cannot
    /// run, returns false with `index` on the next one.
    fn make_room(
        &mut self,
        index: &mut usize,
        blocks: u32,
        budget: &mut Budget,
        pass: &mut Pass,
        tiers: &mut Tiers<'_>,
    ) -> bool {
        let asker = self.running[*index].sequence.id;
        loop {
            match self.acquire(blocks, tiers) {
                Acquire::Ready => return true,
                Acquire::Exhausted => {}
                Acquire::BlockedOnOffload | Acquire::Retry => {
                    pass.awaiting_offload.push(asker);
                    *index += 1;
                    return false;
                }
            }
            let position = self.choose_victim(pass);
            let victim = self.running.remove(position);
            budget.left += victim.sequence.scheduled;
            pass.preempted.push(Preemption {
                victim: victim.sequence.id,
                by: Some(asker),
                needed_blocks: blocks,
                free_blocks: self.pool.available(),
                lost_tokens: victim.sequence.computed,
            });
            self.requeue(victim);
            if position == *index {
                return false;
            }
            *index -= usize::from(position < *index);
        }
    }

    fn choose_victim(&self, pass: &Pass) -> usize {
        let last = self.running.len() - 1;
        let mut candidates = (self.running.iter().map(|holder| &holder.sequence).enumerate())
            .filter(|(_, sequence)| !pass.awaiting_offload.contains(&sequence.id));
        let chosen = match self.limits.preemption_mode {
            _ if self.by_priority() => candidates.max_by_key(|(_, sequence)| sequence.rank),
            // Two long prompts could otherwise preempt each other for ever.
            PreemptionMode::Fifo => candidates.find(|(_, sequence)| sequence.streaming),
            PreemptionMode::Lifo => None,
        };
        chosen.map_or(last, |(position, _)| position)
    }

    fn requeue(&mut self, victim: Holder) {
        let mut sequence = self.release(victim);
        sequence.forget_kv();
        if self.by_priority() {
            self.insert_by_rank(sequence);
        } else {
            self.waiting.push_front(sequence);
        }
    }
}
