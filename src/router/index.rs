//! Who has which blocks cached, as far as the router has heard.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Slot;
use crate::kv::KvEvent;
use crate::workload::{Span, Strand};

/// Keyed by content, so that a request looks only at those who share some of its prompt.
#[derive(Clone, Debug, Default)]
pub struct KvIndex {
    /// Each list is sorted, and a slot's extents never touch.
    by_strand: FxHashMap<Strand, SmallVec<[Extent; 2]>>,
}

#[derive(Clone, Copy, Debug)]
struct Extent {
    slot: Slot,
    start: u32,
    end: u32,
}

impl KvIndex {
    pub fn apply(&mut self, slot: Slot, event: KvEvent) {
        match event {
            KvEvent::Stored(span) => self.insert(slot, span),
            KvEvent::Removed(span) => self.remove(slot, span),
        }
    }

    pub fn forget(&mut self, slot: Slot) {
        self.by_strand.retain(|_, extents| {
            extents.retain(|extent| extent.slot != slot);
            !extents.is_empty()
        });
    }

    /// Moves each slot's `reach` past the blocks of `prompt` that it has from there on.
    pub fn extend(&self, prompt: &[Span], reach: &mut [u32]) {
        for span in prompt {
            for extent in self.by_strand.get(&span.strand).into_iter().flatten() {
                let reach = &mut reach[extent.slot as usize];
                // Under speculation a strand's blocks may begin one before the span's.
                if *reach >= extent.start {
                    *reach = extent.end.min(span.end).max(*reach);
                }
            }
        }
    }

    pub fn size_in_bytes(&self) -> usize {
        self.by_strand.capacity() * 48
    }

    fn insert(&mut self, slot: Slot, span: Span) {
        let extents = self.by_strand.entry(span.strand).or_default();
        let at = extents.partition_point(|other| (other.slot, other.end) < (slot, span.start));
        let mut merged = Extent { slot, start: span.start, end: span.end };
        let mut absorbed = 0;
        for other in extents[at..].iter().take_while(|e| e.slot == slot && e.start <= span.end) {
            (merged.start, merged.end) = (merged.start.min(other.start), merged.end.max(other.end));
            absorbed += 1;
        }
        if absorbed == 0 {
            extents.insert(at, merged);
        } else {
            extents[at] = merged;
            extents.drain(at + 1..at + absorbed);
        }
    }

    fn remove(&mut self, slot: Slot, span: Span) {
        let Entry::Occupied(mut entry) = self.by_strand.entry(span.strand) else { return };
        let extents = entry.get_mut();
        let mut at = extents.partition_point(|other| (other.slot, other.end) <= (slot, span.start));
        while let Some(&extent) = extents.get(at).filter(|e| e.slot == slot && e.start < span.end) {
            match (extent.start < span.start, span.end < extent.end) {
                (false, false) => {
                    extents.remove(at);
                    continue;
                }
                (true, false) => extents[at].end = span.start,
                (false, true) => extents[at].start = span.end,
                (true, true) => {
                    extents[at].end = span.start;
                    extents.insert(at + 1, Extent { start: span.end, ..extent });
                }
            }
            at += 1;
        }
        if extents.is_empty() {
            entry.remove();
        }
    }
}
