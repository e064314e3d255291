//! `kvscope schema`.

use super::console;
use crate::scenario::Scenario;

const EXAMPLES: &str = "\
Examples:
  kvscope schema > kvscope.schema.json
  then, for completion in an editor, start a scenario with
  # yaml-language-server: $schema=kvscope.schema.json";

/// Print the JSON Schema of a scenario
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<()> {
    Ok(console::print_json(&schemars::schema_for!(Scenario))?)
}
