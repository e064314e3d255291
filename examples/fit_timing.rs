//! Fits the roofline's built-in levels to the public measurements, and prints its errors.
//!
//! ```sh
//! cargo run --release --features internals --example fit_timing -- ../shared/timing
//! ```
//!
//! It writes `src/timing/catalogue/fit.json`, and each benchmark's errors to a second argument.

use std::path::Path;

use anyhow::Context;

fn main() -> anyhow::Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let folder = arguments.next().context("give the folder that has serving.csv")?;
    let outcome = kvscope::internals::fit_timing(Path::new(&folder))?;
    let levels = concat!(env!("CARGO_MANIFEST_DIR"), "/src/timing/catalogue/fit.json");
    std::fs::write(levels, outcome.json)?;
    if let Some(path) = arguments.next() {
        std::fs::write(path, outcome.rows)?;
    }
    print!("{}", outcome.tables);
    Ok(())
}
