//! A setting that a plan shows, run to its end.

use super::{Setting, Shape};
use crate::base::text::count;
use crate::export::summary::against_bound;
use crate::report::Report;
use crate::scenario::Role;
use crate::sizing::search::{Candidate, Judgement, Unjudged};

#[derive(Clone, Debug)]
pub struct Proposal {
    pub setting: Setting,
    /// What it took from `--vary`, and the limits that it changes.
    pub changes: Vec<String>,
    /// None if it cannot run at all.
    pub judgement: Option<Judgement>,
    /// Why it does not meet the objective on every seed, as sentences.
    pub failure: Option<String>,
}

impl Proposal {
    pub(super) fn new(
        setting: Setting,
        judgement: Result<Judgement, Unjudged>,
        changes: Vec<String>,
    ) -> Self {
        let failure = match &judgement {
            Ok(judgement) => failure(judgement),
            Err(why) => Some(format!("It cannot run: {why}.")),
        };
        Self { setting, changes, judgement: judgement.ok(), failure }
    }

    pub fn candidate(&self) -> Option<&Candidate> {
        self.judgement.as_ref().map(|judgement| &judgement.candidate)
    }

    /// Like `3 x TP4`, or `4 x TP1 prefill + 1 x TP4 decode`.
    pub fn layout(&self) -> String {
        let Some(candidate) = self.candidate() else { return self.setting.describe() };
        let groups = candidate.settings.setup.groups.iter().map(|group| {
            let pool = if group.role == Role::Aggregated { "" } else { &group.name };
            format!("{} x {} {pool}", count(group.workers), Shape::of(group)).trim_end().to_owned()
        });
        groups.collect::<Vec<_>>().join(" + ")
    }
}

/// Of the first seed that misses.
fn failure(judgement: &Judgement) -> Option<String> {
    let index = judgement.trials.iter().position(|trial| !trial.is_met)?;
    let why = why_missed(&judgement.trials[index].report);
    let seed = judgement.trials[index].seed;
    Some(if index == 0 {
        why
    } else {
        format!("It holds on some seeds, but on seed {seed}, {why}")
    })
}

fn why_missed(report: &Report) -> String {
    let missed = report.verdicts.iter().filter(|verdict| !verdict.met);
    let figures: Vec<_> = missed.map(against_bound).collect();
    match &report.bottleneck {
        Some(found) if !figures.is_empty() => {
            format!("{}. {}", figures.join("; "), found.finding())
        }
        _ => "No request after the warmup is judged by the objective.".into(),
    }
}
