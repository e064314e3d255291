//! One benchmark of a real server, and the same figures from its simulation.

use std::sync::Arc;

use crate::base::time::{MILLISECOND, Nanos, to_ms};
use crate::cluster::Setup;
use crate::event::Phase;
use crate::input::timing_sections;
use crate::report::Finished;
use crate::scenario::{Scenario, SharedPrefix, TimingSettings};
use crate::timing::{PassShape, Timing};
use crate::workload::{Interner, RequestId, RequestSpec, Sharing, TokenPath, Workload};

#[derive(Clone, Debug)]
pub struct Benchmark {
    pub label: String,
    /// Set up as the server was, with no traffic.
    pub scenario: Scenario,
    pub load: Load,
    pub measurements: Vec<Measurement>,
}

#[derive(Clone, Debug)]
pub enum Load {
    /// Equal requests in one batch, with no scheduler.
    Batch {
        size: u32,
        input_tokens: u32,
        output_tokens: u32,
    },
    Served(Arc<Workload>),
}

#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub figure: Figure,
    pub ms: f64,
    /// How much it counts in the fit; 0 only shows it.
    pub weight: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    Prefill,
    DecodeStep,
    MeanTtft,
    MedianTtft,
    /// The mean TTFT of the third of the requests with the shortest prompts.
    ShortTtft,
    LongTtft,
    MeanTpot,
    MedianItl,
    MeanItl,
    /// From a request's admission to its first token.
    MeanPrefill,
    /// From its arrival until a scheduler has it: the front end, and the pass under way.
    MeanLead,
}

/// What a client saw of one request.
#[derive(Clone, Copy, Debug)]
pub struct Served {
    pub input_tokens: u32,
    pub ttft_ms: f64,
    pub tpot_ms: Option<f64>,
}

impl Figure {
    pub fn name(self) -> &'static str {
        match self {
            Self::Prefill => "prefill",
            Self::DecodeStep => "decode step",
            Self::MeanTtft => "mean TTFT",
            Self::MedianTtft => "median TTFT",
            Self::ShortTtft => "TTFT, short prompts",
            Self::LongTtft => "TTFT, long prompts",
            Self::MeanTpot => "mean TPOT",
            Self::MedianItl => "median ITL",
            Self::MeanItl => "mean ITL",
            Self::MeanPrefill => "mean prefill time",
            Self::MeanLead => "mean time to the queue",
        }
    }

    /// None if it is not a figure of single requests, or if there are none to take it from.
    pub fn of(self, requests: &[Served]) -> Option<f64> {
        let ttft = |request: &Served| request.ttft_ms;
        let third_by_length = |longest: bool| {
            let mut sorted = requests.to_vec();
            sorted.sort_by_key(|request| request.input_tokens);
            if longest {
                sorted.reverse();
            }
            mean(sorted[..requests.len() / 3].iter().map(ttft))
        };
        match self {
            Self::MeanTtft => mean(requests.iter().map(ttft)),
            Self::MedianTtft => median(requests.iter().map(ttft)),
            Self::ShortTtft => third_by_length(false),
            Self::LongTtft => third_by_length(true),
            Self::MeanTpot => mean(requests.iter().filter_map(|request| request.tpot_ms)),
            _ => None,
        }
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, sum) = values.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then(|| sum / count)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

impl Load {
    /// Requests that share nothing, each as its arrival, input tokens and output tokens.
    pub fn served(requests: impl Iterator<Item = (Nanos, u32, u32)>) -> Self {
        let request = |(id, (arrival, input, output))| {
            RequestSpec::new(arrival, input, output, TokenPath::new(&[], RequestId(id)))
        };
        let requests = (0..).zip(requests).map(request).collect();
        Self::Served(Arc::new(Workload { requests, ..Workload::default() }))
    }

    /// None for a batch.
    pub fn requests(&self) -> &[RequestSpec] {
        if let Self::Served(workload) = self { &workload.requests } else { &[] }
    }

    /// As a trace's `shared_prefix` does.
    pub fn share_in_turns(&mut self, prefix: SharedPrefix) {
        self.share(|index, input| {
            (index as u32 % prefix.groups.unwrap_or(1), prefix.length(input))
        });
    }

