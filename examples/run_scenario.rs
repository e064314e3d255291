//! Runs a scenario, then sees what more workers would do for it.
//!
//! `cargo run --example run_scenario [SCENARIO]`

use kvscope::{Error, Scenario};

fn main() -> Result<(), Error> {
    let name = std::env::args().nth(1).unwrap_or_else(|| "preemption-storm".into());
    let scenario = Scenario::open(name)?;
    println!("{}", scenario.run()?);

    for workers in [2, 3, 4] {
        let report = scenario.with("cluster.workers", workers)?.run()?;
        let ttft = report.get("p99_ttft_ms").unwrap_or(f64::NAN);
        let preempted = report.requests().filter(|request| request.preemptions > 0).count();
        println!("{workers} workers: p99 TTFT {ttft:.0} ms, {preempted} requests preempted");
    }
    Ok(())
}
