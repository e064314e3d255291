//! The scheduler of vLLM V1. TensorRT-LLM's `guaranteed_no_evict` is the same, with a stricter
//! test for admission.
//!
//! A pass serves the running sequences in order, preempting when blocks run out, and then admits
//! from the head of the queue.

mod admit;
mod budget;
mod serve;

use super::config::VllmConfig;
use super::outlook::Outlook;
use super::{
    Blocked, Context, Engine, EngineConfig, Key, News, Pass, PolicyConfig, Queue, Queues,
    Scheduler, Sequence, Shortage,
};
use crate::kv::{KvCache, KvCacheManager};
use crate::scenario::EngineKind;
use crate::workload::Strand;

#[derive(Clone, Debug)]
pub struct Vllm {
    policy: VllmConfig,
    cache: KvCacheManager,
    /// The passes for which the queue has been held back to fill a batch.
    waited: u32,
}

impl Vllm {
    pub fn new(config: &EngineConfig, policy: VllmConfig) -> Self {
        Self { policy, cache: KvCacheManager::new(config.layout.clone()), waited: 0 }
    }

    /// Whether the head of the queue stays blocked, for the same reason, whatever is evicted.
    fn stays_blocked_despite_evictions(&self, kind: EngineKind, blocked: Option<Blocked>) -> bool {
        let VllmConfig { chunked_prefill, reserve_full_prompt, .. } = self.policy;
        blocked.is_none_or(|blocked| match blocked.by {
            Shortage::SequenceSlot => true,
            Shortage::TokenBudget => chunked_prefill,
            Shortage::KvBlocks => {
                kind == EngineKind::Vllm && reserve_full_prompt && chunked_prefill
            }
        })
    }
}

fn wait_by_priority(queues: &mut Queues, key: Key) {
    queues.insert(key, Queue::Waiting, queues[key].priority);
}

impl Scheduler for Vllm {
    fn cache(&self) -> &dyn KvCache {
        &self.cache
    }

    fn cache_mut(&mut self) -> &mut dyn KvCache {
        &mut self.cache
    }

    fn schedule(&mut self, cx: &mut Context, pass: &mut Pass) {
        let mut budget = self.budget(cx);
        pass.token_budget = budget.left;
        self.cache.begin_pass();
        self.serve_running(cx, &mut budget, pass);
        if !self.waits_for_company(cx, &budget, pass) {
            self.admit(cx, &mut budget, pass);
        }
        let waits = |(_, it): (_, &Sequence)| {
            serve::awaits_turn(it, cx.config, pass) && !it.is_spent(cx.config)
        };
        pass.awaits_turn = pass.scheduled.is_empty() && cx.queues.running().any(waits);
    }

    fn reserve(&mut self, cx: &mut Context, key: Key) -> Option<u32> {
        let sequence = &cx.queues[key];
        let end = cx.config.with_lookahead(sequence.length);
        let (goal, owed) = match cx.config.kind {
            EngineKind::Trtllm => (sequence.max_length, cx.owed(&self.cache, |it| it.max_length)),
            _ => (end, 0),
        };
        cx.reserve(&mut self.cache, key, (end, goal), owed)
    }

    fn hear(&mut self, cx: &mut Context, news: News) {
        match (news, cx.config.policy) {
            (News::Arrived(key), _) if self.policy.by_priority => wait_by_priority(cx.queues, key),
            (News::Reconfigured, PolicyConfig::Vllm(policy)) => {
                (self.policy, self.cache.layout) = (policy, cx.config.layout.clone());
                if policy.by_priority {
                    cx.queues.sort_waiting(|sequence| sequence.priority);
                }
            }
            _ => {}
        }
    }

    fn plain_passes(
        &self,
        engine: &Engine,
        blocked: Option<Blocked>,
        evicts: Option<&mut dyn FnMut(Strand)>,
    ) -> u32 {
        // A queue that is held back to fill a batch is let in by the count of passes.
        let may_be_held = self.waited < self.policy.batch_wait_passes || blocked.is_none();
        if self.policy.batch_wait_passes > 0 && engine.lengths().waiting > 0 && may_be_held {
            return 0;
        }
        // Only the plain test for admission is known to keep failing as blocks are taken.
        if blocked.is_some_and(|it| it.by == Shortage::KvBlocks && it.blocks.is_none()) {
            return 0;
        }
        let (outlook, pool) = (Outlook::new(engine), &self.cache.pool);
        let groups = self.cache.layout.groups.len() as u32;
        let evicts =
            evicts.filter(|_| self.stays_blocked_despite_evictions(engine.config.kind, blocked));
        let room = if evicts.is_some() { pool.counts.available() } else { pool.counts.free };
        let mut passes = outlook.passes_within(room / groups);
        // What windows and states release may let the head in.
        if self.cache.is_hybrid() && blocked.is_some_and(|it| it.by != Shortage::SequenceSlot) {
            let changes =
                |(_, it): (_, &Sequence)| self.cache.passes_to_changes(it, it.settled() + 1);
            passes = engine.queues.running().flat_map(changes).fold(passes, u32::min);
        }
        if let Some(evicts) = evicts {
            pool.next_evicted(outlook.blocks_needed(passes) * groups, evicts);
        }
        passes
    }

    fn would_only_decode(&self, engine: &Engine) -> bool {
        !self.cache.is_hybrid() && engine.lengths().running <= self.policy.max_num_batched_tokens
    }

    fn takes_blocks_as_it_decodes(&self) -> bool {
        true
    }

    fn skip_passes(&mut self, queues: &mut Queues, passes: u32) {
        if passes > 0 && queues.len(Queue::Waiting) == 0 {
            self.waited = 0;
        }
        if !self.cache.is_hybrid() {
            return queues.each_running(|_, sequence| {
                let filled = sequence.computed + passes;
                self.cache.allocate(sequence, passes, filled);
            });
        }
        // Blocks are released as well as taken, so the order counts: replay just those moments.
        let (size, mut changes) = (self.cache.layout.block_size as usize, Vec::new());
        for (order, (key, sequence)) in queues.running().enumerate() {
            for first in self.cache.passes_to_changes(sequence, sequence.settled()) {
                changes.extend((first..passes).step_by(size).map(|pass| (pass, order, key)));
            }
        }
        changes.sort_unstable_by_key(|&(pass, order, _)| (pass, order));
        for (pass, _, key) in changes {
            let sequence = &mut queues[key];
            let now = (sequence.length, sequence.computed);
            (sequence.length, sequence.computed) = (now.0 + pass, now.1 + pass);
            self.cache.trim(sequence);
            self.cache.allocate(sequence, 1, now.1 + pass + 1);
            (sequence.length, sequence.computed) = now;
        }
    }
}
