//! A run in the Trace Event format (JSON), which Perfetto opens.
//!
//! Each worker is a process, with counters and a thread of passes for each rank. Requests are
//! asynchronous slices of one more process, each with its stages nested inside it.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use super::json;
use super::sink::Sink;
use crate::base::time::{Nanos, to_ms};
use crate::cluster::{Simulation, WorkerStatus};
use crate::event::{Event, Fact, Needs, Observer, RequestRecord, Role, Stage, WorkerState};
use crate::router::Place;
use crate::timing::PassShape;
use crate::workload::RequestId;

const REQUESTS_PID: u64 = 1;
/// Past every worker's own ids.
const FIRST_EXTRA_LANE: u64 = 1 << 30;
const COUNTERS: [&str; 5] =
    ["queue", "running", "in flight", "KV blocks active", "KV blocks cached"];

fn pid(worker: u32) -> u64 {
    (u64::from(worker) + 1) * 10_000
}

fn tid(place: Place) -> u64 {
    pid(place.worker) + 1 + u64::from(place.rank)
}

/// The format counts in microseconds.
fn micros(time: Nanos) -> f64 {
    time as f64 / 1e3
}

pub struct Perfetto<W> {
    sink: Sink<W>,
    stages: FxHashMap<RequestId, Stage>,
    /// Passes are written when they end, since a failure can cut one short.
    passes: BTreeMap<Place, VecDeque<(Nanos, PassShape)>>,
    /// A pipeline's passes overlap, so a rank has lanes: each with its thread, and when it is free.
    lanes: BTreeMap<Place, Vec<(u64, Nanos)>>,
    extra_lanes: u64,
    /// The values last written, by worker.
    counters: FxHashMap<u32, [u64; COUNTERS.len()]>,
    /// The workers that something has happened to since then.
    touched: Vec<u32>,
}

impl<W: Write> Perfetto<W> {
    pub fn new(out: W) -> Self {
        let mut sink = Sink::new(out);
        let first = name("process_name", REQUESTS_PID, REQUESTS_PID, "requests");
        sink.write(|out| write!(out, "{{\"traceEvents\":[\n{first}"));
        let (stages, passes, lanes, counters) = Default::default();
        Self { sink, stages, passes, lanes, counters, extra_lanes: 0, touched: Vec::new() }
    }

    /// Writes the counters that have changed. Call it after each instant.
    pub fn sample(&mut self, simulation: &Simulation, at: Nanos) -> io::Result<()> {
        let mut touched = std::mem::take(&mut self.touched);
        touched.dedup();
        for worker in touched.into_iter().filter_map(|id| simulation.worker(id)) {
            let WorkerStatus { queue, running, in_flight, kv, .. } = worker;
            let values = [queue.into(), running.into(), in_flight.into(), kv.active, kv.cached];
            let before = self.counters.insert(worker.id, values);
            for (index, counter) in COUNTERS.iter().enumerate() {
                if before.is_none_or(|before| before[index] != values[index]) {
                    let args = json!({"count": values[index]});
                    self.emit(json!({"ph": "C", "name": counter, "pid": pid(worker.id), "ts": micros(at), "args": args}));
                }
            }
        }
        self.sink.check()
    }

    /// Names the tracks and closes the JSON.
    pub fn finish(mut self, simulation: &Simulation) -> io::Result<()> {
        self.cut_passes(simulation.now(), |_| true);
        for WorkerStatus { id: worker, role, ranks, .. } in simulation.workers() {
            let title = match role {
                Role::Aggregated => format!("worker {worker}"),
                Role::Prefill => format!("worker {worker} (prefill)"),
                Role::Decode => format!("worker {worker} (decode)"),
            };
            self.emit(name("process_name", pid(worker), pid(worker), &title));
            for rank in 0..ranks {
                let title =
                    if ranks == 1 { "passes".into() } else { format!("passes of rank {rank}") };
                self.emit(name("thread_name", pid(worker), tid(Place { worker, rank }), &title));
            }
        }
        self.sink.write(|out| writeln!(out, "\n],\"displayTimeUnit\":\"ms\"}}"));
        self.sink.check()
    }

    fn emit(&mut self, event: Value) {
        self.sink.write(|out| write!(out, ",\n{}", json::compact(&event)?));
    }

    /// Begins (`b`) or ends (`e`) a slice on the request's own track.
    fn mark_request(&mut self, kind: &str, at: Nanos, request: RequestId, name: &str, args: Value) {
        self.emit(json!({
            "ph": kind, "cat": "request", "name": name, "id2": {"local": format!("{:#x}", request.0)},
            "pid": REQUESTS_PID, "tid": REQUESTS_PID, "ts": micros(at), "args": args,
        }));
    }

    fn enter(&mut self, at: Nanos, request: RequestId, stage: Option<Stage>) {
        if let Some(left) = self.stages.remove(&request) {
            self.mark_request("e", at, request, stage_name(left), json!({}));
        }
        if let Some(stage) = stage {
            self.stages.insert(request, stage);
            self.mark_request("b", at, request, stage_name(stage), json!({}));
        }
    }

