//! A cache group other than the lead: a sliding window, a Mamba state, or more full attention.
//!
//! In each group a request has a row of slots, one for every `block_size` positions. A slot holds
//! a block or is empty:
//!
//! ```text
//! full     [■][■][■][■][■][■]
//! window   [ ][ ][ ][■][■][■]     emptied from the front, as the window moves on
//! Mamba    [ ][ ][■][ ][ ][■]     a block is the state after its slot's last token
//! ```
//!
//! Windows and states are cached only just before a *mark*: the end of the prompt, or a junction,
//! where another request's prefix ended that could not be used for lack of them.

use std::ops::Range;

use smallvec::SmallVec;

use super::turns::Turns;
use crate::kv::{BlockPool, CacheLayout, Hit, Holding, Tokens};
use crate::scenario::CacheGroup;
use crate::workload::{Strand, TokenPath};

/// A block's identity.
pub type Label = (Strand, u32);

#[derive(Clone, Debug)]
pub struct Group {
    pub kind: CacheGroup,
    /// What the pool knows it by. The lead is 0.
    pub number: u8,
    turns: Turns,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub holding: Holding,
    pub slots: u32,
    /// The slots that hold a block, in order.
    filled: SmallVec<[Range<u32>; 2]>,
    /// The slots before this one have had their chance of a label.
    considered: u32,
    /// The slots that it hit, and the last one that it labelled.
    hit: u32,
    tip: Option<u32>,
    junction: Option<u32>,
    checkpoint: Option<u32>,
}

/// A request's growth from position `from` to `to`, with room up to `end`.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    pub from: u32,
    pub to: u32,
    pub end: u32,
    /// Where its prefill ends.
    pub prefill_end: u32,
    /// The KV comes from elsewhere, so only what the next token needs of it is kept.
    pub is_received: bool,
}

impl Growth {
    /// Whether the pass saves a state from its middle, at the last block boundary.
    fn has_checkpoint(&self, block_size: u32) -> bool {
        let Self { from, to, prefill_end, is_received, .. } = *self;
        !is_received
            && from.is_multiple_of(block_size)
            && to > from + block_size
            && (from + 1..=to).contains(&prefill_end)
    }
}

impl Row {
    pub fn after_hit(holding: Holding, slots: u32, junction: Option<u32>) -> Self {
        let filled = Some(slots - holding.blocks()..slots).filter(|held| !held.is_empty());
        let filled = filled.into_iter().collect();
        Self { holding, slots, filled, considered: slots, hit: slots, junction, ..Self::default() }
    }

    pub fn filled(&self) -> impl Iterator<Item = u32> {
        self.filled.iter().cloned().flatten()
    }

    pub fn junction(&self) -> Option<u32> {
        self.junction
    }
}

pub fn label_of(path: &TokenPath, slot: u32, block_size: u32) -> Label {
    (path.strand_at((slot + 1) * block_size - 1), slot)
}

impl Group {
    pub fn new(kind: CacheGroup, number: u8) -> Self {
        Self { kind, number, turns: Turns::default() }
    }

    /// The most blocks, up to `limit`, after which this group has all that it needs to go on.
    pub fn longest_hit(
        &self,
        pool: &BlockPool,
        layout: &CacheLayout,
        path: &TokenPath,
        limit: u32,
    ) -> u32 {
        let (reach, mut start, mut longest) = (layout.reach(self.kind), 0, 0);
        let mut close = |cached: Range<u32>| {
            if cached.start == 0 || cached.end - cached.start >= reach {
                longest = cached.end;
            }
        };
        for span in path.spans(0, limit, layout.block_size) {
            pool.missing_in(self.number, span, |gap| {
                close(std::mem::replace(&mut start, gap.end)..gap.start);
            });
        }
        close(start..limit);
        longest
    }

    /// What a hit of `blocks` holds.
    pub fn hit(
        &self,
        pool: &BlockPool,
        layout: &CacheLayout,
        path: &TokenPath,
        blocks: u32,
    ) -> Hit {
        pool.look_up_in(self.number, path, blocks.saturating_sub(layout.reach(self.kind)), blocks)
    }

    /// The slots that take a block when a row of `slots` grows.
    #[inline]
    pub fn new_slots(&self, layout: &CacheLayout, slots: u32, growth: &Growth) -> Range<u32> {
        let position = if self.kind == CacheGroup::Mamba { growth.to } else { growth.end };
        if position <= slots * layout.block_size {
            return slots..slots;
        }
        let end = layout.blocks_for(position);
        let first = match self.kind {
            CacheGroup::SlidingWindow { window } if growth.is_received => {
                growth.to.saturating_sub(window) / layout.block_size
            }
            CacheGroup::Mamba if !layout.prefix_caching => return slots..1,
            CacheGroup::Mamba => end - 1 - u32::from(growth.has_checkpoint(layout.block_size)),
            _ => 0,
        };
        first.max(slots)..end
    }

