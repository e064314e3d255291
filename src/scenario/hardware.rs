//! Descriptions of a model and a GPU, for the roofline.

use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::Invalid;
use super::timing::within;

/// A name, or a description.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "NameOr{T}")]
pub enum Choice<T> {
    Named(String),
    /// A name that ends in `.json`.
    #[schemars(skip)]
    File(PathBuf),
    Described(Box<T>),
}

// Not derived: an untagged enum would hide which key of a description is wrong.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Choice<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Choice<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a name, or a description as a map")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Choice<T>, E> {
                let is_file = name.to_lowercase().ends_with(".json");
                Ok(if is_file { Choice::File(name.into()) } else { Choice::Named(name.into()) })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Choice<T>, A::Error> {
                Box::deserialize(de::value::MapAccessDeserializer::new(map)).map(Choice::Described)
            }
        }
        deserializer.deserialize_any(Visitor(PhantomData))
    }
}

/// A transformer, with the key names of a Hugging Face config.json.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSpec {
    /// Layers.
    pub num_hidden_layers: u32,
    /// The width of the residual stream.
    pub hidden_size: u32,
    /// The width of a dense layer's gated feed-forward network.
    pub intermediate_size: u32,
    /// Query heads.
    pub num_attention_heads: u32,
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
    /// A kind of layer that the model has and whose cache is not modelled, such as
    /// "sliding-window". It only adds a warning.
    pub unmodelled_layers: Option<String>,
}

impl ModelSpec {
    pub fn validate(&self) -> Result<(), Invalid> {
        let experts = self.num_experts.unwrap_or(0);
        let limits = [
            ("num_hidden_layers", Some(self.num_hidden_layers), 1, 10_000),
            ("hidden_size", Some(self.hidden_size), 1, 1_000_000),
            ("intermediate_size", Some(self.intermediate_size), 1, 10_000_000),
            ("num_attention_heads", Some(self.num_attention_heads), 1, self.hidden_size),
            ("vocab_size", Some(self.vocab_size), 1, 100_000_000),
            ("num_key_value_heads", self.num_key_value_heads, 1, self.num_attention_heads),
            ("head_dim", self.head_dim, 1, 1_000_000),
            ("num_experts", self.num_experts, 1, 10_000),
            ("moe_intermediate_size", self.moe_intermediate_size, 1, 10_000_000),
            ("first_k_dense_replace", self.first_k_dense_replace, 0, self.num_hidden_layers),
            ("kv_lora_rank", self.kv_lora_rank, 1, 1_000_000),
            ("q_lora_rank", self.q_lora_rank, 1, 1_000_000),
        ];
        for (key, value, min, max) in limits {
            within(key, value.map(f64::from), min.into(), max.into())?;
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
        within("num_experts_per_tok", self.num_experts_per_tok.map(f64::from), 1.0, experts.into())
    }
}

/// A GPU, by its data sheet. Arithmetic is dense: half of a figure "with sparsity".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GpuSpec {
    /// Memory, as the driver reports it.
    pub memory_gib: f64,
    /// Memory bandwidth.
    pub memory_gigabytes_per_second: f64,
    /// Peak arithmetic in bf16.
    pub bf16_tflops: f64,
    /// Peak arithmetic in fp8. Default: none, so fp8 weights are computed in bf16.
    pub fp8_tflops: Option<f64>,
    /// Peak arithmetic in fp4. Default: none, so fp4 weights are computed in bf16.
    pub fp4_tflops: Option<f64>,
    /// Bandwidth to the other GPUs, in one direction. Default: 32, PCIe 4.
    pub link_gigabytes_per_second: Option<f64>,
}

impl GpuSpec {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        [
            ("gpu.memory_gib", Some(self.memory_gib)),
            ("gpu.memory_gigabytes_per_second", Some(self.memory_gigabytes_per_second)),
            ("gpu.bf16_tflops", Some(self.bf16_tflops)),
            ("gpu.fp8_tflops", self.fp8_tflops),
            ("gpu.fp4_tflops", self.fp4_tflops),
            ("gpu.link_gigabytes_per_second", self.link_gigabytes_per_second),
        ]
        .into_iter()
        .try_for_each(|(key, value)| within(key, value, 0.01, 1e7))
    }
}
