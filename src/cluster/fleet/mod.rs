//! The workers, and the only way to change one.
//!
//! A worker's state may lag behind the clock (see `cruise`), and a change may give it something to
//! do. So others get a worker only to read, and [`Fleet::change`] catches it up, changes it and
//! wakes it.

mod cruise;
mod lifecycle;
mod passes;
mod polling;
mod worker;

use std::sync::Arc;

use cruise::Cruises;
pub use worker::{Rank, Worker};

use super::agenda::{Agenda, earliest};
use super::{Context, Group, Setup, Step};
use crate::base::time::Nanos;
use crate::engine::{Engine, PassResult, Tiers};
use crate::event::WorkerState;
use crate::kv::{Finished, Storage};
use crate::router::Place;

#[derive(Clone, Debug, Default)]
pub struct Fleet {
    /// They start as the scenario has them, and follow its events.
    pub groups: Vec<Group>,
    workers: Vec<Worker>,
    /// The ids of those that have not been removed, in order. An autoscaler removes thousands.
    present: Vec<u32>,
    storage: Option<Storage>,
    /// The rank that each host in `storage` belongs to.
    host_places: Vec<Place>,
    seed: u64,
    startup: Nanos,

    /// When each busy worker next needs attention. An entry is stale, and to be skipped, if its
    /// worker has since been given another time.
    wakes: Agenda<u32>,
    booting: Agenda<u32>,
    /// Workers that, at this instant, should try their pending reservations, or form a pass.
    reserving: Agenda<u32>,
    forming: Agenda<u32>,
    cruises: Cruises,
    /// For each pool, the workers that may have changed since its router last polled them.
    unpolled: [Vec<u32>; 2],

    workers_up: u64,
    pub most_workers: u64,
    pub failures: u64,
    pub passes: u64,
    /// Reused between passes, to avoid an allocation.
    result: PassResult,
}

impl Fleet {
    pub fn new(setup: &Arc<Setup>) -> Self {
        Self {
            groups: setup.groups.clone(),
            storage: setup.storage.clone().map(Storage::new),
            seed: setup.scenario.seed,
            startup: setup.scenario.cluster.startup.unwrap_or_default().0,
            ..Self::default()
        }
    }

    /// Every worker there has ever been, by id.
    #[inline]
    pub fn workers(&self) -> &[Worker] {
        &self.workers
    }

    /// Those that have not been removed.
    pub fn present(&self) -> impl Iterator<Item = &Worker> {
        self.present.iter().map(|&id| &self.workers[id as usize])
    }

    #[inline]
    pub fn rank(&self, place: Place) -> &Rank {
        &self.workers[place.worker as usize].ranks[place.rank as usize]
    }

    #[inline]
    pub fn group_of(&self, place: Place) -> &Group {
        &self.groups[self.workers[place.worker as usize].group]
    }

    pub fn count_routed(&mut self, worker: u32) {
        self.workers[worker as usize].counters.routed += 1;
    }

    pub fn storage(&self) -> Option<&Storage> {
        self.storage.as_ref()
    }

