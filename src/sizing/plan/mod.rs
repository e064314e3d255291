//! The fewest workers, or the highest load, that meets a scenario's objective.

mod cause;
mod search;
mod trial;

use std::sync::Arc;

pub use self::search::Edge;
use self::search::Search;
pub use self::trial::{Setting, Trial, describe_verdict};
use crate::base::text::duration;
use crate::cluster::{Group, Setup, Simulation};
use crate::input::timing_sections;
use crate::scenario::{Invalid, Objective, Scenario, TimingKind};
use crate::workload::Workload;

/// How much slower and faster passes are made, to show what an error in the timing would change.
pub const TIMING_MARGIN: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Goal {
    /// The fewest workers; for a disaggregated cluster, the cheapest split
    Workers,
    /// The highest workload.speedup; for a closed loop, the highest concurrency
    Rate,
}

pub struct Plan {
    pub edge: Edge,
    pub sensitivity: Option<Sensitivity>,
}

/// The answer if every pass were slower, or faster, by [`TIMING_MARGIN`].
pub struct Sensitivity {
    pub slower: Option<Setting>,
    pub faster: Option<Setting>,
}

/// A scenario that a search can be made on.
pub struct Question {
    setup: Arc<Setup>,
    goal: Goal,
    most_workers: u32,
}

impl Question {
    pub fn new(setup: Arc<Setup>, goal: Goal, most_workers: u32) -> Result<Self, Invalid> {
        let scenario = &setup.scenario;
        if !scenario.slo.as_ref().is_some_and(Objective::has_bound) {
            return Err(Invalid::new(
                "slo",
                "a plan needs an objective, like --set slo.ttft_ms=2000",
            ));
        }
        let cluster = &scenario.cluster;
        let searched =
            cluster.groups.first().into_iter().chain(&cluster.prefill).chain(&cluster.decode);
        let autoscales = searched
            .map(|group| &group.autoscaler)
            .chain([&cluster.autoscaler])
            .any(Option::is_some);
        if goal == Goal::Workers && autoscales {
            let message =
                "an autoscaler sets the number of workers; remove it to plan a fixed size";
            return Err(Invalid::new("cluster", message));
        }
        let overrides = scenario.events.iter().position(|event| match goal {
            Goal::Workers => event.scale_to.is_some(),
            Goal::Rate => event.speedup.is_some() || event.concurrency.is_some(),
        });
        if let Some(index) = overrides {
            let message =
                "it sets what the plan searches for; remove it, as with --set 'events=[]'";
            return Err(Invalid::new(format!("events.{index}"), message));
        }
        Ok(Self { setup, goal, most_workers })
    }

    /// Whether the objective has requests to judge.
    pub fn check_workload(&self, workload: &Arc<Workload>) -> Result<(), Invalid> {
        let mut classes = self.setup.scenario.slo.iter().flat_map(|slo| slo.classes.keys());
        if let Some(name) = classes.find(|name| !workload.classes.contains(name)) {
            let message = "no request is of this class, so a plan would ignore its bounds";
            return Err(Invalid::new(format!("slo.classes.{name}"), message));
        }
        let last_arrival =
            Simulation::new(Arc::clone(&self.setup), Arc::clone(workload)).last_arrival();
        match self.setup.scenario.warmup.zip(last_arrival) {
            Some((warmup, last)) if warmup.0 > last && workload.dependencies.is_empty() => {
                Err(Invalid::new(
                    "warmup",
                    format!("the last request arrives at {}; shorten it", duration(last)),
                ))
            }
            _ => Ok(()),
        }
    }

    /// `trying` hears of each run as it starts.
    pub fn answer(&self, workload: &Arc<Workload>, trying: &(dyn Fn(Setting) + Sync)) -> Plan {
        let search = |scenario: &Scenario| self.search(scenario, workload, trying);
        let edge = search(&self.setup.scenario);
        let with_passes = |factor| {
            Some(search(&scale_passes(&self.setup.scenario, factor)?).best.map(|t| t.setting))
        };
        let sensitivity = edge.best.as_ref().and_then(|_| {
            let (slower, faster) = rayon::join(
                || with_passes(1.0 + TIMING_MARGIN),
                || with_passes(1.0 - TIMING_MARGIN),
            );
            Some(Sensitivity { slower: slower?, faster: faster? })
        });
        Plan { edge, sensitivity }
    }

    fn search(
        &self,
        scenario: &Scenario,
        workload: &Arc<Workload>,
        trying: &dyn Fn(Setting),
    ) -> Edge {
        let run = |setting| {
            trying(setting);
            Trial::run(scenario, workload, setting)
        };
        let mut search = Search::new(&run);
        match (self.goal, &self.setup.groups[..]) {
            (Goal::Workers, [prefill, decode]) if scenario.cluster.groups.is_empty() => {
                let prices =
                    prefill.timing.gpu_price_per_hour().zip(decode.timing.gpu_price_per_hour());
                let (prefill_price, decode_price) =
                    prices.filter(|&(a, b)| a.min(b) > 0.0).unwrap_or((1.0, 1.0));
                let cost =
                    |group: &Group, workers| f64::from(workers) * group.gpus_per_worker() as f64;
                search.cheapest_split(self.most_workers, |p, d| {
                    cost(prefill, p) * prefill_price + cost(decode, d) * decode_price
                })
            }
            (Goal::Workers, _) => search.fewest_workers(self.most_workers),
            (Goal::Rate, _) if scenario.workload.concurrency.is_some() => {
                search.highest_concurrency(workload.requests.len() as u32)
            }
            (Goal::Rate, _) => search.highest_speedup(scenario.workload.speedup.unwrap_or(1.0)),
        }
    }
}

/// None if a timing is constant, and so estimates nothing.
fn scale_passes(scenario: &Scenario, factor: f64) -> Option<Scenario> {
    let mut scenario = scenario.clone();
    for (_, timing) in timing_sections(&mut scenario) {
        if timing.kind == Some(TimingKind::Constant) {
            return None;
        }
        timing.speedup_ratio = Some(timing.speedup_ratio.unwrap_or(1.0) / factor);
    }
    Some(scenario)
}
