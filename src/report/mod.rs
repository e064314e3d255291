//! The report. These are its signatures; the bodies follow.
use crate::base::time::Nanos;
use crate::cluster::{Simulation, Tally, WorkerStatus};
use crate::event::{Event, Observer, Phase, RequestRecord};
use crate::kv::TierStatus;
use crate::scenario::Objective;
use crate::workload::{RequestId, Workload};

/// Listens to a run and keeps what the report needs.
#[derive(Clone, Debug)]
pub struct Recorder {}
/// A recorder's state at a checkpoint, without its records.
#[derive(Clone, Debug)]
pub struct Mark {}
impl Mark {
    pub fn size_in_bytes(&self) -> usize {
        todo!()
    }
}

impl Recorder {
    pub fn new(_simulation: &Simulation) -> Self {
        todo!()
    }
    /// Ended requests, in the order that they ended.
    pub fn records(&self) -> &[RequestRecord] {
        todo!()
    }
    pub fn mark(&self) -> Mark {
        todo!()
    }
    /// Goes back, or forward again, to a mark. Later records are kept out of sight until overwritten.
    pub fn restore(&mut self, _mark: &Mark) {
        todo!()
    }
    /// Drops the oldest `count` records, so that a server's memory stays flat. Counts and token
    /// totals still cover them; percentiles then cover the rest.
    pub fn forget_oldest(&mut self, _count: usize) {
        todo!()
    }
}
impl Observer for Recorder {
    fn observe(&mut self, _: Nanos, _: &Event<'_>) {
        todo!()
    }
}

/// In ms, or in tokens/s for a rate. All zero with no samples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stats {
    pub count: u64,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    pub median: f64,
    pub p75: f64,
    pub p90: f64,
    pub p95: f64,
    pub p99: f64,
    pub std: f64,
}

/// The figures of some requests: all of them, or one class.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    pub completed: u64,
    pub rejected: u64,
    pub failed: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub request_throughput: f64,
    pub input_throughput: f64,
    pub output_throughput: f64,
    pub reused_ratio: f64,
    pub first_admission_reused_ratio: f64,
    pub ttft: Stats,
    pub ttst: Stats,
    pub tpot: Stats,
    pub e2e: Stats,
    pub goodput: Option<Goodput>,
}
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Goodput {
    pub requests: u64,
    pub request_throughput: f64,
    pub output_throughput: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Ttft,
    Itl,
    E2e,
}
impl Metric {
    /// `TTFT`, `ITL` or `E2E`.
    pub fn name(self) -> &'static str {
        todo!()
    }
}

/// One bound of an objective, against what was measured. A rejected or failed request counts as infinitely slow.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub class: Option<String>,
    pub metric: Metric,
    pub percentile: f64,
    pub bound_ms: f64,
    pub measured_ms: f64,
    pub met: bool,
}

/// The first bound that a completed request misses, under its class's objective.
pub fn missed(_slo: &Objective, _workload: &Workload, _record: &RequestRecord) -> Option<Metric> {
    todo!()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bottleneck {
    /// Like `KV cache capacity`.
    pub name: &'static str,
    /// Its share of all latency, from 0 to 1.
    pub share: f64,
    /// The scenario key that governs it.
    pub setting: &'static str,
    /// A sentence or two.
    pub finding: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub tally: Tally,
    pub duration_ms: f64,
    pub overall: Figures,
    pub classes: Vec<(String, Figures)>,
    pub itl: Stats,
    pub tokens_per_second_per_user: Stats,
    pub preemptions: u64,
    pub recomputed_tokens: u64,
    pub gpu_hours: f64,
    pub workers: Vec<WorkerStatus>,
    pub tiers: Vec<TierStatus>,
    pub verdicts: Vec<Verdict>,
    /// The mean ms that a request spent in each phase that took any time.
    pub phases: Vec<(Phase, f64)>,
    pub bottleneck: Option<Bottleneck>,
}
impl Report {
    /// Takes time in proportion to the ended requests.
    pub fn new(_simulation: &Simulation, _recorder: &Recorder) -> Self {
        todo!()
    }
    /// None without an objective.
    pub fn meets_objective(&self) -> Option<bool> {
        todo!()
    }
    /// The flat object of `run --json`.
    pub fn to_json(&self) -> serde_json::Map<String, serde_json::Value> {
        todo!()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Explained {
    pub phase: Phase,
    pub time: Nanos,
    pub reason: String,
}
/// A request's phases, each with its cause in plain words. `label` names other requests.
pub fn explain(_record: &RequestRecord, _label: &dyn Fn(RequestId) -> String) -> Vec<Explained> {
    todo!()
}
/// A short name for a phase, for people.
pub fn phase_title(_phase: Phase) -> &'static str {
    todo!()
}
