//! The scheduler of SGLang.
//!
//! A pass is a prefill if that yields any batch, and otherwise a decode; both only with mixed chunks.
//! Admission leaves room for a share of the output still to come, and a decode that runs out retracts.
//! A partly prefilled sequence is always the last of the running ones.

mod decode;
mod forecast;
mod inbox;
mod order;
mod prefill;
mod ratio;
mod tiers;

use inbox::Inbox;
use ratio::OutputRatio;

use super::config::SglangConfig;
use super::outlook::Outlook;
use super::{
    Blocked, Context, Engine, EngineConfig, Key, News, Pass, PolicyConfig, Queue, Queues,
    Scheduler, Shortage,
};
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
    /// The partly prefilled sequence, until its latest chunk is in the tree.
    unstored: Option<Key>,
    inbox: Inbox,
    /// Its last pass was a decode.
    decoded: bool,
}

fn partial(queues: &Queues) -> Option<Key> {
    queues.running().next_back().filter(|(_, last)| !last.is_decoding()).map(|(key, _)| key)
}

impl Sglang {
    pub fn new(config: &EngineConfig, policy: SglangConfig) -> Self {
        let cache = RadixCache::new(config.layout.clone());
        let ratio = OutputRatio::new(policy.schedule_conservativeness);
        Self {
            policy,
            cache,
            out_of_memory: false,
            ratio,
            unsorted_attempts: 0,
            unstored: None,
            inbox: Inbox::default(),
            decoded: false,
        }
    }

    /// Before the next pass is formed, so with overlap before the chunk has been computed.
    fn store_partial(&mut self, queues: &mut Queues) {
        if let Some((sequence, _)) = self.unstored.take().and_then(|key| queues.get_mut(key)) {
            let end = sequence.computed;
            self.cache.commit(sequence, end);
            self.out_of_memory = false;
        }
    }

    #[inline]
    fn next_waiting(&self, queues: &Queues) -> Option<Key> {
        queues.first(Queue::Waiting).filter(|&key| !self.inbox.is_unread(key))
    }

    fn wants_prefill(&self, config: &EngineConfig, queues: &Queues) -> bool {
        let has_slot = queues.len(Queue::Running) < config.max_num_seqs;
        partial(queues).is_some()
            || self.next_waiting(queues).is_some() && !self.out_of_memory && has_slot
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
        self.store_partial(cx.queues);
        let is_decoding = self.decoded && cx.queues.len(Queue::Running) > 0;
        self.inbox.tick(is_decoding, self.policy.receive_interval);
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
        self.decoded = pass.scheduled.is_empty() && pass.awaiting_offload.is_empty();
        if self.decoded {
            self.decode(cx, pass);
        }
        // With nothing to run, its loop spins, and soon looks.
        if pass.scheduled.is_empty() && !self.inbox.is_empty() {
            (self.decoded, pass.awaits_turn) = (false, true);
        }
        let otherwise = if cx.is_full() { Shortage::SequenceSlot } else { Shortage::KvBlocks };
        let by = stopped_for.unwrap_or(otherwise);
        let head = cx.queues.head().filter(|&key| !self.inbox.is_unread(key));
        let head = head.map(|key| cx.queues[key].id);
        pass.blocked = head.map(|request| Blocked { request, by, blocks: None });
    }

    fn reserve(&mut self, cx: &mut Context, key: Key) -> Option<u32> {
        // A prefill under way was promised the rest of its pages.
        if cx.queues.running().next_back().is_some_and(|(_, it)| !it.streaming && !it.handed_over) {
            return None;
        }
        let sequence = &mut cx.queues[key];
        let (prompt, end, length) = (sequence.prompt, sequence.length, sequence.final_length);
        self.cache.lease(sequence, prompt);
        let growth = self.cache.growth(sequence, end) + self.cache.lacks_beside(sequence, length);
        if growth > self.cache.counts.available() || !self.can_take(growth, &mut cx.tiers) {
            self.cache.release(sequence, false);
            return None;
        }
        self.make_room(growth.into(), &mut cx.tiers);
        self.cache.allocate(sequence, end);
        self.cache.allocate_beside(sequence, length);
        Some(growth)
    }

    fn hear(&mut self, cx: &mut Context, news: News) {
        match (news, cx.config.policy) {
            (News::Arrived(key), _) => self.inbox.arrive(key, self.policy.receive_interval),
            (News::Loaded(key), _) => self.finish_load(cx.queues, key),
            (News::WasIdle, _) => {
                self.ratio = OutputRatio::new(self.policy.schedule_conservativeness)
            }
            (News::Prefilled, _) => self.store_partial(cx.queues),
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

    fn plain_passes(
        &self,
        engine: &Engine,
        _: Option<Blocked>,
        _: Option<&mut dyn FnMut(Strand)>,
    ) -> u32 {
        if self.wants_prefill(&engine.config, &engine.queues) || !self.inbox.is_empty() {
            return 0;
        }
        // Each decode evicts until it has a page for every sequence, needed or not.
        let evictable = self.cache.counts.available() > self.cache.counts.free;
        let room = self.cache.counts.free.checked_sub(if evictable {
            engine.lengths().running
        } else {
            0
        });
        room.map_or(0, |room| Outlook::new(engine).passes_within(room))
    }

    fn would_only_decode(&self, _: &Engine) -> bool {
        self.unstored.is_none() && (self.decoded || self.policy.receive_interval == 1)
    }

    fn takes_blocks_as_it_decodes(&self) -> bool {
        true
    }

    fn skip_passes(&mut self, queues: &mut Queues, passes: u32) {
        self.ratio.decay(passes);
        self.decoded |= passes > 0;
        self.inbox.skip(passes, self.policy.receive_interval);
        queues.each_running(|_, sequence| {
            let filled = sequence.computed + passes;
            self.cache.allocate(sequence, filled);
        });
    }
}
