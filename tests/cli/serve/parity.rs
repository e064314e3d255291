//! What gateways and dashboards expect of vLLM.

use serde_json::{Value, json};

use super::support::{Port, Server};

fn hello(more: Value) -> Value {
    let mut body =
        json!({"messages": [{"role": "user", "content": "Hello there"}], "max_tokens": 3});
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

fn ids(count: u32) -> Vec<u32> {
    (0..count).collect()
}

#[track_caller]
fn has_line(port: &Port, line: &str) {
    let text = port.get("/metrics").text().replace(r#",model_name="kvscope""#, "");
    assert!(text.lines().any(|found| found == line), "{line} is not in {text}");
}

#[test]
fn the_cache_counts_its_reserved_block_and_all_engines() {
    let mut server = Server::start("--set cluster.workers=2 --worker-ports 0");
    let line = |engine, blocks| {
        format!(
            "vllm:cache_config_info{{block_size=\"4\",enable_prefix_caching=\"True\",\
             engine=\"{engine}\",kv_cache_size_tokens=\"400004\",num_gpu_blocks=\"{blocks}\"}} 1.0"
        )
    };
    has_line(&server.cluster, &line(1, 200_002));
    has_line(&server.next_port(), &line(0, 100_001));
}

#[test]
fn a_prompt_counts_in_the_pass_of_its_first_token_and_n_once() {
    let settings = "--set engine.max_num_batched_tokens=8 --set engine.enable_prefix_caching=false";
    let server = Server::start(settings);
    let metric = |name| server.cluster.metric(name);
    server.cluster.complete(&json!({"prompt": ids(30), "max_tokens": 2})).json();
    assert_eq!(
        ["iteration_tokens_total_count", "iteration_tokens_total_sum"].map(metric),
        [2., 32.]
    );
    assert_eq!(metric("prefix_cache_queries_total"), 0.0);

    server.cluster.complete(&json!({"prompt": "a", "n": 2, "max_tokens": 5})).json();
    assert_eq!(["request_params_n_count", "request_params_n_sum"].map(metric), [2.0, 3.0]);
    assert_eq!(metric("request_max_num_generation_tokens_sum"), 7.0);
    assert_eq!(metric("request_success_total"), 3.0);
}

#[test]
fn prompt_tokens_have_a_source_and_waiting_a_reason() {
    let pools = "--set cluster.prefill.workers=1 --set cluster.decode.workers=1";
    let link = r#"cluster.kv_transfer={"bytes_per_token":1000,"gigabytes_per_second":0.001}"#;
    let server = Server::start(&format!("{pools} --set {link}"));
    (0..2).for_each(|_| drop(server.cluster.complete(&json!({"prompt": ids(10)})).json()));
    for (engine, source, tokens) in
        [(0, "local_compute", 12), (0, "local_cache_hit", 8), (1, "external_kv_transfer", 20)]
    {
        let series = format!(r#"{{engine="{engine}",source="{source}"}} {tokens}.0"#);
        has_line(&server.cluster, &format!("vllm:prompt_tokens_by_source_total{series}"));
    }
    assert_eq!(server.cluster.metric("prompt_tokens_by_source_total"), 40.0);

    // Its KV takes 100 s to cross.
    let slow = server.cluster.complete(&json!({"prompt": ids(100_000), "stream": true}));
    let deferred =
        r#"num_requests_waiting_by_reason{engine="1",model_name="kvscope",reason="deferred""#;
    server.cluster.await_metric(deferred, 1.0);
    assert_eq!(server.cluster.metric("num_requests_waiting"), 1.0);
    drop(slow);
    server.cluster.await_metric("num_requests_waiting_by_reason", 0.0);
}

#[test]
fn a_client_names_its_request() {
    let server = Server::start("");
    let body = hello(json!({"request_id": "in \"the\" body"}));
    let named = server.cluster.post_with("/v1/chat/completions", "X-Request-Id: abc-1", &body);
    assert!(named.head.contains(&"x-request-id: abc-1".into()));
    assert_eq!(named.json()["id"], "chatcmpl-abc-1");
    assert_eq!(server.cluster.chat(&body).json()["id"], "chatcmpl-in \"the\" body");
    assert_eq!(server.cluster.chat(&hello(json!({"request_id": "\0"}))).status, 400);
}

#[test]
fn token_ids_are_those_of_tokenize_and_of_the_cache() {
    let server = Server::start("--set timing.pass_ms=0.01");
    let port = &server.cluster;
    let counted = port.post("/tokenize", &hello(json!({}))).json();
    assert_eq!((&counted["count"], &counted["max_model_len"]), (&json!(5), &json!(200_000)));
    let whole = port.chat(&hello(json!({"return_token_ids": true, "max_tokens": 3000}))).json();
    let choice = &whole["choices"][0];
    assert_eq!(whole["prompt_token_ids"], counted["tokens"]);
    let quoted = port.post("/tokenize", &json!({"prompt": choice["message"]["content"]})).json();
    assert_eq!((&quoted["count"], &quoted["tokens"]), (&json!(3000), &choice["token_ids"]));

    let all = [&counted, &quoted].map(|part| part["tokens"].as_array().unwrap().clone()).concat();
    let body = json!({"prompt": all, "return_token_ids": true, "max_tokens": 2});
    let again = port.complete(&body).json();
    assert_eq!(again["usage"]["prompt_tokens_details"]["cached_tokens"], 3004);
    assert_eq!(again["choices"][0]["prompt_token_ids"], json!(all));
    assert_eq!(port.post("/detokenize", &json!({"tokens": [1]})).status, 501);
}

#[test]
fn a_stream_gives_its_prompts_ids_first_and_then_each_tokens() {
    let server = Server::start("");
    let body = hello(json!({"stream": "true", "return_token_ids": 1, "prompt": [7, 8]}));
    let count = |ids: &Value| ids.as_array().map(Vec::len);
    let chat = server.cluster.chat(&body).chunks();
    assert_eq!(chat[0]["choices"][0]["delta"], json!({"role": "assistant", "content": ""}));
    let shape =
        |at: &Value| (count(&at["prompt_token_ids"]), count(&at["choices"][0]["token_ids"]));
    let (first, next) = ((Some(5), None), (None, Some(1)));
    assert_eq!(chat.iter().map(shape).collect::<Vec<_>>(), [first, next, next, next]);
    let completion = server.cluster.complete(&body).chunks();
    let prompts = completion.iter().map(|at| count(&at["choices"][0]["prompt_token_ids"]));
    assert_eq!(prompts.collect::<Vec<_>>(), [Some(2), None, None]);
}

#[test]
fn a_response_shares_its_prefix_with_the_next_turn_and_with_a_chat() {
    let server = Server::start("--reply-tokens 9");
    let respond = |body: Value| server.cluster.post("/v1/responses", &body);
    let first = respond(json!({"instructions": "Be brief", "input": "Hello there"})).json();
    assert_eq!(
        (&first["status"], &first["usage"]["total_tokens"]),
        (&json!("completed"), &json!(18))
    );
    let user = json!({"role": "user", "content": "Hello there"});
    let result = json!({"type": "function_call_output", "call_id": "1", "output": "ok"});
    let input = json!([user, first["output"][0], result]);
    let next = respond(json!({"instructions": "Be brief", "input": input, "max_output_tokens": 2}));
    let next = next.json();
    assert_eq!(next["usage"]["input_tokens_details"]["cached_tokens"], 16);
    assert_eq!(next["incomplete_details"]["reason"], "max_output_tokens");
    let messages = json!([{"role": "system", "content": "Be brief"}, user]);
    let chat = server.cluster.chat(&json!({"messages": messages})).json();
    assert_eq!(chat["usage"]["prompt_tokens_details"]["cached_tokens"], 8);
    assert_eq!(respond(json!({"input": "a", "previous_response_id": "resp_1"})).status, 404);
}

#[test]
fn a_streamed_response_is_a_row_of_numbered_events() {
    let server = Server::start("--reply-tokens 2");
    let text = server.cluster.post("/v1/responses", &json!({"input": "Hi", "stream": true})).text();
    let (mut kinds, mut said, mut last) = (Vec::new(), String::new(), Value::Null);
    for (number, event) in text.trim().split("\n\n").enumerate() {
        let (kind, data) = event.strip_prefix("event: ").unwrap().split_once("\ndata: ").unwrap();
        last = serde_json::from_str(data).unwrap();
        assert_eq!((&last["type"], &last["sequence_number"]), (&json!(kind), &json!(number)));
        kinds.push(kind.strip_prefix("response.").unwrap());
        said += last["delta"].as_str().unwrap_or_default();
    }
    let expected = "created in_progress output_item.added content_part.added output_text.delta \
                    output_text.delta output_text.done content_part.done output_item.done completed";
    assert_eq!(kinds.join(" "), expected);
    assert_eq!(last["response"]["output"][0]["content"][0]["text"], said);
}

#[test]
fn probes_are_answered() {
    let server = Server::start("");
    assert_eq!(server.cluster.get("/version").json()["version"], "0.35.0");
    assert_eq!(["GET", "POST"].map(|way| server.cluster.send(way, "/ping", "").status), [200; 2]);
}
