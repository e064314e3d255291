//! The one definition of TTFT and of the hit rate on screen.
//!
//! A request counts in the hit rate from its admission, and in TTFT from its first token. As in the
//! report, it does not count if it arrived in the warm-up, or once it is lost. So when all have
//! ended, these are the report's figures.

use crate::base::time::{Nanos, to_ms};
use crate::event::Outcome;
use crate::live::history::Start;
use crate::live::run::Run;
use crate::live::{Headline, ObjectiveGauge};
use crate::report::{Baseline, Metric, Report, Stats, percentile_of, rank_of};
use crate::workload::ClassId;

fn starts(run: &Run) -> impl Iterator<Item = Start> + Clone {
    let all =
        run.recorder.records().iter().map(Start::of).chain(run.state.history.in_flight.iter());
    all.filter(|start| start.arrival >= run.recorder.rules().warmup)
}

/// The samples of some requests.
#[derive(Default)]
struct Samples {
    ttft_ms: Vec<f64>,
    prompt_tokens: u64,
    cached_tokens: u64,
}

impl Samples {
    fn of(starts: impl Iterator<Item = Start>) -> Self {
        let mut samples = Self::default();
        starts.for_each(|start| samples.add(start));
        samples
    }

    fn add(&mut self, start: Start) {
        self.ttft_ms.extend(start.ttft.map(to_ms));
        let (prompt, cached) = start.hit.unwrap_or_default();
        self.prompt_tokens += u64::from(prompt);
        self.cached_tokens += u64::from(cached);
    }

    fn hit(&self) -> Option<f64> {
        (self.prompt_tokens > 0).then(|| self.cached_tokens as f64 / self.prompt_tokens as f64)
    }
}

fn percentile(mut samples: Vec<f64>, percentile: f64) -> Option<f64> {
    let rank = rank_of(percentile, samples.len() as u64) as usize;
    (!samples.is_empty()).then(|| *samples.select_nth_unstable_by(rank, f64::total_cmp).1)
}

/// Its TTFT as the objective counts it: infinite if it ended without one, and none while it waits.
fn judged_ms(start: Start) -> Option<f64> {
    start.ttft.map(to_ms).or((start.outcome != Outcome::InFlight).then_some(f64::INFINITY))
}

/// The figures above the panels, and the work that they took.
pub fn headline(run: &Run) -> (Headline, u64) {
    let (rules, now) = (run.recorder.rules(), run.position().time);
    let bound = rules.slo.as_ref().and_then(|slo| Some((percentile_of(slo), slo.ttft_ms?)));
    let (mut samples, mut within, mut late) = (Samples::default(), 0, 0);
    for start in starts(run) {
        samples.add(start);
        if let Some((_, bound_ms)) = bound
            && rules.class_with_objective(start.class).is_none()
        {
            // One that still waits is late as soon as it has waited past the bound.
            let ms = judged_ms(start);
            within += u64::from(ms.is_some_and(|ms| ms <= bound_ms));
            late += u64::from(ms.unwrap_or_else(|| to_ms(now - start.arrival)) > bound_ms);
        }
    }
    let objective =
        bound.filter(|_| within + late > 0).map(|(percentile, bound_ms)| ObjectiveGauge {
            bound_ms,
            late_share: late as f64 / (within + late) as f64,
            met: rank_of(percentile, within + late) < within,
        });
    let headline = Headline {
        since: rules.warmup.max(run.earliest().time),
        hit: samples.hit(),
        ttft_p99_ms: percentile(samples.ttft_ms, 99.0),
        objective,
    };
    (headline, (run.recorder.records().len() + run.state.history.in_flight.iter().len()) as u64 / 8)
}

/// The report at this point; with a baseline, the figures of a comparison count from there.
pub fn report(run: &Run, baseline: Option<&Baseline>) -> Report {
    let (mut report, rules) = (Report::new(run.simulation(), &run.recorder), run.recorder.rules());
    if report.tally.in_flight == 0 && baseline.is_none() {
        return report;
    }
    baseline.into_iter().for_each(|start| report.count_from(start, &run.recorder));
    let from: Nanos = baseline.map_or(0, |start| start.at);
    let starts = starts(run).filter(|it| it.ttft.is_none_or(|ttft| it.arrival + ttft >= from));
    let classes =
        (0..).map(Some::<ClassId>).zip(report.classes.iter_mut().map(|class| &mut class.1));
    for (class, figures) in [(None, &mut report.overall)].into_iter().chain(classes) {
        let samples = Samples::of(starts.clone().filter(|it| class.is_none() || it.class == class));
        figures.first_admission_reused_ratio = samples.hit().unwrap_or(0.0);
        figures.ttft = Stats::exact(samples.ttft_ms);
    }
    for verdict in report.verdicts.iter_mut().filter(|verdict| verdict.metric == Metric::Ttft) {
        let is_judged =
            |it: &Start| rules.class_with_objective(it.class) == verdict.class.as_deref();
        let samples = starts.clone().filter(is_judged).filter_map(judged_ms).collect();
        verdict.measured_ms =
            percentile(samples, verdict.percentile).unwrap_or(verdict.measured_ms);
        verdict.met = verdict.measured_ms <= verdict.bound_ms;
    }
    report
}
