//! `kvscope calibrate`, on results that a simulation with known constants produced.

use serde_json::{Value, json};

use crate::support::{Sandbox, number};

const SERVER: &str = "engine: {kv_cache_tokens: 200000}\n";
const TRUTH: &str = "
timing:
  request_overhead_ms: 25
  calibration: {compute_efficiency: 0.4, attention_efficiency: 0.3, memory_efficiency: 0.6}
";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", SERVER);
    sandbox
}

/// What `vllm bench serve --save-result --save-detailed` would write of the true server.
fn bench(sandbox: &Sandbox, traffic: &str, concurrency: Option<u32>) -> Value {
    let workload =
        format!("workload: {{synthetic: {traffic}, concurrency: {}}}", json!(concurrency));
    sandbox.write("truth.yaml", format!("{SERVER}{workload}{TRUTH}"));
    let report = sandbox.run("run truth.yaml --json --requests r.jsonl").json();
    let mut rows = sandbox.json_lines("r.jsonl");
    rows.sort_by_key(|row| row["request_id"].as_str().and_then(|id| id[1..].parse::<u32>().ok()));
    let column = |key: &str| -> Vec<Value> { rows.iter().map(|row| row[key].clone()).collect() };
    let seconds =
        |key: &str| -> Vec<f64> { rows.iter().map(|row| number(row, key) / 1e3).collect() };
    json!({
        "model_id": "meta-llama/Llama-3.1-8B-Instruct",
        "request_rate": if concurrency.is_some() { json!("inf") } else { json!(2.0) },
        "burstiness": 1.0,
        "max_concurrency": concurrency,
        "completed": rows.len(),
        "total_input_tokens": report["total_input_tokens"],
        "total_output_tokens": report["total_output_tokens"],
        "input_lens": column("input_length"),
        "output_lens": column("output_length"),
        "ttfts": seconds("ttft_ms"),
        "start_times": seconds("arrival_ms"),
        "errors": vec![""; rows.len()],
        "mean_ttft_ms": report["mean_ttft_ms"],
        "mean_tpot_ms": report["mean_tpot_ms"],
        "median_itl_ms": report["median_itl_ms"],
    })
}

#[track_caller]
fn assert_recovered(fit: &Value) {
    let (timing, constants) = (&fit["timing"], &fit["timing"]["calibration"]);
    for (found, truth) in [
        (number(constants, "compute_efficiency"), 0.4),
        (number(constants, "attention_efficiency"), 0.3),
        (number(constants, "memory_efficiency"), 0.6),
        (number(timing, "request_overhead_ms"), 25.0),
    ] {
        assert!((found / truth - 1.0).abs() < 0.05, "{found} is not {truth} in {timing}");
    }
    assert!(number(fit, "median_error") < 0.01 && number(fit, "median_error_before") > 0.2);
}

#[test]
fn known_constants_are_recovered_from_vllms_results() {
    let sandbox = sandbox();
    let results = [
        ("{requests: 24, rate: 2, input_tokens: {min: 20, max: 3000}, output_tokens: 20}", None),
        ("{requests: 6, input_tokens: {min: 300, max: 30000}, output_tokens: 20}", Some(1)),
        ("{requests: 24, input_tokens: 4000, output_tokens: 80}", Some(12)),
        // The same batch with little KV tells memory speed from the overheads.
        ("{requests: 24, input_tokens: 100, output_tokens: 80}", Some(12)),
    ];
    let [a, b, c, d] = results.map(|(traffic, concurrency)| bench(&sandbox, traffic, concurrency));
    sandbox.write("a.json", a.to_string()).write("appended.json", format!("{b}\n{c}\n{d}"));
    assert_recovered(&sandbox.run("calibrate s.yaml a.json appended.json --json").json());
}

