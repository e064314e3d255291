//! Evidence that lies in the order of all requests: bursts, scattered prefixes and uneven load.

use rustc_hash::FxHashMap;

use super::slowest::{Slowest, span};
use crate::base::time::{MILLISECOND, Nanos, to_seconds};
use crate::event::RequestRecord;
use crate::router::Place;
use crate::workload::Workload;

/// At most so many of the slow requests are looked at one by one.
const SAMPLES: usize = 64;
/// The usual rate is the median over this many equal stretches of the run.
const STRETCHES: u64 = 16;
/// A burst has at least so many requests, and comes at so many times the usual rate.
const BURST_REQUESTS: usize = 20;
const BURST_FACTOR: f64 = 2.5;

/// Ended requests in order of arrival. There is at least one.
pub struct Traffic<'a>(Vec<&'a RequestRecord>);

/// Arrivals each second.
pub struct Burst {
    pub rate: f64,
    pub usual_rate: f64,
}

/// Shares of all prompt tokens.
pub struct Reuse {
    pub hit: f64,
    /// What one cache as large as all the workers' together would hit.
    pub pooled: f64,
    /// What a cache that never evicts would hit.
    pub unlimited: f64,
}

impl<'a> Traffic<'a> {
    pub fn new(records: &'a [RequestRecord]) -> Self {
        let mut all: Vec<_> = records.iter().collect();
        all.sort_by_key(|record| (record.arrival, record.id));
        Self(all)
    }

    fn arrived_before(&self, time: Nanos) -> usize {
        self.0.partition_point(|record| record.arrival < time)
    }

    /// Whether they are many, and all came at one instant.
    pub fn came_at_once(&self) -> bool {
        self.0.len() >= BURST_REQUESTS && self.0[0].arrival == self.0[self.0.len() - 1].arrival
    }

    /// If most of the slow requests came in one, or just behind it.
    pub fn burst(&self, slowest: &Slowest) -> Option<Burst> {
        let (first, last) = (self.0[0].arrival, self.0[self.0.len() - 1].arrival);
        let stretch = Some((last - first) / STRETCHES).filter(|&length| length > 0)?;
        let within = |from, to| self.arrived_before(to) - self.arrived_before(from);
        let starts = (0..STRETCHES).map(|index| first + index * stretch);
        let usual = median(starts.map(|from| within(from, from + stretch) as f64)).max(1.0);
        let usual_rate = usual / to_seconds(stretch);
        // Those that a request waits for came in about as long as it waits, or a few times that.
        let rate_before = |record: &RequestRecord| {
            let wait = record.ttft().unwrap_or(record.latency()).max(MILLISECOND);
            let rates = [wait / 4, wait, wait * 4, stretch].map(|window| {
                let came = within(record.arrival.saturating_sub(window), record.arrival + 1);
                if came < BURST_REQUESTS { 0.0 } else { came as f64 / to_seconds(window) }
            });
            rates.into_iter().fold(0.0, f64::max)
        };
        let rate = median(sample(slowest).map(rate_before));
        (rate >= BURST_FACTOR * usual_rate).then_some(Burst { rate, usual_rate })
    }

    /// The median slow request's figure over that of its neighbours in time on other workers.
    pub fn unevenness(
        &self,
        slowest: &Slowest,
        workers: usize,
        place: impl Fn(&RequestRecord) -> Option<Place>,
    ) -> f64 {
        let reach = (2 * workers).min(SAMPLES);
        let ratio = |record: &RequestRecord| {
            let at = self.0.partition_point(|it| (it.arrival, it.id) < (record.arrival, record.id));
            let near = &self.0[at.saturating_sub(reach)..self.0.len().min(at + reach + 1)];
            let elsewhere = near.iter().filter(|other| place(other) != place(record));
            let theirs = median(elsewhere.map(|other| span(other, slowest.metric)));
            if theirs > 0.0 { span(record, slowest.metric) / theirs } else { 1.0 }
        };
        median(sample(slowest).map(ratio))
    }

    /// A prefix counts as cached once a request with it has had its first token, and as evicted
    /// once `capacity` new tokens have come after its last use.
    pub fn reuse(&self, workload: &Workload, capacity: u64) -> Reuse {
        #[derive(Clone, Copy)]
        struct Seen {
            end: u32,
            since: Nanos,
            last_use: u64,
        }
        let mut strands = FxHashMap::<_, Seen>::default();
        let [mut prompts, mut hit, mut pooled, mut unlimited, mut written] = [0_u64; 5];
        for record in self.0.iter().filter(|record| record.ttft().is_some()) {
            let (mut kept, mut known) = (0, 0);
            let path = workload.requests.get(record.id.index()).map(|it| it.path.segments());
            for segment in path.into_iter().flatten().filter(|it| !it.strand.is_private()) {
                let since = record.arrival + record.to_first_token;
                let fresh = Seen { end: segment.end, since, last_use: written };
                let seen = strands.entry(segment.strand).or_insert(fresh);
                if seen.since <= record.arrival {
                    known = segment.end.min(seen.end).min(record.input_length);
                    kept = if written - seen.last_use < capacity { known } else { kept };
                }
                let end = seen.end.max(segment.end);
                *seen = Seen { end, since: seen.since.min(since), ..fresh };
            }
            prompts += u64::from(record.input_length);
            hit += u64::from(record.cached_tokens);
            pooled += u64::from(kept);
            unlimited += u64::from(known);
            written += u64::from(record.input_length - kept) + u64::from(record.output_length);
        }
        let [hit, pooled, unlimited] =
            [hit, pooled, unlimited].map(|tokens| tokens as f64 / prompts.max(1) as f64);
        Reuse { hit, pooled, unlimited }
    }
}

fn sample<'a>(slowest: &Slowest<'a>) -> impl Iterator<Item = &'a RequestRecord> {
    slowest.records.iter().copied().step_by(slowest.records.len().div_ceil(SAMPLES))
}

/// 0 of nothing.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}
