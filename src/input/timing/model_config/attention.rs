//! The part of a layer that mixes tokens: attention, linear attention or Mamba.

use serde_json::Value;

use super::keys::{Keys, Read, is_set, whole};
use super::{Block, Place};
use crate::scenario::{Attention, KvSource, Layers, Recurrent, Sparse};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Full,
    Window,
    Chunk,
    Recurrent,
}

pub fn read(keys: &Keys, place: Place, block: Block) -> Read<Layers> {
    let kind = if block == Block::Mamba { Kind::Recurrent } else { kind(keys, place)? };
    if kind == Kind::Recurrent {
        return Ok(Layers { recurrent: Some(recurrent(keys, place)?), ..Layers::default() });
    }
    let mut attention = heads(keys, place, kind)?;
    // A model that was pruned layer by layer describes each one.
    if let Some(own) = keys.of_layer("block_configs", place.index)?.map(|it| &it["attention"]) {
        let Ok(group @ 1..) = whole("n_heads_in_group", &own["n_heads_in_group"]) else {
            return Ok(Layers::default());
        };
        attention.kv_heads = Some(attention.heads / group);
    }
    reach(keys, place, kind, &mut attention)?;
    Ok(Layers { attention: Some(attention), ..Layers::default() })
}

/// The first of the ways to tell that this config uses.
fn kind(keys: &Keys, place: Place) -> Read<Kind> {
    let full_or = |other, is_full: bool| if is_full { Kind::Full } else { other };
    let named =
        keys.of_layer("layer_types", place.index)?.map(|name| match name.as_str().unwrap_or("?") {
            "sliding_attention" => Kind::Window,
            "chunked_attention" => Kind::Chunk,
            "linear_attention" | "mamba" => Kind::Recurrent,
            "full_attention" | "attention" | "deepseek_sparse_attention" => Kind::Full,
            other => {
                keys.puzzle("layer_types", other);
                Kind::Full
            }
        });
    // These two lists count layers from 1.
    let delta = keys.lists("linear_attn_config.kda_layers", place.index + 1);
    let listed_full = keys.lists("linear_attn_config.full_attn_layers", place.index + 1);
    let interval = keys.size(&["full_attention_interval"])?;
    let is_full = (delta.map(|delta| !delta).or(listed_full))
        .or(keys.lists("attn_layer_indices", place.index))
        .or(interval.map(|period| place.ends_period(period)));

    let flagged = keys.of_layer("hybrid_layer_pattern", place.index)?.map(|flag| !is_set(flag));
    let periodic = match keys.get("sliding_window_pattern") {
        Some(Value::String(letters)) => {
            letters.chars().cycle().nth(place.index).map(|it| it == 'G')
        }
        _ => keys.size(&["sliding_window_pattern"])?.map(|period| place.ends_period(period)),
    };
    let rotary = keys.of_layer("no_rope_layers", place.index)?.map(is_set);
    let period = keys.size(&["no_rope_layer_interval"])?.unwrap_or(4);
    let chunked = (keys.size(&["attention_chunk_size"])?)
        .map(|_| full_or(Kind::Chunk, !rotary.unwrap_or(!place.ends_period(period))));
    let first_window = keys.size(&["max_window_layers"])?.unwrap_or(0) as usize;
    Ok(named
        .or(is_full.map(|is_full| full_or(Kind::Recurrent, is_full)))
        .or(flagged.or(periodic).map(|is_full| full_or(Kind::Window, is_full)))
        .or(chunked)
        .unwrap_or(full_or(Kind::Window, place.index < first_window)))
}

/// The shapes of its matrices and of what it caches.
fn heads(keys: &Keys, place: Place, kind: Kind) -> Read<Attention> {
    // Windowed and full layers may each have sizes of their own.
    let size = |windowed: &[&'static str], full: &[&'static str], any: &[&'static str]| {
        let (windowed, full, any) = (keys.size(windowed)?, keys.size(full)?, keys.size(any)?);
        Read::Ok(if kind == Kind::Window { windowed } else { full }.or(any))
    };
    let windowed = ["swa_num_attention_heads", "attention_other_setting.num_attention_heads"];
    let heads = size(&windowed, &[], &[])?.unwrap_or(keys.required(&["num_attention_heads"])?);
    let head_dim = size(
        &["swa_head_dim", "attention_other_setting.head_dim"],
        &["global_head_dim"],
        &["qk_nope_head_dim", "head_dim", "attention_head_dim"],
    )?;
    let head_dim = head_dim.unwrap_or(place.hidden_size / heads);
    let kv_heads = size(
        &["swa_num_key_value_heads", "attention_other_setting.num_attention_groups"],
        &["num_global_key_value_heads"],
        &["num_key_value_heads", "num_attention_groups"],
    )?;
    let (latent, rope_dim) = (keys.size(&["kv_lora_rank"])?, keys.size(&["qk_rope_head_dim"])?);
    // It is the sum of two that have been read.
    keys.get("qk_head_dim");
    let gate = keys.flag("attn_output_gate").or(keys.flag("attention_output_gate"));
    // Models with gated delta networks gate their attention too, and the first had no key for it.
    let gate = gate.or(keys.flag("mla_use_output_gate"));
    let gated = gate.unwrap_or(keys.get("linear_num_value_heads").is_some());
    let one_matrix = keys.flag("attention_k_eq_v") == Some(true) && kind == Kind::Full;
    let output_rank = keys.size(&["o_lora_rank"])?;
    Ok(Attention {
        heads,
        head_dim,
        kv_heads: kv_heads.filter(|&count| latent.is_none() && count != heads),
        value_dim: size(&["swa_v_head_dim"], &[], &["v_head_dim"])?.filter(|&it| it != head_dim),
        kv: (place.borrows_kv(keys)?.then_some(KvSource::Borrowed))
            .or(one_matrix.then_some(KvSource::OneMatrix)),
        latent,
        rope_dim: latent.and(rope_dim),
        query_rank: keys.size(&["q_lora_rank"])?,
        output_rank,
        output_groups: output_rank.and(keys.size(&["o_groups"])?),
        gated: gated.then_some(true),
        ..Attention::default()
    })
}

