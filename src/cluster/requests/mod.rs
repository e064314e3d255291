//! The requests of a run: those to come, those in flight, and what their time goes on.

mod bursts;
mod flight;
mod handoff;
mod ledger;
mod links;
mod notes;
mod stranded;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bursts::Bursts;
pub use flight::{Flight, Handoff, Leg};
pub use ledger::PassDelays;
use ledger::RankClocks;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stranded::Stranded;

use super::agenda::Agenda;
use super::{Out, Pool, Setup, Tally};
use crate::base::random;
use crate::event::{Event, Fact, Outcome, Stage};
use crate::kv::Link;
use crate::router::{Place, Router};
use crate::scenario::{Burst, FaultSettings};
use crate::workload::{RequestId, RequestSpec, Source, TokenPath, Workload};

#[derive(Clone, Debug)]
pub struct Requests {
    setup: Arc<Setup>,
    /// They start as the scenario has them, and follow its events.
    pub faults: FaultSettings,
    pub source: Source,
    pub timers: Agenda<Timer>,
    pub aborts: Agenda<RequestId>,
    /// To route at this instant, and those that no worker is up to take.
    pub unrouted: VecDeque<(RequestId, Pool)>,
    pub stranded: Stranded,
    pub tally: Tally,
    bursts: Bursts,
    flights: FxHashMap<RequestId, Box<Flight>>,
    /// Those in flight that have a name, in order of arrival.
    named: FxHashMap<Arc<str>, SmallVec<[RequestId; 2]>>,
    clocks: RankClocks,
    /// By worker, where handoffs share them.
    links: BTreeMap<u32, Link>,
}

/// At one instant they fire in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// A handoff may be through this worker's link.
    LinkServed(u32),
    /// With the number of retries when it began, to tell it from a later one.
    TransferDone(RequestId, u32),
    ReachRouter(RequestId),
    Cancel(RequestId),
    TimeOut(RequestId),
}

impl Requests {
    pub fn new(setup: Arc<Setup>, workload: Arc<Workload>) -> Self {
        let settings = &setup.scenario.workload;
        Self {
            faults: setup.scenario.faults.clone(),
            source: Source::new(workload, settings.speedup.unwrap_or(1.0), settings.concurrency),
            timers: Agenda::default(),
            aborts: Agenda::default(),
            links: BTreeMap::new(),
            unrouted: VecDeque::new(),
            stranded: Stranded::default(),
            tally: Tally::default(),
            bursts: Bursts::default(),
            flights: FxHashMap::default(),
            named: FxHashMap::default(),
            clocks: RankClocks::default(),
            setup,
        }
    }

    #[inline]
    pub fn get(&self, id: RequestId) -> Option<&Flight> {
        self.flights.get(&id).map(|flight| &**flight)
    }

    #[inline]
    pub fn get_mut(&mut self, id: RequestId) -> Option<&mut Flight> {
        self.flights.get_mut(&id).map(|flight| &mut **flight)
    }

    #[inline]
    pub fn in_flight(&self) -> usize {
        self.flights.len()
    }

