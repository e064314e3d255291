//! Moving a request from a prefill worker to a decode worker.
//!
//! ```text
//! vLLM     prefill → hold the KV → route to decode → reserve ─┐
//! SGLang   route to decode → reserve → prefill → hold the KV ─┴→ transfer → decode, and release
//! ```
//!
//! Held KV waits only for a decode worker, and a decode worker always runs what has arrived ahead
//! of what has not, so there is no cycle to deadlock on.

use super::agenda::Timer;
use super::flight::Handoff;
use super::{DECODE, Out, PREFILL, Simulation, TransferStatus};
use crate::base::time::round_nanos;
use crate::event::{Event, Stage};
use crate::scenario::TransferMode;
use crate::workload::RequestId;

impl Simulation {
    pub(super) fn try_reservations(&mut self, worker: u32, out: &mut Out<'_>) {
        self.interrupt(worker, out);
        for index in 0..self.workers[worker as usize].ranks.len() {
            loop {
                let rank = &mut self.workers[worker as usize].ranks[index];
                let mut tiers = rank.tiers(&mut self.storage, self.now);
                let Some(head) = rank.reserving.front() else { break };
                let (id, Some(blocks)) = (head.id, rank.engine.reserve(head, &mut tiers)) else {
                    break;
                };
                rank.reserving.pop_front();
                self.advance_handoff(id, |handoff| handoff.reserved_blocks = Some(blocks), out);
            }
        }
        if self.workers[worker as usize].wake.is_none() {
            self.announce_kv(worker, self.now, out);
        }
    }

    /// Notes that one side is done, then starts the other side or the transfer.
    pub(super) fn advance_handoff(
        &mut self,
        id: RequestId,
        note: impl FnOnce(&mut Handoff),
        out: &mut Out<'_>,
    ) {
        let Some(flight) = self.flights.get_mut(&id) else { return };
        let Some(handoff) = &mut flight.handoff else { return };
        note(handoff);
        let (true, Some(blocks)) = (handoff.prefilled, handoff.reserved_blocks) else {
            self.unrouted.push_back((id, if handoff.prefilled { DECODE } else { PREFILL }));
            return;
        };
        let [Some(from), Some(to)] = flight.legs.map(|leg| leg.map(|leg| leg.place)) else {
            return;
        };
        let link = self.setup.scenario.cluster.kv_transfer.as_ref();
        let tokens = match link.map(|link| link.mode).unwrap_or_default() {
            TransferMode::FullPrompt => flight.spec.input_length + flight.record.output_length,
            TransferMode::DestinationMissing => blocks * self.groups[DECODE].limits.block_size,
        };
        let bytes = self.setup.transfer_token_bytes.saturating_mul(tokens.into());
        let length = link.map_or(0, |link| round_nanos(bytes as f64 / link.gigabytes_per_second));
        let (started, ends) = (self.now, self.now.saturating_add(length));
        handoff.transfer = Some(TransferStatus { request: id, from, to, tokens, started, ends });
        self.tally.transfers += 1;
        self.tally.transfer_bytes = self.tally.transfer_bytes.saturating_add(bytes);
        self.agenda.timers.push((ends, Timer::TransferDone(id, flight.record.retries)));
        flight.enter(self.now, (Stage::Transfer, None), &self.workers, out);
        out.emit(self.now, Event::TransferStarted { request: id, from, to, tokens, ends });
    }

    pub(super) fn end_transfer(&mut self, id: RequestId, retries: u32, out: &mut Out<'_>) {
        let flight = self.flights.get_mut(&id).filter(|flight| flight.record.retries == retries);
        let Some(transfer) = flight.and_then(|flight| flight.handoff.take()?.transfer) else {
            return;
        };
        self.leave_pool(id, PREFILL, out);
        self.unpark(id, transfer.to, Some(Stage::Decode), out);
    }
}
