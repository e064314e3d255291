//! A worker's passes: forming one, giving it its time on the GPU, and settling it.

use super::worker::{Rank, Worker, WorkerPass};
use crate::base::time::{Nanos, round_nanos};
use crate::cluster::requests::Requests;
use crate::cluster::{Context, Out};
use crate::engine::{Pass, PassResult};
use crate::event::{Event, Fact};
use crate::kv::Storage;
use crate::timing::Timing;

impl Worker {
    #[inline]
    pub(super) fn may_form(&self) -> bool {
        self.in_flight.len() < self.depth && self.has_work()
    }

    /// Whether it should form another at the instant of the last.
    #[inline]
    pub(super) fn may_form_again(&self) -> bool {
        // A preemption ends admission for the pass, but may have made room for the next.
        let preempted = || self.settled.iter().any(|(pass, _)| !pass.preempted.is_empty());
        self.may_form() && (self.stalled_since.is_none() || preempted())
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
        }
        let runs = formed.iter().any(|(pass, _)| !pass.scheduled.is_empty());
        let length = if runs { self.time_pass(&mut formed, timing) } else { 0 };
        for (rank, (pass, _)) in self.ranks.iter_mut().zip(&mut formed) {
            (pass.formed, pass.starts, pass.ends) = (now, now, now.saturating_add(length));
            cx.requests.note_decisions(
                (rank.place, &rank.engine),
                pass,
                &mut self.counters,
                &mut cx.out,
            );
            rank.tell_news(pass, &mut cx.out);
        }
        self.stalled_since = (!runs).then_some(now);
        if !runs {
            self.settled = formed;
            self.announce_kv(storage, cx);
            return false;
        }
        self.counters.passes += 1;
        self.last_formed = Some(now);
        for (rank, (pass, delays)) in self.ranks.iter().zip(&formed) {
            self.counters.prefill_tokens += pass.shape.prefill_tokens;
            cx.requests.charge_waits(rank.place, pass, length);
            cx.requests.charge_delays(rank.place, delays);
            if !pass.scheduled.is_empty() {
                cx.requests.tally.extrapolated |= timing.extrapolates(&pass.shape);
                if cx.out.needs.every_pass {
                    cx.out.emit(Event::PassFormed { place: rank.place, pass });
                }
            }
        }
        self.in_flight.push_back(formed);
        self.announce_hosts(storage, cx);
        true
    }

    /// Applies the oldest pass in flight, which ends now.
    pub(super) fn settle_pass(
        &mut self,
        result: &mut PassResult,
        storage: &mut Option<Storage>,
        cx: &mut Context,
    ) {
        self.counters.busy = self.busy(cx.out.now);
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
            if cx.out.needs.every_pass {
                cx.out.emit(Event::PassEnded { place: rank.place, pass });
            }
            cx.requests.note_result((self.pool, rank.place), result, cx.routers, &mut cx.out);
        }
        self.settled = ended;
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

    /// The length of a pass, which is that of its slowest rank. Notes what delays each rank.
    fn time_pass(&self, formed: &mut WorkerPass, timing: &Timing) -> Nanos {
        let mut longest = 0;
        for (Pass { shape, scheduled, .. }, delays) in formed.iter_mut() {
            let own = if scheduled.is_empty() { 0 } else { timing.pass(shape) };
            let decoding = match (shape.prefill_requests, shape.decode_requests) {
                (0, _) => own,
                (_, 0) => 0,
                _ => timing.pass(&shape.decodes()),
            };
            (delays.slowed_by_prefill, delays.rank_wait) = (own.saturating_sub(decoding), own);
            longest = longest.max(own);
        }
        let slowed = || round_nanos(longest as f64 * self.slowdown).max(1);
        let length = if self.slowdown == 1.0 { longest } else { slowed() };
        for (_, delays) in formed {
            delays.rank_wait = longest - delays.rank_wait;
            delays.slow_worker = length.saturating_sub(longest);
        }
        length
    }
}

impl Rank {
    /// Tells the observer of a newly blocked head, and of evictions.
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
    }
}
