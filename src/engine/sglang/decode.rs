//! Forming a decode batch, and retracting when it does not fit.

use std::cmp::Reverse;

use super::ratio::RETRACTION_TOKENS;
use super::{Holder, Sglang};
use crate::engine::{Limits, Pass, Preemption, Tiers};
use crate::kv::Cache;

fn growth(limits: &Limits, Holder { sequence, blocks }: &Holder) -> u32 {
    limits.growth(blocks.pages(), sequence.computed + sequence.most_emitted(limits.draft_tokens()))
}

impl Sglang {
    pub(super) fn decode(&mut self, pass: &mut Pass, tiers: &mut Tiers<'_>) {
        if self.running.is_empty() {
            return;
        }
        let mut needed = self.make_room_to_decode(tiers);
        let fits = needed <= self.cache.available();
        if !fits {
            needed = self.retract(needed, pass, tiers);
        }
        self.make_room(self.running.len() as u64, tiers);
        if needed > self.cache.free() {
            return self.await_offload(pass);
        }
        if fits {
            self.ratio.decay(1);
        }
        for holder in &mut self.running {
            let pages = growth(&self.limits, holder);
            self.cache.grow(&mut holder.blocks, pages);
            holder.sequence.scheduled = 1;
        }
    }

    /// Returns the pages needed, which may still be more than are free.
    fn make_room_to_decode(&mut self, tiers: &mut Tiers<'_>) -> u32 {
        let needed: u32 = self.running.iter().map(|holder| growth(&self.limits, holder)).sum();
        self.make_room(needed.into(), tiers);
        needed
    }

    /// Sends sequences to the back of the queue: least output first, then longest prompt.
    /// Returns the pages that the others need.
    fn retract(&mut self, mut needed: u32, pass: &mut Pass, tiers: &mut Tiers<'_>) -> u32 {
        self.running.sort_by_key(|h| (Reverse(h.sequence.progress().tokens), h.sequence.prompt));
        while needed > self.cache.available()
            && let Some(Holder { mut sequence, blocks }) = self.running.pop()
        {
            pass.preempted.push(Preemption {
                victim: sequence.id,
                by: None,
                needed_blocks: needed,
                free_blocks: self.cache.available(),
                lost_tokens: sequence.computed,
            });
            self.cache.release(blocks);
            sequence.forget_kv();
            self.waiting.push_back(sequence);
            let secured = RETRACTION_TOKENS * self.running.len() as u64;
            self.make_room(secured.div_ceil(self.limits.block_size.into()), tiers);
            needed = self.make_room_to_decode(tiers);
        }
        self.out_of_memory = false;
        let survivors = || self.running.iter().map(|holder| &holder.sequence);
        let generated = survivors().map(|s| u64::from(s.length - s.prompt)).sum();
        let wanted = survivors().map(|s| u64::from(s.final_length - s.prompt)).sum();
        self.ratio.after_retraction(self.running.len() as u64, generated, wanted);
        needed
    }
}
