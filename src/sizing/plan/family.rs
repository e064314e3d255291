//! Candidates that differ only in their size, or only in their load.

use super::{Goal, Proposal, Setting};
use crate::input::{InputError, timing_sections};
use crate::scenario::{Role, Scenario, TimingKind};
use crate::sizing::search::{Candidate, Edge, Search, Sizes, Split, worker_cost};

#[derive(Clone, Debug)]
pub struct Family {
    /// The settings that they share.
    pub shared: Vec<String>,
    pub sample: Candidate,
}

impl Family {
    pub fn new(search: &Search, shared: Vec<String>) -> Result<Self, InputError> {
        Ok(Self { sample: search.candidate(&shared)?, shared })
    }

    pub fn scenario(&self) -> &Scenario {
        &self.sample.settings.scenario
    }

    pub fn set(&self, setting: Setting) -> Vec<String> {
        setting.after(&self.shared, self.scenario())
    }

    pub fn measure(&self, search: &Search, setting: Setting) -> Proposal {
        Proposal::measure(search, setting, &self.set(setting))
    }

    /// `most` is the most workers in each pool, and `first` the size to try first.
    pub fn edge(&self, search: &Search, goal: Goal, first: u32, most: u32) -> Edge<Setting> {
        let workload = &self.scenario().workload;
        let sizes = Sizes { least: 1, first, most };
        match (goal, &self.sample.settings.setup.groups[..]) {
            (Goal::Rate, _) if workload.concurrency.is_some() => search
                .highest_concurrency(|clients| self.set(Setting::Concurrency(clients)))
                .map(Setting::Concurrency),
            (Goal::Rate, _) => search
                .highest_speedup(workload.speedup.unwrap_or(1.0), |speedup| {
                    self.set(Setting::Speedup(speedup))
                })
                .map(Setting::Speedup),
            (_, [prefill, decode]) if prefill.role == Role::Prefill => {
                let is_priced = self.sample.is_priced();
                let costs = (worker_cost(prefill, is_priced), worker_cost(decode, is_priced));
                search
                    .cheapest_split(Split { costs, sizes }, |pools| self.set(Setting::pools(pools)))
                    .map(Setting::pools)
            }
            _ => search.least(sizes, |size| self.set(Setting::Workers(size))).map(Setting::Workers),
        }
    }

    /// With every pass `factor` times as long. None if a timing is constant, and so estimates
    /// nothing.
    pub fn with_passes(&self, search: &Search, factor: f64) -> Option<Self> {
        let mut shared = self.shared.clone();
        for (section, timing) in timing_sections(&mut self.scenario().clone()) {
            if timing.kind == Some(TimingKind::Constant) {
                return None;
            }
            let ratio = timing.speedup_ratio.unwrap_or(1.0) / factor;
            shared.push(format!("{section}.speedup_ratio={ratio}"));
        }
        Self::new(search, shared).ok()
    }
}