#[test]
fn known_constants_are_recovered_from_a_csv_and_the_section_can_be_pasted() {
    let sandbox = sandbox();
    let mut csv = String::from("input_tokens,output_tokens,concurrency,requests,ttft_ms,tpot_ms\n");
    for (input, clients) in [(20, 1), (2000, 1), (30000, 1), (4000, 12)] {
        let traffic =
            format!("{{requests: {}, input_tokens: {input}, output_tokens: 60}}", 2 * clients);
        let result = bench(&sandbox, &traffic, Some(clients));
        let (ttft, tpot) = (&result["mean_ttft_ms"], &result["mean_tpot_ms"]);
        csv += &format!("{input},60,{clients},{},{ttft},{tpot}\n", 2 * clients);
    }
    sandbox.write("m.csv", csv);
    let fit = sandbox.run("calibrate s.yaml m.csv --json").json();
    assert_recovered(&fit);

    let text = sandbox.run("calibrate s.yaml m.csv").ok().stdout;
    assert!(text.contains("measured") && text.contains("simulated"));
    let section = &text[text.find("timing:").unwrap()..];
    assert!(section.lines().skip(1).all(|line| line.starts_with(' ')), "{section}");
    sandbox
        .write("pasted.yaml", sandbox.read("truth.yaml").replace(TRUTH, &format!("\n{section}")));
    let rerun = sandbox.run("run pasted.yaml --json").json();
    let promised = number(&fit["comparisons"][7], "simulated_ms");
    assert!((number(&rerun, "mean_tpot_ms") / promised - 1.0).abs() < 1e-6);
}

#[test]
fn known_constants_are_recovered_for_a_mixture() {
    let sandbox = sandbox();
    let server = format!("{SERVER}timing:\n  model: qwen3-30b-a3b\n");
    let truth = TRUTH.replace("\ntiming:\n", "").replace("{compute", "{revision: 2, compute");
    let mut csv = String::from("input_tokens,output_tokens,concurrency,requests,ttft_ms,tpot_ms\n");
    for (input, clients) in [(20, 1), (20, 12), (4000, 1), (30000, 1), (4000, 12)] {
        let lengths = format!("requests: {clients}, input_tokens: {input}, output_tokens: 20");
        let load = format!("workload: {{concurrency: {clients}, synthetic: {{{lengths}}}}}");
        let report =
            sandbox.run_with_stdin("run - --json", format!("{server}{truth}{load}")).json();
        let (ttft, tpot) = (&report["mean_ttft_ms"], &report["mean_tpot_ms"]);
        csv += &format!("{input},20,{clients},{clients},{ttft},{tpot}\n");
    }
    sandbox.write("s.yaml", server).write("m.csv", csv);
    let fit = sandbox.run("calibrate s.yaml m.csv --json").json();
    assert_recovered(&fit);
    assert_eq!(fit["timing"]["calibration"]["revision"], 2);
}

#[test]
fn details_are_read_in_seconds_without_the_failed_requests() {
    let result = r#"{"request_rate": Infinity, "max_concurrency": 1, "model_id": "Qwen/Qwen3-32B",
        "input_lens": [100, 100, 100], "output_lens": [4, 0, 3], "ttfts": [0.03, 0.0, 0.05],
        "itls": [[0.01, 0.01, 0.016], [], [0.02]], "errors": ["", "Timeout", ""]}"#;
    let finished = sandbox().write("r.json", result).run("calibrate s.yaml r.json --json");
    assert!(finished.stderr.contains("1 failed") && finished.stderr.contains("measured qwen3-32b"));
    let fit = finished.json();
    let rows = fit["comparisons"].as_array().unwrap();
    let measured: Vec<f64> = rows.iter().map(|row| number(row, "measured_ms").round()).collect();
    assert_eq!(measured, [40.0, 40.0, 11.0, 13.0]);
}

#[test]
fn a_result_without_details_still_fits() {
    let result = json!({"request_rate": 2, "completed": 20, "total_input_tokens": 20000,
                        "total_output_tokens": 400, "mean_ttft_ms": 80, "mean_tpot_ms": 11});
    let finished =
        sandbox().write("r.json", result.to_string()).run("calibrate s.yaml r.json --json");
    assert!(finished.stderr.contains("--save-detailed"));
    assert!(number(&finished.json(), "median_error") < 0.02);
}

#[test]
fn only_rows_of_the_scenarios_hardware_are_fitted() {
    let csv = "kind,model,gpu,tp,input_tokens,output_tokens,concurrency,prefill_ms,decode_step_ms
static_batch,llama-3.1-8b,h100_sxm,2,2048,10,1,60,6
static_batch,qwen3-32b,h100_sxm,2,2048,10,1,900,90
static_batch,my-model,h100_sxm,2,2048,10,1,900,90";
    let finished = sandbox().write("m.csv", csv).run("calibrate s.yaml m.csv --json");
    assert!(finished.stderr.contains("line 4: left out") && finished.stderr.contains(": 1 row"));
    let fit = finished.json();
    assert!(fit["comparisons"][2].is_null() && number(&fit, "median_error") < 0.01);
}

