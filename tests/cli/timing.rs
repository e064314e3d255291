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
    assert!(sandbox.run("run in/s.yaml").ok().stderr.contains("sliding-window"));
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
