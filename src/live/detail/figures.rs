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
#[derive(Clone, Debug, Default)]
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

/// Some requests, as the figures above the panels count them.
#[derive(Clone, Debug, Default)]
struct Counted {
    samples: Samples,
    /// Against the objective's bound on TTFT.
    within: u64,
    late: u64,
}

impl Counted {
    fn add(&mut self, starts: impl Iterator<Item = Start>, run: &Run) {
        let (rules, now) = (run.recorder.rules(), run.position().time);
        let bound = rules.slo.as_ref().and_then(|slo| slo.ttft_ms);
        for start in starts.filter(|start| start.arrival >= rules.warmup) {
            self.samples.add(start);
            if let Some(bound_ms) = bound
                && rules.class_with_objective(start.class).is_none()
            {
                // One that still waits is late as soon as it has waited past the bound.
                let ms = judged_ms(start);
                self.within += u64::from(ms.is_some_and(|ms| ms <= bound_ms));
                self.late += u64::from(ms.unwrap_or_else(|| to_ms(now - start.arrival)) > bound_ms);
            }
        }
    }
}

/// The requests that have ended, kept so that a frame reads only the records that are new.
#[derive(Clone, Debug, Default)]
pub struct Ended {
    counted: Counted,
    records: usize,
    /// When this moves, a server has forgotten its oldest records.
    earliest: Nanos,
}

/// The figures above the panels, and the work that they took.
pub fn headline(run: &Run, ended: &mut Ended) -> (Headline, u64) {
    let (rules, records, earliest) =
        (run.recorder.rules(), run.recorder.records(), run.earliest().time);
    if records.len() < ended.records || earliest != ended.earliest {
        *ended = Ended { earliest, ..Ended::default() };
    }
    ended.counted.add(records[ended.records..].iter().map(Start::of), run);
    ended.records = records.len();

    let Counted { samples, within, late } = &mut ended.counted;
    let (prompt_tokens, cached_tokens) = (samples.prompt_tokens, samples.cached_tokens);
    let sums = Samples { ttft_ms: Vec::new(), prompt_tokens, cached_tokens };
    let mut all = Counted { samples: sums, within: *within, late: *late };
    let in_flight = run.state.history.in_flight.iter();
    let work = in_flight.len() as u64 / 8 + records.len() as u64 / 100;
    all.add(in_flight, run);

    let judged = all.within + all.late;
    let objective = rules.slo.as_ref().filter(|_| judged > 0).and_then(|slo| {
        let met = rank_of(percentile_of(slo), judged) < all.within;
        Some(ObjectiveGauge {
            bound_ms: slo.ttft_ms?,
            late_share: all.late as f64 / judged as f64,
            met,
        })
    });
    let (since, hit) = (rules.warmup.max(earliest), all.samples.hit());
    let ttft_p99_ms = p99_of_both(&mut samples.ttft_ms, all.samples.ttft_ms);
    (Headline { since, ttft_p99_ms, hit, objective }, work)
}

/// Copies only as many of `many` as could be at or above it.
fn p99_of_both(many: &mut [f64], mut few: Vec<f64>) -> Option<f64> {
    let rank = rank_of(99.0, (many.len() + few.len()) as u64) as usize;
    let below = rank.saturating_sub(few.len());
    if below < many.len() {
        many.select_nth_unstable_by(below, f64::total_cmp);
    }
    few.extend_from_slice(&many[below..]);
    (!few.is_empty()).then(|| *few.select_nth_unstable_by(rank - below, f64::total_cmp).1)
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
