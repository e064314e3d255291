//! The files that `run` writes.

use std::collections::BTreeMap;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, TRACE, number, sum};

const ODD_NAMES: &str = r#"
name: "\e[2J\e]0;title\a 模型 🚀"
workload:
  requests:
    - {request_id: "=1+1", timestamp: 0, input_length: 8, output_length: 2, class: "@\e[1m"}
    - {request_id: "\e[2J\x9b", timestamp: 0, input_length: 9999999, output_length: 2}
"#;

#[test]
fn request_rows_agree_with_the_report_in_both_formats() {
    let sandbox = Sandbox::new();
    let run = "run trace.jsonl --json --set engine.block_size=16 --set engine.num_gpu_blocks=75 --requests";
    let report = sandbox.run(&format!("{run} rows.jsonl")).json();
    sandbox.run(&format!("{run} rows.CSV")).ok();
    for rows in [sandbox.json_lines("rows.jsonl"), sandbox.csv_rows("rows.CSV")] {
        let column =
            |key: &str| rows.iter().map(|row| row[key].as_str().unwrap()).collect::<Vec<_>>();
        assert_eq!(column("request_id"), ["r0", "r1", "r2", "r3"]);
        assert_eq!(column("status"), ["completed", "rejected", "completed", "completed"]);
        assert!(rows[1]["reason"].as_str().unwrap().contains("never fits"));
        assert_eq!(sum(&rows, "output_length"), number(&report, "total_output_tokens"));
        let slowest = rows.iter().filter_map(|row| row["ttft_ms"].as_f64()).fold(0.0, f64::max);
        assert!((slowest - number(&report, "max_ttft_ms")).abs() < 1e-9);
    }
}

#[test]
fn the_pass_log_has_the_form_of_the_recordings() {
    let sandbox = Sandbox::new();
    sandbox.run("run tiny --passes passes.jsonl").ok();
    let passes = sandbox.json_lines("passes.jsonl");
    let first = json!({
        "worker": 0, "t": 0, "formed": 0, "drafts": {}, "scheduled": {"ada": 10, "bob": 6}, "preempted": [], "finished": [],
        "cached": {"ada": 0, "bob": 0}, "used_blocks": 5, "running": 2, "waiting": 0,
    });
    assert_eq!(passes[0], first);
    assert_eq!(
        passes.iter().map(|pass| pass["finished"].as_array().unwrap().len()).sum::<usize>(),
        4
    );
}

#[test]
fn the_series_adds_up_to_the_report() {
    let sandbox = Sandbox::new();
    let run = "run preemption-storm --json --set workload.synthetic.duration=10s --series s.csv";
    let report = sandbox.run(run).json();
    let rows = sandbox.csv_rows("s.csv");
    assert_eq!(sum(&rows, "output_tokens"), number(&report, "total_output_tokens"));
    assert_eq!(sum(&rows, "preemptions"), number(&report, "preemptions"));
    assert_eq!([0, 1, 2].map(|row| number(&rows[row], "time_ms")), [1000.0, 1000.0, 2000.0]);
    let blocks = ["kv_active_blocks", "kv_cached_blocks", "kv_free_blocks"];
    assert!(
        rows.iter().all(|row| blocks.map(|key| number(row, key)).iter().sum::<f64>() == 1200.0)
    );
}

#[test]
fn a_week_with_no_traffic_takes_few_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("gap.jsonl", TRACE.replace("6000", "604800000"));
    sandbox.run("run gap.jsonl --set cluster.workers=1 --series s.csv --perfetto t.json").ok();
    let rows = sandbox.csv_rows("s.csv");
    assert!(rows.len() < 12, "{}", rows.len());
    assert_eq!(sum(&rows, "completed"), 4.0);
}

