//! Telling the router, and the observer, what a worker's caches have gained and lost.

use super::{Out, Simulation};
use crate::base::time::Nanos;
use crate::event::Event;
use crate::kv::{KvEvent, Medium};
use crate::router::{Place, Router, Slot};

impl Simulation {
    /// A busy worker keeps its GPU's changes until its pass ends.
    pub(super) fn announce_kv(&mut self, id: u32, at: Nanos, out: &mut Out<'_>) {
        let worker = &mut self.workers[id as usize];
        for rank in &mut worker.ranks {
            let from = (rank.place, rank.slot, Medium::Gpu);
            announce(at, from, rank.engine.kv_events(), &mut self.routers[worker.pool], out);
        }
        self.announce_hosts(id, at, out);
    }

    #[inline]
    pub(super) fn announce_hosts(&mut self, id: u32, at: Nanos, out: &mut Out<'_>) {
        let Some(storage) = &mut self.storage else { return };
        let worker = &self.workers[id as usize];
        for (rank, host) in worker.ranks.iter().filter_map(|rank| Some((rank, rank.host?))) {
            let from = (rank.place, rank.slot, Medium::Host);
            announce(at, from, storage.host_events(host), &mut self.routers[worker.pool], out);
        }
    }
}

#[inline]
fn announce(
    at: Nanos,
    (place, slot, medium): (Place, Slot, Medium),
    changes: &mut Vec<KvEvent>,
    router: &mut Router,
    out: &mut Out<'_>,
) {
    if changes.is_empty() {
        return;
    }
    router.announce(at, slot, medium, changes);
    if out.needs.every_pass {
        out.emit(at, Event::KvChanged { place, medium, changes });
    }
    changes.clear();
}
