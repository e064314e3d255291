//! The charts of finished runs, all from their requests' records.

use super::{Axis, Mark, Plot, Series};
use crate::base::text::{millis, number};
use crate::base::time::{Nanos, to_ms, to_seconds};
use crate::event::{Outcome, RequestRecord};
use crate::report::{Finished, Metric, rank_of};

/// The points of a line.
const STEPS: usize = 100;
const COLOURS: [&str; 2] = ["a", "b"];
/// The axis of percentiles counts nines, to give the tail room: 1 is p90, and 3 is p99.9.
const NINES: f64 = 3.0;

pub struct Run<'a> {
    pub name: &'a str,
    pub finished: &'a Finished,
}

type Points = Vec<(f64, f64)>;

pub fn plots(runs: &[Run<'_>]) -> Vec<Plot> {
    let series = |points: &dyn Fn(&Finished) -> Points| {
        let line = |(run, colour): (&Run<'_>, &'static str)| Series {
            name: if runs.len() > 1 { run.name.into() } else { String::new() },
            colour,
            points: points(run.finished),
            mark: Mark::Line,
        };
        runs.iter().zip(COLOURS).map(line).collect()
    };
    let bound = |metric| {
        let mut verdicts = runs.first()?.finished.report.verdicts.iter();
        Some(verdicts.find(|it| it.metric == metric && it.class.is_none())?.bound_ms)
    };
    let by_percentile = |title: &str, metric| Plot {
        title: title.into(),
        x: Axis {
            ticks: Some(vec![0.0, libm::log10(2.0), 1.0, 2.0, NINES]),
            ..Axis::linear("percentile of completed requests", |it| {
                format!("p{}", number(percentile(it)))
            })
        },
        y: Axis::wide("", millis),
        series: series(&|run| percentiles(run, metric)),
        bound: bound(metric),
    };
    let over_time = |title: &str, y, points: fn(&Finished) -> Points, bound| Plot {
        title: title.into(),
        x: Axis::linear("seconds", number),
        y,
        series: series(&points),
        bound,
    };
    let ttft = bound(Metric::Ttft);
    vec![
        by_percentile("Time to first token", Metric::Ttft),
        by_percentile("Time per output token", Metric::Itl),
        by_percentile("Longest gap between two tokens", Metric::MaxGap),
        over_time(
            "Slowest first token, by time of arrival",
            Axis::wide("", millis),
            worst_ttfts,
            ttft,
        ),
        over_time(
            "Requests in flight",
            Axis::linear("", number),
            |it| level(it, |it| it.end),
            None,
        ),
        over_time("Requests with no token yet", Axis::linear("", number), waiting, None),
    ]
}

fn percentile(nines: f64) -> f64 {
    100.0 * (1.0 - libm::exp10(-nines))
}

fn percentiles(run: &Finished, metric: Metric) -> Points {
    let warmup = run.recorder.rules().warmup;
    let measured = run.recorder.records().iter().filter(|record| record.arrival >= warmup);
    let mut values: Vec<f64> =
        measured.map(|it| metric.of(it)).filter(|it| it.is_finite()).collect();
    values.sort_by(f64::total_cmp);
    let point = |step: usize| {
        let nines = NINES * step as f64 / STEPS as f64;
        Some((nines, *values.get(rank_of(percentile(nines), values.len() as u64) as usize)?))
    };
    (0..=STEPS).filter_map(point).collect()
}

/// The length of each of the stretches that a run is cut into.
fn stretch(run: &Finished) -> Nanos {
    run.recorder.records().iter().map(|record| record.end).max().unwrap_or(0) / STEPS as u64 + 1
}

fn middle(step: usize, stretch: Nanos) -> f64 {
    (step as f64 + 0.5) * to_seconds(stretch)
}

fn worst_ttfts(run: &Finished) -> Points {
    let (mut worst, stretch) = ([None; STEPS], stretch(run));
    for record in run.recorder.records().iter().filter(|it| it.outcome == Outcome::Completed) {
        let slot = &mut worst[(record.arrival / stretch) as usize];
        *slot = record.ttft().max(*slot);
    }
    let points = worst.into_iter().enumerate();
    points.filter_map(|(step, ttft)| Some((middle(step, stretch), to_ms(ttft?)))).collect()
}

fn waiting(run: &Finished) -> Points {
    level(run, |record| record.ttft().map_or(record.end, |ttft| record.arrival + ttft))
}

/// In each stretch, the mean number of requests that have arrived and not reached their `until`.
fn level(run: &Finished, until: fn(&RequestRecord) -> Nanos) -> Points {
    let stretch = stretch(run);
    // A step up or down counts for the rest of its own stretch, and wholly in the later ones.
    let (mut parts, mut steps) = ([0.0; STEPS], [0.0; STEPS]);
    for record in run.recorder.records() {
        for (time, sign) in [(record.arrival, 1.0), (until(record), -1.0)] {
            let step = (time / stretch) as usize;
            parts[step] += sign * (1.0 - (time % stretch) as f64 / stretch as f64);
            steps[step] += sign;
        }
    }
    let mut before = 0.0;
    let point = |step: usize| {
        let mean: f64 = before + parts[step];
        before += steps[step];
        (middle(step, stretch), mean.max(0.0))
    };
    (0..STEPS).map(point).collect()
}
