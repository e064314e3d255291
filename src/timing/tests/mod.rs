mod capacity;
mod models;
mod roofline;
mod trust;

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

fn placed(json: Value, server: Server) -> Deployment {
    Deployment::on(&settings(json), server).unwrap()
}

fn timing_on(json: Value, server: Server) -> Timing {
    Timing::new(&settings(json), server, |_| POOL).unwrap()
}

fn version_2() -> Server {
    Server { real_defaults: true, overlaps: true, ..Server::default() }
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
        json!({"model": "gemma-4-26b-a4b"}),
        json!({"model": "deepseek-v4-flash", "gpu": "b300", "precision": "fp8"}),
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

fn refusal(json: Value) -> String {
    let settings: TimingSettings = serde_json::from_value(json).unwrap();
    let timing = || Timing::new(&settings, version_2(), |_| POOL);
    settings.validate("timing").and_then(|()| timing()).unwrap_err().to_string()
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
        (
            json!({"model": "minimax-m2.5", "tensor_parallel": 6}),
            "tensor_parallel: must divide the 8 KV heads of minimax-m2.5, or be a multiple of that; \
             try 1, 2, 4, 8, 16, 24, 48",
        ),
        (json!({"kv_cache_memory_gib": 0.01}), "kv_cache_memory_gib: holds under 1,024 tokens"),
        (json!({"calibration": {"revision": 3}}), "timing.calibration.revision"),
        (json!({"expert_parallel": true}), "expert_parallel: llama-3.1-8b does not have"),
        (json!({"gpu": "h10-sxm"}), "gpu: `h10-sxm` is not built in (did you mean `h100-sxm`?)"),
    ] {
        let said = refusal(json);
        assert!(said.starts_with(start), "{said}");
    }
}

#[test]
fn a_model_that_does_not_fit_is_told_what_would() {
    let said = refusal(json!({"model": "llama-3.1-70b"}));
    assert!(said.contains("does not fit on 1 x h100-sxm: its weights take 131 GiB"), "{said}");
    assert!(said.contains("`tensor_parallel: 2`") && said.contains("`gpu: h200-sxm`"), "{said}");
    let said = refusal(json!({"model": "deepseek-r1", "tensor_parallel": 8}));
    assert!(said.contains("`engine.pipeline_parallel: 2`"), "{said}");
    let said = refusal(json!({"model": "gpt-oss-120b", "precision": "bf16"}));
    assert!(said.contains("`precision: mxfp4`"), "{said}");
}

#[test]
fn a_bad_description_names_its_key() {
    let attention = json!({"heads": 4, "head_dim": 8});
    for (rest, complaint) in [
        (json!({}), "intermediate_size: is missing"),
        (json!({"layers": []}), "layers: none has `attention`"),
        (json!({"layers": [{"count": 2}]}), "layers.0.count: of what?"),
        (
            json!({"layers": [{"count": 3, "attention": attention}]}),
            "num_hidden_layers: `layers` lists 3",
        ),
        (
            json!({"layers": [{"count": 2, "attention": attention}], "head_dim": 8}),
            "head_dim: has no effect",
        ),
        (
            json!({"layers": [{"count": 1, "experts": {"routed": 2, "per_token": 3, "width": 1}}]}),
            "layers.0.experts.per_token: must be from 1 to 2",
        ),
    ] {
        let mut model = json!({"num_hidden_layers": 2, "hidden_size": 32, "vocab_size": 10});
        model.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
        let said = refusal(json!({"model": model}));
        assert!(said.starts_with(&format!("timing.model.{complaint}")), "{said}");
    }
}
