use super::*;

fn ms(json: Value, shape: PassShape) -> f64 {
    to_ms(timing_on(json, version_2()).pass(&shape))
}

/// A model with 10,000 weights in its layer and 1,000 in its output embedding. A byte takes 1 ns,
/// a matrix operation 0.1 ns and one of attention 0.2 ns.
fn toy(gpus: u32, more: Value) -> Value {
    let mut calibration = json!({
        "revision": 1, "compute_efficiency": 0.5, "attention_efficiency": 0.25,
        "memory_efficiency": 0.5, "link_efficiency": 0.5, "layer_overhead_us": 1,
        "collective_latency_us": 4, "pass_overhead_us": 2, "sequence_overhead_us": 0.1,
    });
    calibration.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({
        "model": {"num_hidden_layers": 1, "hidden_size": 10, "intermediate_size": 320,
                  "num_attention_heads": 2, "vocab_size": 100},
        "gpu": {"memory_gib": 8, "memory_gigabytes_per_second": 2, "bf16_tflops": 0.02,
                "link_gigabytes_per_second": 1},
        "tensor_parallel": gpus,
        "calibration": calibration,
    })
}

#[test]
fn the_roofline_adds_up() {
    let toy = |gpus| timing(toy(gpus, json!({})));
    assert_eq!(toy(1).pass(&decode(2, 50)), 3_200 + 20_000 + 2_000 + 100 * 40);
    assert_eq!(toy(1).pass(&prefill(100, 0)), 3_100 + 200_000 + 2_000 + 5050 * 8);
    assert_eq!(toy(1).pass(&prefill(100, 1000)), toy(1).pass(&prefill(100, 0)) + 100_000 * 8);
    assert_eq!(toy(2).pass(&decode(2, 50)), 3_200 + 26_000 / 2 + 2 * (4_000 + 2 * 40));
}

#[test]
fn each_later_term_adds_its_own() {
    let (step, base) = (decode(2, 50), 29_200);
    let with = |more: Value| timing(toy(1, more));
    assert_eq!(with(json!({"activation_traffic": 3})).pass(&step), base + 2 * 3 * 20);
    assert_eq!(with(json!({"kv_read_ratio": 0.5})).pass(&step), base + 100 * 40);
    let launching = with(json!({"launch_overhead_us": 900}));
    assert_eq!((launching.pass(&step), launching.pass(&prefill(1, 0))), (base, 900_000));

    let scheduling = |us: u32| toy(1, json!({"scheduling_overhead_us": us}));
    assert_eq!(timing(scheduling(5)).pass(&step), base + 5_000);
    assert_eq!(timing_on(scheduling(5), version_2()).pass(&step), base);
    assert_eq!(timing_on(scheduling(50), version_2()).pass(&step), 50_000);

    let two = |more| timing(toy(2, more)).pass(&step);
    assert_eq!(two(json!({"collective_overhead_us": 1})), two(json!({})) + 2_000);
}

#[test]
fn each_setting_moves_the_time_its_way() {
    let (long, wide) = (prefill(8192, 0), decode(64, 4000));
    assert!(ms(json!({"precision": "fp8"}), long) < 0.85 * ms(json!({}), long));
    assert!(ms(json!({"kv_cache_dtype": "fp8"}), wide) < 0.8 * ms(json!({}), wide));
    assert!((ms(json!({"speedup_ratio": 2}), long) * 2.0 - ms(json!({}), long)).abs() < 1e-5);
    // An A100 has no fp8 arithmetic: it only reads less.
    let a100 = |precision: &str, shape| ms(json!({"gpu": "a100", "precision": precision}), shape);
    assert!(a100("fp8", long) >= a100("bf16", long));
    assert!(a100("fp8", decode(1, 1)) < 0.7 * a100("bf16", decode(1, 1)));
    let b200 = |precision: &str| ms(json!({"gpu": "b200", "precision": precision}), long);
    assert!(b200("nvfp4") < b200("fp8") && b200("bf16") < b200("int4"));
}

#[test]
fn more_tokens_read_more_experts() {
    let with =
        |more: Value, shape| ms(json!({"model": "qwen3-30b-a3b", "calibration": more}), shape);
    let skewed = |skew: f64, tokens| with(json!({"expert_skew": skew}), decode(tokens, 1));
    assert!(skewed(0.0, 32) > 2.5 * skewed(0.0, 1) && skewed(2.0, 32) < 0.8 * skewed(0.0, 32));
    assert_eq!(skewed(2.0, 1), skewed(0.0, 1));
    let long = |ratio: f64| with(json!({"expert_compute_ratio": ratio}), prefill(8192, 0));
    assert!(long(0.25) > 1.2 * long(0.5));

    // Whole experts load the GPUs unevenly.
    let split = |whole: bool| {
        ms(
            json!({"model": "mixtral", "tensor_parallel": 8, "expert_parallel": whole}),
            decode(1, 1),
        )
    };
    assert!(split(true) > split(false));
}

