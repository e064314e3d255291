//! The second half of a pass: admission. Nothing overtakes a blocked head, and admission never
//! preempts.

use super::Vllm;
use super::serve::Budget;
use crate::engine::paged::{NO_BLOCKS_YET, Refusal};
use crate::engine::{Blocked, Context, Key, Pass, Queue, Sequence, Shortage};
use crate::kv::{Acquire, Hit};
use crate::scenario::EngineKind;

impl Vllm {
    pub(super) fn admit(&mut self, cx: &mut Context, budget: &mut Budget, pass: &mut Pass) {
        while let Some(key) = cx.queues.head() {
            let outcome = if !pass.preempted.is_empty() || !pass.awaiting_offload.is_empty() {
                Err(NO_BLOCKS_YET)
            } else if cx.is_full() {
                Err((Shortage::SequenceSlot, None))
            } else if budget.left == 0 {
                Err((Shortage::TokenBudget, None))
            } else if cx.queues.len(Queue::Ready) == 0 {
                self.hold_prefix(cx, key, budget, pass)
            } else {
                self.find_room_for_ready(cx, key, budget).map(Some)
            };
            match outcome {
                Ok(Some(tokens)) => {
                    let sequence = &mut cx.queues[key];
                    let end = sequence.computed + tokens;
                    self.cache.allocate(sequence, tokens, end);
                    pass.admit(sequence);
                    pass.schedule(key, sequence, tokens);
                    budget.left -= tokens;
                    cx.queues.push_back(key, Queue::Running);
                }
                Ok(None) => {}
                Err((by, blocks)) => {
                    pass.blocked = Some(Blocked { request: cx.queues[key].id, by, blocks });
                    return;
                }
            }
        }
    }

    /// Returns the tokens that it has room to compute, or nothing if it has gone to load more.
    fn hold_prefix(
        &mut self,
        cx: &mut Context,
        key: Key,
        budget: &Budget,
        pass: &mut Pass,
    ) -> Result<Option<u32>, Refusal> {
        let head = &cx.queues[key];
        // One token is left to give logits. TensorRT-LLM recomputes it within a cached block.
        let most = head.length - u32::from(cx.config.kind == EngineKind::Vllm);
        let hit = self.cache.look_up(head, most);
        let cached = (hit.blocks * cx.config.block_size).min(head.length - 1);
        let tokens = self.chunk(head.length - cached, budget)?;
        self.test_room(cx, head, (&hit, self.goal(cx, head, cached + tokens)))?;
        if cx.start_load(&mut self.cache, (key, &hit), pass)? {
            return Ok(None);
        }
        cx.hold(&mut self.cache, key, (&hit, cached + tokens))?;
        cx.queues[key].computed = cached;
        Ok(Some(tokens))
    }

    fn find_room_for_ready(
        &mut self,
        cx: &mut Context,
        key: Key,
        budget: &Budget,
    ) -> Result<u32, Refusal> {
        let head = &cx.queues[key];
        let tokens = self.chunk(head.uncomputed(), budget)?;
        let filled = head.computed + tokens;
        let needed = self.cache.growth(head, self.goal(cx, head, filled));
        if needed > self.cache.pool.counts.available() {
            return Err((Shortage::KvBlocks, Some((needed, self.cache.pool.counts.available()))));
        }
        let growth = self.cache.growth(head, filled);
        let ready = cx.acquire(&mut self.cache, growth) == Acquire::Ready;
        if ready { Ok(tokens) } else { Err(NO_BLOCKS_YET) }
    }

    fn chunk(&self, uncomputed: u32, budget: &Budget) -> Result<u32, Refusal> {
        let tokens = uncomputed.min(budget.cap);
        // A preempted sequence may have outgrown the whole budget, and could then never return.
        let whole_only =
            !self.policy.chunked_prefill && tokens <= self.policy.max_num_batched_tokens;
        if tokens > budget.left && whole_only {
            return Err((Shortage::TokenBudget, None));
        }
        Ok(tokens.min(budget.left))
    }

    /// The tokens that must fit for admission. Alone, a sequence has nobody to preempt, and beside
    /// parked blocks that leave it short it would preempt itself over and over.
    fn goal(&self, cx: &Context, sequence: &Sequence, filled: u32) -> u32 {
        let whole = self.policy.reserve_full_prompt || cx.queues.len(Queue::Running) == 0;
        if whole { sequence.length } else { filled }
    }

    /// TensorRT-LLM wants room for everybody's whole output, whatever the goal.
    pub(super) fn test_room(
        &self,
        cx: &Context,
        sequence: &Sequence,
        (hit, goal): (&Hit, u32),
    ) -> Result<(), Refusal> {
        if cx.config.kind == EngineKind::Vllm {
            return cx.test_room(&self.cache, (hit, goal), 0);
        }
        let owed = cx.owed(&self.cache, |other| other.final_length);
        cx.test_room(&self.cache, (hit, sequence.final_length), owed)
    }
}
