//! Forming a prefill batch.

use super::{Holder, Sglang};
use crate::engine::{Limits, Pass, Sequence, Shortage, Tiers};
use crate::kv::Cache;

/// What is left to spend while a batch is formed, in tokens.
struct Budgets {
    /// Promised to running sequences and to the batch so far.
    held: f64,
    chunk: Option<i64>,
    input: i64,
    /// The pages that the batch so far will take.
    pages: u32,
}

impl Budgets {
    fn is_spent(&self) -> bool {
        self.input <= 0 || self.chunk.is_some_and(|chunk| chunk <= 0)
    }

    /// As many of `left` tokens as the chunk allows.
    fn allowance(&self, left: u32) -> u32 {
        self.chunk.map_or(left, |chunk| chunk.min(left.into()) as u32)
    }

    fn take(&mut self, sequence: &mut Sequence, limits: &Limits) {
        let left = sequence.length - sequence.computed;
        sequence.scheduled = self.allowance(left);
        self.pages += limits.blocks_for(sequence.scheduled);
        let cost = sequence.scheduled.next_multiple_of(limits.block_size);
        self.chunk = self.chunk.map(|chunk| chunk - i64::from(cost));
        self.input -= i64::from(cost);
        let output = (sequence.final_length - sequence.prompt).min(limits.clip_max_new_tokens);
        let output = if sequence.scheduled == left { output } else { 0 };
        self.held += f64::from(cost + limits.block_size + output);
    }
}

impl Sglang {
    /// Appends a batch to `running`, if one can be formed. Returns what stopped it, if anything.
    pub(super) fn prefill(&mut self, pass: &mut Pass, tiers: &mut Tiers<'_>) -> Option<Shortage> {
        self.order_queue();
        let batch_start = self.running.len() - usize::from(self.has_partial());
        let owed_to_loads = self.loading.iter().map(|h| self.need(&h.sequence, h.blocks.pages()));
        let mut budgets = Budgets {
            held: self.running[..batch_start].iter().fold(owed_to_loads.sum(), |held, holder| {
                held + f64::from(self.clipped_remainder(&holder.sequence)) * self.ratio.value
            }),
            chunk: self.limits.chunked_prefill_size.map(i64::from),
            input: self.limits.max_prefill_tokens.into(),
            pages: 0,
        };
        if let Some(partial) = self.running.get_mut(batch_start) {
            budgets.take(&mut partial.sequence, &self.limits);
            if !self.can_take(budgets.pages, tiers) {
                self.running[batch_start].sequence.scheduled = 0;
                self.await_offload(pass);
                return None;
            }
        }
        let mut stopped_for = None;
        while stopped_for.is_none() && !self.waiting.is_empty() {
            stopped_for = self.take_head(&mut budgets, batch_start, pass, tiers).err();
        }
        self.out_of_memory |= stopped_for == Some(Shortage::KvBlocks) && batch_start > 0;
        self.allocate_batch(batch_start, tiers);
        stopped_for
    }

    fn take_head(
        &mut self,
        budgets: &mut Budgets,
        batch_start: usize,
        pass: &mut Pass,
        tiers: &mut Tiers<'_>,
    ) -> Result<(), Shortage> {
        if self.room(budgets) > 0.0 && budgets.is_spent() {
            return Err(Shortage::TokenBudget);
        }
        if self.is_full() {
            return Err(Shortage::SequenceSlot);
        }
        let head = &self.waiting[0];
        let page_size = self.limits.block_size;
        let blocks = Self::lease(&mut self.cache, &self.limits, head, head.length - 1);
        let left = head.length - blocks.pages() * page_size;
        let needed = self.need(head, blocks.pages());
        let overflows = budgets.chunk.is_none()
            && self.running.len() > batch_start
            && i64::from(left.next_multiple_of(page_size)) >= budgets.input;
        if needed >= self.room(budgets) {
            self.cache.release(blocks);
            return Err(Shortage::KvBlocks);
        }
        if overflows {
            self.cache.release(blocks);
            return Err(Shortage::TokenBudget);
        }
        let loadable = self.loadable(blocks.pages(), tiers);
        let computable = self.limits.blocks_for(budgets.allowance(left));
        if !self.can_take(budgets.pages + if loadable > 0 { loadable } else { computable }, tiers) {
            self.cache.release(blocks);
            return Err(Shortage::KvBlocks);
        }
        if loadable > 0 {
            budgets.held += needed - f64::from(self.start_load(blocks, loadable, pass, tiers));
        } else if let Some(mut sequence) = self.waiting.pop_front() {
            sequence.computed = sequence.length - left;
            pass.admitted.push(sequence.admission());
            budgets.take(&mut sequence, &self.limits);
            self.running.push(Holder { sequence, blocks });
        }
        if self.room(budgets) > 0.0 { Ok(()) } else { Err(Shortage::KvBlocks) }
    }

    fn allocate_batch(&mut self, batch_start: usize, tiers: &mut Tiers<'_>) {
        let page_size = u64::from(self.limits.block_size);
        let spare = if page_size > 1 { page_size } else { 0 };
        let batch = &self.running[batch_start..];
        let tokens: u64 = batch.iter().map(|h| u64::from(h.sequence.scheduled) + spare).sum();
        self.make_room(tokens.div_ceil(page_size), tiers);
        for Holder { sequence, blocks } in &mut self.running[batch_start..] {
            let filled = sequence.computed + sequence.scheduled;
            self.cache.grow(blocks, self.limits.growth(blocks.pages(), filled));
        }
    }

    fn room(&self, budgets: &Budgets) -> f64 {
        f64::from(self.cache.available()) * f64::from(self.limits.block_size) - budgets.held
    }

    /// The tokens that admission wants free for a sequence that has `pages` already.
    fn need(&self, sequence: &Sequence, pages: u32) -> f64 {
        let left = sequence.length - pages * self.limits.block_size;
        f64::from(left + self.clipped_remainder(sequence) + self.limits.block_size)
    }

    fn clipped_remainder(&self, sequence: &Sequence) -> u32 {
        sequence.remainder().min(self.limits.clip_max_new_tokens)
    }
}