    /// Makes prompts start alike. From a request's position and its prompt's length, `prefix` gives
    /// its group and how many tokens it shares with that.
    pub fn share(&mut self, prefix: impl Fn(usize, u32) -> (u32, u32)) {
        let Self::Served(workload) = self else { return };
        let mut interner = Interner::holding(Vec::new(), 0);
        let mut requests = Sharing::with_capacity(workload.requests.len());
        for (index, request) in workload.requests.iter().enumerate() {
            let (group, tokens) = prefix(index, request.input_length);
            let mut segments = Vec::new();
            interner.intern(&[group.into()], u32::MAX, tokens, &mut segments);
            requests.push(request.input_length, request.output_length, &segments).arrival =
                request.arrival;
        }
        *workload = Arc::new(Workload { requests: requests.finish(), ..Workload::default() });
    }
}

impl Benchmark {
    fn setup(&self, timing: TimingSettings) -> Result<Setup, String> {
        let (kind, calibration) = (timing.kind.unwrap_or_default(), timing.calibration);
        let mut scenario = Scenario { timing, ..self.scenario.clone() };
        for (_, own) in timing_sections(&mut scenario) {
            if own.kind.unwrap_or_default() == kind {
                own.calibration = calibration;
            }
        }
        Setup::new(&scenario).map_err(|invalid| invalid.to_string())
    }

    pub fn run(&self, timing: TimingSettings) -> Result<Finished, String> {
        let Load::Served(workload) = &self.load else { return Err("a batch is not served".into()) };
        Finished::run(self.setup(timing)?, workload).map_err(|stall| stall.to_string())
    }

    /// Its measurements as a simulation with `timing` gives them, in ms.
    pub fn simulate(&self, timing: TimingSettings) -> Result<Vec<f64>, String> {
        let figures = self.measurements.iter().map(|measurement| measurement.figure);
        if let Load::Batch { size, input_tokens, output_tokens } = self.load {
            let timing = &self.setup(timing)?.groups[0].timing;
            return Ok(figures
                .map(|it| batch_ms(timing, it, size, input_tokens, output_tokens))
                .collect());
        }
        let run = self.run(timing)?;
        let spent_in = |phases: &[Phase]| {
            run.report.phases.iter().filter(|it| phases.contains(&it.0)).map(|it| it.1).sum()
        };
        let mut records = run.recorder.records().to_vec();
        if let Some(why) = records.iter().find_map(|record| record.outcome.reason()) {
            return Err(format!("the scenario's engine cannot serve one of its requests: {why}"));
        }
        records.sort_by_key(|record| record.id);
        let served: Vec<Served> = records
            .iter()
            .map(|record| Served {
                input_tokens: record.input_length,
                ttft_ms: to_ms(record.to_first_token),
                tpot_ms: record.tpot().map(|nanos| nanos / MILLISECOND as f64),
            })
            .collect();
        figures
            .map(|figure| match figure {
                Figure::MedianItl => Ok(run.report.itl.median),
                Figure::MeanItl => Ok(run.report.itl.mean),
                Figure::MeanPrefill => Ok(spent_in(&[Phase::PassAhead, Phase::Prefill])),
                Figure::MeanLead => Ok(spent_in(&[Phase::Frontend, Phase::PassInProgress])),
                _ => figure.of(&served).ok_or(format!("its requests give no {}", figure.name())),
            })
            .collect()
    }
}

fn batch_ms(timing: &Timing, figure: Figure, size: u32, input: u32, output: u32) -> f64 {
    let (requests, input) = (u64::from(size), u64::from(input));
    to_ms(timing.pass(&match figure {
        Figure::Prefill => PassShape {
            prefill_requests: size,
            prefill_tokens: requests * input,
            prefill_attention: requests.saturating_mul(input * (input + 1) / 2),
            ..PassShape::default()
        },
        _ => PassShape {
            decode_requests: size,
            decode_context: requests * (input + u64::from(output) / 2),
            ..PassShape::default()
        },
    }))
}
