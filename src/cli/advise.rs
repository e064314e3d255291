//! `kvscope advise`.

use std::sync::Arc;

use super::share::{Share, ShareArgs};
use super::{ScenarioArgs, console, scenario_args};
use crate::export::html::{Page, Run};
use crate::input::Settings;
use crate::sizing::advise::{Advice, advise};
use crate::sizing::search::{Effort, Search, Unjudged};
use crate::workload::Workload;

const EXAMPLES: &str = "\
Examples:
  kvscope advise preemption-storm
  kvscope advise mine.yaml --set slo.ttft_ms=2000 --html advice.html";

/// Say why the slo is missed, and give fixes that were simulated
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Print the advice as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    share: ShareArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let settings = args.scenario.settings()?;
    let share = args.share.open(&settings.input_files())?;
    let workload = scenario_args::load(&settings)?.workload;
    let effort = Arc::<Effort>::default();
    let advice =
        console::watch_search(&effort, || advise(&settings, &workload, Arc::clone(&effort)));
    let advice = advice.map_err(|error| match error {
        Unjudged::Invalid(error) => anyhow::Error::from(error),
        error => error.into(),
    })?;
    if let Some(share) = share {
        write_page(share, &advice, &settings.with(&advice.assumed)?, &workload)?;
    }
    match args.json {
        true => Ok(console::print_json(&advice.to_json())?),
        false => Ok(console::print(advice.to_text().trim_end())?),
    }
}

fn write_page(
    share: Share,
    advice: &Advice,
    settings: &Settings,
    workload: &Arc<Workload>,
) -> anyhow::Result<()> {
    let mut page =
        Page::new(&settings.title(), &advice.headline(), Some(advice.diagnosis.is_none()));
    page.facts(&advice.findings());
    for (number, fix) in (1..).zip(&advice.fixes) {
        page.heading(&format!("{}: {}", fix.label(number), fix.title)).facts(&advice.details(fix));
    }
    for note in &advice.notes {
        page.paragraph(note);
    }
    let search = Search::new(settings, workload, 1, Arc::default());
    let first_fix = advice.fixes.first().map(|fix| ("with the first fix", &fix.set[..]));
    let mut finished = Vec::new();
    for (name, set) in [("as it is", &[][..])].into_iter().chain(first_fix) {
        finished.push((name, search.replay(&search.candidate(set)?)?));
    }
    let runs: Vec<_> = finished.iter().map(|(name, finished)| Run { name, finished }).collect();
    share.write(page.runs(&runs), &runs, &[settings])
}
