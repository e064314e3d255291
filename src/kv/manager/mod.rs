//! vLLM's KV cache manager: which blocks of the pool a request looks up, takes and gives back, in
//! each cache group.
//!
//! The *lead* is the first group of full attention, and a plain model's only one. Its prompt blocks
//! can be hit as soon as they are scheduled. Its output blocks are labelled only on release: until
//! then nobody could ask for them.

mod group;
mod turns;

use std::sync::Arc;

pub(super) use group::Row;
use group::{Group, Growth, Label, label_of};
use smallvec::SmallVec;

use super::listing::{BlockName, Held};
use super::tokens::growth;
use super::{BlockCounts, BlockPool, CacheLayout, GroupBlocks, Hit, KvCache, Picture, Tokens};
use crate::scenario::CacheGroup;

#[derive(Clone, Debug)]
pub struct KvCacheManager {
    pub pool: BlockPool,
    pub layout: Arc<CacheLayout>,
    /// The lead's place among the groups, and the rest of them.
    lead: Option<usize>,
    others: Vec<Group>,
    /// The states that the pass being formed will compute.
    new_states: Vec<Label>,
}

/// What a lookup found. It is valid until the pool next changes.
#[derive(Debug, Default)]
pub struct PrefixHit {
    pub blocks: u32,
    /// The blocks that it would hold, in all groups, and that nobody holds now.
    pub unheld: u32,
    lead: Hit,
    /// Empty if their part is to come from elsewhere.
    others: Vec<Hit>,
    /// The lead's own hit, if that is longer: another request had this prefix.
    pub junction: Option<u32>,
}

impl PrefixHit {
    /// The blocks that it would hold, and that others hold already.
    pub fn shared(&self) -> u32 {
        self.lead.blocks + self.others.iter().map(|hit| hit.blocks).sum::<u32>() - self.unheld
    }
}

impl KvCacheManager {
    pub fn new(layout: Arc<CacheLayout>) -> Self {
        let (pool, lead) = (BlockPool::new(layout.num_blocks, layout.block_size), layout.lead());
        let others = layout.groups.iter().enumerate().filter(|&(index, _)| Some(index) != lead);
        let others = others.zip(1..).map(|((_, &kind), number)| Group::new(kind, number)).collect();
        Self { pool, layout, lead, others, new_states: Vec::new() }
    }

    #[inline]
    pub fn is_hybrid(&self) -> bool {
        !self.others.is_empty()
    }

    #[inline]
    pub fn begin_pass(&mut self) {
        self.new_states.clear();
    }

    /// The longest prefix, among the first `most` tokens, from which every group can go on.
    pub fn look_up(&self, tokens: &Tokens, most: u32) -> PrefixHit {
        let lead = self.look_up_lead(tokens, most);
        if !self.is_hybrid() || !self.layout.prefix_caching {
            return lead;
        }
        let (pool, layout, path) = (&self.pool, &*self.layout, &tokens.path);
        let mut blocks = if self.lead.is_some() { lead.blocks } else { most / layout.block_size };
        loop {
            let lower = |limit, group: &Group| group.longest_hit(pool, layout, path, limit);
            let agreed = self.others.iter().fold(blocks, lower);
            if std::mem::replace(&mut blocks, agreed) == agreed || self.others.len() == 1 {
                break;
            }
        }
        let junction = Some(lead.blocks).filter(|&full| full > blocks);
        let lead = if junction.is_some() { pool.look_up(path, 0, blocks) } else { lead.lead };
        let others: Vec<_> =
            self.others.iter().map(|it| it.hit(pool, layout, path, blocks)).collect();
        let unheld = lead.unheld + others.iter().map(|hit| hit.unheld).sum::<u32>();
        PrefixHit { blocks, unheld, lead, others, junction }
    }

    /// The same in the lead alone, for a request that will be sent the rest of its KV.
    pub fn look_up_lead(&self, tokens: &Tokens, most: u32) -> PrefixHit {
        let is_cached = self.layout.prefix_caching && self.lead.is_some();
        let limit = if is_cached { most / self.layout.block_size } else { 0 };
        let lead = self.pool.look_up(&tokens.path, 0, limit);
        PrefixHit { blocks: lead.blocks, unheld: lead.unheld, lead, ..PrefixHit::default() }
    }

