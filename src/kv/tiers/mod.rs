//! KV storage below the GPU: host memory for each rank, and a shared disk and object store.
//!
//! Tiers are inclusive, and hold one copy of a block. A full tier loses data and never makes
//! anyone wait, so nothing here can be part of a deadlock.

mod host;
mod link;
mod read;
mod write;

use std::collections::{BTreeMap, BTreeSet};

pub use host::{Acquire, HostTiers};
pub use link::Link;
use link::TransferId;
use read::Read;
use write::Write;

use super::{BlockPool, KvEvent, Medium, TierStatus, TierTraffic};
use crate::base::time::Nanos;
use crate::scenario::OffloadPolicy;
use crate::workload::{RequestId, Strand, TokenPath};

#[derive(Clone, Debug)]
pub struct StorageLimits {
    pub policy: OffloadPolicy,
    pub block_size: u32,
    pub evict_ahead_blocks: u32,
    pub host: TierLimits,
    /// The disk, then the object store, where present.
    pub shared: Vec<(Medium, TierLimits)>,
}

#[derive(Clone, Copy, Debug)]
pub struct TierLimits {
    pub blocks: u32,
    pub gigabytes_per_second: f64,
}

/// A rank's host memory. Hosts are numbered from 0, in the order added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostId(pub usize);

/// What the end of a transfer means to a rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finished {
    /// A copy to the host ended, which frees this many GPU blocks.
    Offload {
        gpu_blocks: u32,
    },
    Load(RequestId),
    Background,
}

#[derive(Clone, Debug)]
pub struct Storage {
    limits: StorageLimits,
    /// The shared tiers, then the hosts.
    stores: Vec<Store>,
    transfers: BTreeMap<TransferId, Transfer>,
    /// The transfer that each loading request is on.
    reads: BTreeMap<RequestId, TransferId>,
    /// The next end on each busy link.
    deadlines: BTreeSet<(Nanos, TransferId)>,
    started: TransferId,
}

#[derive(Clone, Debug)]
struct Store {
    medium: Medium,
    pool: BlockPool,
    /// Blocks on their way in: the start of each span, by its strand and its end.
    incoming: BTreeMap<(Strand, u32), u32>,
    writes: Link,
    reads: Link,
    traffic: TierTraffic,
    /// For a host: the size of its rank's blocks, and how many are pinned by copies further down.
    block_bytes: u64,
    pinned: u32,
    retired: bool,
}

#[derive(Clone, Debug)]
struct Transfer {
    host: HostId,
    /// The store whose link it is on.
    store: usize,
    cargo: Cargo,
}

#[derive(Clone, Debug)]
enum Cargo {
    Write(Write),
    Read(Read),
}

impl Store {
    fn new(medium: Medium, limits: TierLimits, block_size: u32, block_bytes: u64) -> Self {
        Self {
            medium,
            pool: BlockPool::new(limits.blocks, block_size),
            incoming: BTreeMap::new(),
            writes: Link::new(limits.gigabytes_per_second),
            reads: Link::new(limits.gigabytes_per_second),
            traffic: TierTraffic::default(),
            block_bytes,
            pinned: 0,
            retired: false,
        }
    }
}

impl Storage {
    pub fn new(limits: StorageLimits) -> Self {
        let shared = limits.shared.iter();
        let stores = shared.map(|&(medium, tier)| Store::new(medium, tier, limits.block_size, 0));
        let stores = stores.collect();
        let (transfers, reads, deadlines) = Default::default();
        Self { limits, stores, transfers, reads, deadlines, started: 0 }
    }

    pub fn add_host(&mut self, block_bytes: u64) -> HostId {
        let StorageLimits { host, block_size, .. } = self.limits;
        self.stores.push(Store::new(Medium::Host, host, block_size, block_bytes));
        HostId(self.stores.len() - self.limits.shared.len() - 1)
    }

