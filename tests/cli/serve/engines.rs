//! The server on every kind of engine: its tokens, metrics, KV events and recordings.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use zeromq::{DealerSocket, Socket, SocketRecv, SocketSend, ZmqMessage};

use super::support::Server;

const ENGINES: [&str; 9] = [
    "engine.kind=vllm",
    "engine.async_scheduling=true",
    "engine.pipeline_parallel=2",
    "engine.pipeline_parallel=2 engine.async_scheduling=true",
    r#"engine.kv_cache_groups=[{"kind":"full"},{"kind":"sliding_window","window":8}]"#,
    "engine.num_speculative_tokens=3",
    "engine.num_speculative_tokens=2 engine.async_scheduling=true",
    "engine.kind=sglang engine.async_scheduling=true",
    "engine.kind=static",
];

/// Every event so far, from a replay socket.
fn kv_events(address: &str) -> Vec<Value> {
    let ask = async {
        let mut socket = DealerSocket::new();
        socket.connect(&format!("tcp://{address}")).await.unwrap();
        let mut question = ZmqMessage::from(Vec::new());
        question.push_back(vec![0; 8].into());
        socket.send(question).await.unwrap();
        let mut events = Vec::new();
        loop {
            let answer = socket.recv().await.unwrap().into_vec();
            if answer[3].is_empty() {
                return events;
            }
            let (_, batch, _): (f64, Vec<Value>, u32) = rmp_serde::from_slice(&answer[3]).unwrap();
            events.extend(batch);
        }
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(ask)
}

/// The prefixes that a subscriber takes to be cached. It panics at a block with no parent.
fn prefixes(events: &[Value]) -> Vec<Vec<Value>> {
    let mut known = BTreeMap::<u64, Vec<Value>>::new();
    for event in events {
        let hashes = event["block_hashes"].as_array().into_iter().flatten().flat_map(Value::as_u64);
        match event["type"].as_str().unwrap() {
            "AllBlocksCleared" => known.clear(),
            "BlockRemoved" => hashes.for_each(|hash| drop(known.remove(&hash).unwrap())),
            _ => {
                let parent = event["parent_block_hash"].as_u64();
                let mut prefix = parent.map(|hash| known[&hash].clone()).unwrap_or_default();
                for (hash, block) in hashes.zip(event["token_ids"].as_array().unwrap().chunks(4)) {
                    prefix.extend_from_slice(block);
                    known.insert(hash, prefix.clone());
                }
            }
        }
    }
    known.into_values().collect()
}

/// Events are published a moment after the tokens.
fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    (0..3000).any(|_| holds() || (std::thread::sleep(Duration::from_millis(10)), false).1)
}

/// Streams a completion, and gives the tokens of its prompt and reply.
fn converse(server: &Server, mut tokens: Vec<Value>, length: usize) -> Vec<Value> {
    let body =
        json!({"prompt": tokens, "max_tokens": length, "stream": true, "return_token_ids": true});
    let (chunks, before) = (server.cluster.complete(&body).chunks(), tokens.len());
    for chunk in &chunks {
        tokens.extend_from_slice(chunk["choices"][0]["token_ids"].as_array().unwrap());
    }
    assert_eq!(tokens.len() - before, length);
    assert_eq!(chunks.last().unwrap()["choices"][0]["finish_reason"], "length");
    tokens
}

