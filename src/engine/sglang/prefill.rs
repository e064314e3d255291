//! Forming a prefill batch.

use super::{Sglang, partial};
use crate::engine::{Context, Key, Pass, Queue, Sequence, Shortage};
use crate::kv::KvCache;

/// What is left to spend while a batch is formed, in tokens.
struct Budgets {
    page_size: u32,
    /// Promised to running sequences and to the batch so far.
    held: f64,
    /// The part of that which is not for output still to come.
    spent: f64,
    chunk: Option<i64>,
    input: i64,
    /// The pages that the batch so far will take.
    pages: u32,
    /// The sequence that stays partly prefilled, and what it will have left.
    partial: Option<(Key, u32)>,
}

impl Budgets {
    fn is_spent(&self) -> bool {
        self.input <= 0 || self.chunk.is_some_and(|chunk| chunk <= 0)
    }

    fn in_pages(&self, tokens: u32) -> i64 {
        tokens.next_multiple_of(self.page_size).into()
    }

    /// How many of its `left` tokens one from the queue may compute, if any.
    fn allowance(&self, left: u32, is_first: bool) -> Option<u32> {
        match self.chunk {
            None => (is_first || self.in_pages(left) < self.input).then_some(left),
            Some(chunk) if self.in_pages(left) <= chunk => Some(left),
            Some(chunk) if chunk < self.page_size.into() || self.partial.is_some() => None,
            Some(chunk) => Some(chunk as u32 / self.page_size * self.page_size),
        }
    }
}

impl Sglang {
    /// Schedules a batch, if one can be formed. Returns what stopped it, if anything.
    pub(super) fn prefill(&mut self, cx: &mut Context, pass: &mut Pass) -> Option<Shortage> {
        self.order_queue(cx);
        let partial = partial(cx.queues);
        let decoding = cx.queues.len(Queue::Running) - u32::from(partial.is_some());
        let mut budgets = self.budgets(cx, decoding);
        if let Some(key) = partial {
            let tokens = match self.next_chunk(&cx.queues[key], &budgets) {
                Ok(tokens) => tokens,
                Err(shortage) => return Some(shortage),
            };
            self.take((key, &cx.queues[key]), tokens, &mut budgets, pass);
            if !self.can_take(budgets.pages, &mut cx.tiers) {
                pass.scheduled.clear();
                Self::await_offload(cx.queues, pass);
                return None;
            }
        }
        let mut stopped_for = None;
        while stopped_for.is_none()
            && let Some(key) = self.next_waiting(cx.queues)
        {
            stopped_for = self.take_head(cx, key, &mut budgets, pass).err();
        }
        self.out_of_memory |= stopped_for == Some(Shortage::KvBlocks) && decoding > 0;
        self.allocate_batch(cx, pass);

        let (prefills, partial) = (pass.scheduled.len(), budgets.partial.map(|(key, _)| key));
        let is_mixed = prefills > 0 && self.policy.mixed_chunk && self.mix_in_decodes(cx, pass);
        self.out_of_memory &= !is_mixed;
        if is_mixed || partial.is_some_and(|key| key != pass.scheduled[prefills - 1].key) {
            let last = partial.map(|key| cx.queues[key].id);
            cx.queues.sort_running(|it| (Some(it.id) == last, is_mixed && it.is_decoding()));
        }
        self.unstored = partial;
        stopped_for
    }

    fn budgets(&self, cx: &Context, decoding: u32) -> Budgets {
        let page_size = cx.config.block_size;
        let parked = cx.queues.keys(Queue::Parked).map(|key| &cx.queues[key]);
        let owed_to_loads: f64 =
            parked.filter_map(|it| Some(self.need(it, it.loading?, page_size))).sum();
        let ratio = if self.policy.ignore_eos { 1.0 } else { self.ratio.value };
        let running = cx.queues.running().filter(|(_, sequence)| sequence.is_decoding());
        let held = running
            .fold(owed_to_loads, |held, (_, it)| held + f64::from(self.clip(it.wanted())) * ratio);
        let riders = if self.policy.mixed_chunk { decoding } else { 0 };
        Budgets {
            page_size,
            held: held + f64::from(riders),
            spent: owed_to_loads + f64::from(riders),
            chunk: self
                .policy
                .chunked_prefill_size
                .map(|chunk| i64::from(chunk) - i64::from(riders)),
            input: i64::from(self.policy.max_prefill_tokens) - i64::from(riders),
            pages: 0,
            partial: None,
        }
    }

    /// What the partly prefilled sequence may compute. With nothing, it is parked for a decode.
    fn next_chunk(&self, partial: &Sequence, budgets: &Budgets) -> Result<u32, Shortage> {
        // Its room was tested at admission, and only these let others use it meanwhile.
        let is_contested = self.policy.ignore_eos || self.policy.mixed_chunk;
        let room = self.room(budgets) + if is_contested { 0.0 } else { budgets.held };
        let chunk = budgets.chunk.unwrap_or(i64::MAX).min(partial.uncomputed().into());
        match chunk.min(room as i64) {
            ..1 if chunk < 1 => Err(Shortage::TokenBudget),
            ..1 => Err(Shortage::KvBlocks),
            tokens => Ok(tokens as u32),
        }
    }