    /// Whether a lookup could reach its block `slot`, and the lead has it.
    pub fn has_block(&self, tokens: &Tokens, slot: u32) -> bool {
        let label = label_of(&tokens.path, slot, self.layout.block_size);
        let group = u8::from(self.lead.is_none());
        slot < (tokens.length - 1) / self.layout.block_size
            && self.pool.find(group, label).is_some()
    }

    /// Whether it would go on from a state that the pass being formed has yet to compute.
    pub fn hits_new_state(&self, tokens: &Tokens, hit: &PrefixHit) -> bool {
        let state = || label_of(&tokens.path, hit.blocks - 1, self.layout.block_size);
        hit.blocks > 0 && !self.new_states.is_empty() && self.new_states.contains(&state())
    }

    pub fn hold(&mut self, tokens: &mut Tokens, hit: &PrefixHit) {
        tokens.table.lead = self.pool.hold(&hit.lead);
        if self.is_hybrid() {
            let mut held = hit.others.iter().map(|it| self.pool.hold(it));
            let row = |_| {
                held.next()
                    .map(|it| Row::after_hit(it, hit.blocks, hit.junction))
                    .unwrap_or_default()
            };
            tokens.table.rows = self.others.iter().map(row).collect();
        }
    }

    /// The blocks that it would take to compute `count` more tokens, with room up to position `end`.
    /// A `count` of 0 means that the KV is sent to it.
    #[inline(always)]
    pub fn growth(&self, tokens: &Tokens, count: u32, end: u32) -> u32 {
        let lead = self.lead_growth(tokens.table.lead.blocks(), end);
        if !self.is_hybrid() {
            return lead;
        }
        let growth = Growth::of(tokens, tokens.computed, count, end);
        let new =
            |(group, row): (&Group, &Row)| group.new_slots(&self.layout, row.slots, &growth).len();
        lead + self.others.iter().zip(&tokens.table.rows).map(new).sum::<usize>() as u32
    }

    /// The same for one that has yet to hold its hit, and would compute from position `from`.
    pub fn growth_after(
        &self,
        tokens: &Tokens,
        hit: &PrefixHit,
        (from, count): (u32, u32),
        end: u32,
    ) -> u32 {
        let growth = Growth::of(tokens, from, count, end);
        let new = |group: &Group| group.new_slots(&self.layout, hit.blocks, &growth).len() as u32;
        self.lead_growth(hit.blocks, end) + self.others.iter().map(new).sum::<u32>()
    }

    /// What vLLM wants free to admit a whole prompt, besides its hit.
    pub fn whole_prompt(&self, tokens: &Tokens, hit: &PrefixHit) -> u32 {
        let (from, length) = (hit.blocks * self.layout.block_size, tokens.length);
        let growth = Growth::of(tokens, from, length - from, length);
        let blocks = |group: &Group| match group.kind {
            CacheGroup::Mamba => group.new_slots(&self.layout, hit.blocks, &growth).len() as u32,
            kind => self.layout.group_peak(kind, length).saturating_sub(hit.blocks),
        };
        let all =
            self.lead_growth(hit.blocks, length) + self.others.iter().map(blocks).sum::<u32>();
        all.min(self.layout.num_blocks - hit.unheld)
    }

    /// The most blocks that it will hold at once, on its way to `length` tokens.
    pub fn peak(&self, length: u32) -> u32 {
        self.layout.peak(length).min(self.layout.num_blocks.into()) as u32
    }

    /// Takes the blocks of [`Self::growth`]. There must be enough.
    #[inline(always)]
    pub fn allocate(&mut self, tokens: &mut Tokens, count: u32, end: u32) {
        let blocks = self.lead_growth(tokens.table.lead.blocks(), end);
        if blocks > 0 {
            self.pool.grow(&mut tokens.table.lead, blocks);
        }
        tokens.table.known = (tokens.computed + count).min(self.most_labelled(tokens));
        if self.is_hybrid() {
            self.allocate_rows(tokens, count, end);
        }
        if count > 0 && tokens.computed < tokens.prompt {
            self.commit(tokens, tokens.table.known);
        }
    }

