use serde_json::{Value, json};

use super::parse;
use crate::scenario::{ModelSpec, Precision};
use crate::timing::MODELS;

/// Eight small layers, with these keys added.
fn config(more: &Value) -> String {
    let mut config = json!({"num_hidden_layers": 8, "hidden_size": 512, "intermediate_size": 1024,
                            "num_attention_heads": 8, "vocab_size": 1000});
    config.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    config.to_string()
}

fn read(more: &Value) -> ModelSpec {
    let (model, unread) = parse(&config(more)).unwrap();
    assert_eq!(unread, [""; 0]);
    model
}

/// Its kinds of layer in order, like `6 window, 8 dense 1024, 2 full`.
fn outline(model: &ModelSpec) -> String {
    let kind = |it: &crate::scenario::Layers| match (it.attention, it.dense, it.experts) {
        (Some(it), ..) if it.sparse.is_some() => "sparse".into(),
        (Some(it), ..) if it.window.is_some() => "window".into(),
        (Some(it), ..) if it.chunk.is_some() => "chunk".into(),
        (Some(_), ..) => "full".into(),
        (_, Some(it), _) => format!("dense {}", it.width),
        (_, _, Some(it)) => format!("experts {}+{}", it.width, it.shared_width.unwrap_or(0)),
        _ => "recurrent".into(),
    };
    let kinds = model.all_layers().into_iter().map(|it| format!("{} {}", it.count, kind(&it)));
    kinds.collect::<Vec<_>>().join(", ")
}

#[test]
fn a_config_gives_the_catalogues_model() {
    let config = json!({
        "first_k_dense_replace": 3, "hidden_size": 7168, "intermediate_size": 18432,
        "kv_lora_rank": 512, "moe_intermediate_size": 2048, "n_routed_experts": 256,
        "n_shared_experts": 1, "num_attention_heads": 128, "num_experts_per_tok": 8,
        "num_hidden_layers": 61, "q_lora_rank": 1536, "qk_nope_head_dim": 128,
        "qk_rope_head_dim": 64, "rope_theta": 10000, "v_head_dim": 128, "vocab_size": 129280,
        "quantization_config": {"quant_method": "fp8"},
    });
    let expected = &MODELS.find("deepseek-v3").unwrap().spec;
    assert_eq!(&parse(&config.to_string()).unwrap().0, expected);
    assert_eq!(&parse(&json!({"text_config": config}).to_string()).unwrap().0, expected);
}

#[test]
fn every_way_to_tell_attention_apart_is_read() {
    let plain = "8 full, 8 dense 1024";
    let (windows, delta) = ("6 window, 8 dense 1024, 2 full", "6 recurrent, 8 dense 1024, 2 full");
    for (more, expected) in [
        (json!({"sliding_window": null}), plain),
        (json!({"sliding_window": 64, "use_sliding_window": false}), plain),
        (json!({"sliding_window": 4096, "max_position_embeddings": 4096}), plain),
        (json!({"sliding_window": 64}), "8 window, 8 dense 1024"),
        (json!({"sliding_window": 64, "max_window_layers": 6}), "6 full, 8 dense 1024, 2 window"),
        (json!({"sliding_window": 64, "sliding_window_pattern": 4}), windows),
        (json!({"sliding_window": 64, "sliding_window_pattern": "LLLG"}), windows),
        (json!({"sliding_window": 64, "hybrid_layer_pattern": [1, 1, 1, 0, 1, 1, 1, 0]}), windows),
        (json!({"sliding_window": 64, "model_type": "gemma2"}), "4 window, 8 dense 1024, 4 full"),
        (
            json!({"attention_chunk_size": 64, "no_rope_layers": []}),
            "6 chunk, 8 dense 1024, 2 full",
        ),
        (
            json!({"full_attention_interval": 4, "linear_num_value_heads": 8, "linear_key_head_dim": 64}),
            delta,
        ),
        (
            json!({"linear_attn_config": {"kda_layers": [1, 2, 3, 5, 6, 7], "num_heads": 8, "head_dim": 64}}),
            delta,
        ),
        (
            json!({"kv_lora_rank": 512, "index_topk": 64, "index_n_heads": 4, "index_head_dim": 64}),
            "8 sparse, 8 dense 1024",
        ),
    ] {
        assert_eq!(outline(&read(&more)), expected, "{more}");
    }
}

