//! Finds the roofline's constants that bring simulated benchmarks nearest to the measured ones.

use rayon::prelude::*;

use super::benchmark::{Benchmark, Figure};
use super::solver::{Problem, Unknown};
use crate::cluster::Setup;
use crate::report::Finished;
use crate::scenario::{Calibration, Scenario, TimingSettings};
use crate::sizing::three_digits;
use crate::timing::{Constants, Deployment};

/// For measurements that can be matched exactly: it only settles what they leave open.
const LEAST_INERTIA: f64 = 1e-4;
const MOST_INERTIA: f64 = 0.1;
/// How far a constant may be expected to lie from its built-in value, as a logarithm.
const LIKELY_DRIFT: f64 = 0.5;

/// A mean square error that leaves nothing to explain: a third of a percent.
const EXACT: f64 = 1e-5;
/// One of 10%, which no choice of terms explains.
const NOISY: f64 = 1e-2;

/// Something that can be fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Knob {
    Compute,
    Attention,
    Memory,
    Link,
    Layer,
    Collective,
    Pass,
    Sequence,
    Request,
    Launch,
    Skew,
}

/// What a fit may change.
#[derive(Clone, Copy)]
pub struct Freedom {
    pub passes: bool,
    pub front_end: bool,
}

impl Freedom {
    pub const ALL: Self = Self { passes: true, front_end: true };
}

/// Which knobs a search turns, and which built-in values stand for the rest.
#[derive(Clone, Copy, PartialEq)]
enum Search {
    Usual,
    /// The bound on short prefills and the skew of experts too.
    Wide,
    /// With the terms of the first revision alone.
    Plain,
}

impl Knob {
    /// Those that have an effect on this server.
    fn of(placed: &Deployment, search: Search) -> Vec<Self> {
        use Knob::*;
        let mut knobs = vec![Compute, Attention, Memory, Layer, Pass, Sequence, Request];
        if placed.expert_gpus() > 1 {
            knobs.extend([Link, Collective]);
        }
        if search == Search::Wide {
            knobs.push(Launch);
            knobs.extend(placed.anatomy.is_mixture().then_some(Skew));
        }
        knobs
    }

    fn key(self, timing: &mut TimingSettings) -> &mut Option<f64> {
        let calibration = timing.calibration.get_or_insert_default();
        match self {
            Self::Compute => &mut calibration.compute_efficiency,
            Self::Attention => &mut calibration.attention_efficiency,
            Self::Memory => &mut calibration.memory_efficiency,
            Self::Link => &mut calibration.link_efficiency,
            Self::Layer => &mut calibration.layer_overhead_us,
            Self::Collective => &mut calibration.collective_latency_us,
            Self::Pass => &mut calibration.pass_overhead_us,
            Self::Sequence => &mut calibration.sequence_overhead_us,
            Self::Request => &mut timing.request_overhead_ms,
            Self::Launch => &mut calibration.launch_overhead_us,
            Self::Skew => &mut calibration.expert_skew,
        }
    }

    /// The solver sees `ln(value + offset)`, so that it moves by ratios and can still reach 0.
    /// Returns the offset, and the least and greatest value.
    fn scale(self) -> (f64, f64, f64) {
        match self {
            Self::Compute | Self::Attention | Self::Memory | Self::Link => (0.0, 0.001, 1.0),
            Self::Layer | Self::Sequence => (5.0, 0.0, 1e6),
            Self::Collective => (1.0, 0.0, 1e6),
            Self::Pass => (300.0, 0.0, 1e7),
            Self::Skew => (0.2, 0.0, 100.0),
            Self::Request | Self::Launch => (20.0, 0.0, 1e6),
        }
    }
}

/// A close fit to noisy measurements buys its last percent with absurd constants. So what the
/// closest cannot explain is taken as the noise, and sets how much evidence a last one asks for.
pub fn best_fit(benchmarks: &[Benchmark], freedom: Freedom) -> Fit {
    if !freedom.passes {
        let values = Vec::from_iter(freedom.front_end.then_some((Knob::Request, 0.0)));
        return Fit { revision: None, values }.improve(benchmarks, LEAST_INERTIA);
    }
    let (search, close, error) = closest_fit(benchmarks, freedom);
    let inertia = error / (LIKELY_DRIFT * LIKELY_DRIFT);
    if inertia < 10.0 * LEAST_INERTIA {
        return close;
    }
    Fit::start(benchmarks, search, freedom).improve(benchmarks, inertia.min(MOST_INERTIA))
}

/// With its search and its mean square error.
fn closest_fit(benchmarks: &[Benchmark], freedom: Freedom) -> (Search, Fit, f64) {
    let finish = |search, from: Fit| {
        let fit = from.improve(benchmarks, LEAST_INERTIA);
        let error = fit.mean_square_error(benchmarks);
        (search, fit, error)
    };
    let rough = |search| {
        Fit::start(benchmarks, search, freedom)
            .improve(&playing_down_ttft(benchmarks), LEAST_INERTIA)
    };
    let mut best = finish(Search::Usual, rough(Search::Usual));
    // More knobs must earn their place, and dropping terms that real servers have must do so amply.
    if best.2 > EXACT {
        let mut wide = Fit::start(benchmarks, Search::Wide, freedom);
        wide.values.retain(|(knob, _)| best.1.values.iter().all(|known| known.0 != *knob));
        wide.values.extend(&best.1.values);
        best = Some(finish(Search::Wide, wide)).filter(|it| it.2 < 0.8 * best.2).unwrap_or(best);
    }
    let is_dense = |it: &Benchmark| placed(&it.scenario).is_some_and(|it| !it.anatomy.is_mixture());
    if (EXACT..NOISY).contains(&best.2) && benchmarks.iter().all(is_dense) {
        let plain = finish(Search::Plain, rough(Search::Plain));
        best = Some(plain).filter(|it| it.2 < 0.25 * best.2).unwrap_or(best);
    }
    best
}

