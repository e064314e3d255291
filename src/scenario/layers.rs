//! The kinds of layer that a model is made of.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Invalid;
use super::timing::within;

const WIDEST: u32 = 10_000_000;

/// Some layers that are alike. Attention and feed-forward parts may be listed together or apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Layers {
    /// How many.
    pub count: u32,
    /// Attention over a KV cache.
    pub attention: Option<Attention>,
    /// Linear attention or Mamba: a state of fixed size for each request.
    pub recurrent: Option<Recurrent>,
    /// A feed-forward network that every token goes through.
    pub dense: Option<Dense>,
    /// A mixture of experts.
    pub experts: Option<Experts>,
}

/// Attention. By default it is full: each token attends to all before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attention {
    /// Query heads.
    pub heads: u32,
    /// The width of a key; with `latent`, without its rotary part.
    pub head_dim: u32,
    /// KV heads. Default: as many as query heads.
    pub kv_heads: Option<u32>,
    /// The width of a value. Default: `head_dim`.
    pub value_dim: Option<u32>,
    /// Where keys and values come from. Default: separate.
    pub kv: Option<KvSource>,
    /// A token attends to this many of the latest.
    pub window: Option<u32>,
    /// A token attends to those of its own chunk, of this length.
    pub chunk: Option<u32>,
    /// Beside the `window`, one entry is cached and attended to for this many tokens.
    pub compression: Option<u32>,
    /// A token attends only to entries that an indexer chooses.
    pub sparse: Option<Sparse>,
    /// Latent attention: the width of the latent that is cached in place of keys and values.
    pub latent: Option<u32>,
    /// Latent attention: the width of the rotary key, cached beside the latent. Default: 0.
    pub rope_dim: Option<u32>,
    /// The width that queries are compressed to. Default: not compressed.
    pub query_rank: Option<u32>,
    /// The width that each of `output_groups` is compressed to. Default: not compressed.
    pub output_rank: Option<u32>,
    /// Groups of heads whose output is compressed together. Default: 1.
    pub output_groups: Option<u32>,
    /// The output has a gate, with a matrix of its own. Default: false.
    pub gated: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KvSource {
    /// A matrix for each, and both are cached.
    #[default]
    Separate,
    /// One matrix for both, and both are cached.
    OneMatrix,
    /// One cached vector serves as both.
    OneVector,
    /// The cache of an earlier layer.
    Borrowed,
}

/// The indexer of sparse attention, which scores every entry and has a small cache of its own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sparse {
    /// The entries that it chooses.
    pub top_k: u32,
    /// Its heads; 0 if the layer reuses an earlier layer's choice.
    pub heads: u32,
    /// The width of its one key.
    pub head_dim: u32,
}

/// A gated delta network, Kimi's delta attention or Mamba 2, which all have this shape.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recurrent {
    /// Value heads.
    pub heads: u32,
    /// The width of a value.
    pub head_dim: u32,
    /// Key heads; Mamba's groups.
    pub key_heads: u32,
    /// The width of a key; Mamba's state size.
    pub key_dim: u32,
    /// The tokens that its convolution spans. Default: 4.
    pub conv_width: Option<u32>,
    /// The state is kept in float32, not bf16. Default: false.
    pub float32_state: Option<bool>,
}

/// A feed-forward network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dense {
    /// Its inner width.
    pub width: u32,
    /// It has three matrices, not two. Default: true.
    pub gated: Option<bool>,
}

/// Feed-forward networks, of which a token goes through a few.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Experts {
    /// Routed experts in a layer.
    pub routed: u32,
    /// How many of them a token goes to.
    pub per_token: u32,
    /// The inner width of one.
    pub width: u32,
    /// The inner width of the experts that every token goes to, together. Default: 0.
    pub shared_width: Option<u32>,
    /// The width that tokens are narrowed to for the routed experts. Default: `hidden_size`.
    pub input_width: Option<u32>,
    /// Each has three matrices, not two. Default: true.
    pub gated: Option<bool>,
}

impl Layers {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        let mut limits = vec![("count", Some(self.count), 1, 10_000)];
        if let Some(it) = self.attention {
            limits.extend([
                ("attention.heads", Some(it.heads), 1, 1_000_000),
                ("attention.head_dim", Some(it.head_dim), 1, WIDEST),
                ("attention.kv_heads", it.kv_heads, 1, it.heads),
                ("attention.value_dim", it.value_dim, 1, WIDEST),
                ("attention.window", it.window, 1, 1 << 30),
                ("attention.chunk", it.chunk, 1, 1 << 30),
                ("attention.compression", it.compression, 1, WIDEST),
                ("attention.sparse.top_k", it.sparse.map(|sparse| sparse.top_k), 1, WIDEST),
                ("attention.latent", it.latent, 1, WIDEST),
                ("attention.query_rank", it.query_rank, 1, WIDEST),
                ("attention.output_rank", it.output_rank, 1, WIDEST),
                ("attention.output_groups", it.output_groups, 1, it.heads),
            ]);
            it.check_combination()?;
        }
        if let Some(it) = self.recurrent {
            limits.extend([
                ("recurrent.heads", Some(it.heads), 1, 100_000),
                ("recurrent.head_dim", Some(it.head_dim), 1, 100_000),
                ("recurrent.key_heads", Some(it.key_heads), 1, it.heads),
                ("recurrent.key_dim", Some(it.key_dim), 1, 100_000),
                ("recurrent.conv_width", it.conv_width, 1, 1000),
            ]);
        }
        limits.push(("dense.width", self.dense.map(|dense| dense.width), 1, WIDEST));
        if let Some(it) = self.experts {
            limits.extend([
                ("experts.routed", Some(it.routed), 1, 10_000),
                ("experts.per_token", Some(it.per_token), 1, it.routed),
                ("experts.width", Some(it.width), 1, WIDEST),
                ("experts.input_width", it.input_width, 1, WIDEST),
            ]);
        }
        if *self == (Self { count: self.count, ..Self::default() }) {
            return Err(Invalid::new(
                "count",
                "of what? Add attention, recurrent, dense or experts",
            ));
        }
        check_limits(limits)
    }
}

impl Attention {
    fn check_combination(&self) -> Result<(), Invalid> {
        let is_local = self.window.or(self.chunk).is_some() && self.compression.is_none();
        let faults = [
            (self.window.and(self.chunk).is_some(), "chunk", "give this or `window`, not both"),
            (
                self.rope_dim.is_some() && self.latent.is_none(),
                "rope_dim",
                "needs `latent` as well",
            ),
            (self.kv_heads.and(self.latent).is_some(), "kv_heads", "a latent has no heads"),
            (self.sparse.is_some() && is_local, "sparse", "with a window, needs `compression`"),
            (
                self.output_groups.is_some() && self.output_rank.is_none(),
                "output_groups",
                "needs `output_rank` as well",
            ),
        ];
        match faults.into_iter().find(|fault| fault.0) {
            Some((_, key, message)) => Err(Invalid::new(format!("attention.{key}"), message)),
            None => Ok(()),
        }
    }
}

/// Each is a key, its value, and the least and the most that it may be.
pub(super) fn check_limits<'a>(
    limits: impl IntoIterator<Item = (&'a str, Option<u32>, u32, u32)>,
) -> Result<(), Invalid> {
    limits.into_iter().try_for_each(|(key, value, min, max)| {
        within(key, value.map(f64::from), min.into(), max.into())
    })
}
