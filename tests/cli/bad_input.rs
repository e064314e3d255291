//! Bad input gets exit status 2, and a message that says where and what to do.

use crate::support::{Sandbox, TRACE};

const WORKLOAD: &str = "workload:\n  trace: {path: trace.jsonl}\n";

/// What follows [`WORKLOAD`], from line 3, and the parts of its message.
const BAD_SCENARIOS: &[(&str, &[&str])] = &[
    ("engine:\n  max_num_seq: 8", &["line 4", "engine.max_num_seq:", "`max_num_seqs`"]),
    ("engin: {}", &["line 3", "`engine`"]),
    ("cluster:\n  max_num_seqs: 8", &["line 4", "`engine.max_num_seqs`"]),
    ("cluster.workers: 2", &["line 3", "as a section"]),
    ("cluster:\n  workers: 2\n  workers: 4", &["line 5", "`workers` is given twice", "line 4"]),
    ("engine: {block_size: 4, page_size: 4}", &["line 3", "engine.block_size", "twice"]),
    ("cluster:\n  workers: 0", &["line 4", "cluster.workers", "from 1 to 65,536"]),
    ("cluster:\n  workers: many", &["line 4", "a whole number", "`many`"]),
    ("cluster: {workers: 2.5}", &["a whole number"]),
    ("cluster: {workers: -1}", &["cluster.workers", "below 0"]),
    ("cluster: {workers: 99999999999999999999999999999999999999999}", &["at most"]),
    ("cluster: 4", &["line 3", "a section"]),
    ("router:\n  kind: round-robbin", &["line 4", "`round_robin`?"]),
    ("router: {kind: kv, temperature: .nan}", &["router.temperature", "finite"]),
    ("router: {kind: kv, temperature: 1e999}", &["router.temperature", "finite"]),
    ("router: {kind: kv, temperature: -0.5}", &["from 0 to"]),
    ("engine: {enable_prefix_caching: maybe}", &["true or false"]),
    ("timing:\n  model: llama-3.1-7b", &["line 4", "timing.model", "llama-3.1-8b"]),
    ("timing:\n  kind: table\n  path: none.csv", &["line 5", "none.csv", "no such file"]),
    (
        "events:\n  - {at: 1s, scale_to: 2}\n  - {at: 2s, scale_to: 0}",
        &["line 5", "events.1.scale_to"],
    ),
    ("events:\n  - at: 30\n    scale_to: 2", &["line 4", "with a unit"]),
    ("events:\n  - {at: 1s}", &["line 4", "give a change"]),
    ("kv_tiers:\n  host: {}", &["line 4", "kv_tiers.host.blocks", "required"]),
    ("cluster:\n  workers: 2\n  prefill: {}\n  decode: {}", &["bad.yaml, line", "cluster"]),
    ("cluster: {workers: 40000}\nengine: {dp_size: 2}", &["80,000 ranks", "65,536"]),
    ("breakpoints:\n  - queue > 1\n  - qeue > 2", &["line 5", "breakpoints.1"]),
    ("slo: {percentile: 99}", &["at least one of"]),
    ("version: 3", &["line 3", "versions 1 and 2"]),
    ("cluster:\n\tworkers: 2", &["line 4", "not valid YAML"]),
    ("```", &["Markdown fence on line 3"]),
    ("seed:\u{a0}1\nname: a", &["line 3 has a no-break space"]),
    ("---\nseed: 1", &["a second document"]),
    ("seed: &a [*a]", &["line 3", "alias"]),
];

#[test]
fn a_bad_scenario_is_refused_with_its_line_and_key() {
    let sandbox = Sandbox::new();
    for (text, parts) in BAD_SCENARIOS {
        sandbox.write("bad.yaml", format!("{WORKLOAD}{text}\n"));
        for command in ["check", "run"] {
            sandbox.run(&format!("{command} bad.yaml")).refused(&[&["bad.yaml"], *parts].concat());
        }
    }
}

#[test]
fn a_bad_override_is_named() {
    let cases: [(&str, &str); 6] = [
        ("cluster.worker=2", "`workers`?"),
        ("cluster.workers=0", "from 1 to"),
        ("cluster.workers", "key=value"),
        ("cluster.workers=", "null"),
        ("cluster.workers.most=2", "single value"),
        ("events.3.at=1s", "list of 0 items"),
    ];
    for (assignment, part) in cases {
        let finished = Sandbox::new().run(&format!("run steady --set {assignment}"));
        finished.refused(&[&format!("--set {assignment}:"), part]);
    }
}

#[test]
fn a_missing_source_is_named() {
    let sandbox = Sandbox::new();
    sandbox.run("run stedy").refused(&["no such file", "`steady`"]);
    sandbox.run("chek steady").refused(&["`check`?"]);
    sandbox.write("notes/a.txt", "").run("run notes").refused(&["this folder has no file"]);
    sandbox.write("empty.yaml", "").run("run empty.yaml").refused(&["empty.yaml", "workload"]);
    sandbox
        .write("a.yaml", "workload: {trace: {path: gone.csv}}")
        .run("run a.yaml")
        .refused(&["gone.csv"]);
}