    /// [`Self::allocate`] for one output token of a plain model, if that takes no new block.
    #[inline(always)]
    pub fn try_to_append(tokens: &mut Tokens, block_size: u32) -> bool {
        let room = tokens.prompt..tokens.table.lead.blocks() * block_size;
        let fits = room.contains(&tokens.computed);
        if fits {
            tokens.table.known = (tokens.computed + 1).min(tokens.length);
        }
        fits
    }

    /// Releases the blocks that its windows and states have left behind.
    #[inline]
    pub fn trim(&mut self, tokens: &mut Tokens) {
        let position = (tokens.prompt, tokens.settled());
        for (group, row) in self.others.iter().zip(&mut tokens.table.rows) {
            group.trim(&mut self.pool, &self.layout, row, position);
        }
    }

    /// For a sequence that only decodes: within how many passes it next takes or releases a block,
    /// for each reason. Each recurs after a block's worth of passes.
    pub fn passes_to_changes(&self, tokens: &Tokens, settled: u32) -> SmallVec<[u32; 4]> {
        let size = self.layout.block_size;
        let until = |position: u32, now: u32| (position + size - now % size) % size;
        let mut passes: SmallVec<_> = [until(0, tokens.computed)].into_iter().collect();
        for position in self.others.iter().flat_map(|group| group.trim_positions(size)) {
            let next = until(position, settled);
            if !passes.contains(&next) {
                passes.push(next);
            }
        }
        passes
    }

    /// The junction of a running request, in blocks.
    pub fn junction(tokens: &Tokens) -> Option<u32> {
        tokens.table.rows.first()?.junction()
    }

    #[inline(always)]
    fn lead_growth(&self, held: u32, end: u32) -> u32 {
        if self.lead.is_some() { growth(held, end, self.pool.block_size) } else { 0 }
    }

    /// A drafter's KV for a position depends on the next token, so it must be known too.
    #[inline(always)]
    fn most_labelled(&self, tokens: &Tokens) -> u32 {
        tokens.length - u32::from(self.layout.lookahead > 0)
    }

    fn allocate_rows(&mut self, tokens: &mut Tokens, count: u32, end: u32) {
        let (growth, layout) = (Growth::of(tokens, tokens.computed, count, end), &*self.layout);
        let Tokens { path, prompt, table, .. } = tokens;
        for (group, row) in self.others.iter().zip(&mut table.rows) {
            group.grow(&mut self.pool, layout, row, &growth);
        }
        if count == 0 || !layout.prefix_caching {
            return;
        }
        for (group, row) in self.others.iter().zip(&mut table.rows) {
            group.label((&mut self.pool, layout), row, (path, *prompt, table.known), |slots| {
                if group.kind == CacheGroup::Mamba {
                    self.new_states.extend(slots.map(|at| label_of(path, at, layout.block_size)));
                }
            });
        }
    }

    fn label_lead(&mut self, tokens: &mut Tokens, end: u32) {
        if self.layout.prefix_caching && self.lead.is_some() {
            self.pool.label_prefix(
                &mut tokens.table.lead,
                &tokens.path,
                end / self.pool.block_size,
            );
        }
    }

    /// What the pool knows each group by, in the model's order.
    fn numbers(&self) -> impl Iterator<Item = usize> + use<> {
        let lead = self.lead.unwrap_or(usize::MAX);
        (0..self.layout.groups.len())
            .map(move |at| if at == lead { 0 } else { at + usize::from(at < lead) })
    }
}

impl Growth {
    #[inline]
    fn of(tokens: &Tokens, from: u32, count: u32, end: u32) -> Self {
        let to = if count == 0 { end.min(tokens.length) } else { from + count };
        Self { from, to, end, prefill_end: tokens.prefill_end(), is_received: count == 0 }
    }
}

