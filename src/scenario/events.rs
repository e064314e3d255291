//! The `events` section. A what-if edit in the dashboard is one of these too.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EngineSettings, Invalid, RouterSettings};
use crate::base::time::Duration;

/// Something that happens at a time, after all else at that instant. Give at least one change;
/// several apply in the order listed here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TimedEvent {
    /// When.
    pub at: Duration,
    /// The group or pool (`prefill`, `decode`) that `scale_to`, `engine` and `router` apply to.
    /// Default: the first group or the decode pool for `scale_to`; all for the others.
    pub group: Option<String>,
    /// Add workers, or drain the newest, to leave this many (at least 1).
    pub scale_to: Option<u32>,
    /// This worker dies, and its cache with it.
    pub fail_worker: Option<u32>,
    /// This failed worker comes back, empty.
    pub recover_worker: Option<u32>,
    /// This worker's GPU cache is emptied, unless a request holds some of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clear_cache: Option<u32>,
    /// A worker's passes take longer.
    pub slow_worker: Option<Slowdown>,
    /// The new `workload.speedup`.
    pub speedup: Option<f64>,
    /// The new `workload.concurrency` of a closed loop.
    pub concurrency: Option<u32>,
    /// Extra requests that share nothing.
    pub burst: Option<Burst>,
    /// Overrides keys of `router`, except `queue_classes`.
    pub router: Option<RouterSettings>,
    /// Overrides scheduling limits of `engine`: not its kind, its cache, `max_model_len`,
    /// `dp_size`, speculation, `async_scheduling` or `pipeline_parallel`.
    pub engine: Option<EngineSettings>,
    /// The client of the request with this id cancels it.
    pub cancel: Option<String>,
    /// The new `faults.timeout`, for requests that arrive from now on.
    pub timeout: Option<Duration>,
    /// The new `faults.max_queue`.
    pub max_queue: Option<u32>,
}

/// A worker runs slow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Slowdown {
    /// Which worker.
    pub worker: u32,
    /// Multiplies the length of its passes, 0.01 to 1000; 1 restores it.
    pub factor: f64,
}

/// Extra requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Burst {
    /// How many, at least 1.
    pub requests: u32,
    /// The length of each prompt, at least 1.
    pub input_tokens: u32,
    /// The length of each output.
    pub output_tokens: u32,
    /// They arrive evenly over this time. Default: all at once.
    pub over: Option<Duration>,
}

/// One of the changes that an event makes.
#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    ScaleTo(u32),
    FailWorker(u32),
    RecoverWorker(u32),
    ClearCache(u32),
    SlowWorker(&'a Slowdown),
    Speedup(f64),
    Concurrency(u32),
    Burst(&'a Burst),
    Router(&'a RouterSettings),
    Engine(&'a EngineSettings),
    Cancel(&'a str),
    Timeout(Duration),
    MaxQueue(u32),
}

impl TimedEvent {
    /// In the order that they apply.
    pub fn changes(&self) -> impl Iterator<Item = Change<'_>> {
        let changes = [
            self.scale_to.map(Change::ScaleTo),
            self.fail_worker.map(Change::FailWorker),
            self.recover_worker.map(Change::RecoverWorker),
            self.clear_cache.map(Change::ClearCache),
            self.slow_worker.as_ref().map(Change::SlowWorker),
            self.speedup.map(Change::Speedup),
            self.concurrency.map(Change::Concurrency),
            self.burst.as_ref().map(Change::Burst),
            self.router.as_ref().map(Change::Router),
            self.engine.as_ref().map(Change::Engine),
            self.cancel.as_deref().map(Change::Cancel),
            self.timeout.map(Change::Timeout),
            self.max_queue.map(Change::MaxQueue),
        ];
        changes.into_iter().flatten()
    }

    /// Whether each worker that it names is among the first `workers`.
    pub fn check_workers(&self, workers: u32) -> Result<(), Invalid> {
        let named = [
            ("fail_worker", self.fail_worker),
            ("recover_worker", self.recover_worker),
            ("clear_cache", self.clear_cache),
            ("slow_worker.worker", self.slow_worker.as_ref().map(|slow| slow.worker)),
        ];
        let Some((key, _)) = named.into_iter().find(|&(_, id)| id >= Some(workers)) else {
            return Ok(());
        };
        let last = workers.saturating_sub(1);
        Err(Invalid::new(key, format!("workers are numbered from 0 to {last}")))
    }
}
