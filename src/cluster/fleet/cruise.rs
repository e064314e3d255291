//! The shortcut that takes plain decode passes in bulk.
//!
//! When a batch only decodes, the lengths of its next passes are known, up to the one in which a
//! request finishes or the scheduler has something to decide. The worker then *cruises*: it is
//! woken only at the end of those passes, and its state lags until it is caught up.
//!
//! With one pass in flight at a time, a cruise can start before the first of its passes is formed.
//!
//! A lagging worker affects the rest of the cluster in one way only: the router has not heard of
//! its evictions. So it lists the strands that it will evict from, and is caught up before a
//! request on one of them is routed. A router that polls sees its blocks grow too (see `polling`).

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Fleet, Worker};
use crate::base::time::Nanos;
use crate::cluster::Context;
use crate::engine::{Blocked, Pass, QueueLengths};
use crate::event::Event;
use crate::kv::Storage;
use crate::router::Router;
use crate::timing::PassShape;
use crate::workload::{RequestId, Strand};

/// With fewer there is no whole pass to skip.
const FEWEST_PASSES: u32 = 2;

#[derive(Clone, Debug, Default)]
pub struct Cruise {
    planned: bool,
    /// If no pass is in flight, since when. Catching up then forms one.
    unformed_since: Option<Nanos>,
    /// The passes after the oldest in flight, or all if there is none.
    pub(super) lengths: Vec<Nanos>,
    progress: Progress,
    evicts: SmallVec<[Strand; 4]>,
}

/// The planned passes that are known to have ended, so that no poll counts one twice.
#[derive(Clone, Copy, Debug, Default)]
struct Progress {
    ended: usize,
    time: Nanos,
    longest: Nanos,
}

impl Cruise {
    pub(super) fn is_planned(&self) -> bool {
        self.planned
    }

