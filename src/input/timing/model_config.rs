//! A Hugging Face `config.json`. Model families name the same things differently.

use serde_json::Value;

use crate::scenario::ModelSpec;

pub fn parse(text: &str) -> Result<ModelSpec, String> {
    let json: Value = serde_json::from_str(text).map_err(|error| format!("not JSON: {error}"))?;
    // A multimodal model nests its language model.
    let config = Config(json.get("text_config").unwrap_or(&json));
    let mut model = ModelSpec {
        num_hidden_layers: config.required("num_hidden_layers")?,
        hidden_size: config.required("hidden_size")?,
        intermediate_size: config.required("intermediate_size")?,
        num_attention_heads: config.required("num_attention_heads")?,
        vocab_size: config.required("vocab_size")?,
        num_key_value_heads: config.size(&["num_key_value_heads"])?,
        head_dim: config.size(&["qk_nope_head_dim", "head_dim"])?,
        tie_word_embeddings: config.0["tie_word_embeddings"].as_bool(),
        num_experts: config.size(&["num_experts", "num_local_experts", "n_routed_experts"])?,
        kv_lora_rank: config.size(&["kv_lora_rank"])?,
        unmodelled_layers: config.unmodelled_layers().map(String::from),
        ..ModelSpec::default()
    };
    if model.num_experts.is_some() {
        model.num_experts_per_tok = config.size(&["num_experts_per_tok", "experts_per_token"])?;
        model.moe_intermediate_size = config.size(&["moe_intermediate_size"])?;
        model.first_k_dense_replace = config.size(&["first_k_dense_replace"])?;
        let width = model.moe_intermediate_size.unwrap_or(model.intermediate_size);
        let shared = config.size(&["n_shared_experts"])?.map(|count| count.saturating_mul(width));
        model.shared_expert_intermediate_size =
            config.size(&["shared_expert_intermediate_size"])?.or(shared);
    }
    if model.kv_lora_rank.is_some() {
        model.q_lora_rank = config.size(&["q_lora_rank"])?;
        model.qk_rope_head_dim = config.size(&["qk_rope_head_dim"])?;
    }
    model.validate().map_err(|invalid| invalid.to_string())?;
    Ok(model)
}

struct Config<'a>(&'a Value);

impl Config<'_> {
    /// The first of these keys that is set. Configs write "none" as null or as 0.
    fn size(&self, keys: &[&str]) -> Result<Option<u32>, String> {
        let mut values = keys.iter().map(|&key| (key, &self.0[key]));
        let Some((key, value)) = values.find(|(_, value)| !value.is_null() && **value != 0) else {
            return Ok(None);
        };
        let size = value.as_u64().and_then(|size| size.try_into().ok());
        size.map(Some).ok_or_else(|| format!("{key} is not a whole number"))
    }

    fn required(&self, key: &str) -> Result<u32, String> {
        self.size(&[key])?.ok_or_else(|| {
            format!("it has no {key}; describe the model under `timing.model` instead")
        })
    }

    fn unmodelled_layers(&self) -> Option<&'static str> {
        let mut keys = self.0.as_object()?.keys();
        let kinds = self.0["layer_types"].as_array();
        let has_layers = |word| kinds.into_iter().flatten().any(|k| k.to_string().contains(word));
        let has_window = self.0["sliding_window"].is_u64() && self.0["use_sliding_window"] != false;
        if keys.any(|key| key.starts_with("mamba") || key.starts_with("ssm_")) {
            Some("Mamba")
        } else if has_layers("linear") {
            Some("linear-attention")
        } else if has_layers("chunked") || self.0["attention_chunk_size"].is_u64() {
            Some("chunked-attention")
        } else {
            (has_layers("sliding") || (kinds.is_none() && has_window)).then_some("sliding-window")
        }
    }
}
