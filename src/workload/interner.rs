//! Turns chains of hash ids into [`Segment`]s.
//!
//! The chains seen so far form a trie of runs, and each run is a strand. Following a run is a
//! comparison of two slices; only a fork costs a hash probe.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Segment, Strand};

/// Remembers every distinct prefix that it is shown. To forget them, replace it with
/// `Interner::starting_at(old.next_strand())`.
#[derive(Clone, Debug, Default)]
pub struct Interner {
    first_strand: u64,
    /// The ids of all runs, end to end.
    ids: Vec<u64>,
    /// Where each run lies in `ids`.
    runs: Vec<Range<usize>>,
    /// The run that starts with an id, after a prefix. A prefix is named by the place in `ids`
    /// just past its last id, which is 0 only for the empty one.
    forks: FxHashMap<(usize, u64), usize>,
}

impl Interner {
    /// An empty one whose strands are numbered from `first_strand`.
    pub fn starting_at(first_strand: u64) -> Self {
        Self { first_strand, ..Self::default() }
    }

    /// The number that the next new strand gets.
    pub fn next_strand(&self) -> u64 {
        self.first_strand + self.runs.len() as u64
    }

    /// How many ids it holds, at 8 bytes each.
    pub fn held_ids(&self) -> usize {
        self.ids.len()
    }

    /// A strand that no chain of ids leads to.
    pub fn fresh_strand(&mut self) -> Strand {
        let strand = Strand::shared(self.next_strand());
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
        let mut rest = &chain[..chain.len().min(length.div_ceil(block_size) as usize)];
        let mut prefix = 0;
        let mut depth = 0;
        while let Some(&id) = rest.first() {
            let (run, matched) = match self.forks.entry((prefix, id)) {
                Entry::Occupied(fork) => {
                    let known = &self.ids[self.runs[*fork.get()].clone()];
                    (*fork.get(), known.iter().zip(rest).take_while(|(a, b)| a == b).count())
                }
                Entry::Vacant(fork) => {
                    let run = *fork.insert(self.runs.len());
                    self.runs.push(self.ids.len()..self.ids.len() + rest.len());
                    self.ids.extend_from_slice(rest);
                    (run, rest.len())
                }
            };
            rest = &rest[matched..];
            prefix = self.runs[run].start + matched;
            depth += matched as u32;
            let strand = Strand::shared(self.first_strand + run as u64);
            segments.push(Segment { strand, end: depth.saturating_mul(block_size).min(length) });
        }
    }
}
