//! `kvscope run`.

use std::path::{Path, PathBuf};

use anyhow::bail;

use super::share::{self, ShareArgs};
use super::simulate::{self, Exports, Interrupt};
use super::{ScenarioArgs, console, scenario_args};
use crate::base::text::{count, truncate};
use crate::base::time::{Duration, MILLISECOND};
use crate::event::{Outcome, RequestRecord};
use crate::export::atomic::{AtomicFile, same_file};
use crate::export::html::{Page, Run};
use crate::export::passes::PassLog;
use crate::export::perfetto::Perfetto;
use crate::export::requests::{self, Format};
use crate::export::series::Series;
use crate::export::summary::{self, Summary};
use crate::input::{InputError, Settings};
use crate::report::{Finished, Report};
use crate::scenario::Invalid;

const EXAMPLES: &str = "\
A FILE of - is stdout, which then carries nothing else.

Examples:
  kvscope run steady
  kvscope run trace.jsonl.gz --set cluster.workers=16 --json
  kvscope run mine.yaml --requests requests.csv --perfetto trace.json
  kvscope run mine.yaml --set slo.ttft_ms=2000 --require-slo";

/// Run a scenario at full speed and print its report
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// More files of the same trace
    #[arg(value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    more: Vec<PathBuf>,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
    /// Write a row for each request: CSV if FILE ends in .csv, or else JSON Lines
    #[arg(long, value_name = "FILE")]
    requests: Option<PathBuf>,
    /// Write every scheduling decision, as JSON Lines
    #[arg(long, value_name = "FILE")]
    passes: Option<PathBuf>,
    /// Write a trace that ui.perfetto.dev opens
    #[arg(long, value_name = "FILE")]
    perfetto: Option<PathBuf>,
    /// Write each worker's queue, KV use and work over time, as CSV
    #[arg(long, value_name = "FILE")]
    series: Option<PathBuf>,
    /// The simulated time between two rows of a worker in --series
    #[arg(long, value_name = "DURATION", default_value = "1s", requires = "series", value_parser = interval)]
    interval: Duration,
    #[command(flatten)]
    share: ShareArgs,
    /// Exit with status 1 if the scenario's slo is missed
    #[arg(long)]
    require_slo: bool,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval: Duration = text.parse()?;
    if interval.0 < MILLISECOND { Err("it must be at least 1ms".into()) } else { Ok(interval) }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let settings = Settings::open_all(&args.scenario.scenario, &args.more, &args.scenario.set)?;
    args.check(&settings)?;
    let mut simulation = simulate::start(&settings)?;

    let interrupt = Interrupt::catch()?;
    let mut files: [Option<AtomicFile>; 4] = Default::default();
    for (file, path) in files.iter_mut().zip(args.outputs()) {
        *file = path.map(|path| scenario_args::create_output(path, &settings)).transpose()?;
    }
    let share = args.share.open(&settings.input_files())?;
    let [rows, passes, perfetto, series] = &mut files;
    let exports = Exports {
        passes: passes.as_mut().map(|file| PassLog::new(file, &simulation)),
        perfetto: perfetto.as_mut().map(Perfetto::new),
        series: series.as_mut().map(|file| Series::new(file, args.interval.0)),
    };
    let recorder = simulate::run(&mut simulation, exports, &interrupt)?;
    if let (Some(file), Some(path)) = (rows, &args.requests) {
        requests::write(requests::rows(recorder.records(), &simulation), Format::of(path), file)?;
    }
    interrupt.check()?;
    files.into_iter().flatten().try_for_each(AtomicFile::commit)?;

    let finished = Finished::new(&simulation, recorder);
    let report = &finished.report;
    console::warn(losses(finished.recorder.records()));
    if let Some(share) = share {
        let runs = [Run { name: "", finished: &finished }];
        let mut page =
            Page::new(&settings.title(), &share::verdict(report), report.meets_objective());
        page.facts(&summary::findings(report)).runs(&runs).heading("Figures").figures(&runs[0]);
        share.write(&mut page, &runs, &[&settings])?;
    }
    let printed = args.print(&settings, report);
    // A closed pipe must not open the gate.
    if args.require_slo {
        gate(report)?;
    }
    Ok(printed?)
}

fn gate(report: &Report) -> anyhow::Result<()> {
    let missed = report.verdicts.iter().filter(|verdict| !verdict.met).map(summary::verdict);
    match report.meets_objective() {
        Some(true) => Ok(()),
        Some(false) => bail!("objective {}", missed.collect::<Vec<_>>().join("; ")),
        None => bail!("no request falls under the objective; see `warmup` and `slo.classes`"),
    }
}

impl Args {
    fn outputs(&self) -> [Option<&Path>; 4] {
        [&self.requests, &self.passes, &self.perfetto, &self.series].map(Option::as_deref)
    }

    fn exports_to_stdout(&self) -> bool {
        self.outputs().contains(&Some(Path::new("-")))
    }

    fn check(&self, settings: &Settings) -> Result<(), InputError> {
        if self.require_slo && settings.scenario.slo.is_none() {
            let message = "--require-slo needs an objective, like `slo: {ttft_ms: 2000}`";
            return Err(settings.locate(&Invalid::new("slo", message)));
        }
        if self.json && self.exports_to_stdout() {
            return Err(InputError::new("--json needs stdout for the report; export to a file"));
        }
        let paths: Vec<_> =
            self.outputs().into_iter().flatten().chain(self.share.html.as_deref()).collect();
        for (index, path) in paths.iter().enumerate() {
            if *path != "/dev/null" && paths[..index].iter().any(|other| same_file(other, path)) {
                return Err(InputError::new(format!(
                    "{} is named for two outputs",
                    path.display()
                )));
            }
        }
        Ok(())
    }

    fn print(&self, settings: &Settings, report: &Report) -> std::io::Result<()> {
        if self.json {
            console::print_json(&report.to_json())
        } else if self.exports_to_stdout() {
            Ok(())
        } else {
            console::print(Summary { title: &settings.title(), report })
        }
    }
}

/// How many requests were rejected, and how many failed, with the reason for the first of each.
fn losses(records: &[RequestRecord]) -> impl Iterator<Item = String> {
    let kinds: [fn(&Outcome) -> bool; 2] = [
        |outcome| matches!(outcome, Outcome::Rejected(_)),
        |outcome| matches!(outcome, Outcome::Failed(_)),
    ];
    kinds.into_iter().filter_map(|is_kind| {
        let mut lost = records.iter().filter(|record| is_kind(&record.outcome));
        let first = lost.next()?;
        let (number, status) = (count(1 + lost.count() as u64), first.outcome.status());
        Some(format!(
            "{number} {status}, first {}: {}",
            truncate(&first.label(), 40),
            first.outcome.reason()?
        ))
    })
}
