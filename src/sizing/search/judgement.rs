//! What is known of a candidate, over its seeds.

use super::{Candidate, Trial};
use crate::cluster::Stall;
use crate::input::InputError;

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

    /// The worst figure of any seed, as a multiple of its bound.
    pub fn excess(&self) -> f64 {
        self.trials.iter().map(Trial::excess).fold(0.0, f64::max)
    }
}
