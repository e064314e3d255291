//! Where requests go.
//!
//! A router knows only what it has booked and what the workers have announced. It keeps both up
//! to date under every policy, so that the policy can change in mid-run, and so that a decision
//! can show what a blind policy missed. What only one kind needs is in `gateway`.

mod active;
mod choice;
mod decision;
mod gateway;
mod index;
mod metrics;
mod overlaps;
mod placing;
mod queue;
mod rules;
mod sent;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

use active::ActiveBlocks;
pub use decision::{Candidate, Decision, Place, Placement, PlacementPolicy, Reason, Score};
use gateway::Gateway;
use index::KvIndex;
use metrics::Metrics;
pub use metrics::Reading;
use overlaps::{Predicted, Remembered};
pub use placing::Booking;
use queue::RouterQueue;
pub use queue::Ticket;
pub use rules::Rules;
use survey::Survey;

use crate::base::random::Stream;
use crate::base::time::Nanos;
use crate::kv::{BlockPool, KvEvent, Medium};
use crate::scenario::RouterKind;
use crate::workload::{RequestId, RequestSpec};

/// A rank's number within its router. It goes to another once the rank has gone for good.
pub type Slot = u32;

#[derive(Clone, Debug)]
pub struct Router {
    rules: Rules,
    policy: Option<Arc<dyn PlacementPolicy>>,
    gateway: Option<Box<dyn Gateway>>,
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
    predicted: Predicted,
    metrics: Metrics,
    active: ActiveBlocks,
    queue: RouterQueue,
    remembered: Remembered,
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
    pub blocks: u32,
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
    pub id: RequestId,
    pub spec: &'a RequestSpec,
    /// Narrows the open slots, for a request that cannot go just anywhere.
    pub eligible: Option<&'a dyn Fn(&Seat) -> bool>,
    pub disk: Option<&'a BlockPool>,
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
            gateway: gateway::of(&rules, 0).filter(|_| policy.is_none()),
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
            predicted: Predicted::default(),
            metrics: Metrics::default(),
            active: ActiveBlocks::default(),
            remembered: Remembered::default(),
            survey: Survey::default(),
            placed: 0,
            cursor: 0,
            random,
        }
    }

    /// Returns whether it has become another router, which should poll the workers at once.
    pub fn set_rules(&mut self, rules: Rules) -> bool {
        let is_new = (rules.kind, rules.api_servers) != (self.rules.kind, self.rules.api_servers);
        if is_new && self.policy.is_none() {
            self.gateway = gateway::of(&rules, self.placed);
        }
        if rules.placement_ttl.is_none() {
            self.predicted = Predicted::default();
        }
        self.rules = rules;
        is_new
    }

    /// Adds a rank, not yet open. A worker's ranks are added together.
    pub fn add(&mut self, seat: Seat) -> Slot {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.seats.push(seat);
            self.loads.requests.push(0.0);
            self.loads.prefill_tokens.push(0.0);
            self.loads.blocks.push(0.0);
            self.loads.placed.push(0);
            (self.seats.len() - 1) as Slot
        });
        (self.seats[slot as usize], self.loads.placed[slot as usize]) = (seat, 0);
        self.gateway.iter_mut().for_each(|gateway| gateway.reset(slot));
        slot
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
        self.predicted.forget(slot);
        self.metrics.set(slot, None);
        self.gateway.iter_mut().for_each(|gateway| gateway.reset(slot));
    }

    /// When it last polls the workers up to `time`, if it polls them.
    #[inline]
    pub fn last_poll_by(&self, time: Nanos) -> Option<Nanos> {
        self.rules.poll_interval.map(|interval| time - time % interval)
    }

    /// A rank that gives no new reading has not changed.
    pub fn begin_poll(&mut self, now: Nanos) {
        self.metrics.read_at = now;
    }

    pub fn note_reading(&mut self, slot: Slot, reading: Reading) {
        self.metrics.set(slot, Some(reading));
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

    pub fn enqueue(&mut self, query: &Query<'_>) -> Ticket {
        self.survey(query, None);
        if self.rules.kind == RouterKind::Kv {
            self.remembered.insert(query.now, query.id, self.overlaps());
        }
        let best = u32::from(self.rules.consults_caches()) * self.survey.best_overlap(&self.open);
        let uncached = query.spec.input_length - best * self.block_size;
        self.queue.push(query.now, (query.id, query.spec), uncached, self.rules.queue_policy)
    }

    pub fn dequeue(&mut self, now: Nanos, id: RequestId, ticket: Ticket) {
        self.queue.remove(ticket);
        self.remembered.take(now, id);
    }

    #[inline]
    pub fn can_release(&self) -> bool {
        self.queue.len() > 0 && !self.all_busy()
    }

    /// The best of the queue, to be placed.
    pub fn release(&mut self) -> Option<RequestId> {
        self.queue.pop()
    }

    pub fn size_in_bytes(&self) -> usize {
        let indexes = self.host.iter().chain([&self.gpu]).map(KvIndex::size_in_bytes);
        indexes.sum::<usize>()
            + self.predicted.size_in_bytes()
            + self.remembered.size_in_bytes()
            + self.gateway.as_ref().map_or(0, |gateway| gateway.size_in_bytes())
            + (self.seats.len() + self.queue.len() + self.unheard.len()) * 80
    }

    #[cfg(test)]
    pub fn is_unloaded(&self) -> bool {
        let Loads { requests, prefill_tokens, blocks, .. } = &self.loads;
        self.queued() == 0
            && [requests, prefill_tokens, blocks].into_iter().flatten().all(|&x| x == 0.0)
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