#[test]
fn bad_results_are_refused() {
    let sandbox = sandbox();
    let header = "input_tokens,output_tokens,concurrency,tpot_ms\n";
    for (text, complaint) in [
        ("", "no header row"),
        ("{}", "--save-detailed"),
        (r#"{"input_lens": [1], "output_lens": [1], "ttfts": [0.1"#, "line 1"),
        (r#"{"input_lens": [1, 2], "output_lens": [1]}"#, "differ in length"),
        (r#"{"input_lens": [5], "output_lens": [0]}"#, "every request in it failed"),
        (&format!("{header}10,10,0,5"), "line 2: concurrency is `0`"),
        (&format!("{header}900000,10,1,5"), "cannot serve"),
    ] {
        sandbox.write("r", text).run("calibrate s.yaml r").refused(&[complaint]);
    }
    sandbox.run("calibrate s.yaml r --set timing.kind=polynomial").refused(&["roofline"]);
}

/// A closer fit to these rows exists, with matrices at the GPU's very peak.
#[test]
#[ignore = "needs ../shared"]
fn shared_real_measurements_give_plausible_constants() {
    let sandbox = Sandbox::new();
    let measured = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/timing/measured.csv");
    sandbox.write("m.csv", std::fs::read(measured).unwrap());
    sandbox.write("s.yaml", "timing: {model: llama-3.1-70b, gpu: b200, precision: fp8}");
    let fit = sandbox.run("calibrate s.yaml m.csv --json").json();
    let constants = &fit["timing"]["calibration"];
    for key in ["compute_efficiency", "attention_efficiency"] {
        assert!((0.25..0.9).contains(&number(constants, key)), "{constants}");
    }
    assert!(number(&fit, "median_error") < number(&fit, "median_error_before").min(0.08));
}

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/results/{name}", env!("CARGO_MANIFEST_DIR"))).expect(name)
}

/// A figure of the first benchmark that has it: as measured, and as fitted.
#[track_caller]
fn figure(fit: &Value, name: &str) -> (f64, f64) {
    let rows = fit["comparisons"].as_array().expect("comparisons");
    let row = rows.iter().find(|row| row["figure"] == name).expect(name);
    (number(row, "measured_ms"), number(row, "simulated_ms"))
}

#[test]
fn gaps_between_chunks_are_not_taken_for_gaps_between_tokens() {
    let mut summary: Value = serde_json::from_slice(&sample("bench-chunks-of-10.json")).unwrap();
    let detailed = summary.to_string();
    summary.as_object_mut().unwrap().retain(|_, value| !value.is_array());
    for result in [detailed, summary.to_string()] {
        let finished = sandbox().write("r.json", result).run("calibrate s.yaml r.json --json");
        assert!(finished.stderr.contains("between chunks of several tokens"));
        assert!((figure(&finished.json(), "mean TPOT").1 - 8.0).abs() < 0.05);
    }
}

#[test]
fn a_sweeps_summary_is_a_benchmark_for_each_run() {
    let sandbox = sandbox();
    sandbox.write("r.json", sample("bench-sweep-summary.json"));
    let text = sandbox.run("calibrate s.yaml r.json").ok().stdout;
    assert!(text.contains("r.json #1") && text.contains("r.json #2"), "{text}");
}

#[test]
fn the_exports_of_aiperf_and_guidellm_are_fitted() {
    for name in
        ["aiperf-closed.json", "aiperf-closed.jsonl", "aiperf-poisson.jsonl", "guidellm.json"]
    {
        let fit = sandbox()
            .write(name, sample(name))
            .run(&format!("calibrate s.yaml {name} --json"))
            .json();
        let ((ttft, _), (tpot, fitted)) = (figure(&fit, "mean TTFT"), figure(&fit, "mean TPOT"));
        assert!((55.0..95.0).contains(&ttft) && (18.0..19.5).contains(&tpot), "{name}: {fit}");
        assert!((fitted / tpot - 1.0).abs() < 0.03, "{name}: {fit}");
    }
}

#[test]
fn sglangs_result_is_read_with_its_server_and_its_hits() {
    let result = |cached: u32| {
        format!(
            r#"{{"backend": "sglang", "request_rate":Infinity, "max_concurrency": 1, "accept_length": NaN,
            "server_info": {{"model_path": "my/tuned", "tp_size": 2, "schedule_policy": "fcfs"}},
            "completed": 2, "input_lens": [9000, 9000], "output_lens": [3, 3], "ttfts": [0.3, 0.05],
            "itls": [[0.01, 0.01], [0.01, 0.01]], "cached_tokens": [0, {cached}]}}"#
        )
    };
    let sandbox = sandbox();
    let run =
        |cached| sandbox.write("r.jsonl", result(cached)).run("calibrate s.yaml r.jsonl --json");
    for part in ["measured my/tuned", "another engine", "tensor_parallel of 2, not 1"] {
        assert!(run(0).stderr.contains(part), "{part}");
    }
    let before = |cached| number(&run(cached).json()["comparisons"][0], "before_ms");
    assert!(before(8960) < 0.65 * before(0));
}

