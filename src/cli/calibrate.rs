//! `kvscope calibrate`.

use super::ScenarioArgs;

/// Fit the timing to a real server's benchmark results
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("`calibrate` is not built yet")
}
