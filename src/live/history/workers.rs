//! Every worker's recent past.

use std::collections::VecDeque;
use std::sync::Arc;

use super::RECENT_TICKS;
use crate::base::time::Nanos;
use crate::cluster::WorkerStatus;

/// A row of samples for each tick. Clones share the rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WorkerHistory {
    /// The time between samples.
    pub tick: Nanos,
    rows: VecDeque<Arc<[Sample]>>,
}

/// A worker at the end of a tick.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub queue: u32,
    pub in_flight: u32,
    /// A share of its blocks, from 0 to 1.
    pub kv_active: f32,
    /// During the tick.
    pub preemptions: u32,
    pub unknown: Unknown,
}

/// The figures that a real server's metrics did not give. They hold 0, which must not be shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unknown {
    pub queue: bool,
    pub in_flight: bool,
    pub kv: bool,
    pub preemptions: bool,
}

impl Sample {
    /// `preemptions` is the worker's count at its last sample, and is brought up to date.
    pub fn new(worker: &WorkerStatus, preemptions: &mut u64) -> Self {
        let before = std::mem::replace(preemptions, worker.counters.preemptions);
        Self {
            queue: worker.queue,
            in_flight: worker.in_flight,
            kv_active: worker.kv.active as f32 / worker.kv.total().max(1) as f32,
            preemptions: (*preemptions - before) as u32,
            unknown: Unknown::default(),
        }
    }
}

impl WorkerHistory {
    pub(in crate::live) fn new(tick: Nanos) -> Self {
        Self { tick, rows: VecDeque::new() }
    }

    /// Up to 120 samples, oldest first; zeros from before the worker existed.
    pub fn of(&self, worker: u32) -> impl DoubleEndedIterator<Item = Sample> + ExactSizeIterator {
        self.rows.iter().map(move |row| row.get(worker as usize).copied().unwrap_or_default())
    }

    pub(in crate::live) fn push(&mut self, row: &Arc<[Sample]>, ticks: u64) {
        for _ in 0..ticks.min(RECENT_TICKS as u64) {
            super::push_within(&mut self.rows, RECENT_TICKS, Arc::clone(row));
        }
    }

    pub(super) fn size_in_bytes(&self) -> usize {
        self.rows.iter().map(|row| size_of_val(&**row)).sum()
    }
}
