//! Everything between the core and the screen.
//!
//! A [`Session`] takes [`Command`]s and makes [`Snapshot`]s. It has no thread and no clock: a
//! [`Handle`] gives it both. A [`real::Watcher`] does the same for real servers.

pub mod blocks;
mod command;
mod detail;
mod driver;
mod history;
mod loader;
mod player;
pub mod real;
mod run;
pub mod schedule;
mod session;
mod snapshot;
#[cfg(test)]
mod tests;
mod variant;
mod watch;

use std::sync::Arc;

pub use self::command::*;
pub use self::driver::{Feeder, Handle};
pub use self::history::{Chart, Point, Sample, Unknown, WorkerHistory, describe_event};
pub use self::loader::Loadable;
pub use self::player::Player;
pub use self::run::Input;
pub use self::session::{Feed, Mirror, Session};
pub use self::snapshot::*;
use self::variant::{Variant, Variation};
use crate::cluster::Setup;
pub use crate::condition::Condition;
use crate::input::{InputError, Loaded, Settings};
use crate::workload::Workload;

/// A scenario, ready to run.
#[derive(Clone, Debug)]
pub struct Subject {
    pub name: String,
    pub setup: Arc<Setup>,
    pub workload: Arc<Workload>,
    /// What it was loaded from, so that it can be run again with a key changed. A server has none.
    pub settings: Option<Arc<Settings>>,
}

impl Subject {
    /// Reads the traffic.
    pub fn load(settings: &Settings, progress: &mut dyn FnMut(f64)) -> Result<Self, InputError> {
        settings.require_workload()?;
        let Loaded { workload, warnings, .. } = settings.load(progress)?;
        Ok(Self::new(settings, workload, warnings))
    }

    /// The setup carries every warning, for the screen to show.
    fn new(settings: &Settings, workload: Arc<Workload>, warnings: Vec<String>) -> Self {
        let mut setup = Setup::clone(&settings.setup);
        setup.warnings = warnings;
        Self {
            name: settings.title(),
            setup: setup.into(),
            workload,
            settings: Some(settings.clone().into()),
        }
    }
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
    pub granularity: Granularity,
}

/// How finely a run is cut up, in units of work: about one for each event.
#[derive(Clone, Copy, Debug)]
pub struct Granularity {
    /// What is done before the next command is heard.
    pub slice: u64,
    /// The least between two checkpoints.
    pub checkpoint_spacing: u64,
    /// They are also a unit apart for this many bytes of state, so copying takes a tenth of the time.
    pub bytes_per_work: u64,
}

/// Each comes to a few milliseconds.
impl Default for Granularity {
    fn default() -> Self {
        Self { slice: 10_000, checkpoint_spacing: 20_000, bytes_per_work: 16 }
    }
}
