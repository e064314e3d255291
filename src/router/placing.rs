//! Placing a request: choosing its rank, booking it there, and taking the booking off again.

use super::choice::view;
use super::{Candidate, Decision, Query, Reason, Router, Slot};
use crate::workload::RequestSpec;

/// What a placement added to a slot's load, to be taken off again.
#[derive(Clone, Copy, Debug)]
pub struct Booking {
    slot: Slot,
    /// How many the router had placed before it.
    number: u64,
    prefill_tokens: u32,
    blocks: u32,
    shares_blocks: bool,
}

impl Router {
    /// Chooses a rank and books the request on it. Nothing, if no rank can take it.
    pub fn place(
        &mut self,
        query: &Query<'_>,
        with_candidates: bool,
    ) -> Option<(Decision, Booking)> {
        let remembered = self.remembered.take(query.now, query.id);
        let narrowed: Option<Vec<Slot>> = query.eligible.map(|eligible| {
            self.open.iter().copied().filter(|&slot| eligible(&self.seats[slot as usize])).collect()
        });
        if narrowed.as_ref().unwrap_or(&self.open).is_empty() {
            return None;
        }
        self.survey(query, remembered.as_deref());
        let choice = self.choose(query, narrowed.as_deref());
        Some(self.commit(query, choice, narrowed.as_deref(), with_candidates))
    }

    /// Whether it is a decode pool's, and may keep a request from the prefill pool.
    pub fn may_prefill(&self) -> bool {
        self.rules.local_prefill.is_some() && !self.open.is_empty() && !self.is_holding()
    }

    /// Places a request only if the rank that it chooses lacks little enough of the prompt.
    pub fn place_if_cached(
        &mut self,
        query: &Query<'_>,
        with_candidates: bool,
    ) -> Option<(Decision, Booking)> {
        let most = self.rules.local_prefill?;
        self.survey(query, None);
        let ((slot, _), prompt) = (self.choose(query, None), query.spec.input_length);
        let uncached = prompt - self.cached_tokens(&self.candidate(slot));
        (uncached < most.tokens && f64::from(uncached) / f64::from(prompt) < most.share)
            .then(|| self.commit(query, (slot, Reason::LocalPrefill), None, with_candidates))
    }

    /// Whether it turns a request away, for the state that the workers are in.
    pub fn sheds(&self, query: &Query<'_>) -> bool {
        let gateway = self.gateway.as_ref().filter(|_| !self.open.is_empty());
        gateway.is_some_and(|gateway| gateway.sheds(&view!(self, query, &self.open)))
    }

    pub fn prefill_done(&mut self, booking: &mut Booking) {
        let tokens = std::mem::take(&mut booking.prefill_tokens);
        self.loads.prefill_tokens[booking.slot as usize] -= f64::from(tokens);
    }

    pub fn free(&mut self, mut booking: Booking, spec: &RequestSpec) {
        self.prefill_done(&mut booking);
        let Booking { slot, mut blocks, .. } = booking;
        if booking.shares_blocks {
            let spans = spec.path.spans(0, blocks, self.block_size);
            blocks = spans.map(|span| self.active.release(slot, span)).sum();
        }
        self.loads.blocks[slot as usize] -= f64::from(blocks);
        self.loads.requests[slot as usize] -= 1.0;
        self.gateway.iter_mut().for_each(|gateway| gateway.note_ended(booking.number, slot));
    }

    fn commit(
        &mut self,
        query: &Query<'_>,
        (slot, reason): (Slot, Reason),
        narrowed: Option<&[Slot]>,
        with_candidates: bool,
    ) -> (Decision, Booking) {
        let view = view!(self, query, narrowed.unwrap_or(&self.open));
        let scored = |&slot: &Slot| match &self.gateway {
            Some(gateway) => {
                Candidate { score: gateway.score(&view, slot), ..self.candidate(slot) }
            }
            None => self.candidate(slot),
        };
        let shown = if with_candidates { view.candidates } else { &[] };
        let polls = self.gateway.as_ref().and(self.rules.poll_interval);
        let decision = Decision {
            chosen: scored(&slot),
            reason,
            metrics_age: polls.map(|_| query.now - self.metrics.read_at),
            prompt_blocks: query.spec.input_length / self.block_size,
            candidates: shown.iter().map(scored).collect(),
        };
        self.gateway.iter_mut().for_each(|gateway| gateway.note_sent(&view, slot));
        if self.rules.placement_ttl.is_some() {
            self.predicted.insert(query.now, slot, &self.survey.prompt);
        }
        let booking = self.book(slot, query.spec, &decision);
        (decision, booking)
    }

    /// A block in a lower tier counts for its weight.
    fn cached_tokens(&self, candidate: &Candidate) -> u32 {
        if !self.rules.consults_caches() {
            return 0;
        }
        let blocks = f64::from(candidate.overlap_blocks)
            + self.rules.host_weight * f64::from(candidate.host_blocks)
            + self.rules.disk_weight * f64::from(candidate.disk_blocks);
        (blocks * f64::from(self.block_size) + 0.5) as u32
    }

    fn book(&mut self, slot: Slot, spec: &RequestSpec, decision: &Decision) -> Booking {
        let (rules, cached) = (&self.rules, self.cached_tokens(&decision.chosen));
        let booking = Booking {
            slot,
            number: self.placed,
            prefill_tokens: u32::from(rules.track_prefill)
                * spec.input_length.saturating_sub(cached),
            blocks: u32::from(rules.track_blocks) * decision.prompt_blocks,
            shares_blocks: rules.assume_reuse,
        };
        let mut blocks = booking.blocks;
        if booking.shares_blocks {
            let spans = spec.path.spans(0, blocks, self.block_size);
            blocks = spans.map(|span| self.active.claim(slot, span)).sum();
        }
        let at = slot as usize;
        self.loads.requests[at] += 1.0;
        self.loads.prefill_tokens[at] += f64::from(booking.prefill_tokens);
        self.loads.blocks[at] += f64::from(blocks);
        self.loads.placed[at] += 1;
        self.placed += 1;
        booking
    }
}
