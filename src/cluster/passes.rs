//! Starting and ending passes, and passing on what the engines decide.

use super::flight::charge_waits;
use super::worker::Worker;
use super::{Out, Simulation};
use crate::base::time::{Nanos, round_nanos};
use crate::event::{Event, Stage, WorkerState};
use crate::kv::Finished;
use crate::router::Place;
use crate::timing::{PassShape, Timing};
use crate::workload::RequestId;

impl Simulation {
    /// Something changed on a worker, so it may have something to do.
    pub(super) fn rouse(&mut self, id: u32, out: &mut Out<'_>) {
        let worker = &self.workers[id as usize];
        if worker.ranks.iter().any(|rank| !rank.reserving.is_empty()) {
            self.agenda.reserving.insert(id);
        }
        if worker.wake.is_some() {
            return;
        }
        if worker.has_work() {
            self.agenda.starting.insert(id);
            return self.announce_kv(id, self.now, out);
        }
        let drained = worker.state == WorkerState::Draining && worker.in_flight() == 0;
        self.workers[id as usize].stalled_since = None;
        self.announce_kv(id, self.now, out);
        if drained {
            self.shut_down(id, WorkerState::Removed, out);
        }
    }

    /// Returns whether there was anything to run.
    pub(super) fn start_pass(&mut self, id: u32, out: &mut Out<'_>) -> bool {
        if self.workers[id as usize].wake.is_some() || !self.form_pass(id, self.now, out) {
            return false;
        }
        let cruise = if out.shortcuts { self.plan_cruise(id) } else { 0 };
        self.set_wake(id, self.workers[id as usize].pass_ends.saturating_add(cruise));
        true
    }

    pub(super) fn end_pass(&mut self, id: u32, out: &mut Out<'_>) {
        self.catch_up(id, out);
        self.drop_cruise(id);
        self.workers[id as usize].wake = None;
        self.finish_pass(id, self.now, out);
        self.rouse(id, out);
    }

    pub(super) fn set_wake(&mut self, id: u32, time: Nanos) {
        self.workers[id as usize].wake = Some(time);
        self.agenda.wakes.push((time, id));
    }

    /// Has every rank form a pass at time `at`. If all are empty, none starts.
    pub(super) fn form_pass(&mut self, id: u32, at: Nanos, out: &mut Out<'_>) -> bool {
        self.settle_stall(id);
        for index in 0..self.workers[id as usize].ranks.len() {
            let rank = &mut self.workers[id as usize].ranks[index];
            let mut tiers = rank.tiers(&mut self.storage, at);
            rank.engine.form_pass(&mut rank.pass, &mut tiers);
            let place = rank.place;
            self.note_decisions(place, at, out);
        }
        let worker = &mut self.workers[id as usize];
        if worker.ranks.iter().all(|rank| rank.pass.scheduled.is_empty()) {
            worker.stalled_since = Some(at);
            // A preemption ends admission for the pass, but may have made room for the next.
            if worker.ranks.iter().any(|rank| !rank.pass.preempted.is_empty()) {
                self.agenda.starting.insert(id);
            }
            self.announce_kv(id, at, out);
            return false;
        }
        worker.stalled_since = None;
        let timing = &self.groups[worker.group].timing;
        let length = time_pass(worker, timing);
        (worker.pass_started, worker.pass_ends) = (at, at.saturating_add(length));
        worker.counters.passes += 1;
        self.passes += 1;
        for rank in &mut worker.ranks {
            worker.counters.prefill_tokens += rank.pass.shape.prefill_tokens;
            charge_waits(&mut rank.clocks, &rank.pass, length, &mut self.flights);
            if !rank.pass.scheduled.is_empty() {
                self.tally.extrapolated |= timing.extrapolates(&rank.pass.shape);
                if out.needs.every_pass {
                    out.emit(at, Event::PassStarted { place: rank.place, pass: &rank.pass });
                }
            }
        }
        self.announce_hosts(id, at, out);
        true
    }

