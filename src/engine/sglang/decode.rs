//! Forming a decode batch, and retracting when it does not fit.

use std::cmp::Reverse;

use super::Sglang;
use super::ratio::RETRACTION_TOKENS;
use crate::engine::{Context, EngineConfig, Pass, Queue, Sequence};
use crate::kv::KvCache;

/// The position up to which a decode needs pages.
fn decode_end(config: &EngineConfig, sequence: &Sequence) -> u32 {
    sequence.computed + sequence.most_emitted(config.draft_tokens())
}

impl Sglang {
    pub(super) fn decode(&mut self, cx: &mut Context, pass: &mut Pass) {
        if cx.queues.len(Queue::Running) == 0 {
            return;
        }
        let mut needed = self.make_room_to_decode(cx);
        let fits = needed <= self.cache.counts.available();
        if !fits {
            needed = self.retract(cx, needed, pass);
        }
        self.make_room(cx.queues.len(Queue::Running).into(), &mut cx.tiers);
        if needed > self.cache.counts.free {
            return Self::await_offload(cx.queues, pass);
        }
        if fits {
            self.ratio.decay(1);
        }
        let mut cursor = 0;
        while let Some(key) = cx.queues.next_running(&mut cursor) {
            let sequence = &mut cx.queues[key];
            let end = decode_end(cx.config, sequence);
            self.cache.allocate(sequence, end);
            pass.schedule(key, sequence, 1);
        }
    }

    /// Returns the pages needed, which may still be more than are free.
    fn make_room_to_decode(&mut self, cx: &mut Context) -> u32 {
        let growth = |(_, it): (_, &Sequence)| self.cache.growth(it, decode_end(cx.config, it));
        let needed: u32 = cx.queues.running().map(growth).sum();
        self.make_room(needed.into(), &mut cx.tiers);
        needed
    }

    /// Sends sequences to the back of the queue: least output first, then longest prompt.
    /// Returns the pages that the others need.
    fn retract(&mut self, cx: &mut Context, mut needed: u32, pass: &mut Pass) -> u32 {
        cx.queues.sort_running(|sequence| (Reverse(sequence.output().tokens), sequence.prompt));
        while needed > self.cache.counts.available() {
            let Some((key, _)) = cx.queues.running().next_back() else { break };
            let victim = &mut cx.queues[key];
            pass.preempt(victim, None, (needed, self.cache.counts.available()));
            needed -= self.cache.growth(victim, decode_end(cx.config, victim));
            self.cache.release(victim, false);
            victim.forget_kv();
            cx.queues.push_back(key, Queue::Waiting);
            let secured = RETRACTION_TOKENS * u64::from(cx.queues.len(Queue::Running));
            self.make_room(secured.div_ceil(cx.config.block_size.into()), &mut cx.tiers);
            self.make_room(needed.into(), &mut cx.tiers);
        }
        self.out_of_memory = false;
        let survivors = cx.queues.running().map(|(_, sequence)| sequence);
        let generated = survivors.clone().map(|it| u64::from(it.length - it.prompt)).sum();
        let wanted = survivors.map(|it| u64::from(it.final_length - it.prompt)).sum();
        self.ratio.after_retraction(cx.queues.len(Queue::Running).into(), generated, wanted);
        needed
    }
}
