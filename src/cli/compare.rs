//! `kvscope compare`.

use super::ScenarioArgs;

/// Run two scenarios side by side on one clock
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("`compare` is not built yet")
}
