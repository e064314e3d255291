//! Traces and conversations, from the file to the report.

use serde_json::Value;

use crate::support::{Sandbox, number};

const ONE_WORKER: &str = "cluster: {workers: 1}\ntiming: {kind: constant, pass_ms: 1}\n";

fn sample(path: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/{path}", env!("CARGO_MANIFEST_DIR"))).expect("a sample")
}

/// The report of a sample on the default cluster. Every sample has the same name there.
fn report(path: &str) -> Value {
    Sandbox::new().write("sample", sample(path)).run("run sample --json").json()
}

/// `keys` of each request of a workload on one worker with 1 ms passes, in order of id.
fn requests<const N: usize>(workload: &str, keys: [&str; N]) -> Vec<[f64; N]> {
    let sandbox = Sandbox::new();
    let scenario = format!("{ONE_WORKER}engine: {{block_size: 4}}\nworkload: {workload}");
    sandbox.write("a.yaml", scenario).run("run a.yaml --requests rows.jsonl").ok();
    let mut rows = sandbox.json_lines("rows.jsonl");
    rows.sort_by_key(|row| row["request_id"].to_string());
    rows.iter().map(|row| keys.map(|key| number(row, key))).collect()
}

#[test]
fn awkward_files_give_the_report_of_the_clean_one() {
    let mooncake = [
        "windows.jsonl",
        "loose-numbers.jsonl",
        "unsorted.jsonl",
        "epoch.jsonl",
        "wide-ids.jsonl",
        "array.json",
    ];
    let azure = ["spreadsheet.csv", "unicode-text.csv", "midnight.csv"];
    for (clean, awkward) in [("clean.jsonl", &mooncake[..]), ("clean.csv", &azure)] {
        let expected = report(&format!("inputs/{clean}"));
        assert_eq!(number(&expected, "total_input_tokens"), 3512.0);
        for name in awkward {
            assert_eq!(report(&format!("inputs/{name}")), expected, "{name}");
        }
    }
}

#[test]
fn broken_files_are_refused() {
    let cases = [
        ("truncated.jsonl", "line 4"),
        ("too-few-ids.jsonl", "line 3"),
        ("negative.jsonl", "line 2"),
        ("lfs-pointer.jsonl", "Git LFS pointer"),
        ("header-only.csv", "no requests"),
    ];
    for (name, part) in cases {
        let sandbox = Sandbox::new();
        sandbox.write(name, sample(&format!("inputs/{name}")));
        sandbox.run(&format!("run {name}")).refused(&[name, part]);
    }
}

#[test]
fn every_format_runs_to_its_end() {
    let cases = [
        ("inputs/week-gap.jsonl", 5.0, 40.0),
        ("inputs/zero-output.jsonl", 5.0, 36.0),
        ("traces/sessions.jsonl", 4.0, 70.0),
        ("traces/agentic.jsonl", 4.0, 133.0),
        ("traces/agentic-v2.jsonl", 3.0, 42.0),
        ("traces/applied-compute.jsonl", 6.0, 160.0),
        ("traces/dynamo.jsonl", 4.0, 48.0),
        ("traces/bailian.jsonl", 3.0, 34.0),
        ("traces/burstgpt.csv", 3.0, 294.0),
        ("traces/vidur.csv", 4.0, 1224.0),
    ];
    for (path, completed, output) in cases {
        let report = report(path);
        let found = ["completed_requests", "total_output_tokens"].map(|key| number(&report, key));
        assert_eq!(found, [completed, output], "{path}");
    }
}

#[test]
fn shared_ids_are_found_in_the_cache() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .run_with_stdin("run - --json --set cluster.workers=1", sample("inputs/clean.jsonl"));
    assert!((number(&run.json(), "prefix_cache_reused_ratio") - 1536.0 / 3512.0).abs() < 1e-6);
}

#[test]
fn a_later_turn_reuses_decoded_blocks() {
    let synthetic = "{synthetic: {conversations: 1, turns: 2, input_tokens: 8, output_tokens: 9, followup_tokens: 4}}";
    let delta = "{session_prompts: delta, requests: [{session_id: a, input_length: 8, output_length: 9}, \
                 {session_id: a, input_length: 4, output_length: 1}]}";
    for workload in [synthetic, delta] {
        assert_eq!(
            requests(workload, ["input_length", "cached_tokens"]),
            [[8.0, 0.0], [21.0, 16.0]]
        );
    }
}

#[test]
fn think_time_counts_from_the_end_of_a_turn_in_either_loop() {
    let traffic = "synthetic: {conversations: 2, turns: 2, think_time: 100ms, output_tokens: 10, rate: 1, arrivals: constant}";
    let arrivals = |mode| requests(&format!("{{{traffic}, {mode}}}"), ["arrival_ms"]).concat();
    assert_eq!(arrivals("speedup: 2"), [0.0, 60.0, 500.0, 560.0]);
    assert_eq!(arrivals("concurrency: 1"), [0.0, 110.0, 120.0, 230.0]);
}

