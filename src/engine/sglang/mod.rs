//! The scheduler of SGLang.
//!
//! A pass is a prefill if that yields any batch, and otherwise a decode; never both. Admission
//! leaves room for a share of the output still to come, and a decode that runs out retracts.
//! A partly prefilled sequence is always the last of the running ones.

mod decode;
mod order;
mod prefill;
mod ratio;
mod tiers;

use ratio::OutputRatio;

use super::config::SglangConfig;
use super::outlook::Outlook;
use super::{
    Blocked, Context, Engine, EngineConfig, Key, News, Pass, PolicyConfig, Queue, Queues,
    Scheduler, Shortage,
};
use crate::base::time::Nanos;
use crate::kv::{KvCache, RadixCache};
use crate::workload::Strand;

#[derive(Clone, Debug)]
pub struct Sglang {
    policy: SglangConfig,
    cache: RadixCache,
    /// Admission stopped for memory, and is not tried again until something leaves or a copy ends.
    out_of_memory: bool,
    ratio: OutputRatio,
    unsorted_attempts: u64,
}

fn partial(queues: &Queues) -> Option<Key> {
    queues.running().next_back().filter(|(_, last)| !last.is_decoding()).map(|(key, _)| key)
}

impl Sglang {
    pub fn new(config: &EngineConfig, policy: SglangConfig) -> Self {
        let cache = RadixCache::new(config.num_blocks, config.block_size, config.prefix_caching);
        let ratio = OutputRatio::new(policy.schedule_conservativeness);
        Self { policy, cache, out_of_memory: false, ratio, unsorted_attempts: 0 }
    }

    fn wants_prefill(&self, config: &EngineConfig, queues: &Queues) -> bool {
        let has_slot = queues.len(Queue::Running) < config.max_num_seqs;
        partial(queues).is_some()
            || queues.len(Queue::Waiting) > 0 && !self.out_of_memory && has_slot
    }
}

impl Scheduler for Sglang {
    fn cache(&self) -> &dyn KvCache {
        &self.cache
    }

    fn cache_mut(&mut self) -> &mut dyn KvCache {
        &mut self.cache
    }

    fn schedule(&mut self, cx: &mut Context, pass: &mut Pass) {
        // Handed-over sequences need no prefill: they join the next decode.
        while let Some(key) = cx.queues.first(Queue::Ready)
            && !cx.is_full()
            && partial(cx.queues).is_none()
        {
            pass.admit(&cx.queues[key]);
            cx.queues.push_back(key, Queue::Running);
        }
        let wants_prefill = self.wants_prefill(cx.config, cx.queues);
        let stopped_for = if wants_prefill { self.prefill(cx, pass) } else { None };
        if partial(cx.queues).is_none() {
            self.decode(cx, pass);
        }
        let otherwise = if cx.is_full() { Shortage::SequenceSlot } else { Shortage::KvBlocks };
        let by = stopped_for.unwrap_or(otherwise);
        let head = cx.queues.head().map(|key| cx.queues[key].id);
        pass.blocked = head.map(|request| Blocked { request, by, blocks: None });
    }

    fn reserve(&mut self, cx: &mut Context, key: Key) -> Option<u32> {
        // A prefill under way was promised the rest of its pages.
        if cx.queues.running().next_back().is_some_and(|(_, it)| !it.streaming && !it.handed_over) {
            return None;
        }
        let sequence = &mut cx.queues[key];
        let (prompt, end) = (sequence.prompt, sequence.length);
        self.cache.lease(sequence, prompt);
        let growth = self.cache.growth(sequence, end);
        if growth > self.cache.counts.available() || !self.can_take(growth, &mut cx.tiers) {
            self.cache.release(sequence, false);
            return None;
        }
        self.make_room(growth.into(), &mut cx.tiers);
        self.cache.allocate(sequence, end);
        Some(growth)
    }

    fn hear(&mut self, cx: &mut Context, news: News) {
        match (news, cx.config.policy) {
            (News::Loaded(key), _) => self.finish_load(cx.queues, key),
            (News::WasIdle, _) => {
                self.ratio = OutputRatio::new(self.policy.schedule_conservativeness)
            }
            (News::Freed, _) => self.out_of_memory = false,
            (News::Reconfigured, PolicyConfig::Sglang(policy)) => {
                if policy.schedule_conservativeness != self.policy.schedule_conservativeness {
                    self.ratio = OutputRatio::new(policy.schedule_conservativeness);
                }
                (self.policy, self.out_of_memory) = (policy, false);
            }
            _ => {}
        }
    }

    fn plain_passes(&self, engine: &Engine, pass: &Pass, _: Option<&mut dyn FnMut(Strand)>) -> u32 {
        if self.wants_prefill(&engine.config, &engine.queues) {
            return 0;
        }
        // Each decode evicts until it has a page for every sequence, needed or not.
        let evictable = self.cache.counts.available() > self.cache.counts.free;
        let room = self.cache.counts.free.checked_sub(if evictable { pass.running } else { 0 });
        room.map_or(0, |room| Outlook::new(engine).passes_within(room))
    }

    fn skip_passes(&mut self, queues: &mut Queues, passes: u32, end: Nanos) {
        self.ratio.decay(passes);
        queues.each_running(|sequence| {
            let filled = sequence.computed + passes;
            self.cache.allocate(sequence, filled);
            sequence.skip(passes, end);
        });
    }
}
