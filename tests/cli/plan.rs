//! `kvscope plan`.

use crate::support::{Sandbox, number};

const SCENARIO: &str = "
workload:
  synthetic: {requests: 150, rate: 60, input_tokens: 3000, output_tokens: 12}
timing: {gpu_price_per_hour: 2}
slo: {ttft_ms: 300, percentile: 90}
";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", SCENARIO);
    sandbox
}

fn meets(sandbox: &Sandbox, sets: &str) -> bool {
    let status = sandbox.run(&format!("run s.yaml --require-slo {sets}")).status;
    assert!(matches!(status, Some(0 | 1)));
    status == Some(0)
}

#[test]
fn the_fewest_workers_pass_and_any_fewer_fail() {
    let sandbox = sandbox();
    let plan = sandbox.run("plan s.yaml --seeds 1 --find workers --json").json();
    let first = (1..20).find(|n| meets(&sandbox, &format!("--set cluster.workers={n}")));
    let workers = number(&plan, "workers");
    assert_eq!(first.map(f64::from), Some(workers));
    let failing = &plan["nearest_failing"][0];
    assert_eq!(number(failing, "workers"), workers - 1.0);
    assert!(failing["reason"].to_string().contains("p90 TTFT is"), "{failing}");

    let price = 2.0 * number(&plan, "gpu_hours") * 1e6 / (150.0 * 3012.0);
    assert!((number(&plan, "cost_per_million_tokens") / price - 1.0).abs() < 1e-9);
    let [slower, faster] =
        ["slower", "faster"].map(|key| number(&plan["sensitivity"][key], "workers"));
    assert!(faster <= workers && workers <= slower && faster < slower);

    let text = sandbox.run("plan s.yaml --seeds 1").ok().stdout;
    for part in
        [&format!("{workers} workers"), "goodput", "GPU-hours", "per million", "fails", "trust"]
    {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    let scaled = sandbox.run("plan s.yaml --seeds 1 --json --set timing.speedup_ratio=5").json();
    assert!(scaled["trust"].to_string().contains("no measurement"), "{}", scaled["trust"]);
}

#[test]
fn a_layout_meets_the_objective_and_its_commands_import_as_itself() {
    let sandbox = sandbox();
    let plan = sandbox.run("plan s.yaml --find layout --seeds 2 --json --set version=2 --vary timing.precision=bf16,fp8").json();
    assert!(plan["set"].to_string().contains("timing.precision=fp8"), "{}", plan["set"]);
    let others = plan["alternatives"].as_array().unwrap();
    assert!(!others.is_empty());
    for layout in others.iter().chain([&plan]) {
        assert!(number(layout, "gpus") >= number(&plan, "gpus"));
        assert_eq!(
            crate::advise::followed(&sandbox, "s.yaml --set version=2", layout)["slo_met"],
            true
        );
    }
    sandbox.write("start.sh", plan["launch"][0].as_str().unwrap());
    sandbox.run("import start.sh -o twin.yaml").ok();
    assert_eq!(sandbox.run("check twin.yaml --json").json()["timing"]["precision"], "fp8");
}

#[test]
fn the_highest_rate_is_the_edge() {
    let sandbox = sandbox();
    for (load, key) in [("", "speedup"), ("--set workload.concurrency=50", "concurrency")] {
        let plan = sandbox.run(&format!("plan s.yaml --seeds 1 --find rate --json {load}")).json();
        let [passing, failing] = [&plan, &plan["nearest_failing"][0]].map(|at| number(at, key));
        assert!(meets(&sandbox, &format!("--set workload.{key}={passing}")));
        assert!(!meets(&sandbox, &format!("--set workload.{key}={failing}")));
        assert!(failing <= (passing * 1.011).max(passing + f64::from(key == "concurrency")));
    }
}

#[test]
fn a_higher_rate_does_not_hide_requests_in_the_warmup() {
    let (sandbox, size) = (sandbox(), "--set cluster.workers=16");
    let plan = format!("plan s.yaml --seeds 1 --find rate --json {size} --set warmup=1500ms");
    let plan = sandbox.run(&plan).json();
    let (speedup, warmup) = (&plan["speedup"], plan["warmup"].as_str().unwrap());
    let answer = format!("{size} --set workload.speedup={speedup} --set warmup={warmup}");
    assert_eq!(sandbox.run(&format!("run s.yaml --json {answer}")).json(), plan["report"]);
    assert!((1.5..20.0).contains(&number(&plan, "speedup")), "{}", plan["speedup"]);
    assert!(plan["nearest_failing"][0]["reason"].to_string().contains("p90 TTFT is"));
}

/// With round robin, few workers miss on TPOT, and many on TTFT because their caches are cold.
#[test]
fn a_size_between_too_few_and_too_many_is_found() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.yaml",
        "workload:
  synthetic:
    {rate: 20, duration: 60s, input_tokens: 8100, output_tokens: 200,
     shared_prefix: {groups: 3, tokens: 8000}}
timing: {calibration: {revision: 1}}  # fixed constants, for which these bounds leave a gap
slo: {ttft_ms: 100, itl_ms: 10, percentile: 97}",
    );
    let workers = number(&sandbox.run("plan s.yaml --seeds 1 --json").json(), "workers");
    let passes =
        [8.0, workers, 16.0].map(|n| meets(&sandbox, &format!("--set cluster.workers={n}")));
    assert_eq!(passes, [false, true, false]);
}

