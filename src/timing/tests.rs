use serde_json::{Value, json};

use super::testing::*;
use super::*;
use crate::base::time::to_ms;

fn settings(json: Value) -> TimingSettings {
    let settings: TimingSettings = serde_json::from_value(json).unwrap();
    settings.validate("timing").unwrap();
    settings
}

fn timing(json: Value) -> Timing {
    build(&settings(json))
}

#[test]
fn the_polynomial_gives_the_mockers_values() {
    let polynomial = timing(json!({"kind": "polynomial"}));
    assert_eq!(polynomial.pass(&prefill(1000, 0)), 32_105_859);
    assert!((to_ms(polynomial.pass(&prefill(8192, 0))) - 169.137).abs() < 5e-4);
    assert_eq!(polynomial.pass(&decode(2, POOL / 4)), 26_310_000);
    assert_eq!(polynomial.pass(&decode(2, POOL)), 34_010_000);
    let uneven = PassShape { prefill_requests: 3, ..prefill(1000, 1) };
    assert_eq!(polynomial.pass(&uneven), polynomial.pass(&prefill(999, 0)));
}

#[test]
fn speedup_ratios_divide_their_parts() {
    let fast = timing(json!({"kind": "polynomial", "speedup_ratio": 2, "decode_speedup_ratio": 5}));
    let mixed = PassShape { decode_requests: 1, decode_context: POOL / 2, ..prefill(1000, 0) };
    assert_eq!(fast.pass(&mixed), 16_052_929 + 2_631_000);
}

#[test]
fn following_decodes_equal_single_passes() {
    for json in [
        json!({"kind": "constant", "pass_ms": 0.25}),
        json!({"kind": "polynomial", "decode_speedup_ratio": 3}),
        json!({}),
        json!({"model": "deepseek-v3", "gpu": "h200", "tensor_parallel": 8, "precision": "fp8"}),
    ] {
        let timing = timing(json);
        for (requests, draft_tokens) in [(0, 0), (1, 0), (7, 3), (900, 0)] {
            let first = PassShape { draft_tokens, ..decode(requests, 1000) };
            let mut lengths = Vec::new();
            timing.following_decodes(&PassShape { prefill_tokens: 9, ..first }, 300, &mut lengths);
            let single =
                |n: u64| timing.pass(&PassShape { draft_tokens, ..decode(requests, 1000 + n) });
            assert_eq!(lengths, (1..=300).map(single).collect::<Vec<_>>());
        }
    }
}

#[test]
fn the_default_model_sizes_the_cache() {
    let mut fits = None;
    let timing = Timing::new(&TimingSettings::default(), EngineKind::Vllm, |tokens| {
        *fits.insert(tokens.unwrap())
    });
    assert_eq!(timing.unwrap().kv_bytes_per_token(), Some(131_072));
    assert!((440_000..455_000).contains(&fits.unwrap()), "{fits:?}");
}

fn kv_tokens(json: Value) -> f64 {
    deployment(&settings(json)).unwrap().unwrap().kv_tokens()
}

fn refusal(json: Value) -> String {
    let settings: TimingSettings = serde_json::from_value(json).unwrap();
    let checked = settings.validate("timing").and_then(|()| deployment(&settings).map(drop));
    checked.unwrap_err().to_string()
}

/// Parameter counts as the models' makers publish them.
#[test]
fn the_catalogue_has_the_published_sizes() {
    let billions = [
        ("llama-3.1-8b", 8.03, 131_072),
        ("llama-3.1-70b", 70.6, 327_680),
        ("llama-3.1-405b", 405.9, 516_096),
        ("llama-2-70b", 69.0, 327_680),
        ("qwen3-8b", 8.2, 147_456),
        ("qwen3-32b", 32.8, 262_144),
        ("qwen3-30b-a3b", 30.5, 98_304),
        ("qwen3-235b-a22b", 235.0, 192_512),
        ("mixtral-8x7b", 46.7, 131_072),
        ("mixtral-8x22b", 141.0, 229_376),
        ("deepseek-v3", 671.0, 70_272),
        ("gpt-oss-120b", 116.8, 73_728),
    ];
    assert_eq!(billions.len(), MODELS.entries().len());
    for (name, billions, kv_bytes) in billions {
        let settings = settings(json!({"model": name}));
        let placed = Deployment::new(&settings).unwrap();
        placed.model.validate().unwrap();
        assert!((placed.weight_bytes() / 2e9 / billions - 1.0).abs() < 0.004, "{name}");
        assert_eq!(placed.kv_bytes_per_token(), f64::from(kv_bytes), "{name}");
    }
}

#[test]
fn names_are_found_as_people_write_them() {
    for name in ["Llama-3.1-8B", "nvidia/Llama-3.1-8B-Instruct-FP8", "meta-llama/Meta-Llama-3.1-8B"]
    {
        assert_eq!(MODELS.find(name).unwrap().name, "llama-3.1-8b");
    }
    assert_eq!(GPUS.find("H200_SXM").unwrap().name, "h200-sxm");
}

