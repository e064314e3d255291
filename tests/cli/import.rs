//! `kvscope import`.

use serde_json::{Value, json};

use crate::serve::support::Server;
use crate::support::{Sandbox, number};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
const SERVERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/servers");
const SECRET: &str = "hush4711";

/// What it said with its lines joined, and the twin's resolved settings. The twin must run.
fn import(sandbox: &Sandbox, arguments: &str) -> (String, Value) {
    let finished = sandbox.run(&format!("import {arguments} -o twin.yaml")).ok();
    let (said, twin) = (finished.stdout + &finished.stderr, sandbox.read("twin.yaml"));
    assert!(!said.contains(SECRET) && !twin.contains(SECRET), "{said}{twin}");
    let is_explained =
        |line: &str| line.contains(" # ") || line.ends_with([':', '-']) || line.contains("- {");
    assert!(twin.starts_with("version: 2 ") && twin.lines().all(is_explained), "{twin}");
    assert!(number(&sandbox.run("run twin.yaml --json").json(), "completed_requests") > 0.0);
    (
        Vec::from_iter(said.split_whitespace()).join(" "),
        sandbox.run("check twin.yaml --json").json(),
    )
}

#[track_caller]
fn has(settings: &Value, expected: &[(&str, Value)]) {
    for (key, value) in expected {
        let found = key.split('.').fold(settings, |section, name| &section[name]);
        assert!(
            found == value || found.is_number() && found.as_f64() == value.as_f64(),
            "{key} is {found}, not {value}"
        );
    }
}

#[track_caller]
fn says(said: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(said.contains(part), "{part:?} is not in {said}"));
}

#[test]
fn a_script_is_read_and_never_run() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "start.sh",
        format!(
            "#!/bin/sh\ntouch ran\nGPUS=${{GPUS:-2}}\n# vllm serve old --max-num-seqs 1\n\
             HF_TOKEN={SECRET} vllm serve Qwen/Qwen3-32B -tp $GPUS --api-key {SECRET} \\\n\
             --max_num_seqs=50 --max-model-len 8K --watermark 0.1 --block-size $(touch ran)\n"
        ),
    );
    let (said, twin) = import(&sandbox, "start.sh");
    has(
        &twin,
        &[
            ("timing.tensor_parallel", json!(2)),
            ("engine.max_num_seqs", json!(50)),
            ("engine.max_model_len", json!(8192)),
        ],
    );
    says(
        &said,
        &[
            "--set timing.gpu=NAME",
            "Not modelled: - start.sh: --watermark",
            "--block-size comes from a variable",
            "unchecked",
        ],
    );
    assert!(!sandbox.path("ran").exists());

    let (said, twin) =
        import(&sandbox, "start.sh --set timing.gpu=b200 --set engine.max_num_seqs=9");
    has(
        &twin,
        &[("engine.max_num_batched_tokens", json!(16384)), ("engine.max_num_seqs", json!(9))],
    );
    assert!(!said.contains("timing.gpu=NAME"), "{said}");
}

#[test]
fn a_script_s_branches_are_followed_and_a_guess_is_said() {
    let scripts = [
        ("P=large\ncase $P in\n small) N=8;;\n big|large) N=64;;\n *) N=1;;\nesac", false),
        ("N=64\n[ -z \"$N\" ] && N=1", false),
        ("cd /srv &&\n N=64", false),
        ("G=2\nif [[ $G -gt 4 ]]; then N=1\nelif [ $G = 2 ]; then\n N=64\nelse N=2; fi", false),
        ("N=64\nusage() { cat <<EOF\nvllm serve Qwen/Qwen3-8B --max-num-seqs 7\nEOF\n}", false),
        ("N=64\nif [ -n \"$DEBUG\" ]; then N=1; MORE=--no-enable-prefix-caching; fi", true),
        ("N=64\nwhile [ $# -gt 0 ]; do case $1 in --debug) N=1;; esac; shift; done", true),
        ("source .env\nN=${N:-64}", true),
    ];
    for (script, is_guess) in scripts {
        let sandbox = Sandbox::new();
        let serve = "vllm serve Qwen/Qwen3-8B --max-num-seqs $N $MORE";
        sandbox.write("start.sh", format!("MORE=\n{script}\n{serve}"));
        let (said, _) = import(&sandbox, "start.sh");
        let twin = sandbox.read("twin.yaml");
        assert!(twin.contains("max_num_seqs: 64 ") && !twin.contains("caching: false"), "{script}");
        assert_eq!(said.contains("hang on a branch"), is_guess, "{script}\n{said}");
    }
    let sandbox = Sandbox::new();
    sandbox.write("two.sh", "up() { vllm serve Qwen/Qwen3-8B --port $1 & }\nup 8000\nup 8001");
    says(&import(&sandbox, "two.sh").0, &["by several calls"]);
}

