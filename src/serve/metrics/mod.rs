//! vLLM's Prometheus metrics, for each rank of each worker.

mod names;
mod text;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use self::names::{Counter, Measure};
use crate::base::time::{Nanos, to_seconds};
use crate::cluster::Simulation;
use crate::engine::Pass;
use crate::event::{
    Event, Fact, Failure, Needs, Observer, Outcome, RequestRecord, Stage, WorkerState,
};
use crate::router::Place;
use crate::scenario::EngineSettings;
use crate::workload::RequestId;

#[derive(Default)]
pub struct Metrics {
    engines: BTreeMap<Place, Totals>,
    requests: FxHashMap<RequestId, TrackedRequest>,
}

/// What one engine has counted.
#[derive(Clone, Default)]
struct Totals {
    counters: [u64; Counter::ALL.len()],
    /// In the order of `names::FINISH_REASONS`.
    finished: [u64; names::FINISH_REASONS.len()],
    histograms: [Histogram; Measure::ALL.len()],
}

#[derive(Clone, Default)]
struct Histogram {
    /// The values above the edge before and up to each edge, and last those above all.
    counts: [u64; names::MOST_EDGES + 1],
    sum: f64,
}

#[derive(Default)]
struct TrackedRequest {
    input_length: u32,
    cached_tokens: u32,
    /// Its reply ends by itself, not at a limit.
    stops: bool,
    /// When and where it was first admitted.
    admitted: Option<(Nanos, Place)>,
    last_token: Option<Nanos>,
}

/// The metrics at one moment. Writing them out is left to another thread.
pub struct Scrape(Vec<Engine>);

struct Engine {
    running: usize,
    waiting: usize,
    kv_usage: f64,
    settings: EngineSettings,
    /// Its `engine` label.
    number: u32,
    totals: Totals,
}

impl Totals {
    fn count(&mut self, counter: Counter, more: u32) {
        self.counters[counter as usize] += u64::from(more);
    }

    fn measure(&mut self, measure: Measure, value: impl Into<f64>) {
        let (histogram, value) = (&mut self.histograms[measure as usize], value.into());
        histogram.counts[measure.edges().partition_point(|&edge| edge < value)] += 1;
        histogram.sum += value;
    }

    fn time(&mut self, measure: Measure, time: Nanos) {
        self.measure(measure, to_seconds(time));
    }

    fn finish(&mut self, record: &RequestRecord, progress: &TrackedRequest) {
        let is_whole = record.output_length == record.requested_output_length;
        let reason = match record.outcome {
            Outcome::Completed if progress.stops && is_whole => "stop",
            Outcome::Completed => "length",
            Outcome::Failed(Failure::Cancelled | Failure::TimedOut) => "abort",
            _ => "error",
        };
        let reasons = self.finished.iter_mut().zip(names::FINISH_REASONS);
        reasons.filter(|&(_, name)| name == reason).for_each(|(count, _)| *count += 1);
        let (Outcome::Completed, Some((admitted, _))) = (record.outcome, progress.admitted) else {
            return;
        };
        let queued = admitted - record.arrival;
        self.time(Measure::Latency, record.latency());
        self.time(Measure::QueueTime, queued);
        self.time(Measure::PrefillTime, record.to_first_token.saturating_sub(queued));
        self.time(Measure::DecodeTime, record.to_last_token - record.to_first_token);
        self.time(Measure::InferenceTime, record.to_last_token.saturating_sub(queued));
        self.time(Measure::TimePerToken, record.tpot().unwrap_or(0.0) as Nanos);
        self.measure(Measure::PromptTokens, record.input_length);
        self.measure(Measure::GenerationTokens, record.output_length);
        self.measure(Measure::MostGenerationTokens, record.output_length);
        self.measure(Measure::MaxTokens, record.requested_output_length);
        self.measure(Measure::ComputedTokens, record.input_length - record.cached_tokens);
        self.measure(Measure::Choices, 1);
        self.measure(Measure::Preemptions, record.preemptions);
    }
}

impl Metrics {
    /// This request's reply will end by itself.
    pub fn expect_stop(&mut self, id: RequestId) {
        self.requests.entry(id).or_default().stops = true;
    }

