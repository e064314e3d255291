//! `kvscope advise`, and the bottleneck that it starts from.

use serde_json::Value;

use crate::support::{Sandbox, number};

/// Most requests are fast, and the tail waits for KV behind a few long ones.
const KV_TAIL: &str = "
workload:
  synthetic:
    duration: 4m
    rate: 2
    arrivals: gamma
    input_tokens: {distribution: lognormal, mean: 3500, stddev: 4000, max: 30000}
    output_tokens: {distribution: lognormal, mean: 700, stddev: 700, max: 6000}
cluster: {workers: 2}
engine: {block_size: 16, max_num_seqs: 1024, kv_cache_tokens: 120000}
timing: {model: Qwen/Qwen3-235B-A22B-FP8, precision: fp8, gpu: h100, tensor_parallel: 4}
slo: {ttft_ms: 3000, tpot_ms: 80}";

const LONG_PROMPTS: &str = "
version: 2
workload:
  synthetic: {requests: 150, rate: 1, input_tokens: {mean: 9000}, output_tokens: 300}
timing: {model: llama-3.1-70b, tensor_parallel: 4}
";

fn sandbox(scenario: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", scenario);
    sandbox
}

/// The report of the scenario with a fix, or with the answer of a plan.
pub fn followed(sandbox: &Sandbox, arguments: &str, fix: &Value) -> Value {
    let mut run = sandbox.command(&format!("run --json {arguments}"));
    for setting in fix["set"].as_array().expect("settings") {
        run.args(["--set", setting.as_str().expect("text")]);
    }
    serde_json::from_slice(&run.output().expect("it starts").stdout).expect("a report")
}

#[test]
fn a_tail_behind_a_full_cache_is_mended_as_a_real_server_could_be() {
    let sandbox = sandbox(KV_TAIL);
    let report = sandbox.run("run s.yaml --json").json();
    assert_eq!(report["bottleneck_setting"], "engine.kv_cache_tokens");
    let advice = sandbox.run("advise s.yaml --json").json();
    assert_eq!(
        (&advice["cause"], &advice["setting"]),
        (&"kv_capacity".into(), &report["bottleneck_setting"])
    );
    let fixes = advice["fixes"].as_array().unwrap();
    for fix in fixes {
        assert_eq!(
            (&fix["slo_met"], &followed(&sandbox, "s.yaml", fix)["slo_met"]),
            (&true.into(), &true.into())
        );
    }
    assert!(fixes.is_sorted_by_key(|fix| fix["gpus"].as_u64()));
    let first = fixes[0].to_string();
    for part in
        ["timing.kv_cache_dtype=fp8", "engine.kv_cache_tokens=240000", "--kv-cache-dtype fp8"]
    {
        assert!(first.contains(part), "{part} is not in {first}");
    }
    let pinned = sandbox.run("run s.yaml --set timing.kv_cache_dtype=fp8").ok().stderr;
    assert!(pinned.contains("kv_cache_tokens"), "{pinned}");
}

#[test]
fn with_no_gpu_it_says_how_much_larger_the_cache_must_be() {
    let sandbox = sandbox(
        "workload: {synthetic: {requests: 200, rate: 10, input_tokens: 600, output_tokens: 100}}
engine: {num_gpu_blocks: 80}
timing: {kind: constant, pass_ms: 10}
slo: {ttft_ms: 500}",
    );
    let text = sandbox.run("advise s.yaml").ok().stdout;
    assert!(
        text.contains("Make the KV cache")
            && text.contains("times as large")
            && !text.contains("fp8"),
        "{text}"
    );
}

#[test]
fn a_met_objective_has_room_and_one_out_of_reach_a_reason() {
    let sandbox = Sandbox::new();
    let met = sandbox.run("advise steady --json").json();
    assert!(met["cause"].is_null() && met["fixes"] == Value::Array(Vec::new()));
    for (key, is_met) in [("load", true), ("missed_at_load", false)] {
        let load = number(&met["room"], key);
        let on = |seed| {
            sandbox
                .run(&format!(
                    "run steady --require-slo --set workload.speedup={load} --set seed={seed}"
                ))
                .status
        };
        assert_eq!((0..5).all(|seed| on(seed) == Some(0)), is_met, "{key}");
    }
    let text = sandbox.run("advise steady --set slo.tpot_ms=0.1").ok().stdout;
    assert!(
        text.contains("Nothing that was tried meets") && text.contains("Decode speed"),
        "{text}"
    );
}

#[test]
fn a_scenario_with_no_objective_is_given_one_and_told_so() {
    let advice = sandbox(KV_TAIL)
        .run("advise s.yaml --json --set slo=null --set engine.kv_cache_tokens=50000")
        .json();
    assert_eq!(advice["cause"], "kv_capacity");
    assert!(advice["assumed"][0].as_str().unwrap().starts_with("slo.ttft_ms="));
}

