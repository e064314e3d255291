//! What the block pool and the radix tree have in common: all that offloading needs of either.

use super::{KvEvent, KvUsage};

pub trait Cache {
    fn capacity(&self) -> u32;

    /// Blocks that can be taken without evicting.
    fn free(&self) -> u32;

    /// Blocks that nobody holds, kept for a later hit.
    fn cached(&self) -> u32;

    /// Blocks that were evicted, but are not free until their copy to the host ends.
    fn offloading(&self) -> u32;

    /// Frees at least `blocks` cached blocks, or all that there are, least recent first. Their
    /// events name the end of a prefix before its start.
    fn evict(&mut self, blocks: u32);

    /// Keeps just-evicted blocks out of use while they are copied to the host.
    fn begin_offload(&mut self, blocks: u32);

    fn end_offload(&mut self, blocks: u32);

    /// The changes not yet announced.
    fn events(&mut self) -> &mut Vec<KvEvent>;

    /// Blocks that nobody holds.
    #[inline]
    fn available(&self) -> u32 {
        self.free() + self.cached() + self.offloading()
    }

    fn usage(&self) -> KvUsage {
        let (cached, free) = (self.cached().into(), self.free().into());
        KvUsage { active: u64::from(self.capacity()) - cached - free, cached, free }
    }
}