    /// Ends the passes in progress on the workers that `is_cut` picks.
    fn cut_passes(&mut self, at: Nanos, is_cut: impl Fn(u32) -> bool) {
        let places: Vec<_> =
            self.passes.keys().copied().filter(|place| is_cut(place.worker)).collect();
        for place in places {
            while self.passes.get(&place).is_some_and(|passes| !passes.is_empty()) {
                self.end_pass(at, place);
            }
        }
    }

    fn end_pass(&mut self, at: Nanos, place: Place) {
        let oldest = self.passes.get_mut(&place).and_then(VecDeque::pop_front);
        let Some((start, shape)) = oldest.filter(|&(start, _)| start <= at) else { return };
        let tid = self.lane(place, start, at);
        let kind = match (shape.prefill_requests, shape.decode_requests) {
            (0, _) => "decode",
            (_, 0) => "prefill",
            _ => "prefill + decode",
        };
        let args =
            json!({"prefill_tokens": shape.prefill_tokens, "decodes": shape.decode_requests});
        self.emit(json!({
            "ph": "X", "cat": "pass", "name": kind, "pid": pid(place.worker), "tid": tid,
            "ts": micros(start), "dur": micros(at - start), "args": args,
        }));
    }

    /// The thread of the first lane that is free for a pass.
    fn lane(&mut self, place: Place, start: Nanos, end: Nanos) -> u64 {
        let lanes = self.lanes.entry(place).or_insert_with(|| vec![(tid(place), 0)]);
        if let Some((tid, free)) = lanes.iter_mut().find(|lane| lane.1 <= start) {
            *free = end;
            return *tid;
        }
        self.extra_lanes += 1;
        let (tid, number) = (FIRST_EXTRA_LANE + self.extra_lanes, lanes.len() + 1);
        lanes.push((tid, end));
        let title = format!("passes of rank {}, lane {number}", place.rank);
        self.emit(name("thread_name", pid(place.worker), tid, &title));
        tid
    }

    /// A moment on a worker.
    fn note(&mut self, at: Nanos, worker: u32, name: &str, args: Value) {
        self.touched.push(worker);
        self.emit(json!({"ph": "i", "s": "p", "cat": "event", "name": name, "pid": pid(worker), "tid": pid(worker), "ts": micros(at), "args": args}));
    }
}

impl<W: Write> Observer for Perfetto<W> {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        match *event {
            Event::Arrived { request, spec } => {
                let args = json!({"request_id": request.label(spec.name.as_deref())});
                self.mark_request("b", at, request, "request", args);
            }
            Event::Fact(Fact::Entered { request, stage }) => self.enter(at, request, Some(stage)),
            Event::Ended(record) => {
                self.touched.extend(record.place.map(|place| place.worker));
                self.enter(at, record.id, None);
                self.mark_request("e", at, record.id, "request", outcome(record));
            }
            Event::Routed { decision, .. } => self.touched.push(decision.chosen.place.worker),
            Event::KvChanged { place, .. } => self.touched.push(place.worker),
            Event::PassFormed { place, pass } => {
                self.touched.push(place.worker);
                let work = (!pass.scheduled.is_empty()).then_some((pass.starts, pass.shape));
                self.passes.entry(place).or_default().extend(work);
            }
            Event::PassEnded { place, .. } => {
                self.touched.push(place.worker);
                self.end_pass(at, place);
            }
            Event::Fact(Fact::Preempted { place, preemption }) => {
                self.note(
                    at,
                    place.worker,
                    "preemption",
                    json!({"lost_tokens": preemption.lost_tokens}),
                );
            }
            Event::Fact(Fact::WorkerChanged { worker, state }) => {
                if matches!(state, WorkerState::Failed | WorkerState::Removed) {
                    self.cut_passes(at, |other| other == worker);
                }
                self.note(at, worker, state.key(), json!({}));
            }
            _ => {}
        }
    }

    fn needs(&self) -> Needs {
        Needs { every_pass: true, ..Needs::default() }
    }
}

fn name(what: &str, pid: u64, tid: u64, name: &str) -> Value {
    json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}})
}

fn outcome(record: &RequestRecord) -> Value {
    let phases: Map<_, _> = record
        .phases
        .iter()
        .map(|(phase, time)| (phase.key().into(), to_ms(time).into()))
        .collect();
    json!({
        "status": record.outcome.status(),
        "worker": record.place.map(|place| place.worker),
        "input_length": record.input_length,
        "output_length": record.output_length,
        "cached_tokens": record.cached_tokens,
        "phases_ms": phases,
    })
}

fn stage_name(stage: Stage) -> &'static str {
    match stage {
        Stage::Frontend => "frontend",
        Stage::RouterQueue => "router queue",
        Stage::NoWorker => "no worker",
        Stage::Waiting => "waiting",
        Stage::Loading => "loading KV",
        Stage::Prefill => "prefill",
        Stage::Reserving => "reserving",
        Stage::Transfer => "KV transfer",
        Stage::Decode => "decode",
        Stage::Preempted => "preempted",
        Stage::Recompute => "recompute",
        Stage::Retry => "retry",
    }
}
