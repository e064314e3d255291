//! The event loop: workers, their routers and their traffic, as one value that can be cloned.
//!
//! The clock jumps from instant to instant, and `drive` states the order of what happens within
//! one. The other modules each add one concern to [`Simulation`].

mod agenda;
mod announce;
mod autoscale;
mod bursts;
mod cruise;
mod drive;
mod edits;
mod fleet;
mod flight;
mod handoff;
mod inspect;
mod journey;
mod ledger;
mod notes;
mod passes;
mod setup;
mod stall;
mod status;
#[cfg(test)]
pub mod tests;
mod worker;

use std::collections::VecDeque;
use std::sync::Arc;

use agenda::Agenda;
use autoscale::Scaler;
use bursts::Bursts;
use cruise::Threats;
pub use drive::{Position, Step};
use flight::Flights;
pub use setup::{Group, Setup};
pub use stall::Stall;
pub use status::*;
use worker::Worker;

use crate::base::random;
use crate::base::time::Nanos;
use crate::engine::PassResult;
use crate::event::{Event, Needs, Observer, Role};
use crate::kv::Storage;
use crate::router::{Place, Router};
use crate::scenario::{FaultSettings, TimedEvent};
use crate::workload::{RequestId, RequestSpec, Source, Workload};

/// The workers behind one router. An aggregated cluster has only the first.
type Pool = usize;
const PREFILL: Pool = 0;
const DECODE: Pool = 1;

/// All the state of a run. A clone is a checkpoint.
#[derive(Clone, Debug)]
pub struct Simulation {
    setup: Arc<Setup>,
    /// These two start as the scenario has them, and follow its events.
    groups: Vec<Group>,
    faults: FaultSettings,
    events: VecDeque<Arc<TimedEvent>>,
    bursts_to_come: usize,
    scalers: Vec<Scaler>,
    open_ended: bool,

    now: Nanos,
    steps_this_instant: u64,
    agenda: Agenda,

    source: Source,
    bursts: Bursts,
    flights: Flights,
    /// Requests to route at this instant.
    unrouted: VecDeque<(RequestId, Pool)>,
    /// Requests that no worker is up to take.
    stranded: VecDeque<(RequestId, Pool)>,
    routers: Vec<Router>,
    workers: Vec<Worker>,
    workers_up: u64,
    storage: Option<Storage>,
    /// The rank that each host in `storage` belongs to.
    host_places: Vec<Place>,

    cruising: usize,
    threats: Threats,
    passes: u64,
    tally: Tally,
    /// Kept for its memory.
    result: PassResult,
}

/// The observer of one call, with what it needs.
struct Out<'a> {
    observer: &'a mut dyn Observer,
    needs: Needs,
    shortcuts: bool,
}

impl Out<'_> {
    #[inline]
    fn emit(&mut self, at: Nanos, event: Event<'_>) {
        self.observer.observe(at, &event);
    }
}

fn pool_of(role: Role) -> Pool {
    if role == Role::Decode { DECODE } else { PREFILL }
}

impl Simulation {
    pub fn new(setup: Arc<Setup>, workload: Arc<Workload>) -> Self {
        let scenario = &setup.scenario;
        let leaders = setup.groups.chunk_by(|a, b| a.role == b.role).map(|pool| &pool[0]);
        let routers = leaders.zip(0..).map(|(group, index)| {
            let random = random::stream(scenario.seed, "router", index);
            let (rules, policy) = (group.router_rules(), setup.policy.clone());
            Router::new(rules, policy, group.limits.block_size, &workload.classes, random)
        });
        let routers = routers.collect();
        let mut events: Vec<_> = scenario.events.iter().cloned().map(Arc::new).collect();
        events.sort_by_key(|event| event.at);
        let speedup = scenario.workload.speedup.unwrap_or(1.0);
        let mut simulation = Self {
            groups: setup.groups.clone(),
            faults: scenario.faults.clone(),
            bursts_to_come: events.iter().filter(|event| event.burst.is_some()).count(),
            events: events.into(),
            scalers: Scaler::all(&setup.groups),
            open_ended: false,
            now: 0,
            steps_this_instant: 0,
            agenda: Agenda::default(),
            source: Source::new(workload, speedup, scenario.workload.concurrency),
            bursts: Bursts::default(),
            flights: Flights::default(),
            unrouted: VecDeque::new(),
            stranded: VecDeque::new(),
            routers,
            workers: Vec::new(),
            workers_up: 0,
            storage: setup.storage.clone().map(Storage::new),
            host_places: Vec::new(),
            cruising: 0,
            threats: Threats::default(),
            passes: 0,
            tally: Tally::default(),
            result: PassResult::default(),
            setup,
        };
        simulation.add_first_workers();
        simulation
    }

    /// Keeps the run from ending when it has no requests, for a server.
    pub fn set_open_ended(&mut self, open: bool) {
        self.open_ended = open;
    }

    /// The id that the next submitted request gets, which its `TokenPath` needs.
    pub fn next_request_id(&self) -> RequestId {
        RequestId(self.source.total())
    }

    /// Adds a request that arrives at `spec.arrival`, in simulated time, or now if that is past.
    /// Submitted before any step at that time, it behaves exactly as a row of a trace would.
    pub fn submit(&mut self, spec: RequestSpec) -> RequestId {
        self.source.add(RequestSpec { arrival: spec.arrival.max(self.now), ..spec })
    }

    fn is_disaggregated(&self) -> bool {
        self.routers.len() > 1
    }

    fn after(&self, delay: Nanos) -> Nanos {
        self.now.saturating_add(delay)
    }
}
