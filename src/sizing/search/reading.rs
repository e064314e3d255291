//! What the searches need to know of a judgement, to choose what to try next.

use super::steady::is_steady;
use super::{Judgement, Trial, Unjudged};
use crate::report::{Metric, Verdict};

/// A miss is wide if its figure is this many times its bound, and was certain this early.
const WIDE_EXCESS: f64 = 1.1;
const WIDE_PROGRESS: f64 = 0.7;
/// Under steady traffic this is enough, if it is the median that misses, since that varies little.
const STEADY_EXCESS: f64 = 1.03;

#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub is_met: bool,
    /// The seeds that met the objective, if the first did.
    pub seeds_met: usize,
    pub excess: f64,
    pub wide_misses: Vec<Metric>,
    pub cannot_run: bool,
    pub is_steady: bool,
    pub reuses_prefixes: bool,
    pub is_mostly_idle: bool,
    pub serves_one_at_a_time: bool,
}

impl Reading {
    pub fn of(judgement: Result<Judgement, Unjudged>) -> Self {
        let Ok(judgement) = judgement else {
            return Self { cannot_run: true, excess: f64::INFINITY, ..Self::default() };
        };
        let is_steady = is_steady(&judgement.candidate.settings.scenario);
        let is_wide = |trial: &Trial, verdict: &Verdict| {
            trial.progress < WIDE_PROGRESS && verdict.excess() > WIDE_EXCESS
                || is_steady && verdict.percentile <= 50.0 && verdict.excess() > STEADY_EXCESS
        };
        let misses = judgement.trials.iter().filter(|trial| !trial.is_met);
        let wide = misses.flat_map(|it| it.report.verdicts.iter().filter(|one| is_wide(it, one)));
        let report = &judgement.first().report;
        Self {
            is_met: judgement.is_met(),
            seeds_met: if judgement.first().is_met { judgement.seeds_met() } else { 0 },
            excess: judgement.excess(),
            wide_misses: wide.map(|verdict| verdict.metric).collect(),
            cannot_run: false,
            is_steady,
            reuses_prefixes: report.overall.reused_ratio > 0.01,
            is_mostly_idle: report.workers.len() as u64 >= 4 * report.tally.max_in_flight,
            serves_one_at_a_time: report.tally.max_in_flight <= 1,
        }
    }

    pub fn is_wide_miss(&self) -> bool {
        self.cannot_run || !self.wide_misses.is_empty()
    }

    pub fn misses_widely_like(&self, smaller: &Self) -> bool {
        self.is_wide_miss() && (smaller.cannot_run || self.is_steady)
            || self.wide_misses.iter().any(|metric| smaller.wide_misses.contains(metric))
    }
}
