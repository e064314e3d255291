//! The scheduler of vLLM V1. TensorRT-LLM's `guaranteed_no_evict` is the same, with a stricter
//! test for admission.
//!
//! A pass serves the running sequences in order, preempting when blocks run out, and then admits
//! from the head of the queue.

mod admit;
mod serve;

use super::config::VllmConfig;
use super::outlook::Outlook;
use super::{
    Context, Engine, EngineConfig, Key, News, Pass, PolicyConfig, Queue, Queues, Scheduler,
    Shortage,
};
use crate::base::time::Nanos;
use crate::kv::{KvCache, KvCacheManager};
use crate::scenario::EngineKind;
use crate::workload::Strand;

#[derive(Clone, Debug)]
pub struct Vllm {
    policy: VllmConfig,
    cache: KvCacheManager,
}

impl Vllm {
    pub fn new(config: &EngineConfig, policy: VllmConfig) -> Self {
        let cache =
            KvCacheManager::new(config.num_blocks, config.block_size, config.prefix_caching);
        Self { policy, cache }
    }

    /// Whether the head of the queue stays blocked, for the same reason, whatever is evicted.
    fn stays_blocked_despite_evictions(&self, kind: EngineKind, pass: &Pass) -> bool {
        let VllmConfig { chunked_prefill, reserve_full_prompt, .. } = self.policy;
        pass.blocked.is_none_or(|blocked| match blocked.by {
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
        let mut budget = serve::Budget::new(self.policy, cx.queues.lengths());
        self.serve_running(cx, &mut budget, pass);
        self.admit(cx, &mut budget, pass);
    }

    fn reserve(&mut self, cx: &mut Context, key: Key) -> Option<u32> {
        let sequence = &cx.queues[key];
        let (hit, end) = (self.cache.look_up(sequence, sequence.prompt), sequence.length);
        self.test_room(cx, sequence, (&hit, end)).ok().filter(|()| !cx.is_full())?;
        let blocks = cx.hold(&mut self.cache, key, (&hit, end)).ok()?;
        self.cache.allocate(&mut cx.queues[key], 0, end);
        Some(blocks)
    }

    fn hear(&mut self, cx: &mut Context, news: News) {
        match (news, cx.config.policy) {
            (News::Arrived(key), _) if self.policy.by_priority => wait_by_priority(cx.queues, key),
            (News::Reconfigured, PolicyConfig::Vllm(policy)) => {
                self.policy = policy;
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
        pass: &Pass,
        evicts: Option<&mut dyn FnMut(Strand)>,
    ) -> u32 {
        // Only the plain test for admission is known to keep failing as blocks are taken.
        if pass.blocked.is_some_and(|it| it.by == Shortage::KvBlocks && it.blocks.is_none()) {
            return 0;
        }
        let (outlook, pool) = (Outlook::new(engine), &self.cache.pool);
        match evicts.filter(|_| self.stays_blocked_despite_evictions(engine.config.kind, pass)) {
            Some(evicts) => {
                let passes = outlook.passes_within(pool.counts.available());
                pool.next_evicted(outlook.blocks_needed(passes), evicts);
                passes
            }
            None => outlook.passes_within(pool.counts.free),
        }
    }

    fn skip_passes(&mut self, queues: &mut Queues, passes: u32, end: Nanos) {
        queues.each_running(|sequence| {
            let filled = sequence.computed + passes;
            self.cache.allocate(sequence, passes, filled);
            sequence.skip(passes, end);
        });
    }
}
