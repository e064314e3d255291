use super::*;
use crate::scenario::Precision;

/// Billions of parameters as the makers publish them: in all, and for a token. Then the bytes of
/// a token's KV in bf16, worked by hand.
const PUBLISHED: [(&str, f64, f64, u32); 35] = [
    ("codellama-34b", 33.7, 33.7, 196_608),
    ("deepseek-r1", 671.0, 37.0, 70_272),
    ("deepseek-v3", 671.0, 37.0, 70_272),
    ("deepseek-v3.2", 671.0, 37.0, 61 * (1152 + 132)),
    ("deepseek-v4-flash", 284.0, 13.0, 21 * (1024 + 132) / 4 + 20 * 1024 / 128),
    ("gemma-4-26b-a4b", 25.2, 3.8, 5 * 4096),
    ("gemma-4-31b-nvfp4", 30.7, 30.7, 10 * 8192),
    ("glm-5", 744.0, 40.0, 78 * (1152 + 132)),
    ("gpt-oss-120b", 116.8, 5.1, 18 * 2048),
    ("gpt-oss-20b", 20.9, 3.6, 12 * 2048),
    ("kimi-k2.5", 1026.0, 32.0, 70_272),
    ("kimi-k3", 2800.0, 104.0, 24 * 1152),
    ("llama-2-70b", 69.0, 69.0, 327_680),
    ("llama-2-7b", 6.74, 6.74, 524_288),
    ("llama-3.1-405b", 405.9, 405.9, 516_096),
    ("llama-3.1-70b", 70.6, 70.6, 327_680),
    ("llama-3.1-8b", 8.03, 8.03, 131_072),
    ("llama-4-maverick", 400.0, 17.0, 12 * 4096),
    ("llama-4-scout-fp8", 109.0, 17.0, 12 * 4096),
    ("minimax-m2.5", 229.0, 10.0, 62 * 4096),
    ("minimax-m3", 428.0, 23.0, 60 * 2048 + 57 * 132),
    ("mistral-nemo-12b", 12.2, 12.2, 163_840),
    ("mixtral-8x22b", 141.0, 39.0, 229_376),
    ("mixtral-8x7b", 46.7, 12.9, 131_072),
    ("nemotron-3-nano-30b-a3b", 31.6, 3.2, 6 * 1024),
    ("nemotron-3-super-120b-a12b", 120.0, 12.0, 8 * 1024),
    ("qwen2.5-7b", 7.6, 7.6, 57_344),
    ("qwen3-235b-a22b", 235.0, 22.0, 192_512),
    ("qwen3-30b-a3b", 30.5, 3.3, 98_304),
    ("qwen3-32b", 32.8, 32.8, 262_144),
    ("qwen3-8b", 8.2, 8.2, 147_456),
    ("qwen3.5-27b", 27.0, 27.0, 16 * 4096),
    ("qwen3.5-35b-a3b", 35.0, 3.0, 10 * 2048),
    ("qwen3.5-397b-a17b", 397.0, 17.0, 15 * 2048),
    ("step-3.7-flash", 196.0, 11.0, 12 * 4096),
];

#[test]
fn the_catalogue_has_the_published_sizes() {
    assert_eq!(PUBLISHED.len(), MODELS.entries().len());
    for (name, all, active, kv_bytes) in PUBLISHED {
        let placed = placed(json!({"model": name}), Server::default());
        assert_eq!(placed.model_name, name);
        placed.model.validate().unwrap();
        assert!((placed.anatomy.parameters() / 1e9 / all - 1.0).abs() < 0.012, "{name}");
        assert!((placed.anatomy.active_parameters() / 1e9 / active - 1.0).abs() < 0.09, "{name}");
        assert_eq!(placed.kv_bytes_per_token(), f64::from(kv_bytes), "{name}");
    }
}

#[test]
fn names_are_found_as_people_write_them_with_their_precision() {
    use Precision::*;
    for (name, known_as, precision) in [
        ("meta-llama/Meta-Llama-3.1-8B", "llama-3.1-8b", Bf16),
        ("nvidia/Llama-3.1-8B-Instruct-FP8", "llama-3.1-8b", Fp8),
        ("Qwen/Qwen3-32B-AWQ", "qwen3-32b", Int4),
        ("openai/gpt-oss-20b", "gpt-oss-20b", Fp4),
        ("deepseek-ai/DeepSeek-R1", "deepseek-r1", Fp8),
        ("nvidia/DeepSeek-R1-0528-NVFP4", "deepseek-r1", Nvfp4),
        ("llama-4-scout-fp8", "llama-4-scout-fp8", Fp8),
        ("meta-llama/Llama-4-Scout-17B-16E-Instruct", "llama-4-scout-fp8", Bf16),
        ("nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16", "nemotron-3-nano-30b-a3b", Bf16),
    ] {
        let second = placed(json!({"model": name}), version_2());
        assert_eq!((second.model_name, second.precision), (known_as, precision));
        assert_eq!(placed(json!({"model": name}), Server::default()).precision, Bf16);
    }
    assert_eq!(GPUS.find("H200_SXM").unwrap().name, "h200-sxm");
}

#[test]
fn a_checkpoint_keeps_its_exceptions() {
    let gigabytes = |json| placed(json, version_2()).weight_bytes() / 1e9;
    // Its experts take 17 bytes for 32 weights, and the other 2.1B weights two each.
    assert!((gigabytes(json!({"model": "gpt-oss-120b"})) - 65.2).abs() < 0.1);
    assert!((gigabytes(json!({"model": "kimi-k2.5"})) - 594.2).abs() < 1.0);
    // Only in its own precision are its experts in four bits.
    assert!(gigabytes(json!({"model": "deepseek-v4-flash"})) < 160.0);
    assert!(gigabytes(json!({"model": "deepseek-v4-flash", "precision": "bf16"})) > 560.0);
}

#[test]
fn the_short_form_is_the_same_as_layers() {
    let short = json!({"num_hidden_layers": 32, "hidden_size": 4096, "intermediate_size": 14336,
                       "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256});
    let short = placed(json!({"model": short}), Server::default()).model;
    assert!(short.is_same(&MODELS.find("llama-3.1-8b").unwrap().spec));
    assert!(!short.is_same(&MODELS.find("qwen3-8b").unwrap().spec));
}
