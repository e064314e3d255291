//! Handoffs that share their workers' links. Each crosses its sender's link and its receiver's at
//! once, gets an equal part of either, and lands when it is through both.

use super::{Requests, Timer};
use crate::base::time::Nanos;
use crate::cluster::TransferStatus;
use crate::kv::Link;
use crate::workload::RequestId;

impl Requests {
    pub(super) fn put_on_links(&mut self, transfer: &TransferStatus, bytes: u64, speed: f64) {
        for worker in [transfer.from.worker, transfer.to.worker] {
            let link = self.links.entry(worker).or_insert_with(|| Link::new(speed));
            link.start(transfer.started, transfer.request.0.into(), bytes);
            self.watch_link(worker);
        }
    }

    pub(super) fn take_off_links(&mut self, transfer: &TransferStatus, now: Nanos) {
        for worker in [transfer.from.worker, transfer.to.worker] {
            self.links.entry(worker).and_modify(|link| link.stop(now, transfer.request.0.into()));
            self.watch_link(worker);
        }
    }

    /// Takes a transfer off a link, if one is through. It lands if that was its last.
    pub fn serve_link(&mut self, worker: u32, now: Nanos) {
        let Some(link) = self.links.get_mut(&worker) else { return };
        let Some((_, id)) = link.next_end().filter(|&(end, _)| end <= now) else { return };
        link.stop(now, id);
        self.watch_link(worker);
        let Some(flight) = self.get(RequestId(id as u32)) else { return };
        let transfer = flight.handoff.and_then(|handoff| handoff.transfer);
        if transfer.is_some_and(|transfer| self.expected_end(&transfer).is_none()) {
            self.timers.push(now, Timer::TransferDone(flight.record.id, flight.record.retries));
        }
    }

    /// When it would land if its links stayed as busy as they are. Nothing, if it is on none.
    pub(super) fn expected_end(&self, transfer: &TransferStatus) -> Option<Nanos> {
        let on = |worker| self.links.get(&worker)?.end_of(transfer.request.0.into());
        on(transfer.from.worker).max(on(transfer.to.worker))
    }

    /// Earlier timers for the link are left to find nothing.
    fn watch_link(&mut self, worker: u32) {
        if let Some((end, _)) = self.links.get(&worker).and_then(Link::next_end) {
            self.timers.push(end, Timer::LinkServed(worker));
        }
    }
}
