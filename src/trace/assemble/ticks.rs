//! A coarse clock gives many requests one timestamp, and so makes bursts that never happened.

use crate::base::text::{count, duration};
use crate::base::time::{MILLISECOND, Nanos};
use crate::trace::log::Log;
use crate::trace::table::Row;

/// A finer tick is about as long as a pass, and fewer rows are likely bursts written on purpose.
const COARSE_TICK: Nanos = 50 * MILLISECOND;
const MANY_ROWS: usize = 20;

/// Spreads the rows of each tick over it if `spread` says so, and warns if it says nothing.
pub fn settle(rows: &mut [Row], spread: Option<bool>, is_open_loop: bool, log: &mut Log<'_>) {
    if spread == Some(false) || log.is_inline() {
        return;
    }
    let mut times: Vec<&mut Nanos> = rows.iter_mut().filter_map(|row| row.time.as_mut()).collect();
    times.sort();
    let mut gaps: Vec<Nanos> = times.array_windows().map(|[a, b]| **b - **a).collect();
    gaps.retain(|&gap| gap > 0);
    let (requests, instants) = (times.len(), gaps.len() + 1);
    match (tick(&mut gaps).filter(|_| instants < requests), spread) {
        (Some(tick), Some(true)) => spread_over(tick, &mut times),
        (None, Some(true)) => {
            log.warn("workload.trace.spread has no effect: no requests share the tick of a clock");
        }
        (Some(tick), _) => {
            let is_bunched = requests >= MANY_ROWS && 2 * requests >= 3 * instants;
            if is_open_loop && is_bunched && tick >= COARSE_TICK && is_regular(&gaps, tick) {
                log.warn(format!(
                    "the trace's clock ticks every {}, so its {} requests arrive in {} bunches, \
                     which lengthens TTFT; set workload.trace.spread to true to spread them over \
                     each tick, or to false to keep them",
                    duration(tick),
                    count(requests as u64),
                    count(instants as u64),
                ));
            }
        }
        (None, _) => {}
    }
}

/// The shortest gap that is common, which a stamp that is a little early or late does not move.
fn tick(gaps: &mut [Nanos]) -> Option<Nanos> {
    gaps.sort_unstable();
    let short = *gaps.get(gaps.len() / 10)?;
    let single_ticks = gaps.partition_point(|&gap| gap - short.min(gap) <= short / 2);
    Some(gaps[single_ticks / 2])
}

/// Whether nearly all gaps are whole ticks, to a hundredth.
fn is_regular(gaps: &[Nanos], tick: Nanos) -> bool {
    let is_whole = |&&gap: &&Nanos| (gap % tick).min(tick - gap % tick) <= tick / 100;
    10 * gaps.iter().filter(is_whole).count() >= 9 * gaps.len()
}

/// Evenly, in the order of the file, and never past the next timestamp. `times` are sorted.
fn spread_over(tick: Nanos, times: &mut [&mut Nanos]) {
    let mut next = Nanos::MAX;
    for bunch in times.chunk_by_mut(|a, b| a == b).rev() {
        let start = *bunch[0];
        let step = tick.min(next - start) / bunch.len() as u64;
        (0..).zip(bunch).for_each(|(index, time)| **time += index * step);
        next = start;
    }
}
