//! `kvscope import`.

use std::path::{Path, PathBuf};

use super::console;
use crate::export::atomic::{AtomicFile, Existing, same_file};
use crate::export::table::wrap;
use crate::import::{Likeness, Sources, Topic, Twin};
use crate::input::InputError;
use crate::launch::{quoted, set_arguments};

const EXAMPLES: &str = "\
Examples:
  kvscope import deployment.yaml -o twin.yaml --set timing.gpu=h200
  kvscope import start.sh server.log scrapes.txt.gz bench.json -o twin.yaml
  kvscope import server.log http://localhost:8000/metrics -o twin.yaml

Files are read, never run. A bearer token for a URL is read from KVSCOPE_TOKEN.";

/// Make a scenario from a real server's command, log and metrics
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// In any order: a command or script; Docker, Compose, Kubernetes or Helm; a start-up log;
    /// scrapes or the URL of /metrics; benchmark results; a model's config.json
    #[arg(value_name = "SOURCE", required = true, value_hint = clap::ValueHint::AnyPath)]
    sources: Vec<String>,
    /// The scenario to write. A benchmark's requests go beside it, in NAME.requests.csv
    #[arg(short, long, value_name = "SCENARIO")]
    output: PathBuf,
    /// Give a key of the scenario, over whatever the sources say; repeatable
    #[arg(long = "set", value_name = "KEY=VALUE")]
    set: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    use std::io::Write;
    let output = &args.output;
    let requests_path = output.with_extension("requests.csv");
    let is_source = |path: &Path| args.sources.iter().any(|it| same_file(Path::new(it), path));
    if output == "-" || is_source(output) || is_source(&requests_path) {
        return Err(
            InputError::new("-o needs the name of a file that is not one of the sources").into()
        );
    }
    let mut file = AtomicFile::create(output, Existing::Replace).map_err(InputError::new)?;
    let spinner = console::spinner("importing");
    let requests_name = requests_path.file_name().unwrap_or_default().to_string_lossy();
    let twin = Twin::new(Sources::read(&args.sources)?, &args.set, &requests_name)?;
    drop(spinner);

    let mut written = output.display().to_string();
    if let Some(csv) = &twin.requests {
        crate::export::atomic::write(&requests_path, csv.as_bytes(), Existing::Replace)?;
        written += &format!(" and {}", requests_path.display());
    }
    file.write_all(twin.to_yaml(output.parent().unwrap_or(Path::new(""))).as_bytes())?;
    file.commit()?;
    let next = format!("kvscope advise {}", quoted(&output.to_string_lossy()));
    let verdict = twin.likeness.as_ref().map_or(UNCHECKED.into(), verdict);
    Ok(console::print(format_args!("Wrote {written}. Next: {next}\n\n{}{verdict}", notes(&twin)))?)
}

const UNCHECKED: &str = "Nothing was measured, so the twin is unchecked.";

fn notes(twin: &Twin) -> String {
    let mut text = String::new();
    for topic in Topic::ALL.into_iter().filter(|&topic| twin.notes.about(topic).next().is_some()) {
        text += &format!("{}:\n", topic.title());
        for note in twin.notes.about(topic) {
            text += &format!("  - {}\n", wrap(&note.text, 76).join("\n    "));
            text.extend(
                note.setting
                    .iter()
                    .map(|it| format!("      {}\n", set_arguments(std::slice::from_ref(it)))),
            );
        }
        if topic == Topic::Assumed {
            text += "  To settle one, import again with its --set.\n";
        }
        text.push('\n');
    }
    text
}

fn verdict(likeness: &Likeness) -> String {
    let sentence = match &likeness.misses[..] {
        [] => "The twin is close to what was measured. It was fitted to these figures, so a load far from this one is less sure.".into(),
        misses => format!(
            "The twin is poor: {}. Do not size from it. Settle what was assumed, and add a start-up log or a benchmark.",
            misses.join(", and ")
        ),
    };
    format!("{}\n{}", likeness.table, wrap(&sentence, 80).join("\n"))
        .trim_start_matches('\n')
        .into()
}