#[test]
fn compose_takes_a_default_over_the_container_s_own_variable() {
    for (command, slots) in [
        ("--model Qwen/Qwen3-8B --max-num-seqs ${N:-16}", 16),
        ("[sh, -c, 'vllm serve Qwen/Qwen3-8B --max-num-seqs $${N:-16}']", 99),
    ] {
        let sandbox = Sandbox::new();
        let service = "services:\n  v:\n    image: vllm/vllm-openai\n    environment: {N: 99}";
        sandbox.write("compose.yaml", format!("{service}\n    command: {command}"));
        has(&import(&sandbox, "compose.yaml").1, &[("engine.max_num_seqs", slots.into())]);
    }
}

/// The scrapes of a real server, each marked with its URL.
fn recorded_scrapes() -> Vec<String> {
    let file =
        std::fs::File::open(format!("{TESTS}/scrapes/kv-starved.txt.gz")).expect("a recording");
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(file)).expect("a recording");
    let marked = |scrape: &str| scrape.replacen('\n', "\n# source http://gpu1:8000/metrics\n", 1);
    text.split("# scrape").skip(1).map(|scrape| format!("# scrape{}", marked(scrape))).collect()
}

#[test]
fn recordings_of_one_url_are_of_one_server() {
    let (sandbox, scrapes) = (Sandbox::new(), recorded_scrapes());
    sandbox.write("whole.txt", scrapes.concat());
    sandbox.write("early.txt", scrapes[..20].concat());
    sandbox.write("a-late.txt", scrapes[20..].concat());
    for sources in ["a-late.txt early.txt", "early.txt whole.txt"] {
        import(&sandbox, sources);
        let report = sandbox.run("run twin.yaml --json").json();
        assert!(sandbox.read("twin.yaml").contains("workers: 1 "), "{sources}");
        assert!((58.0..=64.0).contains(&number(&report, "completed_requests")), "{sources}");
    }
}

#[test]
fn one_scrape_s_queue_is_not_booked_as_the_front_end() {
    let sandbox = Sandbox::new();
    sandbox.write("one.txt", recorded_scrapes().pop().unwrap());
    let (said, twin) = import(&sandbox, "one.txt --set workload.synthetic.rate=0.1");
    assert!(number(&twin["timing"], "request_overhead_ms") < 1000.0, "{said}");
}

#[test]
fn a_command_reads_the_same_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let clean = "vllm serve Qwen/Qwen3-8B \\\n  --max-num-seqs 50 --kv-cache-dtype \"fp8\"\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = import(sandbox.write("start", clean), "start").1;
    for saved in [
        clean.replace('\n', "\r\n").into_bytes(),
        format!("How we start it:\n\n```sh\n$ {clean}```\n").into_bytes(),
        clean.replace("--", "–").replacen('"', "“", 1).replace('"', "”").into_bytes(),
        utf16,
    ] {
        assert_eq!(import(sandbox.write("start", saved), "start").1, expected);
    }
}

