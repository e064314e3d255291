//! `kvscope sweep`.

mod page;

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::num::NonZero;
use std::path::PathBuf;

use super::share::ShareArgs;
use super::{console, dashboard};
use crate::base::text::plural;
use crate::input::InputError;
use crate::sizing::sweep::journal::{self, Journal, Runs};
use crate::sizing::sweep::{Axis, Chart, Grid, Shard, Summary, Sweep};
use crate::tui::{self, Appearance, Picker, Recipe};

const EXAMPLES: &str = "\
Examples:
  kvscope sweep mine.yaml --vary cluster.workers=2..8 --vary router.kind=kv,random --seeds 5
  kvscope sweep mine.yaml --vary engine.max_num_seqs=64,256 --shard 1/2 --resume part1.jsonl
  kvscope sweep --merge part1.jsonl part2.jsonl --csv";

/// Run a grid of settings, and compare cost with latency
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A YAML file, a built-in scenario (see `kvscope list`), a trace file, or - for stdin
    #[arg(required_unless_present = "merge", value_hint = clap::ValueHint::FilePath)]
    scenario: Option<PathBuf>,
    /// Change a key of the scenario, like cluster.workers=4; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// A key and its values, like router.kind=kv,random or cluster.workers=2..8; repeatable
    #[arg(long, value_name = "KEY=A,B,C")]
    vary: Vec<Axis>,
    /// Run each point with this many seeds, from the scenario's own upwards
    #[arg(long, value_name = "N", default_value = "1")]
    seeds: NonZero<usize>,
    /// Runs at a time [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Save each run to this file as it ends, and skip those already there
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// Do one of N parts, for --merge; the runs go to stdout, or to the --resume file
    #[arg(long, value_name = "I/N", conflicts_with_all = ["output", "html"])]
    shard: Option<Shard>,
    /// Show the result of finished shards, instead of running
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[arg(conflicts_with_all = ["scenario", "set", "vary", "seeds", "jobs", "resume", "shard"])]
    merge: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    share: ShareArgs,
    #[command(flatten)]
    appearance: Appearance,
}

#[derive(clap::Args)]
#[group(id = "output")]
struct Output {
    /// Print every figure as JSON
    #[arg(long, conflicts_with_all = ["csv", "show"])]
    json: bool,
    /// Print every figure as CSV
    #[arg(long, conflicts_with = "show")]
    csv: bool,
    /// Print the table and the chart, even in a terminal, with no point to pick
    #[arg(long)]
    plain: bool,
    /// The report's key for latency
    #[arg(long, value_name = "KEY", default_value = "p99_ttft_ms")]
    latency: String,
    /// The report's key for cost [default: cost_per_million_tokens, or gpu_hours with no price]
    #[arg(long, value_name = "KEY")]
    cost: Option<String>,
    /// More of the report's keys for the table
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    #[arg(default_value = "mean_itl_ms,output_throughput_tok_s")]
    show: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Some(scenario) = &args.scenario else {
        let (grid, runs) = journal::merge(&args.merge)?;
        let share = args.share.open(&args.merge)?;
        let summary = args.output.print(grid, &runs)?;
        return share.map_or(Ok(()), |it| page::write(it, &summary, &args.output.show, None));
    };
    let grid = Grid { axes: args.vary.clone(), seeds: args.seeds.get() };
    let sweep = Sweep::open(scenario, &args.set, grid)?;
    let inputs = sweep.input_files().chain(args.resume.clone());
    let share = args.share.open(&inputs.collect::<Vec<_>>())?;
    let runs = execute(&sweep, &args)?;
    if args.shard.is_some() {
        return Ok(());
    }
    let summary = args.output.print(sweep.grid.clone(), &runs)?;
    if let Some(share) = share {
        return page::write(share, &summary, &args.output.show, Some(&sweep));
    }
    let Output { json, csv, plain, .. } = args.output;
    if !(json || csv || plain) && tui::has_terminal() && std::io::stdin().is_terminal() {
        let table = summary.to_table(&args.output.show).to_string();
        let mut picker = Picker::new(&summary, &table, args.appearance)?;
        while let Some(point) = picker.pick()? {
            let overrides = [args.set.clone(), sweep.grid.overrides(point)].concat();
            let recipe = Recipe::new(sweep.settings(point)?.clone(), overrides)?;
            dashboard::watch(recipe, None, args.appearance.into())?;
        }
    }
    Ok(())
}

/// Does the runs of this shard that are not done yet. Returns all that are known.
fn execute(sweep: &Sweep, args: &Args) -> anyhow::Result<Runs> {
    let (mut journal, mut runs) = (None, Runs::new());
    let streams = args.shard.is_some() && args.resume.is_none();
    if let Some(path) = &args.resume {
        let (opened, done) = Journal::open(path, &sweep.header()?)?;
        if !done.is_empty() {
            console::note(format_args!("resuming after {}", plural(done.len() as u64, "run")));
        }
        (journal, runs) = (Some(opened), done);
    } else if streams {
        console::print_json_line(&sweep.header()?)?;
    }
    let shard = args.shard.unwrap_or(Shard::WHOLE);
    let is_pending = |run: &usize| shard.holds(*run) && !runs.contains_key(run);
    let pending: Vec<usize> = (0..sweep.grid.runs()).filter(is_pending).collect();
    let threads = args.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZero::get);

    let bar = console::progress_bar("sweeping", pending.len() as u64);
    bar.tick();
    let mut warned = BTreeSet::new();
    sweep.run(&pending, threads, |run, warnings| {
        let fresh = warnings.into_iter().filter(|warning| warned.insert(warning.clone()));
        bar.suspend(|| console::warn(fresh));
        if let Some(journal) = &mut journal {
            journal.append(&run)?;
        } else if streams {
            bar.suspend(|| console::print_json_line(&run))?;
        }
        args.output.check_keys(&run)?;
        runs.insert(run.run, run);
        bar.inc(1);
        bar.set_message(format!("{} of {}", bar.position(), plural(pending.len() as u64, "run")));
        Ok(())
    })?;
    Ok(runs)
}

impl Output {
    /// So that a misspelt key stops the sweep at its first run, not after its last.
    fn check_keys(&self, run: &journal::Entry) -> Result<(), InputError> {
        let mut keys = self.show.iter().chain(&self.cost).chain([&self.latency]);
        keys.try_for_each(|key| run.check_metric(key)).map_err(InputError::new)
    }

    fn print(&self, grid: Grid, runs: &Runs) -> anyhow::Result<Summary> {
        runs.values().try_for_each(|run| self.check_keys(run))?;
        let summary = Summary::new(grid, runs, self.cost.as_deref(), &self.latency);
        for (index, point) in summary.points.iter().enumerate() {
            console::warn(point.error.iter().map(|why| format!("point {}: {why}", index + 1)));
        }
        anyhow::ensure!(runs.values().any(|run| run.error.is_none()), "no point could be run");
        if runs.values().any(|run| run.extrapolated) {
            console::warn(["some passes lie outside the range that the timing table measured"]);
        }
        if self.json {
            console::print_json(&summary.to_json())?;
        } else if self.csv {
            console::print(summary.to_csv()?.trim_end())?;
        } else {
            let (table, chart) = (summary.to_table(&self.show), Chart::new(&summary, 60, 12));
            console::print(format_args!("{table}\n{chart}"))?;
        }
        Ok(summary)
    }
}
