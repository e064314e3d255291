//! vLLM's block pool: prefix caching with LRU eviction. The lower tiers are such pools too.
//!
//! vLLM's free queue has its unlabelled blocks at the front and its cached ones behind. Here the
//! first are a count and the second an LRU list of runs:
//!
//! ```text
//! taken first → [ free: a count ][ demoted ][ cached: oldest run, last block first … youngest ]
//! ```
//!
//! A label belongs to a cache group. Only the changes to group 0 are announced.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::runs::{Run, RunId, Runs};
use super::{BlockCounts, BlockRun, BlockState, KvEvent};
use crate::workload::{Span, Strand, TokenPath};

#[derive(Clone, Debug)]
pub struct BlockPool {
    pub(super) block_size: u32,
    pub counts: BlockCounts,
    runs: Runs,
}

/// The blocks that one holder has in one group. Unlabelled ones are all alike, so only counted.
#[derive(Clone, Debug, Default)]
pub struct Holding {
    holds: SmallVec<[Hold; 4]>,
    labelled: u32,
    unlabelled: u32,
}

/// `last_piece` and the pieces split off its front, back to block `start`.
#[derive(Clone, Copy, Debug)]
struct Hold {
    last_piece: RunId,
    start: u32,
}

/// What a lookup found. It is valid until the pool next changes.
#[derive(Debug, Default)]
pub struct Hit {
    pieces: SmallVec<[(RunId, u32, u32); 8]>,
    pub blocks: u32,
    /// Those of them that nobody holds.
    pub unheld: u32,
}

impl Holding {
    pub fn blocks(&self) -> u32 {
        self.labelled + self.unlabelled
    }

    pub(super) fn unlabelled(&self) -> u32 {
        self.unlabelled
    }
}

impl BlockPool {
    pub fn new(capacity: u32, block_size: u32) -> Self {
        Self { block_size, counts: BlockCounts::new(capacity), runs: Runs::default() }
    }

    /// Finds the cached blocks of `path` from block `from` on, up to `limit`. Changes nothing.
    pub fn look_up(&self, path: &TokenPath, from: u32, limit: u32) -> Hit {
        self.look_up_in(0, path, from, limit)
    }

    pub(super) fn look_up_in(&self, group: u8, path: &TokenPath, from: u32, limit: u32) -> Hit {
        let mut hit = Hit::default();
        for span in path.spans(from, limit, self.block_size) {
            let reached = self.runs.follow(group, span, |id, piece| {
                hit.pieces.push((id, piece.start, piece.end));
                hit.blocks += piece.blocks();
                if self.runs[id].holders == 0 {
                    hit.unheld += piece.blocks();
                }
            });
            if reached < span.end {
                break;
            }
        }
        hit
    }

    /// Visits the parts of `span` that the pool lacks.
    pub fn missing(&self, span: Span, visit: impl FnMut(Span)) {
        self.missing_in(0, span, visit);
    }

    pub(super) fn missing_in(&self, group: u8, span: Span, visit: impl FnMut(Span)) {
        self.runs.gaps(group, span, visit);
    }

    /// The run in which a lookup would find one block.
    pub(super) fn find(&self, group: u8, (strand, start): (Strand, u32)) -> Option<RunId> {
        let mut found = None;
        self.runs.follow(group, Span { strand, start, end: start + 1 }, |id, _| found = Some(id));
        found
    }

    /// Has that block evicted early, if nobody holds it.
    pub(super) fn demote(&mut self, group: u8, (strand, block): (Strand, u32)) {
        if let Some(id) = self.find(group, (strand, block)).filter(|&id| self.runs[id].holders == 0)
        {
            let id = self.isolate(id, block, block + 1);
            self.runs.demote(id);
        }
    }

    pub fn hold(&mut self, hit: &Hit) -> Holding {
        let mut holding = Holding { labelled: hit.blocks, ..Holding::default() };
        for &(id, start, end) in &hit.pieces {
            let id = self.isolate(id, start, end);
            if self.runs[id].holders == 0 {
                self.runs.unlink(id);
                self.counts.cached -= end - start;
            }
            self.runs[id].holders += 1;
            holding.holds.push(Hold { last_piece: id, start });
        }
        holding
    }

    /// A second hold on the labelled blocks of `holding`.
    pub fn share(&mut self, holding: &Holding) -> Holding {
        for id in self.pieces(holding) {
            self.runs[id].holders += 1;
        }
        Holding { unlabelled: 0, ..holding.clone() }
    }

