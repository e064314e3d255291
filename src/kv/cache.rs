//! What the block pool and the radix tree have in common.

use super::listing::{BlockName, Held};
use super::{KvEvent, KvUsage, Picture, Tokens};

/// What an engine does with a request's blocks, whoever scheduled it.
pub trait KvCache {
    fn counts(&self) -> &BlockCounts;

    fn counts_mut(&mut self) -> &mut BlockCounts;

    /// Frees at least `blocks` cached blocks, or all that there are, least recent first. Their
    /// events name the end of a prefix before its start.
    fn evict(&mut self, blocks: u32);

    /// Its tokens up to `end` have been prefilled, or have arrived, and others may hit them.
    fn commit(&mut self, tokens: &mut Tokens, end: u32);

    /// Gives back the room that refused drafts did not use.
    fn shrink(&mut self, tokens: &mut Tokens);

    fn release(&mut self, tokens: &mut Tokens, finished: bool);

    /// `all` is every request, each with whether it is selected.
    fn picture(&self, all: &[(&Tokens, bool)]) -> Picture;

    /// In each cache group, from its first.
    fn held_by(&self, tokens: &Tokens) -> Vec<Held>;

    /// The cached blocks, from the next to go.
    fn eviction_order(&self) -> Vec<BlockName>;

    fn size_in_bytes(&self) -> usize;
}

/// A cache's blocks, whoever holds them.
#[derive(Clone, Debug, Default)]
pub struct BlockCounts {
    pub capacity: u32,
    /// Those that can be taken without evicting.
    pub free: u32,
    /// Those that nobody holds, kept for a later hit.
    pub cached: u32,
    /// Those that were evicted, but are not free until their copy to the host ends.
    pub offloading: u32,
    /// Since the start.
    pub evicted: u64,
    /// The changes not yet announced.
    pub events: Vec<KvEvent>,
}

impl BlockCounts {
    pub fn new(capacity: u32) -> Self {
        Self { capacity, free: capacity, ..Self::default() }
    }

    /// Blocks that nobody holds.
    #[inline]
    pub fn available(&self) -> u32 {
        self.free + self.cached + self.offloading
    }

    #[inline]
    pub fn usage(&self) -> KvUsage {
        let (cached, free) = (self.cached.into(), self.free.into());
        KvUsage { active: u64::from(self.capacity) - cached - free, cached, free }
    }

    pub fn end_offload(&mut self, blocks: u32) {
        (self.offloading, self.free) = (self.offloading - blocks, self.free + blocks);
    }

    pub(super) fn count_eviction(&mut self, blocks: u32) {
        (self.cached, self.free) = (self.cached - blocks, self.free + blocks);
        self.evicted += u64::from(blocks);
    }
}
