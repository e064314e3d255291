//! Tells, part of the way through a run, when the requests still to end can no longer change its
//! verdict.

use super::objective::{bounds, own_objective};
use super::{Metric, Recorder, Rules, percentile_of, rank_of};
use crate::event::RequestRecord;

/// A request is far over a bound at this many times it.
const FAR: f64 = 1.1;
/// A start is hopeless if this share of its requests are far over, out of this many at least.
const HOPELESS_SHARE: f64 = 0.9;
const LEAST_SAMPLE: u64 = 80;

pub struct Referee {
    scores: Vec<Score>,
    /// The ended requests that have been scored.
    seen: usize,
}

/// How the ended requests have done against one bound.
struct Score {
    class: Option<String>,
    metric: Metric,
    percentile: f64,
    bound_ms: f64,
    within: u64,
    over: u64,
    far_over: u64,
}

impl Referee {
    pub fn new(rules: &Rules) -> Self {
        let mut scores = Vec::new();
        if let Some(slo) = &rules.slo {
            let classes = slo.classes.iter().map(|(name, objective)| (Some(name), objective));
            for (class, objective) in [(None, slo)].into_iter().chain(classes) {
                scores.extend(bounds(objective).map(|(metric, bound_ms)| Score {
                    class: class.cloned(),
                    metric,
                    percentile: objective.percentile.unwrap_or(percentile_of(slo)),
                    bound_ms,
                    within: 0,
                    over: 0,
                    far_over: 0,
                }));
            }
        }
        Self { scores, seen: 0 }
    }

    /// Whether a run of at most `requests` will meet its objective, if that is certain by now.
    pub fn verdict(&mut self, recorder: &Recorder, requests: u64) -> Option<bool> {
        let records = recorder.records();
        for record in &records[self.seen..] {
            self.score(recorder.rules(), record);
        }
        self.seen = records.len();
        let to_come = requests.saturating_sub(self.seen as u64);
        let verdicts = || self.scores.iter().map(|score| score.verdict(to_come));
        if verdicts().any(|verdict| verdict == Some(false)) {
            return Some(false);
        }
        (!self.scores.is_empty() && verdicts().all(|verdict| verdict == Some(true))).then_some(true)
    }

    /// Whether nearly all that [`Self::verdict`] has seen are far over a bound that half must meet.
    pub fn is_far_off(&self) -> bool {
        self.scores.iter().any(|score| {
            let judged = score.within + score.over;
            score.percentile >= 50.0
                && judged >= LEAST_SAMPLE
                && score.far_over as f64 >= HOPELESS_SHARE * judged as f64
        })
    }

    fn score(&mut self, rules: &Rules, record: &RequestRecord) {
        let Some(slo) = rules.slo.as_ref().filter(|_| record.arrival >= rules.warmup) else {
            return;
        };
        let class = own_objective(slo, &rules.workload, record).map(|(name, _)| name);
        for score in self.scores.iter_mut().filter(|score| score.class.as_ref() == class) {
            let measured_ms = score.metric.of(record);
            score.far_over += u64::from(measured_ms > FAR * score.bound_ms);
            match measured_ms <= score.bound_ms {
                true => score.within += 1,
                false => score.over += 1,
            }
        }
    }
}

impl Score {
    /// Both the requests that must be within the bound and those that may be over it grow with
    /// their total, so it is safe to take all those to come for ones that it judges.
    fn verdict(&self, to_come: u64) -> Option<bool> {
        let most = self.within + self.over + to_come;
        let needed = rank_of(self.percentile, most) + 1;
        if self.within >= needed {
            return Some(true);
        }
        (self.over > most.saturating_sub(needed)).then_some(false)
    }
}