    /// Adds unlabelled blocks, evicting as needed. The caller has checked that there are enough.
    #[inline]
    pub fn grow(&mut self, holding: &mut Holding, blocks: u32) {
        if blocks > self.counts.free {
            self.evict(blocks - self.counts.free);
        }
        self.counts.free -= blocks;
        holding.unlabelled += blocks;
    }

    /// Gives back unlabelled blocks, to keep no more than `blocks` in all.
    pub fn shrink_to(&mut self, holding: &mut Holding, blocks: u32) {
        let surplus = holding.blocks().saturating_sub(blocks).min(holding.unlabelled);
        holding.unlabelled -= surplus;
        self.counts.free += surplus;
    }

    /// Makes the first `blocks` blocks of a holding on `path` hittable, where they are not yet.
    pub fn label_prefix(&mut self, holding: &mut Holding, path: &TokenPath, blocks: u32) {
        for span in path.spans(holding.labelled, blocks, self.block_size) {
            self.label(holding, span);
        }
    }

    /// Labels the next unlabelled blocks of `holding` as `span`.
    pub fn label(&mut self, holding: &mut Holding, span: Span) {
        self.label_in(0, holding, span);
    }

    pub(super) fn label_in(&mut self, group: u8, holding: &mut Holding, span: Span) {
        holding.unlabelled -= span.blocks();
        holding.labelled += span.blocks();
        let mut new_blocks = 0;
        self.runs.gaps(group, span, |gap| {
            new_blocks += gap.blocks();
            self.counts.events.extend((group == 0).then_some(KvEvent::Stored(gap)));
        });
        let duplicated = new_blocks < span.blocks();
        // A longer run keeps its stamp, which is right only if these are the first copies.
        if let Some(hold) = holding.holds.last() {
            let run = &mut self.runs[hold.last_piece];
            let adjoins = run.span.strand == span.strand && run.span.end == span.start;
            if adjoins && run.holders == 1 && !duplicated {
                run.span.end = span.end;
                return;
            }
        }
        let last_piece = self.runs.insert(group, span, duplicated);
        // A tier labels several paths' blocks, in the order that they come.
        let later = holding.holds.iter().rev().take_while(|it| group > 0 && it.start > span.start);
        let position = holding.holds.len() - later.count();
        holding.holds.insert(position, Hold { last_piece, start: span.start });
    }

    pub(super) fn is_labelled(&self, holding: &Holding, block: u32) -> bool {
        holding
            .holds
            .iter()
            .any(|it| (it.start..self.runs[it.last_piece].span.end).contains(&block))
    }

    /// Releases what a holding has before block `end`, which is `blocks` in all.
    pub(super) fn release_below(&mut self, holding: &mut Holding, end: u32, blocks: u32) {
        let mut front = Holding::default();
        while let Some(hold) = holding.holds.first_mut().filter(|hold| hold.start < end) {
            let mut id = hold.last_piece;
            front.labelled += self.runs[id].span.end.min(end) - hold.start;
            if self.runs[id].span.end <= end {
                front.holds.push(holding.holds.remove(0));
                continue;
            }
            while self.runs[id].span.start >= end {
                id = self.runs[id].earlier_piece;
            }
            let last_piece = self.isolate(id, self.runs[id].span.start, end);
            front.holds.push(Hold { last_piece, start: std::mem::replace(&mut hold.start, end) });
        }
        front.unlabelled = blocks - front.labelled;
        holding.labelled -= front.labelled;
        holding.unlabelled -= front.unlabelled;
        self.release(front);
    }

    /// A group's labelled blocks: those that are held, and those that are not.
    pub(super) fn labelled_in(&self, group: u8) -> (u32, u32) {
        let blocks = |run: &Run| if run.group == group { run.span.blocks() } else { 0 };
        (self.runs.held().map(blocks).sum(), self.runs.lru().map(|id| blocks(&self.runs[id])).sum())
    }

    /// Drops a hold, last block first, so that a prefix outlives what follows it.
    pub fn release(&mut self, holding: Holding) {
        self.counts.free += holding.unlabelled;
        for id in self.pieces(&holding) {
            self.runs[id].holders -= 1;
            if self.runs[id].holders == 0 {
                self.counts.cached += self.runs[id].span.blocks();
                self.runs.push_youngest(id);
            }
        }
    }

    /// Visits the strands that would lose blocks if `blocks` more were taken.
    pub fn next_evicted(&self, blocks: u32, mut visit: impl FnMut(Strand)) {
        let mut short = blocks.saturating_sub(self.counts.free);
        for id in self.runs.lru() {
            if short == 0 {
                break;
            }
            if self.runs[id].group == 0 {
                visit(self.runs[id].span.strand);
            }
            short = short.saturating_sub(self.runs[id].span.blocks());
        }
    }

