//! Loading a prefix: shared tiers are staged into the host, then all of it moves to the GPU.

use smallvec::SmallVec;

use super::write::Spans;
use super::{Cargo, Finished, HostId, Storage, Transfer};
use crate::base::time::Nanos;
use crate::kv::Holding;
use crate::workload::{RequestId, TokenPath};

/// Consecutive runs of a path: one in the host, then one in each shared tier. Any may be empty.
#[derive(Clone, Debug)]
pub struct Found {
    /// Each with its store, its first block and its length.
    runs: SmallVec<[(usize, u32, u32); 3]>,
    pub blocks: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Read {
    pub request: RequestId,
    pins: Vec<(usize, Holding)>,
    /// Host room for what the shared tiers send, and what that is.
    staging: Holding,
    staged: Spans,
    /// The links still to cross, last first, each with its number of blocks.
    legs: SmallVec<[(usize, u32); 3]>,
}

impl Storage {
    pub(super) fn find(&self, host: HostId, path: &TokenPath, from: u32, limit: u32) -> Found {
        let host = self.store_of(host);
        let near = self.stores[host].pool.look_up(path, from, limit);
        let mut found = Found { runs: SmallVec::new(), blocks: near.blocks };
        found.runs.push((host, from, near.blocks));
        let mut staging_room = self.stores[host].pool.counts.available() - near.unheld;
        for store in 0..self.limits.shared.len() {
            let start = from + found.blocks;
            let blocks =
                self.stores[store].pool.look_up(path, start, limit).blocks.min(staging_room);
            staging_room -= blocks;
            found.runs.push((store, start, blocks));
            found.blocks += blocks;
        }
        found
    }

    pub(super) fn start_read(
        &mut self,
        now: Nanos,
        host: HostId,
        request: RequestId,
        path: &TokenPath,
        found: &Found,
    ) {
        let (host_store, block_size) = (self.store_of(host), self.limits.block_size);
        let (mut pins, mut staged, mut legs) = (Vec::new(), Spans::new(), SmallVec::new());
        legs.push((host_store, found.blocks));
        for &(index, start, blocks) in found.runs.iter().filter(|run| run.2 > 0) {
            let store = &mut self.stores[index];
            pins.push((index, store.pool.hold(&store.pool.look_up(path, start, start + blocks))));
            store.traffic.hit_tokens += u64::from(blocks * block_size);
            if index != host_store {
                staged.extend(path.spans(start, start + blocks, block_size));
                legs.push((index, blocks));
            }
        }
        let mut staging = Holding::default();
        let blocks = staged.iter().map(|span| span.blocks()).sum();
        self.stores[host_store].pool.grow(&mut staging, blocks);
        self.continue_read(now, host, Read { request, pins, staging, staged, legs });
    }

    pub(super) fn continue_read(&mut self, now: Nanos, host: HostId, mut read: Read) -> Finished {
        let Some((store, blocks)) = read.legs.pop() else {
            let request = read.request;
            self.close_read(host, read);
            return Finished::Load(request);
        };
        if read.legs.is_empty() {
            self.stores[store].fill(&mut read.staging, &read.staged);
        }
        self.put_on_link(now, Transfer { host, store, cargo: Cargo::Read(read) }, blocks);
        Finished::Background
    }

    pub(super) fn close_read(&mut self, host: HostId, read: Read) {
        self.reads.remove(&read.request);
        self.host_mut(host).pool.release(read.staging);
        for (store, pin) in read.pins {
            self.stores[store].pool.release(pin);
        }
    }

    pub(super) fn cancel_read(&mut self, now: Nanos, request: RequestId) {
        if let Some(&id) = self.reads.get(&request) {
            self.abandon(now, id);
        }
    }
}