#[test]
fn a_release_has_its_own_defaults_and_a_log_outranks_the_command() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "run.txt",
        "docker run --rm vllm/vllm-openai:v0.11.0 --model Qwen/Qwen3-8B --max-model-len 4096",
    );
    sandbox.write(
        "server.log",
        "INFO Using max model len 2048\nINFO GPU KV cache size: 1,600 tokens\n",
    );
    sandbox.write("notes.txt", "Nothing of a server.");
    let (said, twin) = import(&sandbox, "run.txt server.log notes.txt");
    has(
        &twin,
        &[
            ("engine.block_size", json!(16)),
            ("engine.async_scheduling", json!(false)),
            ("engine.max_model_len", json!(2048)),
            ("engine.num_gpu_blocks", json!(99)),
        ],
    );
    says(
        &said,
        &[
            "Not used: - notes.txt",
            "engine.max_model_len: took 2048 (server.log",
            "not 4096 (run.txt",
        ],
    );
    assert_eq!(import(&sandbox, "notes.txt server.log run.txt"), (said, twin));
}

#[test]
fn pools_groups_and_routers_come_from_a_script() {
    let sandbox = Sandbox::new();
    let start = |port, more| {
        format!(
            "python -m sglang.launch_server --model-path Qwen/Qwen3-8B --port {port} {more} &\n"
        )
    };
    let gateway =
        "python -m sglang_router.launch_router --policy cache_aware --cache-threshold 0.6\n";
    sandbox.write("groups.sh", start(1, "") + &start(2, "") + &start(3, "--tp 2") + gateway);
    let twin = import(&sandbox, "groups.sh").1;
    has(&twin, &[("router.kind", json!("cache_aware")), ("router.cache_threshold", json!(0.6))]);
    has(&twin["cluster"]["groups"][0], &[("workers", json!(2))]);
    has(
        &twin["cluster"]["groups"][1],
        &[("workers", json!(1)), ("timing.tensor_parallel", json!(2))],
    );

    sandbox.write("decode.sh", start(1, "--disaggregation-mode decode --max-running-requests 7"));
    sandbox.write("prefill.sh", start(1, "--disaggregation-mode prefill"));
    let (said, twin) = import(&sandbox, "decode.sh prefill.sh");
    has(
        &twin,
        &[("cluster.decode.engine.max_num_seqs", json!(7)), ("cluster.prefill.workers", json!(1))],
    );
    says(&said, &["--set cluster.kv_transfer.gigabytes_per_second=N"]);
}

#[test]
fn metrics_alone_give_a_twin_with_the_same_trouble() {
    let sandbox = Sandbox::new();
    for (name, cause, ttft_ms, itl_ms) in [
        ("kv-starved", "kv_capacity", 11_431.0, 123.7),
        ("two-engines-burst", "sequence_slots", 1600.0, 122.0),
    ] {
        let said = import(&sandbox, &format!("{TESTS}/scrapes/{name}.txt.gz")).0;
        says(&said, &["measured simulated", "The twin is close"]);
        let report = sandbox.run("run twin.yaml --json").json();
        let errors =
            [number(&report, "mean_itl_ms") / itl_ms, number(&report, "mean_ttft_ms") / ttft_ms]
                .map(|it| (it - 1.0).abs());
        assert!(errors[0] < 0.15 && errors[1] < 0.35, "{name}: {errors:?}");
        assert_eq!(sandbox.run("advise twin.yaml --json").json()["cause"], cause);
    }
    let (said, twin) = import(&sandbox, &format!("{TESTS}/scrapes/sglang.txt.gz"));
    has(&twin, &[("engine.kind", json!("sglang")), ("engine.num_gpu_blocks", json!(8192))]);
    says(&said, &["no arrivals over time"]);
}

#[test]
fn a_poor_twin_is_said_to_be_poor() {
    let wrong = format!(
        "{TESTS}/scrapes/kv-starved.txt.gz --set timing.kind=constant --set timing.pass_ms=5"
    );
    says(&import(&Sandbox::new(), &wrong).0, &["The twin is poor", "mean ITL is off by 96%"]);
}

