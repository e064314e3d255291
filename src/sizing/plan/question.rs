//! What a plan is asked, and the scenarios of which that has no meaning.

use std::path::Path;
use std::sync::Arc;

use super::layout::is_fixed;
use super::{Choices, Shape};
use crate::base::text::duration;
use crate::cluster::{Setup, Simulation};
use crate::input::{InputError, Settings};
use crate::scenario::{Invalid, Objective, Scenario};
use crate::sizing::open_whole;
use crate::workload::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Goal {
    /// The fewest workers; for a disaggregated cluster, the cheapest split
    Workers,
    /// The highest workload.speedup; for a closed loop, the highest concurrency
    Rate,
    /// The cheapest deployment: parallelism, workers, pools or none, and the engine's limits
    Layout,
}

impl Goal {
    /// Opens a scenario, which may be whole only with a choice, or with a layout that holds its
    /// model.
    pub fn open(
        self,
        source: &Path,
        set: &[String],
        choices: &Choices,
    ) -> Result<Settings, InputError> {
        let shapes = Shape::all().into_iter().filter(|_| self == Self::Layout);
        let shapes = shapes.map(|shape| shape.settings(&Scenario::default()));
        let shapes = shapes.map(|mut shape| {
            shape.retain(|setting| !is_fixed(&choices.fixed, setting));
            shape
        });
        open_whole(source, set, [Vec::new()].into_iter().chain(shapes).chain(choices.all()))
    }

    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Rate => &["workload.speedup", "workload.concurrency"],
            _ => &[
                "cluster.workers",
                "cluster.groups.0.workers",
                "cluster.prefill.workers",
                "cluster.decode.workers",
            ],
        }
    }
}

/// A scenario that a search can be made on.
pub struct Question {
    setup: Arc<Setup>,
    pub goal: Goal,
    pub(super) choices: Choices,
    pub(super) most_workers: u32,
}

impl Question {
    pub fn new(
        setup: Arc<Setup>,
        goal: Goal,
        choices: Choices,
        most_workers: u32,
    ) -> Result<Self, Invalid> {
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
        if goal != Goal::Rate && autoscales {
            let message =
                "an autoscaler sets the number of workers; remove it to plan a fixed size";
            return Err(Invalid::new("cluster", message));
        }
        let overrides = scenario.events.iter().position(|event| match goal {
            Goal::Workers | Goal::Layout => event.scale_to.is_some(),
            Goal::Rate => event.speedup.is_some() || event.concurrency.is_some(),
        });
        if let Some(index) = overrides {
            let message =
                "it sets what the plan searches for; remove it, as with --set 'events=[]'";
            return Err(Invalid::new(format!("events.{index}"), message));
        }
        if goal == Goal::Layout && cluster.groups.len() > 1 {
            let message = "a layout has workers of one kind; --find workers sizes the first group";
            return Err(Invalid::new("cluster.groups", message));
        }
        if let Some(key) = goal.keys().iter().find(|key| choices.varies(key)) {
            return Err(Invalid::new(*key, "the plan searches for this; leave it out of --vary"));
        }
        Ok(Self { setup, goal, choices, most_workers })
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
