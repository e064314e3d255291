//! What no sum of requests can do to the server. `.ci/clients/check_loads.py` has the heavy loads.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::support::{Reply, Server};

fn answers_a_small_request(server: &Server) {
    let reply = server.cluster.complete(&json!({"prompt": "a", "max_tokens": 2}));
    assert_eq!(reply.json()["usage"]["completion_tokens"], 2);
}

/// Announces a body of `length` bytes, and sends `sent` of them.
fn half_send(server: &Server, length: usize, sent: usize) -> TcpStream {
    let mut stream = server.cluster.connect();
    write!(stream, "POST /v1/completions HTTP/1.1\r\nContent-Length: {length}\r\n\r\n").unwrap();
    stream.write_all(&vec![b' '; sent]).unwrap();
    stream
}

#[test]
fn large_bodies_run_out_of_room_before_small_ones() {
    let mut server = Server::start("");
    let held: Vec<_> = (0..7).map(|_| half_send(&server, 16_000_000, 9_000_000)).collect();
    server.read_past("some are getting 503");
    answers_a_small_request(&server);
    assert_eq!(Reply::read(half_send(&server, 17 << 20, 0)).status, 413, "before any of it");
    drop(held);
    let padded = format!(r#"{{"prompt": "a"{}}}"#, " ".repeat(9_000_000));
    assert!(
        (0..100).any(|_| server.cluster.send("POST", "/v1/completions", &padded).status == 200)
    );
}

#[test]
fn idle_connections_make_way_and_busy_ones_do_not() {
    // This leaves room for 32 connections.
    let mut server = Server::start_with_files(64, "");
    let endless = json!({"prompt": "a", "max_tokens": 150_000, "stream": true});
    let mut first = server.cluster.complete(&endless);
    let mut idle: Vec<_> = (0..50).map(|_| server.cluster.connect()).collect();
    idle.push(half_send(&server, 100, 10));
    answers_a_small_request(&server);
    server.read_past("32 connections are open");
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0, "the oldest was closed");

    let streams: Vec<_> = (0..31).map(|_| server.cluster.complete(&endless)).collect();
    assert!(streams.iter().all(|stream| stream.status == 200));
    assert_eq!(server.cluster.complete(&endless).json()["error"]["code"], 503);
    assert!(first.chunk().is_some());
}

#[test]
fn half_sent_requests_do_not_hold_up_stopping() {
    let mut server = Server::start("--drain 1h");
    let (mut head, mut body) = (server.cluster.connect(), half_send(&server, 100, 10));
    head.write_all(b"GET /hea").unwrap();
    answers_a_small_request(&server);
    server.terminate();
    assert_eq!(server.report()["completed_requests"], 1);
    assert!(matches!(body.read(&mut [0]), Ok(0)), "it was closed before its time could run out");
}

#[test]
fn a_simulation_that_cannot_keep_up_still_answers_and_stops() {
    let burst = r#"{"requests":100000,"input_tokens":1,"output_tokens":199000}"#;
    let events = format!(r#"events=[{{"at":"1us","burst":{burst}}}]"#);
    let mut server =
        Server::start(&format!("--set timing.pass_ms=0.00001 --set {events} --drain 1ms"));
    let _client =
        server.cluster.complete(&json!({"prompt": "a", "max_tokens": 150_000, "stream": true}));
    assert_eq!(server.cluster.get("/health").status, 200);
    server.terminate();
    assert!(server.report()["completed_requests"].as_u64().unwrap() < 100_000);
}

#[test]
fn replies_of_any_length_cost_nothing_until_they_are_made() {
    let server =
        Server::start("--set engine.num_gpu_blocks=2000000 --set engine.max_model_len=4000000");
    let body = json!({"messages": [{"role": "user", "content": "Hi"}], "ignore_eos": true, "stream": true});
    let streams: Vec<_> = (0..100).map(|_| server.cluster.chat(&body)).collect();
    server.cluster.await_metric("num_requests_running", 100.0);
    drop(streams);
    server.cluster.await_metric("kv_cache_usage_perc", 0.0);
    assert_eq!(server.cluster.metric("request_success_total"), 0.0, "vLLM counts no disconnection");
}

#[test]
fn tools_count_the_same_however_they_are_spaced_or_escaped() {
    let server = Server::start("");
    let count = |tools: &str| {
        let body = format!(r#"{{"messages": [{{"role": "user"}}], "tools": {tools}}}"#);
        server.cluster.send("POST", "/tokenize", &body).json()
    };
    assert_eq!(count(r#"[{"é":1}]"#)["count"], 12);
    assert_eq!(count("[ {\"\\u00e9\" :\n 1} ]"), count(r#"[{"é":1}]"#));
    let nested = count(&("[".repeat(100_000) + &"]".repeat(100_000)));
    assert_eq!(nested["error"]["code"], 400);
}