    /// The block map. `holdings` are all that there are, each with whether it is selected;
    /// `wanted` is what a selected request that holds nothing would hit.
    pub fn map<'a>(
        &self,
        holdings: impl Iterator<Item = (&'a Holding, bool)> + Clone,
        wanted: &[&Hit],
    ) -> Vec<BlockRun> {
        let selected = holdings.clone().filter(|&(_, selected)| selected);
        let lit: FxHashSet<RunId> = selected.flat_map(|(held, _)| self.pieces(held)).collect();
        let describe = |id: RunId, state| {
            let blocks = self.runs[id].span.blocks();
            let hit = wanted.iter().flat_map(|hit| &hit.pieces).filter(|piece| piece.0 == id);
            let hit: u32 = hit.map(|&(_, start, end)| end - start).sum();
            let selected = if lit.contains(&id) { blocks } else { hit };
            [(selected, true), (blocks - selected, false)].map(|(blocks, selected)| BlockRun {
                blocks,
                state,
                selected,
            })
        };
        let mut map = Vec::new();
        let mut seen = FxHashSet::default();
        for (holding, selected) in holdings {
            for id in self.pieces(holding).into_iter().rev().filter(|&id| seen.insert(id)) {
                map.extend(describe(id, BlockState::Active { holders: self.runs[id].holders }));
            }
            let state = BlockState::Active { holders: 1 };
            map.push(BlockRun { blocks: holding.unlabelled, state, selected });
        }
        map.push(BlockRun::unselected(self.counts.offloading, BlockState::Offloading));
        let lru: Vec<RunId> = self.runs.lru().collect();
        map.extend(lru.into_iter().rev().flat_map(|id| describe(id, BlockState::Cached)));
        map.push(BlockRun::unselected(self.counts.free, BlockState::Free));
        map.retain(|run| run.blocks > 0);
        map
    }

    /// Makes blocks `start..end` of a run a run of their own.
    fn isolate(&mut self, id: RunId, start: u32, end: u32) -> RunId {
        if self.runs[id].span.start < start {
            self.runs.split(id, start);
        }
        if end < self.runs[id].span.end { self.runs.split(id, end) } else { id }
    }

    /// The labelled blocks of a holding, as spans with their runs.
    pub(super) fn spans_of(&self, holding: &Holding) -> impl Iterator<Item = (Span, RunId)> {
        self.pieces(holding).into_iter().map(|id| (self.runs[id].span, id))
    }

    /// The cached runs with their groups, from the next to be evicted. Each loses its last block first.
    pub(super) fn cached_spans(&self) -> impl Iterator<Item = (Span, u8)> {
        self.runs.lru().map(|id| (self.runs[id].span, self.runs[id].group))
    }

    /// The runs of a holding, last first.
    fn pieces(&self, holding: &Holding) -> SmallVec<[RunId; 16]> {
        let mut pieces = SmallVec::new();
        for hold in holding.holds.iter().rev() {
            let mut id = hold.last_piece;
            pieces.push(id);
            while self.runs[id].span.start > hold.start {
                id = self.runs[id].earlier_piece;
                pieces.push(id);
            }
        }
        pieces
    }

    pub fn size_in_bytes(&self) -> usize {
        self.runs.size_in_bytes()
    }

    pub fn evict(&mut self, mut blocks: u32) {
        while blocks > 0 {
            let Some(id) = self.runs.lru().next() else { return };
            let run = self.runs[id];
            let taken = blocks.min(run.span.blocks());
            let gone = Span { start: run.span.end - taken, ..run.span };
            if taken == run.span.blocks() {
                self.runs.remove(id);
            } else {
                self.runs[id].span.end = gone.start;
            }
            if run.group == 0 && run.duplicated {
                self.runs.gaps(0, gone, |gap| self.counts.events.push(KvEvent::Removed(gap)));
            } else if run.group == 0 {
                announce_removal(&mut self.counts.events, gone);
            }
            blocks -= taken;
            self.counts.count_eviction(taken);
        }
    }
}

/// Successive evictions usually eat into the same run, so they make one event.
fn announce_removal(events: &mut Vec<KvEvent>, gone: Span) {
    match events.last_mut() {
        Some(KvEvent::Removed(last)) if last.strand == gone.strand && last.start == gone.end => {
            last.start = gone.start;
        }
        _ => events.push(KvEvent::Removed(gone)),
    }
}
