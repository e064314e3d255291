//! The first half of a pass: serving the running sequences, and preempting for them.

use super::budget::Budget;
use super::{Vllm, wait_by_priority};
use crate::engine::{Context, EngineConfig, Key, Pass, Queue, Queues, Sequence};
use crate::kv::{Acquire, KvCache, KvCacheManager};
use crate::scenario::PreemptionMode;

/// In an async pipeline a sequence runs in every so-manyth pass, as its token comes round.
#[inline]
pub fn awaits_turn(sequence: &Sequence, config: &EngineConfig, pass: &Pass) -> bool {
    let is_recent = |last: u64| pass.number < last + u64::from(config.stages);
    config.stages > 1
        && config.async_scheduling
        && sequence.sampled_in.is_some_and(|it| is_recent(it.get()))
}

/// A shortcut for most of most passes: sequences that decode one token, into a block that they have.
/// Stops at the first that is not so, and returns what is `left` of the budget.
fn serve_steady(cx: &mut Context, cursor: &mut usize, mut left: u32, pass: &mut Pass) -> u32 {
    let (config, block_size) = (cx.config, cx.config.block_size);
    cx.queues.take_running(cursor, |key, sequence| {
        let is_steady = left > 0
            && sequence.uncomputed() == 1
            && sequence.can_run(config)
            && KvCacheManager::try_to_append(sequence, block_size);
        if is_steady {
            pass.schedule(key, sequence, 1);
            left -= 1;
        }
        is_steady
    });
    left
}

impl Vllm {
    pub(super) fn serve_running(&mut self, cx: &mut Context, budget: &mut Budget, pass: &mut Pass) {
        let (config, mut cursor) = (cx.config, 0);
        let is_plain = config.stages == 1 && config.draft_tokens() == 0 && !self.cache.is_hybrid();
        loop {
            if is_plain {
                budget.left = serve_steady(cx, &mut cursor, budget.left, pass);
            }
            let next = cx.queues.next_running(&mut cursor);
            let Some(key) = next.filter(|_| budget.left > 0) else { return };
            let sequence = &mut cx.queues[key];
            if !sequence.can_run(config) || awaits_turn(sequence, config, pass) {
                continue;
            }
            let (tokens, end) = self.next_tokens(sequence, config, budget.cap.min(budget.left));
            if tokens == 0 {
                continue;
            }
            self.cache.trim(sequence);
            let growth = self.cache.growth(sequence, tokens, end);
            if growth == 0 || self.make_room(cx, (key, growth), budget, pass) {
                let sequence = &mut cx.queues[key];
                self.cache.allocate(sequence, tokens, end);
                pass.schedule(key, sequence, tokens);
                budget.left -= tokens;
            }
        }
    }

    /// How many tokens it would compute, up to `most`, and the position up to which it needs room.
    #[inline(always)]
    fn next_tokens(&self, sequence: &Sequence, config: &EngineConfig, most: u32) -> (u32, u32) {
        let (from, drafts) = (sequence.computed, config.draft_tokens());
        let mut tokens = sequence.uncomputed().min(most);
        if config.checks_drafts() && sequence.sampled {
            tokens = (tokens + drafts).min(most).min((config.longest - 1).saturating_sub(from));
        }
        if self.cache.is_hybrid() {
            tokens =
                self.fit_to_groups(sequence, (from, tokens), KvCacheManager::junction(sequence));
        }
        let end = match drafts {
            0 => from + tokens,
            _ if config.checks_drafts() => config.with_lookahead(from + tokens),
            _ => from + tokens.max(sequence.most_emitted(drafts)),
        };
        (tokens, end)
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
            // Alone, it would come back this far for ever. Its passes in flight will free blocks.
            let is_alone = cx.queues.len(Queue::Running) == 1;
            let sequence = &mut cx.queues[asker];
            if is_alone && sequence.flying > 0 {
                if sequence.computed <= sequence.stuck_at {
                    return false;
                }
                sequence.stuck_at = sequence.computed;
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