#[test]
fn a_bad_row_gets_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.jsonl", TRACE.replace("\"output_length\": 12", "\"output_length\": -12"));
    sandbox.run("run bad.jsonl").refused(&["bad.jsonl, line 2", "output_length"]);
    let rows = "workload:\n  requests:\n    - {timestamp: 0, input_length: 4, output_length: 1}\n    \
                - {timestamp: 0, input_length: 4, output_length: -1}\n";
    sandbox
        .write("rows.yaml", rows)
        .run("run rows.yaml")
        .refused(&["rows.yaml, line 4", "output_length"]);
}

#[test]
fn a_key_without_effect_is_reported() {
    let sandbox = Sandbox::new();
    let warnings = |text: &str| {
        sandbox.write("a.yaml", format!("{WORKLOAD}{text}")).run("check a.yaml").ok().stderr
    };
    let cases = [
        ("engine:\n  schedule_policy: lpm", "line 4: engine.schedule_policy: has no effect"),
        ("engine: {kind: sglang, max_num_batched_tokens: 64}", "engine.max_num_batched_tokens"),
        (
            "cluster: {prefill: {}, decode: {router: {queue_threshold: 0}}}",
            "decode.router.queue_threshold: has no effect without `track_prefill_tokens: true`",
        ),
        (
            "router: {kind: kv, track_prefill_tokens: false, overlap_score_credit: 5}",
            "router.overlap_score_credit: has no effect",
        ),
        (
            "engine: {kind: trtllm}\ncluster: {prefill: {engine: {speculative: {draft_tokens: 2}}}, decode: {}}",
            "speculative: has no effect",
        ),
        ("router: {temperature: 1}", "router.temperature: has no effect without `kind: kv`"),
        ("router: {queue_policy: lcfs}", "without `queue_threshold`"),
        (
            "engine: {max_num_seqs: 4}\ncluster: {groups: [{engine: {max_num_seqs: 8}}]}",
            "has its own",
        ),
        ("slo: {classes: {chat: {ttft_ms: 1}}}", "no request is of this class"),
    ];
    for (text, part) in cases {
        assert!(warnings(text).contains(part), "{text}: {}", warnings(text));
    }
    assert_eq!(warnings("router: {temperature: 1}\nevents: [{at: 1s, router: {kind: kv}}]"), "");
    assert_eq!(
        warnings(
            "engine: {schedule_policy: lpm}\ncluster: {groups: [{}, {engine: {kind: sglang, block_size: 64}}]}"
        ),
        ""
    );
}

/// Each is refused within 1 GB of address space and 20 s of CPU.
#[cfg(target_os = "linux")]
#[test]
fn a_scenario_past_a_limit_is_refused_cheaply() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let cases = [
        (format!("a0: &a0 [lol]\n{}", (1..12).map(level).collect::<String>()), "aliases repeat"),
        (
            format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(10_000)),
            "aliases repeat",
        ),
        (format!("seed: {}", "[".repeat(100_000)), "line 1"),
        ((0..100).map(|depth| format!("{}a:\n", " ".repeat(depth))).collect(), "levels deep"),
        ("#".repeat(9 << 20), "limit of 8 MB"),
        (format!("[{}]", "1,".repeat(4_000_000)), "punctuation marks"),
        (format!("[{}]", "a: 1,".repeat(499_000)), "values"),
        ("- - - - 1\n".repeat(500_000), "values"),
    ];
    let sandbox = Sandbox::new();
    for (text, part) in cases {
        sandbox.write("big.yaml", text);
        let mut capped = std::process::Command::new("sh");
        capped.args(["-c", "ulimit -v 1000000 && ulimit -t 20 && exec \"$0\" check \"$1\""]);
        capped.arg(crate::support::BINARY).arg(sandbox.path("big.yaml"));
        crate::support::Finished::from(capped.output().unwrap()).refused(&[part]);
    }
}

#[test]
fn a_setting_that_the_traffic_leaves_idle_is_reported() {
    let cases = [
        ("tiny --set warmup=1h", "nothing to measure"),
        ("tiny --set events.0.at=1h --set events.0.fail_worker=0", "1 event came too late"),
        ("tiny --set workload.speedup=2 --set workload.concurrency=4", "in a closed loop"),
        (
            "steady --set workload.synthetic.duration=1s --set workload.synthetic.think_time=3s",
            "without `turns`",
        ),
    ];
    for (arguments, part) in cases {
        let warnings = Sandbox::new().run(&format!("run {arguments}")).ok().stderr;
        assert!(warnings.contains(part), "{arguments}: {warnings}");
    }
}
