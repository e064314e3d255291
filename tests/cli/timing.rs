//! The `timing` section, through whole runs.

use crate::support::{Sandbox, number};

const LONE_REQUEST: &str =
    "workload: {requests: [{timestamp: 0, input_length: 1000, output_length: 3}]}\n";
const CONFIG: &str = r#"{"model_type": "llama", "num_hidden_layers": 32, "hidden_size": 4096,
  "intermediate_size": 14336, "num_attention_heads": 32, "num_key_value_heads": 8,
  "vocab_size": 128256, "sliding_window": null}"#;

fn sandbox(timing: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/s.yaml", format!("{LONE_REQUEST}timing: {timing}\n"));
    sandbox
}

#[test]
fn a_table_times_the_passes_and_warns_once_outside_its_range() {
    let sandbox = sandbox("{kind: table, path: t.csv, request_overhead_ms: 7}");
    sandbox.write("in/t.csv", "phase,tokens,ms\nprefill,500,20\nprefill,1500,60\ndecode,1,5\n");
    let inside = sandbox.run("run in/s.yaml --json");
    assert_eq!(inside.stderr, "");
    let report = inside.json();
    assert_eq!(number(&report, "mean_ttft_ms"), 47.0);
    assert_eq!(number(&report, "mean_e2e_latency_ms"), 57.0);

    let outside = sandbox.run("run in/s.yaml --set engine.max_num_batched_tokens=100").ok();
    assert_eq!(outside.stderr.matches("warning").count(), 1, "{outside:?}");
}

#[test]
fn a_noisy_table_makes_no_pass_free() {
    let sandbox = sandbox("{kind: table, path: t.csv}");
    let table = "phase,tokens,ms\nprefill,10,21\nprefill,20,20\ndecode,8,5\ndecode,9,50\n";
    let report = sandbox.write("in/t.csv", table).run("run in/s.yaml --json").json();
    assert_eq!(
        [number(&report, "mean_ttft_ms"), number(&report, "mean_e2e_latency_ms")],
        [20.0, 30.0]
    );
}

#[test]
fn a_bad_table_is_refused() {
    let sandbox = sandbox("{kind: table, path: t.csv}");
    sandbox.run("run in/s.yaml").refused(&["line 2", "timing.path", "t.csv", "no such file"]);
    sandbox.write("in/t.csv", "phase,tokens,ms\nprefill,500,fast\n");
    sandbox.run("run in/s.yaml").refused(&["t.csv: line 2: ms is `fast`"]);
}

#[test]
fn a_config_file_times_as_the_built_in_model_does() {
    let sandbox = sandbox("{model: config.json}");
    sandbox.write("in/config.json", CONFIG);
    let built_in = sandbox.run("run in/s.yaml --json --set timing.model=llama-3.1-8b").json();
    assert_eq!(sandbox.run("run in/s.yaml --json").json(), built_in);

    sandbox.write("in/config.json", CONFIG.replace("null", "4096"));
    assert_eq!(sandbox.run("check in/s.yaml --json").json()["model"]["kv_bytes_per_token"], 0);
    sandbox.write("in/config.json", CONFIG.replace("sliding_window\": null", "kv_fold_rank\": 4"));
    assert!(sandbox.run("run in/s.yaml").ok().stderr.contains("may be wrong: kv_fold_rank"));
}

#[test]
fn a_model_that_does_not_fit_is_told_what_would() {
    let sandbox = sandbox("{model: llama-3.1-70b}");
    sandbox.run("check in/s.yaml").refused(&["line 2", "does not fit", "tensor_parallel: 2"]);
    sandbox.run("run in/s.yaml --set timing.tensor_parallel=2").ok();
}

#[test]
fn each_engine_has_its_own_overhead() {
    let sandbox = sandbox("{}");
    let itl = |set: &str| {
        number(&sandbox.run(&format!("run in/s.yaml --json {set}")).json(), "mean_itl_ms")
    };
    assert_ne!(itl("--set engine.kind=vllm"), itl("--set engine.kind=sglang"));
}

/// The means are those of kvscope 0.1.0.
#[test]
fn a_calibration_of_the_first_release_keeps_a_dense_models_results() {
    const WHOLE: &str = "calibration: {compute_efficiency: 0.5, attention_efficiency: 0.4, \
        memory_efficiency: 0.8, layer_overhead_us: 20, pass_overhead_us: 1500, \
        sequence_overhead_us: 20}";
    const PARTIAL: &str = "calibration: {memory_efficiency: 0.7}";
    const LOAD: &str = "workload: {concurrency: 16, synthetic: {requests: 32, \
        input_tokens: {min: 500, max: 4000}, output_tokens: 50}}";
    let two_nodes = "model: llama-3.1-405b, gpu: b200, tensor_parallel: 16, precision: fp4, \
        kv_cache_dtype: fp8";
    for (engine, timing, calibration, ttft, tpot) in [
        ("vllm", "model: llama-3.1-8b", WHOLE, 439.19, 18.525),
        (
            "sglang",
            "model: llama-3.1-70b, tensor_parallel: 4, precision: fp8",
            PARTIAL,
            1112.4,
            24.585,
        ),
        ("trtllm", two_nodes, WHOLE, 642.19, 24.132),
        ("vllm", "gpu: a100, precision: fp8", "calibration: {}", 1565.12, 43.118),
    ] {
        let yaml =
            format!("{LOAD}\nengine: {{kind: {engine}}}\ntiming: {{{timing}, {calibration}}}");
        let finished = Sandbox::new().run_with_stdin("run - --json", yaml);
        assert_eq!(finished.stderr, "");
        let report = finished.json();
        for (key, then) in [("mean_ttft_ms", ttft), ("mean_tpot_ms", tpot)] {
            assert!((number(&report, key) / then - 1.0).abs() < 0.001, "{key} with {timing}");
        }
    }
    let mixture = sandbox(&format!("{{model: qwen3-30b-a3b, {WHOLE}}}")).run("run in/s.yaml").ok();
    assert!(mixture.stderr.contains("fit it again"), "{mixture:?}");
}
