//! A setting that a plan shows, run to its end on every seed.

use super::Setting;
use crate::base::text::{count, millis};
use crate::report::Verdict;
use crate::sizing::Finished;
use crate::sizing::search::{Depth, Judgement, Search};

#[derive(Clone, Debug)]
pub struct Proposal {
    pub setting: Setting,
    /// None if it cannot run at all.
    pub judgement: Option<Judgement>,
    /// Why it does not meet the objective on every seed, as sentences.
    pub failure: Option<String>,
}

impl Proposal {
    pub(super) fn measure(search: &Search, setting: Setting, set: &[String]) -> Self {
        match search.judge(set, Depth::Measure) {
            Ok(judgement) => {
                Self { setting, failure: failure(search, &judgement), judgement: Some(judgement) }
            }
            Err(why) => {
                Self { setting, judgement: None, failure: Some(format!("It cannot run: {why}.")) }
            }
        }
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

/// Of the first seed that misses.
fn failure(search: &Search, judgement: &Judgement) -> Option<String> {
    let index = judgement.trials.iter().position(|trial| !trial.is_met)?;
    let why = why_missed(&search.replay(&judgement.candidate, index as u32).ok()?);
    let (seeds, seed) = (judgement.trials.len(), judgement.trials[index].seed);
    Some(match judgement.seeds_met() {
        0 => why,
        met => format!("It misses on {} of {seeds} seeds. On seed {seed}, {why}", seeds - met),
    })
}

fn why_missed(finished: &Finished) -> String {
    let report = &finished.report;
    let missed: Vec<&Verdict> = report.verdicts.iter().filter(|verdict| !verdict.met).collect();
    if missed.is_empty() {
        return "No request after the warmup is judged by the objective.".into();
    }
    let figures: Vec<_> = missed.iter().copied().map(describe_verdict).collect();
    let cause = if missed.iter().all(|verdict| verdict.measured_ms.is_finite()) {
        super::cause::of_miss(finished, &finished.recorder.rules().workload, missed[0])
    } else {
        let mut reasons = finished.recorder.records().iter().filter_map(|r| r.outcome.reason());
        let lost = report.tally.rejected + report.tally.failed;
        reasons
            .next()
            .map(|first| format!("{} rejected or failed; the first: {first}.", count(lost)))
    };
    format!("{}. {}", figures.join("; "), cause.unwrap_or_default()).trim_end().into()
}
