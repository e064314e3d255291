//! `run`, `check`, `explain` and the ways to name a scenario.

use serde_json::json;

use crate::support::{Sandbox, TRACE, number, sum};

const ONE_WORKER: &str = "workload:\n  trace: {path: trace.jsonl}\ncluster:\n  workers: 1\n";

#[test]
fn the_report_has_the_figures_of_the_trace() {
    let sandbox = Sandbox::new();
    let finished = sandbox.write("a.yaml", ONE_WORKER).run("run a.yaml --json");
    assert_eq!(finished.stderr, "");
    let report = finished.json();
    let keys = ["num_requests", "completed_requests", "total_input_tokens", "total_output_tokens"];
    assert_eq!(keys.map(|key| number(&report, key)), [4.0, 4.0, 3512.0, 36.0]);
    assert_eq!(number(&report, "prefix_cache_reused_ratio"), 1536.0 / 3512.0);
}

#[test]
fn the_table_reads_well() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(sandbox.run("run tiny --set slo.ttft_ms=50").ok().stdout);
    let wide = sandbox.run("run trace.jsonl --set cluster.workers=1024").ok().stdout;
    assert!(
        wide.contains("median of 1,024") && wide.lines().all(|line| line.chars().count() <= 80)
    );
}

#[test]
fn a_run_with_nothing_completed_shows_dashes() {
    let finished = Sandbox::new().run("run trace.jsonl --set engine.num_gpu_blocks=1").ok();
    assert!(finished.stderr.contains("4 rejected, first r0: never fits"), "{finished:?}");
    let ttft = finished.stdout.lines().find(|line| line.starts_with("TTFT")).unwrap();
    assert_eq!(ttft.split_whitespace().skip(1).collect::<String>(), "-----");
    assert!(!finished.stdout.contains("NaN"));
}

#[test]
fn only_the_seed_changes_a_run() {
    let sandbox = Sandbox::new();
    let run = |extra: &str| {
        let arguments =
            format!("run rush-hour --json --set workload.synthetic.duration=4s {extra}");
        sandbox.run(&arguments).ok().stdout
    };
    assert_eq!(run(""), run("--passes p --perfetto t --series s --interval 7ms --requests r"));
    assert_ne!(run(""), run("--set seed=1"));
}

#[test]
fn a_scenario_reads_the_same_however_it_is_written() {
    let plain = "workload: {trace: {path: trace.jsonl}}\ncluster: {workers: 2}\n\
                 engine: {num_gpu_blocks: 1000, enable_prefix_caching: false}\n";
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let json = json!({
        "workload": {"trace": {"path": "trace.jsonl"}},
        "cluster": {"workers": 2},
        "engine": {"num_gpu_blocks": 1000, "enable_prefix_caching": false},
    });
    let forms: [(&str, Vec<u8>); 11] = [
        ("windows.yaml", format!("\u{feff}{}", plain.replace('\n', "\r\n\r\n")).into()),
        ("utf16.YML", utf16),
        ("no-extension", format!("---\n{plain}...\n").into()),
        ("compact.json", json.to_string().into()),
        ("tabs.json", format!("{json:#}").replace("  ", "\t").into()),
        ("commented.json", format!("# mine\n{json:#}").into()),
        ("case.yaml", format!("{plain}router: {{kind: Round-Robin}}").into()),
        ("old.yaml", plain.replace("1000", "1_000").replace("false", "No").into()),
        ("loose.yaml", plain.replace("1000", "1e3").replace(": 2", ": \"2.0\"").into()),
        ("merge.yaml", plain.replace("{workers: 2}", "{<<: {workers: 7}, workers: 2}").into()),
        ("empty-sections.yaml", format!("{plain}router:\nevents:\nname: 2024\n").into()),
    ];
    let sandbox = Sandbox::new();
    let expected = sandbox.write("plain.yaml", plain).run("run plain.yaml --json").json();
    for (name, bytes) in forms {
        assert_eq!(
            sandbox.write(name, &bytes).run(&format!("run {name} --json")).json(),
            expected,
            "{name}"
        );
        assert_eq!(sandbox.run_with_stdin("run - --json", bytes).json(), expected, "{name}");
    }
}

#[test]
fn a_trace_runs_on_eight_workers_from_a_file_or_a_pipe() {
    let sandbox = Sandbox::new();
    let report = sandbox.run("run trace.jsonl --json").json();
    assert_eq!(report["workers"].as_array().unwrap().len(), 8);
    let pools =
        "run trace.jsonl --json --set cluster.prefill.workers=2 --set cluster.decode.workers=1";
    assert_eq!(sandbox.run(pools).json()["workers"].as_array().unwrap().len(), 3);
    assert_eq!(sandbox.run_with_stdin("run - --json", TRACE).json(), report);
    #[cfg(unix)]
    assert_eq!(sandbox.run_with_stdin("run /dev/stdin --json", TRACE).json(), report);
}

#[test]
fn paths_lead_from_the_scenario_file_and_typed_ones_from_here() {
    let sandbox = Sandbox::new();
    sandbox
        .write("deep/a.yaml", ONE_WORKER)
        .write("deep/trace.jsonl", TRACE.lines().next().unwrap());
    assert_eq!(sandbox.run("run deep/a.yaml --json").json()["num_requests"], 1);
    let typed = sandbox.run("run deep/a.yaml --json --set workload.trace.path=trace.jsonl");
    assert_eq!(typed.json()["num_requests"], 4);
}

