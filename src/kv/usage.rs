//! What a KV cache tells the outside: its occupancy and its changes.

use crate::scenario::CacheGroup;
use crate::workload::Span;

/// Where blocks live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Medium {
    Gpu,
    Host,
    Disk,
    ObjectStore,
}

/// Block counts that add up to the capacity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KvUsage {
    /// Held by a request or a transfer.
    pub active: u64,
    /// Held by nobody, and kept for a later hit.
    pub cached: u64,
    pub free: u64,
}

impl KvUsage {
    pub fn total(self) -> u64 {
        self.active + self.cached + self.free
    }

    /// The active share, from 0 to 1.
    pub fn occupancy(self) -> f64 {
        self.active as f64 / self.total().max(1) as f64
    }
}

impl std::iter::Sum for KvUsage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            active: sum.active + part.active,
            cached: sum.cached + part.cached,
            free: sum.free + part.free,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KvEvent {
    /// The first copy of these blocks can now be hit.
    Stored(Span),
    /// The last copy of these blocks is gone.
    Removed(Span),
}

impl KvEvent {
    pub fn span(self) -> Span {
        match self {
            Self::Stored(span) | Self::Removed(span) => span,
        }
    }
}

/// A cache, for the screen.
#[derive(Clone, Debug, PartialEq)]
pub struct Picture {
    pub blocks: Vec<BlockRun>,
    /// Only for SGLang.
    pub tree: Vec<TreeNode>,
    /// Only for a hybrid model.
    pub groups: Vec<GroupBlocks>,
}

/// A cache group's part of the blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupBlocks {
    pub kind: CacheGroup,
    pub held: u32,
    pub cached: u32,
}

/// A stretch of the block map. The map lists held blocks, then cached ones from the last to be
/// evicted to the next, then free ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockRun {
    pub blocks: u32,
    pub state: BlockState,
    /// The request asked about holds these blocks, or would hit them.
    pub selected: bool,
}

impl BlockRun {
    pub(super) fn unselected(blocks: u32, state: BlockState) -> Self {
        Self { blocks, state, selected: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockState {
    /// More than one holder means shared.
    Active {
        holders: u32,
    },
    /// Evicted, and still being copied to the host.
    Offloading,
    Cached,
    Free,
}

/// A node of SGLang's radix tree, as listed depth first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TreeNode {
    /// 0 for a child of the root.
    pub depth: u32,
    pub last_sibling: bool,
    pub tokens: u32,
    /// Requests that lock it; with none it can be evicted.
    pub locks: u32,
    /// It lies on the path of the request asked about.
    pub selected: bool,
}

/// One tier below the GPU, summed over the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TierStatus {
    pub medium: Medium,
    pub usage: KvUsage,
    /// False for an object store with no limit, whose `free` means nothing.
    pub bounded: bool,
    /// Transfers in progress, to and from it.
    pub transfers: u32,
    pub traffic: TierTraffic,
}

/// Totals since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TierTraffic {
    pub bytes_written: u64,
    pub bytes_read: u64,
    /// Tokens loaded to the GPU from this tier. Over all prompt tokens, that is its hit rate.
    pub hit_tokens: u64,
}
