//! Finds the roofline's constants that bring simulated benchmarks nearest to the measured ones.

use rayon::prelude::*;

use super::benchmark::Benchmark;
use super::engine_of;
use super::solver::{Problem, Unknown};
use crate::scenario::{EngineKind, Precision, Scenario, TimingSettings};
use crate::sizing::three_digits;
use crate::timing::Constants;

/// Something that can be fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Knob {
    Compute { quantized: bool },
    Attention,
    Memory,
    Link,
    Layer,
    Collective,
    Pass(EngineKind),
    Sequence(EngineKind),
    Request,
}

impl Knob {
    /// Those that have an effect on this server.
    fn of(server: &Scenario) -> Vec<Self> {
        let quantized = server.timing.precision.unwrap_or_default() != Precision::Bf16;
        let engine = engine_of(server);
        let mut knobs =
            vec![Self::Compute { quantized }, Self::Attention, Self::Memory, Self::Layer];
        knobs.extend([Self::Pass(engine), Self::Sequence(engine), Self::Request]);
        if server.timing.tensor_parallel > Some(1) {
            knobs.extend([Self::Link, Self::Collective]);
        }
        knobs
    }

    fn key(self, timing: &mut TimingSettings) -> &mut Option<f64> {
        let calibration = timing.calibration.get_or_insert_default();
        match self {
            Self::Compute { .. } => &mut calibration.compute_efficiency,
            Self::Attention => &mut calibration.attention_efficiency,
            Self::Memory => &mut calibration.memory_efficiency,
            Self::Link => &mut calibration.link_efficiency,
            Self::Layer => &mut calibration.layer_overhead_us,
            Self::Collective => &mut calibration.collective_latency_us,
            Self::Pass(_) => &mut calibration.pass_overhead_us,
            Self::Sequence(_) => &mut calibration.sequence_overhead_us,
            Self::Request => &mut timing.request_overhead_ms,
        }
    }

    /// The solver sees `ln(value + offset)`, so that it moves by ratios and can still reach 0.
    /// Returns the offset, and the least and greatest value.
    fn scale(self) -> (f64, f64, f64) {
        match self {
            Self::Compute { .. } | Self::Attention | Self::Memory | Self::Link => (0.0, 0.001, 1.0),
            Self::Layer | Self::Sequence(_) => (5.0, 0.0, 1e6),
            Self::Collective => (1.0, 0.0, 1e6),
            Self::Pass(_) => (300.0, 0.0, 1e7),
            Self::Request => (20.0, 0.0, 1e6),
        }
    }
}

/// A value for each of some knobs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fit(pub Vec<(Knob, f64)>);

impl Fit {
    /// The knobs that bear on these benchmarks, with the values that their scenarios give or imply.
    pub fn before(benchmarks: &[Benchmark]) -> Self {
        let mut values: Vec<(Knob, f64)> = Vec::new();
        for Benchmark { scenario, .. } in benchmarks {
            let calibration = Some(Constants::new(&scenario.timing, engine_of(scenario)).into());
            let mut timing = TimingSettings { calibration, ..scenario.timing.clone() };
            for knob in Knob::of(scenario) {
                if values.iter().all(|&(known, _)| known != knob) {
                    values.push((knob, knob.key(&mut timing).unwrap_or(0.0)));
                }
            }
        }
        Self(values)
    }

    /// The server's timing, with the values that bear on it written in. Those of its links are
    /// written even for one GPU, in case it is given more.
    pub fn timing_of(&self, server: &Scenario) -> TimingSettings {
        let (knobs, mut timing) = (Knob::of(server), server.timing.clone());
        for &(knob, value) in &self.0 {
            if knobs.contains(&knob) || matches!(knob, Knob::Link | Knob::Collective) {
                *knob.key(&mut timing) = Some(value);
            }
        }
        timing
    }

    pub fn simulate(&self, benchmark: &Benchmark) -> Result<Vec<f64>, String> {
        benchmark.simulate(self.timing_of(&benchmark.scenario))
    }

    /// The best values near these, to three digits. A larger `inertia` asks for more evidence
    /// before one moves.
    pub fn improve(&self, benchmarks: &[Benchmark], inertia: f64) -> Self {
        let moved_to = |at: &[f64], round: fn(f64) -> f64| {
            let value = |(&(knob, _), &x): (&(Knob, f64), &f64)| {
                let (offset, min, max) = knob.scale();
                (knob, round(libm::exp(x) - offset).clamp(min, max))
            };
            Self(self.0.iter().zip(at).map(value).collect())
        };
        let residuals = |at: &[f64]| {
            let fit = moved_to(at, |value| value);
            benchmarks.par_iter().flat_map_iter(|benchmark| fit.log_errors(benchmark)).collect()
        };
        let unknown = |&(knob, value): &(Knob, f64)| {
            let (offset, min, max) = knob.scale();
            let [start, min, max] =
                [value.clamp(min, max), min, max].map(|v| libm::log(v + offset));
            Unknown { start, min, max }
        };
        let problem = Problem {
            unknowns: self.0.iter().map(unknown).collect(),
            weights: benchmarks.iter().flat_map(|b| &b.measurements).map(|m| m.weight).collect(),
            inertia,
            residuals: &residuals,
        };
        moved_to(&problem.solve(), |value| if value < 1e-4 { 0.0 } else { three_digits(value) })
    }

    /// Of the logarithms of simulated over measured, by their weights.
    pub fn mean_square_error(&self, benchmarks: &[Benchmark]) -> f64 {
        let errors = benchmarks.iter().flat_map(|b| b.measurements.iter().zip(self.log_errors(b)));
        let (sum, weight) = errors.fold((0.0, 0.0), |(sum, weight), (measured, error)| {
            (sum + measured.weight * error * error, weight + measured.weight)
        });
        sum / weight
    }

    fn log_errors(&self, benchmark: &Benchmark) -> Vec<f64> {
        const HOPELESS: f64 = 10.0;
        let Ok(simulated) = self.simulate(benchmark) else {
            return vec![HOPELESS; benchmark.measurements.len()];
        };
        let pairs = simulated.iter().zip(&benchmark.measurements);
        pairs.map(|(ms, measured)| libm::log(ms / measured.ms).max(-HOPELESS)).collect()
    }
}