#[test]
fn check_shows_the_defaults_and_the_workload() {
    let text = Sandbox::new().run("check trace.jsonl").ok().stdout;
    for part in [
        "workers: 8",
        "kind: kv",
        "max_num_seqs: 1024",
        "num_gpu_blocks:",
        "h100-sxm",
        "Mooncake",
        "512",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

#[test]
fn require_slo_is_a_gate() {
    let sandbox = Sandbox::new();
    sandbox.run("run tiny --require-slo").refused(&["needs an objective"]);
    sandbox.run("run tiny --require-slo --set slo.ttft_ms=1000").ok();
    sandbox.run("run tiny --set slo.ttft_ms=1").ok();
    let vacuous = sandbox.run("run tiny --require-slo --set slo.ttft_ms=1000 --set warmup=1h");
    assert_eq!(vacuous.status, Some(1));
    let missed = sandbox.run("run tiny --json --require-slo --set slo.ttft_ms=1");
    assert_eq!(missed.status, Some(1));
    assert!(missed.stderr.contains("p99 TTFT") && missed.stdout.starts_with('{'), "{missed:?}");
}

#[test]
fn an_explanation_adds_up() {
    let sandbox = Sandbox::new();
    sandbox.run("run tiny --requests rows.jsonl").ok();
    for row in sandbox.json_lines("rows.jsonl") {
        let explain = |key: &str| {
            sandbox.run(&format!("explain tiny {} --json", row[key].as_str().unwrap())).json()
        };
        let explanation = explain("request_id");
        let phases = explanation["phases"].as_array().unwrap();
        assert_eq!(sum(phases, "ms"), number(&row, "e2e_ms"));
        assert_eq!(explanation["e2e_ms"], row["e2e_ms"]);
        assert!(
            phases.iter().all(|phase| phase["reason"].as_str().is_some_and(|why| !why.is_empty()))
        );
        assert_eq!(explain("uuid"), explanation);
    }
    insta::assert_snapshot!(sandbox.run("explain tiny slowest").ok().stdout);
    sandbox.run("explain tiny eve").refused(&["`eve`", "`ada` to `dee`"]);
}

#[test]
fn new_writes_a_scenario_that_runs_and_keeps_what_is_there() {
    let sandbox = Sandbox::new();
    sandbox.run("new mine").ok();
    assert_eq!(sandbox.run("run mine --set workload.synthetic.duration=2s").ok().stderr, "");
    sandbox.run("new trace.jsonl").refused(&["already exists", "--force"]);
    assert_eq!(sandbox.read("trace.jsonl"), TRACE);
    sandbox.run("new mine --from tiny --force").ok();
    assert_eq!(sandbox.read("mine"), include_str!("../../scenarios/tiny.yaml"));
}

#[test]
fn help_completions_and_schema_cover_the_commands() {
    let sandbox = Sandbox::new();
    for command in ["", "run", "check", "explain", "new", "schema", "completions"] {
        assert!(
            sandbox.run(&format!("{command} --help")).ok().stdout.contains("Example"),
            "{command}"
        );
    }
    for shell in ["bash", "zsh", "fish"] {
        assert!(sandbox.run(&format!("completions {shell}")).ok().stdout.contains("require-slo"));
    }
    assert!(sandbox.run("schema").json()["properties"]["workload"].is_object());
}

#[cfg(unix)]
#[test]
fn a_terminal_gets_a_progress_bar_that_clears_itself() {
    use std::io::Read;

    let pty = portable_pty::native_pty_system().openpty(portable_pty::PtySize::default()).unwrap();
    let mut command = portable_pty::CommandBuilder::new(crate::support::BINARY);
    command.args(["run", "tiny"]);
    command.env("TERM", "xterm");
    let mut child = pty.slave.spawn_command(command).unwrap();
    drop(pty.slave);
    let mut bytes = Vec::new();
    pty.master.try_clone_reader().unwrap().read_to_end(&mut bytes).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(String::from_utf8_lossy(&bytes).contains("running ["));
    let mut terminal = vt100::Parser::new(60.try_into().unwrap(), 80.try_into().unwrap(), 0);
    terminal.process(&bytes);
    let screen = terminal.screen().contents();
    assert!(screen.starts_with("Tiny") && !screen.contains("running ["), "{screen}");
}

#[test]
fn a_pool_inherits_the_timing_that_it_does_not_give() {
    let run = |decode: &str| {
        let text = format!(
            "workload: {{trace: {{path: trace.jsonl}}}}\n\
             timing: {{model: llama-3.1-70b, tensor_parallel: 4}}\n\
             cluster: {{prefill: {{}}, decode: {{timing: {{{decode}}}}}}}"
        );
        Sandbox::new().write("a.yaml", text).run("run a.yaml --json").json()
    };
    let in_full = run("gpu: h200-sxm, model: llama-3.1-70b, tensor_parallel: 4");
    assert_eq!(run("gpu: h200-sxm"), in_full);
    assert_eq!(run("kind: constant")["decode_gpus_per_worker"], 1);
}