#[test]
fn every_engine_serves_counts_announces_and_replays() {
    for engine in ENGINES {
        let settings = format!("--set {}", engine.replace(' ', " --set "));
        let flags = "--kv-events 0 --kv-replay 0 --record r.yaml --passes live.jsonl";
        let mut server = Server::start(&format!("{settings} {flags}"));
        let replay = server.read_past("KV replay on tcp://");
        let talk = |client| {
            let prompt = (0..13).chain([100 + client; 5]).map(Value::from).collect();
            converse(&server, converse(&server, prompt, 21), 10)
        };
        let said: Vec<_> = std::thread::scope(|scope| {
            let clients = [0, 1, 2].map(|client| scope.spawn(move || talk(client)));
            clients.map(|client| client.join().unwrap()).into()
        });

        let metric = |name| server.cluster.metric(name);
        assert_eq!(metric("generation_tokens_total"), 93.0, "{engine}");
        assert_eq!(metric("prompt_tokens_total"), 3.0 * (18.0 + 39.0), "{engine}");
        let computed = metric("prompt_tokens_total") - metric("prompt_tokens_cached_total");
        assert_eq!(metric("iteration_tokens_total_sum"), computed + 93.0, "{engine}");
        assert_eq!(metric("request_success_total"), 6.0, "{engine}");
        server.cluster.await_metric("kv_cache_usage_perc", 0.0);

        let has_all = || {
            let cached = prefixes(&kv_events(&replay));
            assert!(cached.iter().all(|it| said.iter().any(|all| all.starts_with(it))), "{engine}");
            said.iter().all(|all| cached.contains(&all[..44].to_vec()))
        };
        if metric("prefix_cache_queries_total") > 0.0 {
            assert!(metric("prefix_cache_hits_total") >= 3.0 * 16.0, "{engine}");
            assert!(eventually(has_all), "{engine}");
        }

        server
            .cluster
            .complete(&json!({"prompt": "left", "max_tokens": 9000, "stream": true}))
            .chunk();
        server.terminate();
        let (live, sandbox) = (server.report(), &server.sandbox);
        let again = sandbox.run("run r.yaml --json --passes again.jsonl").json();
        for key in ["failed_requests", "total_output_tokens", "mean_ttft_ms", "mean_itl_ms"] {
            assert_eq!(again[key], live[key], "{engine}: {key}");
        }
        assert!(sandbox.read("live.jsonl") == sandbox.read("again.jsonl"), "{engine}");
    }
}

#[test]
fn drafts_are_counted_by_position() {
    for kind in ["vllm", "sglang"] {
        let drafts = r#"engine.speculative={"draft_tokens":3,"accept_rates":[1,1,0]}"#;
        let server = Server::start(&format!("--set engine.kind={kind} --set {drafts}"));
        converse(&server, vec![1.into()], 13);
        let metric = |name: &str| server.cluster.metric(&format!("spec_decode_num_{name}"));
        let totals = ["drafts_total", "draft_tokens_total", "accepted_tokens_total"].map(metric);
        assert_eq!(totals, [4.0, 12.0, 8.0], "{kind}");
        let series = r#"accepted_tokens_per_pos_total{engine="0",model_name="kvscope",position="#;
        assert_eq!([0, 1, 2].map(|at| metric(&format!("{series}\"{at}\""))), [4.0, 4.0, 0.0]);
    }
    assert!(!Server::start("").cluster.get("/metrics").text().contains("spec_decode"));
}

