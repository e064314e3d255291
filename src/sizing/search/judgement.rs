//! What is known of a candidate, over its seeds.

use super::{Candidate, Trial};
use crate::cluster::Stall;
use crate::input::InputError;

/// Another seed is taken to fall within this many standard deviations of the mean.
const UNLUCKY_DEVIATIONS: f64 = 2.0;

#[derive(Clone, Debug)]
pub struct Judgement {
    pub candidate: Candidate,
    /// In the order of their seeds. There is at least one.
    pub trials: Vec<Trial>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unjudged {
    /// As a model on too few GPUs is.
    #[error(transparent)]
    Invalid(#[from] InputError),
    #[error(transparent)]
    Stalled(#[from] Stall),
    #[error("the search was cancelled")]
    Cancelled,
}

impl Judgement {
    /// On every seed that was tried.
    pub fn is_met(&self) -> bool {
        self.trials.iter().all(|trial| trial.is_met)
    }

    pub fn seeds_met(&self) -> usize {
        self.trials.iter().filter(|trial| trial.is_met).count()
    }

    /// On the scenario's own seed, which `kvscope run` repeats.
    pub fn first(&self) -> &Trial {
        &self.trials[0]
    }

    /// How near its bound, as a multiple of it, a figure may come on an unlucky seed.
    pub fn risk(&self) -> f64 {
        let risk = |bound: usize| {
            let verdicts = self.trials.iter().filter_map(|trial| trial.report.verdicts.get(bound));
            let excesses: Vec<_> = verdicts.map(|verdict| verdict.excess().min(1e9)).collect();
            let seeds = excesses.len() as f64;
            let mean = excesses.iter().sum::<f64>() / seeds;
            let squares: f64 = excesses.iter().map(|excess| (excess - mean).powi(2)).sum();
            mean + UNLUCKY_DEVIATIONS * (squares / (seeds - 1.0).max(1.0)).sqrt()
        };
        (0..self.first().report.verdicts.len()).map(risk).fold(self.excess(), f64::max)
    }

    /// The worst figure of any seed, as a multiple of its bound.
    pub fn excess(&self) -> f64 {
        self.trials.iter().map(Trial::excess).fold(0.0, f64::max)
    }
}
