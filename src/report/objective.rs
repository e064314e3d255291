//! Judging requests against the `slo`.

use super::Rules;
use super::stats::rank_of;
use crate::base::text::truncate;
use crate::base::time::{MILLISECOND, to_ms};
use crate::event::{Outcome, RequestRecord};
use crate::scenario::Objective;
use crate::workload::Workload;

const DEFAULT_PERCENTILE: f64 = 99.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Ttft,
    Itl,
    MaxGap,
    E2e,
}

/// One bound of an objective, against what was measured. A rejected or failed request counts as
/// infinitely slow.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub class: Option<String>,
    pub metric: Metric,
    pub percentile: f64,
    pub bound_ms: f64,
    pub measured_ms: f64,
    pub met: bool,
}

impl Verdict {
    /// What was measured, as a multiple of the bound.
    pub fn excess(&self) -> f64 {
        self.measured_ms / self.bound_ms
    }

    /// Like `p99 TTFT of chat`.
    pub fn figure(&self) -> String {
        let class = self.class.as_ref().map(|class| format!(" of {}", truncate(class, 24)));
        format!("p{} {}{}", self.percentile, self.metric.name(), class.unwrap_or_default())
    }
}

impl Metric {
    /// Its name for people. The bound on ITL is held against each request's mean gap, its TPOT.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ttft => "TTFT",
            Self::Itl => "TPOT",
            Self::MaxGap => "max gap",
            Self::E2e => "E2E",
        }
    }

    /// Its name in JSON output, and with `_ms` in the `slo`.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Ttft => "ttft",
            Self::Itl => "itl",
            Self::MaxGap => "max_gap",
            Self::E2e => "e2e",
        }
    }

    /// A request with no tokens can meet only a bound on the whole.
    pub fn of(self, record: &RequestRecord) -> f64 {
        match self {
            _ if record.outcome != Outcome::Completed => f64::INFINITY,
            Self::E2e => to_ms(record.latency()),
            _ if record.output_length == 0 => f64::INFINITY,
            Self::Ttft => to_ms(record.to_first_token),
            Self::Itl => record.tpot().unwrap_or(0.0) / MILLISECOND as f64,
            Self::MaxGap => to_ms(record.max_gap),
        }
    }
}

pub fn percentile_of(slo: &Objective) -> f64 {
    slo.percentile.unwrap_or(DEFAULT_PERCENTILE)
}

pub(super) fn bounds(objective: &Objective) -> impl Iterator<Item = (Metric, f64)> {
    let Objective { ttft_ms, tpot_ms, itl_ms, max_gap_ms, e2e_ms, .. } = *objective;
    let all = [
        (Metric::Ttft, ttft_ms),
        (Metric::Itl, tpot_ms.or(itl_ms)),
        (Metric::MaxGap, max_gap_ms),
        (Metric::E2e, e2e_ms),
    ];
    all.into_iter().filter_map(|(metric, bound)| Some((metric, bound?)))
}

/// A request's class and that class's objective, if it has one of its own.
pub(super) fn own_objective<'a>(
    slo: &'a Objective,
    workload: &Workload,
    record: &RequestRecord,
) -> Option<(&'a String, &'a Objective)> {
    slo.classes.get_key_value(workload.classes.get(usize::from(record.class?))?)
}

/// The first bound that a completed request misses, under its class's objective.
pub fn missed(slo: &Objective, workload: &Workload, record: &RequestRecord) -> Option<Metric> {
    let objective = own_objective(slo, workload, record).map_or(slo, |(_, own)| own);
    bounds(objective).find(|&(metric, bound)| metric.of(record) > bound).map(|(metric, _)| metric)
}

/// One for each bound that some request falls under.
pub(super) fn verdicts<'a>(
    rules: &Rules,
    records: impl Iterator<Item = &'a RequestRecord> + Clone,
) -> Vec<Verdict> {
    let Some(slo) = &rules.slo else { return Vec::new() };
    let classes = slo.classes.iter().map(|(name, objective)| (Some(name), objective));
    let mut verdicts = Vec::new();
    for (class, objective) in [(None, slo)].into_iter().chain(classes) {
        let percentile = objective.percentile.unwrap_or(percentile_of(slo));
        let judged = records.clone().filter(|record| {
            own_objective(slo, &rules.workload, record).map(|(name, _)| name) == class
        });
        for (metric, bound_ms) in bounds(objective) {
            let mut samples: Vec<f64> = judged.clone().map(|record| metric.of(record)).collect();
            if samples.is_empty() {
                continue;
            }
            let rank = rank_of(percentile, samples.len() as u64) as usize;
            let measured_ms = *samples.select_nth_unstable_by(rank, f64::total_cmp).1;
            let (class, met) = (class.cloned(), measured_ms <= bound_ms);
            verdicts.push(Verdict { class, metric, percentile, bound_ms, measured_ms, met });
        }
    }
    verdicts
}
