//! Tests of the whole core, through scenarios.

mod conformance;
mod disaggregation;
mod dynamo;
mod engines;
mod fleet;
mod gateways;
mod models;
mod modes;
mod properties;
mod random;
mod routing;
mod tiers;
mod traffic;

use std::sync::Arc;

pub use random::random_scenario;

use super::{Setup, Simulation};
use crate::base::time::{Nanos, to_ms};
use crate::event::{Event, Observer, Phase, RequestRecord};
use crate::input::Settings;
use crate::report::{Recorder, Report};
use crate::scenario::Scenario;

/// A scenario whose workload needs no file, ready to run.
pub fn simulation(scenario: &Scenario) -> Simulation {
    let no_files = &mut |path: &str| panic!("{path} is a file");
    let built = crate::trace::build(&scenario.workload, scenario.seed, no_files).unwrap();
    Simulation::new(Arc::new(Setup::new(scenario).unwrap()), Arc::new(built.workload))
}

/// A finished run.
pub struct Run {
    pub report: Report,
    /// By id.
    pub requests: Vec<RequestRecord>,
}

impl Run {
    /// `settings` are as for `--set`. Passes last 1 ms unless the scenario has a `timing`.
    pub fn of(yaml: &str, settings: &[&str]) -> Self {
        Self::finish(simulation(&parse(yaml, settings)), &mut ())
    }

    pub fn finish(mut simulation: Simulation, observer: &mut dyn Observer) -> Self {
        let mut recorder = Recorder::new(&simulation);
        simulation.run(&mut (&mut recorder, observer)).unwrap();
        let mut requests = recorder.records().to_vec();
        requests.sort_by_key(|record| record.id);
        Self { report: Report::new(&simulation, &recorder), requests }
    }

    pub fn each<T>(&self, of: impl Fn(&RequestRecord) -> T) -> Vec<T> {
        self.requests.iter().map(of).collect()
    }

    pub fn workers(&self) -> Vec<u32> {
        self.each(|record| record.place.unwrap().worker)
    }

    pub fn ttft_ms(&self) -> Vec<f64> {
        self.each(|record| to_ms(record.ttft().unwrap()))
    }

    pub fn phase_ms(&self, request: usize, phase: Phase) -> f64 {
        to_ms(self.requests[request].phases[phase])
    }

    pub fn statuses(&self) -> Vec<&'static str> {
        self.each(|record| record.outcome.status())
    }
}

pub fn parse(yaml: &str, settings: &[&str]) -> Scenario {
    let timing =
        if yaml.contains("timing:") { "" } else { "\ntiming: {kind: constant, pass_ms: 1}" };
    let settings: Vec<String> = settings.iter().map(|&setting| setting.into()).collect();
    Settings::parse(&format!("{yaml}{timing}"), &settings).unwrap().scenario
}

/// A scenario of `rest` and these requests, each its ms, prompt, output and further row fields.
/// A hash id stands for four tokens.
pub fn with_rows(rows: &[(u32, u32, u32, &str)], rest: &str) -> String {
    let row = |(ms, input, output, more): &(u32, u32, u32, &str)| {
        format!("  - {{timestamp: {ms}, input_length: {input}, output_length: {output}, {more}}}\n")
    };
    let size =
        if rows.iter().any(|row| row.3.contains("hash_ids")) { "  block_size: 4\n" } else { "" };
    format!("workload:\n{size}  requests:\n{}{rest}", rows.iter().map(row).collect::<String>())
}

/// An observer made of a closure.
pub struct Watch<F>(pub F);

impl<F: FnMut(Nanos, &Event<'_>)> Observer for Watch<F> {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        self.0(at, event);
    }
}
