//! A Hugging Face `config.json`, read by what its keys mean. Families name them differently.

mod attention;
mod feed_forward;
mod keys;
mod quantization;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

use self::keys::{Keys, Read};
use crate::scenario::{Layers, ModelSpec};

const MOST_LAYERS: usize = 10_000;
/// Where a multimodal model keeps its language model.
const NESTS: [&str; 4] =
    ["/text_config", "/llm_config", "/language_config", "/thinker_config/text_config"];

/// The model, and the keys that seem to bear on its size or cache but were not understood.
pub fn parse(text: &str) -> Read<(ModelSpec, Vec<String>)> {
    // Python writes these words, which JSON lacks. No size is infinite.
    let text = ["-Infinity", "Infinity", "NaN"]
        .iter()
        .fold(text.to_owned(), |text, word| text.replace(word, "null"));
    let outer: Value = serde_json::from_str(&text).map_err(|error| format!("not JSON: {error}"))?;
    let nested = NESTS.iter().find_map(|path| outer.pointer(path).filter(|it| it.is_object()));
    let inner = with_library_defaults(nested.unwrap_or(&outer));
    let keys = Keys::new(&inner);

    let blocks = blocks(&keys)?;
    let hidden_size = keys.required(&["hidden_size"])?;
    let mut layers = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        let place = Place { index, of: blocks.len(), hidden_size };
        if matches!(block, Block::Whole | Block::Attention | Block::Mamba) {
            tally(&mut layers, attention::read(&keys, place, *block)?);
        }
        if matches!(block, Block::Whole | Block::Dense | Block::Experts) {
            tally(&mut layers, feed_forward::read(&keys, place, *block)?);
        }
    }
    let either = |key: &'static str| keys.get(key).or(outer.get(key).filter(|it| !it.is_null()));
    let per_layer = keys.size(&["hidden_size_per_layer_input"])?;
    let model = ModelSpec {
        num_hidden_layers: blocks.len() as u32,
        hidden_size,
        vocab_size: keys.required(&["vocab_size"])?,
        tie_word_embeddings: either("tie_word_embeddings")
            .and_then(Value::as_bool)
            .filter(|&it| it),
        extra_embedding_size: per_layer.map(|size| size.saturating_mul(blocks.len() as u32)),
        encoder_parameters: encoder_parameters(&outer["vision_config"]),
        checkpoint: quantization::read(&keys, either("quantization_config"), &layers),
        layers: Some(layers),
        ..ModelSpec::default()
    };
    model.validate().map_err(|invalid| invalid.to_string())?;
    Ok((model, keys.not_understood()))
}

/// What a layer holds.
#[derive(Clone, Copy, PartialEq)]
enum Block {
    /// Attention of some kind, and then a feed-forward part.
    Whole,
    Attention,
    Mamba,
    Dense,
    Experts,
}

/// Which layer is being read.
#[derive(Clone, Copy)]
struct Place {
    index: usize,
    of: usize,
    hidden_size: u32,
}

impl Place {
    /// Whether it ends a run of `period` layers.
    fn ends_period(self, period: u32) -> bool {
        (self.index + 1).is_multiple_of(period as usize)
    }

    /// Whether it is among the last layers, which use the KV of earlier ones.
    fn borrows_kv(self, keys: &Keys) -> Read<bool> {
        Ok(self.of - self.index <= keys.size(&["num_kv_shared_layers"])?.unwrap_or(0) as usize)
    }
}

fn blocks(keys: &Keys) -> Read<Vec<Block>> {
    let block = |key: &str, name: &str| match name {
        "M" | "mamba" | "linear_attention" => Ok(Block::Mamba),
        "*" | "attention" | "full_attention" => Ok(Block::Attention),
        "E" | "moe" => Ok(Block::Experts),
        "-" | "mlp" => Ok(Block::Dense),
        _ => Err(format!("{key} has a kind of layer that is not known: `{name}`")),
    };
    let pattern = keys.get("hybrid_override_pattern").and_then(Value::as_str);
    let blocks: Vec<Block> = match (pattern, keys.list("layers_block_type")) {
        (Some(pattern), _) => {
            let letters = pattern.chars().map(String::from);
            letters.map(|name| block("hybrid_override_pattern", &name)).collect::<Read<_>>()?
        }
        (None, Some(names)) => {
            let names = names.iter().map(|name| name.as_str().unwrap_or("?"));
            names.map(|name| block("layers_block_type", name)).collect::<Read<_>>()?
        }
        (None, None) => {
            let count = keys.required(&["num_hidden_layers", "num_layers"])? as usize;
            vec![Block::Whole; count.min(MOST_LAYERS + 1)]
        }
    };
    keys.get("num_hidden_layers");
    if blocks.len() > MOST_LAYERS {
        return Err(format!("num_hidden_layers must be at most {MOST_LAYERS}"));
    }
    Ok(blocks)
}

/// Counts a part with the others like it.
fn tally(kinds: &mut Vec<Layers>, part: Layers) {
    match kinds.iter_mut().find(|kind| Layers { count: 0, ..**kind } == part) {
        Some(kind) => kind.count += 1,
        None if part == Layers::default() => {}
        None => kinds.push(Layers { count: 1, ..part }),
    }
}

/// A file leaves out what has the default of its class in `transformers`. Those of Gemma differ
/// from everybody else's.
fn with_library_defaults(config: &Value) -> Value {
    let defaults = match config["model_type"].as_str() {
        Some("gemma") => json!({"tie_word_embeddings": true}),
        Some("gemma2") => json!({"tie_word_embeddings": true, "sliding_window_pattern": 2}),
        Some("gemma3_text") => json!({
            "tie_word_embeddings": true, "sliding_window_pattern": 6, "vocab_size": 262_208,
            "head_dim": 256, "num_attention_heads": 8, "num_key_value_heads": 4,
        }),
        _ => json!({}),
    };
    let entries = [&defaults, config].into_iter().filter_map(Value::as_object).flatten();
    entries.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Of a vision transformer's layers, which are nearly all of it.
fn encoder_parameters(config: &Value) -> Option<u64> {
    let keys = Keys::new(config);
    let size = |names: &[&'static str]| keys.size(names).ok()?.map(f64::from);
    let layers = size(&["num_hidden_layers", "vt_num_hidden_layers", "depth"])?;
    let hidden = size(&["vt_hidden_size", "hidden_size"])?;
    let inner = size(&["intermediate_size", "vt_intermediate_size"])?;
    Some((layers * hidden * (4.0 * hidden + 2.0 * inner)) as u64)
}
