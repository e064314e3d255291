//! The cost of one frame at 200x50, snapshot and draw, in each view while a busy run plays.
//!
//!     cargo bench --features internals --bench frame

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode};
use kvscope::internals::Rehearsal;

/// The workers, and the most that a frame may take with that many.
const TARGETS: [(u32, Duration); 2] =
    [(8, Duration::from_millis(2)), (1024, Duration::from_millis(5))];
const VIEWS: [&str; 5] = ["Cluster", "Worker", "Requests", "Router", "Report"];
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
