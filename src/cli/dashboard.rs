//! `kvscope [SCENARIO]`: the dashboard.

use std::path::PathBuf;

use super::console;
use crate::base::text::{duration, sanitize};
use crate::export::comparison::Comparison;
use crate::export::summary::Summary;
use crate::input::{self, InputError, Settings};
use crate::launch::quoted;
use crate::live::{Command, Condition, Focus, Handle, Options, Side, Speed};
use crate::report::Report;
use crate::scenario::View;
use crate::tui::{self, Appearance, Recipe};

#[derive(clap::Args)]
pub struct Args {
    /// A YAML file, a built-in scenario (see `kvscope list`), a trace file, or - for stdin
    #[arg(default_value = crate::input::DEFAULT_SCENARIO, value_hint = clap::ValueHint::FilePath)]
    scenario: PathBuf,
    /// More files of the same trace
    #[arg(value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    more: Vec<PathBuf>,
    /// Change a key of the scenario, like cluster.workers=4; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    watch: WatchArgs,
}

/// The flags of every command that plays a scenario on screen.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct WatchArgs {
    /// Start paused
    #[arg(long)]
    paused: bool,
    /// Simulated seconds for each real second, from 0.01 up, or max
    #[arg(long, value_name = "X")]
    speed: Option<Speed>,
    /// Pause when this holds, like 'queue > 20' or 'worker 3 preempt'; repeatable
    #[arg(long = "break", value_name = "COND")]
    breakpoints: Vec<Condition>,
    /// Start again at the end, and never wait for a key
    #[arg(long = "loop")]
    looping: bool,
    /// The memory kept for rewinding [default: 256]
    #[arg(long, value_name = "MB", value_parser = clap::value_parser!(u32).range(1..))]
    history_mb: Option<u32>,
    #[command(flatten)]
    appearance: Appearance,
}

impl From<Appearance> for WatchArgs {
    fn from(appearance: Appearance) -> Self {
        Self { appearance, ..Self::default() }
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let recipe = Recipe::new(Settings::open_all(&args.scenario, &args.more, &args.set)?, args.set)?;
    if !tui::has_terminal() {
        let scenario = args.scenario.display();
        let advice = format!("for a report without one, use `kvscope run {scenario}`");
        return Err(InputError::new(format!("the dashboard needs a terminal; {advice}")).into());
    }
    watch(recipe, None, args.watch)
}

/// Plays one scenario, or two side by side, and leaves a summary in the terminal.
pub fn watch(first: Recipe, second: Option<Recipe>, args: WatchArgs) -> anyhow::Result<()> {
    let WatchArgs { paused, speed, breakpoints, looping, history_mb, appearance } = args;
    let history_budget = history_mb.map(|megabytes| (megabytes as usize).saturating_mul(1 << 20));
    let options =
        Options { paused, speed, breakpoints, looping, history_budget, ..Options::default() };
    let recipes = std::iter::once(&first).chain(&second);
    let inputs = recipes.flat_map(|recipe| recipe.settings.input_files()).collect();
    let handle = Handle::start(tui::source(first, second), options)?;
    tui::run(&handle, appearance, inputs)?;
    if tui::has_terminal() {
        print_summary(&handle)?;
    }
    Ok(())
}

pub fn print_summary(handle: &Handle) -> std::io::Result<()> {
    handle.send(Command::Pause);
    handle.send(Command::Focus(Focus { view: View::Compare, ..Focus::default() }));
    _ = handle.publish().blocking_recv();
    let snapshot = handle.snapshots().borrow().clone();
    console::warn(snapshot.side().iter().flat_map(|side| &side.setup.warnings));
    let report = |side: &Side| Some((side.name.clone(), Report::clone(side.report.as_ref()?)));
    let suffix = if snapshot.playback.finished { "" } else { " (so far)" };
    match &snapshot.sides.iter().filter_map(report).collect::<Vec<_>>()[..] {
        [a, b] => console::print(Comparison([a, b]))?,
        [(name, report)] => console::print(Summary { title: &format!("{name}{suffix}"), report })?,
        _ => {}
    }
    if let Some(time) = snapshot.compared_since {
        console::print(format_args!(
            "\nCounted from {}, where the two runs part.",
            duration(time)
        ))?;
    }
    snapshot.sides.iter().try_for_each(print_changes)
}

/// So that quitting loses nothing that was not saved.
fn print_changes(side: &Side) -> std::io::Result<()> {
    let first = side.setup.scenario.events.len();
    let event = |(index, edit)| format!("events.{index}={}", input::to_flow(edit));
    let changes = side.overrides.iter().cloned().chain((first..).zip(&side.edits).map(event));
    let flags: Vec<_> = changes.map(|it| format!("  --set {}", quoted(&it))).collect();
    if flags.is_empty() {
        return Ok(());
    }
    console::print(format_args!(
        "\nTo run \"{}\" again, add:\n{}",
        sanitize(&side.name),
        flags.join(" \\\n")
    ))
}
