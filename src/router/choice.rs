//! The policies: choosing among the candidates, once they are surveyed.

use rand::RngExt;

use super::{Placement, Router, Slot};
use crate::base::random::Stream;
use crate::scenario::RouterKind;
use crate::workload::RequestSpec;

impl Router {
    /// Chooses among `narrowed`, or else among the open slots. There is at least one.
    pub(super) fn choose(&mut self, spec: &RequestSpec, narrowed: Option<&[Slot]>) -> Slot {
        let slots = narrowed.unwrap_or(&self.open);
        if let Some(policy) = &self.policy {
            let request = Placement {
                sequence: self.placed,
                input_length: spec.input_length,
                prompt_blocks: spec.input_length / self.block_size,
                priority: spec.priority,
            };
            let candidates: Vec<_> = slots.iter().map(|&slot| self.candidate(slot)).collect();
            return slots[policy.choose(&request, &candidates).min(slots.len() - 1)];
        }
        let (costs, random) = (&self.survey.costs, &mut self.random);
        match self.rules.kind {
            RouterKind::RoundRobin => {
                let worker = |slot: &Slot| self.seats[*slot as usize].place.worker;
                let workers = || slots.chunk_by(|a, b| worker(a) == worker(b));
                let turn = self.cursor % workers().count();
                self.cursor = turn + 1;
                let ranks = workers().nth(turn).unwrap_or(slots);
                let placed: u64 = ranks.iter().map(|&slot| self.loads.placed[slot as usize]).sum();
                ranks[(placed % ranks.len() as u64) as usize]
            }
            RouterKind::Random => slots[random.random_range(0..slots.len() as u32) as usize],
            RouterKind::LeastLoaded => cheapest(slots, &self.loads.requests, random),
            RouterKind::Kv if self.rules.temperature > 0.0 => {
                sample(slots, costs, self.rules.temperature, random)
            }
            RouterKind::Kv => cheapest(slots, costs, random),
        }
    }
}

/// Exact ties are broken at random, or the lowest ids would take all the idle moments.
fn cheapest(slots: &[Slot], costs: &[f64], random: &mut Stream) -> Slot {
    let (mut lowest, mut first, mut ties) = (f64::INFINITY, 0, 1);
    for (index, &slot) in slots.iter().enumerate() {
        let cost = costs[slot as usize];
        if cost < lowest {
            (lowest, first, ties) = (cost, index, 0);
        }
        ties += u32::from(cost == lowest);
    }
    let pick = if ties > 1 { random.random_range(0..ties) } else { 0 };
    let mut tied = slots[first..].iter().filter(|&&slot| costs[slot as usize] == lowest);
    tied.nth(pick as usize).copied().unwrap_or(slots[first])
}

/// Softmax over the costs, scaled to their range.
fn sample(slots: &[Slot], costs: &[f64], temperature: f64, random: &mut Stream) -> Slot {
    let costs = slots.iter().map(|&slot| costs[slot as usize]);
    let lowest = costs.clone().fold(f64::INFINITY, f64::min);
    let spread = (costs.clone().fold(lowest, f64::max) - lowest) * temperature;
    let weight = |cost: f64| if cost > lowest { libm::exp((lowest - cost) / spread) } else { 1.0 };
    let mut total = 0.0;
    let running_totals: Vec<f64> = costs
        .map(|cost| {
            total += weight(cost);
            total
        })
        .collect();
    let drawn = random.random::<f64>() * total;
    slots[running_totals.partition_point(|&sum| sum <= drawn).min(slots.len() - 1)]
}
