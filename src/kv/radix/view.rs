//! The radix cache as a block map and as a tree, for the screen.

use std::cmp::Reverse;

use super::{NodeId, ROOT, RadixCache};
use crate::kv::{BlockRun, BlockState, GroupBlocks, Tokens, TreeNode};

impl RadixCache {
    /// `lit` are the nodes of the selected request.
    pub(super) fn map(&self, all: &[(&Tokens, bool)], lit: &[NodeId]) -> Vec<BlockRun> {
        let mut ids: Vec<NodeId> = self.in_use().collect();
        ids.sort_by_key(|&id| match self.node(id) {
            node if node.locks > 0 => (false, Reverse(0), node.start),
            node => (true, Reverse(node.recency), node.start),
        });
        let describe = |&id: &NodeId| {
            let node = self.node(id);
            let state = match node.locks {
                0 => BlockState::Cached,
                holders => BlockState::Active { holders },
            };
            BlockRun { blocks: node.end - node.start, state, selected: lit.contains(&id) }
        };
        let (locked, cached) = ids.split_at(ids.partition_point(|&id| self.node(id).locks > 0));
        let mut map: Vec<BlockRun> = locked.iter().map(describe).collect();
        let state = BlockState::Active { holders: 1 };
        map.extend(all.iter().map(|&(tokens, selected)| BlockRun {
            blocks: tokens.table.lease.private + tokens.table.lease.beside.0,
            state,
            selected,
        }));
        map.push(BlockRun::unselected(self.counts.offloading, BlockState::Offloading));
        map.extend(cached.iter().map(describe));
        map.push(BlockRun::unselected(self.counts.free, BlockState::Free));
        map.retain(|run| run.blocks > 0);
        map
    }

    /// The nodes depth first. Among siblings, the most locked and then the most recent lead.
    pub(super) fn tree(&self, lit: &[NodeId]) -> Vec<TreeNode> {
        let mut ids: Vec<NodeId> = self.in_use().collect();
        ids.sort_by_key(|&id| (self.node(id).parent, self.node(id).locks, self.node(id).recency));
        let children = |parent: NodeId, depth: u32| {
            let first = ids.partition_point(|&id| self.node(id).parent < parent);
            let siblings = &ids[first..first + self.node(parent).children as usize];
            siblings.iter().enumerate().map(move |(order, &id)| (id, depth, order == 0))
        };
        let mut tree = Vec::with_capacity(ids.len());
        let mut stack: Vec<_> = children(ROOT, 0).collect();
        while let Some((id, depth, last_sibling)) = stack.pop() {
            let node = self.node(id);
            let tokens = (node.end - node.start) * self.page_size;
            let selected = lit.contains(&id);
            tree.push(TreeNode { depth, last_sibling, tokens, locks: node.locks, selected });
            stack.extend(children(id, depth + 1));
        }
        tree
    }

    pub(super) fn groups(&self, all: &[(&Tokens, bool)]) -> Vec<GroupBlocks> {
        let kinds = self.layout.groups.iter().filter(|_| self.layout.is_hybrid());
        let mut groups: Vec<_> =
            kinds.map(|&kind| GroupBlocks { kind, held: 0, cached: 0 }).collect();
        let mut in_tree = self.counts.capacity - self.counts.available();
        for (pages, length) in
            all.iter().map(|(tokens, _)| tokens.table.lease.beside).filter(|it| it.0 > 0)
        {
            in_tree -= pages;
            groups
                .iter_mut()
                .zip(self.layout.pages_beside(length))
                .for_each(|(it, own)| it.held += own);
        }
        if let Some(lead) = groups.get_mut(self.layout.lead().unwrap_or(0)) {
            (lead.held, lead.cached) = (in_tree, self.counts.cached);
        }
        groups
    }

    fn in_use(&self) -> impl Iterator<Item = NodeId> + '_ {
        (0..self.nodes.len() as NodeId).filter(|&id| self.node(id).path.is_some())
    }

    /// The nodes that a match would enter, found without refreshing them.
    pub(super) fn matched(&self, tokens: &Tokens) -> Vec<NodeId> {
        let (path, pages) = (&tokens.path, tokens.length / self.page_size);
        let next = |&(id, reach): &(NodeId, u32)| {
            (reach == self.node(id).end).then(|| self.next_on(path, reach, pages)).flatten()
        };
        std::iter::successors(self.next_on(path, 0, pages), next).map(|(id, _)| id).collect()
    }
}
