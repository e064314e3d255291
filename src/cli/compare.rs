//! `kvscope compare`.

use std::path::PathBuf;

use super::dashboard::{self, WatchArgs};
use super::share::{self, ShareArgs};
use super::{ScenarioArgs, console, scenario_args};
use crate::base::text::plural;
use crate::cluster::Setup;
use crate::export::comparison::{self, Comparison};
use crate::export::html::{Page, Run};
use crate::input::Settings;
use crate::report::Finished;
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
    share: ShareArgs,
    #[command(flatten)]
    watch: WatchArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let [a, b] = args.recipes()?;
    let share = args.share.open(&[a.settings.input_files(), b.settings.input_files()].concat())?;
    if tui::has_terminal() && !args.table && share.is_none() {
        return dashboard::watch(a, Some(b), args.watch);
    }
    let finished = [finish(&a)?, finish(&b)?];
    let reports =
        [(a.title(), finished[0].report.clone()), (b.title(), finished[1].report.clone())];
    if let Some(share) = share {
        let names = [format!("A, {}", a.title()), format!("B, {}", b.title())];
        let runs = [0, 1].map(|side| Run { name: &names[side], finished: &finished[side] });
        let scenarios = [&a.settings, &b.settings];
        share.write(
            &mut page(&runs),
            &runs,
            &scenarios[..1 + usize::from(args.other.is_some())],
        )?;
    }
    Ok(console::print(Comparison([&reports[0], &reports[1]]))?)
}

fn page(runs: &[Run<'_>; 2]) -> Page {
    let [a, b] = runs.each_ref().map(|run| &run.finished.report);
    let objective = match (a.meets_objective(), b.meets_objective()) {
        (Some(true), Some(true)) => "Both meet the objective. ",
        (Some(false), Some(false)) => "Neither meets the objective. ",
        (Some(true), Some(false)) => "Only A meets the objective. ",
        (Some(false), Some(true)) => "Only B meets the objective. ",
        _ => "",
    };
    let rows = comparison::differences(a, b);
    let [better, worse] = [true, false].map(|way| {
        let moved = rows.iter().filter(|row| row.b_is_better == Some(way));
        let named: Vec<_> = moved.map(|row| format!("{} ({})", row.name, row.change)).collect();
        (named.len(), if named.is_empty() { "nothing".into() } else { named.join(", ") })
    });
    let verdict = format!(
        "{objective}B is better in {}, and worse in {}.",
        plural(better.0 as u64, "figure"),
        worse.0
    );
    let mut page = Page::new(&format!("{} against {}", runs[0].name, runs[1].name), &verdict, None);
    let facts = [
        ("A", share::verdict(a)),
        ("B", share::verdict(b)),
        ("B is better", better.1),
        ("B is worse", worse.1),
    ];
    page.facts(&facts).runs(runs).heading("Figures").table(&comparison::table(a, b));
    page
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

fn finish(recipe: &Recipe) -> anyhow::Result<Finished> {
    let workload = scenario_args::load(&recipe.settings)?.workload;
    Ok(Finished::run(Setup::clone(&recipe.settings.setup), &workload)?)
}