#[test]
fn memory_settings_size_the_cache() {
    let base = kv_tokens(json!({}));
    assert_eq!(kv_tokens(json!({"kv_cache_dtype": "fp8"})), 2.0 * base);
    let tenth = 7.96 * 8192.0;
    assert!((base - kv_tokens(json!({"gpu_memory_utilization": 0.8})) - tenth).abs() < 1.0);
    assert!(kv_tokens(json!({"precision": "fp8"})) > 1.1 * base);
    // Past its 8 KV heads the cache is copied, so more GPUs add next to nothing.
    let on = |gpus: u32| kv_tokens(json!({"tensor_parallel": gpus}));
    assert!(on(8) > 2.0 * on(4) && on(16) < 1.02 * on(8));
}

/// Worked by hand, for a model with 10,000 weights in its layer and 1,000 in its output embedding.
#[test]
fn the_roofline_adds_up() {
    let toy = |gpus: u32| {
        timing(json!({
            "model": {"num_hidden_layers": 1, "hidden_size": 10, "intermediate_size": 320,
                      "num_attention_heads": 2, "vocab_size": 100},
            "gpu": {"memory_gib": 8, "memory_gigabytes_per_second": 2, "bf16_tflops": 0.02,
                    "link_gigabytes_per_second": 1},
            "tensor_parallel": gpus,
            "calibration": {"compute_efficiency": 0.5, "attention_efficiency": 0.25,
                            "memory_efficiency": 0.5, "link_efficiency": 0.5,
                            "layer_overhead_us": 1, "collective_latency_us": 4,
                            "pass_overhead_us": 2, "sequence_overhead_us": 0.1},
        }))
    };
    // A byte takes 1 ns, a matrix operation 0.1 ns and one of attention 0.2 ns.
    assert_eq!(toy(1).pass(&decode(2, 50)), 3_200 + 20_000 + 2_000 + 100 * 40);
    assert_eq!(toy(1).pass(&prefill(100, 0)), 3_100 + 200_000 + 2_000 + 5050 * 8);
    assert_eq!(toy(1).pass(&prefill(100, 1000)), toy(1).pass(&prefill(100, 0)) + 100_000 * 8);
    assert_eq!(toy(2).pass(&decode(2, 50)), 3_200 + 26_000 / 2 + 2 * (4_000 + 2 * 40));
}

#[test]
fn each_setting_moves_the_time_its_way() {
    let ms = |json: Value, shape: PassShape| to_ms(timing(json).pass(&shape));
    let (long, wide) = (prefill(8192, 0), decode(64, 4000));
    assert!(ms(json!({"precision": "fp8"}), long) < 0.85 * ms(json!({}), long));
    assert!(ms(json!({"kv_cache_dtype": "fp8"}), wide) < 0.8 * ms(json!({}), wide));
    assert!((ms(json!({"speedup_ratio": 2}), long) * 2.0 - ms(json!({}), long)).abs() < 1e-5);
    // An A100 has no fp8 arithmetic: it only reads less.
    let a100 = |precision: &str, shape| ms(json!({"gpu": "a100", "precision": precision}), shape);
    assert!(a100("fp8", long) >= a100("bf16", long));
    assert!(a100("fp8", decode(1, 1)) < 0.7 * a100("bf16", decode(1, 1)));

    let mixture = |parallel: bool, shape| {
        ms(json!({"model": "mixtral", "tensor_parallel": 8, "expert_parallel": parallel}), shape)
    };
    assert!(mixture(false, decode(32, 1)) > 1.4 * mixture(false, decode(1, 1)));
    assert!(mixture(true, decode(1, 1)) > mixture(false, decode(1, 1)));
    assert!(mixture(true, long) < mixture(false, long));
}

#[test]
fn a_model_that_does_not_fit_is_told_what_would() {
    let said = refusal(json!({"model": "llama-3.1-70b"}));
    assert!(said.contains("does not fit on 1 x h100-sxm: its weights take 131 GiB"), "{said}");
    assert!(said.contains("`tensor_parallel: 2`") && said.contains("`gpu: b200-sxm`"), "{said}");
}

#[test]
fn bad_settings_name_their_key() {
    for (json, start) in [
        (json!({"pass_ms": 1}), "timing.pass_ms: has no effect with `kind: roofline`"),
        (json!({"kind": "polynomial", "gpu": "h100"}), "timing.gpu: has no effect"),
        (json!({"kind": "table"}), "timing.kind: a table needs `path`"),
        (json!({"kind": "constant", "pass_ms": 0}), "timing.pass_ms: must be from"),
        (json!({"calibration": {"memory_efficiency": 85}}), "timing.calibration.memory_efficiency"),
        (json!({"tensor_parallel": 3}), "tensor_parallel: must divide the 32 attention heads"),
        (json!({"expert_parallel": true}), "expert_parallel: llama-3.1-8b does not have"),
        (json!({"gpu": "h10-sxm"}), "gpu: `h10-sxm` is not built in (did you mean `h100-sxm`?)"),
    ] {
        let said = refusal(json);
        assert!(said.starts_with(start), "{said}");
    }
}
