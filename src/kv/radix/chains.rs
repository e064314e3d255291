//! Keeps a long conversation from making the tree deep, so that a turn costs the same however many
//! came before.
//!
//! Each turn hangs nodes on the last, and every match, lock and unlock walks them all. So deep in
//! the tree, a node and its only child are joined once they are alike in locks and recency. A
//! *seam* notes where, and they part there again when a match or an eviction would tell them apart.

use super::{NodeId, RadixCache};
use crate::workload::Span;

/// Nodes up to this depth are left as they are, so most trees are shown as SGLang has them.
pub(super) const JOIN_DEPTH: u32 = 12;

impl RadixCache {
    /// Both have just been matched whole. The child keeps its id, so leases stay valid.
    pub(super) fn try_to_join(&mut self, parent: NodeId, child: NodeId) -> bool {
        let (upper, lower) = (self.node(parent), self.node(child));
        let is_alike = upper.children == 1 && upper.locks == lower.locks;
        let Some(path) = lower.path.as_ref().filter(|_| is_alike) else { return false };
        let (seam, place) = (self.page_name(path, lower.start), (upper.start, upper.parent));
        self.by_first_page.remove(&seam);
        self.seams.insert(seam);
        let node = self.node_mut(child);
        (node.start, node.parent) = place;
        self.name(child);
        self.node_mut(parent).path = None;
        self.vacant.push(parent);
        true
    }

    /// Parts from a node what a match that ends at page `reach` does not enter. Returns the rest.
    #[inline]
    pub(super) fn part_reached(&mut self, id: NodeId, reach: u32) -> NodeId {
        if self.seams.is_empty() {
            return id;
        }
        let seam = self.spans_from(id, reach).find_map(|span| self.seams_in(span).next());
        seam.map_or(id, |seam| self.split(id, seam))
    }

    /// Leaves a node only what follows its last seam.
    #[inline]
    pub(super) fn part_last(&mut self, id: NodeId) {
        if self.seams.is_empty() {
            return;
        }
        let spans = self.spans_from(id, self.node(id).start);
        if let Some(seam) = spans.filter_map(|span| self.seams_in(span).next_back()).last() {
            self.split(id, seam);
        }
    }

    /// A node now starts here, so any seam is gone.
    pub(super) fn open_seam(&mut self, id: NodeId) {
        let node = self.node(id);
        if let Some(name) = node.path.as_ref().map(|path| self.page_name(path, node.start)) {
            self.seams.remove(&name);
        }
    }

    fn spans_from(&self, id: NodeId, page: u32) -> impl Iterator<Item = Span> {
        let node = self.node(id);
        node.path.iter().flat_map(move |path| path.spans(page, node.end, self.page_size))
    }

    fn seams_in(&self, span: Span) -> impl DoubleEndedIterator<Item = u32> {
        self.seams.range((span.strand, span.start)..(span.strand, span.end)).map(|&(_, page)| page)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::random;
    use crate::kv::{KvCache, KvEvent, Tokens};
    use crate::workload::{RequestId, Segment, Strand, TokenPath};

    /// All that an engine and a router see of random requests, and the most seams that there were.
    fn observed(seed: u64, join_depth: u32) -> (Vec<(u32, u32, Vec<KvEvent>)>, usize) {
        let mut dice = random::stream(seed, "radix test", 0);
        let mut cache =
            RadixCache { join_depth, ..RadixCache::new(crate::kv::CacheLayout::plain(150)) };
        let (mut running, mut seen, mut most_seams) = (Vec::<Tokens>::new(), Vec::new(), 0);
        for id in 0..300 {
            let (branch, length) = (dice.random_range(1..5), dice.random_range(1..60));
            let segment = |strand: u32, end| Segment { strand: Strand::shared(strand.into()), end };
            let path =
                TokenPath::new(&[segment(0, 10 * branch), segment(branch, 55)], RequestId(id));
            let mut tokens = Tokens::new(path, dice.random_range(1..=length), length);
            let hit = match dice.random_range(0..4) {
                0 => cache.touch(&tokens),
                1 if running.len() < 2 => {
                    let hit = cache.lease(&mut tokens, length - 1);
                    cache.evict(cache.growth(&tokens, length).saturating_sub(cache.counts.free));
                    cache.allocate(&mut tokens, length);
                    tokens.computed = length;
                    running.push(tokens);
                    hit
                }
                2 if dice.random_bool(0.2) => {
                    cache.evict(length / 4);
                    0
                }
                _ => running.pop().map_or(0, |mut tokens| {
                    cache.release(&mut tokens, true);
                    0
                }),
            };
            seen.push((hit, cache.counts.cached, std::mem::take(&mut cache.counts.events)));
            most_seams = most_seams.max(cache.seams.len());
        }
        (seen, most_seams)
    }

    #[test]
    fn joining_changes_no_hit_and_no_eviction() {
        for seed in 0..200 {
            let ((joined, seams), (apart, _)) = (observed(seed, 0), observed(seed, u32::MAX));
            assert!(joined == apart && seams > 3, "seed {seed}");
        }
    }

    #[test]
    fn a_conversation_keeps_the_tree_shallow() {
        let mut cache = RadixCache::new(crate::kv::CacheLayout::plain(10_000));
        let whole = [Segment { strand: Strand::shared(0), end: 10_000 }];
        for turn in 1..1000 {
            let path = TokenPath::new(&whole, RequestId(turn));
            let mut tokens = Tokens::new(path, 10 * turn - 3, 10 * turn);
            assert_eq!(cache.lease(&mut tokens, 10 * turn - 4), 10 * turn - 10);
            cache.allocate(&mut tokens, 10 * turn);
            tokens.computed = 10 * turn;
            cache.release(&mut tokens, true);
        }
        assert!(cache.nodes.len() < 20);
    }
}
