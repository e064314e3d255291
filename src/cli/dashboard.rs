//! `kvscope [SCENARIO]`: the dashboard.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A YAML file, a built-in scenario (see `kvscope list`), a trace file, or - for stdin
    #[arg(default_value = crate::input::DEFAULT_SCENARIO, value_hint = clap::ValueHint::FilePath)]
    scenario: PathBuf,
    /// Change a key of the scenario, like cluster.workers=4; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("the dashboard is not built yet")
}
