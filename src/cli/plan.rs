//! `kvscope plan`.

use super::ScenarioArgs;

/// Find the fewest workers, or the highest load, that meets the objective
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("`plan` is not built yet")
}
