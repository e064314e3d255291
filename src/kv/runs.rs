//! Labelled blocks, kept as runs.
//!
//! A run is consecutive blocks of one strand that have the same holders. A run with no holder is
//! in the LRU list, and loses its last block first. Runs overlap where two requests computed the
//! same blocks; the copy with the lowest `stamp` is the one that a lookup finds.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::workload::{Span, Strand};

pub type RunId = u32;
const NONE: RunId = RunId::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub span: Span,
    /// Cache groups never hit each other's blocks.
    pub group: u8,
    pub holders: u32,
    /// Some of its blocks have, or had, another copy.
    pub duplicated: bool,
    /// The piece that a split took off its front. Valid while both are held.
    pub earlier_piece: RunId,
    stamp: u64,
    older: RunId,
    younger: RunId,
}

#[derive(Clone, Debug)]
pub struct Runs {
    arena: Vec<Run>,
    vacant: Vec<RunId>,
    /// For each group. Each list is sorted by first block.
    by_strand: SmallVec<[FxHashMap<Strand, SmallVec<[RunId; 4]>>; 1]>,
    oldest: RunId,
    youngest: RunId,
    /// The runs up to this one were sent to the front, to be evicted early.
    last_demoted: RunId,
    stamps: u64,
}

impl Default for Runs {
    fn default() -> Self {
        let (arena, vacant, by_strand) = Default::default();
        Self {
            arena,
            vacant,
            by_strand,
            oldest: NONE,
            youngest: NONE,
            last_demoted: NONE,
            stamps: 0,
        }
    }
}

impl std::ops::Index<RunId> for Runs {
    type Output = Run;

    fn index(&self, id: RunId) -> &Run {
        &self.arena[id as usize]
    }
}

impl std::ops::IndexMut<RunId> for Runs {
    fn index_mut(&mut self, id: RunId) -> &mut Run {
        &mut self.arena[id as usize]
    }
}

impl Runs {
    /// Adds a run with one holder. `duplicated` says whether any of its blocks exist already.
    pub fn insert(&mut self, group: u8, span: Span, duplicated: bool) -> RunId {
        self.stamps += 1;
        let stamp = self.stamps;
        let id = self.allocate(Run {
            span,
            group,
            holders: 1,
            duplicated,
            earlier_piece: NONE,
            stamp,
            older: NONE,
            younger: NONE,
        });
        if self.by_strand.len() <= group.into() {
            self.by_strand.resize_with(usize::from(group) + 1, FxHashMap::default);
        }
        let list = self.by_strand[usize::from(group)].entry(span.strand).or_default();
        if duplicated {
            for &other in list.iter() {
                let other = &mut self.arena[other as usize];
                other.duplicated |= other.span.start < span.end && span.start < other.span.end;
            }
        }
        Self::file(list, &self.arena, id);
        id
    }

    /// Cuts a run before block `at`. The tail keeps the id, so holds on it stay valid; returns
    /// the head.
    pub fn split(&mut self, tail: RunId, at: u32) -> RunId {
        let whole = self[tail];
        let head = self.allocate(Run { span: Span { end: at, ..whole.span }, ..whole });
        self[tail].span.start = at;
        self[tail].earlier_piece = head;
        if whole.holders == 0 {
            self.link(tail, head);
            self.link(head, whole.younger);
        }
        if let Some(list) = self.by_strand[usize::from(whole.group)].get_mut(&whole.span.strand) {
            list.iter_mut().filter(|id| **id == tail).for_each(|id| *id = head);
            Self::file(list, &self.arena, tail);
        }
        head
    }

    /// Removes a run that is in the LRU list.
    pub fn remove(&mut self, id: RunId) {
        self.unlink(id);
        let (strand, group) = (self[id].span.strand, usize::from(self[id].group));
        if let std::collections::hash_map::Entry::Occupied(mut list) =
            self.by_strand[group].entry(strand)
        {
            list.get_mut().retain(|other| *other != id);
            if list.get().is_empty() {
                list.remove();
            }
        }
        self.vacant.push(id);
    }

