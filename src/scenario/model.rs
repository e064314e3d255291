//! The description of a model, for the roofline.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::layers::check_limits;
use super::{Attention, Dense, Experts, Invalid, Layers, Precision};

const MOST_KINDS: usize = 256;

/// A language model. Give its `layers` or, if they are all alike, the keys from
/// `intermediate_size` to `qk_rope_head_dim`, which are those of a Hugging Face config.json.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSpec {
    /// Layers.
    pub num_hidden_layers: u32,
    /// The width of the residual stream.
    pub hidden_size: u32,
    /// The width of a dense layer's gated feed-forward network.
    pub intermediate_size: Option<u32>,
    /// Query heads.
    pub num_attention_heads: Option<u32>,
    /// Tokens in the vocabulary.
    pub vocab_size: u32,
    /// KV heads. Default: as many as query heads.
    pub num_key_value_heads: Option<u32>,
    /// The width of a head. Default: `hidden_size` over `num_attention_heads`.
    pub head_dim: Option<u32>,
    /// The input and output embeddings are one matrix. Default: false.
    pub tie_word_embeddings: Option<bool>,
    /// Mixture of experts: routed experts in a layer.
    pub num_experts: Option<u32>,
    /// Mixture of experts: how many of them a token goes to.
    pub num_experts_per_tok: Option<u32>,
    /// Mixture of experts: the width of one. Default: `intermediate_size`.
    pub moe_intermediate_size: Option<u32>,
    /// Mixture of experts: the width of the experts that every token goes to, together. Default: 0.
    pub shared_expert_intermediate_size: Option<u32>,
    /// Mixture of experts: the first layers, which are dense. Default: 0.
    pub first_k_dense_replace: Option<u32>,
    /// Latent attention: the width of the cached latent.
    pub kv_lora_rank: Option<u32>,
    /// Latent attention: the width of the compressed query. Default: not compressed.
    pub q_lora_rank: Option<u32>,
    /// Latent attention: the width of the rotary key, cached beside the latent. Default: 0.
    pub qk_rope_head_dim: Option<u32>,
    /// A kind of layer that the model has and that this description leaves out, such as
    /// "sliding-window". It only adds a warning.
    pub unmodelled_layers: Option<String>,
    /// Its layers, by kind, in order of first appearance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layers: Option<Vec<Layers>>,
    /// The values that a token looks up in further embeddings, as for each layer. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_embedding_size: Option<u32>,
    /// The weights of its image encoder, which only takes memory. Default: none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoder_parameters: Option<u64>,
    /// How its published weights are quantized. Default: they are not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
}

/// A quantized checkpoint. Its exceptions hold whenever `timing.precision` is its `precision`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    /// The format of every weight but the embeddings and the exceptions.
    pub precision: Precision,
    /// The format of attention and recurrent layers.
    pub attention: Option<Precision>,
    /// The format of dense feed-forward networks.
    pub dense: Option<Precision>,
    /// The format of shared experts.
    pub shared_experts: Option<Precision>,
    /// The format of routed experts.
    pub experts: Option<Precision>,
    /// int4: the weights that share a scale. Default: 128.
    pub group_size: Option<u32>,
}

impl ModelSpec {
    /// Its `layers`, or those that the short form stands for.
    pub fn all_layers(&self) -> Vec<Layers> {
        if let Some(layers) = &self.layers {
            return layers.clone();
        }
        let (count, heads) = (self.num_hidden_layers, self.num_attention_heads.unwrap_or(1));
        let width = self.intermediate_size.unwrap_or(1);
        let attention = Attention {
            heads,
            head_dim: self.head_dim.unwrap_or(self.hidden_size / heads),
            kv_heads: self
                .num_key_value_heads
                .filter(|&it| it != heads && self.kv_lora_rank.is_none()),
            latent: self.kv_lora_rank,
            rope_dim: self.qk_rope_head_dim,
            query_rank: self.q_lora_rank,
            ..Attention::default()
        };
        let experts = self.num_experts.map(|routed| Experts {
            routed,
            per_token: self.num_experts_per_tok.unwrap_or(1),
            width: self.moe_intermediate_size.unwrap_or(width),
            shared_width: self.shared_expert_intermediate_size,
            ..Experts::default()
        });
        let dense = experts.map_or(count, |_| self.first_k_dense_replace.unwrap_or(0));
        let none = Layers::default();
        let layers = [
            Layers { count, attention: Some(attention), ..none },
            Layers { count: dense, dense: Some(Dense { width, gated: None }), ..none },
            Layers { count: count - dense, experts, ..none },
        ];
        layers.into_iter().filter(|layers| layers.count > 0).collect()
    }

