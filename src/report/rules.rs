//! What decides how a request counts: its class, the warm-up and the objective.

use std::sync::Arc;

use super::{Metric, missed};
use crate::base::time::Nanos;
use crate::cluster::Simulation;
use crate::event::{Outcome, RequestRecord};
use crate::scenario::Objective;
use crate::workload::{ClassId, Workload};

/// A copy, since an observer cannot look at the simulation that is calling it.
#[derive(Clone, Debug)]
pub struct Rules {
    pub warmup: Nanos,
    pub slo: Option<Objective>,
    pub workload: Arc<Workload>,
}

impl Rules {
    pub fn new(simulation: &Simulation) -> Self {
        let (scenario, workload) = (&simulation.setup().scenario, simulation.workload().clone());
        Self { warmup: scenario.warmup.unwrap_or_default().0, slo: scenario.slo.clone(), workload }
    }

    pub fn class_name(&self, class: Option<ClassId>) -> Option<&str> {
        self.workload.classes.get(usize::from(class?)).map(String::as_str)
    }

    /// The first bound of the objective that a completed request misses.
    pub fn missed(&self, record: &RequestRecord) -> Option<Metric> {
        let slo = self.slo.as_ref().filter(|_| record.outcome == Outcome::Completed)?;
        missed(slo, &self.workload, record)
    }

    /// The name of a class that has an objective of its own.
    pub fn class_with_objective(&self, class: Option<ClassId>) -> Option<&str> {
        let slo = self.slo.as_ref().filter(|slo| !slo.classes.is_empty())?;
        self.class_name(class).filter(|name| slo.classes.contains_key(*name))
    }
}
