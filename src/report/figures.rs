//! The figures of some requests: all of them, or one class.

use super::Rules;
use super::{Stats, missed, ratio};
use crate::base::time::{MILLISECOND, Nanos, to_ms, to_seconds};
use crate::event::{Outcome, Phase, RequestRecord};

/// Counts and token totals cover the whole run; the rest leaves out the warm-up.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    pub completed: u64,
    pub rejected: u64,
    pub failed: u64,
    /// Of the completed.
    pub shortened: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub request_throughput: f64,
    pub input_throughput: f64,
    pub output_throughput: f64,
    pub reused_ratio: f64,
    pub first_admission_reused_ratio: f64,
    pub ttft: Stats,
    pub ttst: Stats,
    pub tpot: Stats,
    /// Of each request's longest gap between two tokens.
    pub max_gap: Stats,
    pub e2e: Stats,
    pub goodput: Option<Goodput>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Goodput {
    pub requests: u64,
    pub request_throughput: f64,
    pub output_throughput: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Sums {
    pub last_completion: Nanos,
    rejected: u64,
    failed: u64,
    shortened: u64,
    completed: Volume,
    /// Completed and past the warm-up, and those of them that met the objective.
    measured: Volume,
    good: Volume,
    cached_tokens: u64,
    most_cached_tokens: u64,
    /// Over the requests past the warm-up that were let in: one that timed out has a story too.
    ended: u64,
    phases: [u128; Phase::ALL.len()],
}

#[derive(Clone, Copy, Debug, Default)]
struct Volume {
    requests: u64,
    input_tokens: u64,
    output_tokens: u64,
}

impl Volume {
    fn add(&mut self, record: &RequestRecord) {
        self.requests += 1;
        self.input_tokens += u64::from(record.input_length);
        self.output_tokens += u64::from(record.output_length);
    }
}

impl Sums {
    pub(super) fn add(&mut self, record: &RequestRecord, rules: &Rules) {
        let measured = record.arrival >= rules.warmup;
        if measured && !matches!(record.outcome, Outcome::Rejected(_)) {
            self.ended += 1;
            for (sum, &phase) in self.phases.iter_mut().zip(Phase::ALL) {
                *sum += u128::from(record.phases[phase]);
            }
        }
        match record.outcome {
            Outcome::Rejected(_) => return self.rejected += 1,
            Outcome::Failed(_) => return self.failed += 1,
            Outcome::Completed | Outcome::InFlight => self.completed.add(record),
        }
        self.shortened += u64::from(record.is_shortened());
        self.last_completion = self.last_completion.max(record.end);
        if measured {
            self.measured.add(record);
            self.cached_tokens += u64::from(record.cached_tokens);
            self.most_cached_tokens += u64::from(record.most_cached_tokens);
            if rules.slo.as_ref().is_some_and(|slo| missed(slo, &rules.workload, record).is_none())
            {
                self.good.add(record);
            }
        }
    }

    pub fn mean_phases(&self) -> Vec<(Phase, f64)> {
        let mean = |sum: u128| sum as f64 / self.ended as f64 / MILLISECOND as f64;
        let phases = Phase::ALL.iter().copied().zip(self.phases).filter(|&(_, sum)| sum > 0);
        phases.map(|(phase, sum)| (phase, mean(sum))).collect()
    }
}

impl Figures {
    /// `records` are those past the warm-up, and `window` is the time that they cover.
    pub(super) fn new<'a>(
        sums: &Sums,
        records: impl Iterator<Item = &'a RequestRecord>,
        window: Nanos,
        rules: &Rules,
    ) -> Self {
        let [mut ttft, mut ttst, mut tpot, mut max_gap, mut e2e] = [const { Vec::new() }; 5];
        for record in records.filter(|record| record.outcome == Outcome::Completed) {
            ttft.extend(record.ttft().map(to_ms));
            ttst.extend(record.ttst().map(to_ms));
            tpot.extend(record.tpot().map(|nanos| nanos / MILLISECOND as f64));
            max_gap.extend(record.ttst().map(|_| to_ms(record.max_gap)));
            e2e.extend(record.ttft().map(|_| to_ms(record.to_last_token)));
        }
        let per_second = |count: u64| count as f64 / to_seconds(window.max(1));
        Self {
            completed: sums.completed.requests,
            rejected: sums.rejected,
            failed: sums.failed,
            shortened: sums.shortened,
            input_tokens: sums.completed.input_tokens,
            output_tokens: sums.completed.output_tokens,
            request_throughput: per_second(sums.measured.requests),
            input_throughput: per_second(sums.measured.input_tokens),
            output_throughput: per_second(sums.measured.output_tokens),
            reused_ratio: ratio(sums.most_cached_tokens, sums.measured.input_tokens),
            first_admission_reused_ratio: ratio(sums.cached_tokens, sums.measured.input_tokens),
            ttft: Stats::exact(ttft),
            ttst: Stats::exact(ttst),
            tpot: Stats::exact(tpot),
            max_gap: Stats::exact(max_gap),
            e2e: Stats::exact(e2e),
            goodput: rules.slo.as_ref().map(|_| Goodput {
                requests: sums.good.requests,
                request_throughput: per_second(sums.good.requests),
                output_throughput: per_second(sums.good.output_tokens),
            }),
        }
    }
}