#[test]
fn no_smaller_split_passes() {
    let sandbox = sandbox();
    let pools = |p: u64, d: u64| {
        format!(
            "--set cluster.prefill.workers={p} --set cluster.decode.workers={d} --set slo.itl_ms=9.1"
        )
    };
    let plan = sandbox.run(&format!("plan s.yaml --seeds 1 --json {}", pools(1, 1))).json();
    let [prefill, decode] =
        ["prefill_workers", "decode_workers"].map(|key| number(&plan, key) as u64);
    assert!(decode > 1 && meets(&sandbox, &pools(prefill, decode)), "{prefill} + {decode}");
    let fewer = prefill + decode - 1;
    assert!((1..fewer).all(|p| !meets(&sandbox, &pools(p, fewer - p))));
}

#[test]
fn an_objective_out_of_reach_is_said_to_be_so() {
    let sandbox = sandbox();
    for (flags, key, reason) in [
        ("--set slo.ttft_ms=5", "workers", "their own prompts"),
        ("--set slo.itl_ms=1 --find rate", "speedup", "faster passes or speculation"),
        ("--set engine.max_model_len=100", "workers", "too large"),
        ("--max-workers 2", "workers", "--max-workers"),
    ] {
        let finished = sandbox.run(&format!("plan s.yaml --seeds 1 --json {flags}"));
        assert_eq!(finished.status, Some(1), "{finished:?}");
        let plan: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap();
        assert!(
            plan[key].is_null() && plan["reason"].to_string().contains(reason),
            "{}",
            plan["reason"]
        );
    }
}

#[test]
fn a_question_with_no_meaning_is_refused() {
    let sandbox = sandbox();
    sandbox.run("plan trace.jsonl").refused(&["slo"]);
    sandbox
        .run("plan s.yaml --set cluster.autoscaler.target=4 --set cluster.autoscaler.max=4")
        .refused(&["autoscaler"]);
    sandbox
        .run("plan s.yaml --set events.0.at=1s --set events.0.scale_to=2")
        .refused(&["events.0"]);
    sandbox.run("plan s.yaml --set warmup=1h").refused(&["warmup"]);
    sandbox.run("plan s.yaml --set slo.classes.chta.ttft_ms=1").refused(&["would ignore"]);
}

#[test]
fn a_layout_heeds_what_is_ruled_out_and_warns_of_a_starved_cache() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.yaml",
        "version: 2
workload: {synthetic: {requests: 100, rate: 15, input_tokens: 6000, output_tokens: 60}}
slo: {ttft_ms: 900, max_gap_ms: 40, percentile: 90}",
    );
    let plan = |flags: &str| sandbox.run(&format!("plan s.yaml --find layout --seeds 2 {flags}"));
    assert!(plan("").ok().stdout.contains(" prefill + "));
    for flag in ["--set", "--vary"] {
        assert!(!plan(&format!("{flag} cluster.prefill=null")).ok().stdout.contains(" prefill + "));
    }
    let starved = plan("--set engine.num_gpu_blocks=3000").ok().stderr;
    assert!(starved.contains("--set engine.num_gpu_blocks=null"), "{starved}");
}
