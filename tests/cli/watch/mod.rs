//! `kvscope watch`, on loopback against `kvscope serve`, whose true state is known.
#![cfg(test)]
#![cfg(unix)]

mod front;

use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::json;

use self::front::{Answer, Front, IDENTITY};
use crate::pty::{self, Pty};
use crate::serve::support::Server;
use crate::support::{BINARY, Sandbox, number};

const RECORDING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scrapes/kv-starved.txt.gz");
const QUICKLY: &str = "--interval 200ms";
const TOKEN: &str = "hush-4711";

/// Its first pass outlasts any test, so its state holds still: of five requests of 100 tokens, one
/// runs, in 25 of 100 blocks, and four wait.
fn frozen_server() -> (Server, Vec<TcpStream>) {
    let server = Server::start(
        "--set timing.pass_ms=3600000 --set engine.num_gpu_blocks=100 --set engine.max_num_seqs=1 \
         --set engine.max_model_len=200",
    );
    let body = json!({"prompt": vec![7; 100], "max_tokens": 1}).to_string();
    let clients = (0..5).map(|_| server.cluster.open("POST", "/v1/completions", &body)).collect();
    server.cluster.await_metric("num_requests_waiting", 4.0);
    (server, clients)
}

fn complete(server: &Server, requests: u32, tokens: u32) {
    let body = |first| json!({"prompt": [first, 1, 2, 3], "max_tokens": tokens}).to_string();
    let open = |first| server.cluster.open("POST", "/v1/completions", &body(first));
    for client in (0..requests).map(open).collect::<Vec<_>>() {
        assert_eq!(crate::serve::support::Reply::read(client).status, 200);
    }
}

#[test]
fn it_shows_the_true_state_and_a_kill_leaves_a_recording_that_replays() {
    let (server, _clients) = frozen_server();
    let sandbox = &server.sandbox;
    for file in ["kept.txt", "kept.txt.gz"] {
        let arguments = format!("watch http://{} {QUICKLY} --record {file}", server.cluster.0);
        let mut screen = Pty::kvscope(sandbox, &arguments);
        screen.shows(" REAL ").shows("● live").shows("in flight 5  queued 4  KV 25%");
        screen.signal(Signal::KILL);
        let mut replay = Pty::kvscope(sandbox, &format!("watch {file} --break queue>3"));
        replay
            .shows("Stopped: queue > 3")
            .shows("in flight 5  queued 4  KV 25%")
            .press("q")
            .ends(0);
        sandbox.run(&arguments).refused(&[file, "exists"]);
    }
}

#[test]
fn it_counts_what_the_server_reports_through_every_kind_of_trouble() {
    let starved = "--set engine.num_gpu_blocks=40 --set engine.max_model_len=150";
    let [mut first, mut second] = [starved; 2].map(Server::start);
    let front = Front::start("http", Answer::From(first.cluster.0.clone()));
    let elsewhere = Front::start("http", Answer::Never);
    let sandbox = Sandbox::new();
    let mut screen =
        Pty::kvscope(&sandbox, &format!("watch {} {QUICKLY} --record kept", front.url));
    screen.shows("done 0");
    complete(&first, 6, 140);
    screen.shows("done 6");

    let moved = format!("302 Found\r\nLocation: {}/metrics", elsewhere.url);
    for (answer, words) in [
        (
            Answer::With("200 OK".into(), "<html>\x1b]0;private\x07".into()),
            "not Prometheus metrics",
        ),
        (Answer::With(moved, String::new()), "redirects are not followed"),
        (Answer::Never, "timed out"),
    ] {
        front.answer(answer);
        screen.shows(words).shows("no data from 1 of 1").shows("░");
    }
    complete(&second, 3, 140);
    front.answer(Answer::From(second.cluster.0.clone()));
    screen.shows("w0 restarted");
    let preemptions = [&first, &second].map(|it| it.cluster.metric("num_preemptions_total"));
    let totals = format!("done 9  preemptions {}", preemptions[0] + preemptions[1]);
    screen.shows(&totals).press("q").ends(0);

    for (server, counted) in [&mut first, &mut second].into_iter().zip(preemptions) {
        server.terminate();
        assert!(counted > 0.0 && counted == number(&server.report(), "preemptions"));
    }
    assert!(elsewhere.requests().is_empty());
    assert!(front.requests().iter().all(|head| head.starts_with("get /metrics http/1.1")));
    assert!(!sandbox.read("kept").contains("private"));
    let replayed = sandbox.run("render kept -o -").ok().stdout;
    assert!(
        replayed.replace("   ", "  ").contains(&totals) && replayed.contains('░'),
        "{replayed}"
    );
}

