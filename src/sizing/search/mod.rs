//! The one search, behind `plan` and `advise`.
//!
//! A *candidate* is a list of `KEY=VALUE` settings on a base scenario, just as `--set` takes them.
//! A *trial* runs it on one seed, and a *judgement* holds its trials. No trial is run twice. Trials
//! use every core, yet neither the results nor the effort counted depend on how many there are.

mod axis;
mod candidate;
mod effort;
mod judgement;
mod load;
mod optimism;
mod pinned;
mod reading;
mod split;
mod steady;
#[cfg(test)]
mod tests;
mod trial;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::prelude::*;

pub use self::axis::{Edge, Sizes};
pub use self::candidate::{Candidate, worker_cost};
pub use self::effort::{Effort, Stage};
pub use self::judgement::{Judgement, Unjudged};
pub use self::load::speedup_settings;
pub use self::pinned::{unpinned, unused_memory};
use self::reading::Reading;
pub use self::split::Split;
pub use self::trial::Trial;
use self::trial::Until;
use super::traffic_key;
use crate::cluster::Setup;
use crate::input::{InputError, Settings};
use crate::report::Finished;
use crate::workload::Workload;

/// How much to find out about a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The first seed, until its verdict is certain. The figures are of a part of the run.
    Screen,
    /// The same on each seed, until one misses.
    Confirm,
    /// The first seed, to its end.
    Sample,
    /// The same, and if that meets the objective, the other seeds too.
    Measure,
}

/// The seeds that confirm a candidate at once. It is fixed, so that the cores change no result.
const SEEDS_AT_ONCE: u32 = 3;

pub struct Search {
    base: Settings,
    seeds: u32,
    /// The size of one plain run.
    requests: usize,
    effort: Arc<Effort>,
    workloads: Memo<String, Result<Arc<Workload>, InputError>>,
    trials: Memo<(Vec<String>, u32, Until), Result<Trial, Unjudged>>,
    /// During [`Self::optimistically`], the candidates whose first seed is known to flatter them.
    flattered: Mutex<Option<BTreeSet<Vec<String>>>>,
}

impl Search {
    /// `workload` is that of `base`. The seeds go from the scenario's own upwards.
    pub fn new(base: &Settings, workload: &Arc<Workload>, seeds: u32, effort: Arc<Effort>) -> Self {
        let workloads = Memo::default();
        let _ = workloads.get_or_insert(traffic_key(&base.scenario), || Ok(Arc::clone(workload)));
        let (seeds, requests) = (seeds.max(1), workload.requests.len());
        let (trials, flattered) = Default::default();
        Self { base: base.clone(), seeds, requests, effort, workloads, trials, flattered }
    }

    pub fn base(&self) -> &Settings {
        &self.base
    }

    pub fn effort(&self) -> &Effort {
        &self.effort
    }

    pub fn seeds(&self) -> u32 {
        self.seeds
    }

    /// The work so far, in whole runs of the base scenario. A trial that stops early counts for
    /// the requests that it got through.
    pub fn plain_runs(&self) -> f64 {
        self.effort.requests() as f64 / self.requests.max(1) as f64
    }

    /// Checks the settings and counts the GPUs, with no run.
    pub fn candidate(&self, set: &[String]) -> Result<Candidate, InputError> {
        Candidate::new(&self.base, set)
    }

    pub fn judge(&self, set: &[String], depth: Depth) -> Result<Judgement, Unjudged> {
        let candidate = self.candidate(set)?;
        let until = match depth {
            Depth::Screen | Depth::Confirm => Until::Certain,
            Depth::Sample | Depth::Measure => Until::End,
        };
        let trials = |seeds: std::ops::Range<u32>| -> Result<Vec<Trial>, Unjudged> {
            let all: Vec<_> =
                seeds.into_par_iter().map(|seed| self.trial(&candidate, seed, until)).collect();
            all.into_iter().collect()
        };
        let mut done = trials(0..1)?;
        let (seeds, at_once) = match depth {
            Depth::Measure => (self.seeds, self.seeds),
            Depth::Confirm if self.doubts(set) => (self.seeds, SEEDS_AT_ONCE),
            _ => (1, 1),
        };
        for first in (1..seeds).step_by(at_once as usize) {
            if done.iter().all(|trial| trial.is_met) {
                done.extend(trials(first..seeds.min(first.saturating_add(at_once)))?);
            }
        }
        Ok(Judgement { candidate, trials: done })
    }

    /// Whether it meets the objective on every seed.
    pub fn holds(&self, set: &[String]) -> bool {
        self.judge(set, Depth::Confirm).is_ok_and(|judgement| judgement.is_met())
    }

    /// As [`Depth::Confirm`], with whole runs of the first seed and of the first that misses.
    pub fn illustrate(&self, set: &[String]) -> Result<Judgement, Unjudged> {
        let Judgement { candidate, mut trials } = self.judge(set, Depth::Confirm)?;
        let missed = trials.iter().position(|trial| !trial.is_met);
        trials.truncate(missed.map_or(usize::MAX, |seed| seed + 1));
        for seed in [0].into_iter().chain(missed) {
            trials[seed] = self.trial(&candidate, seed as u32, Until::End)?;
        }
        Ok(Judgement { candidate, trials })
    }

    /// Runs a candidate to its end on the first seed, for the records that a trial drops.
    pub fn replay(&self, candidate: &Candidate) -> Result<Finished, Unjudged> {
        let (setup, workload) = self.prepare(candidate, 0)?;
        Ok(trial::run(setup, workload, Until::End, &self.effort)?.0)
    }

    fn read(&self, set: &[String], depth: Depth) -> Reading {
        Reading::of(self.judge(set, depth))
    }

    fn trial(&self, candidate: &Candidate, seed: u32, until: Until) -> Result<Trial, Unjudged> {
        let key = |until| (candidate.set.clone(), seed, until);
        if until == Until::End
            && let Some(Ok(trial)) = self.trials.get(&key(Until::Certain))
            && trial.is_whole()
        {
            return Ok(trial);
        }
        self.trials.get_or_insert(key(until), || {
            let (setup, workload) = self.prepare(candidate, seed)?;
            Trial::run(setup, workload, until, &self.effort)
        })
    }

    fn prepare(&self, of: &Candidate, seed: u32) -> Result<(Setup, Arc<Workload>), Unjudged> {
        self.effort.check()?;
        let mut setup = Setup::clone(&of.settings.setup);
        setup.scenario.seed = setup.scenario.seed.wrapping_add(seed.into());
        let workload = self.workloads.get_or_insert(traffic_key(&setup.scenario), || {
            let mut settings = of.settings.clone();
            settings.scenario.seed = setup.scenario.seed;
            Ok(settings.load(&mut |_| ())?.workload)
        })?;
        Ok((setup, workload))
    }
}

/// Computes each value once, even if several threads ask for it at the same time.
struct Memo<K, V>(Mutex<BTreeMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Ord, V: Clone> Memo<K, V> {
    fn get(&self, key: &K) -> Option<V> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(key)?.get().cloned()
    }

    fn get_or_insert(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cell = Arc::clone(cells.entry(key).or_default());
        drop(cells);
        cell.get_or_init(compute).clone()
    }
}
