//! The scheduler of SGLang.
//!
//! A pass is a prefill if that yields any batch, and otherwise a decode; never both. Admission
//! leaves room for a share of the output still to come, and a decode that runs out retracts.

mod decode;
mod order;
mod prefill;
mod ratio;
mod tiers;

use std::collections::VecDeque;
use std::sync::Arc;

use ratio::OutputRatio;

use super::outlook::Outlook;
use super::sequence::Seated;
use super::{
    Blocked, Census, Limits, Pass, PassResult, Progress, Scheduler, Sequence, Shortage, Tiers,
};
use crate::base::random::Stream;
use crate::base::time::Nanos;
use crate::kv::{BlockRun, Cache, KvEvent, KvUsage, Lease, RadixCache, TreeNode};
use crate::workload::{RequestId, Strand};

type Holder = Seated<Lease>;

#[derive(Clone, Debug)]
pub struct Sglang {
    limits: Arc<Limits>,
    cache: RadixCache,
    /// A partly prefilled sequence is always the last.
    running: Vec<Holder>,
    /// Their KV has arrived from a prefill worker, and they lack only a slot.
    ready: VecDeque<Holder>,
    waiting: VecDeque<Sequence>,
    /// Either end of a handoff.
    parked: VecDeque<Holder>,
    loading: Vec<Holder>,
    /// Admission stopped for memory, and is not tried again until something leaves or a copy ends.
    out_of_memory: bool,
    ratio: OutputRatio,
    /// When it last ran out of work.
    idle_since: Option<Nanos>,
    unsorted_attempts: u64,
    random: Stream,
}

impl Sglang {
    pub fn new(limits: Arc<Limits>, random: Stream) -> Self {
        Self {
            cache: RadixCache::new(limits.num_blocks, limits.block_size),
            ratio: OutputRatio::new(limits.schedule_conservativeness),
            limits,
            running: Vec::new(),
            ready: VecDeque::new(),
            waiting: VecDeque::new(),
            parked: VecDeque::new(),
            loading: Vec::new(),
            out_of_memory: false,
            idle_since: None,
            unsorted_attempts: 0,
            random,
        }
    }

    fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.running.iter().chain(&self.parked).chain(&self.loading).chain(&self.ready)
    }

    fn is_full(&self) -> bool {
        self.running.len() >= self.limits.max_num_seqs as usize
    }

    fn has_partial(&self) -> bool {
        self.running.last().is_some_and(|holder| !holder.sequence.decoding)
    }

    fn wants_prefill(&self) -> bool {
        self.has_partial() || !(self.waiting.is_empty() || self.out_of_memory || self.is_full())
    }

    fn wake(&mut self, now: Nanos) {
        if self.idle_since.take().is_some_and(|since| since < now) {
            self.ratio = OutputRatio::new(self.limits.schedule_conservativeness);
        }
    }

    /// Locks the cached pages among a sequence's first `tokens` tokens.
    fn lease(cache: &mut RadixCache, limits: &Limits, sequence: &Sequence, tokens: u32) -> Lease {
        let pages = if limits.prefix_caching { tokens / limits.block_size } else { 0 };
        cache.lease(&sequence.path, pages)
    }

    fn store(cache: &mut RadixCache, limits: &Limits, holder: &mut Holder, tokens: u32) {
        if limits.prefix_caching {
            let Seated { sequence, blocks } = holder;
            let (pages, prompt) = (tokens / limits.block_size, sequence.prompt / limits.block_size);
            cache.store(blocks, &sequence.path, pages, prompt);
        }
    }

    /// Handed-over sequences need no prefill: they join the next decode.
    fn seat_ready(&mut self, pass: &mut Pass) {
        while !self.is_full()
            && let Some(holder) = self.ready.pop_front()
        {
            pass.admitted.push(holder.sequence.admission());
            self.running.push(holder);
        }
    }

    fn why_blocked(&self, stopped_for: Option<Shortage>) -> Option<Blocked> {
        let head = self.ready.front().map(|holder| &holder.sequence).or(self.waiting.front())?;
        let otherwise = if self.is_full() { Shortage::SequenceSlot } else { Shortage::KvBlocks };
        Some(Blocked { request: head.id, by: stopped_for.unwrap_or(otherwise), blocks: None })
    }
}

