//! The cluster over time, at two scales: the latest ticks, and the whole run in buckets that
//! double in width whenever there are too many.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::RECENT_TICKS;
use crate::base::time::{Nanos, to_seconds};
use crate::live::{MarkKind, Quantiles, TimelineMark};
use crate::report::rank_of;

pub const MOST_BUCKETS: usize = 240;
/// Shares are summed as whole millionths, so that sums do not depend on their grouping.
pub const WHOLE: f64 = 1e6;

/// Coarser than the report's, since there are hundreds: a percentile is within 0.4%.
type Histogram = crate::report::Histogram<7>;

fn quantiles(times: &Histogram) -> Option<Quantiles> {
    let count = times.count();
    let at = |percentile| times.nth_ms(rank_of(percentile, count));
    Some(Quantiles { p50_ms: at(50.0)?, p99_ms: at(99.0)? })
}

/// The cluster over time, oldest point first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chart {
    /// The time axis. It moves only when the points reach its end.
    pub from: Nanos,
    pub to: Nanos,
    pub points: Vec<Point>,
    /// The times of which nothing is known. A simulation has none.
    pub gaps: Vec<Range<Nanos>>,
}

impl Chart {
    /// The place of the point that ends nearest to `time`.
    pub fn nearest(&self, time: Nanos) -> Option<usize> {
        (0..self.points.len()).min_by_key(|&index| self.points[index].at.abs_diff(time))
    }
}

/// One bucket of time. Only real servers leave any but the latencies unknown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// When the bucket ends.
    pub at: Nanos,
    pub length: Nanos,
    /// None without a sample in the bucket.
    pub ttft: Option<Quantiles>,
    pub itl: Option<Quantiles>,
    pub output_tokens_per_second: Option<f64>,
    pub queue: Option<f64>,
    pub in_flight: Option<f64>,
    /// The active share of all blocks, from 0 to 1.
    pub kv: Option<f64>,
    /// Active workers.
    pub workers: Option<f64>,
    pub preemptions: Option<u64>,
}

/// What happened during some ticks.
#[derive(Clone, Debug, Default)]
pub struct Flows {
    pub ttft: Histogram,
    pub itl: Histogram,
    pub output_tokens: u64,
    pub preemptions: u64,
    pub first_preemption: Option<Nanos>,
    pub first_miss: Option<Nanos>,
}

impl Flows {
    fn merge(&mut self, later: &Self) {
        self.ttft.merge(&later.ttft);
        self.itl.merge(&later.itl);
        self.output_tokens += later.output_tokens;
        self.preemptions += later.preemptions;
        self.first_preemption = self.first_preemption.or(later.first_preemption);
        self.first_miss = self.first_miss.or(later.first_miss);
    }

    pub fn marks(&self) -> impl Iterator<Item = TimelineMark> {
        let mark = |at: Option<Nanos>, kind| at.map(|at| TimelineMark { at, kind });
        mark(self.first_miss, MarkKind::Miss)
            .into_iter()
            .chain(mark(self.first_preemption, MarkKind::Preemption))
    }
}

/// Levels at the ends of some ticks, summed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Levels {
    pub ticks: u64,
    pub queue: u64,
    pub in_flight: u64,
    pub kv: u64,
    pub workers: u64,
}

impl Levels {
    fn add(&mut self, other: Self, times: u64) {
        self.ticks += other.ticks * times;
        self.queue += other.queue * times;
        self.in_flight += other.in_flight * times;
        self.kv += other.kv * times;
        self.workers += other.workers * times;
    }
}

pub fn point(at: Nanos, length: Nanos, flows: &Flows, levels: Levels) -> Point {
    let mean = |sum: u64| sum as f64 / levels.ticks as f64;
    Point {
        at,
        length,
        ttft: quantiles(&flows.ttft),
        itl: quantiles(&flows.itl),
        output_tokens_per_second: Some(flows.output_tokens as f64 / to_seconds(length)),
        queue: Some(mean(levels.queue)),
        in_flight: Some(mean(levels.in_flight)),
        kv: Some(mean(levels.kv) / WHOLE),
        workers: Some(mean(levels.workers)),
        preemptions: Some(flows.preemptions),
    }
}

#[derive(Clone, Debug, Default)]
struct Bucket {
    flows: Flows,
    levels: Levels,
}

