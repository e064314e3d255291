//! `kvscope explain`.

use super::ScenarioArgs;

/// Show where one request's time went, and why
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("`explain` is not built yet")
}