#[test]
fn a_benchmark_s_requests_lie_beside_a_twin_in_any_folder() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "passes.csv",
        "phase,tokens,ms\nprefill,1,5\nprefill,9000,90\ndecode,1,18\ndecode,99,18\n",
    );
    sandbox.write("deep/er/.keep", "");
    let table = "--set timing.kind=table --set timing.path=passes.csv";
    sandbox
        .run(&format!("import {TESTS}/results/aiperf-poisson.jsonl {table} -o deep/er/twin.yaml"))
        .ok();
    let rows = sandbox.csv_rows("deep/er/twin.requests.csv").len() as f64;
    assert_eq!(
        number(&sandbox.run("run deep/er/twin.yaml --json").json(), "completed_requests"),
        rows
    );
    assert!(!sandbox.read("deep/er/twin.yaml").contains("calibration"));
}

#[test]
fn a_url_is_scraped_once_and_named_without_its_secrets() {
    let server = Server::start("--set engine.num_gpu_blocks=100 --set engine.max_model_len=200");
    let (said, twin) = import(
        &server.sandbox,
        &format!("http://me:{SECRET}@{}/metrics?key={SECRET}", server.cluster.0),
    );
    has(&twin, &[("engine.num_gpu_blocks", json!(100))]);
    says(&said, &["no source shows traffic"]);
}

#[test]
fn what_cannot_be_imported_is_refused_and_nothing_is_lost() {
    let sandbox = Sandbox::new();
    sandbox.write("start.sh", "vllm serve Qwen/Qwen3-8B").write("old.yaml", "kept");
    sandbox.write("broken.yaml", format!("containers:\n  - image: vllm\n   token: {SECRET}\n"));
    for (arguments, words) in [
        ("start.sh -o start.sh", "not one of the sources"),
        ("missing.log -o old.yaml", "missing.log: no such file"),
        ("broken.yaml -o old.yaml", "line 3 is not valid YAML"),
        ("trace.jsonl -o old.yaml", "trace.jsonl"),
        ("start.sh -o old.yaml --set timing.gpu=abacus", "abacus"),
        ("start.sh -o old.yaml --set engine.max_num_seq=1", "max_num_seqs"),
        ("start.sh -o old.yaml --set seed", "key=value"),
    ] {
        sandbox.run(&format!("import {arguments}")).refused(&[words]);
    }
    assert_eq!(sandbox.read("old.yaml"), "kept");
}

