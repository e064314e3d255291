//! A request's way from its arrival to a worker, and its end.

use super::agenda::Timer;
use super::flight::{Flight, Handoff, Leg};
use super::{DECODE, Group, Out, PREFILL, Pool, Simulation, pool_of};
use crate::base::random;
use crate::engine::{Misfit, Sequence};
use crate::event::{Event, Failure, Outcome, Rejection, Role, Stage, WorkerState};
use crate::kv::Storage;
use crate::router::{Query, Router, Seat};
use crate::scenario::EngineKind;
use crate::workload::RequestId;

impl Group {
    /// The output that a request will have when it leaves these workers, or why it cannot run.
    fn fit(&self, flight: &Flight) -> Result<u32, Misfit> {
        let (prompt, generated) = (flight.spec.input_length, flight.record.output_length);
        if self.role != Role::Decode {
            self.limits.can_prefill(prompt)?;
        }
        let wanted = if self.role == Role::Prefill { 0 } else { flight.spec.output_length };
        let output = self.limits.fit(prompt, wanted)?;
        // A retried request brings its output along, which may be more than these would allow.
        if generated > 0 && generated >= output {
            self.limits.fit(prompt + generated, 0)?;
        }
        Ok(output)
    }
}

impl Simulation {
    pub(super) fn arrive(&mut self, out: &mut Out<'_>) {
        let Some((id, spec)) = self.source.take(self.now) else { return };
        out.emit(self.now, Event::Arrived { request: id, spec: &spec });
        let cancels = self.faults.cancel.as_ref().filter(|cancel| {
            let client = self.bursts.number_in_kind(id);
            let draw = random::derive(self.setup.scenario.seed, "cancel", client) as u32;
            f64::from(draw) < cancel.share * (f64::from(u32::MAX) + 1.0)
        });
        let deadlines = [
            (spec.cancel_after, Timer::Cancel(id)),
            (cancels.map(|cancel| cancel.after.0), Timer::Cancel(id)),
            (self.faults.timeout.map(|timeout| timeout.0), Timer::TimeOut(id)),
        ];
        for (delay, timer) in deadlines {
            if let Some(delay) = delay {
                self.agenda.timers.push((self.after(delay), timer));
            }
        }
        self.flights.insert(id, Box::new(Flight::new(self.now, id, spec, self.tally.arrived)));
        self.tally.arrived += 1;
        self.tally.max_in_flight = self.tally.max_in_flight.max(self.flights.len() as u64);
        match self.setup.request_overhead {
            0 => self.launch(id, out),
            overhead => {
                out.emit(self.now, Event::Entered { request: id, stage: Stage::Frontend });
                self.agenda.timers.push((self.after(overhead), Timer::ReachRouter(id)));
            }
        }
    }

    /// Sends a request to its first pool. SGLang secures the destination first.
    pub(super) fn launch(&mut self, id: RequestId, out: &mut Out<'_>) {
        let disaggregated = self.is_disaggregated();
        let Some(flight) = self.flights.get_mut(&id) else { return };
        let mut pool = PREFILL;
        if disaggregated && flight.spec.output_length > 0 {
            flight.handoff = Some(Handoff::default());
            if let Some(misfit) = self.groups.iter().find_map(|group| group.fit(flight).err()) {
                return self.end(id, Outcome::Rejected(Rejection::NeverFits(misfit)), out);
            }
            if self.groups[DECODE].limits.kind == EngineKind::Sglang {
                pool = DECODE;
            }
        }
        self.route(id, pool, out);
    }

    pub(super) fn route(&mut self, id: RequestId, pool: Pool, out: &mut Out<'_>) {
        if let Err(outcome) = self.try_to_route(id, pool, true, out) {
            self.end(id, outcome, out);
        }
    }

    pub(super) fn release_from_router(&mut self, pool: Pool, out: &mut Out<'_>) {
        let Some(id) = self.routers[pool].release() else { return };
        if let Err(outcome) = self.try_to_route(id, pool, false, out) {
            self.end(id, outcome, out);
        }
    }