    /// Whether the two have one shape, however each is written.
    pub fn is_same(&self, other: &Self) -> bool {
        let shape = |it: &Self| (it.hidden_size, it.vocab_size, it.all_layers());
        shape(self) == shape(other)
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        check_limits([
            ("num_hidden_layers", Some(self.num_hidden_layers), 1, 10_000),
            ("hidden_size", Some(self.hidden_size), 1, 1_000_000),
            ("vocab_size", Some(self.vocab_size), 1, 100_000_000),
            ("checkpoint.group_size", self.checkpoint.and_then(|it| it.group_size), 1, 1_000_000),
        ])?;
        match &self.layers {
            Some(layers) => self.check_layers(layers),
            None => self.check_short_form(),
        }
    }

    fn check_layers(&self, layers: &[Layers]) -> Result<(), Invalid> {
        if let Some((key, ..)) = self.short_form().into_iter().find(|key| key.1.is_some()) {
            return Err(Invalid::new(key, "has no effect beside `layers`; remove it"));
        }
        if layers.len() > MOST_KINDS {
            return Err(Invalid::new("layers", format!("may have at most {MOST_KINDS} entries")));
        }
        for (index, layers) in layers.iter().enumerate() {
            let within = |e: Invalid| Invalid::new(format!("layers.{index}.{}", e.key), e.message);
            layers.validate().map_err(within)?;
        }
        let total = |has: fn(&Layers) -> bool| -> u32 {
            layers.iter().filter(|layers| has(layers)).map(|layers| layers.count).sum()
        };
        let mixing = total(|it| it.attention.is_some() || it.recurrent.is_some());
        let feeding = total(|it| it.dense.is_some() || it.experts.is_some());
        if mixing == 0 {
            return Err(Invalid::new("layers", "none has `attention` or is `recurrent`"));
        }
        // A layer has a part of either sort, or one of each.
        let most = mixing.max(feeding);
        if most > self.num_hidden_layers {
            return Err(Invalid::new("num_hidden_layers", format!("`layers` lists {most}")));
        }
        Ok(())
    }

    fn check_short_form(&self) -> Result<(), Invalid> {
        let needed = self.short_form().into_iter().take(2).find(|key| key.1.is_none());
        if let Some((key, ..)) = needed {
            return Err(Invalid::new(key, "is missing; give it, or the model's `layers`"));
        }
        let (mixture, latent) = (self.num_experts, self.kv_lora_rank);
        let shared = self.shared_expert_intermediate_size;
        let dependents = [
            ("num_experts", mixture, "num_experts_per_tok", self.num_experts_per_tok),
            ("num_experts_per_tok", self.num_experts_per_tok, "num_experts", mixture),
            ("moe_intermediate_size", self.moe_intermediate_size, "num_experts", mixture),
            ("shared_expert_intermediate_size", shared, "num_experts", mixture),
            ("first_k_dense_replace", self.first_k_dense_replace, "num_experts", mixture),
            ("q_lora_rank", self.q_lora_rank, "kv_lora_rank", latent),
            ("qk_rope_head_dim", self.qk_rope_head_dim, "kv_lora_rank", latent),
        ];
        for (key, value, needed, needed_value) in dependents {
            if value.is_some() && needed_value.is_none() {
                return Err(Invalid::new(key, format!("needs `{needed}` as well")));
            }
        }
        check_limits(self.short_form())
    }

    /// Its keys with their values and limits. The first two are required.
    fn short_form(&self) -> [(&'static str, Option<u32>, u32, u32); 12] {
        let (heads, experts) = (self.num_attention_heads, self.num_experts);
        [
            ("intermediate_size", self.intermediate_size, 1, 10_000_000),
            ("num_attention_heads", heads, 1, self.hidden_size),
            ("num_key_value_heads", self.num_key_value_heads, 1, heads.unwrap_or(1)),
            ("head_dim", self.head_dim, 1, 1_000_000),
            ("num_experts", experts, 1, 10_000),
            ("num_experts_per_tok", self.num_experts_per_tok, 1, experts.unwrap_or(1)),
            ("moe_intermediate_size", self.moe_intermediate_size, 1, 10_000_000),
            ("shared_expert_intermediate_size", self.shared_expert_intermediate_size, 0, u32::MAX),
            ("first_k_dense_replace", self.first_k_dense_replace, 0, self.num_hidden_layers),
            ("kv_lora_rank", self.kv_lora_rank, 1, 1_000_000),
            ("q_lora_rank", self.q_lora_rank, 1, 1_000_000),
            ("qk_rope_head_dim", self.qk_rope_head_dim, 0, u32::MAX),
        ]
    }
}