#[test]
fn the_stated_cluster_and_shared_prefixes_are_simulated() {
    let sandbox = sandbox();
    let traffic =
        "{requests: 24, input_tokens: 4000, output_tokens: 20, shared_prefix: {tokens: 3000}}";
    let result = bench(&sandbox, traffic, Some(6));
    sandbox.write("r.json", result.to_string()).write("true.yaml", format!("{SERVER}{TRUTH}"));
    let error = |more: &str| {
        let finished = sandbox.run(&format!("calibrate true.yaml r.json --json {more}"));
        assert_eq!(finished.stderr.contains("all 2 workers"), more.ends_with('2'));
        number(&finished.json(), "median_error_before")
    };
    let told = "--shared-prefix tokens=3000";
    assert!(error(told) < 1e-6 && error("") > 0.1);
    assert!(error(&format!("{told} --set cluster.workers=2")) > 0.02);
    assert!(error(&format!("{told} --set cluster.workers=2 --set cluster=null")) < 1e-6);
    sandbox.run("calibrate s.yaml r.json --shared-prefix groups=2").refused(&["tokens and ratio"]);
}

#[test]
fn a_result_that_cannot_be_used_has_its_true_cause() {
    let sandbox = sandbox();
    let lengths = r#""completed": 5, "total_input_tokens": 50"#;
    for (text, cause) in [
        (r#"{"completed": 0, "total_input_tokens": 0}"#.into(), "every request in it failed"),
        (format!("{{{lengths}}}"), "embedding model"),
        (format!(r#"{{{lengths}, "total_output_tokens": 50, "mean_ttft_ms": 0}}"#), "streaming"),
        (format!(r#"{{{lengths}, "ttfts": "none"}}"#), "ttfts: invalid type"),
        (r#"{"avg_latency": 1.5}"#.into(), "vllm bench latency"),
        (r#"{"aiperf_version": "0.13.0"}"#.into(), "profile_export.jsonl"),
        ("Metric,avg,min\n".into(), "AIPerf's CSV"),
    ] {
        sandbox.write("r", text).run("calibrate s.yaml r").refused(&[cause]);
    }
}

/// Real vLLM servers with a stand-in GPU, whose passes took 100 ms and 0.25 ms for a prompt token.
#[test]
#[ignore = "needs ../shared"]
fn shared_real_servers_are_fitted_with_their_cluster_and_prefix_hits() {
    let two_engines = "cluster: {workers: 2}\nrouter: {kind: least_loaded}\nengine: \
                       {num_gpu_blocks: 2911, max_num_seqs: 6, max_num_batched_tokens: 1000}";
    for (run, server, flags) in [
        ("two-engines-burst", two_engines, ""),
        (
            "shared-prefixes",
            "engine: {num_gpu_blocks: 4368}",
            "--shared-prefix tokens=768,groups=5",
        ),
    ] {
        let path =
            format!("{}/../shared/servers/vllm/{run}/bench.json", env!("CARGO_MANIFEST_DIR"));
        let sandbox = Sandbox::new();
        sandbox
            .write("r.json", std::fs::read(path).unwrap())
            .write("s.yaml", format!("version: 2\n{server}"));
        let fit = sandbox.run(&format!("calibrate s.yaml r.json --json {flags}")).json();
        for (name, tolerance) in [("mean TPOT", 0.05), ("mean TTFT", 0.05)] {
            let (measured, fitted) = figure(&fit, name);
            assert!((fitted / measured - 1.0).abs() < tolerance, "{run}, {name}: {fit}");
        }
    }
}
