//! How many tokens a pass gives out, and where a chunk of a prompt may end.

use super::Vllm;
use crate::engine::{Context, Key, Queue, Sequence};

/// vLLM estimates the hit of every waiting request, for each pass of a pipeline. Past this many, a
/// long queue of cached prompts is taken to go on as it began.
const MOST_ESTIMATED: usize = 256;

/// The tokens that a pass can still give out.
pub struct Budget {
    pub left: u32,
    /// The most for any one sequence.
    pub cap: u32,
    /// TensorRT-LLM: the blocks that the holders still need. It is summed once in a row of admissions.
    pub owed: Option<u64>,
}

impl Vllm {
    #[inline]
    pub(super) fn budget(&self, cx: &mut Context) -> Budget {
        let (policy, threshold) = (self.policy, self.policy.long_prefill_token_threshold);
        let is_shared = || cx.queues.lengths().running + cx.queues.lengths().waiting > 1;
        let cap = if threshold > 0 && policy.chunked_prefill && is_shared() {
            threshold
        } else {
            u32::MAX
        };
        let splits =
            cx.config.stages > 1 && policy.chunked_prefill && policy.microbatch_min_tokens > 0;
        Budget {
            left: if splits { self.pipeline_budget(cx) } else { policy.max_num_batched_tokens },
            cap,
            owed: None,
        }
    }

    /// Cuts `tokens` from position `from` to what the cache groups allow, which may be none.
    #[inline]
    pub(super) fn fit_to_groups(
        &self,
        sequence: &Sequence,
        (from, tokens): (u32, u32),
        junction: Option<u32>,
    ) -> u32 {
        if !self.cache.is_hybrid() || from >= sequence.prefill_end() {
            return tokens;
        }
        let longest = self.cache.layout.longest_chunk(sequence.length);
        if !self.cache.layout.caches_states() {
            return tokens.min(longest);
        }
        // A state can be cached only at a block boundary.
        let (size, prefill_end) = (self.cache.layout.block_size, sequence.prefill_end());
        let threshold = Some(self.policy.long_prefill_token_threshold).filter(|&n| n > 0);
        let longest_ever =
            longest.min(self.policy.max_num_batched_tokens).min(threshold.unwrap_or(u32::MAX));
        let mut end = from + tokens.min(longest);
        if end < prefill_end && (end / size * size > from || size <= longest_ever) {
            end = end / size * size;
        }
        let has_checkpoint =
            from.is_multiple_of(size) && end >= prefill_end && prefill_end - from > size;
        let stops = [
            Some(from.next_multiple_of(size)),
            (!has_checkpoint).then_some((sequence.length - 1) / size * size),
            junction.map(|blocks| blocks * size),
        ];
        stops
            .into_iter()
            .flatten()
            .filter(|&stop| stop > from)
            .fold(end, u32::min)
            .saturating_sub(from)
    }

    /// Lowers the budget, so that the prompt tokens at hand fill all the stages.
    fn pipeline_budget(&self, cx: &mut Context) -> u32 {
        let (most, stages) = (self.policy.max_num_batched_tokens, u64::from(cx.config.stages));
        let running = || cx.queues.running().map(|(_, sequence)| sequence);
        let mut backlog: u64 =
            running().filter(|it| !it.sampled).map(|it| u64::from(it.uncomputed())).sum();
        if backlog == 0 && cx.queues.head().is_none() {
            return most;
        }
        let decodes =
            running().filter(|it| it.computed >= it.prompt && !it.is_spent(cx.config)).count();
        backlog += cx
            .queues
            .keys(Queue::Ready)
            .map(|key| u64::from(cx.queues[key].uncomputed()))
            .sum::<u64>();
        let (mut estimates, before_queue) = (Vec::new(), backlog);
        for key in cx.queues.keys(Queue::Waiting).take(MOST_ESTIMATED) {
            if backlog >= stages * u64::from(most) {
                break;
            }
            let blocks = self.estimate_hit(&cx.queues[key]);
            backlog += u64::from(cx.queues[key].length - blocks * cx.config.block_size);
            estimates.push((key, blocks));
        }
        let unseen = u64::from(cx.queues.len(Queue::Waiting)).saturating_sub(MOST_ESTIMATED as u64);
        backlog += (backlog - before_queue) * unseen / MOST_ESTIMATED as u64;
        estimates.into_iter().for_each(|(key, blocks): (Key, u32)| {
            cx.queues[key].estimated_hit = Some((blocks, cx.queues[key].length));
        });
        // With less than a block, a prefill that caches states could never move.
        let block = if self.cache.layout.caches_states() { cx.config.block_size } else { 0 };
        let share =
            backlog.div_ceil(stages).max(self.policy.microbatch_min_tokens.max(block).into());
        (share + decodes as u64).min(most.into()) as u32
    }

    /// A lookup is remembered until it could find more, so it may count blocks since evicted.
    fn estimate_hit(&self, sequence: &Sequence) -> u32 {
        match sequence.estimated_hit.filter(|&(_, length)| length == sequence.length) {
            Some((blocks, _)) if !self.cache.has_block(sequence, blocks) => blocks,
            _ => self.cache.look_up(sequence, sequence.length - 1).blocks,
        }
    }
}
