//! The steps of admission to a block pool, for any scheduler that has one.

use super::{Context, Key, Load, Pass, Queue, Sequence, Shortage};
use crate::kv::{Acquire, KvCache, KvCacheManager, PrefixHit};

/// What the head lacks and, from the plain test for blocks, how many it needs and can have.
pub type Refusal = (Shortage, Option<(u32, u32)>);
pub const NO_BLOCKS_YET: Refusal = (Shortage::KvBlocks, None);

/// Whether `needed` blocks are there, beside `owed` ones. Nothing is set aside.
pub fn test_room(cache: &KvCacheManager, needed: u32, owed: u64) -> Result<(), Refusal> {
    let room = u64::from(cache.counts().available()).saturating_sub(owed) as u32;
    if needed <= room { Ok(()) } else { Err((Shortage::KvBlocks, Some((needed, room)))) }
}

/// The most blocks that a sequence takes on its way from a hit to `length` tokens.
pub fn needed_to_reach(cache: &KvCacheManager, hit: &PrefixHit, length: u32) -> u32 {
    cache.peak(length).saturating_sub(hit.shared())
}

/// The blocks that a holder still needs, to reach `goal` tokens.
pub fn owed_to(cache: &KvCacheManager, holder: &Sequence, goal: u32) -> u64 {
    cache.peak(goal).saturating_sub(holder.blocks()).into()
}

impl Context<'_, '_> {
    /// Tries to make `blocks` ready to take.
    pub fn acquire(&mut self, cache: &mut KvCacheManager, blocks: u32) -> Acquire {
        match &mut self.tiers {
            Some(tiers) => tiers.acquire(cache, blocks),
            None if blocks <= cache.counts().available() => Acquire::Ready,
            None => Acquire::Exhausted,
        }
    }

    /// The blocks that the present holders still need, to reach their `goal` in tokens.
    pub fn owed(&self, cache: &KvCacheManager, goal: impl Fn(&Sequence) -> u32) -> u64 {
        self.queues.holders().map(|holder| owed_to(cache, holder, goal(holder))).sum()
    }

    /// Holds a hit, with the blocks ready to take that `count` more tokens and room up to position
    /// `end` need, or else holds nothing. Returns how many blocks that is.
    pub fn hold(
        &mut self,
        cache: &mut KvCacheManager,
        (key, hit): (Key, &PrefixHit),
        (count, end): (u32, u32),
    ) -> Result<u32, Refusal> {
        let sequence = &mut self.queues[key];
        cache.hold(sequence, hit);
        if count > 0 {
            sequence.computed = sequence.tokens_hit(hit.blocks * self.config.block_size);
        }
        let growth = cache.growth(sequence, count, end);
        if self.acquire(cache, growth) == Acquire::Ready {
            return Ok(growth);
        }
        self.queues[key].computed = 0;
        cache.release(&mut self.queues[key], false);
        Err(NO_BLOCKS_YET)
    }

    /// Takes the blocks up to position `end` for KV that a prefill worker will send, if there is
    /// room to reach `goal` beside `owed` blocks. Returns how many are new.
    pub fn reserve(
        &mut self,
        cache: &mut KvCacheManager,
        key: Key,
        (end, goal): (u32, u32),
        owed: u64,
    ) -> Option<u32> {
        let hit = cache.look_up_lead(&self.queues[key], self.queues[key].prompt);
        test_room(cache, needed_to_reach(cache, &hit, goal), owed)
            .ok()
            .filter(|()| !self.is_full())?;
        let blocks = self.hold(cache, (key, &hit), (0, end)).ok()?;
        cache.allocate(&mut self.queues[key], 0, end);
        Some(blocks)
    }

    /// Parks a sequence if a lower tier has more of its prefix than `hit`. It keeps the blocks that
    /// it loads. `goal` is how long each sequence must be able to get without anybody's help.
    pub fn start_load(
        &mut self,
        cache: &mut KvCacheManager,
        (key, hit): (Key, &PrefixHit),
        goal: impl Fn(&Sequence) -> u32,
        pass: &mut Pass,
    ) -> Result<bool, Refusal> {
        let (head, size) = (&self.queues[key], self.config.block_size);
        let Some(tiers) = &self.tiers else { return Ok(false) };
        let limit =
            hit.blocks + tiers.find(&head.path, hit.blocks, (head.length - 1) / size).blocks;
        if limit == hit.blocks {
            return Ok(false);
        }
        // A tier's block stands for the same positions in every group.
        let (from, hit) = (hit.blocks, &cache.look_up_lead(head, hit.blocks * size));
        // Loads cannot be preempted, so all of them must have room to reach their goals.
        let (needed, owed) = (needed_to_reach(cache, hit, goal(head)), self.owed(cache, goal));
        test_room(cache, needed, owed).or(Err(NO_BLOCKS_YET))?;
        self.hold(cache, (key, hit), (0, limit * size))?;
        // Acquiring may have offloaded, and so pushed some of those blocks out of the host.
        let (Some(tiers), head) = (&mut self.tiers, &mut self.queues[key]) else {
            return Ok(false);
        };
        let found = tiers.find(&head.path, from, limit);
        tiers.load(head.id, &head.path, &found);
        let end = (from + found.blocks) * size;
        cache.allocate(head, 0, end);
        pass.loading.push(Load { request: head.id, tokens: found.blocks * size });
        head.loading = Some(end);
        self.queues.push_back(key, Queue::Parked);
        Ok(true)
    }
}
