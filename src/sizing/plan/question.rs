//! What a plan is asked, and the scenarios of which that has no meaning.

use std::sync::Arc;

use crate::base::text::duration;
use crate::cluster::{Setup, Simulation};
use crate::scenario::{Invalid, Objective};
use crate::workload::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Goal {
    /// The fewest workers; for a disaggregated cluster, the cheapest split
    Workers,
    /// The highest workload.speedup; for a closed loop, the highest concurrency
    Rate,
}

/// A scenario that a search can be made on.
pub struct Question {
    setup: Arc<Setup>,
    pub(super) goal: Goal,
    pub(super) most_workers: u32,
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
}