    /// Counts the passes that end in less than `elapsed`, which never shrinks.
    #[inline]
    fn advance(&mut self, elapsed: Nanos) -> Progress {
        let Progress { mut ended, time, mut longest } = self.progress;
        let mut left = elapsed - time;
        for &length in &self.lengths[ended..] {
            if length >= left {
                break;
            }
            (ended, left, longest) = (ended + 1, left - length, longest.max(length));
        }
        self.progress = Progress { ended, time: elapsed - left, longest };
        self.progress
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cruises {
    count: usize,
    /// The cruising workers that will evict from each strand.
    evictors: FxHashMap<Strand, SmallVec<[u32; 4]>>,
}

impl Cruises {
    #[inline]
    pub(super) fn forget(&mut self, Worker { id, cruise, .. }: &mut Worker) {
        if !std::mem::take(&mut cruise.planned) {
            return;
        }
        self.count -= 1;
        cruise.lengths.clear();
        cruise.progress = Progress::default();
        for strand in cruise.evicts.drain(..) {
            if let Entry::Occupied(mut workers) = self.evictors.entry(strand) {
                workers.get_mut().retain(|other| other != id);
                if workers.get().is_empty() {
                    workers.remove();
                }
            }
        }
    }
}

impl Fleet {
    /// Lets the router hear of every eviction so far that could change a request's overlap.
    pub fn reveal_evictions(&mut self, id: RequestId, cx: &mut Context) {
        let evictors = &self.cruises.evictors;
        let Some(flight) = cx.requests.get(id).filter(|_| !evictors.is_empty()) else { return };
        let strands = flight.spec.path.segments().iter();
        let lagging = strands.filter_map(|segment| evictors.get(&segment.strand)).flatten();
        for worker in lagging.copied().collect::<SmallVec<[u32; 8]>>() {
            self.catch_up(worker, cx);
            if self.workers[worker as usize].next_end() == Some(cx.out.now) {
                self.interrupt(worker, cx);
            }
        }
    }

    pub fn catch_up_all(&mut self, cx: &mut Context) {
        if self.cruises.count > 0 {
            (0..self.present.len()).for_each(|at| self.catch_up(self.present[at], cx));
        }
    }

    pub fn end_all_cruises(&mut self, cx: &mut Context) {
        if self.cruises.count > 0 {
            (0..self.present.len()).for_each(|at| self.end_cruise(self.present[at], cx));
            self.drop_stale_wakes();
        }
    }

    /// When the next pass ends that a cruise may be hiding.
    pub fn next_hidden_end(&self) -> Option<Nanos> {
        (self.cruises.count > 0).then(|| self.present().filter_map(Worker::next_end).min())?
    }

    /// Plans the passes after the one just formed. Returns their total length.
    pub(super) fn plan_cruise(&mut self, id: u32, routers: &[Router]) -> Nanos {
        let worker = &mut self.workers[id as usize];
        let passes = || worker.in_flight.iter().map(|formed| &formed[0].0);
        let Some(pass) = passes().next_back().filter(|newest| newest.is_plain()) else { return 0 };
        let is_alike = |other: &Pass| {
            other.scheduled.len() == pass.scheduled.len() && other.shape.prefill_requests == 0
        };
        if worker.in_flight.len() < worker.depth || !passes().all(is_alike) {
            return 0;
        }
        let (shape, blocked) = (pass.shape, pass.blocked);
        let Some(passes) = self.plan_after(id, (&shape, blocked), routers) else { return 0 };
        // It is woken when the last of them has been formed, and the oldest in flight then ends.
        let Worker { in_flight, cruise, .. } = &mut self.workers[id as usize];
        if in_flight.len() > 1 {
            let ahead = in_flight.iter().skip(1).map(|it| it[0].0.ends - it[0].0.starts);
            cruise.lengths.splice(..0, ahead);
        }
        cruise.lengths[..passes as usize].iter().sum()
    }

    /// Plans a cruise in place of forming the next pass, if that and some more would be plain.
    pub(super) fn try_to_cruise(&mut self, id: u32, cx: &mut Context) -> bool {
        let (worker, now) = (&self.workers[id as usize], cx.out.now);
        let shape = worker.in_flight.is_empty().then(|| worker.ranks[0].engine.steady_batch(now));
        let Some(mut shape) = shape.flatten() else { return false };
        // Only a pass that has been formed knows how far its decodes lie beyond a window.
        if worker.stalled_since.is_some()
            || self.groups[worker.group].timing.reach().is_some()
            || self.plan_after(id, (&shape, None), cx.routers).is_none()
        {
            return false;
        }
        let worker = &mut self.workers[id as usize];
        shape.decode_context += u64::from(shape.decode_requests);
        cx.requests.tally.extrapolated |= self.groups[worker.group].timing.extrapolates(&shape);
        let wake = now.saturating_add(worker.cruise.lengths.iter().sum());
        (worker.cruise.unformed_since, worker.wake) = (Some(now), Some(wake));
        self.wakes.push(wake, id);
        true
    }

    /// Plans the plain passes after one of this shape, and returns how many there are.
    fn plan_after(
        &mut self,
        id: u32,
        (shape, blocked): (&PassShape, Option<Blocked>),
        routers: &[Router],
    ) -> Option<u32> {
        let worker = &mut self.workers[id as usize];
        let ([rank], cruise) = (&mut worker.ranks[..], &mut worker.cruise) else { return None };
        if worker.stage_free.len() > 1
            || worker.slowdown != 1.0
            || rank.engine.lengths().reserving > 0
        {
            return None;
        }
        // An eviction has a time that matters if its event is delayed, or if it starts a copy.
        let may_evict = routers[worker.pool].hears_at_once()
            && !self.storage.as_ref().is_some_and(Storage::offloads_on_eviction);
        let unannounced = rank.engine.kv_events();
        if !may_evict && !unannounced.is_empty() {
            return None;
        }
        cruise.evicts.clear();
        let mut evicts = |strand: Strand| {
            if !strand.is_private() && !cruise.evicts.contains(&strand) {
                cruise.evicts.push(strand);
            }
        };
        unannounced.iter().for_each(|event| evicts(event.span().strand));
        let passes = rank.engine.plain_passes(blocked, may_evict.then_some(&mut evicts));
        let passes = passes.min(shape.beyond.next_in.unwrap_or(u32::MAX));
        if passes < FEWEST_PASSES {
            return None;
        }
        self.groups[worker.group].timing.following_decodes(shape, passes, &mut cruise.lengths);
        for &strand in &cruise.evicts {
            self.cruises.evictors.entry(strand).or_default().push(id);
        }
        cruise.planned = true;
        self.cruises.count += 1;
        Some(passes)
    }

    /// Applies a worker's planned passes that ended before now, and forms those now in flight.
    pub(super) fn catch_up(&mut self, id: u32, cx: &mut Context) {
        let (worker, now) = (&mut self.workers[id as usize], cx.out.now);
        let lags = |&end: &Nanos| worker.cruise.planned && end < now;
        let start = worker.cruise.unformed_since.take();
        let Some(start) = start.or(worker.next_end().filter(lags)) else { return };
        let Progress { ended, time, longest } = worker.cruise.advance(now.saturating_sub(start));
        let end = start + time;
        worker.cruise.progress = Progress::default();
        // The passes that will be in flight are formed one by one, and the rest skipped.
        let skipped = ended - ended.min(worker.depth - 1);
        for round in 0..=ended - skipped {
            let worker = &mut self.workers[id as usize];
            cx.out.now = worker.next_end().unwrap_or(start);
            if !worker.in_flight.is_empty() {
                worker.settle_pass(&mut self.result, &mut self.storage, cx);
            }
            if round == 0 && skipped > 0 {
                let tail = worker.cruise.lengths[skipped..ended].iter().sum::<Nanos>();
                worker.skip_passes(skipped, (end - tail, longest), cx);
                worker.announce_kv(&mut self.storage, cx);
                self.passes += skipped as u64;
            }
            self.form_pass(id, cx);
        }
        self.workers[id as usize].cruise.lengths.drain(..=ended);
        cx.out.now = now;
    }

    /// Brings a worker wholly up to the present, before something about it changes.
    pub(super) fn interrupt(&mut self, id: u32, cx: &mut Context) {
        self.workers[id as usize].charge_stall(cx.out.now, cx.requests);
        if self.workers[id as usize].cruise.planned {
            self.end_cruise(id, cx);
            if self.workers[id as usize].next_end() == Some(cx.out.now) {
                self.end_pass(id, cx);
            }
        }
    }

    /// Goes back to being woken at the end of each pass.
    pub fn end_cruise(&mut self, id: u32, cx: &mut Context) {
        self.catch_up(id, cx);
        self.cruises.forget(&mut self.workers[id as usize]);
        self.set_wake(id, 0);
    }
}

impl Worker {
    /// How many passes it would form, if it were caught up to `now`.
    pub(super) fn passes_behind(&mut self, now: Nanos) -> u32 {
        let lags = |&end: &Nanos| self.cruise.planned && end < now;
        let start = self.cruise.unformed_since.or(self.next_end().filter(lags));
        start.map_or(0, |start| 1 + self.cruise.advance(now.saturating_sub(start)).ended as u32)
    }

    /// Takes its next `passes` in bulk, which moves the clock to `end`. One has just been settled.
    /// `longest` may be of a pass that the same batch is about to end.
    fn skip_passes(&mut self, passes: usize, (end, longest): (Nanos, Nanos), cx: &mut Context) {
        let (rank, lengths) = (&mut self.ranks[0], &self.cruise.lengths);
        let time = end - std::mem::replace(&mut cx.out.now, end);
        rank.engine.skip_passes(passes as u32, [end - time + lengths[0], end], longest);
        let QueueLengths { running: requests, waiting, .. } = rank.engine.lengths();
        if waiting > 0 {
            let newest = &self.in_flight.back().unwrap_or(&self.settled)[0].0;
            cx.requests.charge_waits(rank.place, newest, time);
        }
        self.counters.add_plain_passes(passes as u64, requests.into(), time);
        cx.out.emit(Event::TokenGaps { gaps: &lengths[..passes], requests });
        // A pass still in flight now stands for the one that many later.
        if let Some((pass, _)) = self.in_flight.front_mut().map(|formed| &mut formed[0]) {
            (pass.starts, pass.ends) = (end, end + lengths[passes]);
            (pass.number, self.stage_free[0]) = (pass.number + passes as u64, pass.ends);
        }
    }
}
