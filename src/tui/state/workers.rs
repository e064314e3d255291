//! The order of the workers, and the figures that they are ordered by.

use crate::cluster::WorkerStatus;
use crate::event::WorkerState;
use crate::live::Side;
use crate::tui::widget::format::share;

#[derive(Clone, Debug, Default)]
pub struct WorkerList {
    pub sort: WorkerSort,
    pub reversed: bool,
    /// The user's choice, if they made one.
    pub heat_map: Option<bool>,
}

/// Largest first, but for `Id`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WorkerSort {
    #[default]
    Id,
    Queue,
    InFlight,
    Kv,
    Preemptions,
    Busy,
    Hit,
    Recomputed,
}

impl WorkerSort {
    pub const ALL: [Self; 8] = [
        Self::Id,
        Self::Queue,
        Self::InFlight,
        Self::Kv,
        Self::Preemptions,
        Self::Busy,
        Self::Hit,
        Self::Recomputed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Id => "id",
            Self::Queue => "queue",
            Self::InFlight => "in flight",
            Self::Kv => "KV in use",
            Self::Preemptions => "preemptions",
            Self::Busy => "busy share",
            Self::Hit => "prefix hit rate",
            Self::Recomputed => "recomputed tokens",
        }
    }

    pub fn is_share(self) -> bool {
        matches!(self, Self::Kv | Self::Busy | Self::Hit)
    }

    /// Metrics tell nothing of passes.
    pub fn is_in(self, side: &Side) -> bool {
        side.real.is_none() || !matches!(self, Self::Busy | Self::Recomputed)
    }

    /// None for a share of nothing, for what metrics do not say, and for all but the counts of a
    /// worker that is not serving.
    pub fn of(self, side: &Side, worker: &WorkerStatus) -> Option<f64> {
        let (counters, unknown) = (&worker.counters, side.unknown_of(worker.id));
        match self {
            Self::Queue if unknown.queue => None,
            Self::InFlight if unknown.in_flight => None,
            Self::Kv if unknown.kv => None,
            Self::Preemptions if unknown.preemptions => None,
            _ if !self.is_in(side) => None,
            Self::Id => Some(-f64::from(worker.id)),
            Self::Preemptions => Some(counters.preemptions as f64),
            Self::Recomputed => Some(counters.recomputed_tokens as f64),
            _ if !is_serving(worker) => None,
            Self::Queue => Some(worker.queue.into()),
            Self::InFlight => Some(worker.in_flight.into()),
            Self::Kv => Some(worker.kv.occupancy()),
            Self::Busy => share(counters.busy, worker.uptime),
            Self::Hit => share(counters.cached_tokens, counters.prompt_tokens),
        }
    }
}

pub fn is_serving(worker: &WorkerStatus) -> bool {
    matches!(worker.state, WorkerState::Active | WorkerState::Draining)
}

impl WorkerList {
    /// From this many workers on, the heat map is shown unless it is turned off.
    const MANY: usize = 32;

    pub fn shows_heat_map(&self, side: &Side) -> bool {
        self.heat_map.unwrap_or(side.present_workers().count() >= Self::MANY)
    }

    /// Without those that have been removed.
    pub fn order<'a>(&self, side: &'a Side) -> Vec<&'a WorkerStatus> {
        let sign = if self.reversed { 1.0 } else { -1.0 };
        let key = |worker: &WorkerStatus| sign * self.sort.of(side, worker).unwrap_or(0.0);
        let mut workers: Vec<_> = side.present_workers().collect();
        workers.sort_by(|a, b| key(a).total_cmp(&key(b)));
        workers
    }
}
