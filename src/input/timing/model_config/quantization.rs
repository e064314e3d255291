//! `quantization_config`: the format of the weights, and the parts that were left in bf16.

use std::collections::BTreeSet;

use serde_json::Value;

use super::keys::{Keys, whole};
use crate::scenario::{Checkpoint, Layers, Precision};

pub fn read(keys: &Keys, config: Option<&Value>, layers: &[Layers]) -> Option<Checkpoint> {
    let experts = keys.get("expert_dtype").filter(|&dtype| dtype == "fp4").map(|_| Precision::Fp4);
    let config = config?;
    let groups = config["config_groups"].as_object();
    let weights =
        groups.and_then(|groups| groups.values().next()).map_or(config, |it| &it["weights"]);
    let Some(precision) = precision(config, weights) else {
        keys.puzzle("quantization_config", config["quant_method"].as_str().unwrap_or("no method"));
        return None;
    };
    let lists = ["ignore", "modules_to_not_convert", "exclude_modules", "ignored_layers"];
    let names = lists.iter().filter_map(|&list| config[list].as_array()).flatten();
    let skipped: Vec<&str> = (names.filter_map(Value::as_str))
        .filter(|name| !["vision", "visual", "mtp"].iter().any(|other| name.contains(other)))
        .map(|name| name.trim_end_matches(['*', '.', '$']))
        .collect();
    // A part is left out by a pattern, or by its name in most of the layers that have it.
    let left_in_bf16 = |has: fn(&Layers) -> bool, is_part: fn(&str) -> bool| {
        let count: u32 = layers.iter().filter(|it| has(it)).map(|it| it.count).sum();
        let layer = |name: &&str| name.split('.').find_map(|word| word.parse::<u32>().ok());
        let named: BTreeSet<_> = skipped.iter().filter(|name| is_part(name)).map(layer).collect();
        let is_most = named.contains(&None) || 2 * named.len() > count as usize;
        (count > 0 && is_most).then_some(Precision::Bf16)
    };
    let group_size = whole("group_size", &weights["group_size"]).ok();
    Some(Checkpoint {
        precision,
        attention: left_in_bf16(|it| it.attention.is_some(), is_attention),
        dense: left_in_bf16(|it| it.dense.is_some(), is_dense),
        shared_experts: left_in_bf16(|it| it.experts.is_some(), is_shared_expert),
        experts,
        group_size: group_size.filter(|&size| size > 0 && precision == Precision::Int4),
    })
}

fn precision(config: &Value, weights: &Value) -> Option<Precision> {
    let name = config["quant_algo"].as_str().or(config["quant_method"].as_str());
    let name = name.unwrap_or_default().to_lowercase();
    let bits = weights["num_bits"].as_u64().or(weights["bits"].as_u64());
    Some(match bits {
        _ if name.contains("nvfp4") => Precision::Nvfp4,
        _ if name.contains("mxfp4") => Precision::Fp4,
        _ if name.contains("fp8") => Precision::Fp8,
        // Eight-bit integers take as much memory, and about as much time.
        Some(8) => Precision::Fp8,
        Some(4) if weights["type"] != "float" => Precision::Int4,
        Some(4) if weights["group_size"] == 16 => Precision::Nvfp4,
        Some(4) => Precision::Fp4,
        _ => return None,
    })
}

fn is_attention(name: &str) -> bool {
    ["self_attn", "q_proj", "q_b_proj"].iter().any(|end| name.ends_with(end))
}

fn is_dense(name: &str) -> bool {
    name.ends_with("mlp")
        || name.contains("mlp") && name.contains("proj") && !name.contains("expert")
}

fn is_shared_expert(name: &str) -> bool {
    name.contains("shared_expert") && !name.ends_with("_gate")
}
