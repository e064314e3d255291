//! `kvscope sweep`. `.ci/sweep-check` drives its shards with GNU parallel.

use serde_json::{Value, json};

use crate::support::{Sandbox, TRACE, number};

const SCENARIO: &str = "
workload:
  synthetic: {requests: 40, rate: 40, input_tokens: {mean: 2000}, output_tokens: 8}
slo: {ttft_ms: 400}
";
const SWEEP: &str =
    "sweep s.yaml --vary cluster.workers=1,4 --vary router.kind=kv,random --seeds 2";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", SCENARIO);
    sandbox
}

fn points(result: &Value) -> &[Value] {
    result["points"].as_array().expect("a list of points")
}

#[test]
fn a_point_is_the_mean_of_its_single_runs() {
    let sandbox = sandbox();
    let result = sandbox.run(&format!("{SWEEP} --json")).json();
    let last = &points(&result)[3];
    assert_eq!(last["settings"], json!({"cluster.workers": 4, "router.kind": "random"}));
    let [a, b] = [0, 1].map(|seed| {
        let run = format!(
            "run s.yaml --json --set cluster.workers=4 --set router.kind=random --set seed={seed}"
        );
        number(&sandbox.run(&run).json(), "mean_ttft_ms")
    });
    assert!((number(&last["mean"], "mean_ttft_ms") - (a + b) / 2.0).abs() < 1e-9);
    assert!((number(&last["ci95"], "mean_ttft_ms") - 12.706 * (a - b).abs() / 2.0).abs() < 1e-6);
    assert_eq!([&points(&result)[0]["slo_met"], &points(&result)[2]["slo_met"]], [false, true]);

    assert_eq!(sandbox.run(&format!("{SWEEP} --json --jobs 1")).json(), result);
    sandbox.write("out.csv", sandbox.run(&format!("{SWEEP} --csv")).ok().stdout);
    let row = &sandbox.csv_rows("out.csv")[3];
    assert_eq!(row["mean_ttft_ms"], last["mean"]["mean_ttft_ms"]);
    assert_eq!(row["mean_ttft_ms_ci95"], last["ci95"]["mean_ttft_ms"]);
}

#[test]
fn the_table_comes_with_a_chart_of_the_chosen_keys() {
    let flags = "--set timing.gpu_price_per_hour=2 --latency p90_ttft_ms --show preemptions";
    let text = sandbox().run(&format!("{SWEEP} {flags}")).ok().stdout;
    for part in ["preemptions", "±", "missed", "against cost_per_million_tokens", "p90_ttft_ms"] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

/// A pipe can be read only once.
#[test]
fn the_trace_is_loaded_once() {
    let sweep = "sweep - --json --vary workload.speedup=1,2 --vary cluster.workers=1,2 --seeds 2";
    let result = Sandbox::new().run_with_stdin(sweep, TRACE).json();
    let durations: Vec<f64> =
        points(&result).iter().map(|p| number(&p["mean"], "duration_ms")).collect();
    assert!(durations[0] > 6000.0 && durations[3] < 3500.0, "{durations:?}");
}

#[test]
fn an_interrupted_sweep_does_only_what_is_left() {
    let sandbox = sandbox();
    let resumable = format!("{SWEEP} --json --jobs 1 --resume runs.jsonl");
    let whole = sandbox.run(&resumable).json();
    let journal = sandbox.read("runs.jsonl");
    sandbox.write("runs.jsonl", &journal[..journal.len() / 2]);
    let resumed = sandbox.run(&resumable);
    assert!(resumed.stderr.contains("resuming after 3 runs"), "{resumed:?}");
    assert_eq!((resumed.json(), sandbox.read("runs.jsonl")), (whole, journal));
}

#[test]
fn a_file_of_something_else_is_left_alone() {
    let sandbox = sandbox();
    sandbox.run("sweep trace.jsonl --resume runs.jsonl").ok();
    let journal = sandbox.read("runs.jsonl");
    sandbox.run("sweep trace.jsonl --resume runs.jsonl --set seed=1").refused(&["another sweep"]);
    sandbox.write("trace.jsonl", TRACE.replace("1100", "1101"));
    sandbox.run("sweep trace.jsonl --resume runs.jsonl").refused(&["another sweep"]);
    sandbox.run("sweep s.yaml --resume s.yaml").refused(&["not a file from"]);
    assert_eq!((sandbox.read("runs.jsonl"), sandbox.read("s.yaml")), (journal, SCENARIO.into()));
}

#[test]
fn merged_shards_equal_the_single_run() {
    let sandbox = sandbox();
    sandbox.run(&format!("{SWEEP} --shard 1/3 --resume a")).ok();
    sandbox.run(&format!("{SWEEP} --shard 2/3 --resume b")).ok();
    sandbox.write("c", sandbox.run(&format!("{SWEEP} --shard 3/3")).ok().stdout);
    let single = sandbox.run(&format!("{SWEEP} --json")).ok().stdout;
    assert_eq!(sandbox.run("sweep --json --merge c a b").ok().stdout, single);
    sandbox.run("sweep --merge a b").refused(&["lack 2 runs of 8"]);
}

#[test]
fn a_combination_that_cannot_run_is_skipped_and_a_bad_value_is_refused() {
    let sandbox = sandbox();
    let grid = "--vary timing.model=llama-3.1-8b,llama-3.1-70b --vary timing.tensor_parallel=1,4";
    let result = sandbox.run(&format!("sweep s.yaml --json {grid}")).json();
    let failed: Vec<bool> =
        points(&result).iter().map(|point| point["error"].is_string()).collect();
    assert_eq!(failed, [false, false, true, false]);

    let grid = "--set timing.model=llama-3.1-70b --vary timing.tensor_parallel=1,2 --vary timing.gpu=h100,b200";
    sandbox.run(&format!("sweep s.yaml {grid}")).ok();

    sandbox.run("sweep s.yaml --vary cluster.worker=1,2").refused(&["cluster.worker", "workers"]);
    sandbox.run("sweep s.yaml --vary cluster.workers=2,0").refused(&["cluster.workers=0"]);
    sandbox.run("sweep s.yaml --vary seed=1 --vary seed=2").refused(&["twice"]);
    sandbox.run("sweep s.yaml --latency p99_ttft").refused(&["did you mean `p99_ttft_ms`"]);
    sandbox.run("sweep s.yaml --shard 4/3").refused(&["I/N"]);
    sandbox.write("empty.yaml", "name: no traffic").run("sweep empty.yaml").refused(&["workload"]);
}

#[test]
fn a_warmup_past_the_traffic_is_warned_of_once() {
    let sweep = sandbox().run("sweep s.yaml --set warmup=1h --vary cluster.workers=1,2 --seeds 2");
    assert_eq!(sweep.ok().stderr.matches("nothing to measure").count(), 1);
}

#[cfg(unix)]
#[test]
fn in_a_terminal_enter_opens_a_point_in_the_dashboard() {
    use rustix::process::Signal;

    use crate::pty::Pty;

    let sandbox = sandbox();
    let mut terminal = Pty::kvscope(&sandbox, "sweep s.yaml --vary cluster.workers=3,1");
    terminal.shows("enter open").press("k").shows("▸1").press("\r").shows("Workers").shows("w2");
    terminal.press("q").shows("enter open").press("j").shows("▸2").press("q").ends(0);

    let mut terminal = Pty::kvscope(&sandbox, "sweep s.yaml");
    terminal.shows("enter open").press("\r").shows("Workers").signal(Signal::TERM).ends(0);
}
