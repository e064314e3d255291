//! The routers that people deploy in front of their engines, each with what it alone keeps.
//!
//! One that is switched to in mid-run starts with nothing remembered, as a new process would.

mod cache_aware;
mod llm_d;
mod power_of_two;
mod session;
#[cfg(test)]
mod tests;
mod vllm_dp;

use std::fmt::Debug;

use smallvec::SmallVec;

use super::metrics::Metrics;
use super::{Reason, Rules, Score, Seat, Slot};
use crate::base::random::Stream;
use crate::base::time::Nanos;
use crate::scenario::RouterKind;
use crate::workload::{RequestSpec, Span};

type Prompt = SmallVec<[Span; 8]>;

/// All that a gateway may know when it places one request.
pub struct View<'a> {
    pub now: Nanos,
    pub spec: &'a RequestSpec,
    /// How many requests the router has placed before it.
    pub number: u64,
    /// In the order of their places. There is at least one.
    pub candidates: &'a [Slot],
    pub rules: &'a Rules,
    pub block_size: u32,
    pub metrics: &'a Metrics,
    /// These three are by slot. The last is the prompt's leading blocks, by KV events.
    pub seats: &'a [Seat],
    pub in_flight: &'a [f64],
    pub cached_blocks: &'a [u32],
}

pub trait Gateway: dyn_clone::DynClone + Debug + Send + Sync {
    fn choose(&mut self, view: &View, random: &mut Stream) -> (Slot, Reason);

    /// What it made of a candidate in the choice that it has just made.
    fn score(&self, view: &View, slot: Slot) -> Score;

    /// The request goes there.
    fn note_sent(&mut self, _: &View, _: Slot) {}

    /// The request that was placed as this number has left.
    fn note_ended(&mut self, _number: u64, _: Slot) {}

    /// A rank has come to this slot, or has gone from it.
    fn reset(&mut self, _: Slot) {}

    /// Whether it turns the request away.
    fn sheds(&self, _: &View) -> bool {
        false
    }

    fn size_in_bytes(&self) -> usize {
        0
    }
}

dyn_clone::clone_trait_object!(Gateway);

/// Nothing for a kind that needs no more than every router keeps. `placed` is the next `number`.
pub fn of(rules: &Rules, placed: u64) -> Option<Box<dyn Gateway>> {
    Some(match rules.kind {
        RouterKind::CacheAware => Box::new(cache_aware::CacheAware::default()),
        RouterKind::PowerOfTwo => Box::new(power_of_two::PowerOfTwo::default()),
        RouterKind::LlmD => Box::new(llm_d::EndpointPicker::default()),
        RouterKind::Session => Box::new(session::Sessions::default()),
        RouterKind::VllmDp => Box::new(vllm_dp::Balancer::new(rules.api_servers, placed)),
        RouterKind::RoundRobin | RouterKind::Random | RouterKind::LeastLoaded | RouterKind::Kv => {
            return None;
        }
    })
}

/// The first of `slots` with the lowest figure.
fn first_lowest(slots: impl IntoIterator<Item = Slot>, figure: impl Fn(Slot) -> f64) -> Slot {
    let lower = |best: (Slot, f64), slot| match figure(slot) {
        figure if figure < best.1 => (slot, figure),
        _ => best,
    };
    slots.into_iter().fold((0, f64::INFINITY), lower).0
}

impl View<'_> {
    fn least_loaded(&self, slots: &[Slot]) -> Slot {
        first_lowest(slots.iter().copied(), |slot| self.in_flight[slot as usize])
    }
}
