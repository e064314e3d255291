//! The `kv_tiers` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// KV storage below the GPU. All traffic to disk and object store passes through the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TierSettings {
    /// When blocks are copied down. Default: write_through.
    #[serde(default)]
    pub offload: OffloadPolicy,
    /// The size of one token's KV. Default: the model's.
    pub bytes_per_token: Option<u64>,
    /// on_eviction: evict at least this many tokens at a time, up to a sixteenth of the GPU's
    /// blocks, so that not every new block waits for a copy. Default: 2048.
    pub evict_ahead_tokens: Option<u32>,
    /// Host memory, for each rank. Default speed: 32 GB/s.
    pub host: Tier,
    /// A disk that the cluster shares. Default speed: 7 GB/s.
    pub disk: Option<Tier>,
    /// An object store that the cluster shares. Default speed: 4 GB/s.
    pub object_store: Option<Tier>,
}

/// One tier of KV storage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tier {
    /// Its capacity, at least 1. Required, except for the object store: no limit by default.
    pub blocks: Option<u32>,
    /// The speed in each direction, above 0, shared equally by the transfers in progress.
    pub gigabytes_per_second: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OffloadPolicy {
    /// Prompt blocks are copied as soon as they are computed.
    #[default]
    WriteThrough,
    /// Blocks are copied when evicted, and their slots stay taken until the copy ends.
    OnEviction,
}
