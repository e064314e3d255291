//! A request between its arrival and its end.

use super::ledger::{Clocks, Ledger, RankClocks};
use crate::base::time::Nanos;
use crate::cluster::{Out, Pool, TransferStatus};
use crate::engine::Output;
use crate::event::{Event, Fact, RequestRecord, Stage};
use crate::router::{Booking, Place, Router, Ticket};
use crate::workload::{RequestId, RequestSpec};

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
    pub(super) fn enter(
        &mut self,
        (stage, place): (Stage, Option<Place>),
        clocks: &RankClocks,
        out: &mut Out,
    ) {
        let stage = if self.ledger.stage == Stage::Retry && stage != Stage::Decode {
            Stage::Retry
        } else {
            stage
        };
        if stage != self.ledger.stage {
            out.emit(Event::Fact(Fact::Entered { request: self.record.id, stage }));
        }
        self.settle(out.now, clocks);
        self.ledger = Ledger::open(out.now, stage, place, clocks.at(place));
    }

    /// Brings its record up to `now`.
    pub(super) fn settle(&mut self, now: Nanos, clocks: &RankClocks) {
        self.ledger.settle(now, &clocks.at(self.ledger.place), &mut self.record.phases);
        self.record.end = now;
    }

    pub fn prefill_done(&mut self, pool: Pool, routers: &mut [Router]) {
        if let Some(leg) = &mut self.legs[pool] {
            routers[pool].prefill_done(&mut leg.booking);
        }
    }

    pub fn output(&self) -> Output {
        let record = &self.record;
        let times = [record.to_first_token, record.to_second_token, record.to_last_token];
        let times = times.map(|time| record.arrival + time);
        Output { tokens: record.output_length, times, max_gap: record.max_gap }
    }

    pub fn note_output(&mut self, output: Output) {
        let record = &mut self.record;
        if output.tokens > record.output_length {
            (record.output_length, record.max_gap) = (output.tokens, output.max_gap);
            [record.to_first_token, record.to_second_token, record.to_last_token] =
                output.times.map(|time| time - record.arrival);
        }
    }
}