impl Scheduler for Sglang {
    fn enqueue(&mut self, now: Nanos, sequence: Sequence) {
        self.wake(now);
        self.waiting.push_back(sequence);
    }

    fn form_pass(&mut self, pass: &mut Pass, tiers: &mut Tiers<'_>) {
        pass.reset(self.limits.token_budget(), self.limits.draft_tokens());
        if !self.has_partial() {
            self.seat_ready(pass);
        }
        let stopped_for = if self.wants_prefill() { self.prefill(pass, tiers) } else { None };
        if !self.has_partial() {
            self.decode(pass, tiers);
        }
        for holder in self.running.iter_mut().filter(|holder| holder.sequence.scheduled > 0) {
            holder.sequence.describe(pass, &self.limits.accept_rates, &mut self.random);
        }
        pass.blocked = self.why_blocked(stopped_for);
        pass.close(self.cache.usage(), self.census());
    }

    fn finish_pass(&mut self, now: Nanos, result: &mut PassResult, tiers: &mut Tiers<'_>) {
        result.reset();
        let speculating = self.limits.draft_tokens() > 0;
        let mut index = 0;
        while let Some(holder) = self.running.get_mut(index) {
            index += 1;
            if holder.sequence.scheduled == 0 {
                continue;
            }
            let prefilled = !holder.sequence.decoding;
            let finished = holder.sequence.complete_pass(now, result);
            let computed = holder.sequence.computed;
            if speculating {
                self.cache.shrink_to(&mut holder.blocks, self.limits.blocks_for(computed));
            }
            if prefilled && let Some(tiers) = tiers {
                let Sequence { path, prompt, .. } = &holder.sequence;
                tiers.computed(path, computed.min(*prompt) / self.limits.block_size);
            }
            if prefilled || finished {
                Self::store(&mut self.cache, &self.limits, holder, computed);
            }
            if finished {
                index -= 1;
                self.out_of_memory = false;
                match self.running.remove(index) {
                    holder if holder.sequence.keeps_kv => self.parked.push_back(holder),
                    holder => self.cache.release(holder.blocks),
                }
            }
        }
        let queued = self.ready.len() + self.loading.len() + self.waiting.len();
        if self.running.is_empty() && queued == 0 {
            self.idle_since = Some(now);
        }
    }

    fn remove(&mut self, id: RequestId, tiers: &mut Tiers<'_>) -> Option<Progress> {
        self.out_of_memory = false;
        let is_it = |holder: &Holder| holder.sequence.id == id;
        let holder = if let Some(index) = self.parked.iter().position(is_it) {
            self.parked.remove(index)?
        } else if let Some(index) = self.loading.iter().position(is_it) {
            tiers.iter_mut().for_each(|tiers| tiers.cancel_load(id));
            self.loading.remove(index)
        } else if let Some(index) = self.running.iter().position(is_it) {
            self.running.remove(index)
        } else if let Some(index) = self.ready.iter().position(is_it) {
            self.ready.remove(index)?
        } else {
            let index = self.waiting.iter().position(|sequence| sequence.id == id)?;
            return self.waiting.remove(index).map(|sequence| sequence.progress());
        };
        self.cache.release(holder.blocks);
        Some(holder.sequence.progress())
    }

    fn reserve(&mut self, sequence: &Sequence, tiers: &mut Tiers<'_>) -> Option<u32> {
        // Retracted sequences are older, and a partial one was promised the rest of its pages.
        if !self.waiting.is_empty() || self.has_partial() {
            return None;
        }
        let mut blocks = Self::lease(&mut self.cache, &self.limits, sequence, sequence.prompt);
        let growth = self.limits.blocks_for(sequence.length) - blocks.pages();
        if growth > self.cache.available() || !self.can_take(growth, tiers) {
            self.cache.release(blocks);
            return None;
        }
        self.make_room(growth.into(), tiers);
        self.cache.grow(&mut blocks, growth);
        self.parked.push_back(Holder { sequence: sequence.clone(), blocks });
        Some(growth)
    }

