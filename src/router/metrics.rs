//! The workers' own figures, as a router that polls for them last read them.

use super::Slot;
use crate::base::time::Nanos;

/// What a rank reports.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    pub waiting: u32,
    pub running: u32,
    /// The share of its blocks that requests hold.
    pub kv_use: f64,
    /// The tokens in those blocks, and the prompts of the requests that wait.
    pub tokens: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Metrics {
    /// Nothing for a rank that has come up since the last poll.
    readings: Vec<Option<Reading>>,
    pub read_at: Nanos,
}

impl Metrics {
    pub fn of(&self, slot: Slot) -> Option<Reading> {
        self.readings.get(slot as usize).copied().flatten()
    }

    pub fn set(&mut self, slot: Slot, reading: Option<Reading>) {
        if self.readings.len() <= slot as usize {
            self.readings.resize(slot as usize + 1, None);
        }
        self.readings[slot as usize] = reading;
    }
}
