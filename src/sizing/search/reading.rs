//! What the searches need to know of a judgement, to choose what to try next.

use super::{Judgement, Unjudged};
use crate::report::Metric;

/// A miss is wide if its figure is this many times its bound, and was certain this early.
const WIDE_EXCESS: f64 = 1.1;
const WIDE_PROGRESS: f64 = 0.7;

#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub is_met: bool,
    /// The seeds that met the objective, if the first did.
    pub seeds_met: usize,
    pub excess: f64,
    pub wide_misses: Vec<Metric>,
    pub cannot_run: bool,
    pub reuses_prefixes: bool,
    pub is_mostly_idle: bool,
    pub serves_one_at_a_time: bool,
}

impl Reading {
    pub fn of(judgement: Result<Judgement, Unjudged>) -> Self {
        let Ok(judgement) = judgement else {
            return Self { cannot_run: true, excess: f64::INFINITY, ..Self::default() };
        };
        let misses = judgement.trials.iter().filter(|trial| !trial.is_met);
        let early = misses.filter(|trial| trial.progress < WIDE_PROGRESS);
        let verdicts = early.flat_map(|trial| &trial.report.verdicts);
        let wide = verdicts.filter(|verdict| verdict.measured_ms > WIDE_EXCESS * verdict.bound_ms);
        let report = &judgement.first().report;
        Self {
            is_met: judgement.is_met(),
            seeds_met: if judgement.first().is_met { judgement.seeds_met() } else { 0 },
            excess: judgement.excess(),
            wide_misses: wide.map(|verdict| verdict.metric).collect(),
            cannot_run: false,
            reuses_prefixes: report.overall.reused_ratio > 0.01,
            is_mostly_idle: report.workers.len() as u64 >= 4 * report.tally.max_in_flight,
            serves_one_at_a_time: report.tally.max_in_flight <= 1,
        }
    }

    pub fn is_wide_miss(&self) -> bool {
        self.cannot_run || !self.wide_misses.is_empty()
    }

    pub fn misses_widely_like(&self, smaller: &Self) -> bool {
        self.is_wide_miss() && smaller.cannot_run
            || self.wide_misses.iter().any(|metric| smaller.wide_misses.contains(metric))
    }
}
