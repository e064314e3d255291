//! `kvscope run`.

use super::ScenarioArgs;

/// Run a scenario at full speed and print its report
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("`run` is not built yet")
}
