//! What a rank's decisions and results mean for its requests, its counters and the observer.

use super::{Out, Simulation};
use crate::base::time::Nanos;
use crate::engine::{Admission, Load, PassResult, Preemption};
use crate::event::{Event, Outcome, Stage};
use crate::router::Place;

impl Simulation {
    /// Takes in the pass that a rank has just formed.
    pub(super) fn note_decisions(&mut self, place: Place, at: Nanos, out: &mut Out<'_>) {
        let pass = &self.rank(place).pass;
        let counts = (pass.preempted.len(), pass.loading.len(), pass.admitted.len());
        for index in 0..counts.0 {
            self.note_preemption(place, self.rank(place).pass.preempted[index], out);
        }
        for index in 0..counts.1 {
            self.note_load(place, self.rank(place).pass.loading[index], out);
        }
        for index in 0..counts.2 {
            self.note_admission(place, self.rank(place).pass.admitted[index], out);
        }
        let rank = self.rank_mut(place);
        let blocked = rank.pass.blocked;
        let news = blocked.map(|blocked| (blocked.request, blocked.by));
        if std::mem::replace(&mut rank.told_blocked, news) != news
            && let Some(blocked) = blocked
        {
            out.emit(at, Event::Blocked { place, blocked });
        }
        let evicted = rank.engine.evicted();
        let blocks = (evicted - std::mem::replace(&mut rank.told_evicted, evicted)) as u32;
        if blocks > 0 && out.needs.every_pass {
            out.emit(at, Event::Evicted { place, blocks });
        }
    }

    pub(super) fn note_result(
        &mut self,
        place: Place,
        at: Nanos,
        result: &PassResult,
        out: &mut Out<'_>,
    ) {
        for &(gap, requests) in &result.gaps {
            out.emit(at, Event::TokenGaps { gaps: &[gap], requests });
        }
        let pool = self.workers[place.worker as usize].pool;
        for &(id, progress) in &result.streaming {
            let Some(flight) = self.flights.get_mut(&id) else { continue };
            let is_first = flight.record.output_length == 0;
            flight.note_progress(progress);
            if is_first {
                let ttft = flight.record.to_first_token;
                out.emit(at, Event::FirstToken { request: id, place, ttft });
            }
            flight.prefill_done(pool, &mut self.routers);
            flight.enter(at, (Stage::Decode, Some(place)), &self.workers, out);
        }
        for &(id, progress) in &result.finished {
            let Some(flight) = self.flights.get_mut(&id) else { continue };
            flight.note_progress(progress);
            self.workers[place.worker as usize].counters.completed += 1;
            if flight.handoff.is_some() {
                flight.prefill_done(pool, &mut self.routers);
                self.advance_handoff(id, |handoff| handoff.prefilled = true, out);
            } else {
                flight.record.place = Some(place);
                self.end(id, Outcome::Completed, out);
            }
        }
    }

    fn note_preemption(&mut self, place: Place, preemption: Preemption, out: &mut Out<'_>) {
        let progress =
            self.rank(place).engine.find(preemption.victim).map(|found| found.progress());
        let Some(flight) = self.flights.get_mut(&preemption.victim) else { return };
        flight.note_progress(progress.unwrap_or_default());
        flight.record.preemptions += 1;
        flight.record.preempted_by = preemption.by;
        flight.admitted_as = Stage::Recompute;
        self.workers[place.worker as usize].counters.preemptions += 1;
        out.emit(self.now, Event::Preempted { place, preemption });
        flight.enter(self.now, (Stage::Preempted, Some(place)), &self.workers, out);
    }

    fn note_load(&mut self, place: Place, load: Load, out: &mut Out<'_>) {
        let Some(flight) = self.flights.get_mut(&load.request) else { return };
        flight.record.onboarded_tokens = flight.record.onboarded_tokens.saturating_add(load.tokens);
        out.emit(self.now, Event::Loading { place, load });
        flight.enter(self.now, (Stage::Loading, Some(place)), &self.workers, out);
    }

    fn note_admission(&mut self, place: Place, admission: Admission, out: &mut Out<'_>) {
        let Some(flight) = self.flights.get_mut(&admission.request) else { return };
        let (record, counters) =
            (&mut flight.record, &mut self.workers[place.worker as usize].counters);
        let again = std::mem::replace(&mut flight.was_admitted, true);
        let cached = admission.cached.min(record.input_length);
        if !again {
            record.cached_tokens = cached;
            counters.prompt_tokens += u64::from(record.input_length);
            counters.cached_tokens += u64::from(cached);
        }
        record.most_cached_tokens = record.most_cached_tokens.max(cached);
        record.recomputed_tokens = record.recomputed_tokens.saturating_add(admission.recomputed);
        counters.recomputed_tokens += u64::from(admission.recomputed);
        out.emit(self.now, Event::Admitted { place, admission, again });
        flight.enter(self.now, (flight.admitted_as, Some(place)), &self.workers, out);
    }
}