#[test]
fn a_request_waits_for_the_last_of_those_it_names() {
    let workload = "{requests: [{request_id: a, input_length: 4, output_length: 3}, \
                    {request_id: b, input_length: 4, output_length: 8}, \
                    {request_id: c, wait_for: [a, b], tool_wait_ms: 20, input_length: 4, output_length: 1}]}";
    assert_eq!(requests(workload, ["arrival_ms"]).concat(), [0.0, 0.0, 28.0]);
}

#[test]
fn a_csv_whose_title_looks_like_a_key_is_still_a_trace() {
    let sandbox = Sandbox::new();
    sandbox
        .write("t.csv", "cluster: east\narrived_at,num_prefill_tokens,num_decode_tokens\n0,9,9\n");
    assert_eq!(sandbox.run("run t.csv --json").json()["completed_requests"], 1);
}

#[test]
fn shards_are_one_trace_as_a_folder_a_list_or_arguments() {
    let sandbox = Sandbox::new();
    for (name, time) in [("part-10", 1000), ("part-2", 0)] {
        let row = format!(r#"{{"timestamp": {time}, "input_length": 9, "output_length": 1}}"#);
        sandbox.write(&format!("shards/{name}.jsonl"), row);
    }
    sandbox
        .write("shards/README.md", "About")
        .write("folder.yaml", "workload: {trace: {path: shards}}");
    sandbox.write("shards/.list.yaml", "workload: {trace: {path: [part-2.jsonl, part-10.jsonl]}}");
    for source in
        ["shards", "folder.yaml", "shards/.list.yaml", "shards/part-2.jsonl shards/part-10.jsonl"]
    {
        let finished = sandbox.run(&format!("run {source} --requests r.jsonl")).ok();
        assert_eq!(finished.stderr.contains("README.md"), !source.contains('/'));
        let rows = sandbox.json_lines("r.jsonl");
        let arrivals: Vec<_> =
            rows.iter().map(|row| (row["request_id"].clone(), number(row, "arrival_ms"))).collect();
        assert_eq!(arrivals, [("r0".into(), 0.0), ("r1".into(), 1000.0)]);
    }
    sandbox.run("run shards --requests shards/part-2.jsonl").refused(&["is an input"]);
    sandbox.run("run folder.yaml trace.jsonl").refused(&["only a trace comes in several files"]);
}

#[test]
fn shortened_outputs_are_counted_and_the_advice_mends_them() {
    let sandbox = Sandbox::new();
    let row = "{input_length: 8, output_length: 100}";
    sandbox.write(
        "s.yaml",
        format!("workload: {{requests: [{row}, {row}]}}\nengine: {{max_model_len: 16}}"),
    );
    let cut = sandbox.run("run s.yaml --json");
    assert!(
        cut.stderr.contains("shortened 2 requests") && cut.stderr.contains("engine.max_model_len")
    );
    assert_eq!(cut.json()["shortened_requests"], 2);
    let whole = sandbox.run("run s.yaml --json --set engine.max_model_len=108");
    assert_eq!(whole.stderr, "");
    assert_eq!(whole.json()["shortened_requests"], 0);
}

#[test]
fn counts_are_read_as_logs_and_flags_write_them() {
    let sandbox = Sandbox::new();
    let engine = "engine:\n  kv_cache_tokens: 178,880\n  max_model_len: 128K\n";
    for workload in [
        "{requests: [{input_length: 2K, output_length: 0.1k}]}",
        "{synthetic: {requests: 1, input_tokens: 2K, output_tokens: {mean: 0.1k, stddev: 0}}}",
    ] {
        sandbox.write("s.yaml", format!("{engine}workload: {workload}"));
        let report = sandbox.run("run s.yaml --json").json();
        assert_eq!(
            number(&report, "total_input_tokens") + number(&report, "total_output_tokens"),
            2148.0
        );
    }
    let resolved = sandbox.run("check s.yaml").ok().stdout;
    assert!(resolved.contains("131072") && resolved.contains("num_gpu_blocks: 2795"), "{resolved}");
    for text in [
        "engine: {kv_cache_tokens: 178,880}",
        "workload: {requests: [{input_length: 8,192, output_length: 1}]}",
    ] {
        sandbox.write("s.yaml", text).run("check s.yaml").refused(&["a comma ends a number"]);
    }
}

#[test]
fn a_deployments_yaml_is_not_taken_for_a_scenario() {
    let compose = "services:\n  llm:\n    image: vllm/vllm-openai\n";
    Sandbox::new()
        .write("c.yaml", compose)
        .run("check c.yaml")
        .refused(&["launch script or description"]);
}
