//! The lower tiers as one rank sees them, at one instant.

use super::read::Found;
use super::write::{Origin, Spans};
use super::{HostId, Storage};
use crate::base::time::Nanos;
use crate::kv::{KvCache, KvEvent};
use crate::scenario::OffloadPolicy;
use crate::workload::{RequestId, TokenPath};

pub struct HostTiers<'a> {
    storage: &'a mut Storage,
    host: HostId,
    now: Nanos,
}

/// The outcome of asking for GPU blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acquire {
    Ready,
    /// Too few even after evicting everything. Nothing changed.
    Exhausted,
    /// They will be free when copies to the host end, so preempting would be needless.
    BlockedOnOffload,
}

impl Storage {
    pub fn of(&mut self, host: HostId, now: Nanos) -> HostTiers<'_> {
        HostTiers { storage: self, host, now }
    }

    /// Whether evicting a GPU block may start a copy.
    pub fn offloads_on_eviction(&self) -> bool {
        self.limits.policy == OffloadPolicy::OnEviction
    }
}

impl HostTiers<'_> {
    /// Tries to make `blocks` of `gpu` ready to take.
    pub fn acquire(&mut self, cache: &mut impl KvCache, blocks: u32) -> Acquire {
        let gpu = cache.counts_mut();
        if blocks > gpu.available() {
            return Acquire::Exhausted;
        }
        if blocks <= gpu.free || !self.storage.offloads_on_eviction() {
            return Acquire::Ready;
        }
        let coming = gpu.free + gpu.offloading;
        if blocks <= coming {
            return Acquire::BlockedOnOffload;
        }
        let ahead = self.storage.limits.evict_ahead_blocks.min(gpu.capacity / 16);
        let announced = std::mem::take(&mut gpu.events);
        cache.evict((blocks - coming).max(ahead));
        let gpu = cache.counts_mut();
        let evicted: Spans = gpu.events.iter().rev().copied().map(KvEvent::span).collect();
        gpu.events.splice(..0, announced);
        let copied = self.storage.offload(self.now, self.host, &evicted, Origin::Evicted);
        (gpu.free, gpu.offloading) = (gpu.free - copied, gpu.offloading + copied);
        if blocks <= gpu.free { Acquire::Ready } else { Acquire::BlockedOnOffload }
    }

    /// Under write-through, copies down what the host lacks of a prompt's first `blocks`.
    pub fn computed(&mut self, path: &TokenPath, blocks: u32) {
        if !self.storage.offloads_on_eviction() {
            let spans: Spans = path.spans(0, blocks, self.storage.limits.block_size).collect();
            self.storage.offload(
                self.now,
                self.host,
                &spans,
                Origin::Computed(path.clone(), blocks),
            );
        }
    }

    /// What could be loaded of `path`, from block `from` up to `limit`. Changes nothing.
    pub fn find(&self, path: &TokenPath, from: u32, limit: u32) -> Found {
        self.storage.find(self.host, path, from, limit)
    }

    pub fn load(&mut self, request: RequestId, path: &TokenPath, found: &Found) {
        self.storage.start_read(self.now, self.host, request, path, found);
    }

    pub fn cancel_load(&mut self, request: RequestId) {
        self.storage.cancel_read(self.now, request);
    }
}
