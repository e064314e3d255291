//! The error for a run that cannot go on.

use std::fmt::Write;

use super::Simulation;
use super::requests::Flight;
use crate::base::text::duration;
use crate::engine::Shortage;
use crate::event::Stage;
use crate::router::Place;

const MOST_NAMED: usize = 8;

/// Requests remain and nothing can happen. The text names who waits for what.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Stall(String);

impl Stall {
    pub(super) fn out_of_time() -> Self {
        Self("the run would last over 146 years of simulated time; check speedup and timing".into())
    }
}

impl Simulation {
    pub(super) fn stall(&self) -> Stall {
        let waiting = self.in_flight();
        let tally = self.tally();
        let mut text = format!(
            "the run stalled at {}, with {} in flight and {} still to arrive",
            duration(self.now),
            waiting.len(),
            tally.expected - tally.arrived,
        );
        for id in waiting.into_iter().take(MOST_NAMED) {
            let Some(Flight { ledger, .. }) = self.requests.get(id) else { continue };
            let latest = |at: Place| self.fleet.workers()[at.worker as usize].latest_pass(at.rank);
            let blocked = ledger.place.and_then(|place| latest(place)?.blocked);
            let what = match (ledger.stage, blocked) {
                (Stage::RouterQueue, _) => "a worker with less prefill booked".into(),
                (Stage::NoWorker, _) => "a worker to come up".into(),
                (Stage::Reserving, _) => "room for its KV".into(),
                (Stage::Loading | Stage::Transfer, _) => "its KV to arrive".into(),
                (_, Some(head)) if head.request != id => {
                    format!("{} to go first", self.label(head.request))
                }
                (_, Some(head)) if head.by == Shortage::SequenceSlot => "a sequence slot".into(),
                (_, Some(head)) if head.by == Shortage::TokenBudget => "token budget".into(),
                _ => String::from("KV blocks"),
            };
            let on =
                ledger.place.map_or(String::new(), |place| format!(" on worker {}", place.worker));
            let _ = write!(text, "\n  {} waits{on} for {what}", self.label(id));
        }
        Stall(text)
    }
}