#[test]
fn every_way_to_place_experts_is_read() {
    let mixture = |mut more: Value| {
        (more["num_experts"], more["num_experts_per_tok"]) = (json!(16), json!(2));
        outline(&read(&more)).replace("8 full, ", "")
    };
    let after_two = "2 dense 1024, 6 experts 1024+0";
    for (more, expected) in [
        (json!({"intermediate_size": null, "moe_intermediate_size": 64}), "8 experts 64+0"),
        (json!({"first_k_dense_replace": 2}), after_two),
        (json!({"mlp_only_layers": [0, 1]}), after_two),
        (json!({"moe_layer_freq": [0, 0, 1, 1, 1, 1, 1, 1]}), after_two),
        (json!({"moe_layers_enum": "2,3,4,5,6,7"}), after_two),
        (json!({"num_shared_experts": 2, "moe_intermediate_size": 64}), "8 experts 64+128"),
        (json!({"enable_moe_block": true, "moe_intermediate_size": 64}), "8 experts 64+1024"),
        (json!({"enable_moe_block": false}), "8 dense 1024"),
        (
            json!({"interleave_moe_layer_step": 2, "intermediate_size_mlp": 2048}),
            "4 dense 2048, 4 experts 1024+1024",
        ),
    ] {
        assert_eq!(mixture(more.clone()), expected, "{more}");
    }
}

#[test]
fn layers_of_one_part_each_are_read_in_both_spellings() {
    let mut more = json!({"num_hidden_layers": null, "mamba_num_heads": 8, "ssm_state_size": 16,
        "mlp_hidden_act": "relu2", "n_routed_experts": 4, "num_experts_per_tok": 1,
        "layers_block_type": ["mamba", "moe", "mamba", "attention", "mlp"]});
    let listed = read(&more);
    assert_eq!(outline(&listed), "2 recurrent, 1 experts 1024+0, 1 full, 1 dense 1024");
    assert_eq!(listed.all_layers()[3].dense.unwrap().gated, Some(false));
    (more["layers_block_type"], more["hybrid_override_pattern"]) = (Value::Null, json!("MEM*-"));
    assert_eq!(read(&more), listed);
}

#[test]
fn a_checkpoint_says_its_format_and_what_it_left_out() {
    let four_bits =
        |kind: &str| json!({"0": {"weights": {"num_bits": 4, "type": kind, "group_size": 16}}});
    let bf16 = Some(Precision::Bf16);
    for (quantization, precision, attention) in [
        (
            json!({"quant_method": "fp8", "ignore": ["model.layers.0.self_attn.q_proj"]}),
            Precision::Fp8,
            None,
        ),
        (json!({"quant_method": "fp8", "ignore": ["*.self_attn.q_norm"]}), Precision::Fp8, None),
        (json!({"quant_method": "awq", "bits": 4}), Precision::Int4, None),
        (
            json!({"config_groups": four_bits("int"), "ignore": ["re:.*self_attn.*"]}),
            Precision::Int4,
            bf16,
        ),
        (json!({"config_groups": four_bits("float")}), Precision::Nvfp4, None),
    ] {
        let checkpoint = read(&json!({"quantization_config": quantization})).checkpoint.unwrap();
        assert_eq!((checkpoint.precision, checkpoint.attention), (precision, attention));
    }
}

#[test]
fn what_python_writes_is_read() {
    let text = config(&json!({"time_step_limit": [0.0, 1.5]})).replace("1.5", "Infinity");
    assert_eq!(parse(&text.replace(":8,", ":8.0,")).unwrap().0, read(&json!({})));
}

#[test]
fn a_telling_key_that_is_not_understood_is_named() {
    let more = json!({"kv_fold_rank": 4, "num_ghost_experts": 0, "attention_dropout": 0.1, "top_k": 50,
        "layer_types": vec!["psychic_attention"; 8], "linear_attn_config": {"state_rank": 2},
        "quantization_config": {"quant_method": "ternary"}});
    let expected = [
        "layer_types: psychic_attention",
        "quantization_config: ternary",
        "kv_fold_rank",
        "linear_attn_config.state_rank",
    ];
    assert_eq!(parse(&config(&more)).unwrap().1, expected);
}

#[test]
fn a_bad_config_says_what_is_wrong() {
    assert!(parse("[]").unwrap_err().contains("no num_hidden_layers"));
    for (more, complaint) in [
        (json!({"hidden_size": 512.5}), "hidden_size is not a whole number"),
        (json!({"num_hidden_layers": 4e9}), "num_hidden_layers must be at most"),
        (json!({"layer_types": ["full_attention"]}), "layer_types lists 1 layers"),
        (json!({"hybrid_override_pattern": "*Q"}), "not known: `Q`"),
        (json!({"num_experts": 4}), "no num_experts_per_tok"),
    ] {
        let said = parse(&config(&more)).unwrap_err();
        assert!(said.contains(complaint), "{said}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_configs_are_the_built_in_models() {
    let folder =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/models")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().unwrap() == "json").collect();
    assert_eq!(paths.len(), 30);
    for path in paths {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let built_in = MODELS.find(name).unwrap().spec.clone();
        assert_eq!(
            parse(&std::fs::read_to_string(&path).unwrap()),
            Ok((built_in, vec![])),
            "{name}"
        );
    }
}
