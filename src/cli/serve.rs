//! `kvscope serve`.

use super::ScenarioArgs;

/// Serve an OpenAI-compatible API from the simulated cluster
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("`serve` is not built yet")
}
