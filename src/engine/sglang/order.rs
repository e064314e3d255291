//! The order of the queue, set before each attempt at a prefill.

use std::cmp::Reverse;

use super::Sglang;
use crate::scenario::SchedulePolicy;

/// A longer queue is left unsorted, and only this many of it are refreshed.
const MOST_MATCHED: usize = 128;
const REFRESH_EVERY: u64 = 32;
/// Sequences that share this many leading tokens, and hit no more, let one of them go first.
const SHARED_TOKENS: u32 = 32;

impl Sglang {
    pub(super) fn order_queue(&mut self) {
        if !self.limits.prefix_caching || self.waiting.is_empty() {
            return;
        }
        if self.limits.schedule_policy == SchedulePolicy::Lpm && self.waiting.len() <= MOST_MATCHED
        {
            self.sort_by_longest_hit();
            return;
        }
        // Keeps the prefixes of waiting sequences from being evicted, the head's most of all.
        if self.unsorted_attempts.is_multiple_of(REFRESH_EVERY) {
            for sequence in self.waiting.iter().take(MOST_MATCHED).rev() {
                self.cache.touch(&sequence.path, sequence.length / self.limits.block_size);
            }
        }
        self.unsorted_attempts += 1;
    }

    fn sort_by_longest_hit(&mut self) {
        let page_size = self.limits.block_size;
        let mut openings = Vec::new();
        let mut keyed = Vec::with_capacity(self.waiting.len());
        for sequence in self.waiting.drain(..) {
            let hit = self.cache.touch(&sequence.path, sequence.length / page_size) * page_size;
            let mut deferred = false;
            if hit <= SHARED_TOKENS && sequence.length >= SHARED_TOKENS {
                let opening = sequence.path.strand_at(SHARED_TOKENS - 1);
                deferred = openings.contains(&opening);
                openings.push(opening);
            }
            keyed.push((Reverse((!deferred).then(|| hit.min(sequence.length - 1))), sequence));
        }
        keyed.sort_by_key(|&(key, _)| key);
        self.waiting.extend(keyed.into_iter().map(|(_, sequence)| sequence));
    }
}
