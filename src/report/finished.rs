//! A whole run with its records, for what needs more than the report.

use std::sync::Arc;

use super::{Recorder, Report};
use crate::base::time::to_seconds;
use crate::cluster::{Setup, Simulation, Stall};
use crate::event::Outcome;
use crate::workload::Workload;

/// A run that has reached its end.
pub struct Finished {
    pub setup: Arc<Setup>,
    pub recorder: Recorder,
    pub report: Report,
}

impl Finished {
    pub fn run(setup: Setup, workload: &Arc<Workload>) -> Result<Self, Stall> {
        let mut simulation = Simulation::new(Arc::new(setup), Arc::clone(workload));
        let mut recorder = Recorder::new(&simulation);
        simulation.run(&mut recorder)?;
        Ok(Self::new(&simulation, recorder))
    }

    pub fn new(simulation: &Simulation, recorder: Recorder) -> Self {
        let setup = Arc::clone(simulation.setup());
        Self { report: Report::new(simulation, &recorder), setup, recorder }
    }

    /// None unless every group's GPUs have a price.
    pub fn cost(&self) -> Option<Cost> {
        let mut total = 0.0;
        for worker in &self.report.workers {
            let group = &self.setup.groups[worker.group];
            let (timing, gpus) = (&group.timing, group.gpus_per_worker() as f64);
            total += timing.gpu_price_per_hour()? * gpus * to_seconds(worker.uptime) / 3600.0;
        }
        // The GPUs are paid for during the warm-up too, so its tokens count.
        let (mut input, mut output) = (0.0, 0.0);
        for record in self.recorder.records().iter().filter(|r| r.outcome == Outcome::Completed) {
            input += f64::from(record.input_length);
            output += f64::from(record.output_length);
        }
        Some(Cost {
            cost: total,
            cost_per_million_tokens: total * 1e6 / (input + output),
            cost_per_million_output_tokens: total * 1e6 / output,
        })
    }
}

/// In the currency of `timing.gpu_price_per_hour`. Not finite if no token was served.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Cost {
    pub cost: f64,
    /// Input and output together.
    pub cost_per_million_tokens: f64,
    pub cost_per_million_output_tokens: f64,
}
