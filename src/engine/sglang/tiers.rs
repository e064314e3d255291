//! Evicting to the lower tiers, and loading from them.
//!
//! A loaded prefix enters the tree, and its sequence is admitted with an ordinary hit. So a load
//! holds pages only while it lasts, and can be part of no deadlock.

use super::Sglang;
use crate::engine::{Context, Key, Load, Pass, Queue, Queues, Sequence, Tiers};
use crate::kv::{Acquire, KvCache};

impl Sglang {
    /// Evicts until `pages` are free, or will be once their copies to the host end.
    pub(super) fn make_room(&mut self, pages: u64, tiers: &mut Tiers) {
        let pages = pages.min(self.cache.counts.available().into()) as u32;
        if pages > self.cache.counts.free && self.can_take(pages, tiers) {
            self.cache.evict(pages.saturating_sub(self.cache.counts.free));
        }
    }

    /// Whether `pages` of the available ones can be taken without waiting for a copy.
    pub(super) fn can_take(&mut self, pages: u32, tiers: &mut Tiers) -> bool {
        let acquired = tiers.as_mut().map(|tiers| tiers.acquire(&mut self.cache, pages));
        acquired != Some(Acquire::BlockedOnOffload)
    }

    /// A batch runs whole or not at all, so every running sequence waits for the copy.
    pub(super) fn await_offload(queues: &Queues, pass: &mut Pass) {
        pass.awaiting_offload.extend(queues.running().map(|(_, sequence)| sequence.id));
    }

    /// The pages that a lower tier has of the head, after those that it has locked.
    pub(super) fn loadable(head: &Sequence, page_size: u32, tiers: &Tiers) -> u32 {
        // Or a prefix that is evicted while its sequence waits could be loaded over and over.
        let Some(tiers) = tiers.as_ref().filter(|_| !head.loaded) else { return 0 };
        tiers.find(&head.path, head.blocks(), (head.length - 1) / page_size).blocks
    }

    /// Parks the head, to load up to `pages`, which must be ready to take. Returns how many tokens
    /// it loads.
    pub(super) fn start_load(
        &mut self,
        cx: &mut Context,
        key: Key,
        pages: u32,
        pass: &mut Pass,
    ) -> u32 {
        self.make_room(pages.into(), &mut cx.tiers);
        let (Some(tiers), head) = (&mut cx.tiers, &mut cx.queues[key]) else { return 0 };
        // Making room may have offloaded, and so pushed some of those pages out of the host.
        let (cached, page_size) = (head.blocks(), cx.config.block_size);
        let found = tiers.find(&head.path, cached, cached + pages);
        tiers.load(head.id, &head.path, &found);
        self.cache.allocate(head, (cached + found.blocks) * page_size);
        pass.loading.push(Load { request: head.id, tokens: found.blocks * page_size });
        head.loading = Some((cached + found.blocks) * page_size);
        cx.queues.push_back(key, Queue::Parked);
        found.blocks * page_size
    }

    /// Returns a sequence to the front of the queue, behind those loaded before it.
    pub(super) fn finish_load(&mut self, queues: &mut Queues, key: Key) {
        self.cache.release(&mut queues[key], false);
        queues[key].computed = 0;
        let ahead = queues.keys(Queue::Waiting).take_while(|&other| queues[other].loaded);
        for key in ahead.chain([key]).collect::<Vec<_>>().into_iter().rev() {
            queues.push_front(key, Queue::Waiting);
        }
        self.out_of_memory = false;
    }
}
