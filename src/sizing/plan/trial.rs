//! One run of a search, judged against the objective.

use std::sync::Arc;

use crate::base::text::{count, millis, number, plural};
use crate::base::time::{Duration, round_nanos};
use crate::cluster::Setup;
use crate::report::{Report, Verdict};
use crate::scenario::Scenario;
use crate::sizing::{Cost, Finished};
use crate::workload::Workload;

/// A value for what a search varies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    /// Of the cluster, or of its first group.
    Workers(u32),
    Pools {
        prefill: u32,
        decode: u32,
    },
    Speedup(f64),
    Concurrency(u32),
}

impl Setting {
    pub fn describe(self) -> String {
        match self {
            Self::Workers(workers) => plural(workers, "worker"),
            Self::Pools { prefill, decode } => {
                format!("{prefill} prefill + {decode} decode workers")
            }
            Self::Speedup(speedup) => format!("a speedup of {}", number(speedup)),
            Self::Concurrency(clients) => format!("a concurrency of {}", count(clients)),
        }
    }

    fn apply(self, scenario: &Scenario) -> Scenario {
        let mut scenario = scenario.clone();
        let cluster = &mut scenario.cluster;
        match self {
            Self::Workers(workers) => match cluster.groups.first_mut() {
                Some(group) => group.workers = Some(workers),
                None => cluster.workers = Some(workers),
            },
            Self::Pools { prefill, decode } => {
                cluster.prefill.get_or_insert_default().workers = Some(prefill);
                cluster.decode.get_or_insert_default().workers = Some(decode);
            }
            Self::Speedup(speedup) => {
                // The warm-up shrinks with the gaps, so that it leaves out the same requests.
                let ratio = scenario.workload.speedup.replace(speedup).unwrap_or(1.0) / speedup;
                scenario.warmup =
                    scenario.warmup.map(|time| Duration(round_nanos(time.0 as f64 * ratio)));
            }
            Self::Concurrency(clients) => scenario.workload.concurrency = Some(clients),
        }
        scenario
    }
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub setting: Setting,
    /// None if the setting cannot run at all.
    pub outcome: Option<Arc<Outcome>>,
    /// Why it does not meet the objective, as sentences.
    pub failure: Option<String>,
}

#[derive(Debug)]
pub struct Outcome {
    pub report: Report,
    pub gpus: u64,
    pub cost: Option<Cost>,
    /// The warm-up that it ran with, if that is not the scenario's.
    pub warmup: Option<Duration>,
}

impl Trial {
    pub fn run(scenario: &Scenario, workload: &Arc<Workload>, setting: Setting) -> Self {
        let finished = Setup::new(&setting.apply(scenario))
            .map_err(|invalid| invalid.to_string())
            .and_then(|setup| Finished::run(setup, workload).map_err(|stall| stall.to_string()));
        match finished {
            Err(why) => {
                Self { setting, outcome: None, failure: Some(format!("It cannot run: {why}.")) }
            }
            Ok(finished) => {
                let (failure, cost) = (failure(&finished, workload), finished.cost());
                let groups = finished.setup.groups.iter();
                let gpus = groups.map(|g| u64::from(g.workers) * g.gpus_per_worker()).sum();
                let warmup = finished.setup.scenario.warmup.filter(|&w| Some(w) != scenario.warmup);
                let outcome = Outcome { report: finished.report, gpus, cost, warmup };
                Self { setting, outcome: Some(Arc::new(outcome)), failure }
            }
        }
    }

    pub fn passes(&self) -> bool {
        self.failure.is_none()
    }

    /// The worst of its figures, as a multiple of its bound.
    pub fn excess(&self) -> f64 {
        let verdicts = self.outcome.iter().flat_map(|outcome| &outcome.report.verdicts);
        verdicts.map(|v| v.measured_ms / v.bound_ms).reduce(f64::max).unwrap_or(f64::INFINITY)
    }

    /// Whether some bound is missed by both.
    pub fn fails_like(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (&self.outcome, &other.outcome) else { return true };
        let mut verdicts = ours.report.verdicts.iter().zip(&theirs.report.verdicts);
        verdicts.len() == 0 || verdicts.any(|(ours, theirs)| !ours.met && !theirs.met)
    }

    /// The most requests that were in flight at once.
    pub fn peak(&self) -> Option<u64> {
        self.outcome.as_ref().map(|outcome| outcome.report.tally.max_in_flight)
    }
}

/// Like `p99 TTFT is 3.9 s, over 2 s`.
pub fn describe_verdict(verdict: &Verdict) -> String {
    let class = verdict.class.as_ref().map_or(String::new(), |class| format!(" of {class}"));
    let figure = format!("p{} {}{class}", verdict.percentile, verdict.metric.name());
    let (measured, bound) = (millis(verdict.measured_ms), millis(verdict.bound_ms));
    match verdict.met {
        true => format!("{figure} is {measured}, within {bound}"),
        false if verdict.measured_ms.is_finite() => format!("{figure} is {measured}, over {bound}"),
        false => format!("{figure} is not within {bound}, since too many requests are not served"),
    }
}

fn failure(finished: &Finished, workload: &Workload) -> Option<String> {
    let report = &finished.report;
    if report.verdicts.is_empty() {
        return Some("No request after the warmup is judged by the objective.".into());
    }
    let missed: Vec<&Verdict> = report.verdicts.iter().filter(|verdict| !verdict.met).collect();
    let figures =
        missed.iter().copied().map(describe_verdict).reduce(|all, next| all + "; " + &next)?;
    let cause = if missed.iter().all(|verdict| verdict.measured_ms.is_finite()) {
        super::cause::of_miss(finished, workload, missed[0])
    } else {
        let mut reasons = finished.recorder.records().iter().filter_map(|r| r.outcome.reason());
        let lost = report.tally.rejected + report.tally.failed;
        reasons
            .next()
            .map(|first| format!("{} rejected or failed; the first: {first}.", count(lost)))
    };
    Some(format!("{figures}. {}", cause.unwrap_or_default()).trim_end().into())
}
