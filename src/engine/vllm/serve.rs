//! The first half of a pass: serving the running sequences, and preempting for them.

use super::{Vllm, VllmConfig, wait_by_priority};
use crate::engine::{Context, Key, Pass, Queue, QueueLengths, Queues};
use crate::kv::{Acquire, KvCache};
use crate::scenario::PreemptionMode;

/// The tokens that a pass can still give out.
pub struct Budget {
    pub left: u32,
    /// The most for any one sequence.
    pub cap: u32,
}

impl Budget {
    pub fn new(policy: VllmConfig, has: QueueLengths) -> Self {
        let threshold = policy.long_prefill_token_threshold;
        let capped = threshold > 0 && policy.chunked_prefill && has.running + has.waiting > 1;
        Self { left: policy.max_num_batched_tokens, cap: if capped { threshold } else { u32::MAX } }
    }
}

impl Vllm {
    pub(super) fn serve_running(&mut self, cx: &mut Context, budget: &mut Budget, pass: &mut Pass) {
        let (drafts, mut cursor) = (cx.config.draft_tokens(), 0);
        while budget.left > 0
            && let Some(key) = cx.queues.next_running(&mut cursor)
        {
            let sequence = &cx.queues[key];
            let tokens = sequence.uncomputed().min(budget.cap).min(budget.left);
            let end = sequence.computed + tokens.max(sequence.most_emitted(drafts));
            let growth = self.cache.growth(sequence, end);
            if growth == 0 || self.make_room(cx, (key, growth), budget, pass) {
                let sequence = &mut cx.queues[key];
                self.cache.allocate(sequence, tokens, end);
                pass.schedule(key, sequence, tokens);
                budget.left -= tokens;
            }
        }
    }

    /// Preempts until `asker` can take `blocks`. Returns whether it can run.
    fn make_room(
        &mut self,
        cx: &mut Context,
        (asker, blocks): (Key, u32),
        budget: &mut Budget,
        pass: &mut Pass,
    ) -> bool {
        let by = cx.queues[asker].id;
        loop {
            match cx.acquire(&mut self.cache, blocks) {
                Acquire::Ready => return true,
                Acquire::Exhausted => {}
                Acquire::BlockedOnOffload => {
                    pass.awaiting_offload.push(by);
                    return false;
                }
            }
            let key = self.choose_victim(cx.queues, pass).unwrap_or(asker);
            let victim = &mut cx.queues[key];
            if self.policy.by_priority || self.policy.preemption_mode == PreemptionMode::Fifo {
                let unscheduled = pass.scheduled.extract_if(.., |work| work.key == key);
                budget.left += unscheduled.map(|work| work.tokens).sum::<u32>();
            }
            pass.preempt(victim, Some(by), (blocks, self.cache.pool.counts.available()));
            self.cache.release(victim, false);
            victim.forget_kv();
            if self.policy.by_priority {
                wait_by_priority(cx.queues, key);
            } else {
                cx.queues.push_front(key, Queue::Waiting);
            }
            if key == asker {
                return false;
            }
        }
    }

    fn choose_victim(&self, queues: &Queues, pass: &Pass) -> Option<Key> {
        let mut candidates =
            queues.running().filter(|(_, sequence)| !pass.awaiting_offload.contains(&sequence.id));
        let chosen = match self.policy.preemption_mode {
            _ if self.policy.by_priority => candidates.max_by_key(|(_, it)| it.priority),
            // Two long prompts could otherwise preempt each other for ever.
            PreemptionMode::Fifo => candidates.find(|(_, sequence)| sequence.streaming),
            PreemptionMode::Lifo => None,
        };
        chosen.or(queues.running().next_back()).map(|(key, _)| key)
    }
}
