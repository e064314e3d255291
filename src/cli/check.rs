//! `kvscope check`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{ScenarioArgs, console, scenario_args};
use crate::base::text::sanitize;
use crate::export::model;
use crate::export::table::{labelled, wrap};
use crate::input::Settings;
use crate::input::resolved_yaml;

const EXAMPLES: &str = "\
Examples:
  kvscope check mine.yaml
  kvscope check mine.yaml --json --set timing.model=config.json
  kvscope check trace.csv --set workload.trace.limit=1000";

/// Validate a scenario, and show its settings and its workload
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Print the resolved settings, and what follows from the model, as JSON
    #[arg(long)]
    json: bool,
    /// More files of the same trace
    #[arg(value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    more: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let settings = Settings::open_all(&args.scenario.scenario, &args.more, &args.scenario.set)?;
    let (traffic, trust) = if settings.scenario.workload.is_empty() {
        console::warn(&settings.warnings);
        console::warn(["there is no workload, so only `kvscope serve` can run this"]);
        ("none".into(), settings.setup.trust(&Default::default()))
    } else {
        let loaded = scenario_args::load(&settings)?;
        (listed(&loaded.summary.facts(&loaded.workload)), settings.setup.trust(&loaded.workload))
    };
    let (resolved, groups) = (resolved_yaml(&settings.setup)?, &settings.setup.groups);
    if args.json {
        let mut json: Value = serde_yaml::from_str(&resolved)?;
        json["model"] = groups.iter().find_map(model::json).into();
        if groups.len() > 1 {
            let named = groups.iter().map(|group| (group.name.clone(), model::json(group)));
            json["model_by_group"] = named.collect();
        }
        json["approximations"] = json!(settings.setup.approximations());
        json["trust"] = json!(trust);
        return Ok(console::print_json(&json)?);
    }
    console::print(format_args!(
        "{} is valid.\n\nSettings, with defaults filled in",
        settings.title()
    ))?;
    console::print(indented(&resolved))?;
    for group in groups {
        let of =
            if groups.len() > 1 { format!(" of {}", sanitize(&group.name)) } else { "".into() };
        if let Some(facts) = model::facts(group) {
            console::print(format_args!("\nModel{of}\n{}", indented(&listed(&facts))))?;
        }
    }
    console::print(format_args!("\nTrust\n{}", indented(&wrap(&trust, 78).join("\n"))))?;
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

fn listed(facts: &[(impl AsRef<str>, String)]) -> String {
    let margin = facts.iter().map(|(label, _)| label.as_ref().len() + 2).max().unwrap_or(0);
    facts.iter().map(|(label, text)| labelled(label.as_ref(), margin, text)).collect()
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}
