//! Fits the roofline to benchmarks of a real server.

mod benchmark;
mod fit;
#[cfg(feature = "internals")]
pub mod public_data;
mod results;
mod rows;
mod solver;

use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;

use self::benchmark::median;
pub use self::benchmark::{Benchmark, Figure, Load, Measurement};
pub use self::fit::{Fit, Freedom, best_fit};
pub use self::results::{Observed, observe};
use crate::base::text::plural;
use crate::input::{InputError, Settings, read_measurements};
use crate::scenario::{EngineKind, Invalid, Scenario, SharedPrefix, TimingSettings};
use crate::timing::Deployment;

const MAX_RESULT_BYTES: u64 = 1 << 30;

/// Benchmarks, each set up to be simulated.
pub struct Evidence {
    benchmarks: Vec<Benchmark>,
    server: Scenario,
    pub warnings: Vec<String>,
}

pub struct Calibrated {
    /// The scenario's section, with the fitted values.
    pub timing: TimingSettings,
    pub comparisons: Vec<Comparison>,
}

#[derive(Serialize)]
pub struct Comparison {
    pub benchmark: String,
    pub figure: &'static str,
    pub measured_ms: f64,
    /// Simulated with the scenario's own timing.
    pub before_ms: f64,
    /// Simulated with the fitted timing.
    pub simulated_ms: f64,
    /// False if it is only shown.
    pub fitted: bool,
}

impl Calibrated {
    /// The median relative error, before and after the fit.
    pub fn median_errors(&self) -> (f64, f64) {
        let of = |simulated: fn(&Comparison) -> f64| {
            let errors =
                self.comparisons.iter().map(|c| (simulated(c) / c.measured_ms - 1.0).abs());
            median(errors).unwrap_or(0.0)
        };
        (of(|comparison| comparison.before_ms), of(|comparison| comparison.simulated_ms))
    }
}

impl Evidence {
    /// Each file is a benchmark tool's JSON, which measured the scenario's cluster, or a CSV of
    /// single servers. `prefix` says how the prompts of every benchmark start alike.
    pub fn read(
        settings: &Settings,
        files: &[PathBuf],
        prefix: Option<SharedPrefix>,
    ) -> Result<Self, InputError> {
        let mut server = settings.scenario.clone();
        (server.workload, server.events, server.warmup, server.slo) = Default::default();
        let no_model = Invalid::new("timing.kind", "only `kind: roofline` can be calibrated");
        let ours = settings.setup.groups[0].timing.deployment();
        let ours = ours.ok_or_else(|| settings.locate(&no_model))?;

        let (mut benchmarks, mut warnings) = (Vec::new(), Vec::new());
        for file in files {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let mut assumed = Vec::new();
            let read = read_measurements(file, MAX_RESULT_BYTES, &mut assumed).and_then(|text| {
                let is_json = text.trim_start().starts_with(['{', '[']);
                let parse = if is_json { results::parse } else { rows::parse };
                parse(&text, &name, &server, &mut warnings)
            });
            warnings.extend(assumed.iter().map(|warning| format!("{name}: {warning}")));
            benchmarks
                .extend(read.map_err(|why| InputError::new(format!("{}: {why}", file.display())))?);
        }
        if let Some(prefix) = prefix {
            benchmarks.iter_mut().for_each(|benchmark| benchmark.load.share_in_turns(prefix));
        }
        let workers: u32 = settings.setup.groups.iter().map(|group| group.workers).sum();
        if workers > 1
            && benchmarks.iter().any(|benchmark| benchmark.scenario.cluster == server.cluster)
        {
            warnings.push(format!(
                "the results are taken to be of all {workers} workers; if they are of one, add \
                 --set cluster=null"
            ));
        }
        keep_closest(&mut benchmarks, ours, engine_of(&server), &mut warnings);
        benchmarks.retain(|benchmark| {
            let left_out = |why| warnings.push(format!("{}: left out: {why}", benchmark.label));
            Fit::default().simulate(benchmark).map_err(left_out).is_ok()
        });
        if !benchmarks.iter().flat_map(|b| &b.measurements).any(|measured| measured.weight > 0.0) {
            warnings.insert(0, "there is no measurement to fit to".into());
            return Err(InputError::new(warnings.join("\n  ")));
        }
        if server.engine.kv_cache_tokens.is_none() && server.engine.num_gpu_blocks.is_none() {
            warnings.push(format!(
                "the KV capacity is an estimate, {:.0} tokens, and a wrong one spoils TTFT; set \
                 engine.kv_cache_tokens to the \"GPU KV cache size\" that the server logs",
                ours.kv_tokens().floor(),
            ));
        }
        Ok(Self { benchmarks, server, warnings })
    }

    pub fn calibrate(&self) -> Result<Calibrated, String> {
        let (before, after) = (Fit::default(), best_fit(&self.benchmarks, Freedom::ALL));
        let compare = |benchmark: &Benchmark| -> Result<Vec<Comparison>, String> {
            let simulated = before.simulate(benchmark)?.into_iter().zip(after.simulate(benchmark)?);
            let pairs = benchmark.measurements.iter().zip(simulated);
            let comparisons = pairs.map(|(measured, (before_ms, simulated_ms))| Comparison {
                benchmark: benchmark.label.clone(),
                figure: measured.figure.name(),
                measured_ms: measured.ms,
                before_ms,
                simulated_ms,
                fitted: measured.weight > 0.0,
            });
            Ok(comparisons.collect())
        };
        let comparisons: Vec<_> =
            self.benchmarks.par_iter().map(compare).collect::<Result<_, _>>()?;
        Ok(Calibrated {
            timing: after.whole_timing_of(&self.server),
            comparisons: comparisons.into_iter().flatten().collect(),
        })
    }
}

fn engine_of(scenario: &Scenario) -> EngineKind {
    scenario.engine.kind.unwrap_or_default()
}

/// Keeps those of the scenario's model and GPU, if there are any, and then those of its engine.
fn keep_closest(
    benchmarks: &mut Vec<Benchmark>,
    ours: &Deployment,
    engine: EngineKind,
    warnings: &mut Vec<String>,
) {
    let mut narrow = |what: &str, is_ours: &dyn Fn(&Benchmark) -> bool| {
        let others = benchmarks.iter().filter(|benchmark| !is_ours(benchmark)).count();
        if others > 0 && others == benchmarks.len() {
            warnings.push(format!("no row has the scenario's {what}; fitting to those of others"));
        } else if others > 0 {
            warnings.push(format!("left out for another {what}: {}", plural(others as u64, "row")));
            benchmarks.retain(is_ours);
        }
    };
    narrow("model and GPU", &|benchmark| {
        let theirs = Deployment::new(&benchmark.scenario.timing);
        theirs.is_ok_and(|theirs| theirs.model.is_same(&ours.model) && theirs.gpu == ours.gpu)
    });
    narrow("engine", &|benchmark| engine_of(&benchmark.scenario) == engine);
}
