//! The largest values that a scenario may ask for, as docs/limits.md states them.

/// Schedulers in a cluster at one time: workers times `dp_size`.
pub const MAX_RANKS: u32 = 65_536;
pub const MAX_DP_SIZE: u32 = 1_024;
pub const MAX_GROUPS: usize = 1_024;
pub const MAX_BLOCK_SIZE: u32 = 1 << 20;
/// In one cache or tier. Only the blocks in use take memory.
pub const MAX_BLOCKS: u32 = 2_000_000_000;
/// For settings counted in tokens, such as a budget.
pub const MAX_TOKENS: u32 = 1 << 30;
pub const MAX_BYTES_PER_TOKEN: u64 = 1 << 30;
/// Over all the bursts of a scenario.
pub const MAX_BURST_REQUESTS: u32 = 1_000_000;
pub const MAX_EVENTS: usize = 100_000;
pub const MAX_STAGES: u32 = 64;
pub const MAX_CACHE_GROUPS: usize = 128;
pub const MAX_DRAFT_TOKENS: u32 = 16;