#[test]
fn a_stall_is_bounded_shown_and_mended() {
    let sandbox = sandbox(LONG_PROMPTS);
    let compared =
        sandbox.run("compare s.yaml --vs engine.max_num_batched_tokens=32768 --table").ok().stdout;
    let gap = compared.lines().find(|line| line.to_lowercase().contains("longest gap"));
    assert!(gap.is_some_and(|line| line.contains('+') && line.ends_with('A')), "{compared}");

    let bounded = "s.yaml --set slo.max_gap_ms=250";
    let advice = sandbox.run(&format!("advise {bounded} --json")).json();
    assert_eq!(advice["cause"], "token_budget");
    assert!(number(&advice, "longest_gap_ms") > 250.0);
    assert_eq!(followed(&sandbox, bounded, &advice["fixes"][0])["slo_met"], true);
}

#[test]
fn a_fix_that_lengthens_the_longest_gap_says_so() {
    let starved =
        "advise s.yaml --json --set engine.max_num_batched_tokens=128 --set slo.ttft_ms=5000";
    let advice = sandbox(LONG_PROMPTS).run(starved).json();
    let stalls =
        |fix: &&Value| number(fix, "longest_gap_ms") > 1.5 * number(&advice, "longest_gap_ms");
    let stalling: Vec<_> = advice["fixes"].as_array().unwrap().iter().filter(stalls).collect();
    assert!(!stalling.is_empty(), "{advice}");
    assert!(stalling.iter().all(|fix| fix["worse"].to_string().contains("the longest gap")));
}

#[test]
fn a_deployed_router_is_mended_within_its_own_gateway() {
    let sandbox = sandbox(
        "version: 2
workload:
  synthetic: {requests: 500, rate: 25, input_tokens: 8000, output_tokens: 20, shared_prefix: {groups: 24, tokens: 7800}}
cluster: {workers: 4}
router: {kind: power_of_two}
engine: {kind: sglang, kv_cache_tokens: 100000}
warmup: 8s
slo: {ttft_ms: 400, percentile: 90}",
    );
    let advice = sandbox.run("advise s.yaml --json").json();
    assert_eq!(advice["cause"], "router");
    assert!(advice["fixes"].to_string().contains("--policy cache_aware"), "{advice}");
}

#[test]
#[ignore = "needs ../shared"]
fn shared_faults_of_advice_are_mended() {
    let (sandbox, folder) =
        (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/faults/advice"));
    let report = sandbox.run(&format!("run {folder}/kv-tail.yaml --json")).json();
    assert_eq!(report["bottleneck_setting"], "engine.kv_cache_tokens");
    let plan = |flags: &str| {
        sandbox.run(&format!("plan {folder}/mooncake-70b.yaml --json --seeds 3 {flags}")).json()
    };
    let tiered = plan("--set kv_tiers.host.blocks=24000");
    assert_eq!(tiered["firmness"]["seeds_met"], 3);
    assert!(tiered["trust"].as_str().unwrap().starts_with("No error is known"));
}

#[test]
fn a_slow_pipeline_is_mended_with_fewer_stages() {
    let sandbox = sandbox(
        "version: 2
workload: {synthetic: {rate: 2, requests: 100, input_tokens: 1000, output_tokens: 100}}
engine: {pipeline_parallel: 4}
timing: {model: llama-3.1-70b, tensor_parallel: 2}
slo: {tpot_ms: 22}",
    );
    let fix = &sandbox.run("advise s.yaml --json").json()["fixes"][0];
    assert_eq!((&fix["set"][0], &fix["gpus"]), (&"engine.pipeline_parallel=1".into(), &8.into()));
    assert_eq!(followed(&sandbox, "s.yaml", fix)["slo_met"], true);
}

#[test]
fn a_closed_loops_first_wave_is_not_taken_for_too_few_workers() {
    let sandbox = sandbox(
        "version: 2
workload: {concurrency: 128, synthetic: {requests: 600, input_tokens: 2000, output_tokens: 200}}
cluster: {workers: 2}
slo: {ttft_ms: 1000}",
    );
    let advice = sandbox.run("advise s.yaml --json").json();
    assert_eq!((&advice["cause"], &advice["setting"]), (&"burst".into(), &"warmup".into()));
    assert_eq!(sandbox.run("run s.yaml --json --set warmup=5s").json()["slo_met"], true);
}

#[test]
fn another_split_of_the_same_gpus_comes_before_more_of_them() {
    let advice = sandbox(
        "version: 2
workload: {synthetic: {requests: 300, rate: 20, input_tokens: 3000, output_tokens: 200}}
cluster: {prefill: {workers: 1}, decode: {workers: 5}}
slo: {ttft_ms: 600, tpot_ms: 30}",
    )
    .run("advise s.yaml --json")
    .json();
    assert_eq!((&advice["cause"], &advice["fixes"][0]["gpus"]), (&"pool_split".into(), &6.into()));
}

#[test]
fn a_cache_that_is_stated_in_bytes_is_named_and_set_free() {
    let advice = sandbox(
        "version: 2
workload: {synthetic: {requests: 200, rate: 4, input_tokens: 1500, output_tokens: 200}}
timing: {kv_cache_memory_gib: 0.6}
slo: {ttft_ms: 800}",
    )
    .run("advise s.yaml --json")
    .json();
    assert_eq!(advice["setting"], "timing.kv_cache_memory_gib");
    assert_eq!(advice["fixes"][0]["set"][0], "timing.kv_cache_memory_gib=null");
}