    /// Empties a host and abandons its transfers. A retired one leaves the capacity figures.
    pub fn wipe_host(&mut self, now: Nanos, host: HostId, retired: bool) {
        let doomed = self.transfers.iter().filter(|(_, transfer)| transfer.host == host);
        for id in doomed.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.abandon(now, id);
        }
        let pool = BlockPool::new(self.limits.host.blocks, self.limits.block_size);
        let store = self.host_mut(host);
        (store.pool, store.retired) = (pool, retired);
    }

    pub fn next_deadline(&self) -> Option<Nanos> {
        self.deadlines.first().map(|&(time, _)| time)
    }

    /// Ends the transfer that is due first.
    pub fn finish_next(&mut self, now: Nanos) -> Option<(HostId, Finished)> {
        let &(_, id) = self.deadlines.first()?;
        let Transfer { host, store, cargo } = self.take_off_link(now, id)?;
        let finished = match cargo {
            Cargo::Write(write) => self.finish_write(now, host, store, write),
            Cargo::Read(read) => self.continue_read(now, host, read),
        };
        Some((host, finished))
    }

    /// A host's changes not yet announced.
    pub fn host_events(&mut self, host: HostId) -> &mut Vec<KvEvent> {
        &mut self.host_mut(host).pool.counts.events
    }

    /// The disk, if there is one, for a router to look into.
    pub fn disk(&self) -> Option<&BlockPool> {
        self.stores.first().filter(|store| store.medium == Medium::Disk).map(|store| &store.pool)
    }

    pub fn status(&self) -> Vec<TierStatus> {
        let (shared, hosts) = self.stores.split_at(self.limits.shared.len());
        let tiers = [hosts].into_iter().chain(shared.chunks(1));
        tiers.filter_map(Self::summarise).collect()
    }

    pub fn size_in_bytes(&self) -> usize {
        let stores =
            self.stores.iter().map(|store| store.pool.size_in_bytes() + size_of::<Store>());
        stores.sum::<usize>() + self.transfers.len() * size_of::<Transfer>()
    }

    fn summarise(stores: &[Store]) -> Option<TierStatus> {
        let first = stores.first()?;
        let total = |of: fn(&TierTraffic) -> u64| {
            stores.iter().fold(0, |sum: u64, store| sum.saturating_add(of(&store.traffic)))
        };
        Some(TierStatus {
            medium: first.medium,
            usage: stores
                .iter()
                .filter(|s| !s.retired)
                .map(|store| store.pool.counts.usage())
                .sum(),
            bounded: first.pool.counts.capacity < u32::MAX,
            transfers: stores.iter().map(|s| s.writes.transfers() + s.reads.transfers()).sum(),
            traffic: TierTraffic {
                bytes_written: total(|traffic| traffic.bytes_written),
                bytes_read: total(|traffic| traffic.bytes_read),
                hit_tokens: total(|traffic| traffic.hit_tokens),
            },
        })
    }

    fn store_of(&self, host: HostId) -> usize {
        self.limits.shared.len() + host.0
    }

    fn host_mut(&mut self, host: HostId) -> &mut Store {
        let store = self.store_of(host);
        &mut self.stores[store]
    }

    /// Makes the leading `blocks` of `path` the most recent in a store, the first most of all.
    fn refresh(&mut self, store: usize, path: &TokenPath, blocks: u32) {
        let pool = &mut self.stores[store].pool;
        let holding = pool.hold(&pool.look_up(path, 0, blocks));
        pool.release(holding);
    }

    fn put_on_link(&mut self, now: Nanos, transfer: Transfer, blocks: u32) {
        self.started += 1;
        let id = self.started;
        let bytes = self.host_mut(transfer.host).block_bytes.saturating_mul(blocks.into());
        let traffic = &mut self.stores[transfer.store].traffic;
        let moved = match transfer.cargo {
            Cargo::Write(_) => &mut traffic.bytes_written,
            Cargo::Read(_) => &mut traffic.bytes_read,
        };
        *moved = moved.saturating_add(bytes);
        self.change_link(&transfer, |link| link.start(now, id, bytes));
        if let Cargo::Read(read) = &transfer.cargo {
            self.reads.insert(read.request, id);
        }
        self.transfers.insert(id, transfer);
    }

    fn take_off_link(&mut self, now: Nanos, id: TransferId) -> Option<Transfer> {
        let transfer = self.transfers.remove(&id)?;
        self.change_link(&transfer, |link| link.stop(now, id));
        Some(transfer)
    }

    fn change_link(&mut self, transfer: &Transfer, change: impl FnOnce(&mut Link)) {
        let store = &mut self.stores[transfer.store];
        let link = match transfer.cargo {
            Cargo::Write(_) => &mut store.writes,
            Cargo::Read(_) => &mut store.reads,
        };
        if let Some(deadline) = link.next_end() {
            self.deadlines.remove(&deadline);
        }
        change(link);
        self.deadlines.extend(link.next_end());
    }

    /// Stops a transfer, and gives back its pins and its room.
    fn abandon(&mut self, now: Nanos, id: TransferId) {
        match self.take_off_link(now, id) {
            Some(Transfer { host, store, cargo: Cargo::Write(write) }) => {
                self.close_write(host, store, write);
            }
            Some(Transfer { host, cargo: Cargo::Read(read), .. }) => self.close_read(host, read),
            None => {}
        }
    }
}
