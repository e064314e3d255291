//! Block tables: each block of a small pool, in a place of its own.
//!
//! The core keeps runs of blocks, which have no places. So for a small pool the run lists the
//! blocks after each step, and each takes the place that it had before. Checkpoints hold the
//! places, so they are the same backwards.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::cluster::{Simulation, Step};
use crate::kv::{Block, BlockName};
use crate::router::Place;
use crate::workload::RequestId;

/// More blocks than this would not fit on a screen.
const MOST_BLOCKS: u32 = 128;
/// Places are kept for a cluster that starts with no more ranks than this, on that many workers.
const MOST_RANKS: u32 = 8;

/// One rank's blocks, by place.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockTables {
    pub place: Place,
    pub slots: Vec<Option<Slot>>,
    /// Blocks that are neither free nor in a slot: their copy to the host is under way.
    pub offloading: usize,
    /// Every request that a slot names: those that hold blocks first, in the scheduler's order.
    pub labels: Vec<(RequestId, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub block: Block,
    /// Its place in the core's list: for a cached block, the lowest is evicted first.
    pub order: usize,
    /// Who holds it, or held it last.
    pub owner: Option<RequestId>,
}

#[derive(Clone, Debug)]
pub struct Places(BTreeMap<(u32, u32), Vec<Option<Slot>>>);

impl Places {
    /// None unless the cluster is small, and has a small pool.
    pub fn new(simulation: &Simulation) -> Option<Self> {
        let ranks: u32 = simulation.workers().map(|worker| worker.ranks.max(1)).sum();
        let has_small = simulation.groups().iter().any(|it| it.config.num_blocks <= MOST_BLOCKS);
        (ranks <= MOST_RANKS && has_small).then(|| Self(BTreeMap::new()))
    }

    pub fn after_step(&mut self, simulation: &Simulation, step: Step) {
        let workers = match step {
            Step::PassFormed { worker } | Step::PassEnded { worker } => worker..worker + 1,
            _ => 0..MOST_RANKS,
        };
        for worker in workers.filter_map(|id| simulation.worker(id)) {
            for rank in 0..worker.ranks {
                let place = Place { worker: worker.id, rank };
                let Some(capacity) = capacity(simulation, place) else { continue };
                let slots = self.0.entry((worker.id, rank)).or_default();
                slots.resize(capacity, None);
                *slots = rearrange(slots, simulation.blocks(place));
            }
        }
    }

    pub fn tables(&self, simulation: &Simulation, place: Place) -> Option<BlockTables> {
        let empty = vec![None; capacity(simulation, place)?];
        let slots = self.0.get(&(place.worker, place.rank)).cloned().unwrap_or(empty);
        let mut filled: Vec<_> = slots.iter().flatten().collect();
        filled.sort_by_key(|slot| slot.order);
        let mut labels: Vec<(RequestId, String)> = Vec::new();
        for id in filled.iter().flat_map(|it| it.block.holders.iter().copied().chain(it.owner)) {
            if labels.iter().all(|(known, _)| *known != id) {
                labels.push((id, simulation.label(id)));
            }
        }
        let free = simulation.ranks(place.worker, None).get(place.rank as usize)?.kv.free as usize;
        let offloading = slots.len().saturating_sub(filled.len() + free);
        Some(BlockTables { place, slots, offloading, labels })
    }

    pub fn size_in_bytes(&self) -> usize {
        self.0.values().map(|slots| size_of_val(&slots[..])).sum()
    }
}

/// The blocks of a rank's pool, if it is one whose places are kept.
fn capacity(simulation: &Simulation, place: Place) -> Option<usize> {
    let worker = simulation.worker(place.worker).filter(|it| it.id < MOST_RANKS)?;
    let blocks = simulation.groups()[worker.group].config.num_blocks;
    (blocks <= MOST_BLOCKS).then_some(blocks as usize)
}

/// Gives each of `blocks` its old place. A new one takes a free place before an evicted block's.
fn rearrange(old: &[Option<Slot>], blocks: Vec<Block>) -> Vec<Option<Slot>> {
    let mut by_name = FxHashMap::<BlockName, SmallVec<[usize; 2]>>::default();
    for (at, slot) in old.iter().enumerate().filter_map(|(at, slot)| Some((at, slot.as_ref()?))) {
        by_name.entry(slot.block.name).or_default().push(at);
    }
    let mut new = vec![None; old.len()];
    let mut unplaced: Vec<_> = blocks.into_iter().enumerate().collect();
    // Two requests can each have a copy of the same content, so holders are matched first.
    for by_holder in [true, false] {
        unplaced.retain(|(order, block)| {
            let places = by_name.get(&block.name).into_iter().flatten();
            let copies = places
                .filter_map(|&at| Some((at, old[at].as_ref().filter(|_| new[at].is_none())?)));
            let found = { copies }
                .find(|(_, was)| !by_holder || have_a_holder_in_common(&was.block, block));
            let Some((at, was)) = found else { return true };
            let owner = block.holders.first().copied().or(was.owner);
            new[at] = Some(Slot { block: block.clone(), order: *order, owner });
            false
        });
    }
    let mut vacant: Vec<_> = (0..old.len()).filter(|&at| new[at].is_none()).collect();
    vacant.sort_by_key(|&at| old[at].as_ref().map(|slot| slot.order));
    for (at, (order, block)) in vacant.into_iter().zip(unplaced) {
        new[at] = Some(Slot { owner: block.holders.first().copied(), block, order });
    }
    new
}

/// Or neither has any.
fn have_a_holder_in_common(a: &Block, b: &Block) -> bool {
    a.holders == b.holders || a.holders.iter().any(|holder| b.holders.contains(holder))
}
