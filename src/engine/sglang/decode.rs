//! Forming a decode batch, and retracting when it does not fit.

use std::cmp::Reverse;

use super::Sglang;
use super::ratio::RETRACTION_TOKENS;
use crate::engine::{Context, EngineConfig, Key, Pass, Queue, Sequence};
use crate::kv::KvCache;

/// The position up to which a decode needs pages.
fn decode_end(config: &EngineConfig, sequence: &Sequence) -> u32 {
    sequence.computed + sequence.most_emitted(config.draft_tokens()).max(1)
}

fn decodes(config: &EngineConfig, sequence: &Sequence) -> bool {
    sequence.is_decoding() && sequence.can_run(config)
}

fn decoders<'a>(cx: &'a Context) -> impl DoubleEndedIterator<Item = (Key, &'a Sequence)> + Clone {
    cx.queues.running().filter(|(_, sequence)| decodes(cx.config, sequence))
}

/// The sequences that would decode, and the pages that they need.
struct Batch {
    size: u32,
    pages: u32,
}

impl Sglang {
    pub(super) fn decode(&mut self, cx: &mut Context, pass: &mut Pass) {
        let Some(mut batch) = self.make_room_to_decode(cx) else { return };
        let fits = batch.pages <= self.cache.counts.available();
        if !fits && cx.queues.running().any(|(_, it)| it.is_finishing(cx.config)) {
            // Their pages are about to come free.
            return;
        } else if !fits {
            self.retract(cx, &mut batch, pass);
        }
        if !self.add_decodes(cx, &batch, pass) {
            Self::await_offload(cx.queues, pass);
        } else if fits {
            self.ratio.decay(1);
        }
    }

    /// Lets the running sequences ride along with a prefill, if there is room without retracting.
    pub(super) fn mix_in_decodes(&mut self, cx: &mut Context, pass: &mut Pass) -> bool {
        let batch = self.make_room_to_decode(cx);
        batch
            .is_some_and(|it| it.pages <= self.cache.counts.free && self.add_decodes(cx, &it, pass))
    }

    /// Nothing, if nobody would decode. The pages needed may still be more than are free.
    fn make_room_to_decode(&mut self, cx: &mut Context) -> Option<Batch> {
        let mut batch = Batch { size: 0, pages: 0 };
        for (_, sequence) in decoders(cx) {
            batch.size += 1;
            batch.pages += self.cache.growth(sequence, decode_end(cx.config, sequence));
        }
        self.make_room(batch.pages.into(), &mut cx.tiers);
        (batch.size > 0).then_some(batch)
    }

    /// Returns false if their pages are still being copied to the host.
    fn add_decodes(&mut self, cx: &mut Context, batch: &Batch, pass: &mut Pass) -> bool {
        self.make_room(batch.size.into(), &mut cx.tiers);
        if batch.pages > self.cache.counts.free {
            return false;
        }
        cx.queues.each_running(|key, sequence| {
            if decodes(cx.config, sequence) {
                let end = decode_end(cx.config, sequence);
                self.cache.allocate(sequence, end);
                pass.schedule(key, sequence, 1);
            }
        });
        true
    }

    /// Sends sequences to the back of the queue: least output first, then longest prompt.
    fn retract(&mut self, cx: &mut Context, batch: &mut Batch, pass: &mut Pass) {
        cx.queues.sort_running(|it| (!it.is_decoding(), Reverse(it.output().tokens), it.prompt));
        while batch.pages > self.cache.counts.available() {
            let Some((key, _)) = decoders(cx).next_back() else { break };
            let victim = &mut cx.queues[key];
            pass.preempt(victim, None, (batch.pages, self.cache.counts.available()));
            batch.size -= 1;
            batch.pages -= self.cache.growth(victim, decode_end(cx.config, victim));
            self.cache.release(victim, false);
            victim.forget_kv();
            // Unlike vLLM's victims, it loses the token of a pass in flight.
            victim.coming = 0;
            cx.queues.push_back(key, Queue::Waiting);
            let secured = RETRACTION_TOKENS * u64::from(batch.size);
            self.make_room(secured.div_ceil(cx.config.block_size.into()), &mut cx.tiers);
            self.make_room(batch.pages.into(), &mut cx.tiers);
        }
        self.out_of_memory = false;
        let survivors = decoders(cx).map(|(_, sequence)| sequence);
        let generated = survivors.clone().map(|it| u64::from(it.length - it.prompt)).sum();
        let wanted = survivors.map(|it| u64::from(it.max_length - it.prompt)).sum();
        self.ratio.after_retraction(batch.size.into(), generated, wanted);
    }
}