    /// Visits the earliest copy of each leading block of `span`, a piece at a time. Returns the
    /// first block that has no copy, or the end of `span`.
    pub fn follow(&self, group: u8, span: Span, mut visit: impl FnMut(RunId, Span)) -> u32 {
        let mut list = self.of(group, span.strand);
        let mut start = span.start;
        while start < span.end {
            let passed = list.iter().take_while(|&&id| self[id].span.end <= start).count();
            list = &list[passed..];
            let begun = list.iter().take_while(|&&id| self[id].span.start <= start).count();
            let covering = list[..begun].iter().filter(|&&id| self[id].span.end > start);
            let Some(&id) = covering.min_by_key(|&&id| self[id].stamp) else { break };
            let run = &self[id];
            let mut end = run.span.end.min(span.end);
            if run.duplicated
                && let Some(&older) = list[begun..].iter().find(|&&id| self[id].stamp < run.stamp)
            {
                end = end.min(self[older].span.start);
            }
            visit(id, Span { start, end, ..span });
            start = end;
        }
        start
    }

    /// Visits the parts of `span` that have no copy, in order.
    pub fn gaps(&self, group: u8, span: Span, mut visit: impl FnMut(Span)) {
        let mut start = span.start;
        for &id in self.of(group, span.strand) {
            let run = self[id].span;
            if run.start >= span.end {
                break;
            }
            if run.start > start {
                visit(Span { start, end: run.start, ..span });
            }
            start = start.max(run.end);
        }
        if start < span.end {
            visit(Span { start, ..span });
        }
    }

    pub fn push_youngest(&mut self, id: RunId) {
        self.link(self.youngest, id);
        self.link(id, NONE);
    }

    /// Moves a run of one block, which nobody holds, behind those demoted before it.
    pub fn demote(&mut self, id: RunId) {
        self.unlink(id);
        let before = std::mem::replace(&mut self.last_demoted, id);
        let after = if before == NONE { self.oldest } else { self[before].younger };
        self.link(before, id);
        self.link(id, after);
    }

    pub fn unlink(&mut self, id: RunId) {
        if id == self.last_demoted {
            self.last_demoted = self[id].older;
        }
        self.link(self[id].older, self[id].younger);
    }

    /// The runs with no holder, from the next to be evicted.
    pub fn lru(&self) -> impl Iterator<Item = RunId> + '_ {
        let present = |id| (id != NONE).then_some(id);
        std::iter::successors(present(self.oldest), move |&id| present(self[id].younger))
    }

    /// The runs that have a holder.
    pub fn held(&self) -> impl Iterator<Item = &Run> {
        self.arena.iter().filter(|run| run.holders > 0)
    }

    pub fn size_in_bytes(&self) -> usize {
        self.arena.len() * size_of::<Run>()
            + self.by_strand.iter().map(|map| map.capacity() * 36).sum::<usize>()
    }

    fn of(&self, group: u8, strand: Strand) -> &[RunId] {
        self.by_strand
            .get(usize::from(group))
            .and_then(|lists| lists.get(&strand))
            .map_or(&[], |list| list)
    }

    fn file(list: &mut SmallVec<[RunId; 4]>, arena: &[Run], id: RunId) {
        let start = arena[id as usize].span.start;
        let position = list.partition_point(|&other| arena[other as usize].span.start <= start);
        list.insert(position, id);
    }

    fn allocate(&mut self, run: Run) -> RunId {
        if let Some(id) = self.vacant.pop() {
            self[id] = run;
            return id;
        }
        self.arena.push(run);
        (self.arena.len() - 1) as RunId
    }

    fn link(&mut self, older: RunId, younger: RunId) {
        match older {
            NONE => self.oldest = younger,
            _ => self[older].younger = younger,
        }
        match younger {
            NONE => self.youngest = older,
            _ => self[younger].older = older,
        }
    }
}
