//! The figures that kvscope reads, whatever an engine calls them.

use strum::EnumCount;

use super::Histogram;

/// A level at the moment of the scrape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount)]
pub enum Gauge {
    Running,
    Waiting,
    /// The share of usable KV that requests hold, from 0 to 1.
    KvUsage,
    /// The size of the cache, with the block that vLLM reserves.
    KvTokens,
    BlockSize,
    /// Only SGLang states it.
    ContextLength,
}

/// A total since the server started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount)]
pub enum Counter {
    /// Requests that have ended, for any reason that the server counts.
    Finished,
    /// Requests refused at the door.
    Rejected,
    Preemptions,
    /// With the cached ones. vLLM counts them at the first token, and SGLang at the end.
    PromptTokens,
    OutputTokens,
    /// Prompt tokens that were looked up in the prefix cache, and those that were found.
    CacheQueries,
    CacheHits,
    /// How often drafts were checked, their tokens, and those accepted.
    Drafts,
    DraftTokens,
    AcceptedTokens,
}

/// A histogram since the server started, in seconds or tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount)]
pub enum Measure {
    Ttft,
    /// Each gap between two tokens.
    Itl,
    /// A request's mean gap.
    Tpot,
    E2e,
    QueueTime,
    PrefillTime,
    DecodeTime,
    PromptLength,
    OutputLength,
}

/// The figures of one engine, or of several together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    pub(super) gauges: [Option<f64>; Gauge::COUNT],
    pub(super) counters: [Option<f64>; Counter::COUNT],
    pub(super) histograms: [Option<Histogram>; Measure::COUNT],
}

impl Figures {
    pub fn gauge(&self, gauge: Gauge) -> Option<f64> {
        self.gauges[gauge as usize]
    }

    pub fn counter(&self, counter: Counter) -> Option<f64> {
        self.counters[counter as usize]
    }

    pub fn histogram(&self, measure: Measure) -> Option<&Histogram> {
        self.histograms[measure as usize].as_ref()
    }

    pub fn mean(&self, measure: Measure) -> Option<f64> {
        self.histogram(measure)?.mean()
    }

    /// Requests that run or wait.
    pub fn in_flight(&self) -> Option<f64> {
        Some(self.gauge(Gauge::Running)? + self.gauge(Gauge::Waiting)?)
    }

    pub fn hit_rate(&self) -> Option<f64> {
        let queries = self.counter(Counter::CacheQueries).filter(|&queries| queries > 0.0)?;
        Some((self.counter(Counter::CacheHits)? / queries).min(1.0))
    }

    /// Adds the counters and histograms of `other`. Gauges stay as they are.
    pub fn add(&mut self, other: &Self) {
        for (sum, count) in self.counters.iter_mut().zip(other.counters) {
            *sum = count.map(|count| count + sum.unwrap_or(0.0)).or(*sum);
        }
        for (sum, histogram) in self.histograms.iter_mut().zip(&other.histograms) {
            if let Some(histogram) = histogram {
                sum.get_or_insert_default().add(histogram);
            }
        }
    }

    /// What was counted after `earlier`, with today's gauges. What either lacks is absent.
    pub fn since(&self, earlier: &Self) -> Self {
        let counter = |index: usize| Some(self.counters[index]? - earlier.counters[index]?);
        let histogram = |index: usize| {
            Some(self.histograms[index].as_ref()?.since(earlier.histograms[index].as_ref()?))
        };
        Self {
            gauges: self.gauges,
            counters: std::array::from_fn(|index| counter(index).map(|rise| rise.max(0.0))),
            histograms: std::array::from_fn(histogram),
        }
    }

    /// Whether anything that only grows is less than it was.
    pub(super) fn fell_since(&self, earlier: &Self) -> bool {
        let mut pairs = self.counts().zip(earlier.counts());
        pairs.any(|pair| matches!(pair, (Some(now), Some(before)) if now < before))
    }

    fn counts(&self) -> impl Iterator<Item = Option<f64>> {
        let histograms = self.histograms.iter().map(|it| it.as_ref().map(|it| it.count));
        self.counters.into_iter().chain(histograms)
    }

    /// Takes from `other` what is absent here.
    pub(super) fn fill_from(&mut self, other: Self) {
        fn fill<T, const N: usize>(slots: &mut [Option<T>; N], others: [Option<T>; N]) {
            slots.iter_mut().zip(others).for_each(|(slot, other)| *slot = slot.take().or(other));
        }
        fill(&mut self.gauges, other.gauges);
        fill(&mut self.counters, other.counters);
        fill(&mut self.histograms, other.histograms);
    }
}
