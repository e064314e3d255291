//! SGLang's prefix cache: a radix tree whose nodes are runs of full pages.
//!
//! A request locks a path from the root and owns its other pages privately. Eviction takes the
//! least recent unlocked leaf, whole. Nodes split, and never merge as far as eviction can tell.

mod chains;
mod view;

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::listing::{BlockName, Held};
use super::tokens::growth;
use super::{BlockCounts, CacheLayout, KvCache, KvEvent, Picture, Tokens};
use crate::workload::{Strand, TokenPath};

type NodeId = u32;
const ROOT: NodeId = 0;

#[derive(Clone, Debug)]
struct Node {
    /// Any path that runs through it. The root and vacant nodes have none.
    path: Option<TokenPath>,
    start: u32,
    end: u32,
    parent: NodeId,
    children: u32,
    locks: u32,
    recency: u64,
}

#[derive(Clone, Debug)]
pub struct RadixCache {
    page_size: u32,
    layout: Arc<CacheLayout>,
    pub counts: BlockCounts,
    nodes: Vec<Node>,
    vacant: Vec<NodeId>,
    /// A page's name covers its whole prefix, so one map finds any node's children.
    by_first_page: FxHashMap<(Strand, u32), NodeId>,
    /// Unlocked leaves, least recent first.
    leaves: BTreeSet<(u64, NodeId)>,
    /// The first page of each node that was joined to its parent, and the depth where that starts.
    seams: BTreeSet<(Strand, u32)>,
    join_depth: u32,
    clock: u64,
}

/// One request's pages: a locked path, then private ones.
#[derive(Clone, Debug, Default)]
pub struct Lease {
    node: NodeId,
    locked: u32,
    private: u32,
    /// A hybrid model's other groups: their pages, and the length that those are for.
    beside: (u32, u32),
}

impl Lease {
    fn pages(&self) -> u32 {
        self.locked + self.private
    }

    pub(super) fn all_pages(&self) -> u32 {
        self.pages() + self.beside.0
    }
}

impl RadixCache {
    pub fn new(layout: Arc<CacheLayout>) -> Self {
        let root =
            Node { path: None, start: 0, end: 0, parent: ROOT, children: 0, locks: 0, recency: 0 };
        Self {
            page_size: layout.block_size,
            counts: BlockCounts::new(layout.num_blocks),
            layout,
            nodes: vec![root],
            vacant: Vec::new(),
            by_first_page: FxHashMap::default(),
            leaves: BTreeSet::new(),
            seams: BTreeSet::new(),
            join_depth: chains::JOIN_DEPTH,
            clock: 0,
        }
    }

    /// Matches a whole sequence, which makes its pages the most recent. Returns the tokens found.
    pub fn touch(&mut self, tokens: &Tokens) -> u32 {
        let node = self.descend(&tokens.path, tokens.length / self.page_size);
        self.node(node).end * self.page_size
    }

    /// Matches the pages among its first `most` tokens and locks them. Returns the tokens found.
    pub fn lease(&mut self, tokens: &mut Tokens, most: u32) -> u32 {
        let pages = if self.layout.prefix_caching { most / self.page_size } else { 0 };
        let node = self.descend(&tokens.path, pages);
        self.lock(node);
        tokens.table.lease = Lease { node, locked: self.node(node).end, ..Lease::default() };
        self.node(node).end * self.page_size
    }

    /// The pages that it lacks to reach position `end`.
    #[inline]
    pub fn growth(&self, tokens: &Tokens, end: u32) -> u32 {
        growth(tokens.table.lease.pages(), end, self.page_size)
    }

    /// Adds private pages up to position `end`. The caller has made room.
    #[inline]
    pub fn allocate(&mut self, tokens: &mut Tokens, end: u32) {
        let pages = self.growth(tokens, end);
        self.counts.free -= pages;
        tokens.table.lease.private += pages;
    }

    /// The pages that it has yet to take for a hybrid model's other groups, if it ends at `length`.
    pub fn lacks_beside(&self, tokens: &Tokens, length: u32) -> u32 {
        self.layout.pages_beside(length).sum::<u32>() - tokens.table.lease.beside.0
    }

    /// Takes those. The caller has made room.
    pub fn allocate_beside(&mut self, tokens: &mut Tokens, length: u32) {
        let pages = self.lacks_beside(tokens, length);
        self.counts.free -= pages;
        tokens.table.lease.beside = (tokens.table.lease.beside.0 + pages, length);
    }

