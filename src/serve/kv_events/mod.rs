//! Each rank's KV events, over ZeroMQ in vLLM's wire format.

mod outlet;
mod publisher;
mod replay;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tokio::sync::mpsc;

pub use self::outlet::Outlet;
pub use self::publisher::Publisher;
use super::transcript::Transcript;
use crate::base::time::Nanos;
use crate::event::{Event, Fact, Needs, Observer, WorkerState};
use crate::kv::{KvEvent, Medium};
use crate::router::Place;
use crate::workload::{RequestId, TokenPath};

/// What the publisher is told. Encoding is its job, so that the simulation's thread stays prompt.
pub enum Notice {
    Opened(Place, Outlet),
    Arrived(RequestId, Holder),
    Ended(Vec<RequestId>),
    Changed {
        place: Place,
        medium: Medium,
        changes: Vec<KvEvent>,
    },
    /// The worker's caches are lost.
    Cleared(u32),
}

/// A request's tokens, which are kept only while it is in flight.
pub struct Holder {
    path: TokenPath,
    transcript: Transcript,
}

/// Listens to the simulation for the publisher.
pub struct KvEvents {
    notices: mpsc::UnboundedSender<Notice>,
    /// The passes in flight on each worker. With any, it announces changes only when one ends.
    in_flight: FxHashMap<u32, u32>,
    /// The worker whose cache an event is clearing, unless that turns out to be ignored.
    clearing: Option<u32>,
    /// Each with those of its workers that have still to announce its blocks.
    ended: Vec<(RequestId, SmallVec<[u32; 2]>)>,
}

impl KvEvents {
    pub fn new(notices: mpsc::UnboundedSender<Notice>) -> Self {
        Self { notices, in_flight: FxHashMap::default(), clearing: None, ended: Vec::new() }
    }

    pub fn expect(&self, id: RequestId, path: TokenPath, transcript: Transcript) {
        _ = self.notices.send(Notice::Arrived(id, Holder { path, transcript }));
    }

    /// To be called between instants: a request's tokens must outlive it until its last blocks are
    /// announced.
    pub fn end_instant(&mut self) {
        self.announce_clearing();
        let settled = self.ended.extract_if(.., |(_, awaited)| awaited.is_empty());
        let ids: Vec<_> = settled.map(|(id, _)| id).collect();
        if !ids.is_empty() {
            _ = self.notices.send(Notice::Ended(ids));
        }
    }

    /// It goes before the removals that it stands for, which subscribers are then spared.
    fn announce_clearing(&mut self) {
        if let Some(worker) = self.clearing.take() {
            _ = self.notices.send(Notice::Cleared(worker));
        }
    }

    fn end_pass(&mut self, worker: u32) {
        self.in_flight.entry(worker).and_modify(|passes| *passes -= 1);
        self.ended.iter_mut().for_each(|(_, awaited)| awaited.retain(|other| *other != worker));
    }
}

impl Observer for KvEvents {
    fn observe(&mut self, _: Nanos, event: &Event<'_>) {
        let notice = match *event {
            Event::Applied(event) => {
                self.announce_clearing();
                return self.clearing = event.clear_cache;
            }
            Event::Ignored { .. } => return self.clearing = None,
            Event::KvChanged { place, medium, changes } => {
                self.announce_clearing();
                Notice::Changed { place, medium, changes: changes.to_vec() }
            }
            Event::Fact(Fact::WorkerChanged {
                worker,
                state: WorkerState::Failed | WorkerState::Removed,
            }) => {
                self.in_flight.remove(&worker);
                self.end_pass(worker);
                Notice::Cleared(worker)
            }
            Event::PassFormed { place, pass } if !pass.scheduled.is_empty() => {
                *self.in_flight.entry(place.worker).or_default() += 1;
                return;
            }
            Event::PassEnded { place, .. } => return self.end_pass(place.worker),
            Event::Ended(record) => {
                let workers = record.place.iter().chain(&record.prefill_place).map(|at| at.worker);
                let awaited =
                    workers.filter(|worker| self.in_flight.get(worker) > Some(&0)).collect();
                return self.ended.push((record.id, awaited));
            }
            _ => return,
        };
        _ = self.notices.send(notice);
    }

    fn needs(&self) -> Needs {
        Needs { every_pass: true, ..Needs::default() }
    }
}
