//! Which prompts each slot was sent, and in what order: all that a router without KV events knows
//! of the caches.
//!
//! The unit is the caller's: tokens, or blocks of any size. Every prompt enters a strand at the same
//! position, so a new one covers the front of what its slot had there, and the rest keeps its age.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Slot;
use crate::workload::{Span, Strand};

/// Numbers the prompts in the order that they were sent.
pub type Stamp = u64;

#[derive(Clone, Debug, Default)]
pub struct SentIndex {
    /// Private content takes room, but is never looked up, so it is not here.
    by_strand: FxHashMap<Strand, Holders>,
    by_slot: Vec<Pieces>,
    latest: Stamp,
}

#[derive(Clone, Debug, Default)]
struct Holders {
    /// Sorted by slot, then position. A slot's extents do not overlap.
    extents: SmallVec<[Extent; 1]>,
    /// Who was the first to be sent the strand up to each of these rising ends.
    firsts: SmallVec<[(u32, Slot); 2]>,
}

#[derive(Clone, Copy, Debug)]
struct Extent {
    slot: Slot,
    start: u32,
    end: u32,
    stamp: Stamp,
}

/// A slot's extents by age, then by their end, which trimming never moves.
#[derive(Clone, Debug, Default)]
struct Pieces {
    by_age: BTreeMap<(Stamp, u32), Span>,
    size: u64,
}

impl SentIndex {
    /// Walks `prompt` up to the first position that nobody has, and counts what each slot has of
    /// that.
    pub fn count_hits(&self, prompt: &[Span], slots: usize, hits: &mut Vec<u32>) {
        hits.clear();
        hits.resize(slots, 0);
        for span in prompt {
            let Some(Holders { extents, .. }) = self.by_strand.get(&span.strand) else { break };
            let mut reach = span.start;
            while reach < span.end
                && let Some(next) = extents.iter().find(|it| it.start <= reach && reach < it.end)
            {
                reach = next.end.min(span.end);
            }
            for extent in extents {
                hits[extent.slot as usize] += extent.end.min(reach).saturating_sub(extent.start);
            }
            if reach < span.end {
                break;
            }
        }
    }

    /// The slot that was first sent `prompt` up to `end`. It may have dropped it since.
    pub fn first_to_get(&self, prompt: &[Span], end: u32) -> Option<Slot> {
        let span = prompt.iter().find(|span| span.end >= end)?;
        let firsts = &self.by_strand.get(&span.strand)?.firsts;
        firsts.get(firsts.partition_point(|first| first.0 < end)).map(|first| first.1)
    }

    pub fn insert(&mut self, slot: Slot, prompt: &[Span]) -> Stamp {
        self.latest += 1;
        if self.by_slot.len() <= slot as usize {
            self.by_slot.resize_with(slot as usize + 1, Pieces::default);
        }
        let (pieces, stamp) = (&mut self.by_slot[slot as usize], self.latest);
        for &span in prompt {
            pieces.by_age.insert((stamp, span.end), span);
            pieces.size += u64::from(span.blocks());
            if span.strand.is_private() {
                continue;
            }
            let Holders { extents, firsts } = self.by_strand.entry(span.strand).or_default();
            if firsts.last().is_none_or(|first| first.0 < span.end) {
                if firsts.last().is_some_and(|first| first.1 == slot) {
                    firsts.pop();
                }
                firsts.push((span.end, slot));
            }
            let at = extents.partition_point(|other| other.slot < slot);
            let mut covered = 0;
            for old in
                extents[at..].iter_mut().take_while(|it| it.slot == slot && it.start < span.end)
            {
                old.start = old.end.min(span.end);
                pieces.trim((old.stamp, old.end), old.start);
                covered += usize::from(old.start == old.end);
            }
            let new = Extent { slot, start: span.start, end: span.end, stamp };
            if covered == 0 {
                extents.insert(at, new);
            } else {
                extents[at] = new;
                extents.drain(at + 1..at + covered);
            }
        }
        stamp
    }

    /// As a list of blocks does that gets each prompt from first to last: the start of the oldest
    /// goes first.
    pub fn drop_oldest_blocks(&mut self, slot: Slot, capacity: u64) {
        while let Some(pieces) = self.by_slot.get(slot as usize).filter(|it| it.size > capacity)
            && let Some((&key, span)) = pieces.by_age.first_key_value()
        {
            let cut = (pieces.size - capacity).min(span.blocks().into()) as u32;
            self.trim(slot, key, span.start + cut);
        }
    }

    /// As a radix tree does: the end of the oldest prompt goes first, and whole.
    pub fn drop_oldest_leaves(&mut self, slot: Slot, capacity: u64) {
        while let Some(pieces) = self.by_slot.get(slot as usize).filter(|it| it.size > capacity)
            && let Some((&(oldest, _), _)) = pieces.by_age.first_key_value()
            && let Some((&key, _)) = pieces.by_age.range(..=(oldest, u32::MAX)).next_back()
        {
            self.trim(slot, key, key.1);
        }
    }

    /// Drops what the slot has not been sent again since `stamp`.
    pub fn drop_through(&mut self, slot: Slot, stamp: Stamp) {
        while let Some(pieces) = self.by_slot.get(slot as usize)
            && let Some((&key, _)) = pieces.by_age.first_key_value().filter(|it| it.0.0 <= stamp)
        {
            self.trim(slot, key, key.1);
        }
    }

    pub fn forget(&mut self, slot: Slot) {
        self.drop_through(slot, Stamp::MAX);
    }

    pub fn size_in_bytes(&self) -> usize {
        let pieces: usize = self.by_slot.iter().map(|pieces| pieces.by_age.len()).sum();
        pieces * 64 + self.by_strand.capacity() * 72
    }

    /// Drops the part of one piece that lies before `start`.
    fn trim(&mut self, slot: Slot, key: (Stamp, u32), start: u32) {
        let Some(span) = self.by_slot[slot as usize].trim(key, start) else { return };
        let Entry::Occupied(mut entry) = self.by_strand.entry(span.strand) else { return };
        let extents = &mut entry.get_mut().extents;
        let at = extents.partition_point(|other| (other.slot, other.end) < (slot, span.end));
        if start < span.end {
            extents[at].start = start;
        } else if extents.len() > 1 {
            extents.remove(at);
        } else {
            entry.remove();
        }
    }
}

impl Pieces {
    /// Returns the piece as it was.
    fn trim(&mut self, key: (Stamp, u32), start: u32) -> Option<Span> {
        let span = if start == key.1 {
            self.by_age.remove(&key)?
        } else {
            let span = self.by_age.get_mut(&key)?;
            std::mem::replace(span, Span { start, ..*span })
        };
        self.size -= u64::from(start - span.start);
        Some(span)
    }
}