#[test]
fn the_cache_is_reset_only_while_nobody_holds_it() {
    for kind in ["vllm", "sglang"] {
        let flags = "--kv-events 0 --kv-replay 0 --record r.yaml";
        let mut server = Server::start(&format!("--set engine.kind={kind} {flags}"));
        let (replay, port) = (server.read_past("KV replay on tcp://"), &server.cluster);
        let reset = || port.send("POST", "/reset_prefix_cache", "").json()["success"].clone();
        let hit = || {
            let reply = port.complete(&json!({"prompt": [1, 2, 3, 4, 5], "max_tokens": 1})).json();
            reply["usage"]["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap()
        };
        let mut holder =
            port.complete(&json!({"prompt": "a", "max_tokens": 150_000, "stream": true}));
        holder.chunk();
        assert_eq!((hit(), reset(), hit()), (0, json!(false), 4), "{kind}");
        drop(holder);
        port.await_metric("kv_cache_usage_perc", 0.0);
        assert_eq!(reset(), true);
        let is_cleared = || kv_events(&replay).last() == Some(&json!({"type": "AllBlocksCleared"}));
        assert!(eventually(is_cleared), "{kind}");
        assert_eq!((hit(), hit()), (0, 4), "{kind}");

        server.terminate();
        let (live, again) = (server.report(), server.sandbox.run("run r.yaml --json").json());
        assert_eq!(again["prefix_cache_reused_ratio"], live["prefix_cache_reused_ratio"]);
    }
}

#[test]
fn a_client_chooses_its_engine_and_so_does_the_replay() {
    let cluster = "--set cluster.workers=2 --set engine.dp_size=2 --worker-ports 0";
    let mut server = Server::start(&format!("{cluster} --record r.yaml --passes live.jsonl"));
    let first = server.next_port();
    let ask = |port: &super::support::Port, rank: &str| {
        let header = format!("X-data-parallel-rank: {rank}");
        port.post_with("/v1/completions", &header, &json!({"prompt": "a", "max_tokens": 1})).status
    };
    assert_eq!(["3", "3", "4", "-1"].map(|rank| ask(&server.cluster, rank)), [200, 200, 400, 400]);
    assert_eq!(["1", "2"].map(|rank| ask(&first, rank)), [200, 400]);
    let made =
        |engine| server.cluster.metric(&format!("generation_tokens_total{{engine=\"{engine}\""));
    assert_eq!([0, 1, 2, 3].map(made), [0.0, 1.0, 0.0, 2.0]);
    assert_eq!(ask(&first, "any"), 200, "vLLM ignores what is not a number");
    server.terminate();
    server.report();
    server.sandbox.run("run r.yaml --json --passes again.jsonl").json();
    assert!(server.sandbox.read("live.jsonl") == server.sandbox.read("again.jsonl"));
}

#[test]
fn a_session_keeps_to_its_worker_and_so_does_the_replay() {
    let router =
        "--set cluster.workers=2 --set router.kind=session --set router.session_key=X-User";
    let mut server = Server::start(&format!("{router} --record r.yaml --passes live.jsonl"));
    let ask = |header: &str, field: Value| {
        let body = json!({"prompt": "a", "max_tokens": 1, "X-User": field});
        server.cluster.post_with("/v1/completions", header, &body).status
    };
    // On the ring, s1 and s4 belong to w0, and s2 and s3 to w1.
    assert_eq!(ask("x-user: s2", Value::Null), 200);
    assert_eq!(ask("x-user: s3", json!("s1")), 200);
    assert_eq!(ask("x-other: s1", json!("s2")), 200);
    assert_eq!(ask("x-other: s2", json!("s4")), 200);
    assert_eq!(ask("x-other: s2", json!("s".repeat(300))), 400);
    let made =
        |engine| server.cluster.metric(&format!("generation_tokens_total{{engine=\"{engine}\""));
    assert_eq!([0, 1].map(made), [1.0, 3.0]);
    server.terminate();
    server.report();
    server.sandbox.run("run r.yaml --json --passes again.jsonl").json();
    assert!(server.sandbox.read("live.jsonl") == server.sandbox.read("again.jsonl"));
}

#[test]
fn a_router_that_polls_or_remembers_serves_as_its_replay_does() {
    for kind in ["cache_aware", "power_of_two", "llm_d", "vllm_dp"] {
        let router = format!("--set cluster.workers=3 --set router.kind={kind}");
        let mut server = Server::start(&format!("{router} --record r.yaml --passes live.jsonl"));
        for word in ["a ", "b ", "a "] {
            let body = json!({"prompt": word.repeat(70), "max_tokens": 8, "n": 3});
            assert_eq!(server.cluster.post("/v1/completions", &body).status, 200);
        }
        server.terminate();
        server.report();
        server.sandbox.run("run r.yaml --json --passes again.jsonl").json();
        assert!(server.sandbox.read("live.jsonl") == server.sandbox.read("again.jsonl"), "{kind}");
    }
}
