//! Questions that take many runs: a grid of settings, the edge of an objective, and the constants
//! that explain a real server's measurements.

pub mod advise;
pub mod calibrate;
pub mod plan;
pub mod search;
pub mod sweep;

use std::path::Path;

use crate::input::{InputError, Settings};
use crate::scenario::{Scenario, WorkloadSettings};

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