#[test]
fn https_needs_a_trusted_certificate_and_the_token_goes_only_to_the_server() {
    let (server, _clients) = frozen_server();
    let front = Front::start("https", Answer::From(server.cluster.0.clone()));
    let proxy = Front::start("http", Answer::Never);
    let watch = |file: &str, authorities: Option<&str>| {
        let arguments =
            format!("watch {}/metrics?key={TOKEN} {QUICKLY} --record {file}", front.url);
        let mut command = pty::command(&server.sandbox, BINARY, &arguments);
        command.env("KVSCOPE_TOKEN", TOKEN);
        command.env("HTTPS_PROXY", &proxy.url);
        authorities.into_iter().for_each(|path| command.env("SSL_CERT_FILE", path));
        Pty::spawn(command)
    };
    watch("refused", None).shows("certificate").press("q").ends(0);
    assert!(front.requests().is_empty());

    server.sandbox.write("authority.pem", IDENTITY.cert.pem());
    let mut screen = watch("kept", Some("authority.pem"));
    screen.shows("in flight 5  queued 4").press("2").shows("100 blocks of 4");
    front.answer(Answer::With("401 Unauthorized".into(), format!("bad token {TOKEN}")));
    screen.shows("HTTP 401").press("q").ends(0);
    assert!(front.requests()[0].contains(&format!("authorization: bearer {TOKEN}\r\n")));
    let written = [String::from_utf8_lossy(&screen.bytes).into(), server.sandbox.read("kept")];
    assert!(
        written.iter().all(|text: &String| !text.contains(TOKEN)) && proxy.requests().is_empty()
    );
}

#[test]
fn without_a_terminal_it_records_until_a_signal() {
    let old_names = "vllm:num_requests_waiting 3\nvllm:gpu_cache_usage_perc 0.5\n";
    let front = Front::start("http", Answer::With("200 OK".into(), old_names.into()));
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&format!("watch {} {QUICKLY} --record kept", front.url));
    let child = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
    let is_scraped = (0..6000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        front.requests().len() > 2
    });
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), Signal::TERM).unwrap();
    assert!(child.wait_with_output().unwrap().status.success() && is_scraped);
    assert!(sandbox.run("render kept -o -").ok().stdout.contains("queued 3   KV 50%"));
}

#[test]
fn bad_sources_are_refused_before_anything_is_read() {
    let front = Front::start("http", Answer::Never);
    let (sandbox, url) = (Sandbox::new(), &front.url);
    sandbox.write("empty", "");
    for (arguments, words) in [
        (url.clone(), "--record FILE"),
        (format!("{url} {url}/metrics"), "given twice"),
        (format!("{url} trace.jsonl"), "either URLs"),
        (format!("{url} --interval 1ms"), "from 100ms"),
        (format!("{url} --break evict"), "metrics cannot show"),
        (format!("{url} --record no/folder"), "no/folder"),
        (url.replace("http://", ""), "http://"),
        (url.replace("http", "ftp"), "http://"),
        ("missing".into(), "missing"),
        ("empty".into(), "empty"),
        ("trace.jsonl".into(), "trace.jsonl"),
        (format!("{RECORDING} --record again"), "is for URLs"),
    ] {
        sandbox.run(&format!("watch {arguments}")).refused(&[words]);
    }
    sandbox.run(&format!("render {RECORDING} --view router -o -")).refused(&["cluster and worker"]);
    assert!(front.requests().is_empty());
}

#[test]
fn one_key_opens_a_twin_for_advice_and_goes_back() {
    let mut screen = Pty::kvscope(&Sandbox::new(), &format!("watch {RECORDING} --paused"));
    screen.shows(" REAL ").press("I").shows("twin of").press("A").shows("KV cache capacity");
    screen.press("\r").shows("side B has the fix").press("I").shows("Lose your changes?");
    screen.press("y").shows(" REAL ").press("q").ends(0);
}
