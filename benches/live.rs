//! What history costs a run, and how long it takes to go back.
//!
//! `cargo bench --features internals --bench live -- [SCENARIO [KEY=VALUE]...]`

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use kvscope::internals::live::Debugger;

const TRACE: &str = "../shared/traces/mooncake_conversation.jsonl";
const RUNS: usize = 9;
const POINTS: u64 = 101;

fn timed<T>(times: &mut Vec<Duration>, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    times.push(start.elapsed());
    times.sort();
    result
}

fn main() -> anyhow::Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let scenario = arguments.next().unwrap_or(TRACE.into());
    let mut debugger = Debugger::open(Path::new(&scenario), &arguments.collect::<Vec<_>>())?;

    let [mut headless, mut watched, mut seeks, mut steps] = Default::default();
    for _ in 0..RUNS {
        let completed = timed(&mut headless, || debugger.headless())?;
        ensure!(timed(&mut watched, || debugger.flat_out()) == completed, "the runs differ");
    }
    let (end, bytes) = debugger.history();
    let share = headless[0].as_secs_f64() / watched[0].as_secs_f64();
    println!("{scenario}, the fastest of {RUNS} runs");
    println!("headless   {:.1?}", headless[0]);
    println!("flat out   {:.1?}: {share:.2} of the headless speed (target: 0.5)", watched[0]);
    println!("history    {:.1} MB", bytes as f64 / 1e6);

    // In a scattered order, so that no seek starts near its target.
    for point in (1..POINTS).map(|index| index * 37 % POINTS) {
        let passes = timed(&mut seeks, || debugger.seek(end / POINTS * point));
        ensure!(timed(&mut steps, || debugger.step_back()) + 1 == passes, "not one pass back");
    }
    for (name, times) in [("seek     ", seeks), ("step back", steps)] {
        let (median, slowest) = (times[times.len() / 2], times[times.len() - 1]);
        println!("{name}  median {median:.1?}, slowest {slowest:.1?} (target: 100ms)");
    }
    Ok(())
}
