//! Workers coming and going: starting, draining, failing and recovering.

use super::{Fleet, Rank, Worker};
use crate::base::random;
use crate::cluster::{Context, pool_of};
use crate::engine::Engine;
use crate::event::{Event, Fact, WorkerState};
use crate::router::{Place, Seat};
use crate::workload::RequestId;

impl Fleet {
    pub fn add_first_workers(&mut self, cx: &mut Context) {
        for group in 0..self.groups.len() {
            for _ in 0..self.groups[group].workers {
                self.add_worker(group, WorkerState::Active, cx);
            }
        }
    }

    /// The starting and active workers of a group.
    pub fn size_of(&self, group: usize) -> u32 {
        self.present().filter(|w| w.group == group && w.is_wanted()).count() as u32
    }

    /// Adds workers, or drops the newest: those still starting first, then active ones.
    pub fn scale(&mut self, group: usize, target: u32, cx: &mut Context) {
        for _ in self.size_of(group)..target {
            if self.startup == 0 {
                self.add_worker(group, WorkerState::Active, cx);
            } else {
                self.booting.push(cx.out.after(self.startup), self.workers.len() as u32);
                self.add_worker(group, WorkerState::Starting, cx);
            }
        }
        let workers = self.present().filter(|w| w.group == group && w.is_wanted());
        let mut surplus: Vec<_> =
            workers.map(|w| (w.state == WorkerState::Starting, w.id)).collect();
        surplus.sort_unstable();
        for (starting, id) in surplus.into_iter().skip(target as usize).rev() {
            if starting {
                self.shut_down(id, cx);
            } else {
                self.set_state(id, WorkerState::Draining, cx);
                self.wake(id, cx);
            }
        }
        cx.requests.reconsider_stranded();
    }

    /// A worker dies in mid-pass. `withdraw` takes each of its requests away, and they are returned.
    pub fn fail(
        &mut self,
        id: u32,
        cx: &mut Context,
        withdraw: fn(RequestId, &mut Self, &mut Context),
    ) -> Vec<RequestId> {
        self.interrupt(id, cx);
        let worker = &mut self.workers[id as usize];
        (worker.counters.busy, worker.wake) = (worker.busy(cx.out.now), None);
        worker.in_flight.clear();
        worker.stage_free.fill(0);
        (worker.is_resting, worker.charged_until) = (false, 0);
        let sequences = worker.ranks.iter().flat_map(|rank| rank.engine.sequences());
        let lost: Vec<_> = sequences.map(|sequence| sequence.id).collect();
        self.failures += 1;
        self.set_state(id, WorkerState::Failed, cx);
        lost.iter().for_each(|&request| withdraw(request, self, cx));
        self.wipe(id, cx);
        lost
    }

    pub fn set_state(&mut self, id: u32, state: WorkerState, cx: &mut Context) {
        self.note_change(id);
        let (worker, now) = (&mut self.workers[id as usize], cx.out.now);
        worker.state = state;
        if let Some(since) = worker.up_since.take() {
            worker.uptime += now - since;
            self.workers_up -= 1;
        }
        if !matches!(state, WorkerState::Failed | WorkerState::Removed) {
            worker.up_since = Some(now);
            self.workers_up += 1;
            self.most_workers = self.most_workers.max(self.workers_up);
        }
        for rank in &worker.ranks {
            cx.routers[worker.pool].set_open(rank.slot, state == WorkerState::Active);
        }
        cx.out.emit(Event::Fact(Fact::WorkerChanged { worker: id, state }));
        if state == WorkerState::Active {
            cx.requests.reconsider_stranded();
        }
    }

    pub(super) fn shut_down(&mut self, id: u32, cx: &mut Context) {
        self.set_state(id, WorkerState::Removed, cx);
        self.wipe(id, cx);
        self.present.retain(|&other| other != id);
        let worker = &self.workers[id as usize];
        worker.ranks.iter().for_each(|rank| cx.routers[worker.pool].vacate(rank.slot));
    }

    fn add_worker(&mut self, group: usize, state: WorkerState, cx: &mut Context) {
        let id = self.workers.len() as u32;
        let (pool, config) = (pool_of(self.groups[group].role), self.groups[group].config.clone());
        let block_bytes = self.groups[group].tier_block_bytes;
        let ranks = (0..config.dp_size).map(|rank| {
            let place = Place { worker: id, rank };
            let seat = Seat {
                place,
                group,
                token_budget: config.token_budget(),
                blocks: config.num_blocks,
            };
            let host = self.storage.as_mut().map(|storage| storage.add_host(block_bytes));
            self.host_places.extend(host.map(|_| place));
            let (slot, engine) = (cx.routers[pool].add(seat), self.new_engine(group, place));
            Rank { place, slot, host, engine, told_blocked: None, told_evicted: 0 }
        });
        let (ranks, depth) = (ranks.collect(), config.depth() as usize);
        let stage_free = smallvec::smallvec![0; config.stages as usize];
        self.workers.push(Worker {
            id,
            group,
            pool,
            ranks,
            depth,
            stage_free,
            slowdown: 1.0,
            ..Worker::default()
        });
        self.present.push(id);
        cx.requests.add_worker(config.dp_size);
        self.set_state(id, state, cx);
    }

    fn new_engine(&self, group: usize, Place { worker, rank }: Place) -> Engine {
        let random = random::stream(self.seed, "drafts", u64::from(worker) << 32 | u64::from(rank));
        Engine::new(self.groups[group].config.clone(), random)
    }

    /// Empties the caches of a worker that has no requests left.
    fn wipe(&mut self, id: u32, cx: &mut Context) {
        for index in 0..self.workers[id as usize].ranks.len() {
            let worker = &self.workers[id as usize];
            let fresh = self.new_engine(worker.group, worker.ranks[index].place);
            let worker = &mut self.workers[id as usize];
            let rank = &mut worker.ranks[index];
            let old = std::mem::replace(&mut rank.engine, fresh);
            worker.counters.evicted_blocks += old.blocks().evicted;
            (worker.settled, rank.told_evicted, worker.stalled_since) = Default::default();
            cx.routers[worker.pool].forget(rank.slot);
            if let (Some(storage), Some(host)) = (&mut self.storage, rank.host) {
                storage.wipe_host(cx.out.now, host, worker.state == WorkerState::Removed);
            }
        }
    }
}
