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
    /// Shares of its blocks, from 0 to 1.
    pub kv_active: f32,
    pub kv_cached: f32,
    /// During the tick.
    pub preemptions: u32,
    /// The share of the tick spent in passes.
    pub busy: f32,
}

/// A worker's counters when it was last sampled.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    busy: Nanos,
    preemptions: u64,
}

impl Reading {
    /// Samples the worker, `elapsed` after this reading, and takes the next.
    pub fn sample(&mut self, worker: &WorkerStatus, elapsed: Nanos) -> Sample {
        let next = Self { busy: worker.counters.busy, preemptions: worker.counters.preemptions };
        let last = std::mem::replace(self, next);
        let blocks = worker.kv.total().max(1) as f32;
        Sample {
            queue: worker.queue,
            in_flight: worker.in_flight,
            kv_active: worker.kv.active as f32 / blocks,
            kv_cached: worker.kv.cached as f32 / blocks,
            preemptions: (next.preemptions - last.preemptions) as u32,
            busy: (next.busy.saturating_sub(last.busy) as f32 / elapsed as f32).min(1.0),
        }
    }
}

impl WorkerHistory {
    pub(super) fn new(tick: Nanos) -> Self {
        Self { tick, rows: VecDeque::new() }
    }

    /// Up to 120 samples, oldest first; zeros from before the worker existed.
    pub fn of(&self, worker: u32) -> impl DoubleEndedIterator<Item = Sample> + ExactSizeIterator {
        self.rows.iter().map(move |row| row.get(worker as usize).copied().unwrap_or_default())
    }

    pub(super) fn push(&mut self, row: &Arc<[Sample]>, ticks: u64) {
        for _ in 0..ticks.min(RECENT_TICKS as u64) {
            super::push_within(&mut self.rows, RECENT_TICKS, Arc::clone(row));
        }
    }

    pub(super) fn size_in_bytes(&self) -> usize {
        self.rows.iter().map(|row| size_of_val(&**row)).sum()
    }
}
