//! `kvscope watch`.

use std::path::PathBuf;
use std::time;

use anyhow::Context;

use super::console;
use super::dashboard::print_summary;
use crate::base::text::{count, plural};
use crate::base::time::{Duration, MILLISECOND, SECOND};
use crate::input::InputError;
use crate::live::real::{Heard, Poller, Replay, Watcher, refusal};
use crate::live::{Condition, Handle, Options, Speed};
use crate::scrape::{Endpoint, MOST_SOURCES, Recorder, is_url};
use crate::tui::{self, Appearance, Signals};

/// A busy server can take seconds to answer.
const TIMEOUT: time::Duration = time::Duration::from_secs(5);

const EXAMPLES: &str = "\
Examples:
  kvscope watch http://localhost:8000/metrics
  kvscope watch http://gpu{1..8}:8000 --record scrapes.txt.gz --break 'kv > 95%'
  kvscope watch scrapes.txt.gz --speed 8

A bearer token is read from KVSCOPE_TOKEN, and further authorities from SSL_CERT_FILE.";

/// Show real vLLM or SGLang servers on the dashboard
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// URLs of /metrics, or else files of scrapes to replay
    #[arg(value_name = "SOURCE", required = true, value_hint = clap::ValueHint::AnyPath)]
    sources: Vec<String>,
    /// Keep the scrapes in this new file, compressed if it ends in .gz. It needs no terminal
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// The time between scrapes, or between those of a file that has no times
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = interval)]
    interval: Duration,
    /// Start paused
    #[arg(long)]
    paused: bool,
    /// Seconds replayed for each real second, from 0.01 up, or max
    #[arg(long, value_name = "X")]
    speed: Option<Speed>,
    /// Pause when this holds, like 'queue > 20' or 'worker 3 preempt'; repeatable
    #[arg(long = "break", value_name = "COND", value_parser = condition)]
    breakpoints: Vec<Condition>,
    /// The memory kept for rewinding [default: 64]
    #[arg(long, value_name = "MB", value_parser = clap::value_parser!(u32).range(1..))]
    history_mb: Option<u32>,
    #[command(flatten)]
    appearance: Appearance,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval: Duration = text.parse()?;
    let is_sane = (100 * MILLISECOND..=3600 * SECOND).contains(&interval.0);
    is_sane.then_some(interval).ok_or("it must be from 100ms to 1h".into())
}

fn condition(text: &str) -> Result<Condition, String> {
    let condition = text.parse()?;
    refusal(&condition).map_or(Ok(condition), Err)
}

pub fn run(args: Args) -> anyhow::Result<()> {
    if args.sources.len() > MOST_SOURCES {
        let most = count(MOST_SOURCES as u64);
        return Err(InputError::new(format!("there are over {most} sources, the limit")).into());
    }
    match args.sources.iter().filter(|source| is_url(source)).count() {
        0 => args.replay(),
        urls if urls == args.sources.len() => args.watch(),
        _ => Err(InputError::new(
            "give either URLs, each with its http:// or https://, or files of scrapes",
        )
        .into()),
    }
}

impl Args {
    fn options(&self) -> Options {
        Options {
            paused: self.paused,
            speed: self.speed,
            breakpoints: self.breakpoints.clone(),
            history_budget: self.history_mb.map(|it| (it as usize).saturating_mul(1 << 20)),
            ..Options::default()
        }
    }

    fn replay(self) -> anyhow::Result<()> {
        let paths: Vec<PathBuf> = self.sources.iter().map(Into::into).collect();
        let is_address = |path: &PathBuf| !path.exists() && path.to_string_lossy().contains(':');
        if paths.iter().any(is_address) {
            // It is not repeated, since it may hold a password.
            return Err(
                InputError::new("no such file; a URL starts with http:// or https://").into()
            );
        }
        if self.record.is_some() {
            return Err(InputError::new("--record is for URLs; a file is recorded already").into());
        }
        let spinner = console::spinner("reading");
        let watcher = Replay::open(&paths, self.interval.0)?.read(&self.options())?;
        drop(spinner);
        if !tui::has_terminal() {
            let advice = "`kvscope render FILE -o -` draws it without one";
            return Err(InputError::new(format!("the dashboard needs a terminal; {advice}")).into());
        }
        self.show(&Handle::real(watcher)?.0, paths)
    }