#[test]
fn the_perfetto_trace_has_every_pass_and_closes_every_slice() {
    let sandbox = Sandbox::new();
    let outage = ["--set", "events=[{at: 75ms, fail_worker: 0}, {at: 80ms, recover_worker: 0}]"];
    let mut command = sandbox.command("run tiny --perfetto t.json --passes passes.jsonl");
    Finished::from(command.args(outage).output().unwrap()).ok();
    let trace: Value = serde_json::from_str(&sandbox.read("t.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let of_kind = |kind: &'static str| events.iter().filter(move |event| event["ph"] == kind);
    assert_eq!(of_kind("X").count(), sandbox.json_lines("passes.jsonl").len());
    assert!(
        of_kind("C")
            .any(|event| event["name"] == "KV blocks active" && event["args"]["count"] == 8)
    );
    assert!(of_kind("b").any(|event| event["name"] == "preempted"));
    let mut open = BTreeMap::<_, Vec<_>>::new();
    for event in events.iter().filter(|event| event["cat"] == "request") {
        let stack = open.entry(event["id2"].to_string()).or_default();
        if event["ph"] == "b" {
            stack.push(&event["name"]);
        } else {
            assert_eq!(stack.pop(), Some(&event["name"]));
        }
    }
    assert!(open.len() == 4 && open.values().all(Vec::is_empty));
}

#[test]
fn text_stays_text() {
    let sandbox = Sandbox::new();
    sandbox.write("odd.yaml", ODD_NAMES);
    let commands = [
        "run odd.yaml --requests rows.csv",
        "run odd.yaml --json",
        "run odd.yaml --requests -",
        "check odd.yaml",
        "explain odd.yaml =1+1",
        "explain odd.yaml nobody",
    ];
    let outputs = commands.map(|command| sandbox.run(command)).map(|run| run.stdout + &run.stderr);
    assert!(outputs[0].contains("模型 🚀"));
    for text in outputs.into_iter().chain([sandbox.read("rows.csv")]) {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    }
    let row = &sandbox.csv_rows("rows.csv")[0];
    assert_eq!((&row["request_id"], &row["class"]), (&json!("'=1+1"), &json!("'@?[1m")));
}

#[test]
fn an_output_never_replaces_an_input_or_another_output() {
    let sandbox = Sandbox::new();
    let scenario = "workload: {trace: {path: trace.jsonl}}";
    sandbox.write("a.yaml", scenario);
    sandbox.run("run a.yaml --requests ./trace.jsonl").refused(&["is an input"]);
    sandbox.run("run a.yaml --series s --passes a.yaml").refused(&["is an input"]);
    sandbox.run("run a.yaml --series s --passes ./s").refused(&["two outputs"]);
    sandbox
        .run("run a.yaml --requests no/rows.csv")
        .refused(&["no/rows.csv", "folder does not exist"]);
    assert_eq!([sandbox.read("trace.jsonl"), sandbox.read("a.yaml")], [TRACE, scenario]);
    assert_eq!(sandbox.files(), ["a.yaml", "trace.jsonl"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    for flag in ["--requests", "--passes", "--perfetto", "--series"] {
        let finished = Sandbox::new().run(&format!("run tiny {flag} /dev/full"));
        assert_eq!(finished.status, Some(1));
        assert!(finished.stderr.contains("/dev/full: the disk is full"), "{finished:?}");
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    let sandbox = Sandbox::new();
    let commands = [
        "list",
        "schema",
        "completions bash",
        "run tiny",
        "run steady --passes -",
        "run tiny --series -",
    ];
    for arguments in commands {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let finished = Finished::from(sandbox.command(arguments).stdout(writer).output().unwrap());
        assert_eq!(finished.ok().stderr, "", "{arguments}");
    }
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_leaves_the_old_file() {
    let sandbox = Sandbox::new();
    sandbox.write("passes", "old");
    let mut child =
        sandbox.command("run rush-hour --passes passes").stderr(Stdio::null()).spawn().unwrap();
    while sandbox.files().len() == 2 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    std::process::Command::new("sh")
        .args(["-c", &format!("kill {}", child.id())])
        .status()
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert_eq!((sandbox.files().len(), sandbox.read("passes").as_str()), (2, "old"));
}

#[test]
fn the_manual_defines_every_key_and_column() {
    fn keys(value: &Value) -> Vec<String> {
        let inner = value.as_array().into_iter().flatten().flat_map(keys);
        let own = value.as_object().into_iter().flatten();
        inner
            .chain(own.flat_map(|(key, value)| [vec![key.clone()], keys(value)].concat()))
            .collect()
    }
    let sandbox = Sandbox::new();
    let run =
        "run kv-tiers --json --requests r.csv --series s.csv --set workload.synthetic.duration=2s";
    let report = sandbox.run(&format!("{run} --set slo.ttft_ms=9")).json();
    let everything = json!([report, sandbox.csv_rows("r.csv")[0], sandbox.csv_rows("s.csv")[0]]);
    let manual = include_str!("../../docs/report.md");
    let has = |name: &str| manual.contains(&format!("`{name}`"));
    let is_statistic =
        |key: &str| key.split_once('_').is_some_and(|(stat, name)| has(stat) && has(name));
    let missing: Vec<_> =
        keys(&everything).into_iter().filter(|key| !has(key) && !is_statistic(key)).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn the_pass_log_ends_with_a_pass_still_in_flight() {
    let sandbox = Sandbox::new();
    let row = "{input_length: 4, output_length: 1, stop_token: true}";
    sandbox.write("s.yaml", format!("version: 2\nworkload: {{requests: [{row}]}}"));
    sandbox.run("run s.yaml --passes passes.jsonl").ok();
    let finished: Vec<_> =
        sandbox.json_lines("passes.jsonl").iter().map(|pass| pass["finished"].clone()).collect();
    assert_eq!(finished, [json!(["r0"]), json!([])]);
}
