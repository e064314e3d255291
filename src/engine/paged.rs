//! The steps of admission to a block pool, for any scheduler that has one.

use super::{Context, Key, Load, Pass, Queue, Sequence, Shortage};
use crate::kv::{Acquire, Hit, KvCache, KvCacheManager};

/// What the head lacks and, from the plain test for blocks, how many it needs and can have.
pub type Refusal = (Shortage, Option<(u32, u32)>);
pub const NO_BLOCKS_YET: Refusal = (Shortage::KvBlocks, None);

impl Context<'_, '_> {
    /// Tries to make `blocks` ready to take.
    pub fn acquire(&mut self, cache: &mut KvCacheManager, blocks: u32) -> Acquire {
        match &mut self.tiers {
            Some(tiers) => tiers.acquire(cache, blocks),
            None if blocks <= cache.pool.counts.available() => Acquire::Ready,
            None => Acquire::Exhausted,
        }
    }

    /// Whether `goal` tokens would fit after a hit, beside `owed` blocks. Nothing is set aside.
    pub fn test_room(
        &self,
        cache: &KvCacheManager,
        (hit, goal): (&Hit, u32),
        owed: u64,
    ) -> Result<(), Refusal> {
        let needed = self.config.blocks_for(goal) - hit.blocks + hit.unheld;
        let room = u64::from(cache.pool.counts.available()).saturating_sub(owed) as u32;
        if needed <= room { Ok(()) } else { Err((Shortage::KvBlocks, Some((needed, room)))) }
    }

    /// The blocks that the present holders still need, to reach their `goal` in tokens.
    pub fn owed(&self, cache: &KvCacheManager, goal: impl Fn(&Sequence) -> u32) -> u64 {
        self.queues.holders().map(|holder| u64::from(cache.growth(holder, goal(holder)))).sum()
    }

    /// Holds a hit, with the blocks up to position `end` ready to take, or holds nothing.
    /// Returns how many blocks that is.
    pub fn hold(
        &mut self,
        cache: &mut KvCacheManager,
        key: Key,
        (hit, end): (&Hit, u32),
    ) -> Result<u32, Refusal> {
        cache.hold(&mut self.queues[key], hit);
        let growth = cache.growth(&self.queues[key], end);
        if self.acquire(cache, growth) == Acquire::Ready {
            return Ok(growth);
        }
        cache.release(&mut self.queues[key], false);
        Err(NO_BLOCKS_YET)
    }

    /// Parks a sequence if a lower tier has more of its prefix. It keeps the blocks that it loads.
    pub fn start_load(
        &mut self,
        cache: &mut KvCacheManager,
        (key, hit): (Key, &Hit),
        pass: &mut Pass,
    ) -> Result<bool, Refusal> {
        let (head, block_size) = (&self.queues[key], self.config.block_size);
        let Some(tiers) = &self.tiers else { return Ok(false) };
        let limit =
            hit.blocks + tiers.find(&head.path, hit.blocks, (head.length - 1) / block_size).blocks;
        if limit == hit.blocks {
            return Ok(false);
        }
        // Loads cannot be preempted, so all of them must have room to finish their prompts.
        let owed = self.owed(cache, |other| if other.is_decoding() { 0 } else { other.length });
        self.test_room(cache, (hit, head.length), owed).or(Err(NO_BLOCKS_YET))?;
        self.hold(cache, key, (hit, limit * block_size))?;
        // Acquiring may have offloaded, and so pushed some of those blocks out of the host.
        let (Some(tiers), head) = (&mut self.tiers, &mut self.queues[key]) else {
            return Ok(false);
        };
        let found = tiers.find(&head.path, hit.blocks, limit);
        tiers.load(head.id, &head.path, &found);
        cache.allocate(head, 0, (hit.blocks + found.blocks) * block_size);
        pass.loading.push(Load { request: head.id, tokens: found.blocks * block_size });
        head.loading = true;
        self.queues.push_back(key, Queue::Parked);
        Ok(true)
    }
}
