//! Turns chains of hash ids into [`Segment`]s.
//!
//! The chains seen so far form a trie of runs, and each run is a strand. Following a run is a
//! comparison of two slices; only a fork costs a hash probe.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Segment, Strand};

/// Remembers every distinct prefix that it is shown. Its strands are numbered densely from 0.
#[derive(Clone, Debug, Default)]
pub struct Interner {
    /// Holds the ids of all runs.
    ids: Vec<u64>,
    /// Where each run lies in `ids`.
    runs: Vec<Range<usize>>,
    /// The run that starts with an id, after a prefix. A prefix is named by the place in `ids`
    /// just past its last id, which is 0 only for the empty one.
    forks: FxHashMap<(usize, u64), usize>,
}

impl Interner {
    /// One for about `chains` chains that lie end to end in `ids`, so that none need be copied.
    pub fn holding(ids: Vec<u64>, chains: usize) -> Self {
        let forks = FxHashMap::with_capacity_and_hasher(chains, FxBuildHasher);
        Self { ids, runs: Vec::with_capacity(chains), forks }
    }

    pub fn ids(&self, range: Range<usize>) -> &[u64] {
        &self.ids[range]
    }

    /// A strand that no chain of ids leads to.
    pub fn fresh_strand(&mut self) -> Strand {
        let strand = Strand::shared(self.runs.len() as u64);
        self.runs.push(0..0);
        strand
    }

    /// Appends to `segments` those of the first `length` tokens of `chain`, in which each id
    /// stands for `block_size` tokens. They stop sooner if the ids do.
    pub fn intern(
        &mut self,
        chain: &[u64],
        block_size: u32,
        length: u32,
        segments: &mut Vec<Segment>,
    ) {
        let (start, runs) = (self.ids.len(), self.runs.len());
        self.ids.extend_from_slice(chain);
        self.intern_held(start..self.ids.len(), block_size, length, segments);
        // Only the ids of a new run are kept.
        let mut kept = 0;
        if let Some(run) = self.runs.get_mut(runs) {
            kept = run.len();
            self.ids.copy_within(run.clone(), start);
            *run = start..start + kept;
        }
        self.ids.truncate(start + kept);
    }

    /// The same, for a chain among the ids that it holds.
    pub fn intern_held(
        &mut self,
        chain: Range<usize>,
        block_size: u32,
        length: u32,
        segments: &mut Vec<Segment>,
    ) {
        let mut rest =
            chain.start..chain.end.min(chain.start + length.div_ceil(block_size) as usize);
        let mut prefix = 0;
        while !rest.is_empty() {
            let (run, matched) = match self.forks.entry((prefix, self.ids[rest.start])) {
                Entry::Occupied(fork) => {
                    let known = &self.ids[self.runs[*fork.get()].clone()];
                    let pairs = known.iter().zip(&self.ids[rest.clone()]);
                    (*fork.get(), pairs.take_while(|(a, b)| a == b).count())
                }
                Entry::Vacant(fork) => {
                    self.runs.push(rest.clone());
                    (*fork.insert(self.runs.len() - 1), rest.len())
                }
            };
            rest.start += matched;
            prefix = self.runs[run].start + matched;
            let covered = ((rest.start - chain.start) as u32).saturating_mul(block_size);
            let strand = Strand::shared(run as u64);
            segments.push(Segment { strand, end: covered.min(length) });
        }
    }
}