    fn unpark(&mut self, now: Nanos, id: RequestId) {
        let is_it = |holder: &Holder| holder.sequence.id == id;
        if let Some(index) = self.loading.iter().position(is_it) {
            let holder = self.loading.remove(index);
            return self.finish_load(holder);
        }
        let index = self.parked.iter().position(is_it);
        let Some(mut holder) = index.and_then(|index| self.parked.remove(index)) else { return };
        self.wake(now);
        holder.sequence.receive_kv();
        let arrived = holder.sequence.prompt;
        Self::store(&mut self.cache, &self.limits, &mut holder, arrived);
        self.ready.push_back(holder);
    }

    fn end_offload(&mut self, blocks: u32) {
        self.cache.end_offload(blocks);
        self.out_of_memory = false;
    }

    fn plain_passes(&self, pass: &Pass, _: Option<&mut dyn FnMut(Strand)>) -> u32 {
        // One that was handed over may be about to give its first token, which is not plain.
        let streaming = self.running.iter().all(|holder| holder.sequence.streaming);
        if !pass.is_plain() || !streaming || self.wants_prefill() {
            return 0;
        }
        // Each decode evicts until it has a page for every sequence, needed or not.
        let evictable = self.cache.available() > self.cache.free();
        let spare = if evictable { pass.running } else { 0 };
        let batch = self.running.iter().map(|holder| (&holder.sequence, holder.blocks.pages()));
        let room = self.cache.free().checked_sub(spare);
        room.map_or(0, |room| Outlook::new(batch, self.limits.block_size).passes_within(room))
    }

    fn skip_passes(&mut self, passes: u32, end: Nanos) {
        self.ratio.decay(passes);
        for Seated { sequence, blocks } in &mut self.running {
            sequence.skip(passes, end);
            self.cache.grow(blocks, self.limits.growth(blocks.pages(), sequence.computed));
        }
    }

    fn set_limits(&mut self, limits: Arc<Limits>) {
        if limits.schedule_conservativeness != self.limits.schedule_conservativeness {
            self.ratio = OutputRatio::new(limits.schedule_conservativeness);
        }
        (self.limits, self.out_of_memory) = (limits, false);
    }

    fn kv_events(&mut self) -> &mut Vec<KvEvent> {
        self.cache.events()
    }

    fn census(&self) -> Census {
        Census {
            waiting: (self.waiting.len() + self.ready.len()) as u32,
            running: self.running.len() as u32,
            parked: (self.parked.len() + self.loading.len()) as u32,
        }
    }

    fn usage(&self) -> KvUsage {
        self.cache.usage()
    }

    fn evicted(&self) -> u64 {
        self.cache.evicted()
    }

    fn sequences(&self) -> Box<dyn Iterator<Item = (&Sequence, u32)> + '_> {
        let holders = self.holders().map(|holder| (&holder.sequence, holder.blocks.pages()));
        Box::new(holders.chain(self.waiting.iter().map(|sequence| (sequence, 0))))
    }

    fn picture(&self, selected: Option<RequestId>) -> (Vec<BlockRun>, Vec<TreeNode>) {
        let sequence = selected.and_then(|id| self.sequences().find(|(other, _)| other.id == id));
        let path = sequence.map(|(found, _)| (&found.path, found.length / self.limits.block_size));
        let leases = self.holders().map(|h| (&h.blocks, Some(h.sequence.id) == selected));
        (self.cache.map(leases, path), self.cache.tree(path))
    }

    fn size_in_bytes(&self) -> usize {
        self.cache.size_in_bytes() + self.sequences().count() * size_of::<Holder>()
    }
}
