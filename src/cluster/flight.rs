//! A request between its arrival and its end.

use rustc_hash::FxHashMap;

use super::ledger::{Clocks, Ledger};
use super::worker::Worker;
use super::{Out, Pool, TransferStatus};
use crate::base::time::Nanos;
use crate::engine::{Blocked, Pass, Progress};
use crate::event::{Event, RequestRecord, Stage};
use crate::router::{Booking, Place, Router, Ticket};
use crate::workload::{RequestId, RequestSpec};

pub type Flights = FxHashMap<RequestId, Box<Flight>>;

#[derive(Clone, Debug)]
pub struct Flight {
    pub spec: RequestSpec,
    /// Its output lags while it decodes: the engine has the rest.
    pub record: RequestRecord,
    pub ledger: Ledger,
    /// Its number in order of arrival.
    pub order: u64,
    /// Its place in each pool.
    pub legs: [Option<Leg>; 2],
    pub ticket: Option<(Pool, Ticket)>,
    pub handoff: Option<Handoff>,
    pub was_admitted: bool,
    /// The stage that its next admission leads to.
    pub admitted_as: Stage,
}

#[derive(Clone, Copy, Debug)]
pub struct Leg {
    pub place: Place,
    pub booking: Booking,
}

/// A transfer begins once the prompt is computed and room is reserved, in either order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Handoff {
    pub prefilled: bool,
    pub reserved_blocks: Option<u32>,
    pub transfer: Option<TransferStatus>,
}

impl Flight {
    pub fn new(now: Nanos, id: RequestId, spec: RequestSpec, order: u64) -> Self {
        let record = RequestRecord {
            id,
            name: spec.name.clone(),
            turn: spec.turn.clone(),
            class: spec.class,
            arrival: now,
            input_length: spec.input_length,
            requested_output_length: spec.output_length,
            ..RequestRecord::default()
        };
        Self {
            spec,
            record,
            ledger: Ledger::open(now, Stage::Frontend, None, Clocks::default()),
            order,
            legs: [None; 2],
            ticket: None,
            handoff: None,
            was_admitted: false,
            admitted_as: Stage::Prefill,
        }
    }

    /// Moves to another stage. After a retry, all until its next token counts as that.
    pub fn enter(
        &mut self,
        now: Nanos,
        (stage, place): (Stage, Option<Place>),
        workers: &[Worker],
        out: &mut Out<'_>,
    ) {
        let stage = if self.ledger.stage == Stage::Retry && stage != Stage::Decode {
            Stage::Retry
        } else {
            stage
        };
        if stage != self.ledger.stage {
            out.emit(now, Event::Entered { request: self.record.id, stage });
        }
        self.settle(now, workers);
        self.ledger = Ledger::open(now, stage, place, clocks_at(place, workers));
    }

    /// Brings its record up to `now`.
    pub fn settle(&mut self, now: Nanos, workers: &[Worker]) {
        self.ledger.settle(now, &clocks_at(self.ledger.place, workers), &mut self.record.phases);
        self.record.end = now;
    }

    pub fn prefill_done(&mut self, pool: Pool, routers: &mut [Router]) {
        if let Some(leg) = &mut self.legs[pool] {
            routers[pool].prefill_done(&mut leg.booking);
        }
    }

    pub fn progress(&self) -> Progress {
        let record = &self.record;
        let times = [record.to_first_token, record.to_second_token, record.to_last_token];
        Progress { tokens: record.output_length, times: times.map(|time| record.arrival + time) }
    }

    pub fn note_progress(&mut self, progress: Progress) {
        let record = &mut self.record;
        if progress.tokens > record.output_length {
            record.output_length = progress.tokens;
            [record.to_first_token, record.to_second_token, record.to_last_token] =
                progress.times.map(|time| time - record.arrival);
        }
    }
}

/// Charges `time` to those that a pass leaves waiting.
#[inline]
pub fn charge_waits(clocks: &mut Clocks, pass: &Pass, time: Nanos, flights: &mut Flights) {
    if let Some(Blocked { request, by, .. }) = pass.blocked {
        clocks.blocked[by as usize] += time;
        flights.entry(request).and_modify(|head| head.ledger.blocked_at_head(by, time));
    }
    for &request in &pass.awaiting_offload {
        flights.entry(request).and_modify(|flight| flight.ledger.awaited_offload(time));
    }
}

fn clocks_at(place: Option<Place>, workers: &[Worker]) -> Clocks {
    let clocks = |place: Place| workers[place.worker as usize].ranks[place.rank as usize].clocks;
    place.map(clocks).unwrap_or_default()
}
