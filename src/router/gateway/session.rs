//! The `session` router of vLLM's production stack: a ring of hashes, which ignores load.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Gateway, View, first_lowest};
use crate::base::random::Stream;
use crate::base::time::Nanos;
use crate::router::{Reason, Score, Slot};

const POINTS_PER_WORKER: u32 = 160;

#[derive(Clone, Debug, Default)]
pub struct Sessions {
    /// Built when a session first needs it, and shared between checkpoints.
    ring: Arc<Ring>,
    has_every_worker: bool,
    /// The hash of the latest request's session.
    hash: Option<u64>,
    /// The placements within the window, each with its number.
    window: VecDeque<(Nanos, Slot, u64)>,
    /// By slot. Nothing for one that was never used.
    recent: Vec<Option<Recent>>,
}

#[derive(Clone, Copy, Debug)]
struct Recent {
    requests: u32,
    /// Placements before this one went to an earlier rank in the slot.
    first: u64,
}

/// It keeps the workers that take no requests. To pass over their points is the same as to remove
/// them.
#[derive(Clone, Debug, Default)]
struct Ring {
    /// Both are sorted.
    workers: Vec<u32>,
    points: Vec<(u64, u32)>,
}

/// The top half of an MD5, which is enough to order them.
fn hash(text: &str) -> u64 {
    (u128::from_be_bytes(md5::compute(text).0) >> 64) as u64
}

impl Ring {
    fn set_workers(&mut self, workers: Vec<u32>) {
        self.points.retain(|(_, worker)| workers.binary_search(worker).is_ok());
        for &new in workers.iter().filter(|worker| self.workers.binary_search(worker).is_err()) {
            let point = |index| (hash(&format!("w{new}-{index}")), new);
            self.points.extend((0..POINTS_PER_WORKER).map(point));
        }
        self.points.sort();
        self.workers = workers;
    }

    /// Once round, from the first point above `hash`.
    fn after(&self, hash: u64) -> impl Iterator<Item = &(u64, u32)> {
        let (below, above) = self.points.split_at(self.points.partition_point(|it| it.0 <= hash));
        above.iter().chain(below)
    }
}

impl Sessions {
    fn update_ring(&mut self, view: &View) {
        if std::mem::replace(&mut self.has_every_worker, true) {
            return;
        }
        let mut workers: Vec<_> = view.seats.iter().map(|seat| seat.place.worker).collect();
        workers.sort_unstable();
        workers.dedup();
        if workers != self.ring.workers {
            Arc::make_mut(&mut self.ring).set_workers(workers);
        }
    }

    fn slide_window(&mut self, view: &View) {
        self.recent.resize(view.seats.len(), None);
        let is_old = |sent: &mut (Nanos, _, _)| view.now - sent.0 > view.rules.stats_window;
        while let Some((_, slot, number)) = self.window.pop_front_if(is_old) {
            if let Some(recent) = &mut self.recent[slot as usize] {
                recent.requests -= u32::from(number >= recent.first);
            }
        }
    }

    fn recent_requests(&self, slot: Slot) -> Option<u32> {
        self.recent[slot as usize].map(|recent| recent.requests)
    }
}

fn ranks_of<'a>(view: &View<'a>, worker: u32) -> &'a [Slot] {
    let worker_of = |slot: &Slot| view.seats[*slot as usize].place.worker;
    let from = &view.candidates[view.candidates.partition_point(|it| worker_of(it) < worker)..];
    &from[..from.iter().take_while(|it| worker_of(it) == worker).count()]
}

impl Gateway for Sessions {
    fn choose(&mut self, view: &View, _: &mut Stream) -> (Slot, Reason) {
        self.slide_window(view);
        self.hash = view.spec.turn.as_ref().map(|turn| hash(&turn.session));
        let Some(hash) = self.hash else {
            let sent = |slot| self.recent_requests(slot).map_or(-1.0, f64::from);
            return (first_lowest(view.candidates.iter().copied(), sent), Reason::NoSession);
        };
        self.update_ring(view);
        let mut workers = self.ring.after(hash).map(|&(_, worker)| ranks_of(view, worker));
        let ranks = workers.find(|ranks| !ranks.is_empty()).unwrap_or(view.candidates);
        (view.least_loaded(ranks), Reason::NextOnRing)
    }

    fn score(&self, view: &View, slot: Slot) -> Score {
        let Some(hash) = self.hash else {
            return Score::Recent { requests: self.recent_requests(slot) };
        };
        let worker = view.seats[slot as usize].place.worker;
        let point = self.ring.after(hash).find(|point| point.1 == worker);
        let distance = point.map_or(u64::MAX, |point| point.0.wrapping_sub(hash));
        Score::Ring { distance: distance as f32 / u64::MAX as f32 }
    }

    fn note_sent(&mut self, view: &View, slot: Slot) {
        let unused = Recent { requests: 0, first: view.number };
        self.recent[slot as usize].get_or_insert(unused).requests += 1;
        self.window.push_back((view.now, slot, view.number));
    }

    fn reset(&mut self, slot: Slot) {
        self.recent.get_mut(slot as usize).map(Option::take);
        self.has_every_worker = false;
    }

    fn size_in_bytes(&self) -> usize {
        self.window.len() * 24 + self.recent.len() * 24
    }
}