    fn watch(self) -> anyhow::Result<()> {
        let endpoints = self.endpoints()?;
        if !tui::has_terminal() && self.record.is_none() {
            let advice = "without one, --record FILE keeps the scrapes";
            return Err(InputError::new(format!("the dashboard needs a terminal; {advice}")).into());
        }
        let names: Vec<_> = endpoints.iter().map(|endpoint| endpoint.name.clone()).collect();
        // Each server keeps a connection open.
        _ = rlimit::increase_nofile_limit(4 * MOST_SOURCES as u64);
        let poller =
            Poller::new(time::Duration::from_nanos(self.interval.0), self.recorder(&names)?);
        if tui::has_terminal() {
            let watcher = Watcher::live(&names, poller.origin(), self.interval.0, &self.options());
            let (handle, tell) = Handle::real(watcher)?;
            poller.start(endpoints, tell)?;
            self.show(&handle, self.record.iter().cloned().collect())?;
        } else {
            record_until_signal(&poller, endpoints, &names)?;
        }
        let Some(path) = self.record.as_ref().map(|path| path.display()) else { return Ok(()) };
        poller.stop().with_context(|| format!("cannot write {path}"))?;
        console::note(format_args!(
            "The scrapes are in {path}; `kvscope watch` replays that file."
        ));
        Ok(())
    }

    fn endpoints(&self) -> Result<Vec<Endpoint>, InputError> {
        let mut endpoints: Vec<Endpoint> = Vec::new();
        for url in &self.sources {
            let endpoint = Endpoint::new(url, TIMEOUT).map_err(InputError::new)?;
            if endpoints.iter().any(|earlier| earlier.name == endpoint.name) {
                return Err(InputError::new(format!("{} is given twice", endpoint.name)));
            }
            endpoints.push(endpoint);
        }
        Ok(endpoints)
    }

    fn recorder(&self, names: &[String]) -> Result<Option<Recorder>, InputError> {
        let Some(path) = &self.record else { return Ok(None) };
        if path == "-" {
            return Err(InputError::new("--record needs the name of a file"));
        }
        let recorder = Recorder::create(path, names.iter().map(String::as_str));
        let refuse =
            |error| format!("--record {}: {}", path.display(), crate::input::describe(&error));
        recorder.map(Some).map_err(|error| InputError::new(refuse(error)))
    }

    fn show(&self, handle: &Handle, inputs: Vec<PathBuf>) -> anyhow::Result<()> {
        tui::run(handle, self.appearance, inputs)?;
        if tui::has_terminal() {
            print_summary(handle)?;
        }
        Ok(())
    }
}

/// Or until the file cannot be written. It says when a server is lost, and when it is back.
fn record_until_signal(
    poller: &Poller,
    endpoints: Vec<Endpoint>,
    names: &[String],
) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let mut signals = Signals::listen(false)?;
        let (sender, mut inbox) = tokio::sync::mpsc::unbounded_channel();
        poller.start(endpoints, move |heard| _ = sender.send(heard))?;
        console::note(format_args!(
            "recording {}; ctrl-c ends it",
            plural(names.len() as u64, "server")
        ));
        let mut failures = vec![None; names.len()];
        loop {
            let heard = tokio::select! {
                _ = signals.next() => None,
                heard = inbox.recv() => heard,
            };
            let (server, failure) = match heard {
                Some(Heard::Scrape { server, reading, .. }) => (server, reading.err()),
                Some(Heard::Time(_)) => continue,
                Some(Heard::RecordingFailed(_)) | None => return Ok(()),
            };
            match &failure {
                _ if failure == failures[server] => {}
                Some(why) => console::warn([format_args!("{}: {why}", names[server])]),
                None => console::note(format_args!("{} has data again", names[server])),
            }
            failures[server] = failure;
        }
    })
}
