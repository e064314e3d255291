use serde_json::{Value, json};

use super::support::{SCENARIO, Server};
use crate::support::{Sandbox, number};

fn stream(tokens: u32) -> Value {
    json!({"prompt": "a b c d e f", "max_tokens": tokens, "stream": true})
}

#[test]
fn a_client_that_goes_frees_its_blocks() {
    let mut server = Server::start("");
    let mut streamed = server.cluster.complete(&stream(150_000));
    streamed.chunk();
    let whole =
        server.cluster.open("POST", "/v1/completions", r#"{"prompt": "a", "max_tokens": 150000}"#);
    server.cluster.await_metric("num_requests_running", 2.0);
    assert!(server.cluster.metric("kv_cache_usage_perc") > 0.0);
    drop((streamed, whole));
    server.cluster.await_metric("kv_cache_usage_perc", 0.0);
    server.terminate();
    assert_eq!(server.report()["failed_requests"], 2);
}

#[test]
fn a_client_that_does_not_read_holds_up_nobody() {
    let server = Server::start("--set timing.pass_ms=0.005");
    // Far more than the sockets between them can hold.
    let unread = server.cluster.complete(&stream(100_000));
    server.cluster.await_metric("generation_tokens_total", 100_000.0);
    assert_eq!(server.cluster.complete(&stream(3)).chunks().len(), 3);
    assert_eq!(unread.chunks().len(), 100_000);
}

#[test]
fn a_full_queue_gets_503() {
    let server = Server::start("--set engine.max_num_seqs=1 --set faults.max_queue=1");
    let mut running = server.cluster.complete(&stream(150_000));
    running.chunk();
    let queued = server.cluster.complete(&stream(2));
    let shed = server.cluster.complete(&stream(2));
    assert_eq!((queued.status, shed.status), (200, 503));
    assert_eq!(shed.json()["error"]["type"], "Service Unavailable");
    drop(running);
    assert_eq!(queued.chunks().len(), 2);
}

#[test]
fn with_no_worker_left_nobody_waits_for_ever() {
    let server = Server::start(r#"--set events=[{"at":"20ms","fail_worker":0}]"#);
    let chunks = server.cluster.complete(&stream(150_000)).chunks();
    assert_eq!(chunks.last().unwrap()["error"]["code"], 503);
    assert_eq!(server.cluster.complete(&json!({"prompt": "a"})).status, 503);
}

#[test]
fn sigterm_lets_requests_finish_and_takes_no_more() {
    let mut server = Server::start("");
    let reply = server.cluster.complete(&stream(500));
    server.terminate();
    assert_eq!(reply.chunks().len(), 500);
    assert_eq!(server.report()["completed_requests"], 1);
}

#[test]
fn what_outlasts_the_drain_is_told_so() {
    let mut server = Server::start("--drain 10ms");
    let reply = server.cluster.complete(&stream(150_000));
    server.terminate();
    assert_eq!(reply.chunks().last().unwrap()["error"]["code"], 503);
    assert_eq!(server.report()["failed_requests"], 1);
}

#[test]
fn each_worker_has_a_port_of_its_own_new_ones_too() {
    let events = r#"events=[{"at":"20ms","scale_to":3},{"at":"10ms","fail_worker":0}]"#;
    let mut server =
        Server::start(&format!("--set cluster.workers=2 --worker-ports 0 --set {events}"));
    let (first, second) = (server.next_port(), server.next_port());
    assert_eq!(first.get("/health").status, 200);
    (0..3).for_each(|_| assert_eq!(second.complete(&stream(20)).chunks().len(), 20));
    let third = server.next_port();
    third.complete(&stream(7)).chunks();
    let made = [&first, &second, &third, &server.cluster]
        .map(|port| port.metric("generation_tokens_total"));
    assert_eq!(made, [0.0, 60.0, 7.0, 67.0]);
    assert_eq!([&first, &server.cluster].map(|port| port.get("/health").status), [503, 200]);
    assert_eq!(first.complete(&stream(1)).status, 500);
}

#[test]
fn a_recording_holds_no_text_and_replays_the_same_passes() {
    let tight = "--set cluster.workers=2 --set router.kind=kv --set engine.num_gpu_blocks=90";
    let event = r#"events=[{"at":"30ms","slow_worker":{"worker":0,"factor":2}}]"#;
    let mut server =
        Server::start(&format!("{tight} --set {event} --record r.yaml --passes live.jsonl"));
    std::thread::scope(|scope| {
        for client in 0..8 {
            let port = &server.cluster;
            scope.spawn(move || {
                let mut prompt = format!("{} secret {client}", "shared ".repeat(9));
                for _ in 0..3 {
                    let reply = port.complete(&json!({"prompt": prompt, "max_tokens": 45})).json();
                    prompt += reply["choices"][0]["text"].as_str().unwrap();
                }
                port.complete(&stream(300)).chunk();
            });
        }
    });
    server.terminate();
    let live = server.report();
    assert!(
        number(&live, "failed_requests") > 0.0 && number(&live, "prefix_cache_reused_ratio") > 0.2
    );
    let sandbox = &server.sandbox;
    let replay = sandbox.run("run r.yaml --json --passes replay.jsonl").json();
    for key in ["failed_requests", "total_output_tokens", "mean_ttft_ms", "preemptions"] {
        assert_eq!(number(&replay, key), number(&live, key), "{key}");
    }
    let (live, replay) = (sandbox.read("live.jsonl"), sandbox.read("replay.jsonl"));
    live.lines().zip(replay.lines()).for_each(|(live, replay)| assert_eq!(live, replay));
    assert_eq!(live.len(), replay.len());
    assert!(!(sandbox.read("r.yaml") + &sandbox.read("r.jsonl")).contains("secret"));
    sandbox.run("serve s.yaml --port 0 --record r.yaml").refused(&["r.yaml exists"]);
}

#[test]
fn a_recording_of_a_workers_port_warns_that_it_bypasses_the_router() {
    let mut server = Server::start("--set cluster.workers=2 --worker-ports 0 --record r.yaml");
    let first = server.next_port();
    (0..4).for_each(|_| drop(first.complete(&stream(2)).chunks()));
    server.terminate();
    server.report();
    let compared = server.sandbox.run("compare r.yaml --vs router.kind=random");
    let (_, advice) = compared.stderr.split_once("4 of 4 rows name their worker").unwrap();
    let setting = advice.split('\'').nth(1).unwrap();
    let routed = server.sandbox.run(&format!("run r.yaml --json --set {setting}"));
    assert!(!routed.stderr.contains("warning"), "{routed:?}");
    assert_eq!(routed.json()["workers"][1]["completed_requests"], 2);
}

#[test]
fn a_replay_has_the_bursts_that_came_and_cancels_the_same_clients() {
    let burst = r#"{"requests":3,"input_tokens":9,"output_tokens":40}"#;
    let events =
        format!(r#"events=[{{"at":"1h","burst":{burst}}},{{"at":"1ms","burst":{burst}}}]"#);
    let cancel = r#"faults.cancel={"share":0.5,"after":"5ms"}"#;
    let mut server = Server::start(&format!("--set {events} --set {cancel} --record r.yaml"));
    (10..22).for_each(|tokens| drop(server.cluster.complete(&stream(tokens)).chunks()));
    server.terminate();
    let (live, replay) = (server.report(), server.sandbox.run("run r.yaml --json").json());
    assert_eq!(live["num_requests"], 15);
    for key in ["num_requests", "failed_requests", "total_output_tokens", "passes"] {
        assert_eq!(replay[key], live[key], "{key}");
    }
}

#[test]
fn the_pass_log_spoils_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", SCENARIO).write("old.jsonl", "precious");
    let serve = |flags: &str| sandbox.run(&format!("serve s.yaml --port 0 {flags}"));
    serve("--record r.yaml --passes nope/p.jsonl").refused(&["folder does not exist"]);
    serve("--record trace.yaml --passes old.jsonl").refused(&["trace.jsonl exists"]);
    serve("--passes -").refused(&["name a file"]);
    assert_eq!(sandbox.files(), ["old.jsonl", "s.yaml", "trace.jsonl"]);
    assert_eq!(sandbox.read("old.jsonl"), "precious");
}

#[cfg(unix)]
#[test]
fn a_hang_up_keeps_the_pass_log() {
    let sandbox = Sandbox::new();
    crate::pty::Pty::kvscope(&sandbox, "serve tiny --headless --port 0 --passes p.jsonl")
        .shows("serving")
        .signal(rustix::process::Signal::HUP)
        .ends(0);
    assert_eq!(sandbox.files(), ["p.jsonl", "trace.jsonl"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_told_at_once_and_serving_goes_on() {
    let mut server = Server::start("--set timing.pass_ms=0.01 --passes /dev/full");
    server.cluster.complete(&stream(2000)).chunks();
    assert_eq!(server.read_past("cannot write /dev/full: "), "the disk is full");
    assert_eq!(server.cluster.complete(&stream(3)).chunks().len(), 3);
}

#[test]
fn a_port_in_use_and_a_bad_tokenizer_are_clear_errors() {
    let (sandbox, taken) = (Sandbox::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port();
    sandbox.write("s.yaml", SCENARIO);
    for flags in ["--port", "--port 0 --worker-ports", "--port 0 --kv-events"] {
        let failed = sandbox.run(&format!("serve s.yaml --record r.yaml {flags} {port}"));
        assert_eq!(failed.status, Some(1));
        assert!(
            failed.stderr.contains(&format!("127.0.0.1:{port}: the port is already in use")),
            "{failed:?}"
        );
    }
    assert_eq!(sandbox.files(), ["s.yaml", "trace.jsonl"]);
    sandbox
        .run("serve s.yaml --port 0 --tokenizer trace.jsonl")
        .refused(&["--tokenizer trace.jsonl"]);
}