#[test]
fn a_long_context_costs_only_the_layers_that_reach_it() {
    let growth = |attention: Value, shape: fn(u64) -> PassShape| {
        let mut layer = json!({"heads": 32, "kv_heads": 8, "head_dim": 128});
        layer.as_object_mut().unwrap().extend(attention.as_object().unwrap().clone());
        let model = json!({"num_hidden_layers": 32, "hidden_size": 4096, "vocab_size": 1000,
                           "layers": [{"count": 32, "attention": layer, "dense": {"width": 14336}}]});
        let at = |context| ms(json!({"model": model}), shape(context));
        (at(512) - at(1), at(100_000) - at(4096))
    };
    let shapes: [fn(u64) -> PassShape; 2] =
        [|each| decode(16, each), |before| prefill(2048, before)];
    for shape in shapes {
        let full = growth(json!({}), shape);
        for bounded in [json!({"window": 4096}), json!({"chunk": 8192})] {
            assert_eq!(growth(bounded, shape), (full.0, 0.0));
        }
        let sparse = growth(json!({"sparse": {"top_k": 2048, "heads": 4, "head_dim": 128}}), shape);
        assert!((0.01..0.05).contains(&(sparse.1 / full.1)), "{sparse:?} {full:?}");
    }
}

#[test]
fn a_state_costs_the_same_at_any_length() {
    let state = json!({"heads": 64, "head_dim": 128, "key_heads": 16, "key_dim": 128});
    let model = json!({"num_hidden_layers": 32, "hidden_size": 4096, "vocab_size": 1000,
                       "layers": [{"count": 32, "recurrent": state}]});
    let at = |shape| ms(json!({"model": model}), shape);
    assert_eq!(at(decode(64, 10)), at(decode(64, 100_000)));
    // Each request's 69 MB are read and written, which takes 41 µs at the very least.
    assert!(at(decode(64, 10)) - at(decode(1, 10)) > 63.0 * 0.041);
}

#[test]
fn links_between_nodes_are_slower() {
    let on_nodes_of = |size: u32, server: Server, gpus: u32, shape| {
        let mut gpu = json!(GPUS.find("b200").unwrap().spec);
        gpu["gpus_per_node"] = size.into();
        let json = json!({"model": "deepseek-r1", "gpu": gpu, "tensor_parallel": gpus,
                          "expert_parallel": true});
        to_ms(timing_on(json, server).pass(&shape))
    };
    let (ranks, stages) =
        (Server { ranks: 16, ..version_2() }, Server { stages: 2, ..version_2() });
    for shape in [decode(8, 1000), prefill(16_384, 0)] {
        for (server, gpus) in [(version_2(), 16), (ranks, 1), (stages, 8)] {
            assert!(on_nodes_of(8, server, gpus, shape) > on_nodes_of(16, server, gpus, shape));
        }
    }
}

#[test]
fn shared_experts_serve_the_other_ranks_too() {
    let timing = timing_on(json!({"model": "qwen3-30b-a3b"}), Server { ranks: 4, ..version_2() });
    let beside = |peer_tokens| timing.pass(&PassShape { peer_tokens, ..decode(8, 100) });
    assert!(beside(8192) > 2 * beside(0));
}

#[test]
fn the_drafter_takes_its_own_time() {
    let drafting = |layers: f64, draft_tokens| {
        let timing =
            timing_on(json!({"draft_layers": layers}), Server { speculates: true, ..version_2() });
        to_ms(timing.pass(&PassShape { draft_tokens, ..decode(4, 1000) }))
    };
    let checking = ms(json!({}), PassShape { draft_tokens: 3, ..decode(4, 1000) });
    assert_eq!(drafting(0.0, 3), checking);
    // Three times, it reads 0.4 GB of a layer and 1 GB of the head.
    assert!((1.3..2.2).contains(&(drafting(1.0, 3) - checking)));
    assert!(drafting(4.0, 3) > drafting(1.0, 3) && drafting(1.0, 3) > drafting(1.0, 1));
}
