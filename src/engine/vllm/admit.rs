//! The second half of a pass: admission. Nothing overtakes a blocked head, and admission never
//! preempts.

use super::Vllm;
use super::budget::Budget;
use crate::engine::paged::{NO_BLOCKS_YET, Refusal, needed_to_reach, owed_to, test_room};
use crate::engine::{Blocked, Context, Key, Pass, Queue, Sequence, Shortage};
use crate::kv::{Acquire, KvCacheManager, PrefixHit};
use crate::scenario::EngineKind;

const NO_BUDGET: Refusal = (Shortage::TokenBudget, None);

impl Vllm {
    /// TensorRT-LLM can keep prefills out of a few passes that only decode, until enough of them
    /// have come to fill the budget.
    #[inline]
    pub(super) fn waits_for_company(&mut self, cx: &Context, budget: &Budget, pass: &Pass) -> bool {
        if self.policy.batch_wait_passes == 0 {
            return false;
        }
        let queues = &*cx.queues;
        if queues.len(Queue::Waiting) == 0 {
            self.waited = 0;
            return false;
        }
        let mut prompts = queues.keys(Queue::Waiting).map(|key| queues[key].length);
        let waits = self.waited < self.policy.batch_wait_passes
            && queues.len(Queue::Ready) == 0
            && !pass.scheduled.is_empty()
            && pass.scheduled.iter().all(|work| queues[work.key].is_decoding())
            && prompts.try_fold(budget.left, |left, prompt| left.checked_sub(prompt)) > Some(0);
        self.waited += u32::from(waits);
        waits
    }

    pub(super) fn admit(&mut self, cx: &mut Context, budget: &mut Budget, pass: &mut Pass) {
        let served = pass.scheduled.len();
        while let Some(key) = next_head(cx, pass) {
            let outcome = if !pass.preempted.is_empty() || !pass.awaiting_offload.is_empty() {
                Err(NO_BLOCKS_YET)
            } else if cx.is_full() {
                Err((Shortage::SequenceSlot, None))
            } else if budget.left == 0 {
                Err(NO_BUDGET)
            } else if cx.queues.len(Queue::Ready) == 0 {
                self.hold_prefix(cx, key, (budget, served), pass)
            } else {
                budget.owed = None;
                self.find_room_for_ready(cx, key, budget).map(Some)
            };
            match outcome {
                Ok(Some(tokens)) => {
                    let sequence = &mut cx.queues[key];
                    let end = cx.config.with_lookahead(sequence.computed + tokens);
                    self.cache.allocate(sequence, tokens, end);
                    pass.admit(sequence);
                    pass.schedule(key, sequence, tokens);
                    budget.left -= tokens;
                    if let Some(owed) = &mut budget.owed {
                        *owed += owed_to(&self.cache, sequence, sequence.max_length);
                    }
                    self.waited = 0;
                    cx.queues.push_back(key, Queue::Running);
                }
                Ok(None) => budget.owed = None,
                Err((by, blocks)) => {
                    pass.blocked = Some(Blocked { request: cx.queues[key].id, by, blocks });
                    return;
                }
            }
        }
    }

    /// Returns the tokens that it has room to compute, or nothing if it has gone to load more.
    /// `served` is how many running sequences the pass has.
    fn hold_prefix(
        &mut self,
        cx: &mut Context,
        key: Key,
        (budget, served): (&mut Budget, usize),
        pass: &mut Pass,
    ) -> Result<Option<u32>, Refusal> {
        let (head, config) = (&cx.queues[key], cx.config);
        // One token is left to give logits. TensorRT-LLM recomputes it within a cached block.
        let most =
            head.length - u32::from(config.kind == EngineKind::Vllm || self.cache.is_hybrid());
        let hit = self.cache.look_up(head, most);
        let cached = head.tokens_hit(hit.blocks * config.block_size);
        let tokens = if is_padded(cx, (head, cached), served, pass) {
            Some(1 + config.draft_tokens())
                .filter(|&padded| padded <= budget.left)
                .ok_or(NO_BUDGET)?
        } else {
            self.chunk(head, (cached, hit.junction), budget)?
        };
        if self.cache.hits_new_state(head, &hit) {
            return Err(NO_BUDGET);
        }
        let end = config.with_lookahead(cached + tokens);
        self.test_room(
            cx,
            (head, &hit),
            self.cache.growth_after(head, &hit, (cached, tokens), end),
            &mut budget.owed,
        )?;
        let goal =
            |it: &Sequence| if it.is_decoding() { 0 } else { config.with_lookahead(it.length) };
        if cx.start_load(&mut self.cache, (key, &hit), goal, pass)? {
            return Ok(None);
        }
        cx.hold(&mut self.cache, (key, &hit), (tokens, end))?;
        Ok(Some(tokens))
    }

