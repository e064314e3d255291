//! A cache block by block, for drawing a small pool. No run depends on it.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{KvCache, Tokens};
use crate::workload::{RequestId, Span, Strand};

/// What a block holds, or will once it is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockName {
    /// The place of its cache group in `kv_cache_groups`.
    pub group: u32,
    pub strand: Strand,
    /// Its place in a block table.
    pub index: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub name: BlockName,
    /// None for a cached block.
    pub holders: SmallVec<[RequestId; 2]>,
    /// Those of the passes in flight included.
    pub tokens: u32,
}

/// A block of one request. Two with the same name are one block if they are in the same `Some` run.
pub type Held = (BlockName, Option<u32>);

impl BlockName {
    pub(super) fn at(tokens: &Tokens, group: u32, index: u32, block_size: u32) -> Self {
        Self { group, strand: tokens.path.strand_at((index + 1) * block_size - 1), index }
    }

    pub(super) fn all_of(span: Span, group: u32) -> impl DoubleEndedIterator<Item = Self> {
        (span.start..span.end).map(move |index| Self { group, strand: span.strand, index })
    }
}

/// The blocks of `holders` in their order, then the cached ones from the next to be evicted.
pub fn list_blocks<'a>(
    cache: &dyn KvCache,
    holders: impl Iterator<Item = (RequestId, &'a Tokens)>,
    block_size: u32,
) -> Vec<Block> {
    let (mut seen, mut blocks) = (FxHashMap::<Held, usize>::default(), Vec::<Block>::new());
    for (id, tokens) in holders {
        for held @ (name, run) in cache.held_by(tokens) {
            // Whatever is in a run has been filled, or is being loaded.
            let computed = tokens.computed.saturating_sub(name.index * block_size);
            let tokens = if run.is_some() { block_size } else { computed.min(block_size) };
            match run.and_then(|_| seen.get(&held).copied()) {
                Some(shared) => blocks[shared].holders.push(id),
                None => {
                    seen.insert(held, blocks.len());
                    blocks.push(Block { name, holders: smallvec![id], tokens });
                }
            }
        }
    }
    let cached = |name| Block { name, holders: SmallVec::new(), tokens: block_size };
    blocks.extend(cache.eviction_order().into_iter().map(cached));
    blocks
}
