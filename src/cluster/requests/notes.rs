//! What a rank's decisions and results mean for its requests, its counters and the observer.

use super::ledger::PassDelays;
use super::{Flight, Requests};
use crate::base::time::Nanos;
use crate::cluster::{Out, Pool, RequestStatus, WorkerCounters};
use crate::engine::{Blocked, Engine, Output, Pass, PassResult};
use crate::event::{Event, Fact, Outcome, Stage};
use crate::router::{Place, Router};
use crate::workload::RequestId;

impl Requests {
    pub fn add_worker(&mut self, ranks: u32) {
        self.clocks.add_worker(ranks);
    }

    /// Takes in the pass that a rank has just formed.
    #[inline]
    pub fn note_decisions(
        &mut self,
        (place, engine): (Place, &Engine),
        pass: &Pass,
        counters: &mut WorkerCounters,
        out: &mut Out,
    ) {
        for &preemption in &pass.preempted {
            let Some(flight) = self.flights.get_mut(&preemption.victim) else { continue };
            flight.note_output(
                engine.find(preemption.victim).map(|it| it.output()).unwrap_or_default(),
            );
            flight.record.preemptions += 1;
            flight.record.preempted_by = preemption.by;
            flight.admitted_as = Stage::Recompute;
            counters.preemptions += 1;
            out.emit(Event::Fact(Fact::Preempted { place, preemption }));
            flight.enter((Stage::Preempted, Some(place)), &self.clocks, out);
        }
        for &load in &pass.loading {
            let Some(flight) = self.flights.get_mut(&load.request) else { continue };
            flight.record.onboarded_tokens =
                flight.record.onboarded_tokens.saturating_add(load.tokens);
            out.emit(Event::Fact(Fact::Loading { place, load }));
            flight.enter((Stage::Loading, Some(place)), &self.clocks, out);
        }
        for &admission in &pass.admitted {
            let Some(flight) = self.flights.get_mut(&admission.request) else { continue };
            let (record, again) =
                (&mut flight.record, std::mem::replace(&mut flight.was_admitted, true));
            let cached = admission.cached.min(record.input_length);
            if !again {
                record.cached_tokens = cached;
                counters.prompt_tokens += u64::from(record.input_length);
                counters.cached_tokens += u64::from(cached);
            }
            record.most_cached_tokens = record.most_cached_tokens.max(cached);
            record.recomputed_tokens =
                record.recomputed_tokens.saturating_add(admission.recomputed);
            counters.recomputed_tokens += u64::from(admission.recomputed);
            out.emit(Event::Fact(Fact::Admitted { place, admission, again }));
            flight.enter((flight.admitted_as, Some(place)), &self.clocks, out);
            flight.ledger.pass_ahead = pass.starts - pass.formed;
        }
    }

    #[inline]
    pub fn note_result(
        &mut self,
        (pool, place): (Pool, Place),
        result: &PassResult,
        routers: &mut [Router],
        out: &mut Out,
    ) {
        for &(gap, requests) in &result.gaps {
            out.emit(Event::TokenGaps { gaps: &[gap], requests });
        }
        for &(id, output, is_running) in &result.first_tokens {
            let Some(flight) = self.flights.get_mut(&id) else { continue };
            let is_first = flight.record.output_length == 0;
            flight.note_output(output);
            if is_first {
                out.emit(Event::Fact(Fact::FirstToken {
                    request: id,
                    place,
                    ttft: flight.record.to_first_token,
                }));
            }
            flight.prefill_done(pool, routers);
            if is_running {
                flight.enter((Stage::Decode, Some(place)), &self.clocks, out);
            }
        }
        for &(id, output) in &result.finished {
            let Some(flight) = self.flights.get_mut(&id) else { continue };
            flight.note_output(output);
            if flight.handoff.is_some() {
                flight.prefill_done(pool, routers);
                self.advance_handoff(id, |handoff| handoff.prefilled = true, out);
            } else {
                flight.record.place = Some(place);
                self.end(id, Outcome::Completed, routers, out);
            }
        }
    }

    /// A parked request's KV has arrived, and it has joined the front of the queue.
    pub fn note_unparked(&mut self, id: RequestId, place: Place, out: &mut Out) {
        let preempted = self.get(id).is_some_and(|flight| flight.admitted_as == Stage::Recompute);
        self.enter(
            id,
            (if preempted { Stage::Preempted } else { Stage::Waiting }, Some(place)),
            out,
        );
    }

    /// Charges `time` to those that a pass leaves waiting.
    #[inline]
    pub fn charge_waits(&mut self, place: Place, pass: &Pass, time: Nanos) {
        if let Some(Blocked { request, by, .. }) = pass.blocked {
            self.clocks.of(place).blocked[by as usize] += time;
            self.flights.entry(request).and_modify(|head| head.ledger.at_head[by as usize] += time);
        }
        for &request in &pass.awaiting_offload {
            self.flights.entry(request).and_modify(|flight| flight.ledger.awaited_offload += time);
        }
    }

    /// Charges what lengthens a pass to all that run on its rank.
    #[inline]
    pub fn charge_delays(&mut self, place: Place, delays: &PassDelays) {
        let clocks = &mut self.clocks.of(place).delays;
        clocks.slowed_by_prefill += delays.slowed_by_prefill;
        clocks.rank_wait += delays.rank_wait;
        clocks.slow_worker += delays.slow_worker;
    }

    /// A request's record as it would be if it ended `now`, with this `output`.
    pub fn status(&self, flight: &Flight, output: Output, now: Nanos) -> RequestStatus {
        let mut flight = flight.clone();
        flight.note_output(output);
        flight.settle(now, &self.clocks);
        RequestStatus { stage: flight.ledger.stage, record: flight.record }
    }
}