    pub fn change<T>(
        &mut self,
        place: Place,
        cx: &mut Context,
        change: impl FnOnce(&mut Engine, Tiers<'_>) -> T,
    ) -> T {
        self.interrupt(place.worker, cx);
        let rank = &mut self.workers[place.worker as usize].ranks[place.rank as usize];
        let tiers = rank.tiers(&mut self.storage, cx.out.now);
        let outcome = change(&mut rank.engine, tiers);
        self.wake(place.worker, cx);
        outcome
    }

    /// For a worker none of whose blocks are held.
    pub fn clear_cache(&mut self, worker: u32, cx: &mut Context) {
        for rank in 0..self.workers[worker as usize].ranks.len() as u32 {
            self.change(Place { worker, rank }, cx, |engine, _| engine.clear_cache());
        }
    }

    /// It applies to the passes formed from now on.
    pub fn set_slowdown(&mut self, id: u32, factor: f64, cx: &mut Context) {
        self.interrupt(id, cx);
        self.workers[id as usize].slowdown = factor;
    }

    /// The next time that a pass, a cruise, a copy or a start-up ends.
    #[inline]
    pub fn next_end(&self) -> Option<Nanos> {
        let copy = self.storage.as_ref().and_then(Storage::next_deadline);
        earliest([self.wakes.next_time(), copy, self.booting.next_time()])
    }

    /// Whether a worker has something to begin at this instant.
    #[inline]
    pub fn has_chores(&self) -> bool {
        self.reserving.peek().is_some() || self.forming.peek().is_some()
    }

    /// Ends a pass that is due, or else a copy between tiers, or else a start-up.
    #[inline]
    pub fn end_next(&mut self, cx: &mut Context) -> Option<Step> {
        let now = cx.out.now;
        if let Some(worker) = self.wakes.pop_due(now) {
            self.end_pass(worker, cx);
            return Some(Step::PassEnded { worker });
        } else if self.storage.as_ref().and_then(Storage::next_deadline).is_some_and(|at| at <= now)
        {
            self.end_copy(cx);
        } else {
            let id = self.booting.pop_due(now)?;
            if self.workers[id as usize].state == WorkerState::Starting {
                self.set_state(id, WorkerState::Active, cx);
            }
        }
        Some(Step::Other)
    }

    /// Has a worker try its reservations, or else form a pass.
    #[inline]
    pub fn begin_next(&mut self, may_cruise: bool, cx: &mut Context) -> Option<Step> {
        if let Some(id) = self.reserving.pop_once(0) {
            self.interrupt(id, cx);
            self.workers[id as usize].try_reservations(&mut self.storage, cx);
            return Some(Step::Other);
        }
        let id = self.forming.pop_once(0)?;
        if !self.workers[id as usize].may_form() {
            return Some(Step::Other);
        }
        let may_cruise = may_cruise && !cx.out.needs.passes(id);
        if may_cruise && self.try_to_cruise(id, cx) {
            return Some(Step::PassFormed { worker: id });
        }
        let formed = self.form_pass(id, cx);
        let cruise = if formed && may_cruise { self.plan_cruise(id, cx.routers) } else { 0 };
        self.set_wake(id, cruise);
        if self.workers[id as usize].may_form_again() {
            self.forming.push(0, id);
        }
        Some(if formed { Step::PassFormed { worker: id } } else { Step::Other })
    }

    #[inline]
    pub fn drop_stale_wakes(&mut self) {
        while let Some((time, worker)) = self.wakes.peek()
            && self.workers[worker as usize].wake != Some(time)
        {
            self.wakes.pop_due(time);
        }
    }

    pub fn size_in_bytes(&self) -> usize {
        self.workers.iter().map(Worker::size_in_bytes).sum::<usize>()
            + self.wakes.size_in_bytes()
            + self.storage.as_ref().map_or(0, Storage::size_in_bytes)
    }

    /// Something changed on a worker, so it may have something to do.
    fn wake(&mut self, id: u32, cx: &mut Context) {
        self.note_change(id);
        let worker = &mut self.workers[id as usize];
        if worker.ranks.iter().any(|rank| rank.engine.lengths().reserving > 0) {
            self.reserving.push(0, id);
        }
        if worker.may_form() {
            self.forming.push(0, id);
        }
        if worker.in_flight.is_empty() {
            worker.announce_kv(&mut self.storage, cx);
            if !worker.has_work() {
                worker.stalled_since = None;
            }
            if worker.state == WorkerState::Draining && worker.requests() == 0 {
                self.shut_down(id, cx);
            }
        }
    }

    /// Has a busy worker woken when its oldest pass has ended, and `cruise` has passed.
    fn set_wake(&mut self, id: u32, cruise: Nanos) {
        let worker = &mut self.workers[id as usize];
        let wake = worker.next_end().map(|end| end.saturating_add(cruise));
        if std::mem::replace(&mut worker.wake, wake) != wake {
            wake.into_iter().for_each(|at| self.wakes.push(at, id));
        }
    }

    fn form_pass(&mut self, id: u32, cx: &mut Context) -> bool {
        let worker = &mut self.workers[id as usize];
        let runs = worker.form_pass(&self.groups[worker.group].timing, &mut self.storage, cx);
        self.passes += u64::from(runs);
        runs
    }

    fn end_pass(&mut self, id: u32, cx: &mut Context) {
        self.catch_up(id, cx);
        let worker = &mut self.workers[id as usize];
        self.cruises.forget(worker);
        worker.settle_pass(&mut self.result, &mut self.storage, cx);
        self.set_wake(id, 0);
        self.wake(id, cx);
    }

    fn end_copy(&mut self, cx: &mut Context) {
        let now = cx.out.now;
        let finished = self.storage.as_mut().and_then(|storage| storage.finish_next(now));
        let Some((host, finished)) = finished else { return };
        let place = self.host_places[host.0];
        self.workers[place.worker as usize].announce_hosts(&mut self.storage, cx);
        match finished {
            Finished::Load(id) => {
                self.change(place, cx, |engine, _| engine.unpark(now, id));
                cx.requests.note_unparked(id, place, &mut cx.out);
            }
            Finished::Offload { gpu_blocks } => {
                self.change(place, cx, |engine, _| engine.end_offload(gpu_blocks));
            }
            Finished::Background => {}
        }
    }
}
