//! KV caches: vLLM's block pool, SGLang's radix tree, and the tiers below the GPU.
//!
//! None of them has an object for each block. They keep runs of blocks, so their cost follows the
//! number of requests, whatever the block size or the capacity.

mod cache;
mod layout;
mod listing;
mod manager;
mod pool;
mod radix;
mod runs;
#[cfg(test)]
mod tests;
mod tiers;
mod tokens;
mod usage;

pub use cache::{BlockCounts, KvCache};
pub use layout::CacheLayout;
pub use listing::{Block, BlockName, list_blocks};
pub use manager::{KvCacheManager, PrefixHit};
pub use pool::{BlockPool, Hit, Holding};
pub use radix::{Lease, RadixCache};
pub use tiers::{Acquire, Finished, HostId, HostTiers, Link, Storage, StorageLimits, TierLimits};
pub use tokens::Tokens;
pub use usage::{
    BlockRun, BlockState, GroupBlocks, KvEvent, KvUsage, Medium, Picture, TierStatus, TierTraffic,
    TreeNode,
};
