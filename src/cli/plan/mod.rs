//! `kvscope plan`.

mod json;
mod text;

use std::sync::Arc;

use super::share::{Share, ShareArgs};
use super::{ScenarioArgs, console, scenario_args};
use crate::export::html::{Page, Run};
use crate::sizing::plan::{Choices, Goal, Plan, Question};
use crate::sizing::search::{Effort, Search, unused_memory};
use crate::sizing::sweep::Axis;
use crate::workload::Workload;

const EXAMPLES: &str = "\
Examples:
  kvscope plan mine.yaml --find layout --vary timing.precision=bf16,fp8
  kvscope plan mine.yaml --find workers --set slo.ttft_ms=2000
  kvscope plan mine.yaml --find rate --json";

/// Find the cheapest deployment or highest load that meets the slo
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// What to search for
    #[arg(long, value_enum, default_value = "workers")]
    find: Goal,
    /// A key and the values to choose from, like timing.gpu=h100,h200; repeatable
    #[arg(long, value_name = "KEY=A,B,C")]
    vary: Vec<Axis>,
    /// The most workers to try, in each pool
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..=4096))]
    max_workers: u32,
    /// The answer must hold on this many seeds, from the scenario's own upwards
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=1000))]
    seeds: u32,
    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    share: ShareArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (goal, ScenarioArgs { scenario, set }) = (args.find, &args.scenario);
    let choices = Choices::new(args.vary, set)?;
    if choices.lacks_prices() {
        console::warn(["every GPU counts the same; give each its price, as in \
            --vary timing.gpu_price_per_hour=2.5,3.5"]);
    }
    let settings = goal.open(scenario, set, &choices)?;
    let question = Question::new(settings.setup.clone(), goal, choices, args.max_workers)
        .map_err(|invalid| settings.locate(&invalid))?;
    console::warn(unused_memory(&settings.setup).filter(|_| goal == Goal::Layout));
    let share = args.share.open(&settings.input_files())?;
    let workload = scenario_args::load(&settings)?.workload;
    question.check_workload(&workload).map_err(|invalid| settings.locate(&invalid))?;
    let effort = Arc::new(Effort::default());
    let search = Search::new(&settings, &workload, args.seeds, Arc::clone(&effort));
    let plan = console::watch_search(&effort, || question.answer(&search))?;
    if let Some(share) = share {
        write_page(share, &plan, goal, &search)?;
    }
    let trust = describe_trust(&search, &workload, &plan);
    if args.json {
        console::print_json(&json::to_json(&plan, goal, &trust))?;
    } else {
        console::print(text::to_text(&plan, goal, &trust).trim_end())?;
    }
    anyhow::ensure!(plan.answer.is_some(), "{}", text::headline(&plan, goal));
    Ok(())
}

fn describe_trust(search: &Search, workload: &Workload, plan: &Plan) -> String {
    let settings = plan.shown().map_or(search.base(), |candidate| &candidate.settings);
    let mut judgements = plan.answer.iter().chain(&plan.failing).flat_map(|it| &it.judgement);
    match judgements.any(|judgement| judgement.first().report.tally.extrapolated) {
        true => {
            settings.setup.trust(workload) + " Some passes lie outside the range that it measured."
        }
        false => settings.setup.trust(workload),
    }
}

fn write_page(share: Share, plan: &Plan, goal: Goal, search: &Search) -> anyhow::Result<()> {
    let lead = match goal {
        _ if plan.answer.is_none() => "No answer",
        Goal::Layout => "The cheapest deployment",
        Goal::Workers => "The fewest that meet the objective",
        Goal::Rate => "The most load that meets the objective",
    };
    let verdict = format!("{lead}: {}.", text::headline(plan, goal));
    let mut page = Page::new(&search.base().title(), &verdict, Some(plan.answer.is_some()));
    page.facts(&text::facts(plan, goal));
    if let Some(table) = text::runners_up(plan, goal) {
        page.table(&table);
    }
    if let Some(commands) = text::commands(plan, goal) {
        page.heading("Launch it").code(&commands);
    }
    let mut finished = Vec::new();
    for proposal in plan.answer.iter().chain(plan.failing.first()) {
        let name = text::describe(proposal, goal);
        finished.extend(
            proposal.candidate().map(|it| search.replay(it)).transpose()?.map(|it| (name, it)),
        );
    }
    let runs: Vec<_> = finished.iter().map(|(name, finished)| Run { name, finished }).collect();
    share.write(page.runs(&runs), &runs, &[search.base()])
}
