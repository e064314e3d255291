//! Questions that take many runs: a grid of settings, the edge of an objective, and the constants
//! that explain a real server's measurements.

pub mod advise;
pub mod calibrate;
pub mod plan;
pub mod search;
pub mod sweep;

use std::path::Path;
use std::sync::Arc;

use crate::base::time::to_seconds;
use crate::cluster::{Setup, Simulation, Stall};
use crate::event::Outcome;
use crate::input::{InputError, Settings};
use crate::report::{Recorder, Report};
use crate::scenario::{Scenario, WorkloadSettings};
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
    fn cost(&self) -> Option<Cost> {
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

/// Opens a scenario with `overrides` and the first of `tries` that makes it whole, as enough GPUs
/// do a large model. An error is that of the first try.
fn open_whole(
    source: &Path,
    overrides: &[String],
    mut tries: impl Iterator<Item = Vec<String>>,
) -> Result<Settings, InputError> {
    let open = |more: Vec<String>| Settings::open(source, &[overrides, &more].concat());
    let is_pipe = source == Path::new("-") || source.exists() && !source.is_file();
    open(tries.next().unwrap_or_default())
        .or_else(|error| tries.take_while(|_| !is_pipe).find_map(|it| open(it).ok()).ok_or(error))
}

/// Scenarios with one key have the same requests.
fn traffic_key(scenario: &Scenario) -> String {
    let seed = scenario.workload.synthetic.is_some().then_some(scenario.seed);
    let unpaced =
        WorkloadSettings { speedup: None, concurrency: None, ..scenario.workload.clone() };
    format!("{:?}", (seed, unpaced))
}

/// The nearest number that three significant digits can write.
pub fn three_digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}
