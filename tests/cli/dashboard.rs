//! The dashboard and `compare`, in a pseudo-terminal and without one.

use std::io::Read;

use portable_pty::{PtySize, native_pty_system};
use rustix::process::Signal;

use crate::pty::{self, Pty};
use crate::support::{BINARY, Sandbox};

const SCENARIO: &str = "\
name: First
workload: {trace: {path: trace.jsonl}}
cluster: {workers: 2}
timing: {kind: constant, pass_ms: 10}
";

#[test]
fn with_no_argument_it_is_already_running() {
    let sandbox = Sandbox::new();
    let mut terminal = Pty::kvscope(&sandbox, "");
    terminal.shows("Rush hour").shows("running").shows("Workers").shows("00:01.");
    terminal.press(" ").shows("paused").press("q").ends(0);
    assert!(terminal.farewell().contains("Rush hour (so far)"), "{}", terminal.farewell());
}

#[test]
fn every_way_out_restores_the_terminal() {
    let sandbox = Sandbox::new();
    Pty::kvscope(&sandbox, "tiny").shows("paused").press("g\x03").ends(0);
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        Pty::kvscope(&sandbox, "tiny").shows("paused").signal(signal).ends(0);
    }
}

#[test]
fn ctrl_z_suspends_and_fg_resumes() {
    let sandbox = Sandbox::new();
    let mut shell = pty::command(&sandbox, "sh", "-m -c");
    shell.args([r#""$0" tiny; echo suspended; read line; fg"#, BINARY]);
    let mut terminal = Pty::spawn(shell);
    terminal.shows("paused").press("\x1a").shows("suspended");
    assert!(!terminal.screen().alternate_screen());
    terminal.press("\n").shows("paused").press(".").shows("pass 1").press("q").ends(0);
}

#[test]
fn it_exits_when_its_terminal_disappears_even_with_no_signal() {
    for is_controlling in [true, false] {
        let sandbox = Sandbox::new();
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = pty::command(&sandbox, BINARY, "tiny");
        command.set_controlling_tty(is_controlling);
        let mut child = pair.slave.spawn_command(command).unwrap();
        pair.master.try_clone_reader().unwrap().read_exact(&mut [0; 1000]).unwrap();
        drop(pair);
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn it_survives_any_size_while_flat_out() {
    let sandbox = Sandbox::new();
    let mut terminal = Pty::kvscope(&sandbox, "rush-hour --speed max");
    terminal.shows("Workers").resize(1, 1).press("2").resize(200, 50).shows("Worker w0");
    terminal.press(" ").shows("paused").press("q").ends(0);
}

#[test]
fn keys_that_come_faster_than_they_are_read_all_arrive() {
    let keys = "j".repeat(3000) + "q";
    Pty::kvscope(&Sandbox::new(), "tiny").shows("paused").press(&keys).ends(0);
}

#[test]
fn a_watched_run_exports_the_report_of_a_headless_one() {
    let sandbox = Sandbox::new();
    let mut terminal = Pty::kvscope(&sandbox, "trace.jsonl --paused");
    terminal.shows("paused").press("...").shows("pass 3").press(",").shows("pass 2");
    terminal.press(">>* ").shows("finished").press("ereport.json\r").shows("Wrote report.json");
    assert_eq!(sandbox.read("report.json"), sandbox.run("run trace.jsonl --json").ok().stdout);
}

#[test]
fn a_saved_what_if_replays_exactly_and_overwrites_nothing_unasked() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.yaml", SCENARIO).write("saved.yaml", "precious");
    let mut terminal = Pty::kvscope(&sandbox, "mine.yaml --paused");
    terminal.shows("paused").press("g2.015\r").shows("00:02.015");
    terminal.press("w/burst\r7 900 30\r").shows("what if:").press("* ").shows("finished");
    terminal.press("strace.jsonl\r").shows("is an input of this run");
    terminal.press("ssaved.yaml\r").shows("already exists").press("n5").shows("Bottleneck");
    assert_eq!(sandbox.read("saved.yaml"), "precious");
    terminal.press("ssaved.yaml\ry").shows("Wrote saved.yaml").press("e\r").shows("Wrote first");
    let replayed = sandbox.run("run saved.yaml --json").ok();
    assert_eq!(sandbox.read("first-report.json"), replayed.stdout);
    assert_eq!(replayed.json()["num_requests"], 11);
}

#[test]
fn keys_typed_ahead_act_on_what_the_keys_before_them_did() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.yaml", SCENARIO);
    let mut terminal = Pty::kvscope(&sandbox, "mine.yaml --paused");
    terminal
        .shows("paused")
        .press("g1\rg+1s\rf/burst\r7 900 30\rssaved.yaml\r")
        .shows("Wrote saved");
    assert!(sandbox.read("saved.yaml").contains("at: 2s"));
    assert_eq!(sandbox.run("run saved.yaml --json").ok().json()["num_requests"], 11);
    terminal.press("U").shows("00:00.000");
}

#[test]
fn a_key_saves_the_screen_as_render_draws_it() {
    let sandbox = Sandbox::new();
    let mut terminal = Pty::kvscope(&sandbox, "tiny");
    terminal
        .shows("paused")
        .press("g0.04\r")
        .shows("Pass 5")
        .press("p\r")
        .shows("Wrote tiny-screen.svg");
    terminal
        .press("pa.txt\r")
        .shows("Wrote a.txt")
        .press("pa.png\r")
        .shows("must end in .svg or .txt");
    let text = sandbox.read("a.txt");
    let size = format!(
        "{}x{}",
        text.lines().map(|line| line.chars().count()).max().unwrap(),
        text.lines().count()
    );
    sandbox.run(&format!("render tiny --at 0.04 --size {size} -o b.txt")).ok();
    assert_eq!(text, sandbox.read("b.txt"));
    assert!(sandbox.read("tiny-screen.svg").contains(">Schedule of w0</text>"));
}

#[test]
fn quitting_leaves_the_flags_that_repeat_a_what_if() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.yaml", SCENARIO);
    let mut terminal = Pty::kvscope(&sandbox, "mine.yaml --paused");
    terminal.shows("paused").press("g1\rw/burst\r7 900 30\rwtiming.pass_ms=20\rq").ends(0);
    let farewell = terminal.farewell();
    let flags = farewell.rsplit("again, add:").next().unwrap().replace(['\'', '\\'], "");
    let report = sandbox.run(&format!("run mine.yaml --json {flags}")).ok().json();
    assert_eq!((&report["num_requests"], &report["max_itl_ms"]), (&11.into(), &20.0.into()));
}

#[test]
fn a_changed_trace_is_reloaded_on_both_sides() {
    let sandbox = Sandbox::new();
    let rows =
        |count| "{\"timestamp\": 0, \"input_length\": 9, \"output_length\": 9}\n".repeat(count);
    sandbox.write("mine.yaml", SCENARIO).write("other.jsonl", rows(6));
    let mut terminal = Pty::kvscope(&sandbox, "mine.yaml --paused");
    terminal.shows("done 0/4").press("wseed=7\r").shows("B: seed=7");
    sandbox.write("trace.jsonl", rows(5));
    terminal.shows("done 0/5").shows("B: seed=7");
    sandbox.write("mine.yaml", SCENARIO.replace("trace.jsonl", "other.jsonl"));
    terminal.shows("done 0/6");
    sandbox.write("other.jsonl", rows(7));
    terminal.shows("done 0/7");

    let mut bare = Pty::kvscope(&sandbox, "other.jsonl --paused");
    bare.shows("done 0/7");
    sandbox.write("other.jsonl", rows(8));
    bare.shows("done 0/8");
}

#[test]
fn a_changed_file_is_reloaded_and_a_broken_one_keeps_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.yaml", SCENARIO);
    let mut terminal = Pty::kvscope(&sandbox, "mine.yaml --paused --set cluster.workers=3");
    terminal.shows("First").press(".").shows("pass 1");
    sandbox.write("mine.yaml", SCENARIO.replace("timing", "timming"));
    terminal.shows("line 4").shows("First").press(".").shows("pass 2");
    sandbox.write("mine.yaml", SCENARIO.replace("First", "Second"));
    terminal.shows("Second").shows("w2").until("no error", |it| !it.contents().contains("line 4"));
    terminal.press("o/tiny\r").shows("Tiny").press("q").ends(0);
}

