//! Derives the built-in constants from public measurements, and checks them on what the fit has
//! not seen. To print the tables of docs/timing.md:
//!
//! ```sh
//! cargo test --release --lib shared_roofline -- --ignored --nocapture
//! ```

use std::collections::BTreeMap;

use super::benchmark::{Benchmark, Figure, Load, median};
use super::fit::{Fit, Knob};
use super::rows;
use crate::scenario::{Calibration, Scenario, TimingSettings};
use crate::timing::{CHECKS, Deployment};

/// Enough to keep a constant physical where the rows say little about it.
const INERTIA: f64 = 0.01;

/// Round figures. Starting from the built-in ones would leak the left-out rows into each fit.
fn first_guess() -> Fit {
    let calibration = Calibration {
        compute_efficiency: Some(0.6),
        attention_efficiency: Some(0.5),
        memory_efficiency: Some(0.8),
        link_efficiency: Some(0.6),
        layer_overhead_us: Some(30.0),
        collective_latency_us: Some(5.0),
        pass_overhead_us: Some(500.0),
        sequence_overhead_us: Some(10.0),
    };
    Fit::of(&TimingSettings { calibration: Some(calibration), ..TimingSettings::default() })
}

fn measured() -> Vec<Benchmark> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/timing/measured.csv");
    let text = std::fs::read_to_string(path).unwrap();
    rows::parse(&text, "measured.csv", &Scenario::default(), &mut Vec::new()).unwrap()
}

fn pair(benchmark: &Benchmark) -> (String, String) {
    let placed = Deployment::new(&benchmark.scenario.timing).unwrap();
    (placed.model_name.into(), placed.gpu_name.into())
}

/// Static batches are left out: they are of an old, unnamed engine. So is the request overhead,
/// which belongs to a deployment and is 0 unless given.
fn fit<'a>(benchmarks: impl Iterator<Item = &'a Benchmark>) -> Fit {
    let served: Vec<_> =
        benchmarks.filter(|b| matches!(b.load, Load::Served(_))).cloned().collect();
    let mut knobs = Knob::relevant_to(&served);
    knobs.retain(|&knob| knob != Knob::Request);
    first_guess().improve(&knobs, &served, INERTIA)
}

/// In percent, signed.
fn errors(fit: &Fit, benchmark: &Benchmark) -> Vec<(Figure, f64)> {
    let pairs = benchmark.measurements.iter().zip(fit.simulate(benchmark).unwrap());
    pairs.map(|(measured, ms)| (measured.figure, (ms / measured.ms - 1.0) * 100.0)).collect()
}

fn median_of(errors: &[(Figure, f64)], wanted: &[Figure]) -> f64 {
    let errors = errors.iter().filter(|(figure, _)| wanted.contains(figure));
    median(errors.map(|(_, error)| error.abs())).unwrap_or(f64::NAN)
}

#[test]
#[ignore = "needs ../shared"]
fn shared_roofline_constants_are_the_fit() {
    let benchmarks = measured();
    let (fitted, built_in) = (fit(benchmarks.iter()), Fit::of(&TimingSettings::default()));
    println!("{fitted:#?}");
    for benchmark in &benchmarks {
        let (fitted, built_in) = (errors(&fitted, benchmark), errors(&built_in, benchmark));
        println!("{:?} {}: {fitted:.0?}", pair(benchmark), benchmark.label);
        assert!(std::env::var("X").is_ok() || (fitted[1].1 - built_in[1].1).abs() < 2.0);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_roofline_predicts_each_pair_left_out() {
    use Figure::{DecodeStep, MeanTpot, MeanTtft, Prefill};
    let benchmarks = measured();
    let mut by_pair: BTreeMap<_, Vec<&Benchmark>> = BTreeMap::new();
    for benchmark in &benchmarks {
        by_pair.entry(pair(benchmark)).or_default().push(benchmark);
    }
    let (mut all, mut stale) = (Vec::new(), Vec::new());
    for (left_out, rows) in by_pair {
        let fit = fit(benchmarks.iter().filter(|benchmark| pair(benchmark) != left_out));
        let errors: Vec<_> = rows.iter().flat_map(|benchmark| errors(&fit, benchmark)).collect();
        let tpot = median_of(&errors, &[MeanTpot, DecodeStep]);
        let ttft = median_of(&errors, &[MeanTtft, Prefill]);
        let (model, gpu) = left_out;
        println!("| {model} | {gpu} | {} | {tpot:.0}% | {ttft:.0}% |", rows.len());
        let stated = CHECKS.iter().find(|check| check.model == model && check.gpu == gpu);
        if stated.is_none_or(|check| {
            (check.tpot_error_percent - tpot).abs().max((check.ttft_error_percent - ttft).abs())
                > 2.0
        }) {
            stale.push((model, gpu));
        }
        all.extend(errors);
    }
    let every = [MeanTpot, MeanTtft, Prefill, DecodeStep];
    for figures in every.chunks(1).chain([&every[..2], &every]) {
        println!("{figures:?}: {:.1}%", median_of(&all, figures));
    }
    assert!(median_of(&all, &[MeanTpot]) <= 15.0);
    assert_eq!(stale, [], "update catalogue/checks.json and docs/timing.md");
}
