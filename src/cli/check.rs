//! `kvscope check`.

use super::ScenarioArgs;

/// Validate a scenario and show what was understood
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("`check` is not built yet")
}
