//! Derives the built-in constants from public measurements, and checks them on what the fit has
//! not seen. To print the tables of docs/timing.md:
//!
//! ```sh
//! cargo test --release --lib shared_roofline -- --ignored --nocapture
//! ```

use std::collections::{BTreeMap, BTreeSet};

use super::benchmark::{Benchmark, Figure, Load, median};
use super::fit::{Fit, Knob};
use super::rows;
use crate::scenario::Scenario;
use crate::timing::{CHECKS, Check, Deployment};

/// Enough to keep a constant physical where the rows say little about it.
const INERTIA: f64 = 0.01;

/// How to read the lengths of the rows with a dated id, which docs/timing.md explains.
#[derive(Clone, Copy, PartialEq)]
enum Lengths {
    AsStated,
    UpToStated,
}

fn measured(lengths: Lengths) -> Vec<Benchmark> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/timing/measured.csv");
    let mut reader = csv::Reader::from_path(path).unwrap();
    let mut text = String::new();
    for row in reader.deserialize::<BTreeMap<String, String>>() {
        let mut row = row.unwrap();
        let varies = lengths == Lengths::UpToStated && row["source_ref"].starts_with("2026_");
        if varies {
            for column in ["input_tokens", "output_tokens"] {
                let mean = 0.9 * row[column].parse::<f64>().unwrap();
                row.insert(column.into(), mean.round().to_string());
            }
        }
        row.insert("length_spread_percent".into(), if varies { "11" } else { "0" }.into());
        if text.is_empty() {
            text = row.keys().cloned().collect::<Vec<_>>().join("\t");
        }
        text = text + "\n" + &row.into_values().collect::<Vec<_>>().join("\t");
    }
    rows::parse(&text, "measured.csv", &Scenario::default(), &mut Vec::new()).unwrap()
}

fn pair(benchmark: &Benchmark) -> (String, String) {
    let placed = Deployment::new(&benchmark.scenario.timing).unwrap();
    (placed.model_name.into(), placed.gpu_name.into())
}

/// Static batches are of an old, unnamed engine, and one pair is faster than its GPU can be.
fn is_fitted(benchmark: &Benchmark) -> bool {
    let (model, gpu) = pair(benchmark);
    matches!(benchmark.load, Load::Served(_)) && (&*model, &*gpu) != ("llama-3.1-8b", "h200-sxm")
}

/// Round figures. The built-in ones would leak the left-out rows into each fit. The request
/// overhead belongs to a deployment, and stays 0.
fn first_guess(knob: Knob) -> Option<f64> {
    match knob {
        Knob::Compute { .. } | Knob::Link => Some(0.6),
        Knob::Attention => Some(0.5),
        Knob::Memory => Some(0.8),
        Knob::Layer => Some(30.0),
        Knob::Collective => Some(5.0),
        Knob::Pass(_) => Some(500.0),
        Knob::Sequence(_) => Some(10.0),
        Knob::Request => None,
    }
}

/// A knob that only left-out rows bear on keeps its first guess.
fn fit(all: &[Benchmark], left_out: Option<&(String, String)>) -> Fit {
    let guesses =
        Fit::before(all).0.into_iter().filter_map(|(knob, _)| Some((knob, first_guess(knob)?)));
    let seen = all.iter().filter(|row| is_fitted(row) && Some(&pair(row)) != left_out);
    Fit(guesses.collect()).improve(&seen.cloned().collect::<Vec<_>>(), INERTIA)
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
    let benchmarks = measured(Lengths::UpToStated);
    let fitted = fit(&benchmarks, None);
    println!("{fitted:?}");
    for benchmark in &benchmarks {
        println!("{:?} {}: {:.0?}", pair(benchmark), benchmark.label, errors(&fitted, benchmark));
    }
    // Not equality: the fit moves a little with any change to a scheduler.
    for benchmark in &benchmarks {
        let [fitted, built_in] =
            [&fitted, &Fit::default()].map(|fit| fit.simulate(benchmark).unwrap()[1]);
        assert!((fitted / built_in - 1.0).abs() < 0.03, "{}: update constants.rs", benchmark.label);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_roofline_predicts_each_pair_left_out() {
    use Figure::{DecodeStep, MeanTpot, MeanTtft, Prefill};
    let readings = [Lengths::UpToStated, Lengths::AsStated].map(measured);
    let (mut all, mut stale) = ([Vec::new(), Vec::new()], Vec::new());
    for left_out in readings[0].iter().map(pair).collect::<BTreeSet<_>>() {
        let fit = fit(&readings[0], Some(&left_out));
        let unseen = readings.each_ref().map(|rows| -> Vec<_> {
            rows.iter()
                .filter(|row| pair(row) == left_out)
                .flat_map(|row| errors(&fit, row))
                .collect()
        });
        let tpot = median_of(&unseen[0], &[MeanTpot, DecodeStep]);
        let ttft = median_of(&unseen[0], &[MeanTtft, Prefill]);
        let (model, gpu) = left_out;
        println!("| {model} | {gpu} | {} | {tpot:.0}% | {ttft:.0}% |", unseen[0].len() / 2);
        let stated = CHECKS.iter().find(|check| check.model == model && check.gpu == gpu);
        let drift = |check: &Check| {
            (check.tpot_error_percent - tpot).abs().max((check.ttft_error_percent - ttft).abs())
        };
        stale.extend(stated.is_none_or(|check| drift(check) > 5.0).then_some((model, gpu)));
        all.iter_mut().zip(unseen).for_each(|(all, unseen)| all.extend(unseen));
    }
    let every = [MeanTpot, MeanTtft, Prefill, DecodeStep];
    for figures in every.chunks(1).chain([&every[..2], &every]) {
        let [assumed, as_stated] = all.each_ref().map(|errors| median_of(errors, figures));
        println!("{figures:?}: {assumed:.1}%, or {as_stated:.1}% with lengths as stated");
    }
    assert!(median_of(&all[0], &[MeanTpot]).max(median_of(&all[0], &every[..2])) <= 15.0);
    assert_eq!(stale, [], "update catalogue/checks.json and docs/timing.md");
}
