//! `kvscope render`.

use std::path::{Path, PathBuf};

use super::console;
use super::scenario_args::{ScenarioArgs, create_output, create_output_beside};
use crate::base::time::{Nanos, SECOND};
use crate::input::InputError;
use crate::live::real::{Replay, holds_scrapes};
use crate::live::{Options, Session, Speed, Subject};
use crate::scenario::View;
use crate::tui::{self, Appearance, Format, Shot};

const MOST_COLUMNS: u16 = 1000;
const MOST_ROWS: u16 = 500;

const EXAMPLES: &str = "\
Examples:
  kvscope render tiny --view schedule -o tiny.svg
  kvscope render burst --at 8s --size 80x24 -o burst.txt
  kvscope render rush-hour --at 20s --view requests --keys enter -o slowest.svg
  kvscope render tour -o tour.cast
  kvscope render scrapes.txt.gz --at 1:30 -o incident.svg";

/// Draw the dashboard into a file: text, SVG or an asciicast
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// A .txt, .svg or .cast file, or - for text on stdout
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The time of the frame, like 42.5, 1:30 or 2m [default: the end]; or where a cast begins
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Nanos>,
    /// cluster, worker, requests, router, report or schedule [default: as the scenario says]
    #[arg(long, value_name = "NAME", value_parser = view)]
    view: Option<View>,
    /// Columns and rows
    #[arg(long, default_value = "120x35", value_parser = size)]
    size: (u16, u16),
    /// Keys to press there, named as in the dashboard's help, like 'j j enter'
    #[arg(long, allow_hyphen_values = true)]
    keys: Option<String>,
    /// Simulated seconds for each real second. With it, an SVG plays the run too
    #[arg(long, value_name = "X")]
    speed: Option<Speed>,
    #[command(flatten)]
    appearance: Appearance,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Args { scenario, output, at, view, size: (columns, rows), keys, speed, appearance } = args;
    let format = Format::of(&output).or((output == *"-").then_some(Format::Text));
    let format = format.ok_or_else(|| {
        InputError::new(format!("{}: the name must end in .txt, .svg or .cast", output.display()))
    })?;
    if speed.is_some() && format == Format::Text {
        return Err(InputError::new("--speed is for a .cast or an .svg; text cannot move").into());
    }
    let shot = Shot { columns, rows, at, view, keys: keys.unwrap_or_default(), speed, appearance };
    if holds_scrapes(&scenario.scenario) {
        return render_scrapes(scenario, &output, &shot, format);
    }
    let settings = scenario.settings()?;
    let mut file = create_output(&output, &settings)?;
    let subject = Subject::load(&settings, &mut |_| {})?;
    console::warn(&subject.setup.warnings);
    let start = |options: &Options| Ok(Box::new(Session::new(subject, None, options)) as _);
    tui::render(start, &shot, format, &mut file)?;
    Ok(file.commit()?)
}

fn render_scrapes(
    args: ScenarioArgs,
    output: &Path,
    shot: &Shot,
    format: Format,
) -> anyhow::Result<()> {
    if !args.set.is_empty() {
        return Err(InputError::new("--set is for a scenario, and this file holds scrapes").into());
    }
    let inputs = [args.scenario];
    let mut file = create_output_beside(output, &inputs)?;
    let start =
        |options: &Options| Ok(Box::new(Replay::open(&inputs, SECOND)?.read(options)?) as _);
    tui::render(start, shot, format, &mut file)?;
    Ok(file.commit()?)
}

fn time(text: &str) -> Result<Nanos, String> {
    if text.starts_with('-') {
        return Err("a time cannot be negative".into());
    }
    tui::parse_time(text.trim(), 0)
}

fn view(name: &str) -> Result<View, String> {
    serde_json::from_value(name.trim().to_lowercase().into())
        .map_err(|error| error.to_string().replace("variant", "view"))
}

fn size(text: &str) -> Result<(u16, u16), String> {
    let side = |text: &str, most| text.trim().parse().ok().filter(|n| (1..=most).contains(n));
    let sides = text.split_once(['x', 'X', '×']);
    (sides.and_then(|(columns, rows)| side(columns, MOST_COLUMNS).zip(side(rows, MOST_ROWS))))
        .ok_or(format!("give columns and rows like 120x35, up to {MOST_COLUMNS}x{MOST_ROWS}"))
}