#[test]
#[ignore = "needs ../shared"]
fn shared_launches_give_their_readings() {
    // The workers, ranks and GPUs of each, then context, sequences, budget, block and prefix cache.
    let readings = [
        ("shell.sh", "", json!([1, 1, 4, 32768, 128, 16000, 64, true])),
        ("docker-run.txt", "", json!([1, 1, 2, 40960, 1024, 8192, 16, false])),
        ("deployment.yaml", "", json!([6, 1, 1, 16384, 256, 2048, 32, true])),
        (
            "compose.yaml --set timing.gpu=h200",
            "prefill",
            json!([1, 1, 2, null, 32, 32768, 64, true]),
        ),
        (
            "compose.yaml --set timing.gpu=h200",
            "decode",
            json!([2, 1, 1, null, 1024, 8192, 64, true]),
        ),
        ("config.yaml --set timing.gpu=b200", "", json!([1, 4, 2, 25600, 512, 32768, 64, true])),
        (
            "config-override.sh --set timing.gpu=b200",
            "",
            json!([1, 4, 2, 25600, 200, 32768, 64, true]),
        ),
        ("production-stack-values.yaml", "", json!([3, 1, 4, 24000, 48, 4096, 64, false])),
        ("sglang-shell.sh", "", json!([2, 1, 2, 32768, 160, 4096, 16, true])),
        ("sglang-docker.txt", "", json!([1, 8, 1, null, 64, 4096, 1, false])),
    ];
    let read =
        |arguments: &str| import(&Sandbox::new(), &format!("{SERVERS}/launches/{arguments}")).1;
    for (arguments, pool, expected) in readings {
        let twin = read(arguments);
        let (part, workers) = match &twin["cluster"][pool] {
            Value::Null => (&twin, &twin["cluster"]["workers"]),
            part => (part, &part["workers"]),
        };
        let (engine, gpus) =
            (&part["engine"], part["timing"]["tensor_parallel"].as_u64().unwrap_or(1));
        let budget =
            engine.get("max_num_batched_tokens").unwrap_or(&engine["chunked_prefill_size"]);
        let found = json!([
            workers,
            engine["dp_size"],
            gpus,
            engine["max_model_len"],
            engine["max_num_seqs"],
            budget,
            engine["block_size"],
            engine["enable_prefix_caching"],
        ]);
        assert_eq!(found, expected, "{arguments} {pool}");
    }
    let also = |file, expected: &[(&str, Value)]| has(&read(file), expected);
    let (drafts, memory) = ("engine.speculative.draft_tokens", "timing.gpu_memory_utilization");
    also(
        "shell.sh",
        &[
            ("timing.precision", json!("fp8")),
            ("timing.kv_cache_dtype", json!("fp8")),
            (memory, json!(0.88)),
        ],
    );
    also(
        "docker-run.txt",
        &[
            (drafts, json!(4)),
            (memory, json!(0.9)),
            ("engine.async_scheduling", json!(false)),
            ("kv_tiers", Value::Null),
        ],
    );
    also(
        "deployment.yaml",
        &[
            ("timing.gpu", json!("a100-sxm")),
            ("engine.scheduling_policy", json!("priority")),
            ("kv_tiers.host.blocks", json!(16384)),
            ("faults.max_queue", json!(144)),
        ],
    );
    also(
        "config.yaml",
        &[
            (drafts, json!(3)),
            ("engine.async_scheduling", json!(true)),
            ("engine.dp_mode", json!("shared_experts")),
        ],
    );
    also("config-override.sh", &[(drafts, json!(2)), ("timing.draft_layers", json!(0))]);
    also(
        "production-stack-values.yaml",
        &[
            ("timing.gpu", json!("l40s")),
            (memory, json!(0.85)),
            ("router.session_key", json!("x-user-id")),
        ],
    );
    also(
        "sglang-shell.sh",
        &[
            ("engine.schedule_policy", json!("lpm")),
            ("engine.schedule_conservativeness", json!(1.3)),
            (memory, json!(0.82)),
        ],
    );
    also(
        "sglang-docker.txt",
        &[
            (drafts, json!(2)),
            ("engine.schedule_conservativeness", json!(0.3)),
            ("timing.kv_cache_dtype", json!("fp8")),
        ],
    );
}

#[test]
#[ignore = "needs ../shared"]
fn shared_twins_of_real_servers_are_within_their_errors() {
    let sandbox = Sandbox::new();
    for name in ["shared-prefixes", "kv-starved", "two-engines-burst"] {
        let at = format!("{SERVERS}/vllm/{name}");
        let measured: Value =
            serde_json::from_slice(&std::fs::read(format!("{at}/bench.json")).unwrap()).unwrap();
        let passes = format!(
            "{at}/bench.json --set timing.kind=table --set timing.path={TESTS}/servers/passes.csv"
        );
        for (more, most) in [
            (passes, [0.03, 0.1]),
            (format!("{at}/bench.json"), [0.1, 0.2]),
            (String::new(), [0.15, 0.35]),
        ] {
            let said = import(
                &sandbox,
                &format!("{at}/launch.txt {at}/server.log {at}/metrics.txt.gz {more}"),
            )
            .0;
            assert!(!said.contains("disagree") && !said.contains("Not used"), "{said}");
            let report = sandbox.run("run twin.yaml --json").json();
            let errors = ["mean_itl_ms", "mean_ttft_ms"]
                .map(|key| number(&report, key) / number(&measured, key) - 1.0);
            println!("{name}, within {most:?}: {errors:+.3?}");
            assert!(errors[0].abs() <= most[0] && errors[1].abs() <= most[1]);
            assert_eq!(
                sandbox.read("twin.yaml").contains("tokens: 768}"),
                name == "shared-prefixes"
            );
        }
    }
}
