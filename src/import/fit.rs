//! Brings the twin near to what was measured, and says how near it came.

use rayon::prelude::*;
use serde_json::json;

use super::draft::{Draft, Overrides};
use super::notes::{Notes, Topic};
use super::traffic::{Drawn, Traffic};
use crate::base::text::{count, millis, percent};
use crate::export::table::Table;
use crate::input::InputError;
use crate::scenario::SharedPrefix;
use crate::sizing::calibrate::{Benchmark, Figure, Fit, Freedom, best_fit};

/// Metrics show neither single requests nor how they bunch between scrapes, so these are tried.
const SEEDS: u64 = 16;
const SMOOTHNESSES: [f64; 4] = [1.0, 16.0, 4.0, 0.25];
/// A hit rate this near is the same, and one this low is none.
const HIT_TOLERANCE: f64 = 0.005;
/// A twin is poor if it is off by more than this.
const MOST_ERRORS: [(Figure, f64); 3] =
    [(Figure::MeanItl, 0.15), (Figure::MeanTpot, 0.15), (Figure::MeanTtft, 0.35)];

/// So is one that spends this share of TTFT too much before its queue.
const MOST_FALSE_LEAD: f64 = 0.35;

/// Measured beside simulated.
pub struct Likeness {
    pub table: Table,
    /// The figures by which the twin is poor, each with its error.
    pub misses: Vec<String>,
}

/// Writes the fitted timing into the draft, and the fitted prefixes and draw into the traffic.
pub fn fit(
    traffic: &mut Traffic,
    draft: &mut Draft,
    overrides: &Overrides,
    notes: &mut Notes,
) -> Result<Option<Likeness>, InputError> {
    let freedom = Freedom {
        passes: !overrides.give_pass_times(),
        front_end: !overrides.touch("timing.request_overhead_ms"),
    };
    let mut fit = Fit::default();
    if let Err(why) = fit.simulate(&traffic.benchmarks[0]) {
        let misses = vec![format!("it was not fitted, since {why}")];
        return Ok(Some(Likeness { table: Table::default(), misses }));
    }
    traffic
        .benchmarks
        .retain(|it| fit.simulate(it).map_err(|why| notes.unused(&it.label, why)).is_ok());
    share_prefixes(traffic, &fit);
    if traffic.benchmarks[0].measurements.is_empty() {
        notes.add(Topic::Remark, "the metrics have no latencies, so the timing is not fitted");
        return Ok(None);
    }
    // Which prefixes are hit, and which draw is nearest, depend on the timing, and it on them.
    let best =
        |benchmarks: &[Benchmark]| best_fit(benchmarks, freedom).with_front_end_settled(benchmarks);
    fit = best(&traffic.benchmarks);
    for _ in 0..2 {
        if !(choose_draw(traffic, &fit) | share_prefixes(traffic, &fit)) {
            break;
        }
        let refitted = best(&traffic.benchmarks);
        let error = |fit: &Fit| fit.mean_square_error(&traffic.benchmarks);
        fit = if error(&refitted) < error(&fit) { refitted } else { fit };
    }
    let own = &traffic.benchmarks[0];
    let (timing, origin) = (fit.whole_timing_of(&own.scenario), format!("fitted to {}", own.label));
    if freedom.front_end {
        draft.put("timing.request_overhead_ms", timing.request_overhead_ms.unwrap_or(0.0), &origin);
    }
    if freedom.passes {
        let (constants, usual) = (
            json!(timing.calibration),
            json!(Fit::usual().whole_timing_of(&own.scenario).calibration),
        );
        for (key, value) in
            constants.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null())
        {
            draft.put(
                &format!("timing.calibration.{key}"),
                value.clone(),
                if *value == usual[key] { "as built in" } else { &origin },
            );
        }
    }
    likeness(traffic, &fit).map(Some).map_err(InputError::new)
}