    fn find_room_for_ready(
        &mut self,
        cx: &mut Context,
        key: Key,
        budget: &Budget,
    ) -> Result<u32, Refusal> {
        let head = &cx.queues[key];
        let tokens = self.chunk(head, (head.computed, KvCacheManager::junction(head)), budget)?;
        let growth =
            self.cache.growth(head, tokens, cx.config.with_lookahead(head.computed + tokens));
        let whole = self.wants_whole_prompt(cx) && !head.handed_over;
        let rest =
            if whole { self.cache.peak(head.length).saturating_sub(head.blocks()) } else { 0 };
        test_room(&self.cache, growth.max(rest), 0)?;
        let ready = cx.acquire(&mut self.cache, growth) == Acquire::Ready;
        if ready { Ok(tokens) } else { Err(NO_BLOCKS_YET) }
    }

    /// Its first chunk, from position `from`.
    fn chunk(
        &self,
        head: &Sequence,
        (from, junction): (u32, Option<u32>),
        budget: &Budget,
    ) -> Result<u32, Refusal> {
        let tokens = (head.length - from).min(budget.cap);
        // A preempted sequence may have outgrown the whole budget, and could then never return.
        let whole_only =
            !self.policy.chunked_prefill && tokens <= self.policy.max_num_batched_tokens;
        if tokens > budget.left && whole_only {
            return Err(NO_BUDGET);
        }
        Some(self.fit_to_groups(head, (from, tokens.min(budget.left)), junction))
            .filter(|&n| n > 0)
            .ok_or(NO_BUDGET)
    }

    /// Alone, a sequence has nobody to preempt, and beside parked blocks that leave it short it
    /// would preempt itself over and over.
    fn wants_whole_prompt(&self, cx: &Context) -> bool {
        self.policy.reserve_full_prompt || cx.queues.len(Queue::Running) == 0
    }

    /// `growth` is what its first chunk takes. TensorRT-LLM wants room for everybody's whole output.
    fn test_room(
        &self,
        cx: &Context,
        (head, hit): (&Sequence, &PrefixHit),
        growth: u32,
        owed: &mut Option<u64>,
    ) -> Result<(), Refusal> {
        let cache = &self.cache;
        if cx.config.kind == EngineKind::Trtllm {
            let needed = needed_to_reach(cache, hit, head.max_length).max(growth + hit.unheld);
            let owed = owed.get_or_insert_with(|| cx.owed(cache, |other| other.max_length));
            return test_room(cache, needed, *owed);
        }
        let whole = if self.wants_whole_prompt(cx) { cache.whole_prompt(head, hit) } else { 0 };
        test_room(cache, growth.max(whole) + hit.unheld, 0)
    }
}

/// A recent victim keeps its place, but is passed over until its last pass has been settled.
fn next_head(cx: &Context, pass: &Pass) -> Option<Key> {
    let head = cx.queues.head()?;
    if cx.queues[head].flying == 0 || !pass.preempted.is_empty() {
        return Some(head);
    }
    cx.queues.keys(Queue::Waiting).find(|&key| cx.queues[key].flying == 0)
}

/// Whether a head with one token to compute gets drafts too, to keep a batch of decodes uniform.
fn is_padded(cx: &Context, (head, cached): (&Sequence, u32), served: usize, pass: &Pass) -> bool {
    let drafts = cx.config.draft_tokens();
    cx.config.checks_drafts()
        && head.length - cached == 1
        && (cached > 0 || served > 0)
        && pass.scheduled[..served].iter().all(|work| cx.queues[work.key].sampled)
        && head.length + drafts < cx.config.longest
        && drafts < pass.token_budget
}
