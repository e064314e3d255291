//! The scheduler of vLLM V1. TensorRT-LLM's `guaranteed_no_evict` is the same, with a stricter
//! test for admission.
//!
//! A pass serves the running sequences in order, preempting when blocks run out, and then admits
//! from the head of the queue. Prompt blocks can be hit as soon as they are scheduled. Output
//! blocks are labelled only on release: until then nobody could ask for them.

mod admit;
mod serve;

use std::collections::VecDeque;
use std::sync::Arc;

use super::outlook::Outlook;
use super::sequence::Seated;
use super::{Census, Limits, Pass, PassResult, Progress, Scheduler, Sequence, Shortage, Tiers};
use crate::base::random::Stream;
use crate::base::time::Nanos;
use crate::kv::{Acquire, BlockPool, BlockRun, Cache, Holding, KvEvent, KvUsage, TreeNode};
use crate::scenario::{EngineKind, SchedulingPolicy};
use crate::workload::{RequestId, Strand};

type Holder = Seated<Holding>;

#[derive(Clone, Debug)]
pub struct Vllm {
    limits: Arc<Limits>,
    pool: BlockPool,
    /// In order of admission.
    running: Vec<Holder>,
    /// Waiting, but with blocks already. They go first, so that none waits behind a head that
    /// needs its blocks.
    ready: VecDeque<Holder>,
    waiting: VecDeque<Sequence>,
    parked: VecDeque<(Holder, Parking)>,
    random: Stream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Parking {
    Loading,
    AwaitingHandoff,
    HandingOff,
}

impl Vllm {
    pub fn new(limits: Arc<Limits>, random: Stream) -> Self {
        Self {
            pool: BlockPool::new(limits.num_blocks, limits.block_size),
            limits,
            running: Vec::new(),
            ready: VecDeque::new(),
            waiting: VecDeque::new(),
            parked: VecDeque::new(),
            random,
        }
    }

    fn holders(&self) -> impl Iterator<Item = &Holder> + Clone {
        self.running.iter().chain(self.parked.iter().map(|(holder, _)| holder)).chain(&self.ready)
    }

    fn by_priority(&self) -> bool {
        self.limits.scheduling_policy == SchedulingPolicy::Priority
    }

    fn insert_by_rank(&mut self, sequence: Sequence) {
        let position = self.waiting.partition_point(|other| other.rank < sequence.rank);
        self.waiting.insert(position, sequence);
    }

    /// Tries to make `blocks` ready to take. Never answers [`Acquire::Retry`].
    fn acquire(&mut self, blocks: u32, tiers: &mut Tiers<'_>) -> Acquire {
        match tiers {
            Some(tiers) => match tiers.acquire(&mut self.pool, blocks) {
                Acquire::Retry => tiers.acquire(&mut self.pool, blocks),
                outcome => outcome,
            },
            None if blocks <= self.pool.available() => Acquire::Ready,
            None => Acquire::Exhausted,
        }
    }

    /// Labels the full blocks among the first `tokens` tokens.
    fn label(pool: &mut BlockPool, limits: &Limits, holder: &mut Holder, tokens: u32) {
        if limits.prefix_caching {
            let blocks = tokens / limits.block_size;
            pool.label_prefix(&mut holder.blocks, &holder.sequence.path, blocks);
        }
    }

    fn release(&mut self, mut holder: Holder) -> Sequence {
        let filled = holder.sequence.computed + holder.sequence.scheduled;
        Self::label(&mut self.pool, &self.limits, &mut holder, filled);
        self.pool.release(holder.blocks);
        holder.sequence
    }

    fn take_parked(&mut self, id: RequestId) -> Option<(Holder, Parking)> {
        let index = self.parked.iter().position(|(holder, _)| holder.sequence.id == id)?;
        self.parked.remove(index)
    }

    /// Whether the head of the queue stays blocked, for the same reason, whatever is evicted.
    fn stays_blocked_despite_evictions(&self, pass: &Pass) -> bool {
        let limits = &self.limits;
        pass.blocked.is_none_or(|blocked| match blocked.by {
            Shortage::SequenceSlot => true,
            Shortage::TokenBudget => limits.chunked_prefill,
            Shortage::KvBlocks => {
                limits.kind == EngineKind::Vllm
                    && limits.reserve_full_prompt
                    && limits.chunked_prefill
            }
        })
    }
}

impl Scheduler for Vllm {
    fn enqueue(&mut self, _: Nanos, sequence: Sequence) {
        if self.by_priority() {
            self.insert_by_rank(sequence);
        } else {
            self.waiting.push_back(sequence);
        }
    }

    fn form_pass(&mut self, pass: &mut Pass, tiers: &mut Tiers<'_>) {
        pass.reset(self.limits.max_num_batched_tokens, self.limits.draft_tokens());
        let mut budget = serve::Budget::new(&self.limits, self.census());
        self.serve_running(&mut budget, pass, tiers);
        self.admit(&mut budget, pass, tiers);
        for holder in self.running.iter_mut().filter(|holder| holder.sequence.scheduled > 0) {
            holder.sequence.describe(pass, &self.limits.accept_rates, &mut self.random);
        }
        pass.close(self.pool.usage(), self.census());
    }