    #[allow(clippy::disallowed_methods, reason = "sorted")]
    pub fn ids(&self) -> Vec<RequestId> {
        let mut ids: Vec<_> = self.flights.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    /// The request in flight that has this name, or else no name and this number.
    pub fn labelled(&self, label: &str) -> Option<RequestId> {
        let numbered = label.strip_prefix('r').and_then(|it| it.parse().ok()).map(RequestId);
        let unnamed = numbered.filter(|&id| self.get(id).is_some_and(|it| it.spec.name.is_none()));
        self.named.get(label).into_iter().flatten().copied().chain(unnamed).min()
    }

    /// Takes in the request that is due. Returns it if it reaches the router at once.
    pub fn arrive(&mut self, out: &mut Out) -> Option<RequestId> {
        let (id, spec) = self.source.take(out.now)?;
        out.emit(Event::Arrived { request: id, spec: &spec });
        let cancels = self.faults.cancel.as_ref().filter(|cancel| {
            let client = self.bursts.number_in_kind(id);
            let draw = random::derive(self.setup.scenario.seed, "cancel", client) as u32;
            f64::from(draw) < cancel.share * (f64::from(u32::MAX) + 1.0)
        });
        let overhead = Some(self.setup.request_overhead).filter(|&time| time > 0);
        let deadlines = [
            (spec.cancel_after, Timer::Cancel(id)),
            (cancels.map(|cancel| cancel.after.0), Timer::Cancel(id)),
            (self.faults.timeout.map(|timeout| timeout.0), Timer::TimeOut(id)),
            (overhead, Timer::ReachRouter(id)),
        ];
        for (delay, timer) in deadlines {
            delay.into_iter().for_each(|delay| self.timers.push(out.after(delay), timer));
        }
        if let Some(delay) = spec.course.as_ref().and_then(|course| course.abort_after) {
            self.aborts.push(out.after(delay), id);
        }
        spec.name.iter().for_each(|name| self.named.entry(name.clone()).or_default().push(id));
        self.flights.insert(id, Box::new(Flight::new(out.now, id, spec, self.tally.arrived)));
        self.tally.arrived += 1;
        self.tally.max_in_flight = self.tally.max_in_flight.max(self.flights.len() as u64);
        if overhead.is_some() {
            out.emit(Event::Fact(Fact::Entered { request: id, stage: Stage::Frontend }));
        }
        overhead.is_none().then_some(id)
    }

    pub fn add_burst(&mut self, burst: &Burst, out: &Out) {
        self.bursts.add(RequestId(self.source.total()), burst.requests);
        let over = u128::from(burst.over.unwrap_or_default().0);
        for index in 0..burst.requests {
            let arrival = out.after((over * u128::from(index) / u128::from(burst.requests)) as u64);
            let path = TokenPath::new(&[], RequestId(self.source.total()));
            self.source.add(RequestSpec::new(
                arrival,
                burst.input_tokens,
                burst.output_tokens,
                path,
            ));
        }
    }

    pub fn enter(&mut self, id: RequestId, stage: (Stage, Option<Place>), out: &mut Out) {
        self.flights.entry(id).and_modify(|flight| flight.enter(stage, &self.clocks, out));
    }

    /// Closes the record of a request that is in no queue or engine any more.
    pub fn end(&mut self, id: RequestId, outcome: Outcome, routers: &mut [Router], out: &mut Out) {
        let Some(mut flight) = self.flights.remove(&id) else { return };
        flight.settle(out.now, &self.clocks);
        for (router, leg) in routers.iter_mut().zip(flight.legs) {
            leg.iter().for_each(|leg| router.free(leg.booking, &flight.spec));
        }
        if let Some((name, mut ids)) =
            flight.spec.name.as_ref().and_then(|it| self.named.remove_entry(it))
        {
            ids.retain(|other| *other != id);
            self.named.extend((!ids.is_empty()).then_some((name, ids)));
        }
        *match outcome {
            Outcome::Completed | Outcome::InFlight => &mut self.tally.completed,
            Outcome::Rejected(_) => &mut self.tally.rejected,
            Outcome::Failed(_) => &mut self.tally.failed,
        } += 1;
        flight.record.outcome = outcome;
        out.emit(Event::Ended(&flight.record));
        self.source.ended(out.now, id);
    }

    pub fn reconsider_stranded(&mut self) {
        self.unrouted.extend(std::iter::from_fn(|| self.stranded.pop()));
    }

    pub fn size_in_bytes(&self) -> usize {
        self.flights.len() * (size_of::<Flight>() + 128)
            + self.flights.capacity() * 17
            + self.named.capacity() * 33
            + self.timers.size_in_bytes()
            + self.aborts.size_in_bytes()
            + self.source.size_in_bytes()
    }
}