    fn engine(&mut self, place: Place) -> &mut Totals {
        self.engines.entry(place).or_default()
    }

    /// A prompt counts on its prefill worker and on its decode worker, as it does in vLLM.
    fn first_token(&mut self, request: RequestId, place: Place, ttft: Nanos) {
        self.engine(place).time(Measure::FirstToken, ttft);
        let Some(progress) = self.requests.get(&request) else { return };
        let prefill = progress.admitted.map(|(_, first)| first).filter(|&first| first != place);
        for place in prefill.into_iter().chain([place]) {
            let engine = self.engines.entry(place).or_default();
            engine.count(Counter::PromptTokens, progress.input_length);
            engine.count(Counter::CachedPromptTokens, progress.cached_tokens);
        }
    }

    fn pass_ended(&mut self, at: Nanos, place: Place, pass: &Pass) {
        let engine = self.engines.entry(place).or_default();
        engine.measure(Measure::PassTokens, pass.scheduled.iter().map(|at| at.tokens).sum::<u32>());
        for work in pass.scheduled.iter().filter(|work| work.emits > 0) {
            let Some(progress) = self.requests.get_mut(&work.request) else { continue };
            engine.count(Counter::GenerationTokens, work.emits);
            if let Some(last) = progress.last_token.replace(at) {
                engine.time(Measure::TokenGap, at - last);
            }
        }
    }

    /// Engines are numbered as vLLM numbers data-parallel ranks: from 0, within what is asked for.
    pub fn scrape(&self, simulation: &Simulation, only: Option<u32>) -> Scrape {
        let mut engines = Vec::new();
        let mut numbers = 0..;
        for worker in simulation.workers().filter(|worker| only.unwrap_or(worker.id) == worker.id) {
            let levels = if worker.ranks == 1 {
                vec![(worker.running as usize, worker.queue as usize, worker.kv)]
            } else {
                let ranks = simulation.ranks(worker.id, None).into_iter();
                let levels = ranks.map(|rank| {
                    let count = |stages: &[Stage]| {
                        rank.requests.iter().filter(|at| stages.contains(&at.stage)).count()
                    };
                    let running = count(&[Stage::Prefill, Stage::Decode, Stage::Recompute]);
                    (running, count(&[Stage::Waiting, Stage::Preempted, Stage::Retry]), rank.kv)
                });
                levels.collect()
            };
            for (rank, number) in (0..worker.ranks).zip(&mut numbers) {
                let (running, waiting, kv) = levels.get(rank as usize).copied().unwrap_or_default();
                let totals = self.engines.get(&Place { worker: worker.id, rank });
                engines.extend((worker.state != WorkerState::Removed).then(|| Engine {
                    running,
                    waiting,
                    kv_usage: kv.occupancy(),
                    settings: simulation.groups()[worker.group].engine.clone(),
                    number,
                    totals: totals.cloned().unwrap_or_default(),
                }));
            }
        }
        Scrape(engines)
    }
}

impl Observer for Metrics {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        match *event {
            Event::Arrived { request, spec } => {
                self.requests.entry(request).or_default().input_length = spec.input_length;
            }
            Event::Fact(Fact::Admitted { place, admission, again: false }) => {
                let progress = self.requests.entry(admission.request).or_default();
                (progress.admitted, progress.cached_tokens) = (Some((at, place)), admission.cached);
                let queried = progress.input_length;
                self.engine(place).count(Counter::CacheQueries, queried);
                self.engine(place).count(Counter::CacheHits, admission.cached);
            }
            Event::Fact(Fact::FirstToken { request, place, ttft }) => {
                self.first_token(request, place, ttft)
            }
            Event::Fact(Fact::Preempted { place, .. }) => {
                self.engine(place).count(Counter::Preemptions, 1)
            }
            Event::PassEnded { place, pass } => self.pass_ended(at, place, pass),
            Event::Ended(record) => {
                let progress = self.requests.remove(&record.id).unwrap_or_default();
                let ran = record.place.filter(|_| !matches!(record.outcome, Outcome::Rejected(_)));
                ran.into_iter().for_each(|place| self.engine(place).finish(record, &progress));
            }
            _ => {}
        }
    }

    fn needs(&self) -> Needs {
        Needs { every_pass: true, candidates: false }
    }
}
