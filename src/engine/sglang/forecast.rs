//! Admission when every request runs to its full length, as a benchmark's do (`ignore_eos`).
//!
//! The future is then known, so the test credits the memory that shorter requests will give back
//! before the longer ones need it.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::Sglang;
use crate::engine::Sequence;

impl Sglang {
    /// The most tokens by which the use of memory will grow, as these all decode to their ends.
    pub(super) fn largest_growth<'a>(&self, all: impl Iterator<Item = &'a Sequence>) -> i64 {
        let mut all: Vec<_> = all.collect();
        all.sort_by_key(|sequence| Reverse(sequence.wanted()));
        // A shared node is given back by the last to leave it.
        let mut seen = FxHashSet::default();
        let given_back: Vec<i64> =
            all.iter().map(|it| self.cache.own_tokens(it, &mut seen).into()).collect();
        let (mut by_shorter, mut largest) = (given_back.iter().sum::<i64>(), i64::MIN);
        for ((sequence, given_back), still_running) in all.iter().zip(given_back).zip(1..) {
            by_shorter -= given_back;
            largest = largest.max((i64::from(sequence.wanted()) + 1) * still_running - by_shorter);
        }
        largest
    }
}
