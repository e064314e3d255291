//! `kvscope compare`.

use std::path::PathBuf;

use super::dashboard::{self, WatchArgs};
use super::{ScenarioArgs, console, simulate};
use crate::export::comparison::Comparison;
use crate::input::Settings;
use crate::report::{Recorder, Report};
use crate::tui::{self, Recipe};

const EXAMPLES: &str = "\
Examples:
  kvscope compare before.yaml after.yaml
  kvscope compare rush-hour --vs cluster.workers=6
  kvscope compare trace.jsonl --vs router.kind=round_robin --table";

/// Run two scenarios side by side on one clock
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// The scenario to compare it with; --set applies to both
    #[arg(required_unless_present = "vs", value_hint = clap::ValueHint::FilePath)]
    other: Option<PathBuf>,
    /// Change a key in the second run only; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    vs: Vec<String>,
    /// Print the table of differences, as it does without a terminal
    #[arg(long)]
    table: bool,
    #[command(flatten)]
    watch: WatchArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let [a, b] = args.recipes()?;
    if tui::has_terminal() && !args.table {
        return dashboard::watch(a, Some(b), args.watch);
    }
    Ok(console::print(Comparison([&finish(&a)?, &finish(&b)?]))?)
}

impl Args {
    /// Named so that they can be told apart.
    fn recipes(&self) -> anyhow::Result<[Recipe; 2]> {
        let ScenarioArgs { scenario, set } = &self.scenario;
        let mut a = Recipe::new(self.scenario.settings()?, set.clone())?;
        let other = self.other.as_ref().map(|other| Settings::open(other, set)).transpose()?;
        let settings = other.as_ref().unwrap_or(&a.settings).with(&self.vs)?;
        let mut b = Recipe::new(settings, [&set[..], &self.vs].concat())?;
        match &self.other {
            None => b.name = Some(self.vs.join(" ")),
            Some(other) if a.title() == b.title() => {
                a.name = Some(scenario.display().to_string());
                b.name = Some(format!("{} {}", other.display(), self.vs.join(" ")).trim().into());
            }
            Some(_) => {}
        }
        Ok([a, b])
    }
}

fn finish(recipe: &Recipe) -> anyhow::Result<(String, Report)> {
    let mut simulation = simulate::start(&recipe.settings)?;
    let mut recorder = Recorder::new(&simulation);
    simulation.run(&mut recorder)?;
    Ok((recipe.title(), Report::new(&simulation, &recorder)))
}
