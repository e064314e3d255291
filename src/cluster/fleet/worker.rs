//! A worker: one or more ranks, whose passes run in lockstep.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::cruise::Cruise;
use crate::base::time::Nanos;
use crate::cluster::requests::PassDelays;
use crate::cluster::{Context, Pool, WorkerCounters};
use crate::engine::{Engine, Pass, Shortage, Tiers};
use crate::event::{Event, WorkerState};
use crate::kv::{HostId, KvEvent, KvUsage, Medium, Storage};
use crate::router::{Place, Slot};
use crate::workload::RequestId;

#[derive(Clone, Debug, Default)]
pub struct Worker {
    pub id: u32,
    pub group: usize,
    pub pool: Pool,
    pub state: WorkerState,
    /// Usually one, kept inline: in a large cluster each pointer followed is a cache miss.
    pub ranks: SmallVec<[Rank; 1]>,
    pub slowdown: f64,
    /// Formed and not settled, oldest first, and at most `depth` of them. An empty one takes a place
    /// but no time, so the oldest is never empty.
    pub in_flight: VecDeque<WorkerPass>,
    pub depth: usize,
    pub last_formed: Option<Nanos>,
    /// When each stage of its pipeline has done all that is in flight. Most workers have one.
    pub(super) stage_free: SmallVec<[Nanos; 1]>,
    /// It has formed an empty pass, and forms no more until something changes.
    pub(super) is_resting: bool,
    /// How far its time has been counted as busy, and its queues' waits charged.
    pub(super) busy_until: Nanos,
    pub(super) charged_until: Nanos,
    /// The pass that left last. The next is formed in its memory.
    pub(super) settled: WorkerPass,
    /// While it is busy: when its oldest pass, or its cruise, ends.
    pub(super) wake: Option<Nanos>,
    pub(super) cruise: Cruise,
    pub(super) is_unpolled: bool,
    /// Since when it has had requests, but none that could run.
    pub(super) stalled_since: Option<Nanos>,
    /// Its time provisioned up to `up_since`, and since when it is provisioned now.
    pub uptime: Nanos,
    pub up_since: Option<Nanos>,
    pub counters: WorkerCounters,
}

/// A pass for each rank, formed and settled together.
pub type WorkerPass = Vec<(Pass, PassDelays)>;

#[derive(Clone, Debug)]
pub struct Rank {
    pub place: Place,
    pub slot: Slot,
    pub host: Option<HostId>,
    pub engine: Engine,
    /// What the observer has been told.
    pub(super) told_blocked: Option<(RequestId, Shortage)>,
    pub(super) told_evicted: u64,
}

impl Worker {
    /// All that it has been given and not finished.
    pub fn requests(&self) -> u32 {
        let lengths = self.ranks.iter().map(|rank| rank.engine.lengths());
        lengths.map(|has| has.waiting + has.running + has.parked + has.reserving).sum()
    }

    pub fn queue(&self) -> u32 {
        let lengths = self.ranks.iter().map(|rank| rank.engine.lengths());
        lengths.map(|has| has.waiting + has.reserving).sum()
    }

    pub fn kv(&self) -> KvUsage {
        self.ranks.iter().map(|rank| rank.engine.blocks().usage()).sum()
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        self.ranks.iter().any(|rank| rank.engine.has_work())
    }

    /// Whether it counts towards the size of its group.
    pub fn is_wanted(&self) -> bool {
        matches!(self.state, WorkerState::Starting | WorkerState::Active)
    }

    /// When its oldest pass in flight ends.
    #[inline]
    pub fn next_end(&self) -> Option<Nanos> {
        self.in_flight.front().map(|oldest| oldest[0].0.ends)
    }

    /// The pass that a rank formed last, which is empty if nothing could run.
    pub fn latest_pass(&self, rank: u32) -> Option<&Pass> {
        self.in_flight.back().unwrap_or(&self.settled).get(rank as usize).map(|(pass, _)| pass)
    }

    /// Its time in passes, up to `now`.
    pub fn busy(&self, now: Nanos) -> Nanos {
        let since =
            self.in_flight.front().map_or(now, |oldest| oldest[0].0.starts.max(self.busy_until));
        self.counters.busy + now.saturating_sub(since)
    }

    pub(super) fn size_in_bytes(&self) -> usize {
        let ranks = self.ranks.iter().map(|rank| size_of::<Rank>() + rank.engine.size_in_bytes());
        let passes = self.in_flight.iter().chain([&self.settled]).flatten();
        let passes = passes.map(|(pass, _)| size_of::<Pass>() + size_of_val(&pass.scheduled[..]));
        size_of::<Self>()
            + size_of_val(&self.cruise.lengths[..])
            + ranks.chain(passes).sum::<usize>()
    }

    pub(super) fn try_reservations(&mut self, storage: &mut Option<Storage>, cx: &mut Context) {
        for rank in &mut self.ranks {
            while let Some((id, blocks)) = rank.engine.reserve(rank.tiers(storage, cx.out.now)) {
                cx.requests.advance_handoff(
                    id,
                    |it| it.reserved_blocks = Some(blocks),
                    &mut cx.out,
                );
            }
        }
        if self.in_flight.is_empty() {
            self.announce_kv(storage, cx);
        }
    }

    /// Tells the router and the observer what its caches have gained and lost. A busy worker keeps
    /// its GPU's changes until a pass ends.
    pub(super) fn announce_kv(&mut self, storage: &mut Option<Storage>, cx: &mut Context) {
        for Rank { place, slot, engine, .. } in &mut self.ranks {
            announce((self.pool, *place, *slot), Medium::Gpu, engine.kv_events(), cx);
        }
        self.announce_hosts(storage, cx);
    }

    #[inline]
    pub(super) fn announce_hosts(&self, storage: &mut Option<Storage>, cx: &mut Context) {
        let Some(storage) = storage else { return };
        for (rank, host) in self.ranks.iter().filter_map(|rank| Some((rank, rank.host?))) {
            announce(
                (self.pool, rank.place, rank.slot),
                Medium::Host,
                storage.host_events(host),
                cx,
            );
        }
    }
}

impl Rank {
    #[inline]
    pub(super) fn tiers<'a>(&self, storage: &'a mut Option<Storage>, now: Nanos) -> Tiers<'a> {
        Some(storage.as_mut()?.of(self.host?, now))
    }
}

#[inline]
fn announce(
    (pool, place, slot): (Pool, Place, Slot),
    medium: Medium,
    changes: &mut Vec<KvEvent>,
    cx: &mut Context,
) {
    if changes.is_empty() {
        return;
    }
    cx.routers[pool].announce(cx.out.now, slot, medium, changes);
    if cx.out.needs.every_pass {
        cx.out.emit(Event::KvChanged { place, medium, changes });
    }
    changes.clear();
}
