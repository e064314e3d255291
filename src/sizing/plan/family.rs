//! Candidates that differ only in their size, or only in their load.

use super::{Goal, Proposal, Setting, Shape};
use crate::input::{InputError, timing_sections};
use crate::scenario::{Scenario, TimingKind};
use crate::sizing::search::{
    Candidate, Edge, Judgement, Search, Sizes, Split, Unjudged, worker_cost,
};

#[derive(Clone, Debug)]
pub struct Family {
    /// The settings that they share.
    pub shared: Vec<String>,
    /// Those of them that come from `--vary`, and those that change the engine's limits.
    pub choice: Vec<String>,
    pub limits: Vec<String>,
    pub sample: Candidate,
}

impl Family {
    pub fn new(search: &Search, shared: Vec<String>) -> Result<Self, InputError> {
        Ok(Self { sample: search.candidate(&shared)?, shared, choice: vec![], limits: vec![] })
    }

    pub fn of_choice(search: &Search, choice: &[String]) -> Result<Self, InputError> {
        Ok(Self { choice: choice.into(), ..Self::new(search, choice.into())? })
    }

    pub fn has_pools(&self) -> bool {
        self.scenario().cluster.prefill.is_some()
    }

    /// Whether they differ in their limits at most.
    pub fn is_like(&self, other: &Self) -> bool {
        let shapes =
            |it: &Self| it.sample.settings.setup.groups.iter().map(Shape::of).collect::<Vec<_>>();
        self.choice == other.choice && shapes(self) == shapes(other)
    }

    /// For each group, of what its `workers` counts: several workers, if its ranks are independent.
    pub fn worker_costs(&self, is_priced: bool) -> Vec<f64> {
        let parts = self.scenario().cluster.parts().into_iter();
        let costs = parts.zip(&self.sample.settings.setup.groups).map(|((_, part), group)| {
            worker_cost(group, is_priced)
                * f64::from(group.workers / part.workers.unwrap_or(1).max(1))
        });
        costs.collect()
    }

    pub fn scenario(&self) -> &Scenario {
        &self.sample.settings.scenario
    }

    pub fn set(&self, setting: Setting) -> Vec<String> {
        setting.after(&self.shared, self.scenario())
    }

    pub fn proposal(&self, setting: Setting, judgement: Result<Judgement, Unjudged>) -> Proposal {
        Proposal::new(setting, judgement, [&self.choice[..], &self.limits].concat())
    }

    /// `most` is the most workers in each pool, and `first` the size to try first.
    pub fn edge(&self, search: &Search, goal: Goal, first: u32, most: u32) -> Edge<Setting> {
        let workload = &self.scenario().workload;
        let sizes = Sizes { least: 1, first, most };
        match (goal, &self.worker_costs(self.sample.is_priced())[..]) {
            (Goal::Rate, _) if workload.concurrency.is_some() => search
                .highest_concurrency(|clients| self.set(Setting::Concurrency(clients)))
                .map(Setting::Concurrency),
            (Goal::Rate, _) => search
                .highest_speedup(workload.speedup.unwrap_or(1.0), |speedup| {
                    self.set(Setting::Speedup(speedup))
                })
                .map(Setting::Speedup),
            (_, &[prefill, decode]) if self.has_pools() => {
                let costs = (prefill, decode);
                search
                    .cheapest_split(Split { costs, sizes }, |pools| self.set(Setting::pools(pools)))
                    .map(Setting::pools)
            }
            _ => search.least(sizes, |size| self.set(Setting::Workers(size))).map(Setting::Workers),
        }
    }

    /// The best setting, given that of a family that is much like it.
    pub fn edge_near(
        &self,
        search: &Search,
        goal: Goal,
        near: Setting,
        most: u32,
    ) -> Option<Setting> {
        let costs = self.worker_costs(self.sample.is_priced());
        let nearby = match (near, &costs[..]) {
            (Setting::Pools { prefill, decode }, &[prefill_cost, decode_cost]) => {
                let split =
                    Split { costs: (prefill_cost, decode_cost), sizes: Sizes::upwards(1, most) };
                search.split_near(split, (prefill, decode), |pools| self.set(Setting::pools(pools)))
            }
            _ => None,
        };
        nearby
            .map(Setting::pools)
            .or_else(|| self.edge(search, goal, near.size().unwrap_or(1), most).best)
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
