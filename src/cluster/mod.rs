//! The event loop. These are its signatures; the bodies follow.
mod status;
use std::sync::Arc;

pub use status::*;

use crate::base::time::Nanos;
use crate::event::{Observer, Role};
use crate::kv::TierStatus;
use crate::router::PlacementPolicy;
use crate::scenario::{EngineSettings, Invalid, RouterSettings, Scenario, TimedEvent};
use crate::timing::Timing;
use crate::workload::{RequestId, RequestSpec, Workload};

/// A scenario with its defaults resolved and its impossible combinations refused.
#[derive(Clone, Debug)]
pub struct Setup {
    pub scenario: Scenario,
    /// The prefill pool comes before the decode pool. Workers are numbered in this order.
    pub groups: Vec<Group>,
    pub warnings: Vec<String>,
    /// Replaces `router.kind`.
    pub policy: Option<Arc<dyn PlacementPolicy>>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub role: Role,
    pub workers: u32,
    /// With every key that applies to its kind filled in.
    pub engine: EngineSettings,
    /// With every key that applies to its kind filled in.
    pub router: RouterSettings,
    pub timing: Timing,
}

impl Setup {
    pub fn new(_scenario: &Scenario) -> Result<Self, Invalid> {
        todo!()
    }
}

/// Requests remain and nothing can happen. The text names who waits for what.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Stall(String);

/// The smallest unit of progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    PassStarted {
        worker: u32,
    },
    PassEnded {
        worker: u32,
    },
    /// An arrival, a placement, a timer, a scenario event or the like.
    Other,
}

/// A point in a run: all before `time` has happened, and `steps` steps at `time`.
/// To return to it, clone an earlier simulation and call `run_to`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub time: Nanos,
    pub steps: u64,
}

/// All the state of a run. A clone is a checkpoint.
#[derive(Clone, Debug)]
pub struct Simulation {}

impl Simulation {
    pub fn new(_setup: Arc<Setup>, _workload: Arc<Workload>) -> Self {
        todo!()
    }
    /// Runs to the end.
    pub fn run(&mut self, _observer: &mut dyn Observer) -> Result<(), Stall> {
        todo!()
    }
    /// Does all that happens strictly before `time`, then sets the clock to it, unless the run ends first.
    pub fn run_until(&mut self, _time: Nanos, _observer: &mut dyn Observer) -> Result<(), Stall> {
        todo!()
    }
    pub fn run_to(
        &mut self,
        _position: Position,
        _observer: &mut dyn Observer,
    ) -> Result<(), Stall> {
        todo!()
    }
    /// Takes one step. None: the run is over, or it is open-ended and has nothing to do.
    pub fn step(&mut self, _observer: &mut dyn Observer) -> Result<Option<Step>, Stall> {
        todo!()
    }
    /// Steps until the present instant is over, as an edit made while paused requires.
    pub fn finish_instant(&mut self, _observer: &mut dyn Observer) -> Result<(), Stall> {
        todo!()
    }
    /// Adds a scenario event at the present or later, as if it were the last in the scenario's list.
    pub fn schedule(&mut self, _event: TimedEvent) -> Result<(), Invalid> {
        todo!()
    }
    /// Keeps the run from ending when it has no requests, for a server.
    pub fn set_open_ended(&mut self, _open: bool) {
        todo!()
    }
    /// The id that the next submitted request gets, which its `TokenPath` needs.
    pub fn next_request_id(&self) -> RequestId {
        todo!()
    }
    /// Adds a request that arrives at `spec.arrival`, in simulated time, or now if that is past.
    /// Submitted before any step at that time, it behaves exactly as a row of a trace would.
    pub fn submit(&mut self, _spec: RequestSpec) -> RequestId {
        todo!()
    }

    pub fn setup(&self) -> &Arc<Setup> {
        todo!()
    }
    pub fn workload(&self) -> &Arc<Workload> {
        todo!()
    }
    /// The groups, with edits to their engines and routers applied.
    pub fn groups(&self) -> &[Group] {
        todo!()
    }
    pub fn speedup(&self) -> f64 {
        todo!()
    }
    pub fn concurrency(&self) -> Option<u32> {
        todo!()
    }
    pub fn now(&self) -> Nanos {
        todo!()
    }
    pub fn position(&self) -> Position {
        todo!()
    }
    /// When the next step is due.
    pub fn next_time(&self) -> Option<Nanos> {
        todo!()
    }
    /// When the workload's last timed request arrives, at the present speedup. None in a closed loop.
    pub fn last_arrival(&self) -> Option<Nanos> {
        todo!()
    }
    pub fn is_finished(&self) -> bool {
        todo!()
    }
    /// Passes started so far.
    pub fn passes(&self) -> u64 {
        todo!()
    }
    /// When the latest pass started, on that worker or on any.
    pub fn last_pass_start(&self, _worker: Option<u32>) -> Option<Nanos> {
        todo!()
    }
    pub fn tally(&self) -> Tally {
        todo!()
    }
    /// Every worker there has ever been, by id.
    pub fn workers(&self) -> impl ExactSizeIterator<Item = WorkerStatus> + '_ {
        Vec::new().into_iter()
    }
    pub fn worker(&self, _id: u32) -> Option<WorkerStatus> {
        todo!()
    }
    pub fn ranks(&self, _worker: u32, _selected: Option<RequestId>) -> Vec<RankStatus> {
        todo!()
    }
    /// The requests in flight, by id.
    pub fn in_flight(&self) -> Vec<RequestId> {
        todo!()
    }
    pub fn request(&self, _id: RequestId) -> Option<RequestStatus> {
        todo!()
    }
    pub fn label(&self, _id: RequestId) -> String {
        todo!()
    }
    pub fn transfers(&self) -> Vec<TransferStatus> {
        todo!()
    }
    pub fn tiers(&self) -> Vec<TierStatus> {
        todo!()
    }
    /// Roughly what a clone costs, in bytes.
    pub fn size_in_bytes(&self) -> usize {
        todo!()
    }
}