    /// Ends a request, wherever it is. One that has ended already is left alone.
    pub(super) fn end(&mut self, id: RequestId, outcome: Outcome, out: &mut Out<'_>) {
        if outcome != Outcome::Completed {
            self.withdraw(id, out);
        }
        let Some(mut flight) = self.flights.remove(&id) else { return };
        flight.settle(self.now, &self.workers);
        for (router, leg) in self.routers.iter_mut().zip(flight.legs) {
            leg.iter().for_each(|leg| router.free(leg.booking, &flight.spec));
        }
        *match outcome {
            Outcome::Completed | Outcome::InFlight => &mut self.tally.completed,
            Outcome::Rejected(_) => &mut self.tally.rejected,
            Outcome::Failed(_) => &mut self.tally.failed,
        } += 1;
        flight.record.outcome = outcome;
        out.emit(self.now, Event::Ended(&flight.record));
        self.source.ended(self.now, id);
    }

    /// Takes a request out of every queue and engine, and keeps it in flight.
    pub(super) fn withdraw(&mut self, id: RequestId, out: &mut Out<'_>) {
        self.leave_pool(id, PREFILL, out);
        self.leave_pool(id, DECODE, out);
        let Some(flight) = self.flights.get_mut(&id) else { return };
        flight.handoff = None;
        if let Some((pool, ticket)) = flight.ticket.take() {
            self.routers[pool].dequeue(ticket);
        }
        for list in [&mut self.unrouted, &mut self.stranded] {
            list.iter().position(|&(other, _)| other == id).map(|index| list.remove(index));
        }
    }

    pub(super) fn leave_pool(&mut self, id: RequestId, pool: Pool, out: &mut Out<'_>) {
        let leg = self.flights.get_mut(&id).and_then(|flight| flight.legs[pool].take());
        let Some(Leg { place, booking }) = leg else { return };
        self.interrupt(place.worker, out);
        let rank = &mut self.workers[place.worker as usize].ranks[place.rank as usize];
        let mut tiers = rank.tiers(&mut self.storage, self.now);
        let progress = rank.engine.remove(id, &mut tiers);
        rank.reserving.retain(|sequence| sequence.id != id);
        if let Some(flight) = self.flights.get_mut(&id) {
            flight.note_progress(progress.unwrap_or_default());
            self.routers[pool].free(booking, &flight.spec);
        }
        self.rouse(place.worker, out);
    }

    pub(super) fn at_router(&self) -> usize {
        self.routers.iter().map(Router::queued).sum::<usize>() + self.stranded.len()
    }

    fn try_to_route(
        &mut self,
        id: RequestId,
        pool: Pool,
        may_queue: bool,
        out: &mut Out<'_>,
    ) -> Result<(), Outcome> {
        self.reveal_evictions(id, out);
        let full = self.faults.max_queue.filter(|_| pool == PREFILL);
        let shed_if_full = |length: usize| match full.filter(|&limit| length >= limit as usize) {
            Some(limit) => Err(Outcome::Rejected(Rejection::Shed { limit })),
            None => Ok(()),
        };
        let (at_router, pinned) = (self.at_router(), self.pinned_worker(id, pool)?);
        let Some(flight) = self.flights.get_mut(&id) else { return Ok(()) };
        flight.ticket = None;
        let fits_all = check_fit(&self.groups, pool, pinned.map(|(_, group)| group), flight)?;
        let eligible = |seat: &Seat| {
            pinned.is_none_or(|(worker, _)| seat.place.worker == worker)
                && self.groups[seat.group].fit(flight).is_ok()
        };
        let query = Query {
            now: self.now,
            spec: &flight.spec,
            eligible: if fits_all && pinned.is_none() { None } else { Some(&eligible) },
            disk: self.storage.as_ref().and_then(Storage::disk),
        };
        let router = &mut self.routers[pool];
        let stage = if may_queue && pinned.is_none() && router.is_holding() {
            shed_if_full(at_router)?;
            flight.ticket = Some((pool, router.enqueue(id, &query)));
            Stage::RouterQueue
        } else if let Some((decision, booking)) = router.place(&query, out.needs.candidates) {
            let place = decision.chosen.place;
            flight.legs[pool] = Some(Leg { place, booking });
            let worker = &self.workers[place.worker as usize];
            shed_if_full(worker.ranks[place.rank as usize].engine.census().waiting as usize)?;
            let role = self.groups[worker.group].role;
            out.emit(self.now, Event::Routed { request: id, role, decision: &decision });
            self.dispatch(id, pool, out);
            return Ok(());
        } else {
            shed_if_full(at_router)?;
            self.stranded.push_back((id, pool));
            Stage::NoWorker
        };
        flight.enter(self.now, (stage, None), &self.workers, out);
        self.tally.max_at_router = self.tally.max_at_router.max(at_router as u64 + 1);
        Ok(())
    }

