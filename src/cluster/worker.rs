//! A worker: one or more ranks, whose passes run in lockstep.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::cruise::Cruise;
use super::ledger::Clocks;
use super::{Pool, WorkerCounters};
use crate::base::time::Nanos;
use crate::engine::{Engine, Pass, Sequence, Shortage, Tiers};
use crate::event::WorkerState;
use crate::kv::{HostId, Storage};
use crate::router::{Place, Slot};
use crate::workload::RequestId;

#[derive(Clone, Debug)]
pub struct Worker {
    pub group: usize,
    pub pool: Pool,
    pub state: WorkerState,
    /// Usually one, kept inline: in a large cluster each pointer followed is a cache miss.
    pub ranks: SmallVec<[Rank; 1]>,
    pub slowdown: f64,
    /// The pass in progress, or else the last one.
    pub pass_started: Nanos,
    pub pass_ends: Nanos,
    /// While it is busy: when its pass, or its cruise, ends.
    pub wake: Option<Nanos>,
    pub cruise: Cruise,
    /// Since when it has had requests, but none that could run.
    pub stalled_since: Option<Nanos>,
    /// Its time provisioned up to `up_since`, and since when it is provisioned now.
    pub uptime: Nanos,
    pub up_since: Option<Nanos>,
    pub counters: WorkerCounters,
}

#[derive(Clone, Debug)]
pub struct Rank {
    pub place: Place,
    pub slot: Slot,
    pub host: Option<HostId>,
    pub engine: Engine,
    /// The pass in progress, or else the last one formed, which is empty if nothing could run.
    pub pass: Pass,
    /// How long `pass` would last without the other ranks.
    pub own_length: Nanos,
    /// Handoffs waiting for room here, first come first served.
    pub reserving: VecDeque<Sequence>,
    pub clocks: Clocks,
    /// What the observer has been told.
    pub told_blocked: Option<(RequestId, Shortage)>,
    pub told_evicted: u64,
}

impl Worker {
    pub fn new(group: usize, pool: Pool, ranks: SmallVec<[Rank; 1]>) -> Self {
        Self {
            group,
            pool,
            state: WorkerState::Starting,
            ranks,
            slowdown: 1.0,
            pass_started: 0,
            pass_ends: 0,
            wake: None,
            cruise: Cruise::default(),
            stalled_since: None,
            uptime: 0,
            up_since: None,
            counters: WorkerCounters::default(),
        }
    }

    pub fn in_flight(&self) -> u32 {
        self.ranks.iter().map(Rank::in_flight).sum()
    }

    pub fn queue(&self) -> u32 {
        let queue = |rank: &Rank| rank.engine.census().waiting + rank.reserving.len() as u32;
        self.ranks.iter().map(queue).sum()
    }

    pub fn has_work(&self) -> bool {
        self.ranks.iter().map(|rank| rank.engine.census()).any(|has| has.running + has.waiting > 0)
    }

    /// Whether it counts towards the size of its group.
    pub fn is_wanted(&self) -> bool {
        matches!(self.state, WorkerState::Starting | WorkerState::Active)
    }
}

impl Rank {
    pub fn in_flight(&self) -> u32 {
        let census = self.engine.census();
        census.waiting + census.running + census.parked + self.reserving.len() as u32
    }

    #[inline]
    pub fn tiers<'a>(&self, storage: &'a mut Option<Storage>, now: Nanos) -> Tiers<'a> {
        Some(storage.as_mut()?.of(self.host?, now))
    }

    /// Everyone here: running, parked, waiting, then waiting for a reservation.
    pub fn sequences(&self) -> impl Iterator<Item = (&Sequence, u32)> {
        self.engine.sequences().chain(self.reserving.iter().map(|sequence| (sequence, 0)))
    }
}
