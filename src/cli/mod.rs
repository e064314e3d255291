//! The command line: one file for each command, with its `Args` and its `run`.
//!
//! A command fails with an [`InputError`] for bad usage or input (exit status 2), and with any
//! other error for the rest (exit status 1).

mod advise;
mod calibrate;
mod check;
mod compare;
mod completions;
mod console;
mod dashboard;
mod explain;
mod help;
mod import;
mod list;
mod new;
mod plan;
mod render;
mod run;
mod scenario_args;
mod schema;
mod serve;
mod share;
mod simulate;
mod sweep;
mod watch;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::scenario_args::ScenarioArgs;
use crate::base::text::nearest;
use crate::input::{Builtin, InputError};

const EXAMPLES: &str = "\
Examples:
  kvscope                             watch the default scenario
  kvscope preemption-storm --paused   step through a built-in one
  kvscope trace.jsonl                 replay a trace on 8 workers
  kvscope new mine.yaml               start a scenario of your own
  kvscope run mine.yaml --set cluster.workers=4 --json";

/// A terminal dashboard and debugger for LLM serving schedulers. With no command, the dashboard.
#[derive(Parser)]
#[command(name = "kvscope", version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    dashboard: dashboard::Args,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Check(check::Args),
    List(list::Args),
    New(new::Args),
    Explain(explain::Args),
    Render(render::Args),
    Compare(compare::Args),
    Sweep(sweep::Args),
    Advise(advise::Args),
    Plan(plan::Args),
    Calibrate(calibrate::Args),
    Import(import::Args),
    Watch(watch::Args),
    Serve(serve::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

impl Cli {
    fn run(self) -> anyhow::Result<()> {
        let Some(command) = self.command else { return dashboard::run(self.dashboard) };
        match command {
            Command::Run(args) => run::run(args),
            Command::Check(args) => check::run(args),
            Command::List(args) => list::run(args),
            Command::New(args) => new::run(args),
            Command::Explain(args) => explain::run(args),
            Command::Render(args) => render::run(args),
            Command::Compare(args) => compare::run(args),
            Command::Sweep(args) => sweep::run(args),
            Command::Advise(args) => advise::run(args),
            Command::Plan(args) => plan::run(args),
            Command::Calibrate(args) => calibrate::run(args),
            Command::Import(args) => import::run(args),
            Command::Watch(args) => watch::run(args),
            Command::Serve(args) => serve::run(args),
            Command::Schema(args) => schema::run(args),
            Command::Completions(args) => completions::run(args),
        }
    }
}

/// Runs the `kvscope` command with the arguments of this process.
pub fn main() -> ExitCode {
    match check_spelling().and_then(|()| parse().run()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            console::note(format_args!("error: {error:#}"));
            ExitCode::from(match error.downcast_ref() {
                Some(simulate::Interrupted(signal)) => 128 + signal,
                None if error.is::<InputError>() => 2,
                None => 1,
            })
        }
    }
}

fn parse() -> Cli {
    let matches = help::grouped_by_job(Cli::command()).get_matches();
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

/// A mistyped command would otherwise be taken for the name of a scenario.
fn check_spelling() -> anyhow::Result<()> {
    let first = std::env::args_os().nth(1).and_then(|word| word.into_string().ok());
    let is_unknown_word = |word: &String| {
        word.bytes().all(|byte| byte.is_ascii_alphabetic())
            && Builtin::named(word).is_none()
            && !std::path::Path::new(word).exists()
    };
    let Some(word) = first.filter(is_unknown_word) else { return Ok(()) };
    let cli = Cli::command();
    match nearest(&word, cli.get_subcommands().map(clap::Command::get_name)) {
        Some(likely) if likely != word => {
            let message =
                format!("`{word}` is not a command or a scenario; did you mean `{likely}`?");
            Err(InputError::new(message).into())
        }
        _ => Ok(()),
    }
}

/// The reader has seen enough, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