/// Returns whether another draw is nearer.
fn choose_draw(traffic: &mut Traffic, fit: &Fit) -> bool {
    let Some(drawn) = &traffic.drawn else { return false };
    let own = &traffic.benchmarks[0];
    let draws =
        SMOOTHNESSES.iter().flat_map(|&smoothness| (0..SEEDS).map(move |seed| (smoothness, seed)));
    let tried = |(smoothness, seed)| {
        let mut drawn: Drawn = drawn.clone();
        (drawn.smoothness, drawn.seed) = (smoothness, seed);
        let mut benchmark = Benchmark { load: drawn.load(traffic.prefix)?, ..own.clone() };
        benchmark.scenario.seed = seed;
        Some((fit.mean_square_error(std::slice::from_ref(&benchmark)), drawn, benchmark))
    };
    let best =
        Vec::from_iter(draws).into_par_iter().filter_map(tried).min_by(|a, b| a.0.total_cmp(&b.0));
    let Some((_, drawn, benchmark)) =
        best.filter(|it| it.0 < fit.mean_square_error(&traffic.benchmarks))
    else {
        return false;
    };
    (traffic.drawn, traffic.benchmarks[0]) = (Some(drawn), benchmark);
    true
}

/// The shortest prefix of whole blocks that can give the hit rate, and then as few groups as do.
/// Returns whether that changed anything.
fn share_prefixes(traffic: &mut Traffic, fit: &Fit) -> bool {
    let Some(&(wanted, _)) = traffic.hit_rate.as_ref().filter(|it| it.0 > HIT_TOLERANCE) else {
        return false;
    };
    let own = &traffic.benchmarks[0];
    let Ok(block) = fit.run(own).map(|run| run.setup.groups[0].config.block_size) else {
        return false;
    };
    let prefix = |blocks: u32, groups| SharedPrefix {
        groups: Some(groups),
        tokens: Some(blocks * block),
        ..SharedPrefix::default()
    };
    let excess = |blocks, groups| {
        let benchmark =
            Benchmark { load: traffic.load_with(Some(prefix(blocks, groups))), ..own.clone() };
        fit.run(&benchmark).map_or(0.0, |run| run.report.overall.first_admission_reused_ratio)
            - wanted
    };
    let requests = own.load.requests();
    let longest = requests.iter().map(|request| request.input_length).max().unwrap_or(0);
    let blocks = least((longest / block).max(1), |blocks| excess(blocks, 1) >= -HIT_TOLERANCE);
    let groups = least(requests.len() as u32, |groups| excess(blocks, groups) <= HIT_TOLERANCE);
    let is_past = groups > 1 && -excess(blocks, groups) > excess(blocks, groups - 1);
    let found = Some(prefix(blocks, groups - u32::from(is_past)));
    traffic.benchmarks[0].load = traffic.load_with(found);
    std::mem::replace(&mut traffic.prefix, found) != found
}

/// The least from 1 to `most` that is enough, or else `most`.
fn least(most: u32, is_enough: impl Fn(u32) -> bool) -> u32 {
    let (mut low, mut high) = (1, most);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if is_enough(middle) { (low, middle) } else { (middle + 1, high) };
    }
    low
}

fn likeness(traffic: &Traffic, fit: &Fit) -> Result<Likeness, String> {
    let own = &traffic.benchmarks[0];
    let (mut table, mut misses) = (Table::new(["", "measured", "simulated", "error"]), Vec::new());
    let ttft = own.measurements.iter().find(|it| it.figure == Figure::MeanTtft);
    let notable_ms = ttft.map_or(f64::INFINITY, |ttft| MOST_FALSE_LEAD * ttft.ms);
    for (measured, simulated) in own.measurements.iter().zip(fit.simulate(own)?) {
        let (name, error) = (measured.figure.name(), simulated / measured.ms - 1.0);
        table.row([
            name,
            &millis(measured.ms),
            &millis(simulated),
            &format!("{:+.1}%", 100.0 * error),
        ]);
        if measured.figure == Figure::MeanLead && simulated - measured.ms > notable_ms {
            misses.push("its front end takes time that the server spent elsewhere".into());
        }
        if MOST_ERRORS.iter().any(|&(figure, most)| figure == measured.figure && error.abs() > most)
        {
            misses.push(format!("its {name} is off by {}", percent(error.abs())));
        }
    }
    let report = fit.run(own)?.report;
    if let Some((measured, _)) = traffic.hit_rate {
        let simulated = report.overall.first_admission_reused_ratio;
        table.row(["prefix hits", &percent(measured), &percent(simulated)]);
        misses.extend(
            ((simulated - measured).abs() > 0.1).then(|| "it cannot reach the hit rate".into()),
        );
    }
    if let Some(measured) = traffic.preemptions {
        table.row(["preemptions", &count(measured as u64), &count(report.preemptions)]);
    }
    Ok(Likeness { table, misses })
}
