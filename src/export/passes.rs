//! The pass log: every scheduling decision, in the form of the recordings of the real engines.

use std::io::{self, Write};
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::json;
use super::sink::Sink;
use crate::base::time::{MILLISECOND, Nanos, to_ms};
use crate::cluster::Simulation;
use crate::engine::Pass;
use crate::event::{Event, Needs, Observer};
use crate::router::Place;
use crate::workload::{RequestId, Workload};

pub struct PassLog<W> {
    sink: Sink<W>,
    workload: Arc<Workload>,
    has_ranks: bool,
}

#[derive(Serialize)]
struct Line {
    worker: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    rank: Option<u32>,
    t: serde_json::Value,
    #[serde(serialize_with = "as_object")]
    scheduled: Vec<(String, u32)>,
    preempted: Vec<String>,
    finished: Vec<String>,
    #[serde(serialize_with = "as_object")]
    cached: Vec<(String, u32)>,
    used_blocks: u32,
    running: u32,
    waiting: u32,
}

fn as_object<S: Serializer>(pairs: &[(String, u32)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

impl<W: Write> PassLog<W> {
    pub fn new(out: W, simulation: &Simulation) -> Self {
        let has_ranks = simulation.groups().iter().any(|group| group.engine.dp_size > Some(1));
        Self { sink: Sink::new(out), workload: simulation.workload().clone(), has_ranks }
    }

    /// Fails if a write has.
    pub fn check(&mut self) -> io::Result<()> {
        self.sink.check()
    }

    /// Flushes, and fails if any write has.
    pub fn finish(self) -> io::Result<W> {
        self.sink.finish()
    }

    fn line(&self, at: Nanos, place: Place, pass: &Pass) -> Line {
        let label = |id: RequestId| {
            id.label(self.workload.requests.get(id.index()).and_then(|spec| spec.name.as_deref()))
        };
        let scheduled = || pass.scheduled.iter();
        Line {
            worker: place.worker,
            rank: self.has_ranks.then_some(place.rank),
            t: if at.is_multiple_of(MILLISECOND) {
                (at / MILLISECOND).into()
            } else {
                to_ms(at).into()
            },
            scheduled: scheduled().map(|work| (label(work.request), work.tokens)).collect(),
            preempted: pass.preempted.iter().map(|preemption| label(preemption.victim)).collect(),
            finished: scheduled()
                .filter(|work| work.finishes)
                .map(|work| label(work.request))
                .collect(),
            cached: pass
                .admitted
                .iter()
                .map(|entry| (label(entry.request), entry.cached))
                .collect(),
            used_blocks: pass.used_blocks,
            running: pass.running,
            waiting: pass.waiting,
        }
    }
}

impl<W: Write> Observer for PassLog<W> {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        if let Event::PassFormed { place, pass } = event {
            let line = self.line(at, *place, pass);
            self.sink.write(|out| json::write_line(out, &line));
        }
    }

    fn needs(&self) -> Needs {
        Needs { every_pass: true, ..Needs::default() }
    }
}
