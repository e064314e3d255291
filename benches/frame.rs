//! The cost of one frame at 200x50, snapshot and draw, in each view while a busy run plays;
//! and how soon the real binary shows its first frame and answers a key.
//!
//!     cargo bench --features internals --bench frame

use std::hint::black_box;
use std::io::{Read, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode};
use kvscope::internals::Rehearsal;
use portable_pty::{CommandBuilder, PtySize, native_pty_system};

/// Each view, and the keys that lead to it from the one before.
const VIEWS: [(&str, &str); 11] = [
    ("Cluster", "1"),
    ("  cursor", "|"),
    ("Worker", "2"),
    ("Requests", "3"),
    ("Router", "4"),
    ("Report", "5"),
    ("Schedule", "7"),
    ("  by time", "y"),
    ("  whole run", "z"),
    ("  workers", "zW"),
    ("Compare", "f6 "),
];
const FIRST_FRAME: Duration = Duration::from_millis(100);
const FRAMES: usize = 200;
const FRAME: Duration = Duration::from_millis(25);

fn main() -> anyhow::Result<ExitCode> {
    let mut is_met = true;
    println!("load            view         median ms  mean ms  p99 ms  target ms");
    let loads = [
        ("8 workers", busy_cluster(8), 2),
        ("1,024 workers", busy_cluster(1024), 5),
        ("1,000 running", crowded_worker(), 5),
        ("128 blocks", small_pool(), 5),
    ];
    for (load, set, target) in loads {
        let target = Duration::from_millis(target);
        let mut screen =
            Rehearsal::open("rush-hour", &Vec::from_iter(set.iter().map(String::as_str)), 200, 50)?;
        screen.play(Duration::from_secs(10));
        for (view, keys) in VIEWS {
            keys.chars().for_each(|key| screen.input(Event::Key(KeyCode::Char(key).into())));
            let mut times: Vec<_> = (0..FRAMES).map(|_| frame(&mut screen)).collect();
            times.sort();
            let mean = times.iter().sum::<Duration>() / FRAMES as u32;
            let [median, mean_ms, p99, most] =
                [times[FRAMES / 2], mean, times[FRAMES * 99 / 100], target]
                    .map(|time| time.as_secs_f64() * 1e3);
            println!("{load:<15} {view:<11} {median:>10.2} {mean_ms:>8.2} {p99:>7.2} {most:>10.0}");
            is_met &= mean <= target;
        }
    }
    let (first_frame, key) = in_a_terminal()?;
    println!(
        "first frame, with 360,000 requests to load: {first_frame:.1?} (target {FIRST_FRAME:?})"
    );
    println!("from a key to the screen while flat out: {key:.1?}");
    is_met &= first_frame <= FIRST_FRAME;
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A load that keeps every cache under pressure, for as long as the views take.
fn busy_cluster(workers: u32) -> Vec<String> {
    vec![
        format!("cluster.workers={workers}"),
        format!("workload.synthetic.phases=[{{duration: 70s, rate: {}}}]", workers * 10),
        "workload.synthetic.duration=70s".into(),
        "dashboard.speed=1".into(),
    ]
}

/// One worker that always has 1,000 requests running, and 200 waiting.
fn crowded_worker() -> Vec<String> {
    let set = [
        "cluster.workers=1",
        "workload={concurrency: 1200, synthetic: {requests: 30000, input_tokens: 100, output_tokens: {min: 50, max: 400}}}",
        "engine={max_num_seqs: 1000, block_size: 16, num_gpu_blocks: 60000}",
        "timing={kind: constant, pass_ms: 20}",
        "dashboard.speed=1",
    ];
    set.map(String::from).into()
}

/// The largest pool that is drawn block by block.
fn small_pool() -> Vec<String> {
    let mut set = busy_cluster(1);
    set.push("engine={block_size: 128, num_gpu_blocks: 128}".into());
    set
}

fn frame(screen: &mut Rehearsal) -> Duration {
    screen.play(FRAME);
    let start = Instant::now();
    black_box(screen.frame());
    start.elapsed()
}

/// The time to the first frame, and from the space key to the word `paused`.
fn in_a_terminal() -> anyhow::Result<(Duration, Duration)> {
    let pty = native_pty_system().openpty(PtySize { rows: 50, cols: 200, ..PtySize::default() })?;
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_kvscope"));
    command.args(["rush-hour", "--speed=max", "--set=workload.synthetic.duration=2h"]);
    command.arg("--set=workload.synthetic.phases=[{duration: 2h, rate: 50}]");
    command.env("TERM", "xterm-256color");
    let (mut output, mut keyboard) = (pty.master.try_clone_reader()?, pty.master.take_writer()?);
    let mut parser = vt100::Parser::new(50.try_into()?, 200.try_into()?, 0);
    let mut wait_for = |words: &str| {
        let mut chunk = vec![0; 1 << 16];
        while !parser.screen().contents().contains(words) {
            let length = output.read(&mut chunk)?;
            anyhow::ensure!(length > 0, "it ended: {}", parser.screen().contents());
            parser.process(&chunk[..length]);
        }
        Ok(Instant::now())
    };

    let started = Instant::now();
    let mut child = pty.slave.spawn_command(command)?;
    drop(pty.slave);
    let first_frame = wait_for("kvscope")? - started;
    let pressed = wait_for("notable only")?;
    keyboard.write_all(b" ")?;
    let key = wait_for("paused")? - pressed;
    child.kill()?;
    Ok((first_frame, key))
}
