//! A request's way from its arrival to a worker, and out of one.

use super::requests::{Flight, Handoff, Leg, Timer};
use super::{Context, DECODE, Fleet, Group, PREFILL, Pool, Requests, pool_of};
use crate::engine::{Sequence, TooLarge};
use crate::event::{Event, Fact, Failure, Outcome, Rejection, Role, Stage, WorkerState};
use crate::kv::Storage;
use crate::router::{Place, Query, Router, Seat};
use crate::scenario::{EngineKind, FailurePolicy};
use crate::workload::RequestId;

const DEFAULT_MAX_RETRIES: u32 = 3;

impl Group {
    /// The output that a request will have when it leaves these workers, or why it cannot run.
    fn fit(&self, flight: &Flight) -> Result<u32, TooLarge> {
        let (prompt, generated) = (flight.spec.input_length, flight.record.output_length);
        if self.role != Role::Decode {
            self.config.can_prefill(prompt)?;
        }
        let wanted = if self.role == Role::Prefill { 0 } else { flight.spec.output_length };
        let output = self.config.fit(prompt, wanted)?;
        // A retried request brings its output along, which may be more than these would allow.
        if generated > 0 && generated >= output {
            self.config.fit(prompt + generated, 0)?;
        }
        Ok(output)
    }
}

pub fn fire(timer: Timer, fleet: &mut Fleet, cx: &mut Context) {
    match timer {
        Timer::TransferDone(id, retries) => {
            let Some(to) = cx.requests.end_transfer(id, retries) else { return };
            let now = cx.out.now;
            leave_pool(id, PREFILL, fleet, cx);
            fleet.change(to, cx, |engine, _| engine.unpark(now, id));
            cx.requests.note_unparked(id, to, &mut cx.out);
        }
        Timer::LinkServed(worker) => cx.requests.serve_link(worker, cx.out.now),
        Timer::ReachRouter(id) => launch(id, fleet, cx),
        Timer::Cancel(id) => end(id, Outcome::Failed(Failure::Cancelled), fleet, cx),
        Timer::TimeOut(id) => end(id, Outcome::Failed(Failure::TimedOut), fleet, cx),
    }
}

/// Sends a request to its first pool. SGLang secures the destination first.
pub fn launch(id: RequestId, fleet: &mut Fleet, cx: &mut Context) {
    let Some(flight) = cx.requests.get_mut(id) else { return };
    let mut pool = PREFILL;
    if cx.routers.len() > 1 && flight.spec.output_length > 0 {
        flight.handoff = Some(Handoff::default());
        if let Some(why) = fleet.groups.iter().find_map(|group| group.fit(flight).err()) {
            return end(id, Outcome::Rejected(Rejection::NeverFits(why)), fleet, cx);
        }
        if let Some(place) = place_for_local_prefill(id, fleet, cx) {
            return dispatch(id, place, fleet, cx);
        }
        if fleet.groups[DECODE].config.kind == EngineKind::Sglang {
            pool = DECODE;
        }
    }
    route((id, pool), true, fleet, cx);
}

/// Conditional disaggregation: the decode rank that will compute the prompt too, if there is one.
fn place_for_local_prefill(id: RequestId, fleet: &mut Fleet, cx: &mut Context) -> Option<Place> {
    if !cx.routers[DECODE].may_prefill() {
        return None;
    }
    fleet.reveal_evictions(id, cx);
    let flight = cx.requests.get_mut(id).filter(|flight| flight.spec.worker.is_none())?;
    fleet.groups[DECODE].config.can_prefill(flight.spec.input_length).ok()?;
    let disk = fleet.storage().and_then(Storage::disk);
    let query = Query { now: cx.out.now, id, spec: &flight.spec, eligible: None, disk };
    let (decision, booking) =
        cx.routers[DECODE].place_if_cached(&query, cx.out.needs.candidates)?;
    let place = decision.chosen.place;
    (flight.handoff, flight.record.prefill_place) = (None, None);
    flight.legs[DECODE] = Some(Leg { place, booking });
    cx.out.emit(Event::Routed { request: id, role: Role::Decode, decision: &decision });
    Some(place)
}

/// `may_queue` is false for one that has just left the router's queue.
pub fn route((id, pool): (RequestId, Pool), may_queue: bool, fleet: &mut Fleet, cx: &mut Context) {
    fleet.reveal_evictions(id, cx);
    match choose_place(id, pool, may_queue, fleet, cx) {
        Ok(Some(place)) => dispatch(id, place, fleet, cx),
        Ok(None) => {}
        Err(outcome) => end(id, outcome, fleet, cx),
    }
}

