//! The pass log: every scheduling decision, in the form of the recordings of the real engines.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::json;
use super::sink::Sink;
use crate::base::time::{MILLISECOND, Nanos, to_ms};
use crate::cluster::Simulation;
use crate::engine::Pass;
use crate::event::{Event, Fact, Needs, Observer, WorkerState};
use crate::router::Place;
use crate::workload::{RequestId, Workload};

pub struct PassLog<W> {
    sink: Sink<W>,
    workload: Arc<Workload>,
    has_ranks: bool,
    /// In the order formed. Who finishes in a pass is certain only once it has been settled.
    unwritten: VecDeque<Line>,
    written: usize,
    /// For each rank, where its passes in flight stand among all the lines.
    in_flight: BTreeMap<Place, VecDeque<usize>>,
}

#[derive(Serialize)]
struct Line {
    worker: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    rank: Option<u32>,
    t: serde_json::Value,
    formed: serde_json::Value,
    #[serde(serialize_with = "as_object")]
    scheduled: Vec<(String, u32)>,
    #[serde(serialize_with = "as_object")]
    drafts: Vec<(String, u32)>,
    preempted: Vec<String>,
    finished: Vec<String>,
    #[serde(serialize_with = "as_object")]
    cached: Vec<(String, u32)>,
    used_blocks: u32,
    running: u32,
    waiting: u32,
    #[serde(skip)]
    is_in_flight: bool,
}

fn as_object<S: Serializer>(pairs: &[(String, u32)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

fn in_ms(time: Nanos) -> serde_json::Value {
    if time.is_multiple_of(MILLISECOND) { (time / MILLISECOND).into() } else { to_ms(time).into() }
}

impl<W: Write> PassLog<W> {
    pub fn new(out: W, simulation: &Simulation) -> Self {
        let has_ranks = simulation.groups().iter().any(|group| group.engine.dp_size > Some(1));
        let (unwritten, written, in_flight) = Default::default();
        let workload = simulation.workload().clone();
        Self { sink: Sink::new(out), workload, has_ranks, unwritten, written, in_flight }
    }

    /// Fails if a write has.
    pub fn check(&mut self) -> io::Result<()> {
        self.sink.check()
    }

    /// Writes the passes still in flight, flushes, and fails if any write has.
    pub fn finish(mut self) -> io::Result<W> {
        self.unwritten.iter_mut().for_each(|line| line.is_in_flight = false);
        self.write_settled();
        self.sink.finish()
    }

    fn label(&self, id: RequestId) -> String {
        id.label(self.workload.requests.get(id.index()).and_then(|spec| spec.name.as_deref()))
    }

    fn line(&self, place: Place, pass: &Pass) -> Line {
        let (scheduled, label) = (|| pass.scheduled.iter(), |id| self.label(id));
        let drafted = scheduled().filter(|work| work.drafts > 0);
        Line {
            worker: place.worker,
            rank: self.has_ranks.then_some(place.rank),
            t: in_ms(pass.starts),
            formed: in_ms(pass.formed),
            scheduled: scheduled().map(|work| (label(work.request), work.tokens)).collect(),
            drafts: drafted.map(|work| (label(work.request), work.drafts)).collect(),
            preempted: pass.preempted.iter().map(|preemption| label(preemption.victim)).collect(),
            finished: Vec::new(),
            cached: pass.admitted.iter().map(|it| (label(it.request), it.cached)).collect(),
            used_blocks: pass.used_blocks,
            running: pass.running,
            waiting: pass.waiting,
            is_in_flight: !pass.scheduled.is_empty(),
        }
    }

    fn settle(&mut self, number: usize, finished: Vec<String>) {
        let line = &mut self.unwritten[number - self.written];
        (line.finished, line.is_in_flight) = (finished, false);
    }

    fn write_settled(&mut self) {
        while let Some(line) = self.unwritten.pop_front_if(|line| !line.is_in_flight) {
            self.sink.write(|out| json::write_line(out, &line));
            self.written += 1;
        }
    }
}

impl<W: Write> Observer for PassLog<W> {
    fn observe(&mut self, _: Nanos, event: &Event<'_>) {
        match *event {
            Event::PassFormed { place, pass } => {
                if !pass.scheduled.is_empty() {
                    let number = self.written + self.unwritten.len();
                    self.in_flight.entry(place).or_default().push_back(number);
                }
                self.unwritten.push_back(self.line(place, pass));
            }
            Event::PassEnded { place, pass } => {
                let finished = pass.scheduled.iter().filter(|work| work.finishes);
                let finished = finished.map(|work| self.label(work.request)).collect();
                if let Some(number) = self.in_flight.get_mut(&place).and_then(VecDeque::pop_front) {
                    self.settle(number, finished);
                }
            }
            Event::Fact(Fact::WorkerChanged { worker, state: WorkerState::Failed }) => {
                let ranks = Place { worker, rank: 0 }..=Place { worker, rank: u32::MAX };
                let cut = self.in_flight.range_mut(ranks).flat_map(|(_, passes)| passes.drain(..));
                cut.collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|number| self.settle(number, Vec::new()));
            }
            _ => return,
        }
        self.write_settled();
    }

    fn needs(&self) -> Needs {
        Needs { every_pass: true, ..Needs::default() }
    }
}