    /// Applies the pass in progress, which ends at time `at`.
    pub(super) fn finish_pass(&mut self, id: u32, at: Nanos, out: &mut Out<'_>) {
        let mut result = std::mem::take(&mut self.result);
        let worker = &mut self.workers[id as usize];
        worker.counters.busy += at - worker.pass_started;
        for index in 0..worker.ranks.len() {
            let worker = &mut self.workers[id as usize];
            let rank = &mut worker.ranks[index];
            if rank.pass.scheduled.is_empty() {
                continue;
            }
            let mut tiers = rank.tiers(&mut self.storage, at);
            rank.engine.finish_pass(at, &mut result, &mut tiers);
            worker.counters.output_tokens += result.tokens;
            worker.counters.decode_tokens += result.decode_tokens;
            worker.counters.decode_steps += u64::from(rank.pass.shape.decode_requests);
            let place = rank.place;
            if out.needs.every_pass {
                out.emit(at, Event::PassEnded { place, pass: &rank.pass });
            }
            self.note_result(place, at, &result, out);
        }
        self.result = result;
    }

    pub(super) fn end_tier_transfer(&mut self, out: &mut Out<'_>) {
        let finished = self.storage.as_mut().and_then(|storage| storage.finish_next(self.now));
        let Some((host, finished)) = finished else { return };
        let place = self.host_places[host.0];
        self.announce_hosts(place.worker, self.now, out);
        match finished {
            Finished::Load(id) => self.unpark(id, place, None, out),
            Finished::Offload { gpu_blocks } => {
                self.interrupt(place.worker, out);
                let worker = &mut self.workers[place.worker as usize];
                worker.ranks[place.rank as usize].engine.end_offload(gpu_blocks);
                self.rouse(place.worker, out);
            }
            Finished::Background => {}
        }
    }

    /// A parked request's KV has arrived, and it joins the front of the queue.
    pub(super) fn unpark(
        &mut self,
        id: RequestId,
        place: Place,
        admitted_as: Option<Stage>,
        out: &mut Out<'_>,
    ) {
        self.interrupt(place.worker, out);
        self.workers[place.worker as usize].ranks[place.rank as usize].engine.unpark(self.now, id);
        if let Some(flight) = self.flights.get_mut(&id) {
            flight.admitted_as = admitted_as.unwrap_or(flight.admitted_as);
            let preempted = flight.admitted_as == Stage::Recompute;
            let stage = if preempted { Stage::Preempted } else { Stage::Waiting };
            flight.enter(self.now, (stage, Some(place)), &self.workers, out);
        }
        self.rouse(place.worker, out);
    }

    /// Charges the time that a worker has stood still to what its requests were waiting for.
    pub(super) fn settle_stall(&mut self, id: u32) {
        let worker = &mut self.workers[id as usize];
        let Some(since) = &mut worker.stalled_since else { return };
        let length = self.now - std::mem::replace(since, self.now);
        for rank in &mut worker.ranks {
            charge_waits(&mut rank.clocks, &rank.pass, length, &mut self.flights);
        }
    }
}

/// The length of a worker's pass, which is that of its slowest rank. Moves the ranks' clocks.
fn time_pass(worker: &mut Worker, timing: &Timing) -> Nanos {
    let mut longest = 0;
    for rank in &mut worker.ranks {
        let shape = &rank.pass.shape;
        rank.own_length = if rank.pass.scheduled.is_empty() { 0 } else { timing.pass(shape) };
        longest = longest.max(rank.own_length);
        if shape.prefill_requests > 0 {
            let PassShape { decode_requests, decode_context, draft_tokens, .. } = *shape;
            let alone =
                PassShape { decode_requests, decode_context, draft_tokens, ..PassShape::default() };
            let decoding = if decode_requests > 0 { timing.pass(&alone) } else { 0 };
            rank.clocks.slowed_by_prefill += rank.own_length.saturating_sub(decoding);
        }
    }
    let slowed = || round_nanos(longest as f64 * worker.slowdown).max(1);
    let length = if worker.slowdown == 1.0 { longest } else { slowed() };
    for rank in &mut worker.ranks {
        rank.clocks.rank_wait += longest - rank.own_length;
        rank.clocks.slow_worker += length.saturating_sub(longest);
    }
    length
}
