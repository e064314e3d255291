//! The ids that bursts have taken.
//!
//! A server numbers its clients and its bursts as they come, and its replay numbers the bursts
//! last. A request's number among its own kind is the same in both.

use std::ops::Range;

use crate::workload::RequestId;

/// Each with how many ids those before it took.
#[derive(Clone, Debug, Default)]
pub struct Bursts(Vec<(Range<u32>, u32)>);

impl Bursts {
    pub fn add(&mut self, first: RequestId, requests: u32) {
        let before = self.0.last().map_or(0, |(ids, before)| before + ids.len() as u32);
        self.0.push((first.0..first.0 + requests, before));
    }

    /// Distinct for every request.
    pub fn number_in_kind(&self, RequestId(id): RequestId) -> u64 {
        match self.0[..self.0.partition_point(|(ids, _)| ids.start <= id)].last() {
            Some((ids, before)) if ids.contains(&id) => {
                1 << 32 | u64::from(before + id - ids.start)
            }
            Some((ids, before)) => u64::from(id - before - ids.len() as u32),
            None => id.into(),
        }
    }
}