/// Ends a request early, wherever it is. One that has ended already is left alone.
pub fn end(id: RequestId, outcome: Outcome, fleet: &mut Fleet, cx: &mut Context) {
    withdraw(id, fleet, cx);
    cx.requests.end(id, outcome, cx.routers, &mut cx.out);
}

/// The same for a client that leaves before the passes of this instant end.
pub fn abort(id: RequestId, fleet: &mut Fleet, cx: &mut Context) {
    let legs = cx.requests.get(id).map(|flight| flight.legs).unwrap_or_default();
    legs.into_iter().flatten().for_each(|leg| fleet.end_cruise(leg.place.worker, cx));
    end(id, Outcome::Failed(Failure::Cancelled), fleet, cx);
}

/// A worker dies, and its requests are retried or failed.
pub fn fail_worker(worker: u32, fleet: &mut Fleet, cx: &mut Context) {
    let most_retries = match cx.requests.faults.on_worker_failure {
        FailurePolicy::Retry => cx.requests.faults.max_retries.unwrap_or(DEFAULT_MAX_RETRIES),
        FailurePolicy::Fail => 0,
    };
    for request in fleet.fail(worker, cx, withdraw) {
        let Some(flight) = cx.requests.get_mut(request) else { continue };
        if flight.record.retries >= most_retries {
            end(request, Outcome::Failed(Failure::WorkerLost { worker }), fleet, cx);
            continue;
        }
        flight.record.retries += 1;
        cx.requests.tally.retries += 1;
        cx.out.emit(Event::Fact(Fact::Retried { request, worker }));
        cx.requests.enter(request, (Stage::Retry, None), &mut cx.out);
        cx.requests.timers.push(cx.out.now, Timer::ReachRouter(request));
    }
    cx.requests.reconsider_stranded();
}

pub fn at_router(requests: &Requests, routers: &[Router]) -> usize {
    routers.iter().map(Router::queued).sum::<usize>() + requests.stranded.len()
}

/// Takes a request out of every queue and engine, and keeps it in flight.
fn withdraw(id: RequestId, fleet: &mut Fleet, cx: &mut Context) {
    leave_pool(id, PREFILL, fleet, cx);
    leave_pool(id, DECODE, fleet, cx);
    cx.requests.abandon_handoff(id, cx.out.now);
    let Some(flight) = cx.requests.get_mut(id) else { return };
    if let Some((pool, ticket)) = flight.ticket.take() {
        cx.routers[pool].dequeue(cx.out.now, id, ticket);
    }
    cx.requests.stranded.remove(id);
    let unrouted = &mut cx.requests.unrouted;
    unrouted.iter().position(|&(other, _)| other == id).map(|index| unrouted.remove(index));
}

fn leave_pool(id: RequestId, pool: Pool, fleet: &mut Fleet, cx: &mut Context) {
    let leg = cx.requests.get_mut(id).and_then(|flight| flight.legs[pool].take());
    let Some(Leg { place, booking }) = leg else { return };
    let output = fleet.change(place, cx, |engine, tiers| engine.remove(id, tiers));
    if let Some(flight) = cx.requests.get_mut(id) {
        flight.note_output(output.unwrap_or_default());
        cx.routers[pool].free(booking, &flight.spec);
    }
}

