//! Finds the roofline's constants that bring simulated benchmarks nearest to the measured ones.

use rayon::prelude::*;

use super::benchmark::Benchmark;
use super::engine_of;
use super::solver::{Problem, Unknown};
use crate::scenario::{Calibration, EngineKind, TimingSettings};
use crate::sizing::three_digits;
use crate::timing::Constants;

const ENGINES: [EngineKind; 3] = [EngineKind::Vllm, EngineKind::Sglang, EngineKind::Trtllm];

/// A value for everything that can be fitted.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// In the order of [`ENGINES`]. They differ only in the two overheads of an engine.
    constants: [Constants; 3],
    request_overhead_ms: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Knob {
    Compute,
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
    /// Those that can have an effect on these benchmarks.
    pub fn relevant_to(benchmarks: &[Benchmark]) -> Vec<Self> {
        let mut knobs = vec![Self::Compute, Self::Attention, Self::Memory, Self::Layer];
        if benchmarks.iter().any(|b| b.scenario.timing.tensor_parallel > Some(1)) {
            knobs.extend([Self::Link, Self::Collective]);
        }
        let used =
            |&engine: &EngineKind| benchmarks.iter().any(|b| engine_of(&b.scenario) == engine);
        knobs.extend(
            ENGINES.into_iter().filter(used).flat_map(|e| [Self::Pass(e), Self::Sequence(e)]),
        );
        knobs.push(Self::Request);
        knobs
    }

    /// The solver sees `ln(value + offset)`, so that it moves by ratios and can still reach 0.
    /// Returns the offset, and the least and greatest value.
    fn scale(self) -> (f64, f64, f64) {
        match self {
            Self::Compute | Self::Attention | Self::Memory | Self::Link => (0.0, 0.001, 1.0),
            Self::Layer | Self::Sequence(_) => (5.0, 0.0, 1e6),
            Self::Collective => (1.0, 0.0, 1e6),
            Self::Pass(_) => (300.0, 0.0, 1e7),
            Self::Request => (20.0, 0.0, 1e6),
        }
    }
}

impl Fit {
    /// The values that `timing` gives or implies.
    pub fn of(timing: &TimingSettings) -> Self {
        let given = timing.calibration.unwrap_or_default();
        Self {
            constants: ENGINES.map(|engine| Constants::new(given, engine)),
            request_overhead_ms: timing.request_overhead_ms.unwrap_or(0.0),
        }
    }

    /// `timing` with these values written in.
    pub fn apply(&self, timing: &TimingSettings, engine: EngineKind) -> TimingSettings {
        TimingSettings {
            calibration: Some(Calibration::from(self.constants[engine as usize])),
            request_overhead_ms: Some(self.request_overhead_ms),
            ..timing.clone()
        }
    }

    pub fn simulate(&self, benchmark: &Benchmark) -> Result<Vec<f64>, String> {
        benchmark.simulate(self.apply(&benchmark.scenario.timing, engine_of(&benchmark.scenario)))
    }

    /// Moves `knobs` from these values to the best, rounded to three digits. A larger `inertia`
    /// asks for more evidence before one moves.
    pub fn improve(&self, knobs: &[Knob], benchmarks: &[Benchmark], inertia: f64) -> Self {
        let moved_to = |at: &[f64], round: fn(f64) -> f64| {
            let mut fit = self.clone();
            for (&knob, &x) in knobs.iter().zip(at) {
                let (offset, min, max) = knob.scale();
                let value = round(libm::exp(x) - offset).clamp(min, max);
                fit.places(knob).into_iter().for_each(|place| *place = value);
            }
            fit
        };
        let residuals = |at: &[f64]| {
            let fit = moved_to(at, |value| value);
            benchmarks.par_iter().flat_map_iter(|benchmark| fit.log_errors(benchmark)).collect()
        };
        let unknown = |&knob: &Knob| {
            let (offset, min, max) = knob.scale();
            let [start, min, max] =
                [*self.clone().places(knob)[0], min, max].map(|v| libm::log(v + offset));
            Unknown { start: start.clamp(min, max), min, max }
        };
        let problem = Problem {
            unknowns: knobs.iter().map(unknown).collect(),
            weights: benchmarks.iter().flat_map(|b| &b.measurements).map(|m| m.weight).collect(),
            inertia,
            residuals: &residuals,
        };
        moved_to(&problem.solve(), |value| if value < 1e-4 { 0.0 } else { three_digits(value) })
    }

    fn log_errors(&self, benchmark: &Benchmark) -> Vec<f64> {
        const HOPELESS: f64 = 10.0;
        let Ok(simulated) = self.simulate(benchmark) else {
            return vec![HOPELESS; benchmark.measurements.len()];
        };
        let pairs = simulated.iter().zip(&benchmark.measurements);
        pairs.map(|(ms, measured)| libm::log(ms / measured.ms).max(-HOPELESS)).collect()
    }

    /// Everywhere that a knob's value is kept.
    fn places(&mut self, knob: Knob) -> Vec<&mut f64> {
        let shared: fn(&mut Constants) -> &mut f64 = match knob {
            Knob::Compute => |constants| &mut constants.compute_efficiency,
            Knob::Attention => |constants| &mut constants.attention_efficiency,
            Knob::Memory => |constants| &mut constants.memory_efficiency,
            Knob::Link => |constants| &mut constants.link_efficiency,
            Knob::Layer => |constants| &mut constants.layer_overhead_us,
            Knob::Collective => |constants| &mut constants.collective_latency_us,
            Knob::Pass(engine) => {
                return vec![&mut self.constants[engine as usize].pass_overhead_us];
            }
            Knob::Sequence(engine) => {
                return vec![&mut self.constants[engine as usize].sequence_overhead_us];
            }
            Knob::Request => return vec![&mut self.request_overhead_ms],
        };
        self.constants.iter_mut().map(shared).collect()
    }
}