impl KvCache for KvCacheManager {
    #[inline]
    fn counts(&self) -> &BlockCounts {
        &self.pool.counts
    }

    fn counts_mut(&mut self) -> &mut BlockCounts {
        &mut self.pool.counts
    }

    fn evict(&mut self, blocks: u32) {
        self.pool.evict(blocks);
    }

    fn commit(&mut self, tokens: &mut Tokens, end: u32) {
        self.label_lead(tokens, end.min(tokens.prompt).min(self.most_labelled(tokens)));
    }

    fn shrink(&mut self, tokens: &mut Tokens) {
        self.pool.shrink_to(&mut tokens.table.lead, self.layout.blocks_for(tokens.computed));
    }

    fn release(&mut self, tokens: &mut Tokens, finished: bool) {
        let settled = tokens.settled().min(self.most_labelled(tokens));
        self.label_lead(tokens, tokens.table.known.max(settled));
        let mut table = std::mem::take(&mut tokens.table);
        for number in self.numbers() {
            match number.checked_sub(1).map(|at| (&mut self.others[at], table.rows.get_mut(at))) {
                None => self.pool.release(std::mem::take(&mut table.lead)),
                Some((group, Some(row))) => {
                    group.release(
                        (&mut self.pool, &self.layout),
                        std::mem::take(row),
                        tokens,
                        finished,
                    );
                }
                Some((_, None)) => {}
            }
        }
    }

    fn held_by(&self, tokens: &Tokens) -> Vec<Held> {
        let (table, mut held) = (&tokens.table, Vec::new());
        for (group, number) in (0..).zip(self.numbers()) {
            let (holding, slots): (_, Vec<_>) = match number.checked_sub(1) {
                None => (&table.lead, (0..table.lead.blocks()).collect()),
                Some(row) if let Some(row) = table.rows.get(row) => {
                    (&row.holding, row.filled().collect())
                }
                Some(_) => continue,
            };
            let spans: Vec<_> = self.pool.spans_of(holding).collect();
            held.extend(slots.into_iter().map(|slot| {
                let run = spans.iter().find(|(span, _)| (span.start..span.end).contains(&slot));
                (BlockName::at(tokens, group, slot, self.layout.block_size), run.map(|&(_, id)| id))
            }));
        }
        held
    }

    fn eviction_order(&self) -> Vec<BlockName> {
        let group = |number: u8| {
            self.numbers().position(|it| it == usize::from(number)).unwrap_or(0) as u32
        };
        let runs = self.pool.cached_spans();
        runs.flat_map(|(span, number)| BlockName::all_of(span, group(number)).rev()).collect()
    }

    fn picture(&self, all: &[(&Tokens, bool)]) -> Picture {
        let waiting = all.iter().find(|&&(tokens, selected)| selected && tokens.blocks() == 0);
        let wanted = waiting.map(|(tokens, _)| self.look_up(tokens, tokens.length - 1));
        let wanted: Vec<_> =
            wanted.iter().flat_map(|it| it.others.iter().chain([&it.lead])).collect();
        let holdings = all.iter().flat_map(|&(tokens, selected)| {
            tokens.table.holdings().map(move |holding| (holding, selected))
        });
        let group = |(&kind, number): (&CacheGroup, usize)| {
            let (labelled, cached) = self.pool.labelled_in(number as u8);
            let rows = all.iter().filter_map(|(tokens, _)| tokens.table.holdings().nth(number));
            GroupBlocks {
                kind,
                held: labelled + rows.map(|it| it.unlabelled()).sum::<u32>(),
                cached,
            }
        };
        let groups = self.layout.groups.iter().zip(self.numbers()).filter(|_| self.is_hybrid());
        Picture {
            blocks: self.pool.map(holdings, &wanted),
            tree: Vec::new(),
            groups: groups.map(group).collect(),
        }
    }

    fn size_in_bytes(&self) -> usize {
        self.pool.size_in_bytes() + self.others.iter().map(Group::size_in_bytes).sum::<usize>()
    }
}
