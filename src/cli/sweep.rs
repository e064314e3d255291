//! `kvscope sweep`.

use super::ScenarioArgs;

/// Run a grid of settings
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("`sweep` is not built yet")
}
