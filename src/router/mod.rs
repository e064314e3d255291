//! Where requests go.
//!
//! A router knows only what it has booked and what the workers have announced. It keeps both up
//! to date under every policy, so that the policy can change in mid-run, and so that a decision
//! can show what a blind policy missed.

mod active;
mod choice;
mod decision;
mod index;
mod queue;
mod rules;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

use active::ActiveBlocks;
pub use decision::{Candidate, Decision, Place, Placement, PlacementPolicy};
use index::KvIndex;
use queue::RouterQueue;
pub use queue::Ticket;
pub use rules::Rules;
use survey::Survey;

use crate::base::random::Stream;
use crate::base::time::Nanos;
use crate::kv::{BlockPool, KvEvent, Medium};
use crate::workload::{RequestId, RequestSpec};

/// A rank's number within its router. It goes to another once the rank has gone for good.
pub type Slot = u32;

#[derive(Clone, Debug)]
pub struct Router {
    rules: Rules,
    policy: Option<Arc<dyn PlacementPolicy>>,
    block_size: u32,
    seats: Vec<Seat>,
    loads: Loads,
    /// The slots that take new requests, in the order of their places.
    open: Vec<Slot>,
    vacant: Vec<Slot>,
    gpu: KvIndex,
    host: Option<KvIndex>,
    /// Events on their way, each with when it arrives.
    unheard: VecDeque<(Nanos, Slot, Medium, KvEvent)>,
    active: ActiveBlocks,
    queue: RouterQueue,
    survey: Survey,
    placed: u64,
    /// The position among workers of the next in a round robin.
    cursor: usize,
    random: Stream,
}

/// What a router is told of a rank.
#[derive(Clone, Copy, Debug)]
pub struct Seat {
    pub place: Place,
    pub group: usize,
    pub token_budget: u32,
}

/// What is booked on each slot. Whole numbers, in the type and layout that make costing fast.
#[derive(Clone, Debug, Default)]
struct Loads {
    requests: Vec<f64>,
    prefill_tokens: Vec<f64>,
    blocks: Vec<f64>,
    /// Requests ever placed.
    placed: Vec<u64>,
}

/// A request to route.
pub struct Query<'a> {
    pub now: Nanos,
    pub spec: &'a RequestSpec,
    /// Narrows the open slots, for a request that cannot go just anywhere.
    pub eligible: Option<&'a dyn Fn(&Seat) -> bool>,
    pub disk: Option<&'a BlockPool>,
}

/// What a placement added to a slot's load, to be taken off again.
#[derive(Clone, Copy, Debug)]
pub struct Booking {
    slot: Slot,
    prefill_tokens: u32,
    blocks: u32,
    shares_blocks: bool,
}

impl Router {
    /// `classes` are the workload's.
    pub fn new(
        rules: Rules,
        policy: Option<Arc<dyn PlacementPolicy>>,
        block_size: u32,
        classes: &[String],
        random: Stream,
    ) -> Self {
        Self {
            queue: RouterQueue::new(&rules, classes),
            rules,
            policy,
            block_size,
            seats: Vec::new(),
            loads: Loads::default(),
            open: Vec::new(),
            vacant: Vec::new(),
            gpu: KvIndex::default(),
            host: None,
            unheard: VecDeque::new(),
            active: ActiveBlocks::default(),
            survey: Survey::default(),
            placed: 0,
            cursor: 0,
            random,
        }
    }

    pub fn set_rules(&mut self, rules: Rules) {
        self.rules = rules;
    }

    /// Adds a rank, not yet open. A worker's ranks are added together.
    pub fn add(&mut self, seat: Seat) -> Slot {
        if let Some(slot) = self.vacant.pop() {
            (self.seats[slot as usize], self.loads.placed[slot as usize]) = (seat, 0);
            return slot;
        }
        self.seats.push(seat);
        self.loads.requests.push(0.0);
        self.loads.prefill_tokens.push(0.0);
        self.loads.blocks.push(0.0);
        self.loads.placed.push(0);
        (self.seats.len() - 1) as Slot
    }

    /// Frees the slot of a rank that is closed and forgotten, and has nothing booked.
    pub fn vacate(&mut self, slot: Slot) {
        self.vacant.push(slot);
    }

    pub fn set_token_budget(&mut self, slot: Slot, token_budget: u32) {
        self.seats[slot as usize].token_budget = token_budget;
    }

    pub fn set_open(&mut self, slot: Slot, open: bool) {
        let place = |slot: &Slot| self.seats[*slot as usize].place;
        match self.open.binary_search_by_key(&place(&slot), place) {
            Err(at) if open => self.open.insert(at, slot),
            Ok(at) if !open => drop(self.open.remove(at)),
            _ => {}
        }
    }