#[derive(Clone, Debug)]
pub struct Series {
    tick: Nanos,
    /// Ticks closed so far.
    ticks: u64,
    recent: VecDeque<Point>,
    /// Ticks in each bucket.
    width: u64,
    closed: Vec<Arc<(Bucket, Point)>>,
    open: Bucket,
}

impl Series {
    pub fn new(tick: Nanos) -> Self {
        let (recent, closed, open) = Default::default();
        Self { tick, ticks: 0, recent, width: 1, closed, open }
    }

    /// When the last closed tick ended.
    pub fn end(&self) -> Nanos {
        self.ticks * self.tick
    }

    /// Closes `count` ticks at the same levels. Unless that is 1, `flows` is empty.
    pub fn close(&mut self, count: u64, flows: &Flows, levels: Levels) {
        let last = self.ticks + count;
        let each = point(0, self.tick, flows, levels);
        for tick in last - count.min(RECENT_TICKS as u64)..last {
            super::push_within(
                &mut self.recent,
                RECENT_TICKS,
                Point { at: (tick + 1) * self.tick, ..each },
            );
        }
        self.open.flows.merge(flows);
        while self.ticks < last {
            let share = (self.width - self.open.levels.ticks).min(last - self.ticks);
            self.open.levels.add(levels, share);
            self.ticks += share;
            if self.open.levels.ticks == self.width {
                self.close_bucket();
            }
        }
    }

    fn with_point(&self, bucket: Bucket, at: Nanos) -> Arc<(Bucket, Point)> {
        let point = point(at, bucket.levels.ticks * self.tick, &bucket.flows, bucket.levels);
        Arc::new((bucket, point))
    }

    fn close_bucket(&mut self) {
        let bucket = std::mem::take(&mut self.open);
        self.closed.push(self.with_point(bucket, self.end()));
        if self.closed.len() == MOST_BUCKETS {
            let merge = |pair: &[Arc<(Bucket, Point)>]| {
                let (mut both, (later, end)) = (pair[0].0.clone(), &*pair[1]);
                both.flows.merge(&later.flows);
                both.levels.add(later.levels, 1);
                self.with_point(both, end.at)
            };
            self.closed = self.closed.chunks(2).map(merge).collect();
            self.width *= 2;
        }
    }

    pub fn recent(&self) -> Chart {
        let span = RECENT_TICKS as u64 * self.tick;
        let from = self.end().saturating_sub(span);
        Chart {
            from,
            to: from + span,
            points: self.recent.iter().copied().collect(),
            gaps: Vec::new(),
        }
    }

    pub fn whole(&self) -> Chart {
        let Bucket { flows, levels } = &self.open;
        let open =
            (levels.ticks > 0).then(|| point(self.end(), levels.ticks * self.tick, flows, *levels));
        let points = self.closed.iter().map(|closed| closed.1).chain(open).collect();
        let buckets = (self.closed.len() + 1).next_multiple_of(MOST_BUCKETS / 4);
        Chart { from: 0, to: buckets as u64 * self.width * self.tick, points, gaps: Vec::new() }
    }

    fn buckets(&self) -> impl Iterator<Item = &Bucket> {
        self.closed.iter().map(|closed| &closed.0).chain([&self.open])
    }

    pub fn marks(&self) -> impl Iterator<Item = TimelineMark> {
        self.buckets().flat_map(|bucket| bucket.flows.marks())
    }

    pub fn size_in_bytes(&self) -> usize {
        let bucket = |Bucket { flows, .. }: &Bucket| {
            size_of::<(Bucket, Point)>() + flows.ttft.size_in_bytes() + flows.itl.size_in_bytes()
        };
        self.recent.len() * size_of::<Point>() + self.buckets().map(bucket).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_ticks_taken_at_once_equal_those_taken_singly() {
        let levels = Levels { ticks: 1, queue: 3, in_flight: 5, kv: 333_333, workers: 2 };
        let (mut at_once, mut singly) = (Series::new(10), Series::new(10));
        at_once.close(1001, &Flows::default(), levels);
        (0..1001).for_each(|_| singly.close(1, &Flows::default(), levels));
        assert_eq!((at_once.recent(), at_once.whole()), (singly.recent(), singly.whole()));
        assert_eq!(at_once.whole().points.len(), 126);
    }
}