    fn finish_pass(&mut self, now: Nanos, result: &mut PassResult, tiers: &mut Tiers<'_>) {
        result.reset();
        let speculating = self.limits.draft_tokens() > 0;
        let mut index = 0;
        while let Some(Seated { sequence, blocks }) = self.running.get_mut(index) {
            index += 1;
            if sequence.scheduled == 0 {
                continue;
            }
            if !sequence.decoding
                && let Some(tiers) = tiers
            {
                let filled = (sequence.computed + sequence.scheduled).min(sequence.prompt);
                tiers.computed(&sequence.path, filled / self.limits.block_size);
            }
            if sequence.complete_pass(now, result) {
                index -= 1;
                let holder = self.running.remove(index);
                if holder.sequence.keeps_kv {
                    self.parked.push_back((holder, Parking::HandingOff));
                } else {
                    self.release(holder);
                }
            } else if speculating {
                self.pool.shrink_to(blocks, self.limits.blocks_for(sequence.computed));
            }
        }
    }

    fn remove(&mut self, id: RequestId, tiers: &mut Tiers<'_>) -> Option<Progress> {
        let is_it = |holder: &Holder| holder.sequence.id == id;
        let holder = if let Some((holder, parking)) = self.take_parked(id) {
            if let (Parking::Loading, Some(tiers)) = (parking, tiers) {
                tiers.cancel_load(id);
            }
            holder
        } else if let Some(index) = self.running.iter().position(is_it) {
            self.running.remove(index)
        } else if let Some(index) = self.ready.iter().position(is_it) {
            self.ready.remove(index)?
        } else {
            let index = self.waiting.iter().position(|sequence| sequence.id == id)?;
            return self.waiting.remove(index).map(|sequence| sequence.progress());
        };
        Some(self.release(holder).progress())
    }

    fn reserve(&mut self, sequence: &Sequence, tiers: &mut Tiers<'_>) -> Option<u32> {
        self.reserve_for_handoff(sequence, tiers)
    }

    fn unpark(&mut self, _: Nanos, id: RequestId) {
        let Some((mut holder, parking)) = self.take_parked(id) else { return };
        let mut position = self.ready.len();
        let arrived = if parking == Parking::Loading {
            holder.sequence.computed = holder.blocks.blocks() * self.limits.block_size;
            holder.sequence.computed
        } else {
            // It needs no more blocks to start, so it passes loaded sequences, which may.
            position = self.ready.partition_point(|other| other.sequence.decoding);
            holder.sequence.receive_kv();
            holder.sequence.prompt
        };
        Self::label(&mut self.pool, &self.limits, &mut holder, arrived);
        self.ready.insert(position, holder);
    }

    fn end_offload(&mut self, blocks: u32) {
        self.pool.end_offload(blocks);
    }

    fn plain_passes(&self, pass: &Pass, threatened: Option<&mut dyn FnMut(Strand)>) -> u32 {
        // Only the plain test for admission is known to keep failing as blocks are taken.
        let settled = pass.blocked.is_none_or(|b| b.by != Shortage::KvBlocks || b.blocks.is_some());
        if !pass.is_plain() || !settled {
            return 0;
        }
        let batch = self.running.iter().map(|holder| (&holder.sequence, holder.blocks.blocks()));
        let outlook = Outlook::new(batch, self.limits.block_size);
        match threatened.filter(|_| self.stays_blocked_despite_evictions(pass)) {
            Some(threatened) => {
                let passes = outlook.passes_within(self.pool.available());
                self.pool.threatened(outlook.blocks_needed(passes), threatened);
                passes
            }
            None => outlook.passes_within(self.pool.free()),
        }
    }

    fn skip_passes(&mut self, passes: u32, end: Nanos) {
        for Seated { sequence, blocks } in &mut self.running {
            sequence.skip(passes, end);
            self.pool.grow(blocks, self.limits.growth(blocks.blocks(), sequence.computed));
        }
    }

    fn set_limits(&mut self, limits: Arc<Limits>) {
        self.limits = limits;
        if self.by_priority() {
            self.waiting.make_contiguous().sort_by_key(|sequence| sequence.rank);
        }
    }

    fn kv_events(&mut self) -> &mut Vec<KvEvent> {
        self.pool.events()
    }

    fn census(&self) -> Census {
        Census {
            waiting: (self.waiting.len() + self.ready.len()) as u32,
            running: self.running.len() as u32,
            parked: self.parked.len() as u32,
        }
    }

    fn usage(&self) -> KvUsage {
        self.pool.usage()
    }

    fn evicted(&self) -> u64 {
        self.pool.evicted()
    }

    fn sequences(&self) -> Box<dyn Iterator<Item = (&Sequence, u32)> + '_> {
        let holders = self.holders().map(|holder| (&holder.sequence, holder.blocks.blocks()));
        Box::new(holders.chain(self.waiting.iter().map(|sequence| (sequence, 0))))
    }

    fn picture(&self, selected: Option<RequestId>) -> (Vec<BlockRun>, Vec<TreeNode>) {
        let waiting = selected.and_then(|id| self.waiting.iter().find(|other| other.id == id));
        let wanted = waiting.map(|sequence| self.look_up(sequence)).unwrap_or_default();
        let holdings = self.holders().map(|h| (&h.blocks, Some(h.sequence.id) == selected));
        (self.pool.map(holdings, &wanted), Vec::new())
    }

    fn size_in_bytes(&self) -> usize {
        self.pool.size_in_bytes()
            + self.holders().count() * size_of::<Holder>()
            + self.waiting.len() * size_of::<Sequence>()
    }
}
