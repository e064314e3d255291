//! The order of the queue, set before each attempt at a prefill.

use super::Sglang;
use crate::engine::{Context, Queue, Queues};
use crate::scenario::SchedulePolicy;

/// A longer queue is left unsorted, and only this many of it are refreshed.
const MOST_MATCHED: usize = 128;
const REFRESH_EVERY: u64 = 32;
/// Sequences that share this many leading tokens, and hit no more, let one of them go first.
const SHARED_TOKENS: u32 = 32;

impl Sglang {
    pub(super) fn order_queue(&mut self, cx: &mut Context) {
        let waiting = cx.queues.len(Queue::Waiting) as usize;
        if !cx.config.prefix_caching || waiting == 0 {
            return;
        }
        if self.policy.schedule_policy == SchedulePolicy::Lpm && waiting <= MOST_MATCHED {
            return self.sort_by_longest_hit(cx.queues);
        }
        // Keeps the prefixes of waiting sequences from being evicted, the head's most of all.
        if self.unsorted_attempts.is_multiple_of(REFRESH_EVERY) {
            let first: Vec<_> = cx.queues.keys(Queue::Waiting).take(MOST_MATCHED).collect();
            first.into_iter().rev().for_each(|key| _ = self.cache.touch(&cx.queues[key]));
        }
        self.unsorted_attempts += 1;
    }

    fn sort_by_longest_hit(&mut self, queues: &mut Queues) {
        let (mut openings, mut position) = (Vec::new(), 0);
        queues.sort_waiting(|sequence| {
            let (hit, mut deferred) = (self.cache.touch(sequence), false);
            if hit <= SHARED_TOKENS && sequence.length >= SHARED_TOKENS {
                let opening = sequence.path.strand_at(SHARED_TOKENS - 1);
                deferred = openings.contains(&opening);
                openings.push(opening);
            }
            position += 1;
            (if deferred { 1 } else { -(hit.min(sequence.length - 1) as i32) }, position)
        });
    }
}
