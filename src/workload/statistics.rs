//! Figures that describe a workload. Each takes a pass over it, so they are worked out on demand.

use rustc_hash::FxHashMap;

use super::{RequestSpec, Workload};
use crate::base::time::Nanos;

/// How a length is spread over the requests. Percentiles are nearest ranks, as in the report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lengths {
    pub total: u64,
    pub min: u32,
    pub median: u32,
    pub p90: u32,
    pub p99: u32,
    pub max: u32,
}

impl Workload {
    /// From the first arrival to the last that has a time of its own, before `speedup`.
    pub fn span(&self) -> Nanos {
        self.requests.iter().map(|request| request.arrival).max().unwrap_or(0)
    }

    pub fn lengths(&self, length: impl Fn(&RequestSpec) -> u32) -> Lengths {
        let mut sorted: Vec<u32> = self.requests.iter().map(length).collect();
        sorted.sort_unstable();
        let last = sorted.len().saturating_sub(1);
        let at = |percent: usize| sorted.get((last * percent + 50) / 100).copied().unwrap_or(0);
        let total = sorted.iter().copied().map(u64::from).sum();
        Lengths { total, min: at(0), median: at(50), p90: at(90), p99: at(99), max: at(100) }
    }

    /// Prompt tokens that an earlier request already had: what one endless cache with blocks of
    /// one token could save.
    pub fn reusable_tokens(&self) -> u64 {
        let mut in_time_order: Vec<&RequestSpec> = self.requests.iter().collect();
        in_time_order.sort_by_key(|request| request.arrival);
        let mut reached = FxHashMap::default();
        let mut reusable = 0;
        for request in in_time_order {
            let mut known = 0;
            for segment in request.path.segments().iter().filter(|s| !s.strand.is_private()) {
                let reach = reached.entry(segment.strand).or_insert(0);
                known = segment.end.min(*reach).max(known);
                *reach = segment.end.max(*reach);
            }
            reusable += u64::from(known.min(request.input_length));
        }
        reusable
    }
}