    /// The worker of this pool that a request must go to, with its group.
    fn pinned_worker(&self, id: RequestId, pool: Pool) -> Result<Option<(u32, usize)>, Outcome> {
        let Some(id) = self.flights.get(&id).and_then(|flight| flight.spec.worker) else {
            return Ok(None);
        };
        match self.workers.get(id as usize) {
            Some(worker) if worker.pool != pool => Ok(None),
            Some(worker) if worker.is_wanted() => Ok(Some((id, worker.group))),
            Some(worker) if worker.state == WorkerState::Failed => {
                Err(Outcome::Failed(Failure::WorkerLost { worker: id }))
            }
            _ => Err(Outcome::Failed(Failure::NoSuchWorker { worker: id })),
        }
    }

    /// Hands a request to the rank that it was just placed on.
    fn dispatch(&mut self, id: RequestId, pool: Pool, out: &mut Out<'_>) {
        let Some(Leg { place, .. }) = self.flights.get(&id).and_then(|f| f.legs[pool]) else {
            return;
        };
        self.interrupt(place.worker, out);
        let Some(flight) = self.flights.get_mut(&id) else { return };
        let worker = &mut self.workers[place.worker as usize];
        let (group, spec) = (&self.groups[worker.group], &flight.spec);
        let lengths = (spec.input_length, group.fit(flight).unwrap_or(0));
        let order = (spec.priority, flight.order);
        let sequence = Sequence::new(id, spec.path.clone(), lengths, order, flight.progress());
        match group.role {
            Role::Prefill => flight.record.prefill_place = Some(place),
            _ => flight.record.place = Some(place),
        }
        worker.counters.routed += 1;
        let rank = &mut worker.ranks[place.rank as usize];
        let stage = if pool == DECODE {
            rank.reserving.push_back(sequence);
            Stage::Reserving
        } else {
            let hands_off = flight.handoff.is_some();
            rank.engine
                .enqueue(self.now, if hands_off { sequence.for_handoff() } else { sequence });
            flight.admitted_as = Stage::Prefill;
            Stage::Waiting
        };
        flight.enter(self.now, (stage, Some(place)), &self.workers, out);
        self.rouse(place.worker, out);
    }
}

/// Whether every group of the pool (or the one named) can run a request. An error if none can.
fn check_fit(
    groups: &[Group],
    pool: Pool,
    only: Option<usize>,
    flight: &Flight,
) -> Result<bool, Outcome> {
    let groups = only.map_or(groups, |index| &groups[index..=index]);
    let (mut fits_any, mut misfit) = (false, None);
    for group in groups.iter().filter(|group| pool_of(group.role) == pool) {
        match group.fit(flight) {
            Ok(_) => fits_any = true,
            Err(why) => misfit = misfit.or(Some(why)),
        }
    }
    match misfit {
        Some(why) if !fits_any => Err(Outcome::Rejected(Rejection::NeverFits(why))),
        _ => Ok(misfit.is_none()),
    }
}
