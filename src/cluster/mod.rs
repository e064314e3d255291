//! The event loop: workers, their routers and their traffic, as one value that can be cloned.
//!
//! Each part owns its state, and may touch only the parts below it:
//!
//! ```text
//! script     scenario events and autoscalers
//! journey    a request's way to a worker, and out of one
//! fleet      the workers, their passes and their tiers
//! requests   who is in flight, and what their time goes on
//! routers
//! ```
//!
//! The clock jumps from instant to instant, and `drive` states the order of what happens in one.

mod agenda;
mod approximations;
mod autoscale;
mod capacity;
mod drive;
mod fleet;
mod inspect;
mod journey;
mod requests;
mod script;
mod setup;
mod stall;
mod status;
#[cfg(test)]
pub mod tests;

use std::sync::Arc;

pub use drive::{Position, Step};
use fleet::Fleet;
use requests::Requests;
use script::Script;
pub use setup::{Group, Setup};
pub use stall::Stall;
pub use status::*;

use crate::base::random;
use crate::base::time::{Duration, Nanos};
use crate::event::{Event, Needs, Observer, Role};
use crate::router::Router;
use crate::scenario::{Invalid, TimedEvent};
use crate::workload::{RequestId, RequestSpec, Workload};

/// The workers behind one router. An aggregated cluster has only the first.
type Pool = usize;
const PREFILL: Pool = 0;
const DECODE: Pool = 1;

/// All the state of a run. A clone is a checkpoint.
#[derive(Clone, Debug)]
pub struct Simulation {
    setup: Arc<Setup>,
    open_ended: bool,
    now: Nanos,
    steps_this_instant: u64,
    script: Script,
    fleet: Fleet,
    requests: Requests,
    routers: Vec<Router>,
}

/// What lies below the fleet, for one step.
struct Context<'a> {
    requests: &'a mut Requests,
    routers: &'a mut [Router],
    out: Out<'a>,
}

/// The present, and who is watching.
struct Out<'a> {
    now: Nanos,
    observer: &'a mut dyn Observer,
    needs: Needs,
}

impl Out<'_> {
    #[inline]
    fn emit(&mut self, event: Event<'_>) {
        self.observer.observe(self.now, &event);
    }

    fn after(&self, delay: Nanos) -> Nanos {
        self.now.saturating_add(delay)
    }
}

fn pool_of(role: Role) -> Pool {
    if role == Role::Decode { DECODE } else { PREFILL }
}

impl Simulation {
    pub fn new(setup: Arc<Setup>, workload: Arc<Workload>) -> Self {
        let leaders = setup.groups.chunk_by(|a, b| a.role == b.role).map(|pool| &pool[0]);
        let routers = leaders.zip(0..).map(|(group, index)| {
            let random = random::stream(setup.scenario.seed, "router", index);
            let (rules, policy) = (group.router_rules(), setup.policy.clone());
            Router::new(rules, policy, group.config.block_size, &workload.classes, random)
        });
        let mut simulation = Self {
            open_ended: false,
            now: 0,
            steps_this_instant: 0,
            routers: routers.collect(),
            script: Script::new(&setup),
            fleet: Fleet::new(&setup),
            requests: Requests::new(setup.clone(), workload),
            setup,
        };
        let nobody = &mut ();
        let (_, fleet, mut cx) = simulation.parts(nobody, Needs::default());
        fleet.add_first_workers(&mut cx);
        (0..cx.routers.len()).for_each(|pool| fleet.poll(pool, &mut cx));
        simulation
    }

    /// Keeps the run from ending when it has no requests, for a server.
    pub fn set_open_ended(&mut self, open: bool) {
        self.open_ended = open;
    }

    /// The id that the next submitted request gets, which its `TokenPath` needs.
    pub fn next_request_id(&self) -> RequestId {
        RequestId(self.requests.source.total())
    }

    /// Adds a request that arrives at `spec.arrival`, in simulated time, or now if that is past.
    /// Submitted before any step at that time, it behaves exactly as a row of a trace would.
    pub fn submit(&mut self, spec: RequestSpec) -> RequestId {
        self.requests.source.add(RequestSpec { arrival: spec.arrival.max(self.now), ..spec })
    }

    /// Adds a scenario event at the present or later, as if it were the last in the scenario's list.
    pub fn schedule(&mut self, event: TimedEvent) -> Result<(), Invalid> {
        event.validate()?;
        self.setup.check_event(&event)?;
        self.script.add(TimedEvent { at: event.at.max(Duration(self.now)), ..event });
        Ok(())
    }

    /// Forgets the scenario events after the present instant.
    pub fn drop_later_events(&mut self) {
        self.script.drop_after(self.now);
    }

    #[inline]
    fn parts<'a>(
        &'a mut self,
        observer: &'a mut dyn Observer,
        needs: Needs,
    ) -> (&'a mut Script, &'a mut Fleet, Context<'a>) {
        let out = Out { now: self.now, observer, needs };
        let cx = Context { requests: &mut self.requests, routers: &mut self.routers, out };
        (&mut self.script, &mut self.fleet, cx)
    }
}
