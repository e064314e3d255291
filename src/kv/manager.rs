//! vLLM's KV cache manager: which blocks of the pool a request looks up, takes and gives back.
//!
//! Prompt blocks can be hit as soon as they are scheduled. Output blocks are labelled only on
//! release: until then nobody could ask for them.

use super::tokens::growth;
use super::{BlockCounts, BlockPool, Hit, KvCache, Picture, Tokens};

#[derive(Clone, Debug)]
pub struct KvCacheManager {
    pub pool: BlockPool,
    block_size: u32,
    prefix_caching: bool,
}

impl KvCacheManager {
    pub fn new(capacity: u32, block_size: u32, prefix_caching: bool) -> Self {
        Self { pool: BlockPool::new(capacity, block_size), block_size, prefix_caching }
    }

    /// The cached blocks among the first `most` tokens.
    pub fn look_up(&self, tokens: &Tokens, most: u32) -> Hit {
        let limit = if self.prefix_caching { most / self.block_size } else { 0 };
        self.pool.look_up(&tokens.path, 0, limit)
    }

    pub fn hold(&mut self, tokens: &mut Tokens, hit: &Hit) {
        tokens.table.full = self.pool.hold(hit);
    }

    /// The blocks that it lacks to reach position `end`.
    #[inline]
    pub fn growth(&self, tokens: &Tokens, end: u32) -> u32 {
        growth(tokens.table.full.blocks(), end, self.block_size)
    }

    /// Takes the blocks up to position `end`, to compute `count` more tokens. There must be enough.
    #[inline(always)]
    pub fn allocate(&mut self, tokens: &mut Tokens, count: u32, end: u32) {
        let blocks = self.growth(tokens, end);
        self.pool.grow(&mut tokens.table.full, blocks);
        tokens.table.known = (tokens.computed + count).min(tokens.length);
        if count > 0 && tokens.computed < tokens.prompt {
            self.commit(tokens, tokens.table.known);
        }
    }

    fn label(&mut self, tokens: &mut Tokens, end: u32) {
        if self.prefix_caching {
            self.pool.label_prefix(&mut tokens.table.full, &tokens.path, end / self.block_size);
        }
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

    fn size_in_bytes(&self) -> usize {
        self.pool.size_in_bytes()
    }

    fn commit(&mut self, tokens: &mut Tokens, end: u32) {
        self.label(tokens, end.min(tokens.prompt));
    }

    fn shrink(&mut self, tokens: &mut Tokens) {
        self.pool.shrink_to(&mut tokens.table.full, tokens.computed.div_ceil(self.block_size));
    }

    fn release(&mut self, tokens: &mut Tokens, _: bool) {
        self.label(tokens, tokens.table.known.max(tokens.settled()));
        self.pool.release(std::mem::take(&mut tokens.table).full);
    }

    fn picture(&self, all: &[(&Tokens, bool)]) -> Picture {
        let waiting = all.iter().find(|&&(tokens, selected)| selected && tokens.blocks() == 0);
        let wanted = waiting.map(|(tokens, _)| self.look_up(tokens, tokens.length - 1));
        let holdings = all.iter().map(|&(tokens, selected)| (&tokens.table.full, selected));
        Picture { blocks: self.pool.map(holdings, &wanted.unwrap_or_default()), tree: Vec::new() }
    }
}
