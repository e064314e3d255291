//! The feed-forward part of a layer: one network, or a mixture of experts.

use serde_json::Value;

use super::keys::{Keys, Read, is_set};
use super::{Block, Place};
use crate::scenario::{Dense, Experts, Layers};

const PER_TOKEN: [&str; 5] = [
    "num_experts_per_tok",
    "num_experts_per_token",
    "experts_per_token",
    "top_k_experts",
    "moe_top_k",
];

pub fn read(keys: &Keys, place: Place, block: Block) -> Read<Layers> {
    let activation = keys.get("mlp_hidden_act").or(keys.get("hidden_act"));
    let gated = activation.is_some_and(|name| name == "relu2").then_some(false);
    let routed =
        keys.size(&["num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"])?;
    let is_enabled = keys.flag("enable_moe_block").or(keys.flag("use_moe")) != Some(false);
    let is_mixture = match block {
        Block::Whole => has_experts(keys, place)? && is_enabled && routed.is_some(),
        _ => block == Block::Experts,
    };
    let own_width = keys.size(&["dense_intermediate_size", "intermediate_size_mlp"])?;
    keys.size(&PER_TOKEN)?;
    if is_mixture {
        let routed = routed.map_or_else(|| keys.required(&["num_experts"]), Ok)?;
        let experts = Experts { gated, ..experts(keys, routed)? };
        return Ok(Layers { experts: Some(experts), ..Layers::default() });
    }
    let width = match keys.of_layer("block_configs", place.index)? {
        Some(own) => pruned_width(&own["ffn"], place),
        None => Some(own_width.map_or_else(|| keys.required(&["intermediate_size"]), Ok)?),
    };
    let is_doubled = keys.flag("use_double_wide_mlp") == Some(true) && place.borrows_kv(keys)?;
    let width = width.map(|width| width.saturating_mul(1 + u32::from(is_doubled)));
    Ok(Layers { dense: width.map(|width| Dense { width, gated }), ..Layers::default() })
}

/// Whether no rule of the config makes this layer of a mixture dense.
fn has_experts(keys: &Keys, place: Place) -> Read<bool> {
    let index = place.index;
    let first = keys.size(&["first_k_dense_replace", "num_dense_layers"])?.unwrap_or(0);
    let by_frequency = match keys.of_layer("moe_layer_freq", index)? {
        Some(flag) => is_set(flag),
        None => index.is_multiple_of(keys.size(&["moe_layer_freq"])?.unwrap_or(1) as usize),
    };
    let step = keys.size(&["decoder_sparse_step", "interleave_moe_layer_step"])?.unwrap_or(1);
    let numbers = keys.get("moe_layers_enum").and_then(Value::as_str);
    let rules = [
        index >= first as usize,
        by_frequency,
        place.ends_period(step),
        keys.lists("mlp_only_layers", index) != Some(true),
        keys.lists("moe_layers", index) != Some(false),
        keys.of_layer("mlp_layer_types", index)?.is_none_or(|name| name != "dense"),
        numbers.is_none_or(|list| list.split(',').any(|it| it.trim().parse() == Ok(index))),
    ];
    Ok(!rules.contains(&false))
}

fn experts(keys: &Keys, routed: u32) -> Read<Experts> {
    let width =
        keys.required(&["moe_intermediate_size", "expert_intermediate_size", "intermediate_size"])?;
    let shared_width = keys.size(&[
        "shared_expert_intermediate_size",
        "moe_shared_expert_intermediate_size",
        "shared_intermediate_size",
        "share_expert_dim",
    ])?;
    let shared =
        keys.size(&["n_shared_experts", "num_shared_experts", "moe_num_shared_experts"])?;
    // With either of these keys, a network of `intermediate_size` runs beside the experts.
    let is_beside = keys.get("intermediate_size_mlp").or(keys.get("enable_moe_block")).is_some();
    let beside = keys.size(&["intermediate_size"])?.filter(|_| is_beside);
    Ok(Experts {
        routed,
        per_token: keys.required(&PER_TOKEN)?,
        width,
        shared_width: shared_width.or(shared.map(|count| count.saturating_mul(width))).or(beside),
        input_width: keys.size(&["moe_latent_size", "routed_expert_hidden_size"])?,
        gated: None,
    })
}

/// A pruned model gives a multiple of the hidden size, as if for two matrices, or no network.
fn pruned_width(network: &Value, place: Place) -> Option<u32> {
    let width = 2.0 * network["ffn_mult"].as_f64()? * f64::from(place.hidden_size) / 3.0;
    (width as u32).checked_next_multiple_of(256)
}
