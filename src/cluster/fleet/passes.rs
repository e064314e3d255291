//! A worker's passes: forming one, giving it its time on the GPU, and settling it.
//!
//! A worker forms passes until `depth` are in flight, and settles them in order. With a depth of
//! two, when one pass ends the next starts, and a third is formed:
//!
//! ```text
//! formed   1 2    3      4
//! GPU      [  1  ][  2  ][  3  ][  4  ]
//! ```

use super::worker::{Rank, Worker, WorkerPass};
use crate::base::time::{Nanos, round_nanos};
use crate::cluster::requests::Requests;
use crate::cluster::{Context, Out};
use crate::engine::{Pass, PassResult};
use crate::event::{Event, Fact};
use crate::kv::Storage;
use crate::timing::Timing;

fn is_empty(formed: &WorkerPass) -> bool {
    formed.iter().all(|(pass, _)| pass.scheduled.is_empty())
}

impl Worker {
    #[inline]
    pub(super) fn may_form(&self) -> bool {
        let engines = || self.ranks.iter().map(|rank| &rank.engine);
        // The pass that tells the GPUs who has left takes a place too, even if it is empty.
        let has_leavers = || !self.in_flight.is_empty() && engines().any(|it| it.has_leavers);
        self.in_flight.len() < self.depth
            && (!self.is_resting || engines().any(|engine| engine.has_news))
            && (self.has_work() || has_leavers())
    }

    /// Whether it should form another at the instant of the last.
    #[inline]
    pub(super) fn may_form_again(&self) -> bool {
        // A preemption ends admission for the pass, but may have made room for the next.
        let may_differ = |(pass, _): &(Pass, _)| pass.awaits_turn || !pass.preempted.is_empty();
        self.may_form() && (self.stalled_since.is_none() || self.settled.iter().any(may_differ))
    }

    /// Has every rank form a pass. Returns whether any of them has something to run.
    pub(super) fn form_pass(
        &mut self,
        timing: &Timing,
        storage: &mut Option<Storage>,
        cx: &mut Context,
    ) -> bool {
        let now = cx.out.now;
        self.charge_stall(now, cx.requests);
        let mut formed = std::mem::take(&mut self.settled);
        formed.resize_with(self.ranks.len(), Default::default);
        for (rank, (pass, _)) in self.ranks.iter_mut().zip(&mut formed) {
            rank.engine.schedule(pass, rank.tiers(storage, now));
            if let Some(reach) = timing.reach() {
                rank.engine.measure_beyond(pass, reach);
            }
        }
        if formed.len() > 1 && timing.shares_experts() {
            let all: u64 = formed.iter().map(|(pass, _)| pass.shape.tokens()).sum();
            formed.iter_mut().for_each(|(it, _)| it.shape.peer_tokens = all - it.shape.tokens());
        }
        let runs = !is_empty(&formed);
        let (starts, ends) = self.book_stages(&mut formed, timing, now);
        for (rank, (pass, _)) in self.ranks.iter_mut().zip(&mut formed) {
            (pass.formed, pass.starts, pass.ends) = (now, starts, ends);
            cx.requests.note_decisions(
                (rank.place, &rank.engine),
                pass,
                &mut self.counters,
                &mut cx.out,
            );
            rank.tell_news(pass, &mut cx.out);
            self.counters.prefill_tokens += pass.shape.prefill_tokens;
            cx.requests.tally.extrapolated |=
                !pass.scheduled.is_empty() && timing.extrapolates(&pass.shape);
        }
        if !runs && self.in_flight.is_empty() {
            (self.settled, self.stalled_since) = (formed, Some(now));
            self.announce_kv(storage, cx);
            return false;
        }
        self.is_resting = !runs && !formed.iter().any(|(pass, _)| pass.awaits_turn);
        self.stalled_since = None;
        self.in_flight.push_back(formed);
        if runs {
            self.counters.passes += 1;
            self.last_formed = Some(now);
        }
        if self.in_flight.len() == 1 {
            self.charge_delays(now, cx.requests);
        }
        if !self.may_form() {
            self.charge_waits(now, cx.requests);
        }
        self.announce_hosts(storage, cx);
        runs
    }

    /// Applies the oldest pass in flight, which ends now.
    pub(super) fn settle_pass(
        &mut self,
        result: &mut PassResult,
        storage: &mut Option<Storage>,
        cx: &mut Context,
    ) {
        (self.counters.busy, self.busy_until) = (self.busy(cx.out.now), cx.out.now);
        let Some(mut ended) = self.in_flight.pop_front() else { return };
        for (rank, (pass, _)) in self.ranks.iter_mut().zip(&mut ended) {
            if pass.scheduled.is_empty() {
                continue;
            }
            rank.engine.update_from_output(pass, result, rank.tiers(storage, cx.out.now));
            self.counters.output_tokens += result.tokens;
            self.counters.decode_tokens += result.decode_tokens;
            self.counters.decode_steps += u64::from(pass.shape.decode_requests);
            self.counters.completed += result.finished.len() as u64;
            if cx.out.needs.passes(self.id) {
                cx.out.emit(Event::PassEnded { place: rank.place, pass });
            }
            cx.requests.note_result((self.pool, rank.place), result, cx.routers, &mut cx.out);
        }
        (self.settled, self.is_resting) = (ended, false);
        while let Some(empty) = self.in_flight.pop_front_if(|next| is_empty(next)) {
            self.settled = empty;
        }
        self.charge_delays(cx.out.now, cx.requests);
        self.announce_kv(storage, cx);
    }

