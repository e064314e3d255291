//! Moving a request from a prefill worker to a decode worker.
//!
//! ```text
//! vLLM     prefill → hold the KV → route to decode → reserve ─┐
//! SGLang   route to decode → reserve → prefill → hold the KV ─┴→ transfer → decode, and release
//! ```
//!
//! Held KV waits only for a decode worker, and a decode worker always runs what has arrived ahead
//! of what has not, so there is no cycle to deadlock on.

use super::{Handoff, Requests, Timer};
use crate::base::time::{Nanos, round_nanos};
use crate::cluster::{DECODE, Out, PREFILL, TransferStatus};
use crate::event::{Event, Fact, Stage};
use crate::router::Place;
use crate::scenario::TransferMode;
use crate::workload::RequestId;

impl Requests {
    /// Notes that one side is done, then starts the other side or the transfer.
    pub fn advance_handoff(
        &mut self,
        id: RequestId,
        note: impl FnOnce(&mut Handoff),
        out: &mut Out,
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
            TransferMode::DestinationMissing => {
                blocks * self.setup.groups[DECODE].config.block_size
            }
        };
        let bytes = self.setup.transfer_bytes(tokens);
        let length = link.map_or(0, |link| round_nanos(bytes as f64 / link.gigabytes_per_second));
        let (started, ends) = (out.now, out.after(length));
        let transfer = *handoff.transfer.insert(TransferStatus {
            request: id,
            from,
            to,
            tokens,
            started,
            ends,
        });
        self.tally.transfers += 1;
        self.tally.transfer_bytes = self.tally.transfer_bytes.saturating_add(bytes);
        flight.enter((Stage::Transfer, None), &self.clocks, out);
        match link.filter(|link| link.shared.unwrap_or(self.setup.scenario.version() > 1)) {
            Some(link) => self.put_on_links(&transfer, bytes, link.gigabytes_per_second),
            None => self.timers.push(ends, Timer::TransferDone(id, flight.record.retries)),
        }
        let ends = self.expected_end(&transfer).unwrap_or(ends);
        out.emit(Event::Fact(Fact::TransferStarted { request: id, from, to, tokens, ends }));
    }

    #[allow(clippy::disallowed_methods, reason = "sorted")]
    pub fn transfers(&self) -> Vec<TransferStatus> {
        let flights = self.flights.values();
        let mut transfers: Vec<_> = flights.filter_map(|flight| flight.handoff?.transfer).collect();
        transfers.iter_mut().for_each(|it| it.ends = self.expected_end(it).unwrap_or(it.ends));
        transfers.sort_unstable_by_key(|transfer| (transfer.started, transfer.request));
        transfers
    }

    pub fn abandon_handoff(&mut self, id: RequestId, now: Nanos) {
        if let Some(transfer) = self.get_mut(id).and_then(|flight| flight.handoff.take()?.transfer)
        {
            self.take_off_links(&transfer, now);
        }
    }

    /// Returns where its KV has landed, unless it has been withdrawn meanwhile.
    pub fn end_transfer(&mut self, id: RequestId, retries: u32) -> Option<Place> {
        let flight = self.get_mut(id).filter(|flight| flight.record.retries == retries)?;
        let transfer = flight.handoff.take()?.transfer?;
        flight.admitted_as = Stage::Decode;
        Some(transfer.to)
    }
}
