//! The policies: choosing among the candidates, once they are surveyed.

use std::borrow::Cow;

use rand::RngExt;

use super::{Placement, Query, Reason, Router, Slot};
use crate::base::random::Stream;
use crate::scenario::RouterKind;

/// What a gateway may see of a router. A macro, so that its other fields can be borrowed meanwhile.
macro_rules! view {
    ($router:ident, $query:expr, $candidates:expr) => {
        $crate::router::gateway::View {
            now: $query.now,
            spec: $query.spec,
            number: $router.placed,
            candidates: $candidates,
            rules: &$router.rules,
            block_size: $router.block_size,
            metrics: &$router.metrics,
            seats: &$router.seats,
            in_flight: &$router.loads.requests,
            cached_blocks: &$router.survey.gpu,
        }
    };
}
pub(super) use view;

impl Router {
    /// Chooses among `narrowed`, or else among the open slots. There is at least one.
    pub(super) fn choose(&mut self, query: &Query, narrowed: Option<&[Slot]>) -> (Slot, Reason) {
        let (slots, spec) = (narrowed.unwrap_or(&self.open), query.spec);
        if let Some(policy) = &self.policy {
            let request = Placement {
                sequence: self.placed,
                input_length: spec.input_length,
                prompt_blocks: spec.input_length / self.block_size,
                priority: spec.priority,
            };
            let candidates: Vec<_> = slots.iter().map(|&slot| self.candidate(slot)).collect();
            let chosen = policy.choose(&request, &candidates).min(slots.len() - 1);
            return (slots[chosen], Reason::OwnPolicy);
        }
        let (costs, random) = (&self.survey.costs, &mut self.random);
        if let Some(gateway) = &mut self.gateway {
            return gateway.choose(&view!(self, query, slots), random);
        }
        match self.rules.kind {
            RouterKind::RoundRobin => {
                let worker = |slot: &Slot| self.seats[*slot as usize].place.worker;
                let workers = || slots.chunk_by(|a, b| worker(a) == worker(b));
                let turn = self.cursor % workers().count();
                self.cursor = turn + 1;
                let ranks = workers().nth(turn).unwrap_or(slots);
                let placed: u64 = ranks.iter().map(|&slot| self.loads.placed[slot as usize]).sum();
                (ranks[(placed % ranks.len() as u64) as usize], Reason::InTurn)
            }
            RouterKind::Random => {
                (slots[random.random_range(0..slots.len() as u32) as usize], Reason::AtRandom)
            }
            RouterKind::LeastLoaded => {
                (slots[cheapest(&of(slots, &self.loads.requests), random)], Reason::FewestInFlight)
            }
            _ if self.rules.temperature > 0.0 => {
                let drawn = sample(&of(slots, costs), self.rules.temperature, random);
                (slots[drawn], Reason::SampledByCost)
            }
            _ => (slots[cheapest(&of(slots, costs), random)], Reason::LowestCost),
        }
    }
}

/// The figures of `slots`. Usually every slot is a candidate, and nothing need be copied.
fn of<'a>(slots: &[Slot], figures: &'a [f64]) -> Cow<'a, [f64]> {
    if slots.len() == figures.len() && slots.is_sorted() {
        return figures.into();
    }
    slots.iter().map(|&slot| figures[slot as usize]).collect()
}

/// Kept in separate lanes, so that it vectorises.
fn lowest(costs: &[f64]) -> f64 {
    let lower = |a: f64, b: &f64| if a < *b { a } else { *b };
    let (chunks, rest) = costs.as_chunks::<8>();
    let lanes = chunks.iter().fold([f64::INFINITY; 8], |lanes, chunk| {
        std::array::from_fn(|lane| lower(lanes[lane], &chunk[lane]))
    });
    lanes.iter().chain(rest).fold(f64::INFINITY, lower)
}

/// Exact ties are broken at random, or the lowest ids would take all the idle moments.
pub(super) fn cheapest(costs: &[f64], random: &mut Stream) -> usize {
    let lowest = lowest(costs);
    let ties_in = |costs: &[f64]| costs.iter().filter(|&&cost| cost == lowest).count();
    let ties = ties_in(costs);
    let mut pick = if ties > 1 { random.random_range(0..ties as u32) as usize } else { 0 };
    let mut start = 0;
    for chunk in costs.chunks(32) {
        let Some(later) = pick.checked_sub(ties_in(chunk)) else { break };
        (pick, start) = (later, start + chunk.len());
    }
    (start..costs.len()).filter(|&index| costs[index] == lowest).nth(pick).unwrap_or(0)
}

/// Softmax over the costs, scaled to their range.
fn sample(costs: &[f64], temperature: f64, random: &mut Stream) -> usize {
    let lowest = lowest(costs);
    let spread = (costs.iter().copied().fold(lowest, f64::max) - lowest) * temperature;
    let mut total = 0.0;
    let add_weight = |&cost: &f64| {
        total += if cost > lowest { libm::exp((lowest - cost) / spread) } else { 1.0 };
        total
    };
    let running_totals: Vec<f64> = costs.iter().map(add_weight).collect();
    let drawn = random.random::<f64>() * total;
    running_totals.partition_point(|&sum| sum <= drawn).min(costs.len() - 1)
}
