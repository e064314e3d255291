//! How a model's layers use blocks: its cache groups, and the most that a request can hold.

use crate::scenario::CacheGroup;

#[derive(Clone, Debug)]
pub struct CacheLayout {
    pub num_blocks: u32,
    pub block_size: u32,
    pub prefix_caching: bool,
    /// They share the blocks. A plain model has one, of full attention.
    pub groups: Vec<CacheGroup>,
    pub max_model_len: Option<u32>,
    /// The most that a request can have in flight, which a window cannot yet leave behind.
    pub flying_tokens: u32,
    /// The room that a request takes beyond its tokens, for a drafter.
    pub lookahead: u32,
    /// The most states that the engine expects a Mamba group to hold for a request.
    pub peak_states: u32,
}

impl CacheLayout {
    /// With blocks of one token.
    #[cfg(test)]
    pub fn plain(num_blocks: u32) -> std::sync::Arc<Self> {
        let (groups, max_model_len, flying_tokens, lookahead) =
            (vec![CacheGroup::Full], None, 0, 0);
        let (block_size, prefix_caching) = (1, true);
        Self {
            num_blocks,
            block_size,
            prefix_caching,
            groups,
            max_model_len,
            flying_tokens,
            lookahead,
            peak_states: 0,
        }
        .into()
    }

    #[inline]
    pub fn is_hybrid(&self) -> bool {
        self.groups != [CacheGroup::Full]
    }

    /// Whether prefills must end on block boundaries, since only there can a state be cached.
    pub fn caches_states(&self) -> bool {
        self.prefix_caching && self.groups.contains(&CacheGroup::Mamba)
    }

    pub fn blocks_for(&self, tokens: u32) -> u32 {
        tokens.div_ceil(self.block_size)
    }

    /// The blocks before a position that a group needs to go on from there.
    pub(super) fn reach(&self, group: CacheGroup) -> u32 {
        match group {
            CacheGroup::Full => u32::MAX,
            CacheGroup::SlidingWindow { window } => self.blocks_for(window - 1),
            CacheGroup::Mamba => 1,
        }
    }

    /// The most blocks that one group holds for a request of `length` tokens.
    pub(super) fn group_peak(&self, group: CacheGroup, length: u32) -> u32 {
        match group {
            CacheGroup::Full => self.blocks_for(length),
            CacheGroup::SlidingWindow { window } => {
                let span = (window - 1 + self.lookahead).saturating_add(self.flying_tokens);
                let span = span.min(self.max_model_len.unwrap_or(u32::MAX));
                self.blocks_for(length).min(self.blocks_for(span).saturating_add(1))
            }
            CacheGroup::Mamba if self.prefix_caching => self.peak_states,
            CacheGroup::Mamba => 1,
        }
    }

    /// The same over all groups.
    pub fn peak(&self, length: u32) -> u64 {
        self.groups.iter().map(|&group| u64::from(self.group_peak(group, length))).sum()
    }

    /// The most tokens that a request of `length` can compute at once, alone in the cache. It binds
    /// only where the token budget has been raised since the request was accepted.
    pub fn longest_chunk(&self, length: u32) -> u32 {
        let (mut spare, mut windows, mut widest) = (self.num_blocks, 0, 0);
        for &group in &self.groups {
            match group {
                CacheGroup::SlidingWindow { window } => {
                    (windows, widest) = (windows + 1, widest.max(window));
                }
                _ => spare = spare.saturating_sub(self.group_peak(group, length + self.lookahead)),
            }
        }
        match spare.checked_div(windows) {
            Some(each) if each < self.blocks_for(length + self.lookahead) => {
                let tokens = each.saturating_sub(1) * self.block_size;
                tokens.saturating_sub(widest - 1 + self.lookahead).max(1)
            }
            _ => u32::MAX,
        }
    }

    /// The group whose blocks routers hear of and tiers keep: the first of full attention.
    pub(super) fn lead(&self) -> Option<usize> {
        self.groups.iter().position(|&group| group == CacheGroup::Full)
    }

    /// For a radix tree, which has one group in it: the pages of each that a request keeps beside
    /// the tree, from its admission until it is `length` tokens long.
    pub fn pages_beside(&self, length: u32) -> impl Iterator<Item = u32> + '_ {
        let lead = self.lead().unwrap_or(0);
        self.groups.iter().enumerate().map(move |(index, &group)| match group {
            _ if index == lead => 0,
            CacheGroup::Mamba => 1,
            _ => self.blocks_for(length).min(self.reach(group).saturating_add(1)),
        })
    }
}