    /// The tokens that it would give back if nobody were left but those whose nodes are `seen`.
    pub fn own_tokens(&self, tokens: &Tokens, seen: &mut FxHashSet<u32>) -> u32 {
        let mut id = tokens.table.lease.node;
        while id != ROOT && seen.insert(id) {
            id = self.node(id).parent;
        }
        tokens.length - self.node(id).end * self.page_size
    }

    /// Moves the first `pages` pages of a lease into the tree, with a node boundary after
    /// `prompt_pages`. Private copies of pages that the tree has already are freed.
    fn store(&mut self, lease: &mut Lease, path: &TokenPath, pages: u32, prompt_pages: u32) {
        let pages = pages.max(lease.locked);
        let mut node = self.descend(path, pages);
        let found = self.node(node).end;
        self.counts.free += found - lease.locked;
        if found < pages {
            node = self.hang(node, path, pages);
        }
        self.lock(node);
        self.unlock(lease.node);
        *lease = Lease { node, locked: pages, private: lease.pages() - pages, ..*lease };
        while node != ROOT && self.node(node).start >= prompt_pages {
            node = self.node(node).parent;
        }
        if self.node(node).end > prompt_pages {
            self.split(node, prompt_pages);
        }
    }

    /// Follows `path` for up to `pages`, splitting the node where the match ends.
    fn descend(&mut self, path: &TokenPath, pages: u32) -> NodeId {
        self.clock += 1;
        let now = self.clock;
        let (mut at, mut depth) = (ROOT, 0);
        while let Some((child, reach)) = self.next_on(path, self.node(at).end, pages) {
            let child = self.part_reached(child, reach);
            self.update(child, |node| node.recency = now);
            if reach < self.node(child).end {
                return self.split(child, reach);
            }
            depth += u32::from(depth <= self.join_depth || !self.try_to_join(at, child));
            at = child;
        }
        at
    }

    /// The node that starts with page `page` of `path`, and the page where the two part.
    fn next_on(&self, path: &TokenPath, page: u32, pages: u32) -> Option<(NodeId, u32)> {
        if page >= pages {
            return None;
        }
        let id = *self.by_first_page.get(&self.page_name(path, page))?;
        let node = self.node(id);
        let common = node.path.as_ref()?.common_tokens(path) / self.page_size;
        Some((id, common.min(node.end).min(pages).max(page + 1)))
    }

    /// Cuts a node before page `at`. The tail keeps the id, so leases stay valid; returns the head.
    fn split(&mut self, tail: NodeId, at: u32) -> NodeId {
        let head = self.add(Node { end: at, children: 1, ..self.node(tail).clone() });
        let node = self.node_mut(tail);
        (node.start, node.parent) = (at, head);
        self.name(tail);
        self.open_seam(tail);
        head
    }

    /// Hangs a new unlocked leaf, which ends at page `end`, under `parent`.
    fn hang(&mut self, parent: NodeId, path: &TokenPath, end: u32) -> NodeId {
        self.clock += 1;
        let (start, recency) = (self.node(parent).end, self.clock);
        self.update(parent, |node| node.children += 1);
        self.counts.events.extend(path.spans(start, end, self.page_size).map(KvEvent::Stored));
        self.counts.cached += end - start;
        let path = Some(path.clone());
        self.add(Node { path, start, end, parent, children: 0, locks: 0, recency })
    }

    fn lock(&mut self, mut id: NodeId) {
        while id != ROOT {
            let Node { start, end, parent, locks, .. } = *self.node(id);
            if locks == 0 {
                self.counts.cached -= end - start;
            }
            self.update(id, |node| node.locks += 1);
            id = parent;
        }
    }

    fn unlock(&mut self, mut id: NodeId) {
        while id != ROOT {
            let Node { start, end, parent, locks, .. } = *self.node(id);
            if locks == 1 {
                self.counts.cached += end - start;
            }
            self.update(id, |node| node.locks -= 1);
            id = parent;
        }
    }

    /// Changes a node, keeping `leaves` in step.
    fn update(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) {
        let is_evictable_leaf = |node: &Node| id != ROOT && node.children == 0 && node.locks == 0;
        let node = &mut self.nodes[id as usize];
        if is_evictable_leaf(node) {
            self.leaves.remove(&(node.recency, id));
        }
        change(node);
        if is_evictable_leaf(node) {
            self.leaves.insert((node.recency, id));
        }
    }

