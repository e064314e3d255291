//! What is known of each request that has not ended, so that figures need not wait for its record.

use rustc_hash::FxHashMap;

use crate::base::time::Nanos;
use crate::event::{Event, Fact, Outcome, RequestRecord};
use crate::workload::{ClassId, RequestId};

/// A request up to its first token.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub class: Option<ClassId>,
    pub arrival: Nanos,
    pub outcome: Outcome,
    /// None until it is admitted; then its prompt tokens, and those that were cached.
    pub hit: Option<(u32, u32)>,
    pub ttft: Option<Nanos>,
    input_length: u32,
}

impl Start {
    /// As in the report, a request that was rejected or failed has no figures.
    pub fn of(record: &RequestRecord) -> Self {
        let RequestRecord { class, arrival, outcome, input_length, cached_tokens, .. } = *record;
        let is_served = outcome == Outcome::Completed;
        let hit = is_served.then_some((input_length, cached_tokens));
        Self {
            class,
            arrival,
            outcome,
            hit,
            ttft: record.ttft().filter(|_| is_served),
            input_length,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct InFlight(FxHashMap<RequestId, Start>);

impl InFlight {
    pub fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        match *event {
            Event::Arrived { request, spec } => {
                let (class, input_length, outcome) =
                    (spec.class, spec.input_length, Outcome::InFlight);
                let start =
                    Start { class, arrival: at, outcome, hit: None, ttft: None, input_length };
                self.0.insert(request, start);
            }
            Event::Fact(Fact::Admitted { admission, again: false, .. }) => {
                if let Some(start) = self.0.get_mut(&admission.request) {
                    start.hit = Some((start.input_length, admission.cached));
                }
            }
            Event::Fact(Fact::FirstToken { request, ttft, .. }) => {
                self.0.entry(request).and_modify(|start| start.ttft = Some(ttft));
            }
            Event::Ended(record) => _ = self.0.remove(&record.id),
            _ => {}
        }
    }

    /// In no particular order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Start> + Clone {
        self.0.values().copied()
    }

    pub fn size_in_bytes(&self) -> usize {
        self.0.capacity() * size_of::<(RequestId, Start)>()
    }
}