    /// The rank's caches are gone.
    pub fn forget(&mut self, slot: Slot) {
        self.gpu.forget(slot);
        self.host.iter_mut().for_each(|host| host.forget(slot));
        self.unheard.retain(|&(_, other, ..)| other != slot);
    }

    pub fn announce(&mut self, now: Nanos, slot: Slot, medium: Medium, events: &[KvEvent]) {
        self.catch_up(now);
        for &event in events.iter().filter(|event| !event.span().strand.is_private()) {
            if self.rules.event_delay == 0 && self.unheard.is_empty() {
                self.hear(slot, medium, event);
            } else {
                let arrives = now.saturating_add(self.rules.event_delay);
                self.unheard.push_back((arrives, slot, medium, event));
            }
        }
    }

    /// Whether an event announced now would take effect at once.
    pub fn hears_at_once(&self) -> bool {
        self.rules.event_delay == 0 && self.unheard.is_empty()
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Whether an arrival has to queue.
    pub fn is_holding(&self) -> bool {
        self.queue.len() > 0 || self.all_busy()
    }

    pub fn enqueue(&mut self, id: RequestId, query: &Query<'_>) -> Ticket {
        self.survey(query);
        let cached = self.survey.best_overlap(&self.open) * self.block_size;
        let uncached = query.spec.input_length - cached;
        self.queue.push(query.now, (id, query.spec), uncached, self.rules.queue_policy)
    }

    pub fn dequeue(&mut self, ticket: Ticket) {
        self.queue.remove(ticket);
    }

    #[inline]
    pub fn can_release(&self) -> bool {
        self.queue.len() > 0 && !self.all_busy()
    }

    /// The best of the queue, to be placed.
    pub fn release(&mut self) -> Option<RequestId> {
        self.queue.pop()
    }

    /// Chooses a rank and books the request on it. Nothing, if no rank can take it.
    pub fn place(
        &mut self,
        query: &Query<'_>,
        with_candidates: bool,
    ) -> Option<(Decision, Booking)> {
        let narrowed: Option<Vec<Slot>> = query.eligible.map(|eligible| {
            self.open.iter().copied().filter(|&slot| eligible(&self.seats[slot as usize])).collect()
        });
        if narrowed.as_ref().unwrap_or(&self.open).is_empty() {
            return None;
        }
        self.survey(query);
        let slot = self.choose(query.spec, narrowed.as_deref());
        let shown = if with_candidates { narrowed.as_deref().unwrap_or(&self.open) } else { &[] };
        let decision = Decision {
            chosen: self.candidate(slot),
            prompt_blocks: query.spec.input_length / self.block_size,
            candidates: shown.iter().map(|&slot| self.candidate(slot)).collect(),
        };
        let booking = self.book(slot, query.spec, &decision);
        Some((decision, booking))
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
    }

    pub fn size_in_bytes(&self) -> usize {
        let indexes = self.host.iter().chain([&self.gpu]).map(KvIndex::size_in_bytes);
        indexes.sum::<usize>() + (self.seats.len() + self.queue.len() + self.unheard.len()) * 80
    }

    #[cfg(test)]
    pub fn is_unloaded(&self) -> bool {
        let Loads { requests, prefill_tokens, blocks, .. } = &self.loads;
        self.queued() == 0
            && [requests, prefill_tokens, blocks].into_iter().flatten().all(|&x| x == 0.0)
    }

    fn book(&mut self, slot: Slot, spec: &RequestSpec, decision: &Decision) -> Booking {
        let (rules, chosen) = (&self.rules, &decision.chosen);
        let cached_blocks = f64::from(chosen.overlap_blocks)
            + rules.host_weight * f64::from(chosen.host_blocks)
            + rules.disk_weight * f64::from(chosen.disk_blocks);
        let cached = (cached_blocks * f64::from(self.block_size) + 0.5) as u32;
        let booking = Booking {
            slot,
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

    fn all_busy(&self) -> bool {
        let Some(threshold) = self.rules.queue_threshold else { return false };
        let is_busy = |&slot: &Slot| {
            let budget = f64::from(self.seats[slot as usize].token_budget);
            self.loads.prefill_tokens[slot as usize] > threshold * budget
        };
        !self.open.is_empty() && self.open.iter().all(is_busy)
    }

    fn catch_up(&mut self, now: Nanos) {
        while let Some((_, slot, medium, event)) = self.unheard.pop_front_if(|event| event.0 <= now)
        {
            self.hear(slot, medium, event);
        }
    }

    fn hear(&mut self, slot: Slot, medium: Medium, event: KvEvent) {
        match medium {
            Medium::Gpu => self.gpu.apply(slot, event),
            _ => self.host.get_or_insert_default().apply(slot, event),
        }
    }
}
