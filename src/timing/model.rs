//! What a model's description implies: its weights, its KV and the arithmetic of its attention.

use crate::scenario::ModelSpec;

/// Counts of parameters, values and operations, over all layers.
#[derive(Clone, Copy, Debug)]
pub struct Anatomy {
    pub layers: f64,
    pub hidden: f64,
    pub attention_params: f64,
    /// The feed-forward weights that every token uses: dense layers and shared experts.
    pub dense_params: f64,
    /// All routed experts.
    pub expert_params: f64,
    /// The share of the routed experts that one token uses.
    pub expert_share: f64,
    /// The output embedding.
    pub head_params: f64,
    /// The input embedding, unless it is the same matrix.
    pub embedding_params: f64,
    /// Values cached for a token.
    pub kv_values: f64,
    /// Over how many GPUs the KV can be split. With more, it is copied.
    pub kv_shards: u32,
    /// Operations for a token to attend to one other, in a prefill.
    pub prefill_pair_flops: f64,
    /// The same in a decode, where latent attention works on the latent itself.
    pub decode_pair_flops: f64,
}

impl Anatomy {
    pub fn of(model: &ModelSpec) -> Self {
        let or_zero = |count: Option<u32>| f64::from(count.unwrap_or(0));
        let layers = f64::from(model.num_hidden_layers);
        let hidden = f64::from(model.hidden_size);
        let attention = Attention::of(model);

        // A gated feed-forward network has three matrices.
        let network = |width: f64| 3.0 * hidden * width;
        let experts = or_zero(model.num_experts);
        let expert_layers =
            if experts > 0.0 { layers - or_zero(model.first_k_dense_replace) } else { 0.0 };
        let expert_width = model.moe_intermediate_size.unwrap_or(model.intermediate_size);
        let head_params = hidden * f64::from(model.vocab_size);
        let tied = model.tie_word_embeddings.unwrap_or(false);
        Self {
            layers,
            hidden,
            attention_params: layers * attention.params,
            dense_params: (layers - expert_layers) * network(model.intermediate_size.into())
                + expert_layers * network(or_zero(model.shared_expert_intermediate_size)),
            expert_params: expert_layers * experts * network(expert_width.into()),
            expert_share: or_zero(model.num_experts_per_tok) / experts.max(1.0),
            head_params,
            embedding_params: if tied { 0.0 } else { head_params },
            kv_values: layers * attention.kv_values,
            kv_shards: attention.kv_shards,
            prefill_pair_flops: layers * attention.prefill_pair_flops,
            decode_pair_flops: layers * attention.decode_pair_flops,
        }
    }
}

/// One layer's attention.
struct Attention {
    params: f64,
    kv_values: f64,
    kv_shards: u32,
    prefill_pair_flops: f64,
    decode_pair_flops: f64,
}

impl Attention {
    fn of(model: &ModelSpec) -> Self {
        let hidden = f64::from(model.hidden_size);
        let heads = f64::from(model.num_attention_heads);
        let width = model.head_dim.map_or((hidden / heads).floor(), f64::from);
        let Some(latent) = model.kv_lora_rank.map(f64::from) else {
            let kv_shards = model.num_key_value_heads.unwrap_or(model.num_attention_heads);
            let kv_values = 2.0 * f64::from(kv_shards) * width;
            return Self {
                params: hidden * (2.0 * heads * width + kv_values),
                kv_values,
                kv_shards,
                prefill_pair_flops: 4.0 * heads * width,
                decode_pair_flops: 4.0 * heads * width,
            };
        };
        let rope = f64::from(model.qk_rope_head_dim.unwrap_or(0));
        let queries = heads * (width + rope);
        let query_params =
            model.q_lora_rank.map_or(hidden * queries, |rank| f64::from(rank) * (hidden + queries));
        let kv_params = hidden * (latent + rope) + latent * 2.0 * heads * width;
        Self {
            params: query_params + kv_params + heads * width * hidden,
            kv_values: latent + rope,
            kv_shards: 1,
            prefill_pair_flops: 2.0 * heads * (2.0 * width + rope),
            decode_pair_flops: 2.0 * heads * (2.0 * latent + rope),
        }
    }
}