    fn take(
        &self,
        (key, sequence): (Key, &Sequence),
        tokens: u32,
        budgets: &mut Budgets,
        pass: &mut Pass,
    ) {
        pass.schedule(key, sequence, tokens);
        let (cost, page_size) = (budgets.in_pages(tokens), budgets.page_size);
        let beside = self.cache.lacks_beside(sequence, sequence.final_length);
        budgets.pages += tokens.div_ceil(page_size) + beside;
        budgets.chunk = budgets.chunk.map(|chunk| chunk - cost);
        budgets.input -= cost;
        let (rest, spent) =
            (sequence.uncomputed() - tokens, cost + i64::from((1 + beside) * page_size));
        let output = if rest == 0 { self.clip(sequence.max_length - sequence.prompt) } else { 0 };
        budgets.held += (spent + i64::from(output)) as f64;
        budgets.spent += spent as f64;
        if rest > 0 {
            budgets.partial = Some((key, rest));
        }
    }

    fn take_head(
        &mut self,
        cx: &mut Context,
        key: Key,
        budgets: &mut Budgets,
        pass: &mut Pass,
    ) -> Result<(), Shortage> {
        // In a pipeline, a recent victim's last pass may still be in flight.
        if self.room(budgets) > 0.0 && budgets.is_spent() || cx.queues[key].flying > 0 {
            return Err(Shortage::TokenBudget);
        }
        if cx.is_full() {
            return Err(Shortage::SequenceSlot);
        }
        let (most, page_size) = (cx.queues[key].length - 1, budgets.page_size);
        let cached = self.cache.lease(&mut cx.queues[key], most);
        let allowed = self.test_head(cx, (key, cached), budgets, pass.scheduled.is_empty());
        let head = &mut cx.queues[key];
        let loadable = Self::loadable(head, page_size, &cx.tiers);
        let allowed = allowed.and_then(|tokens| {
            let beside = self.cache.lacks_beside(head, head.final_length);
            let pages = if loadable > 0 { loadable } else { tokens.div_ceil(page_size) + beside };
            self.can_take(budgets.pages + pages, &mut cx.tiers)
                .then_some(tokens)
                .ok_or(Shortage::KvBlocks)
        });
        let tokens = allowed.inspect_err(|_| self.cache.release(head, false))?;
        if loadable > 0 {
            let needed = self.need(head, cached, page_size);
            let owed = needed - f64::from(self.start_load(cx, key, loadable, pass));
            (budgets.held, budgets.spent) = (budgets.held + owed, budgets.spent + owed);
        } else {
            head.computed = cached;
            pass.admit(head);
            self.take((key, head), tokens, budgets, pass);
            cx.queues.push_back(key, Queue::Running);
        }
        if self.room(budgets) > 0.0 { Ok(()) } else { Err(Shortage::KvBlocks) }
    }

    /// The tokens that the head may compute after its `cached` ones.
    fn test_head(
        &self,
        cx: &Context,
        (key, cached): (Key, u32),
        budgets: &Budgets,
        is_first: bool,
    ) -> Result<u32, Shortage> {
        let (head, page_size) = (&cx.queues[key], budgets.page_size);
        let left = head.length - cached;
        let fits_plainly = self.need(head, cached, page_size) < self.room(budgets);
        let fits = if self.policy.ignore_eos {
            let all = cx.queues.running().map(|(_, sequence)| sequence).chain([head]);
            let rest = budgets.partial.map_or(0, |(_, rest)| rest);
            let beside = self.cache.lacks_beside(head, head.final_length);
            let now = budgets.in_pages(left)
                + budgets.in_pages(rest)
                + i64::from((1 + beside) * page_size);
            let room = self.room(budgets) + budgets.held - budgets.spent;
            // Alone, one that fails the forecast would block SGLang's queue for ever.
            ((now + self.largest_growth(all)) as f64) < room
                || fits_plainly && cx.queues.len(Queue::Running) == 0
        } else {
            fits_plainly
        };
        if !fits {
            return Err(Shortage::KvBlocks);
        }
        budgets.allowance(left, is_first).ok_or(Shortage::TokenBudget)
    }

    fn allocate_batch(&mut self, cx: &mut Context, pass: &Pass) {
        let page_size = u64::from(cx.config.block_size);
        let spare = if page_size > 1 { page_size } else { 0 };
        let batch =
            pass.scheduled.iter().map(|work| (&cx.queues[work.key], u64::from(work.tokens)));
        let beside = |it: &Sequence| u64::from(self.cache.lacks_beside(it, it.final_length));
        let tokens: u64 = batch.map(|(it, tokens)| tokens + spare + beside(it) * page_size).sum();
        self.make_room(tokens.div_ceil(page_size), &mut cx.tiers);
        for work in &pass.scheduled {
            let sequence = &mut cx.queues[work.key];
            let (end, length) = (sequence.computed + work.tokens, sequence.final_length);
            self.cache.allocate(sequence, end);
            self.cache.allocate_beside(sequence, length);
        }
    }

    fn room(&self, budgets: &Budgets) -> f64 {
        f64::from(self.cache.counts.available()) * f64::from(budgets.page_size) - budgets.held
    }

    /// The tokens that admission wants free for a sequence that has `cached` ones already.
    fn need(&self, sequence: &Sequence, cached: u32, page_size: u32) -> f64 {
        let pages = 1 + self.cache.lacks_beside(sequence, sequence.final_length);
        f64::from(sequence.length - cached + self.clip(sequence.wanted()))
            + f64::from(pages * page_size)
    }

    fn clip(&self, output: u32) -> u32 {
        output.min(self.policy.clip_max_new_tokens)
    }
}