/// Which earlier tokens it attends to.
fn reach(keys: &Keys, place: Place, kind: Kind, attention: &mut Attention) -> Read<()> {
    let longest = keys.size(&["max_position_embeddings"])?.unwrap_or(u32::MAX);
    let is_on = keys.flag("use_sliding_window") != Some(false);
    let window = keys.size(&["sliding_window", "sliding_window_size"])?;
    attention.window = window.filter(|&size| kind == Kind::Window && is_on && size < longest);
    attention.chunk = keys.size(&["attention_chunk_size"])?.filter(|_| kind == Kind::Chunk);
    let sparse = indexer(keys, place)?;
    let Some(ratio) = keys.of_layer("compress_ratios", place.index)? else {
        attention.sparse = sparse.filter(|_| attention.window.or(attention.chunk).is_none());
        return Ok(());
    };
    // Lightly compressed entries are still too many to attend to, so an indexer chooses.
    let ratio = whole("compress_ratios", ratio)?;
    attention.compression = (ratio > 0).then_some(ratio);
    attention.sparse = sparse.filter(|_| (1..=4).contains(&ratio));
    attention.kv = attention.latent.is_none().then_some(KvSource::OneVector);
    Ok(())
}

fn indexer(keys: &Keys, place: Place) -> Read<Option<Sparse>> {
    let blocks = keys.size(&["sparse_attention_config.sparse_topk_blocks"])?;
    let block = keys.size(&["sparse_attention_config.sparse_block_size"])?.unwrap_or(1);
    let top_k = keys.size(&["index_topk"])?.or(blocks.map(|blocks| blocks.saturating_mul(block)));
    let Some(top_k) = top_k else { return Ok(None) };
    let heads =
        keys.required(&["index_n_heads", "sparse_attention_config.sparse_num_index_heads"])?;
    let head_dim =
        keys.required(&["index_head_dim", "sparse_attention_config.sparse_index_dim"])?;
    let flag = keys.of_layer("sparse_attention_config.sparse_attention_freq", place.index)?;
    let is_on = keys.flag("sparse_attention_config.use_sparse_attention") != Some(false);
    let reuses = keys.of_layer("indexer_types", place.index)?.is_some_and(|it| it == "shared");
    let sparse = Sparse { top_k, heads: if reuses { 0 } else { heads }, head_dim };
    Ok((is_on && flag.is_none_or(is_set)).then_some(sparse))
}

fn recurrent(keys: &Keys, place: Place) -> Read<Recurrent> {
    let (delta_heads, delta_dim) = ("linear_attn_config.num_heads", "linear_attn_config.head_dim");
    let heads = keys.required(&[
        "linear_num_value_heads",
        delta_heads,
        "mamba_num_heads",
        "mamba_n_heads",
    ])?;
    let expansion = keys.size(&["mamba_expand", "expand"])?.unwrap_or(2);
    let head_dim =
        keys.size(&["linear_value_head_dim", delta_dim, "mamba_head_dim", "mamba_d_head"]);
    let key_heads = keys.size(&["linear_num_key_heads", delta_heads, "mamba_n_groups", "n_groups"]);
    let conv_width = keys.size(&[
        "linear_conv_kernel_dim",
        "linear_attn_config.short_conv_kernel_size",
        "conv_kernel",
        "mamba_d_conv",
    ])?;
    let dtype = keys.get("mamba_ssm_dtype").or(keys.get("mamba_ssm_cache_dtype"));
    // Kimi's delta attention always keeps its state in float32.
    let is_float32 = dtype.map_or(keys.get(delta_heads).is_some(), |dtype| dtype == "float32");
    Ok(Recurrent {
        heads,
        head_dim: head_dim?.unwrap_or(place.hidden_size.saturating_mul(expansion) / heads),
        key_heads: key_heads?.unwrap_or(1),
        key_dim: keys.required(&[
            "linear_key_head_dim",
            delta_dim,
            "ssm_state_size",
            "mamba_d_state",
        ])?,
        conv_width: conv_width.filter(|&width| width != 4),
        float32_state: is_float32.then_some(true),
    })
}
