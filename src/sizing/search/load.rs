//! The highest load that meets the objective. It doubles, then bisects, which takes more load to
//! be no better.

use super::reading::Reading;
use super::{Depth, Edge, Search};
use crate::base::time::{Duration, round_nanos};
use crate::scenario::Scenario;
use crate::sizing::three_digits;

/// The search for a speedup stops when the two sides are this near.
const PRECISION: f64 = 1.01;
const DOUBLINGS: usize = 16;

impl Search {
    /// The highest speedup, to 1%, that holds on every seed. It starts from `first`.
    pub fn highest_speedup(&self, first: f64, set: impl Fn(f64) -> Vec<String>) -> Edge<f64> {
        highest_speedup(first, &|speedup| self.read(&set(speedup), Depth::Confirm))
    }

    /// The most clients of a closed loop that hold on every seed.
    pub fn highest_concurrency(&self, set: impl Fn(u32) -> Vec<String>) -> Edge<u32> {
        highest_concurrency(self.requests as u32, &|clients| self.holds(&set(clients)))
    }
}

/// The warm-up shrinks with the gaps, so that it leaves out the same requests.
pub fn speedup_settings(scenario: &Scenario, speedup: f64) -> Vec<String> {
    let ratio = scenario.workload.speedup.unwrap_or(1.0) / speedup;
    let warmup = scenario.warmup.map(|time| Duration(round_nanos(time.0 as f64 * ratio)));
    let warmup = warmup.filter(|&warmup| Some(warmup) != scenario.warmup);
    let warmup = warmup.map(|warmup| format!("warmup={warmup}"));
    [format!("workload.speedup={speedup}")].into_iter().chain(warmup).collect()
}

pub fn highest_speedup(first: f64, read: &dyn Fn(f64) -> Reading) -> Edge<f64> {
    let starts_met = read(first).is_met;
    let mut near = first;
    for _ in 0..DOUBLINGS {
        let far = three_digits(near * if starts_met { 2.0 } else { 0.5 });
        let reading = read(far);
        match (starts_met, reading.is_met) {
            (true, false) => return narrow(near, far, read),
            (false, true) => return narrow(far, near, read),
            (false, false) if reading.cannot_run || reading.serves_one_at_a_time => break,
            _ => near = far,
        }
    }
    if starts_met { Edge::at(near, None) } else { Edge::none([near], true) }
}

fn narrow(mut passing: f64, mut failing: f64, read: &dyn Fn(f64) -> Reading) -> Edge<f64> {
    while failing > passing * PRECISION {
        let middle = three_digits((passing * failing).sqrt());
        if middle <= passing || middle >= failing {
            break;
        }
        *if read(middle).is_met { &mut passing } else { &mut failing } = middle;
    }
    Edge::at(passing, [failing])
}

pub fn highest_concurrency(requests: u32, holds: &dyn Fn(u32) -> bool) -> Edge<u32> {
    let (mut passing, mut next) = (0, 1);
    while holds(next) {
        if next >= requests {
            return Edge::at(next, None);
        }
        (passing, next) = (next, next.saturating_mul(2).min(requests));
    }
    match bisect(passing, next, holds) {
        0 => Edge::none([1], true),
        most => Edge::at(most, [most + 1]),
    }
}

/// The value that holds next to one that does not, between two such, which come in either order.
pub fn bisect(mut holding: u32, mut failing: u32, holds: impl Fn(u32) -> bool) -> u32 {
    while failing.abs_diff(holding) > 1 {
        let middle = failing.midpoint(holding);
        *if holds(middle) { &mut holding } else { &mut failing } = middle;
    }
    holding
}
