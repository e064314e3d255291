//! A request as a KV cache sees it: how far its tokens are computed, and the blocks that hold them.

use super::manager::Row;
use super::{Holding, Lease};
use crate::workload::TokenPath;

#[derive(Clone, Debug)]
pub struct Tokens {
    pub path: TokenPath,
    pub prompt: u32,
    /// The prompt, and the output of the passes that have ended.
    pub length: u32,
    /// Tokens that have KV, or will when the passes in flight end.
    pub computed: u32,
    /// Those of them that the passes in flight compute.
    pub flying: u32,
    pub(super) table: BlockTable,
}

/// What one request holds of a block pool, or else of a radix tree.
#[derive(Clone, Debug, Default)]
pub(super) struct BlockTable {
    pub lead: Holding,
    /// One for each other cache group.
    pub rows: Box<[Row]>,
    /// The tokens that were known when it last grew. Their blocks can be cached.
    pub known: u32,
    pub lease: Lease,
}

impl BlockTable {
    /// The lead's, then the other groups'.
    #[inline]
    pub fn holdings(&self) -> impl Iterator<Item = &Holding> + Clone {
        std::iter::once(&self.lead).chain(self.rows.iter().map(|row| &row.holding))
    }
}

impl Tokens {
    pub fn new(path: TokenPath, prompt: u32, length: u32) -> Self {
        Self { path, prompt, length, computed: 0, flying: 0, table: BlockTable::default() }
    }

    /// The tokens that really have KV.
    #[inline]
    pub fn settled(&self) -> u32 {
        self.computed.saturating_sub(self.flying)
    }

    /// Where its prefill ends. After a preemption that includes all of its output but the last.
    #[inline]
    pub fn prefill_end(&self) -> u32 {
        self.prompt.max(self.length - 1)
    }

    /// In all cache groups.
    #[inline]
    pub fn blocks(&self) -> u32 {
        self.table.holdings().map(Holding::blocks).sum::<u32>() + self.table.lease.all_pages()
    }
}

/// The blocks to add to `held` ones, so that `tokens` fit.
#[inline]
pub fn growth(held: u32, tokens: u32, block_size: u32) -> u32 {
    // Usually none, which needs no division to tell.
    if tokens <= held * block_size { 0 } else { tokens.div_ceil(block_size) - held }
}
