//! `kvscope check`.

use std::path::PathBuf;

use super::{ScenarioArgs, console, scenario_args};
use crate::export::table::labelled;
use crate::input::Settings;
use crate::input::resolved_yaml;

const EXAMPLES: &str = "\
Examples:
  kvscope check mine.yaml
  kvscope check trace.csv --set workload.trace.limit=1000";

/// Validate a scenario, and show its resolved settings and its workload
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// More files of the same trace
    #[arg(value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    more: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let settings = Settings::open_all(&args.scenario.scenario, &args.more, &args.scenario.set)?;
    let traffic = if settings.scenario.workload.is_empty() {
        console::warn(&settings.warnings);
        console::warn(["there is no workload, so only `kvscope serve` can run this"]);
        "none".into()
    } else {
        let loaded = scenario_args::load(&settings)?;
        let facts = loaded.summary.facts(&loaded.workload);
        let margin = facts.iter().map(|(label, _)| label.len() + 2).max().unwrap_or(0);
        facts.iter().map(|(label, text)| labelled(label, margin, text)).collect::<String>()
    };
    console::print(format_args!(
        "{} is valid.\n\nSettings, with defaults filled in",
        settings.title()
    ))?;
    console::print(indented(&resolved_yaml(&settings.setup)?))?;
    let approximations = settings.setup.approximations();
    if !approximations.is_empty() {
        let text = indented(&approximations.join("\n"));
        console::print(format_args!(
            "\nWhere no recording of a real engine backs the rules\n{text}"
        ))?;
    }
    console::print(format_args!("\nWorkload\n{}", indented(&traffic)))?;
    Ok(())
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}
