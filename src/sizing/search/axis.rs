//! The least size that meets the objective, such as the fewest workers.
//!
//! More need not help. A tail is noisy, so a size can pass just below one that fails, and caches go
//! cold as prefixes spread over more workers. So the search doubles until a size passes, and then
//! tries the middle of every gap below that it has no good reason to rule out.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::reading::Reading;
use super::{Depth, Search};

/// Sizes this near the answer are tried, unless a wide miss under steady traffic rules them out.
const LOOK_BELOW: u32 = 2;
/// Where caches matter, wide misses rule out only a gap of this share of its sizes.
const COLD_GAP: f64 = 0.15;
/// Past this many sizes, it looks into no more gaps between misses.
const MOST_SIZES: usize = 80;
/// After this many sizes pass on the first seed alone, every size gets every seed.
const MOST_FALSE_HOPES: usize = 2;

/// The sizes to search, and the one to try first.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub least: u32,
    pub first: u32,
    pub most: u32,
}

impl Sizes {
    pub fn upwards(least: u32, most: u32) -> Self {
        Self { least, first: least, most }
    }

    /// For when even `most` is likely to miss, which one run then shows.
    pub fn downwards(least: u32, most: u32) -> Self {
        Self { least, first: most, most }
    }
}

/// Where an objective stops holding.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge<T> {
    /// It meets the objective on every seed.
    pub best: Option<T>,
    /// With no `best`: what meets it on the first seed, and on the most others.
    pub unsteady: Option<T>,
    /// The neighbours of `best` that miss it, or with none, the last that was tried.
    pub failing: Vec<T>,
    /// With no `best`: the search stopped because going on would not help, not at its limit.
    pub is_hopeless: bool,
}

impl<T> Edge<T> {
    pub(super) fn at(best: T, failing: impl IntoIterator<Item = T>) -> Self {
        let failing = failing.into_iter().collect();
        Self { best: Some(best), unsteady: None, failing, is_hopeless: false }
    }

    pub(super) fn none(last: impl IntoIterator<Item = T>, is_hopeless: bool) -> Self {
        Self { best: None, unsteady: None, failing: last.into_iter().collect(), is_hopeless }
    }

    pub fn map<U>(self, change: impl Fn(T) -> U) -> Edge<U> {
        Edge {
            best: self.best.map(&change),
            unsteady: self.unsteady.map(&change),
            failing: self.failing.into_iter().map(&change).collect(),
            is_hopeless: self.is_hopeless,
        }
    }
}

impl Search {
    /// The least of `sizes` that meets the objective on every seed. `set` gives a size's settings.
    pub fn least(&self, sizes: Sizes, set: impl Fn(u32) -> Vec<String> + Sync) -> Edge<u32> {
        least(sizes, &|size, depth| self.read(&set(size), depth))
    }

    /// The least of `sizes` that does not miss widely on the first seed.
    pub fn floor(&self, sizes: Sizes, set: impl Fn(u32) -> Vec<String> + Sync) -> Option<u32> {
        let read = |size, _| {
            let reading = self.read(&set(size), Depth::Screen);
            Reading { is_met: !reading.is_wide_miss(), ..reading }
        };
        least(sizes, &read).best
    }
}

pub fn least(sizes: Sizes, read: &(dyn Fn(u32, Depth) -> Reading + Sync)) -> Edge<u32> {
    let mut axis = Axis { sizes, tried: BTreeMap::new() };
    let mut false_hopes = 0;
    loop {
        let depth = if false_hopes < MOST_FALSE_HOPES { Depth::Screen } else { Depth::Confirm };
        let next = axis.next_sizes();
        if !next.is_empty() {
            let readings: Vec<_> = next.par_iter().map(|&size| read(size, depth)).collect();
            axis.tried.extend(next.into_iter().zip(readings));
            continue;
        }
        let Some(best) = axis.best() else { return axis.without_answer() };
        let reading = read(best, Depth::Confirm);
        if reading.is_met {
            return Edge::at(best, (best > sizes.least).then(|| best - 1));
        }
        axis.tried.insert(best, reading);
        false_hopes += 1;
    }
}

struct Axis {
    sizes: Sizes,
    tried: BTreeMap<u32, Reading>,
}

impl Axis {
    fn best(&self) -> Option<u32> {
        self.tried.iter().find(|(_, reading)| reading.is_met).map(|(&size, _)| size)
    }

    fn next_sizes(&self) -> Vec<u32> {
        let Sizes { least, first, most } = self.sizes;
        let Some((&largest, reading)) = self.tried.last_key_value() else {
            return Vec::from_iter((least <= most).then(|| first.clamp(least, most)));
        };
        let best = self.best();
        if best.is_none() && largest < most && !(reading.is_mostly_idle && self.has_levelled_off())
        {
            return vec![largest.saturating_mul(2).clamp(largest + 1, most)];
        }
        let mut gaps = self.open_gaps(best);
        if let Some(&(from, to)) = gaps.last().filter(|(_, to)| Some(to + 1) == best) {
            return vec![from.midpoint(to)];
        }
        gaps.sort_by_key(|(from, to)| std::cmp::Reverse(to - from));
        gaps.truncate(MOST_SIZES.saturating_sub(self.tried.len()));
        gaps.into_iter().map(|(from, to)| from.midpoint(to)).collect()
    }

    /// The first and last size of each stretch below `best` that is untried and not ruled out.
    fn open_gaps(&self, best: Option<u32>) -> Vec<(u32, u32)> {
        let too_few = Reading { cannot_run: true, ..Reading::default() };
        let (mut from, mut below) = (self.sizes.least, &too_few);
        let mut gaps = Vec::new();
        for (&size, above) in self.tried.range(..=best.unwrap_or(u32::MAX)) {
            let look_below = if above.is_steady && above.is_wide_miss() { 0 } else { LOOK_BELOW };
            let is_by_the_answer = best.is_some_and(|best| best - size < look_below);
            let may_have_gone_cold = (above.reuses_prefixes || below.reuses_prefixes)
                && f64::from(size - from) > COLD_GAP * f64::from(size);
            let is_open =
                is_by_the_answer || may_have_gone_cold || !above.misses_widely_like(below);
            if from < size && is_open {
                gaps.push((from, size - 1));
            }
            (from, below) = (size.saturating_add(1), above);
        }
        gaps
    }

    /// The largest size does no better than half of it.
    fn has_levelled_off(&self) -> bool {
        let Some((&largest, last)) = self.tried.last_key_value() else { return false };
        let half =
            self.tried.range(..=largest.div_ceil(2).min(largest.saturating_sub(1))).next_back();
        half.is_some_and(|(_, half)| last.excess >= 0.99 * half.excess)
    }

    fn without_answer(&self) -> Edge<u32> {
        let partly = self.tried.iter().rev().filter(|(_, reading)| reading.seeds_met > 0);
        let unsteady = partly.max_by_key(|(_, reading)| reading.seeds_met).map(|(&size, _)| size);
        let largest = self.tried.keys().next_back().copied();
        Edge { unsteady, ..Edge::none(largest, unsteady.is_none() && self.has_levelled_off()) }
    }
}
