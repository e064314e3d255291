//! Trying changes, within a budget of simulation.

use rayon::prelude::*;

use super::change::Change;
use super::lever::{Lever, Situation};
use crate::report::{Cause, Report, Verdict};
use crate::sizing::search::{Depth, Judgement, Search};
use crate::workload::Workload;

/// No trial begins once so many plain runs are spent. A run with a fix can cost more than a plain
/// one, so this is well under the 100 that advice may cost.
pub const BUDGET: f64 = 70.0;
/// A change that brings every figure within this share of its bound needs no stronger form.
const COMFORTABLE: f64 = 0.8;
/// Figures this near each other are as good.
const TIE: f64 = 1.1;

pub struct Inquiry<'a> {
    pub search: &'a Search,
    workload: &'a Workload,
    pub base: Attempt,
}

/// A change, and how it did.
#[derive(Clone)]
pub struct Attempt {
    pub change: Change,
    pub judgement: Judgement,
}

/// How a lever did.
pub struct Pull {
    pub name: &'static str,
    pub cause: Cause,
    pub best: Attempt,
    /// What to try if that does not hold on other seeds.
    fallback: Option<Change>,
}

impl<'a> Inquiry<'a> {
    pub fn new(search: &'a Search, workload: &'a Workload, base: Judgement) -> Self {
        Self { search, workload, base: Attempt { change: Change::default(), judgement: base } }
    }

    pub fn situation(&self, after: &'a Attempt) -> Situation<'a> {
        Situation::new(&after.judgement.candidate.settings.setup, after.report(), self.workload)
    }

    /// Whether that many more runs keep the total within this share of the budget.
    pub fn affords(&self, runs: usize, share: f64) -> bool {
        self.search.plain_runs() + runs as f64 <= share * BUDGET
    }

    /// None if the scenario cannot run with it.
    pub fn attempt(&self, change: Change, depth: Depth) -> Option<Attempt> {
        Some(Attempt { judgement: self.search.judge(&change.set, depth).ok()?, change })
    }

    /// Pulls each lever on top of `stem`, on one seed, as far as a share of the budget goes.
    pub fn pull_all(&self, stem: &Change, levers: Vec<Lever>, share: f64) -> Vec<Pull> {
        let (mut waiting, mut pulls) = (levers, Vec::new());
        loop {
            // Most levers stop short of their last position, which leaves room for another round.
            let mut runs = 0;
            let fits = |lever: &Lever| {
                let fits = self.affords(runs + lever.changes.len(), share);
                runs += if fits { lever.changes.len() } else { 0 };
                fits
            };
            let round: Vec<_>;
            (round, waiting) = waiting.into_iter().partition(fits);
            if round.is_empty() {
                return pulls;
            }
            let effort = self.search.effort();
            effort.begin("trying changes", round.len());
            let pull = |lever: &Lever| effort.step(|| self.pull(stem, lever));
            pulls.extend(round.par_iter().filter_map(pull).collect::<Vec<_>>());
        }
    }

    fn pull(&self, stem: &Change, lever: &Lever) -> Option<Pull> {
        let mut changes = lever.changes.iter().map(|change| stem.and(change));
        let mut tried: Vec<Attempt> = Vec::new();
        while tried.last().is_none_or(|last| last.distance() > COMFORTABLE)
            && let Some(change) = changes.next()
        {
            tried.extend(self.attempt(change, Depth::Sample));
        }
        let least = tried.iter().map(Attempt::distance).reduce(f64::min)?;
        let enough = if least <= 1.0 { (least * TIE).min(1.0) } else { least * TIE };
        let best = tried.remove(tried.iter().position(|it| it.distance() <= enough)?);
        let others = tried.into_iter().filter(|it| it.distance() <= 1.0);
        let other = others.min_by(|a, b| a.distance().total_cmp(&b.distance()));
        let fallback = changes.next().or(other.map(|it| it.change));
        Some(Pull { name: lever.name, cause: lever.cause, best, fallback })
    }

    /// Judges on every seed what met the objective on the first.
    pub fn confirm(&self, pull: &mut Pull, share: f64) {
        let seeds = self.search.seeds() as usize;
        for change in [Some(pull.best.change.clone()), pull.fallback.take()].into_iter().flatten() {
            if !pull.best.judgement.first().is_met
                || pull.best.is_firm()
                || !self.affords(seeds, share)
            {
                return;
            }
            let effort = self.search.effort();
            effort.begin("checking other seeds", 1);
            let sampled = self.attempt(change, Depth::Sample).filter(|it| it.judgement.is_met());
            let measured =
                sampled.and_then(|it| effort.step(|| self.attempt(it.change, Depth::Measure)));
            let is_better = |it: &Attempt| !pull.best.is_measured() || it.risk() < pull.best.risk();
            if let Some(better) = measured.filter(is_better) {
                pull.best = better;
            }
        }
    }
}

impl Attempt {
    /// On the scenario's own seed.
    pub fn report(&self) -> &Report {
        &self.judgement.first().report
    }

    /// The bound that it is furthest over, or nearest to.
    pub fn worst(&self) -> Option<&Verdict> {
        self.report().verdicts.iter().min_by(|a, b| b.excess().total_cmp(&a.excess()))
    }

    /// Its worst figure as a multiple of its bound. Where so many requests are lost that the
    /// figure has no value, losing fewer is still nearer.
    pub fn distance(&self) -> f64 {
        let (excess, tally) = (self.judgement.first().excess(), self.report().tally);
        let lost = (tally.rejected + tally.failed) as f64 / tally.arrived.max(1) as f64;
        if excess.is_finite() { excess } else { 1e6 * (1.0 + 100.0 * lost) }
    }

    /// In service at the start.
    pub fn gpus(&self) -> u64 {
        self.judgement.candidate.gpus().saturating_sub(self.change.idle_gpus)
    }

    pub fn is_measured(&self) -> bool {
        self.judgement.trials.len() > 1
    }

    /// It meets the objective on every seed.
    pub fn holds(&self) -> bool {
        self.is_measured() && self.judgement.is_met()
    }

    /// It holds with so much room that seeds not yet tried should meet the objective too.
    pub fn is_firm(&self) -> bool {
        self.holds() && self.risk() <= 1.0
    }

    pub fn risk(&self) -> f64 {
        self.judgement.risk()
    }
}
