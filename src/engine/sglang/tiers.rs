//! Evicting to the lower tiers, and loading from them.
//!
//! A loaded prefix enters the tree, and its sequence is admitted with an ordinary hit. So a load
//! holds pages only while it lasts, and can be part of no deadlock.

use super::{Holder, Sglang};
use crate::engine::{Load, Pass, Tiers};
use crate::kv::{Acquire, Cache, Lease};

impl Sglang {
    /// Evicts until `pages` are free, or will be once their copies to the host end.
    pub(super) fn make_room(&mut self, pages: u64, tiers: &mut Tiers<'_>) {
        let pages = pages.min(self.cache.available().into()) as u32;
        if pages > self.cache.free() && self.can_take(pages, tiers) {
            self.cache.evict(pages.saturating_sub(self.cache.free()));
        }
    }

    /// Whether `pages` of the available ones can be taken without waiting for a copy.
    pub(super) fn can_take(&mut self, pages: u32, tiers: &mut Tiers<'_>) -> bool {
        let acquired = tiers.as_mut().map(|tiers| tiers.acquire(&mut self.cache, pages));
        acquired != Some(Acquire::BlockedOnOffload)
    }

    /// A batch runs whole or not at all, so every running sequence waits for the copy.
    pub(super) fn await_offload(&self, pass: &mut Pass) {
        pass.awaiting_offload.extend(self.running.iter().map(|holder| holder.sequence.id));
    }

    /// The pages that a lower tier has of the head, after the `cached` ones.
    pub(super) fn loadable(&self, cached: u32, tiers: &Tiers<'_>) -> u32 {
        // Or a prefix that is evicted while its sequence waits could be loaded over and over.
        let head = self.waiting.front().filter(|head| !head.loaded);
        tiers.as_ref().zip(head).map_or(0, |(tiers, head)| {
            tiers.find(&head.path, cached, (head.length - 1) / self.limits.block_size).blocks
        })
    }

    /// Parks the head, to load up to `pages` after those of `blocks`. They must be ready to take.
    /// Returns how many tokens it loads.
    pub(super) fn start_load(
        &mut self,
        mut blocks: Lease,
        pages: u32,
        pass: &mut Pass,
        tiers: &mut Tiers<'_>,
    ) -> u32 {
        self.make_room(pages.into(), tiers);
        let (Some(tiers), Some(sequence)) = (tiers, self.waiting.pop_front()) else { return 0 };
        // Making room may have offloaded, and so pushed some of those pages out of the host.
        let found = tiers.find(&sequence.path, blocks.pages(), blocks.pages() + pages);
        tiers.load(sequence.id, &sequence.path, &found);
        self.cache.grow(&mut blocks, found.blocks);
        let tokens = found.blocks * self.limits.block_size;
        pass.loading.push(Load { request: sequence.id, tokens });
        self.loading.push(Holder { sequence, blocks });
        tokens
    }

    /// Returns a sequence to the front of the queue, behind those loaded before it.
    pub(super) fn finish_load(&mut self, mut holder: Holder) {
        let arrived = holder.blocks.pages() * self.limits.block_size;
        Self::store(&mut self.cache, &self.limits, &mut holder, arrived);
        self.cache.release(holder.blocks);
        holder.sequence.loaded = true;
        let position = self.waiting.iter().take_while(|other| other.loaded).count();
        self.waiting.insert(position, holder.sequence);
        self.out_of_memory = false;
    }
}
