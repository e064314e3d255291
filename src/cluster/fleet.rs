//! Workers coming and going: starting, draining, failing and recovering.

use std::collections::VecDeque;

use super::agenda::Timer;
use super::worker::{Rank, Worker};
use super::{Out, Simulation, pool_of};
use crate::base::random;
use crate::engine::{Engine, Pass};
use crate::event::{Event, Failure, Needs, Outcome, Stage, WorkerState};
use crate::router::{Place, Seat};
use crate::scenario::FailurePolicy;

const DEFAULT_MAX_RETRIES: u32 = 3;

impl Simulation {
    pub(super) fn add_first_workers(&mut self) {
        let out = &mut Out { observer: &mut (), needs: Needs::default(), shortcuts: false };
        for group in 0..self.groups.len() {
            for _ in 0..self.groups[group].workers {
                let id = self.add_worker(group);
                self.set_state(id, WorkerState::Active, out);
            }
        }
    }

    /// The starting and active workers of a group.
    pub(super) fn size_of(&self, group: usize) -> u32 {
        self.workers.iter().filter(|w| w.group == group && w.is_wanted()).count() as u32
    }

    /// Adds workers, or drops the newest: those still starting first, then active ones.
    pub(super) fn scale(&mut self, group: usize, target: u32, out: &mut Out<'_>) {
        let size = self.size_of(group);
        let startup = self.setup.scenario.cluster.startup.unwrap_or_default().0;
        for _ in size..target {
            let id = self.add_worker(group);
            if startup == 0 {
                self.set_state(id, WorkerState::Active, out);
            } else {
                self.set_state(id, WorkerState::Starting, out);
                self.agenda.timers.push((self.after(startup), Timer::WorkerReady(id)));
            }
        }
        let workers =
            self.workers.iter().zip(0..).filter(|(w, _)| w.group == group && w.is_wanted());
        let mut surplus: Vec<_> =
            workers.map(|(w, id)| (w.state == WorkerState::Starting, id)).collect();
        surplus.sort_unstable();
        for (starting, id) in surplus.into_iter().skip(target as usize).rev() {
            if starting {
                self.shut_down(id, WorkerState::Removed, out);
            } else {
                self.set_state(id, WorkerState::Draining, out);
                self.rouse(id, out);
            }
        }
        self.reconsider_stranded();
    }

    pub(super) fn finish_starting(&mut self, id: u32, out: &mut Out<'_>) {
        if self.workers[id as usize].state == WorkerState::Starting {
            self.set_state(id, WorkerState::Active, out);
        }
    }

    /// A worker dies in mid-pass. Its requests are retried or failed.
    pub(super) fn fail_worker(&mut self, id: u32, out: &mut Out<'_>) {
        let worker = &mut self.workers[id as usize];
        if worker.wake.take().is_some() {
            worker.counters.busy += self.now - worker.pass_started;
            worker.pass_ends = self.now;
        }
        let sequences = worker.ranks.iter().flat_map(Rank::sequences);
        let lost: Vec<_> = sequences.map(|(sequence, _)| sequence.id).collect();
        self.tally.worker_failures += 1;
        self.set_state(id, WorkerState::Failed, out);
        lost.iter().for_each(|&request| self.withdraw(request, out));
        self.wipe(id);
        let most_retries = match self.faults.on_worker_failure {
            FailurePolicy::Retry => self.faults.max_retries.unwrap_or(DEFAULT_MAX_RETRIES),
            FailurePolicy::Fail => 0,
        };
        for request in lost {
            let Some(flight) = self.flights.get_mut(&request) else { continue };
            if flight.record.retries >= most_retries {
                self.end(request, Outcome::Failed(Failure::WorkerLost { worker: id }), out);
                continue;
            }
            flight.record.retries += 1;
            self.tally.retries += 1;
            out.emit(self.now, Event::Retried { request, worker: id });
            flight.enter(self.now, (Stage::Retry, None), &self.workers, out);
            self.agenda.timers.push((self.now, Timer::ReachRouter(request)));
        }
        self.reconsider_stranded();
    }

    pub(super) fn shut_down(&mut self, id: u32, state: WorkerState, out: &mut Out<'_>) {
        self.set_state(id, state, out);
        self.wipe(id);
    }

    pub(super) fn set_state(&mut self, id: u32, state: WorkerState, out: &mut Out<'_>) {
        let worker = &mut self.workers[id as usize];
        worker.state = state;
        let is_up = !matches!(state, WorkerState::Failed | WorkerState::Removed);
        if let Some(since) = worker.up_since.take() {
            worker.uptime += self.now - since;
            self.workers_up -= 1;
        }
        if is_up {
            worker.up_since = Some(self.now);
            self.workers_up += 1;
            self.tally.max_workers = self.tally.max_workers.max(self.workers_up);
        }
        for rank in &worker.ranks {
            self.routers[worker.pool].set_open(rank.slot, state == WorkerState::Active);
        }
        out.emit(self.now, Event::WorkerChanged { worker: id, state });
        if state == WorkerState::Active {
            self.reconsider_stranded();
        }
    }

    fn reconsider_stranded(&mut self) {
        self.unrouted.append(&mut self.stranded);
    }

    fn add_worker(&mut self, index: usize) -> u32 {
        let id = self.workers.len() as u32;
        let (pool, limits) = (pool_of(self.groups[index].role), self.groups[index].limits.clone());
        let block_bytes = self.groups[index].tier_block_bytes;
        let ranks = (0..limits.dp_size).map(|rank| {
            let place = Place { worker: id, rank };
            let seat = Seat { place, group: index, token_budget: limits.token_budget() };
            let host = self.storage.as_mut().map(|storage| storage.add_host(block_bytes));
            self.host_places.extend(host.map(|_| place));
            Rank {
                place,
                slot: self.routers[pool].add(seat),
                host,
                engine: self.new_engine(index, place),
                pass: Pass::default(),
                own_length: 0,
                reserving: VecDeque::new(),
                clocks: Default::default(),
                told_blocked: None,
                told_evicted: 0,
            }
        });
        let worker = Worker::new(index, pool, ranks.collect());
        self.workers.push(worker);
        id
    }

    fn new_engine(&self, group: usize, Place { worker, rank }: Place) -> Engine {
        let index = u64::from(worker) << 32 | u64::from(rank);
        let random = random::stream(self.setup.scenario.seed, "drafts", index);
        Engine::new(self.groups[group].limits.clone(), random)
    }

    /// Empties the caches of a worker that has no requests left.
    fn wipe(&mut self, id: u32) {
        for index in 0..self.workers[id as usize].ranks.len() {
            let worker = &self.workers[id as usize];
            let fresh = self.new_engine(worker.group, worker.ranks[index].place);
            let worker = &mut self.workers[id as usize];
            let rank = &mut worker.ranks[index];
            worker.counters.evicted_blocks += std::mem::replace(&mut rank.engine, fresh).evicted();
            (rank.pass, rank.told_evicted, worker.stalled_since) = (Pass::default(), 0, None);
            self.routers[worker.pool].forget(rank.slot);
            if let (Some(storage), Some(host)) = (&mut self.storage, rank.host) {
                storage.wipe_host(self.now, host, worker.state == WorkerState::Removed);
            }
        }
    }
}
