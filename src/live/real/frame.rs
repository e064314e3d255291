//! What is kept of one tick. Counts run from the first scrape, through any restart, so the flow
//! between two frames is their difference.

use std::sync::Arc;

use super::log::Entry;
use crate::base::time::Nanos;
use crate::scrape::{Counter, Figures, Gauge, Histogram, Measure};

/// A share of the KV cache is kept in millionths, so that 95% is exactly that.
pub const WHOLE_CACHE: u32 = 1_000_000;

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub at: Nanos,
    /// By slot. Engines that were found later have none.
    pub engines: Box<[EngineFrame]>,
    /// These three are of the engines that answered.
    pub answering: u32,
    pub levels: Levels,
    pub tokens_per_second: Option<f64>,
    /// These three are of every server.
    pub counts: Counts,
    pub ttft: Histogram,
    pub itl: Histogram,
    pub entries: Box<[Entry]>,
}

#[derive(Clone, Debug, Default)]
pub struct EngineFrame {
    /// Why it has no levels.
    pub trouble: Option<Arc<str>>,
    pub levels: Levels,
    pub counts: Counts,
}

/// None where the metrics do not say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Levels {
    pub queue: Option<u32>,
    pub running: Option<u32>,
    pub kv: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub finished: Option<u64>,
    pub rejected: Option<u64>,
    pub preemptions: Option<u64>,
    /// Tokens found in the cache, and tokens looked up.
    pub hits: Ratio,
    /// Seconds, and how many there were.
    pub ttft: Ratio,
    pub itl: Ratio,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Ratio(pub f64, pub f64);

impl Frame {
    pub fn size_in_bytes(&self) -> usize {
        let buckets = size_of_val(&*self.ttft.buckets) + size_of_val(&*self.itl.buckets);
        size_of::<Self>() + size_of_val(&*self.engines) + size_of_val(&*self.entries) + buckets
    }

    /// That engine's, or with none the whole cluster's.
    pub fn figures_of(&self, slot: Option<usize>) -> (Levels, Counts) {
        match slot {
            None => (self.levels, self.counts),
            Some(slot) => {
                self.engines.get(slot).map(|it| (it.levels, it.counts)).unwrap_or_default()
            }
        }
    }
}

impl Levels {
    pub fn of(figures: &Figures) -> Self {
        let millionths = |share: f64| (share.min(1.0) * f64::from(WHOLE_CACHE)).round() as u32;
        Self {
            queue: figures.gauge(Gauge::Waiting).map(|count| count as u32),
            running: figures.gauge(Gauge::Running).map(|count| count as u32),
            kv: figures.gauge(Gauge::KvUsage).map(millionths),
        }
    }

    /// Of several engines, each with the size of its cache.
    pub fn total(engines: impl Iterator<Item = (Self, f64)> + Clone) -> Self {
        let sum = |of: fn(Self) -> Option<u32>| {
            engines.clone().filter_map(|(levels, _)| of(levels)).reduce(u32::saturating_add)
        };
        let caches = engines.clone().filter_map(|(it, size)| Some((f64::from(it.kv?), size)));
        let kv = caches.fold(Ratio::default(), |sum, (kv, size)| sum.plus(kv * size, size));
        Self {
            queue: sum(|it| it.queue),
            running: sum(|it| it.running),
            kv: kv.value().map(|mean| mean.round() as u32),
        }
    }

    pub fn in_flight(self) -> Option<u32> {
        Some(self.queue?.saturating_add(self.running?))
    }

    pub fn kv_share(self) -> Option<f64> {
        Some(f64::from(self.kv?) / f64::from(WHOLE_CACHE))
    }
}

impl Counts {
    pub fn add(&mut self, rise: &Figures) {
        let add = |sum: &mut Option<u64>, counter| {
            let rise = rise.counter(counter).map(|rise| rise as u64);
            *sum = rise.map(|rise| rise.saturating_add(sum.unwrap_or(0))).or(*sum);
        };
        add(&mut self.finished, Counter::Finished);
        add(&mut self.rejected, Counter::Rejected);
        add(&mut self.preemptions, Counter::Preemptions);
        let hits = rise.counter(Counter::CacheHits).zip(rise.counter(Counter::CacheQueries));
        self.hits = hits.map_or(self.hits, |(hits, queries)| self.hits.plus(hits, queries));
        for (mean, measure) in [(&mut self.ttft, Measure::Ttft), (&mut self.itl, Measure::Itl)] {
            *mean = rise.histogram(measure).map_or(*mean, |it| mean.plus(it.sum, it.count));
        }
    }

    pub fn preemptions_since(self, earlier: Self) -> Option<u64> {
        Some(self.preemptions?.saturating_sub(earlier.preemptions.unwrap_or(0)))
    }
}

impl Ratio {
    fn plus(self, part: f64, whole: f64) -> Self {
        Self(self.0 + part, self.1 + whole)
    }

    pub fn value(self) -> Option<f64> {
        (self.1 > 0.0).then(|| self.0 / self.1)
    }
}