    pub fn grow(&self, pool: &mut BlockPool, layout: &CacheLayout, row: &mut Row, growth: &Growth) {
        let new = self.new_slots(layout, row.slots, growth);
        if new.is_empty() {
            return;
        }
        pool.grow(&mut row.holding, new.len() as u32);
        if self.kind == CacheGroup::Mamba && new.len() > 1 {
            row.checkpoint = Some(new.start);
        }
        row.slots = new.end;
        match row.filled.last_mut() {
            Some(last) if last.end == new.start => last.end = new.end,
            _ => row.filled.push(new),
        }
    }

    /// Labels what lies before a mark, among the slots of the first `known` tokens. Tells `labelled`
    /// of each stretch.
    pub fn label(
        &self,
        (pool, layout): (&mut BlockPool, &CacheLayout),
        row: &mut Row,
        (path, prompt, known): (&TokenPath, u32, u32),
        mut labelled: impl FnMut(Range<u32>),
    ) {
        let size = layout.block_size;
        if known < (row.considered + 1) * size {
            return;
        }
        let due = std::mem::replace(&mut row.considered, known / size)..known / size;
        let whole_prompt =
            Some(prompt / size).filter(|&mark| row.checkpoint.map(|at| at + 1) != Some(mark));
        let mut marks = match self.kind {
            CacheGroup::Full => [None, None, Some(due.end)],
            _ => [Some((prompt - 1) / size), whole_prompt, row.junction],
        };
        marks.sort_unstable();
        let mut next = due.start;
        for mark in marks.into_iter().flatten() {
            let wanted = mark.saturating_sub(layout.reach(self.kind)).max(next)..mark.min(due.end);
            next = next.max(wanted.end);
            for filled in &row.filled {
                let slots = wanted.start.max(filled.start)..wanted.end.min(filled.end);
                for span in path.spans(slots.start, slots.end, size) {
                    pool.label_in(self.number, &mut row.holding, span);
                    row.tip = row.tip.max(Some(span.end - 1));
                    labelled(span.start..span.end);
                }
            }
        }
    }

    /// Releases the blocks that a request with `settled` tokens has left behind.
    #[inline]
    pub fn trim(
        &self,
        pool: &mut BlockPool,
        layout: &CacheLayout,
        row: &mut Row,
        (prompt, settled): (u32, u32),
    ) {
        let size = layout.block_size;
        let first_kept = match self.kind {
            CacheGroup::SlidingWindow { window } => (settled + 1).saturating_sub(window) / size,
            // Past the prompt, the last whole state is kept, to resume from.
            CacheGroup::Mamba if layout.prefix_caching && settled / size > prompt / size => {
                settled / size - 1
            }
            CacheGroup::Mamba if layout.prefix_caching => settled.saturating_sub(1) / size,
            _ => 0,
        };
        let mut blocks = 0;
        row.filled.retain(|filled| {
            let start = first_kept.clamp(filled.start, filled.end);
            blocks += start - std::mem::replace(&mut filled.start, start);
            filled.start < filled.end
        });
        if blocks > 0 {
            pool.release_below(&mut row.holding, first_kept, blocks);
        }
    }

    /// The positions, modulo the block size, at which [`Self::trim`] may find something.
    pub fn trim_positions(&self, block_size: u32) -> impl Iterator<Item = u32> {
        let positions = match self.kind {
            CacheGroup::Full => [None, None],
            CacheGroup::SlidingWindow { window } => [Some((window - 1) % block_size), None],
            CacheGroup::Mamba => [Some(0), Some(1 % block_size)],
        };
        positions.into_iter().flatten()
    }

    pub fn release(
        &mut self,
        (pool, layout): (&mut BlockPool, &CacheLayout),
        mut row: Row,
        tokens: &Tokens,
        finished: bool,
    ) {
        let (size, path) = (layout.block_size, &tokens.path);
        if self.kind == CacheGroup::Mamba && layout.prefix_caching {
            // The last whole state of the output, for a return after a preemption or a next turn.
            let resume =
                (tokens.settled() / size).checked_sub(1).filter(|&at| at >= tokens.prompt / size);
            let is_held = |at: &u32| row.filled.iter().any(|filled| filled.contains(at));
            if let Some(at) =
                resume.filter(is_held).filter(|&at| !pool.is_labelled(&row.holding, at))
            {
                path.spans(at, at + 1, size)
                    .for_each(|span| pool.label_in(self.number, &mut row.holding, span));
                row.tip = row.tip.max(Some(at));
            }
            if finished {
                let before = |mark: u32| Some(label_of(path, mark.checked_sub(1)?, size));
                let tip = row.tip.map(|at| label_of(path, at, size));
                self.turns.finish(
                    (pool, self.number),
                    before(row.hit),
                    tip,
                    row.junction.and_then(before),
                );
            }
        }
        pool.release(row.holding);
    }

    pub fn size_in_bytes(&self) -> usize {
        size_of::<Self>() + self.turns.size_in_bytes()
    }
}