/// Nothing, if it has to wait at the router.
fn choose_place(
    id: RequestId,
    pool: Pool,
    may_queue: bool,
    fleet: &Fleet,
    cx: &mut Context,
) -> Result<Option<Place>, Outcome> {
    let full = cx.requests.faults.max_queue.filter(|_| pool == PREFILL);
    let shed_if_full = |length: usize| match full.filter(|&limit| length >= limit as usize) {
        Some(limit) => Err(Outcome::Rejected(Rejection::Shed { limit })),
        None => Ok(()),
    };
    let at_router = at_router(cx.requests, cx.routers);
    let Some(flight) = cx.requests.get_mut(id) else { return Ok(None) };
    let pinned = pinned_worker(flight, pool, fleet)?;
    flight.ticket = None;
    let fits_all = check_fit(&fleet.groups, pool, pinned.map(|(_, group)| group), flight)?;
    let has_rank =
        |rank: &u32| pinned.is_some_and(|(_, at)| *rank < fleet.groups[at].config.dp_size);
    let rank = flight.spec.rank.filter(has_rank);
    let eligible = |seat: &Seat| {
        pinned.is_none_or(|(worker, _)| seat.place.worker == worker)
            && rank.is_none_or(|rank| seat.place.rank == rank)
            && fleet.groups[seat.group].fit(flight).is_ok()
    };
    let query = Query {
        now: cx.out.now,
        id,
        spec: &flight.spec,
        eligible: if fits_all && pinned.is_none() { None } else { Some(&eligible) },
        disk: fleet.storage().and_then(Storage::disk),
    };
    let router = &mut cx.routers[pool];
    if pool == PREFILL && may_queue && pinned.is_none() && router.sheds(&query) {
        return Err(Outcome::Rejected(Rejection::Saturated));
    }
    let stage = if may_queue && pinned.is_none() && router.is_holding() {
        shed_if_full(at_router)?;
        flight.ticket = Some((pool, router.enqueue(&query)));
        Stage::RouterQueue
    } else if let Some((decision, booking)) = router.place(&query, cx.out.needs.candidates) {
        let place = decision.chosen.place;
        flight.legs[pool] = Some(Leg { place, booking });
        shed_if_full(fleet.rank(place).engine.lengths().waiting as usize)?;
        let role = fleet.group_of(place).role;
        cx.out.emit(Event::Routed { request: id, role, decision: &decision });
        return Ok(Some(place));
    } else {
        shed_if_full(at_router)?;
        cx.requests.stranded.push(id, pool);
        Stage::NoWorker
    };
    cx.requests.enter(id, (stage, None), &mut cx.out);
    cx.requests.tally.max_at_router = cx.requests.tally.max_at_router.max(at_router as u64 + 1);
    Ok(None)
}

/// The worker of this pool that a request must go to, with its group.
fn pinned_worker(
    flight: &Flight,
    pool: Pool,
    fleet: &Fleet,
) -> Result<Option<(u32, usize)>, Outcome> {
    let Some(id) = flight.spec.worker else { return Ok(None) };
    match fleet.workers().get(id as usize) {
        Some(worker) if worker.pool != pool => Ok(None),
        Some(worker) if worker.is_wanted() => Ok(Some((id, worker.group))),
        Some(worker) if worker.state == WorkerState::Failed => {
            Err(Outcome::Failed(Failure::WorkerLost { worker: id }))
        }
        _ => Err(Outcome::Failed(Failure::NoSuchWorker { worker: id })),
    }
}

/// Hands a request to the rank that it was just placed on.
fn dispatch(id: RequestId, place: Place, fleet: &mut Fleet, cx: &mut Context) {
    let Some(flight) = cx.requests.get_mut(id) else { return };
    let (group, now) = (fleet.group_of(place), cx.out.now);
    let output = group.fit(flight).unwrap_or(0);
    let sequence =
        Sequence::new((id, &flight.spec), flight.order, (output, flight.output()), &group.config);
    match group.role {
        Role::Prefill => flight.record.prefill_place = Some(place),
        _ => flight.record.place = Some(place),
    }
    let stage = if group.role == Role::Decode && flight.handoff.is_some() {
        fleet.change(place, cx, |engine, _| engine.await_handoff(sequence));
        Stage::Reserving
    } else {
        let sequence = if flight.handoff.is_some() { sequence.for_handoff() } else { sequence };
        flight.admitted_as = Stage::Prefill;
        fleet.change(place, cx, |engine, _| engine.enqueue(now, sequence));
        Stage::Waiting
    };
    fleet.count_routed(place.worker);
    cx.requests.enter(id, (stage, Some(place)), &mut cx.out);
}

/// Whether every group of the pool (or the one named) can run a request. An error if none can.
fn check_fit(
    groups: &[Group],
    pool: Pool,
    only: Option<usize>,
    flight: &Flight,
) -> Result<bool, Outcome> {
    let groups = only.map_or(groups, |index| &groups[index..=index]);
    let mut fits = groups.iter().filter(|it| pool_of(it.role) == pool).map(|it| it.fit(flight));
    let Some(why) = fits.clone().find_map(Result::err) else { return Ok(true) };
    if fits.any(|fit| fit.is_ok()) {
        Ok(false)
    } else {
        Err(Outcome::Rejected(Rejection::NeverFits(why)))
    }
}