    /// Charges the time that it has stood still to what its requests were waiting for.
    pub(super) fn charge_stall(&mut self, now: Nanos, requests: &mut Requests) {
        let Some(since) = &mut self.stalled_since else { return };
        let length = now - std::mem::replace(since, now);
        for (rank, (pass, _)) in self.ranks.iter().zip(&self.settled) {
            requests.charge_waits(rank.place, pass, length);
        }
    }

    /// Charges the time until the next pass can be formed to what the queues are waiting for.
    fn charge_waits(&mut self, now: Nanos, requests: &mut Requests) {
        let (Some(until), Some(newest)) = (self.next_end(), self.in_flight.back()) else { return };
        let since = std::mem::replace(&mut self.charged_until, until).max(now);
        for (rank, (pass, _)) in self.ranks.iter().zip(newest) {
            requests.charge_waits(rank.place, pass, until.saturating_sub(since));
        }
    }

    /// Charges what lengthens the oldest pass to all that are running, for the time it has left.
    #[inline]
    fn charge_delays(&self, now: Nanos, requests: &mut Requests) {
        let Some(oldest) = self.in_flight.front() else { return };
        for (rank, (pass, delays)) in self.ranks.iter().zip(oldest) {
            if delays.is_any() {
                requests.charge_delays(rank.place, &delays.over(pass.ends - now.max(pass.starts)));
            }
        }
    }

    /// When a pass formed `now` starts and ends. It waits for each stage, and for its input tokens.
    fn book_stages(
        &mut self,
        formed: &mut WorkerPass,
        timing: &Timing,
        now: Nanos,
    ) -> (Nanos, Nanos) {
        let mut starts = now.max(self.stage_free[0]);
        if is_empty(formed) {
            return (starts, starts);
        }
        if self.stage_free.len() > 1 {
            let follows =
                |it: &&WorkerPass| formed.iter().any(|(pass, _)| pass.follows == it[0].0.number);
            starts =
                self.in_flight.iter().filter(follows).fold(starts, |at, it| at.max(it[0].0.ends));
        }
        let (length, mut ends) = (self.time_stage(formed, timing), starts);
        for free in &mut self.stage_free {
            ends = ends.max(*free).saturating_add(length);
            *free = ends;
        }
        (starts, ends)
    }

    /// How long a pass takes in one stage, on its slowest rank. Notes what delays each rank.
    fn time_stage(&self, formed: &mut WorkerPass, timing: &Timing) -> Nanos {
        let (mut longest, stages) = (0, self.stage_free.len() as u32);
        for (Pass { shape, scheduled, .. }, delays) in formed.iter_mut() {
            let own = if scheduled.is_empty() { 0 } else { timing.stage(shape, stages) };
            let decoding = match (shape.prefill_requests, shape.decode_requests) {
                (0, _) => own,
                (_, 0) => 0,
                _ => timing.stage(&shape.decodes(), stages),
            };
            (delays.slowed_by_prefill, delays.rank_wait) = (own.saturating_sub(decoding), own);
            longest = longest.max(own);
        }
        let slowed = || round_nanos(longest as f64 * self.slowdown).max(1);
        let length = if self.slowdown == 1.0 { longest } else { slowed() };
        for (_, delays) in formed {
            delays.rank_wait = longest - delays.rank_wait;
            (delays.slow_worker, delays.stage) = (length.saturating_sub(longest), length);
        }
        length
    }
}

impl Rank {
    /// Tells the observer of a newly blocked head, of evictions, and of the pass itself.
    fn tell_news(&mut self, pass: &Pass, out: &mut Out) {
        let (place, news) = (self.place, pass.blocked.map(|blocked| (blocked.request, blocked.by)));
        if std::mem::replace(&mut self.told_blocked, news) != news
            && let Some(blocked) = pass.blocked
        {
            out.emit(Event::Fact(Fact::Blocked { place, blocked }));
        }
        let evicted = self.engine.blocks().evicted;
        let blocks = (evicted - std::mem::replace(&mut self.told_evicted, evicted)) as u32;
        if blocks > 0 && out.needs.every_pass {
            out.emit(Event::Fact(Fact::Evicted { place, blocks }));
        }
        if out.needs.passes(place.worker)
            && !(pass.scheduled.is_empty() && pass.preempted.is_empty())
        {
            out.emit(Event::PassFormed { place, pass });
        }
    }
}