#[test]
fn a_breakpoint_from_the_command_line_stops_it() {
    let sandbox = Sandbox::new();
    let mut terminal = Pty::kvscope(&sandbox, "preemption-storm --speed max --break kv>95%");
    terminal.shows("Stopped: kv > 95%").shows("paused");
}

#[test]
fn loop_starts_again() {
    let sandbox = Sandbox::new();
    let mut terminal = Pty::kvscope(&sandbox, "trace.jsonl --loop --speed 4");
    terminal.shows("finished").shows("running");
}

#[test]
fn colours_follow_the_terminal() {
    let sandbox = Sandbox::new();
    let brand = |screen: &vt100::Screen| screen.cell(0, 1).map(vt100::Cell::fgcolor);
    let light = brand(Pty::kvscope(&sandbox, "tiny --theme light").shows("paused").screen());
    let mut terminal = Pty::kvscope(&sandbox, "tiny");
    assert_ne!(brand(terminal.shows("paused").screen()), light);
    terminal.press("\x1b]11;rgb:ffff/ffff/ffff\x1b\\").until("light", |it| brand(it) == light);

    let mut plain = pty::command(&sandbox, BINARY, "tiny --ascii");
    plain.env("NO_COLOR", "1");
    let mut terminal = Pty::spawn(plain);
    terminal.shows("paused").press("..").shows("pass 2");
    assert!(
        terminal.bytes.is_ascii() && !String::from_utf8_lossy(&terminal.bytes).contains("8;5;")
    );
}

#[test]
fn bad_input_ends_it_with_status_2() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.jsonl", format!("{}{{\"timestamp\": oops}}\n{0}", crate::support::TRACE));
    Pty::kvscope(&sandbox, "bad.jsonl").ends(2).shows("line 5");
    let mut terminal = Pty::kvscope(&sandbox, "tiny --set cluster.wrokers=2");
    assert!(terminal.ends(2).shows("workers").farewell().starts_with("error"));
}

#[test]
fn without_a_terminal_it_points_to_run() {
    Sandbox::new().run("tiny").refused(&["needs a terminal", "kvscope run tiny"]);
}

#[test]
fn compare_prints_a_table_or_plays_both() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", SCENARIO).write("b.yaml", SCENARIO.replace("10", "20"));
    for arguments in ["compare a.yaml b.yaml", "compare a.yaml --vs timing.pass_ms=20"] {
        let table = sandbox.run(arguments).ok().stdout;
        let row = table.lines().find(|line| line.starts_with("ITL p50")).unwrap();
        assert_eq!(
            row.split_whitespace().collect::<Vec<_>>().join(" "),
            "ITL p50 10 ms 20 ms +100% A"
        );

        let mut terminal = Pty::kvscope(&sandbox, &format!("{arguments} --speed max"));
        terminal.shows("Differences").shows("finished").press("q").ends(0);
        assert!(terminal.farewell().contains(row));
    }
    sandbox.run("compare a.yaml").refused(&["OTHER"]);
    sandbox.run("compare a.yaml --vs engine.kidn=sglang").refused(&["kidn", "kind"]);
}
