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

/// The workers, and the most that a frame may take with that many.
const TARGETS: [(u32, Duration); 2] =
    [(8, Duration::from_millis(2)), (1024, Duration::from_millis(5))];
const VIEWS: [&str; 5] = ["Cluster", "Worker", "Requests", "Router", "Report"];
const FIRST_FRAME: Duration = Duration::from_millis(100);
const FRAMES: usize = 200;
const FRAME: Duration = Duration::from_millis(25);

fn main() -> anyhow::Result<ExitCode> {
    let mut is_met = true;
    println!("workers  view      median ms  mean ms  p99 ms  target ms");
    for (workers, target) in TARGETS {
        let mut screen = busy_cluster(workers)?;
        for (key, view) in ('1'..).zip(VIEWS) {
            screen.input(Event::Key(KeyCode::Char(key).into()));
            let mut times: Vec<_> = (0..FRAMES).map(|_| frame(&mut screen)).collect();
            times.sort();
            let mean = times.iter().sum::<Duration>() / FRAMES as u32;
            let [median, mean_ms, p99, most] =
                [times[FRAMES / 2], mean, times[FRAMES * 99 / 100], target]
                    .map(|time| time.as_secs_f64() * 1e3);
            println!(
                "{workers:>7}  {view:<8} {median:>10.2} {mean_ms:>8.2} {p99:>7.2} {most:>10.0}"
            );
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

/// Ten seconds into a load that keeps every cache under pressure.
fn busy_cluster(workers: u32) -> anyhow::Result<Rehearsal> {
    let set = [
        format!("cluster.workers={workers}"),
        format!("workload.synthetic.phases=[{{duration: 40s, rate: {}}}]", workers * 10),
        "workload.synthetic.duration=40s".into(),
        "dashboard.speed=1".into(),
    ];
    let mut screen = Rehearsal::open("rush-hour", &set.each_ref().map(String::as_str), 200, 50)?;
    screen.play(Duration::from_secs(10));
    Ok(screen)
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
