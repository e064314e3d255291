use super::*;
use crate::scenario::CacheGroup::{Full, Mamba, SlidingWindow};
use crate::scenario::EngineKind;

/// What real vLLM servers logged, from LLMServingSim (MIT), inference-sim and llm-d (Apache-2.0).
#[test]
fn capacity_is_near_that_of_real_servers() {
    let logged = [
        ("llama-3.1-8b", "rtx-4090", 1, 2048, 41_408),
        ("codellama-34b", "h100", 1, 64, 44_640),
        ("codellama-34b", "h100", 1, 4096, 40_592),
        ("llama-2-7b", "h100", 1, 4096, 119_008),
        ("llama-4-scout-fp8", "h100", 2, 2048, 132_048),
        ("llama-2-7b", "h100", 1, 2048, 119_408),
        ("llama-3.1-70b", "h100", 4, 8192, 484_016),
        ("llama-3.1-70b", "h100", 4, 2048, 486_800),
        ("mistral-nemo-12b", "h100", 2, 1024, 768_144),
        ("mistral-nemo-12b", "h100", 1, 2048, 308_016),
        ("qwen2.5-7b", "h100", 1, 2048, 1_045_632),
        ("qwen2.5-7b", "h100", 1, 1024, 1_045_888),
        ("llama-3.1-70b", "h100", 4, 8192, 461_376),
        ("qwen3-32b", "h100", 2, 8192, 307_328),
    ];
    let mut errors = logged.map(|(model, gpu, gpus, token_budget, tokens)| {
        let json = json!({"model": model, "gpu": gpu, "tensor_parallel": gpus,
                          "gpu_memory_utilization": 0.9});
        (placed(json, Server { token_budget, ..version_2() }).kv_tokens() / f64::from(tokens) - 1.0)
            .abs()
    });
    errors.sort_by(f64::total_cmp);
    assert!(errors[7] < 0.01 && errors[13] < 0.08, "{errors:?}");
}

fn model(layers: u32, kinds: Value) -> Value {
    json!({"num_hidden_layers": layers, "hidden_size": 2048, "vocab_size": 1000, "layers": kinds})
}

/// As vLLM 0.35.0's own functions give them for 20 GiB.
#[test]
fn groups_and_blocks_are_vllms() {
    let gemma = json!({"heads": 32, "kv_heads": 16, "head_dim": 128});
    let local = json!({"heads": 32, "kv_heads": 16, "head_dim": 128, "window": 1024});
    let gemma_3 = json!([{"count": 52, "attention": local}, {"count": 10, "attention": gemma}]);
    let qwen3_next = json!([
        {"count": 36, "recurrent": {"heads": 32, "head_dim": 128, "key_heads": 16, "key_dim": 128}},
        {"count": 12, "attention": {"heads": 16, "kv_heads": 2, "head_dim": 256}},
    ]);
    for (model, (other, others), block_size, blocks) in [
        (json!("gpt-oss-120b"), (SlidingWindow { window: 128 }, 1), 64, 9102),
        (model(62, gemma_3), (SlidingWindow { window: 1024 }, 6), 64, 4096),
        (model(48, qwen3_next), (Mamba, 3), 576, 1517),
    ] {
        let placed = placed(json!({"model": model, "kv_cache_memory_gib": 20}), version_2());
        let groups = [vec![other; others], vec![Full]].concat();
        assert_eq!((placed.cache_groups(), placed.block_size(64)), (groups.clone(), block_size));
        assert_eq!(placed.blocks(&groups, block_size), blocks - 1);
        assert_eq!(placed.cache_approximation(), None);
    }
}

#[test]
fn a_mix_that_no_recording_covers_says_what_is_approximated() {
    for (name, groups, said) in [
        ("llama-4-maverick", 1, "chunked attention is cached as full attention"),
        ("gemma-4-26b-a4b", 11, "unequal amounts"),
    ] {
        let placed = placed(json!({"model": name}), version_2());
        assert_eq!(placed.cache_groups().len(), groups);
        assert!(placed.cache_approximation().unwrap().contains(said));
    }
    let latent = placed(json!({"model": "glm-5"}), version_2());
    assert_eq!((latent.cache_groups(), latent.cache_approximation()), (vec![Full], None));
}

#[test]
fn memory_settings_size_the_cache() {
    let tokens = |json| placed(json, Server::default()).kv_tokens();
    let base = tokens(json!({}));
    assert_eq!(tokens(json!({"kv_cache_dtype": "fp8"})), 2.0 * base);
    assert!((base - tokens(json!({"gpu_memory_utilization": 0.8})) - 7.96 * 8192.0).abs() < 1.0);
    assert!(tokens(json!({"precision": "fp8"})) > 1.1 * base);
    // Past its 8 KV heads the cache is copied, so more GPUs add next to nothing.
    let on = |gpus: u32| tokens(json!({"tensor_parallel": gpus}));
    assert!(on(8) > 2.0 * on(4) && on(16) < 1.02 * on(8));
}

#[test]
fn stages_and_ranks_that_share_experts_leave_more_room() {
    let tokens = |server| placed(json!({"model": "qwen3-30b-a3b"}), server).kv_tokens();
    let base = tokens(version_2());
    assert!(tokens(Server { stages: 2, ..version_2() }) > 4.0 * base);
    assert!(tokens(Server { ranks: 2, ..version_2() }) > 2.0 * base);
    assert!(tokens(Server { speculates: true, ..version_2() }) < 0.95 * base);
}

#[test]
fn sglang_has_its_own_default_share() {
    for (gpu, token_budget, share) in [("h200", 8192, 0.903), ("b200", 16_384, 0.854)] {
        let server = Server { kind: EngineKind::Sglang, token_budget, ..version_2() };
        assert_eq!(placed(json!({"gpu": gpu}), server).memory_utilization(), share);
    }
}