    fn add(&mut self, node: Node) -> NodeId {
        let id = self.vacant.pop().unwrap_or(self.nodes.len() as NodeId);
        match self.nodes.get_mut(id as usize) {
            Some(slot) => *slot = node,
            None => self.nodes.push(node),
        }
        self.name(id);
        id
    }

    fn name(&mut self, id: NodeId) {
        let node = self.node(id);
        if let Some(name) = node.path.as_ref().map(|path| self.page_name(path, node.start)) {
            self.by_first_page.insert(name, id);
        }
    }

    fn page_name(&self, path: &TokenPath, page: u32) -> (Strand, u32) {
        (path.strand_at((page + 1) * self.page_size - 1), page)
    }

    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }
}

impl KvCache for RadixCache {
    fn counts(&self) -> &BlockCounts {
        &self.counts
    }

    fn counts_mut(&mut self) -> &mut BlockCounts {
        &mut self.counts
    }

    fn commit(&mut self, tokens: &mut Tokens, end: u32) {
        if self.layout.prefix_caching {
            let (pages, prompt_pages) = (end / self.page_size, tokens.prompt / self.page_size);
            self.store(&mut tokens.table.lease, &tokens.path, pages, prompt_pages);
        }
    }

    fn shrink(&mut self, tokens: &mut Tokens) {
        let (lease, wanted) = (&mut tokens.table.lease, tokens.computed.div_ceil(self.page_size));
        let surplus = lease.pages().saturating_sub(wanted).min(lease.private);
        lease.private -= surplus;
        self.counts.free += surplus;
    }

    fn release(&mut self, tokens: &mut Tokens, finished: bool) {
        if finished {
            self.commit(tokens, tokens.computed);
        }
        let lease = std::mem::take(&mut tokens.table.lease);
        self.counts.free += lease.private + lease.beside.0;
        self.unlock(lease.node);
    }

    fn held_by(&self, tokens: &Tokens) -> Vec<Held> {
        let (lease, lead) = (&tokens.table.lease, self.layout.lead().unwrap_or(0) as u32);
        let name = |group, index| BlockName::at(tokens, group, index, self.layout.block_size);
        // The tree has one copy of each page.
        let in_tree = |index| (name(lead, index), (index < lease.locked).then_some(ROOT));
        let mut held: Vec<_> = (0..lease.pages()).map(in_tree).collect();
        for (group, pages) in
            (0..).zip(self.layout.pages_beside(lease.beside.1)).filter(|_| lease.beside.0 > 0)
        {
            let first = lease.pages().saturating_sub(pages);
            held.extend((first..first + pages).map(|index| (name(group, index), None)));
        }
        held
    }

    fn eviction_order(&self) -> Vec<BlockName> {
        let (mut emptied, lead) = (self.clone(), self.layout.lead().unwrap_or(0) as u32);
        emptied.counts.events.clear();
        emptied.evict(u32::MAX);
        emptied
            .counts
            .events
            .iter()
            .flat_map(|it| BlockName::all_of(it.span(), lead).rev())
            .collect()
    }

    fn picture(&self, all: &[(&Tokens, bool)]) -> Picture {
        let selected = all.iter().find(|&&(_, selected)| selected);
        let lit = selected.map(|(tokens, _)| self.matched(tokens)).unwrap_or_default();
        Picture { blocks: self.map(all, &lit), tree: self.tree(&lit), groups: self.groups(all) }
    }

    fn size_in_bytes(&self) -> usize {
        self.nodes.len() * (size_of::<Node>() + 48) + self.seams.len() * 32
    }

    fn evict(&mut self, mut pages: u32) {
        while pages > 0
            && let Some((_, id)) = self.leaves.pop_first()
        {
            self.part_last(id);
            let Node { start, end, parent, .. } = *self.node(id);
            if let Some(path) = self.node_mut(id).path.take() {
                self.by_first_page.remove(&self.page_name(&path, start));
                let announced = self.counts.events.len();
                self.counts
                    .events
                    .extend(path.spans(start, end, self.page_size).map(KvEvent::Removed));
                self.counts.events[announced..].reverse();
            }
            self.vacant.push(id);
            pages = pages.saturating_sub(end - start);
            self.counts.count_eviction(end - start);
            self.update(parent, |node| node.children -= 1);
        }
    }
}
