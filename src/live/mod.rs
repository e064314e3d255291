//! Everything between the core and the screen. These are its signatures; the bodies follow.

mod command;
mod snapshot;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use command::*;
pub use snapshot::*;

use crate::base::time::Nanos;
use crate::cluster::Setup;
use crate::report::Report;
use crate::scenario::{Invalid, Scenario};
use crate::workload::Workload;

/// A breakpoint condition. Parse one with `str::parse`; it displays as it would be typed.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition(String);
impl std::str::FromStr for Condition {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(text.into()))
    }
}
impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}
impl Condition {
    /// Anything that happens to the request with this label.
    pub fn request(label: &str) -> Self {
        Self(label.into())
    }
}
/// Checks a scenario's `breakpoints` and its captions' `when`.
pub fn check_conditions(_scenario: &Scenario) -> Result<(), Invalid> {
    Ok(())
}

/// The cluster over time, oldest point first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chart {
    /// The time axis. It moves only when the points reach its end.
    pub from: Nanos,
    pub to: Nanos,
    pub points: Vec<Point>,
}
/// One bucket of simulated time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// When the bucket ends.
    pub at: Nanos,
    /// None without a sample in the bucket.
    pub ttft: Option<Quantiles>,
    pub itl: Option<Quantiles>,
    pub output_tokens_per_second: f64,
    pub prefill_tokens_per_second: f64,
    pub queue: f64,
    pub in_flight: f64,
    /// The active share of all blocks, from 0 to 1.
    pub kv: f64,
    /// Active workers.
    pub workers: f64,
    pub preemptions: u64,
}
/// Every worker's recent past.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WorkerHistory {
    /// The time between samples.
    pub tick: Nanos,
}
impl WorkerHistory {
    /// Up to 120 samples, oldest first; zeros from before the worker existed.
    pub fn of(&self, _worker: u32) -> impl DoubleEndedIterator<Item = Sample> + ExactSizeIterator {
        Vec::new().into_iter()
    }
}
/// A worker at the end of a tick.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub queue: u32,
    pub in_flight: u32,
    /// Shares of its blocks, from 0 to 1.
    pub kv_active: f32,
    pub kv_cached: f32,
    /// During the tick.
    pub preemptions: u32,
    /// The share of the tick spent in passes.
    pub busy: f32,
}

/// A scenario, ready to run.
#[derive(Clone, Debug)]
pub struct Subject {
    pub name: String,
    pub setup: Arc<Setup>,
    pub workload: Arc<Workload>,
}

/// What the command line adds to a scenario's `dashboard` and `breakpoints`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub paused: bool,
    pub speed: Option<Speed>,
    pub breakpoints: Vec<Condition>,
    /// Starts again at the end, and goes on by itself after a caption or a breakpoint pauses.
    pub looping: bool,
    /// In bytes. Default: 256 MB.
    pub history_budget: Option<usize>,
}

/// One or two runs on one clock, with no thread and no wall clock.
pub struct Session {}
impl Session {
    pub fn new(_subject: Subject, _versus: Option<Subject>, _options: &Options) -> Self {
        todo!()
    }
    /// Obeys, or for a seek or a search, begins to.
    pub fn apply(&mut self, _command: Command) {
        todo!()
    }
    /// Obeys to the end.
    pub fn perform(&mut self, _command: Command) {
        todo!()
    }
    /// Plays for this much real time; flat out, to the end or the next stop.
    pub fn play(&mut self, _real: Duration) {
        todo!()
    }
    pub fn snapshot(&mut self) -> Snapshot {
        todo!()
    }
    /// Each side's name and exact report at this point.
    pub fn reports(&self) -> Vec<(String, Report)> {
        todo!()
    }
}

/// Where a session's scenarios come from.
#[derive(Clone)]
pub struct Source {
    pub name: String,
    /// Runs on a thread of its own, and tells its argument how far it is, from 0 to 1.
    pub load: Arc<Loader>,
    /// It is loaded again when one of these changes.
    pub watch: Vec<PathBuf>,
}
/// Gives a scenario and perhaps one to compare it with, or an error to show.
pub type Loader =
    dyn Fn(&(dyn Fn(f64) + Sync)) -> Result<(Subject, Option<Subject>), String> + Send + Sync;

/// The dashboard's hold on a session that runs on another thread. Dropping it ends the thread.
pub struct Handle {}
impl Handle {
    pub fn start(_source: Source, _options: Options) -> std::io::Result<Self> {
        todo!()
    }
    pub fn send(&self, _command: Command) {
        todo!()
    }
    /// Replaces the session once `source` has loaded. If it fails, the session goes on.
    pub fn open(&self, _source: Source) {
        todo!()
    }
    /// Changes at most once a frame, and not at all while nothing happens.
    pub fn snapshots(&self) -> tokio::sync::watch::Receiver<Arc<Snapshot>> {
        todo!()
    }
    /// Each side's name and exact report, once all commands sent so far have been taken. Blocks.
    pub fn reports(&self) -> Vec<(String, Report)> {
        todo!()
    }
}
