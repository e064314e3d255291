//! How long workloads take to load, from bytes already in memory.
//!
//! `cargo bench --features internals --bench load -- [TRACE]...`

use std::sync::Arc;
use std::time::{Duration, Instant};

use kvscope::internals::parsers::load;

const RUNS: usize = 15;
const MILLION: &str = "workload: {synthetic: {requests: 1000000, rate: 5000, \
    input_tokens: {mean: 2000, stddev: 500}, shared_prefix: {groups: 100, ratio: 0.5}}}";

fn main() -> anyhow::Result<()> {
    for path in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        measure(&path, "workload: {trace: {path: t}}", &std::fs::read(&path)?.into())?;
    }
    measure("synthetic", MILLION, &Arc::default())
}

fn measure(name: &str, scenario: &str, trace: &Arc<[u8]>) -> anyhow::Result<()> {
    let (mut fastest, mut requests) = (Duration::MAX, 0);
    for _ in 0..RUNS {
        let start = Instant::now();
        requests = load(scenario, trace)?;
        fastest = fastest.min(start.elapsed());
    }
    println!("{name}: {requests} requests in {fastest:.2?}, the fastest of {RUNS} runs");
    Ok(())
}
