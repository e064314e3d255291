//! A change to the base scenario, checked and priced.

use super::pinned;
use crate::cluster::Group;
use crate::input::{InputError, Settings};

#[derive(Clone, Debug)]
pub struct Candidate {
    /// As arguments of `--set`: those asked for, then the new size of a cache whose size the
    /// scenario states.
    pub set: Vec<String>,
    pub settings: Settings,
}

impl Candidate {
    pub(super) fn new(base: &Settings, set: &[String]) -> Result<Self, InputError> {
        let settings = base.with(set)?;
        let rescaled = pinned::rescale(&base.setup, &settings.setup);
        let settings = if rescaled.is_empty() { settings } else { settings.with(&rescaled)? };
        Ok(Self { set: [set, &rescaled].concat(), settings })
    }

    /// At the start of a run.
    pub fn gpus(&self) -> u64 {
        self.settings.setup.groups.iter().map(gpus_of).sum()
    }

    /// Whether each of its GPUs has a price above zero.
    pub fn is_priced(&self) -> bool {
        let mut groups = self.settings.setup.groups.iter();
        groups.all(|group| group.timing.gpu_price_per_hour() > Some(0.0))
    }

    /// Of all its GPUs for an hour. None unless each has a price.
    pub fn price_per_hour(&self) -> Option<f64> {
        let price = |group: &Group| f64::from(group.workers) * worker_cost(group, true);
        self.is_priced().then(|| self.settings.setup.groups.iter().map(price).sum())
    }
}

/// The price of one worker for an hour, or else its GPUs.
pub fn worker_cost(group: &Group, is_priced: bool) -> f64 {
    let price = group.timing.gpu_price_per_hour().filter(|_| is_priced);
    group.gpus_per_worker() as f64 * price.unwrap_or(1.0)
}

fn gpus_of(group: &Group) -> u64 {
    u64::from(group.workers) * group.gpus_per_worker()
}
