use serde_json::{Value, json};

use super::support::Server;

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn cached(reply: &Value) -> u64 {
    reply["usage"]["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap()
}

#[test]
fn a_chat_hits_the_cache_with_a_shared_prefix_and_with_a_quoted_reply() {
    let server = Server::start("--model toy");
    let chat = |messages: &[&Value]| {
        server.cluster.chat(&json!({"model": "toy", "messages": messages, "max_tokens": 20})).json()
    };
    let system = json!({"role": "system", "content": [{"type": "text", "text": "be brief ".repeat(7).trim()}]});
    let first = chat(&[&system, &user("Hello there")]);
    let usage = json!({"prompt_tokens": 21, "completion_tokens": 20, "total_tokens": 41,
                       "prompt_tokens_details": {"cached_tokens": 0}});
    assert_eq!((&first["object"], &first["usage"]), (&json!("chat.completion"), &usage));
    assert_eq!(first["choices"][0]["finish_reason"], "length");
    assert_eq!(cached(&chat(&[&system, &user("Good day")])), 16);
    let reply = &first["choices"][0]["message"];
    assert_eq!(reply["content"].as_str().unwrap().split(' ').count(), 20);
    assert_eq!(cached(&chat(&[&system, &user("Hello there"), reply, &user("Go on")])), 40);
    assert_ne!(&chat(&[&system, &user("Hello there")])["choices"][0]["message"], reply);
    let salted = json!({"messages": [system], "max_tokens": 1, "cache_salt": "tenant"});
    assert_eq!(cached(&server.cluster.chat(&salted).json()), 0);
}

#[test]
fn a_stream_has_a_chunk_for_each_token_none_before_its_time() {
    let server = Server::start("--set timing.pass_ms=20");
    let options = json!({"include_usage": true, "include_due_time": true});
    let mut reply = server.cluster.chat(&json!({"messages": [user("Hi")], "stream": true,
        "max_tokens": 99, "max_completion_tokens": 5, "stream_options": options}));
    let role = json!({"role": "assistant", "content": ""});
    assert_eq!(reply.chunk().unwrap()["choices"][0]["delta"], role);
    let mut due = Vec::new();
    for index in 0..5 {
        let chunk = reply.chunk().unwrap();
        let now = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
        due.push(chunk["due_ns"].as_u64().unwrap());
        assert!(now + 1_000_000 >= due[index]);
        let choice = &chunk["choices"][0];
        assert_eq!(chunk["object"], "chat.completion.chunk");
        assert_eq!(choice["delta"]["role"].as_str(), None);
        assert_eq!(choice["finish_reason"].as_str(), (index == 4).then_some("length"));
    }
    assert!(due.windows(2).all(|pair| pair[1] - pair[0] == 20_000_000));
    let [last] = &reply.chunks()[..] else { panic!("one chunk is left") };
    assert_eq!((&last["choices"], &last["usage"]["completion_tokens"]), (&json!([]), &json!(5)));
}

#[test]
fn completions_take_text_token_ids_and_batches() {
    let server = Server::start("");
    let complete = |body: Value| server.cluster.complete(&body).json();
    let ids: Vec<u32> = (0..30).collect();
    let first = complete(json!({"prompt": ids}));
    assert_eq!(
        (&first["object"], &first["usage"]["total_tokens"]),
        (&json!("text_completion"), &json!(46))
    );
    assert_eq!(cached(&complete(json!({"prompt": [ids]}))), 28);
    let start = complete(json!({"prompt": "Once upon a time"}));
    let story = format!("Once upon a time{} and", start["choices"][0]["text"].as_str().unwrap());
    assert_eq!(cached(&complete(json!({"prompt": story}))), 16);
    let batch = complete(json!({"prompt": ["a b", "c"], "n": 2, "max_tokens": 3}));
    assert_eq!(
        (&batch["choices"][3]["index"], &batch["usage"]["total_tokens"]),
        (&json!(3), &json!(15))
    );
    let options = json!({"continuous_usage_stats": true});
    let body =
        json!({"prompt": "a", "n": 2, "max_tokens": 3, "stream": true, "stream_options": options});
    let chunks = server.cluster.complete(&body).chunks();
    assert_eq!((chunks.len(), &chunks[5]["usage"]["completion_tokens"]), (6, &json!(6)));
}

#[test]
fn a_reply_ends_by_itself_unless_told_otherwise() {
    let server = Server::start("--reply-tokens 7 --set engine.max_model_len=40");
    let cases = [
        (json!({}), 7, "stop"),
        (json!({"min_tokens": 9}), 9, "stop"),
        (json!({"ignore_eos": true}), 36, "length"),
        (json!({"max_tokens": 40}), 36, "length"),
    ];
    for (mut body, length, reason) in cases {
        body["messages"] = json!([user("Hi")]);
        let reply = server.cluster.chat(&body).json();
        assert_eq!(reply["usage"]["completion_tokens"], length, "{body}");
        assert_eq!(reply["choices"][0]["finish_reason"], reason, "{body}");
    }
}

#[test]
fn every_engine_and_topology_streams_exactly_what_was_asked() {
    let clusters = [
        "--set engine.kind=sglang",
        "--set engine.kind=trtllm --set engine.dp_size=2",
        "--set engine.speculative.draft_tokens=3",
        "--set cluster.prefill.workers=1 --set cluster.decode.workers=1",
        "--set cluster.prefill.workers=1 --set cluster.decode.workers=1 --set engine.kind=sglang",
    ];
    for cluster in clusters {
        let mut server = Server::start(cluster);
        let body = json!({"prompt": "a b c d e", "max_tokens": 25, "stream": true});
        let chunks = server.cluster.complete(&body).chunks();
        let text: String =
            chunks.iter().map(|at| at["choices"][0]["text"].as_str().unwrap()).collect();
        assert_eq!(text.matches(' ').count(), 25, "{cluster}");
        assert_eq!(server.cluster.metric("generation_tokens_total"), 25.0, "{cluster}");
        let engines = if cluster.contains("prefill") { 2.0 } else { 1.0 };
        assert_eq!(server.cluster.metric("prompt_tokens_total"), 5.0 * engines, "{cluster}");
        server.terminate();
        assert_eq!(server.report()["total_output_tokens"], 25, "{cluster}");
    }
}

#[test]
fn loosely_typed_values_are_understood() {
    let server = Server::start("");
    let body = json!({
        "model": "", "prompt": "a", "max_tokens": 2.0, "n": "3", "priority": 1u64 << 40,
        "stream_options": {},
    });
    assert_eq!(server.cluster.complete(&body).json()["usage"]["completion_tokens"], 6);
}

#[test]
fn a_reply_that_the_engine_cuts_short_ends_for_its_length() {
    let groups = r#"cluster.groups=[{"engine":{"max_model_len":20}},{}]"#;
    let mut server = Server::start(&format!("--set {groups} --worker-ports 0"));
    let body = |stream| json!({"messages": [user("Hi")], "stream": stream});
    let reason = |reply: &Value| reply["choices"][0]["finish_reason"].clone();
    // Round robin: the short group, the long one, and the short one again.
    assert_eq!(reason(server.cluster.chat(&body(true)).chunks().last().unwrap()), "length");
    assert_eq!(reason(&server.cluster.chat(&body(false)).json()), "stop");
    assert_eq!(reason(&server.cluster.chat(&body(false)).json()), "length");
    assert_eq!(server.next_port().get("/v1/models").json()["data"][0]["max_model_len"], 20);
}

#[test]
fn bad_requests_get_openais_errors_with_vllms_codes() {
    let server = Server::start("--set engine.max_model_len=64 --set engine.num_gpu_blocks=8");
    let words = |count| json!({"prompt": "word ".repeat(count).trim(), "stream": true}).to_string();
    let cases = [
        ("{\"prompt\": ".into(), 400, "Bad Request", None),
        ("[1]".into(), 400, "Bad Request", None),
        (r#"{"prompt": "a"} x"#.into(), 400, "Bad Request", None),
        ("{}".into(), 400, "Bad Request", Some("prompt")),
        (r#"{"prompt": [-1]}"#.into(), 400, "Bad Request", Some("prompt")),
        (r#"{"prompt": "a", "max_tokens": 1.5}"#.into(), 400, "Bad Request", Some("max_tokens")),
        (r#"{"prompt": "a", "min_tokens": 30}"#.into(), 400, "BadRequestError", Some("min_tokens")),
        (r#"{"prompt": ""}"#.into(), 400, "BadRequestError", Some("prompt")),
        (r#"{"prompt": "a", "max_tokens": 0}"#.into(), 400, "BadRequestError", Some("max_tokens")),
        (r#"{"prompt": "a", "max_tokens": 65}"#.into(), 400, "BadRequestError", Some("max_tokens")),
        (r#"{"prompt": "a", "n": 999}"#.into(), 400, "BadRequestError", Some("n")),
        (words(64), 400, "BadRequestError", Some("prompt")),
        (words(40), 400, "BadRequestError", Some("prompt")),
        (r#"{"prompt": "a", "model": "gpt"}"#.into(), 404, "NotFoundError", Some("model")),
        (" ".repeat(17 << 20), 413, "Payload Too Large", None),
    ];
    for (body, status, kind, param) in cases {
        let reply = server.cluster.send("POST", "/v1/completions", &body);
        assert_eq!(reply.status, status, "{body:.60}");
        let error = &reply.json()["error"];
        let found = (error["type"].as_str(), error["param"].as_str(), &error["code"]);
        assert_eq!(found, (Some(kind), param, &json!(status)), "{body:.60}: {error}");
    }
    assert_eq!(server.cluster.chat(&json!({"messages": []})).status, 400);
    assert_eq!(server.cluster.get("/v2").json()["error"]["code"], 404);
    assert_eq!(server.cluster.get("/v1/completions").json()["error"]["code"], 405);
    let models = server.cluster.get("/v1/models").json();
    assert_eq!(
        (&models["data"][0]["id"], &models["data"][0]["max_model_len"]),
        (&json!("kvscope"), &json!(64))
    );
    assert_eq!(server.cluster.get("/health").status, 200);
}

#[test]
fn metrics_count_what_was_served() {
    let server = Server::start("");
    for _ in 0..2 {
        server
            .cluster
            .complete(&json!({"prompt": [1, 2, 3, 4, 5, 6, 7, 8, 9], "max_tokens": 4}))
            .json();
    }
    let sums = [
        ("prompt_tokens_total", 18.0),
        ("prompt_tokens_cached_total", 8.0),
        ("prefix_cache_queries_total", 18.0),
        ("prefix_cache_hits_total", 8.0),
        ("generation_tokens_total", 8.0),
        ("inter_token_latency_seconds_count", 6.0),
        ("e2e_request_latency_seconds_sum", 0.008),
        ("request_prefill_kv_computed_tokens_sum", 10.0),
        ("iteration_tokens_total_count", 8.0),
    ];
    for (name, sum) in sums {
        assert_eq!(server.cluster.metric(name), sum, "{name}");
    }
    let text = server.cluster.get("/metrics").text();
    for line in [
        r#"vllm:request_success_total{engine="0",finished_reason="length",model_name="kvscope"} 2.0"#,
        r#"vllm:time_to_first_token_seconds_bucket{engine="0",le="0.001",model_name="kvscope"} 2.0"#,
        r#"vllm:request_prompt_tokens_bucket{engine="0",le="5.0",model_name="kvscope"} 0.0"#,
        r#"vllm:request_prompt_tokens_bucket{engine="0",le="200000.0",model_name="kvscope"} 2.0"#,
    ] {
        assert!(text.lines().any(|found| found == line), "{line} is not in {text}");
    }
    assert!(!text.contains("le=\"500000.0\""));
}
