//! Forming a prefill batch.

use super::{Sglang, partial};
use crate::engine::{Context, Key, Pass, Queue, Sequence, Shortage};
use crate::kv::KvCache;

/// What is left to spend while a batch is formed, in tokens.
struct Budgets {
    page_size: u32,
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
}

impl Sglang {
    /// Schedules a batch, if one can be formed. Returns what stopped it, if anything.
    pub(super) fn prefill(&mut self, cx: &mut Context, pass: &mut Pass) -> Option<Shortage> {
        self.order_queue(cx);
        let (page_size, partial) = (cx.config.block_size, partial(cx.queues));
        let loads =
            cx.queues.keys(Queue::Parked).map(|key| &cx.queues[key]).filter(|it| it.loading);
        let owed_to_loads = loads.map(|it| self.need(it, it.blocks() * page_size, page_size)).sum();
        let decoding = cx.queues.running().filter(|(_, sequence)| sequence.is_decoding());
        let mut budgets = Budgets {
            page_size,
            held: decoding.fold(owed_to_loads, |held, (_, sequence)| {
                held + f64::from(self.clipped_remainder(sequence)) * self.ratio.value
            }),
            chunk: self.policy.chunked_prefill_size.map(i64::from),
            input: self.policy.max_prefill_tokens.into(),
            pages: 0,
        };
        let any_decoding = cx.queues.len(Queue::Running) > partial.is_some().into();
        if let Some(key) = partial {
            self.take(key, &cx.queues[key], &mut budgets, pass);
            if !self.can_take(budgets.pages, &mut cx.tiers) {
                pass.scheduled.clear();
                Self::await_offload(cx.queues, pass);
                return None;
            }
        }
        let mut stopped_for = None;
        while stopped_for.is_none()
            && let Some(key) = cx.queues.first(Queue::Waiting)
        {
            stopped_for = self.take_head(cx, key, &mut budgets, pass).err();
        }
        self.out_of_memory |= stopped_for == Some(Shortage::KvBlocks) && any_decoding;
        self.allocate_batch(cx, pass);
        stopped_for
    }

    fn take(&self, key: Key, sequence: &Sequence, budgets: &mut Budgets, pass: &mut Pass) {
        let tokens = budgets.allowance(sequence.uncomputed());
        pass.schedule(key, sequence, tokens);
        let cost = tokens.next_multiple_of(budgets.page_size);
        budgets.pages += cost / budgets.page_size;
        budgets.chunk = budgets.chunk.map(|chunk| chunk - i64::from(cost));
        budgets.input -= i64::from(cost);
        let output = (sequence.final_length - sequence.prompt).min(self.policy.clip_max_new_tokens);
        let output = if tokens == sequence.uncomputed() { output } else { 0 };
        budgets.held += f64::from(cost + budgets.page_size + output);
    }

    fn take_head(
        &mut self,
        cx: &mut Context,
        key: Key,
        budgets: &mut Budgets,
        pass: &mut Pass,
    ) -> Result<(), Shortage> {
        if self.room(budgets) > 0.0 && budgets.is_spent() {
            return Err(Shortage::TokenBudget);
        }
        if cx.is_full() {
            return Err(Shortage::SequenceSlot);
        }
        let (head, page_size) = (&mut cx.queues[key], budgets.page_size);
        let most = head.length - 1;
        let cached = self.cache.lease(head, most);
        let (left, needed) = (head.length - cached, self.need(head, cached, page_size));
        let overflows = budgets.chunk.is_none()
            && !pass.scheduled.is_empty()
            && i64::from(left.next_multiple_of(page_size)) >= budgets.input;
        let loadable = Self::loadable(head, page_size, &cx.tiers);
        let pages =
            if loadable > 0 { loadable } else { budgets.allowance(left).div_ceil(page_size) };
        let fits = needed < self.room(budgets);
        if !fits || overflows || !self.can_take(budgets.pages + pages, &mut cx.tiers) {
            self.cache.release(head, false);
            return Err(if fits && overflows { Shortage::TokenBudget } else { Shortage::KvBlocks });
        }
        if loadable > 0 {
            budgets.held += needed - f64::from(self.start_load(cx, key, loadable, pass));
        } else {
            head.computed = cached;
            pass.admit(head);
            self.take(key, head, budgets, pass);
            cx.queues.push_back(key, Queue::Running);
        }
        if self.room(budgets) > 0.0 { Ok(()) } else { Err(Shortage::KvBlocks) }
    }

    fn allocate_batch(&mut self, cx: &mut Context, pass: &Pass) {
        let page_size = u64::from(cx.config.block_size);
        let spare = if page_size > 1 { page_size } else { 0 };
        let tokens: u64 = pass.scheduled.iter().map(|work| u64::from(work.tokens) + spare).sum();
        self.make_room(tokens.div_ceil(page_size), &mut cx.tiers);
        for work in &pass.scheduled {
            let end = cx.queues[work.key].computed + work.tokens;
            self.cache.allocate(&mut cx.queues[work.key], end);
        }
    }

    fn room(&self, budgets: &Budgets) -> f64 {
        f64::from(self.cache.counts.available()) * f64::from(budgets.page_size) - budgets.held
    }

    /// The tokens that admission wants free for a sequence that has `cached` ones already.
    fn need(&self, sequence: &Sequence, cached: u32, page_size: u32) -> f64 {
        f64::from(sequence.length - cached + self.clipped_remainder(sequence) + page_size)
    }

    fn clipped_remainder(&self, sequence: &Sequence) -> u32 {
        sequence.remainder().min(self.policy.clip_max_new_tokens)
    }
}