/// TTFT jumps with where in a pass each request arrives, which can trap a search far from the best
/// fit. The time between tokens is smooth, so it leads the first search.
fn playing_down_ttft(benchmarks: &[Benchmark]) -> Vec<Benchmark> {
    use Figure::{LongTtft, MeanTtft, MedianTtft, ShortTtft};
    let mut benchmarks = benchmarks.to_vec();
    for measurement in benchmarks.iter_mut().flat_map(|benchmark| &mut benchmark.measurements) {
        if matches!(measurement.figure, MeanTtft | MedianTtft | ShortTtft | LongTtft) {
            measurement.weight *= 0.01;
        }
    }
    benchmarks
}

fn placed(server: &Scenario) -> Option<Deployment> {
    Setup::new(server).ok()?.groups[0].timing.deployment().cloned()
}

/// A value for each of some knobs. The default leaves a scenario's timing as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fit {
    revision: Option<u32>,
    values: Vec<(Knob, f64)>,
}

impl Fit {
    /// The built-in values of today.
    pub fn usual() -> Self {
        Self { revision: Some(2), values: Vec::new() }
    }

    /// The knobs that bear on these benchmarks, with the values that their scenarios give or imply.
    fn start(benchmarks: &[Benchmark], search: Search, freedom: Freedom) -> Self {
        let revision = Some(if search == Search::Plain { 1 } else { 2 });
        let (unturned, mut values) = (Self { revision, values: Vec::new() }, Vec::new());
        for Benchmark { scenario, .. } in benchmarks {
            let mut timing = unturned.whole_timing_of(scenario);
            for knob in placed(scenario).iter().flat_map(|placed| Knob::of(placed, search)) {
                if values.iter().all(|&(known, _)| known != knob) {
                    values.push((knob, knob.key(&mut timing).unwrap_or(0.0)));
                }
            }
        }
        values.retain(|&(knob, _)| freedom.front_end || knob != Knob::Request);
        Self { revision, values }.slowed_to(benchmarks)
    }

    /// For a server several times slower than these values say, slows every part of it alike. Left
    /// to the search, memory would take all the blame, and compute would then have no effect.
    fn slowed_to(mut self, benchmarks: &[Benchmark]) -> Self {
        let errors = benchmarks.iter().flat_map(|benchmark| self.log_errors(benchmark));
        let least_slowdown = libm::exp(-errors.fold(f64::MIN, f64::max));
        for (knob, value) in self.values.iter_mut().filter(|_| least_slowdown > 3.0) {
            match knob {
                Knob::Compute | Knob::Attention | Knob::Memory | Knob::Link => {
                    *value /= least_slowdown
                }
                Knob::Skew => {}
                _ => *value *= least_slowdown,
            }
        }
        self
    }

    /// The front end is a small part of any latency, so a fit of everything hardly moves it. This
    /// fits it alone and then the rest again, in turns.
    pub fn with_front_end_settled(mut self, benchmarks: &[Benchmark]) -> Self {
        let Some(at) = self.values.iter().position(|value| value.0 == Knob::Request) else {
            return self;
        };
        for _ in 0..2 {
            let mut timed = benchmarks.to_vec();
            timed.iter_mut().for_each(|it| it.scenario.timing = self.timing_of(&it.scenario));
            let alone = Self { revision: None, values: vec![self.values[at]] };
            self.values[at] = alone.improve(&timed, LEAST_INERTIA).values[0];
            self = self.improve(benchmarks, MOST_INERTIA / 10.0);
        }
        self
    }

    fn timing_of(&self, server: &Scenario) -> TimingSettings {
        let mut timing = server.timing.clone();
        if self.revision.is_some() {
            timing.calibration.get_or_insert_default().revision = self.revision;
        }
        self.values.iter().for_each(|&(knob, value)| *knob.key(&mut timing) = Some(value));
        timing
    }

    /// The server's timing with every constant written out, so that it means the same when the
    /// built-in values are next fitted.
    pub fn whole_timing_of(&self, server: &Scenario) -> TimingSettings {
        let mut timing = self.timing_of(server);
        if let Some(placed) = placed(&Scenario { timing: timing.clone(), ..server.clone() }) {
            let whole = Constants::new(&placed, timing.calibration).into();
            timing.calibration = Some(Calibration { revision: self.revision, ..whole });
        }
        timing
    }

    pub fn run(&self, benchmark: &Benchmark) -> Result<Finished, String> {
        benchmark.run(self.timing_of(&benchmark.scenario))
    }

    pub fn simulate(&self, benchmark: &Benchmark) -> Result<Vec<f64>, String> {
        benchmark.simulate(self.timing_of(&benchmark.scenario))
    }

    /// The best values near these, to three digits. A larger `inertia` asks for more evidence
    /// before one moves.
    fn improve(&self, benchmarks: &[Benchmark], inertia: f64) -> Self {
        let moved_to = |at: &[f64], round: fn(f64) -> f64| {
            let value = |(&(knob, _), &x): (&(Knob, f64), &f64)| {
                let (offset, min, max) = knob.scale();
                (knob, round(libm::exp(x) - offset).clamp(min, max))
            };
            Self { values: self.values.iter().zip(at).map(value).collect(), ..*self }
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
            unknowns: self.values.iter().map(unknown).collect(),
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
