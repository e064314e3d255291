//! The shortcut that takes plain decode passes in bulk.
//!
//! When a batch only decodes, the lengths of its next passes are known, up to the one in which a
//! request finishes or the scheduler has something to decide. The worker then *cruises*: it is
//! woken only at the end of those passes, and its state lags until then. Whoever needs the true
//! state first calls [`Simulation::catch_up`], and whoever changes it [`Simulation::interrupt`].
//!
//! A lagging worker affects the rest of the cluster in one way only: the router has not heard of
//! its evictions. So it lists the strands that it will evict from, and is caught up before a
//! request on one of them is routed.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::flight::charge_waits;
use super::{Out, Simulation};
use crate::base::time::Nanos;
use crate::event::Event;
use crate::kv::Storage;
use crate::workload::{RequestId, Strand};

/// With fewer there is no whole pass to skip.
const FEWEST_PASSES: u32 = 2;

#[derive(Clone, Debug, Default)]
pub struct Cruise {
    planned: bool,
    /// The passes after the one in progress.
    lengths: Vec<Nanos>,
    threatened: SmallVec<[Strand; 4]>,
}

impl Cruise {
    pub fn size_in_bytes(&self) -> usize {
        self.lengths.len() * size_of::<Nanos>()
    }
}

/// The cruising workers that will evict from each strand.
pub type Threats = FxHashMap<Strand, SmallVec<[u32; 4]>>;

impl Simulation {
    /// Plans the passes after the one just formed. Returns their total length.
    pub(super) fn plan_cruise(&mut self, id: u32) -> Nanos {
        let worker = &mut self.workers[id as usize];
        let ([rank], cruise) = (&mut worker.ranks[..], &mut worker.cruise) else { return 0 };
        if worker.slowdown != 1.0
            || !rank.reserving.is_empty()
            || rank.pass.shape.prefill_requests > 0
        {
            return 0;
        }
        // An eviction has a time that matters if its event is delayed, or if it starts a copy.
        let may_evict = self.routers[worker.pool].hears_at_once()
            && !self.storage.as_ref().is_some_and(Storage::offloads_on_eviction);
        let unannounced = rank.engine.kv_events();
        if !may_evict && !unannounced.is_empty() {
            return 0;
        }
        cruise.threatened.clear();
        let mut threaten = |strand: Strand| {
            if !strand.is_private() && !cruise.threatened.contains(&strand) {
                cruise.threatened.push(strand);
            }
        };
        unannounced.iter().for_each(|event| threaten(event.span().strand));
        let passes = rank.engine.plain_passes(&rank.pass, may_evict.then_some(&mut threaten));
        if passes < FEWEST_PASSES {
            return 0;
        }
        let timing = &self.groups[worker.group].timing;
        timing.following_decodes(&rank.pass.shape, passes, &mut cruise.lengths);
        cruise
            .threatened
            .iter()
            .for_each(|&strand| self.threats.entry(strand).or_default().push(id));
        cruise.planned = true;
        self.cruising += 1;
        cruise.lengths.iter().sum()
    }

    /// Applies a worker's planned passes that ended before now, and forms the one in progress.
    pub(super) fn catch_up(&mut self, id: u32, out: &mut Out<'_>) {
        let worker = &self.workers[id as usize];
        let start = worker.pass_ends;
        if !worker.cruise.planned || start >= self.now {
            return;
        }
        self.finish_pass(id, start, out);
        let worker = &mut self.workers[id as usize];
        let (mut end, mut passes) = (start, 0);
        for length in &worker.cruise.lengths {
            if end.saturating_add(*length) >= self.now {
                break;
            }
            (end, passes) = (end + length, passes + 1);
        }
        if passes > 0 {
            let rank = &mut worker.ranks[0];
            rank.engine.skip_passes(passes as u32, end);
            charge_waits(&mut rank.clocks, &rank.pass, end - start, &mut self.flights);
            let requests = rank.pass.shape.decode_requests;
            let count = passes as u64 * u64::from(requests);
            worker.counters.add_plain_passes(passes as u64, count, end - start);
            self.passes += passes as u64;
            out.emit(end, Event::TokenGaps { gaps: &worker.cruise.lengths[..passes], requests });
        }
        worker.cruise.lengths.drain(..=passes);
        self.announce_kv(id, end, out);
        self.form_pass(id, end, out);
    }

    /// Brings a worker wholly up to the present, before something about it changes.
    pub(super) fn interrupt(&mut self, id: u32, out: &mut Out<'_>) {
        self.settle_stall(id);
        if self.workers[id as usize].cruise.planned {
            self.end_cruise(id, out);
            if self.workers[id as usize].pass_ends == self.now {
                self.end_pass(id, out);
            }
        }
    }

    /// Lets the router hear of every eviction so far that could change a request's overlap.
    pub(super) fn reveal_evictions(&mut self, id: RequestId, out: &mut Out<'_>) {
        let Some(flight) = self.flights.get(&id).filter(|_| !self.threats.is_empty()) else {
            return;
        };
        let mut lagging = SmallVec::<[u32; 8]>::new();
        for segment in flight.spec.path.segments() {
            lagging.extend(self.threats.get(&segment.strand).into_iter().flatten().copied());
        }
        for worker in lagging {
            self.catch_up(worker, out);
            if self.workers[worker as usize].pass_ends == self.now {
                self.interrupt(worker, out);
            }
        }
    }

    pub(super) fn catch_up_all(&mut self, out: &mut Out<'_>) {
        if self.cruising > 0 {
            (0..self.workers.len() as u32).for_each(|id| self.catch_up(id, out));
        }
    }

    pub(super) fn end_all_cruises(&mut self, out: &mut Out<'_>) {
        if self.cruising > 0 {
            (0..self.workers.len() as u32).for_each(|id| self.end_cruise(id, out));
        }
    }

    pub(super) fn drop_cruise(&mut self, id: u32) {
        let cruise = &mut self.workers[id as usize].cruise;
        if !std::mem::take(&mut cruise.planned) {
            return;
        }
        self.cruising -= 1;
        cruise.lengths.clear();
        for strand in cruise.threatened.drain(..) {
            if let Entry::Occupied(mut workers) = self.threats.entry(strand) {
                workers.get_mut().retain(|other| *other != id);
                if workers.get().is_empty() {
                    workers.remove();
                }
            }
        }
    }

    /// Goes back to being woken at the end of the pass in progress.
    fn end_cruise(&mut self, id: u32, out: &mut Out<'_>) {
        if self.workers[id as usize].cruise.planned {
            self.catch_up(id, out);
            self.drop_cruise(id);
            self.set_wake(id, self.workers[id as usize].pass_ends);
        }
    }
}
