//! `kvscope serve`.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;
use std::{io, time};

use tokio::runtime::{Builder, Runtime};

use super::{ScenarioArgs, console};
use crate::base::time::{Duration, SECOND};
use crate::cluster::Setup;
use crate::export::atomic::{AtomicFile, Existing, same_file};
use crate::export::summary::Summary;
use crate::input::{InputError, Settings};
use crate::serve::{self, Config, Server, Tokenizer};
use crate::tui::{self, Appearance, Signals};

const EXAMPLES: &str = "\
Examples:
  kvscope serve steady
  kvscope serve mine.yaml --headless --port 0 --record traffic.yaml
  kvscope serve mine.yaml --worker-ports 8100 --kv-events 5557";

/// Serve an OpenAI-compatible API from the simulated cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// The port; 0 takes any that is free
    #[arg(long, value_name = "N", default_value_t = 8000)]
    port: u16,
    /// The address to listen on. There is no authentication
    #[arg(long, value_name = "IP", default_value_t = Ipv4Addr::LOCALHOST.into())]
    host: IpAddr,
    /// Run without the dashboard, as it does without a terminal
    #[arg(long)]
    headless: bool,
    /// The name that clients ask for [default: the scenario's model, or kvscope]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Count tokens with this tokenizer.json, and not by the built-in rule
    #[arg(long, value_name = "FILE")]
    tokenizer: Option<PathBuf>,
    /// The length of a chat reply that has neither max_tokens nor ignore_eos
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = clap::value_parser!(u32).range(1..))]
    reply_tokens: u32,
    /// Also serve each worker by itself, past the router, on ports from this one up
    #[arg(long, value_name = "FIRST")]
    worker_ports: Option<u16>,
    /// Publish each worker's KV events over ZeroMQ, on ports from this one up
    #[arg(long, value_name = "FIRST")]
    kv_events: Option<u16>,
    /// The topic of KV events; {worker} and {port} stand for the worker's number and HTTP port
    #[arg(long, value_name = "TEXT", requires = "kv_events")]
    kv_topic: Option<String>,
    /// Replay recent KV events to subscribers that missed them, on ports from this one up
    #[arg(long, value_name = "FIRST", requires = "kv_events")]
    kv_replay: Option<u16>,
    /// Record the traffic as this scenario, and a .jsonl trace beside it
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Write every scheduling decision, as JSON Lines
    #[arg(long, value_name = "FILE")]
    passes: Option<PathBuf>,
    /// How far back the dashboard can look, and how long an unused prefix is remembered
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = retention)]
    retention: Duration,
    /// How long requests in flight get to finish, on stopping
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    drain: Duration,
    /// Print the final report as one JSON object; the addresses then go to stderr
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    appearance: Appearance,
}

fn retention(text: &str) -> Result<Duration, String> {
    let retention: Duration = text.parse()?;
    if retention.0 < SECOND { Err("it must be at least 1s".into()) } else { Ok(retention) }
}

/// Each thread brings an arena of memory, and a few can write all that one pacer makes.
fn runtime() -> io::Result<Runtime> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
    Builder::new_multi_thread().worker_threads(threads).enable_all().build()
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let settings = args.scenario.settings()?;
    let config = args.config(&settings)?;
    let runtime = runtime()?;
    let _context = runtime.enter();
    let signals = Signals::listen(false)?;
    let mut server = runtime.block_on(Server::start(config, args.tokenizer()?))?;
    server.sockets.iter().try_for_each(|line| args.say(line))?;

    let (shown, mut signals) = match server.dashboard.take() {
        None => (Ok(()), runtime.block_on(args.attend(&mut server, signals))),
        Some(dashboard) => {
            let (appearance, inputs) = (args.appearance, settings.input_files());
            let showing = runtime.spawn_blocking(move || tui::run(&dashboard, appearance, inputs));
            let shown = runtime.block_on(attend_quietly(&mut server, showing));
            // The signal that closed the dashboard must not also cut the drain short.
            (shown, Signals::listen(false)?)
        }
    };
    console::note("stopping: requests in flight may finish; ctrl-c aborts them");
    let patience = time::Duration::from_nanos(args.drain.0);
    let (report, served) =
        runtime.block_on(server.stop(tokio::time::timeout(patience, signals.next())))?;
    if args.json {
        console::print_json(&report.to_json())?;
    } else {
        console::print(Summary { title: &settings.title(), report: &report })?;
    }
    shown.and(served)
}

/// While the dashboard has the screen, failures of ports and files wait to be told.
async fn attend_quietly(
    server: &mut Server,
    mut showing: tokio::task::JoinHandle<anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let mut failures = Vec::new();
    let shown = tokio::select! {
        shown = &mut showing => shown,
        () = server.attend(|opened| failures.extend(opened.err())) => showing.await,
    };
    console::warn(failures);
    shown?
}

impl Args {
    fn config(&self, settings: &Settings) -> anyhow::Result<Config> {
        let locate = |invalid| settings.locate(&invalid);
        let setup = Setup::new(&serve::without_traffic(&settings.scenario)).map_err(locate)?;
        console::warn(&settings.warnings);
        if !settings.scenario.workload.is_empty() {
            console::note("note: the scenario's workload is not run; clients make the traffic");
        }
        let model = crate::timing::deployment(&setup.scenario.timing).ok().flatten();
        let model = model.map_or("kvscope".into(), |deployment| deployment.model_name.to_owned());
        Ok(Config {
            title: settings.title(),
            model_name: self.model.clone().unwrap_or(model),
            setup: Arc::new(setup),
            reply_tokens: self.reply_tokens,
            host: self.host,
            port: self.port,
            worker_ports: self.worker_ports,
            kv_event_ports: self.kv_events,
            kv_replay_ports: self.kv_replay,
            kv_topic: self.kv_topic.clone().unwrap_or_default(),
            passes: self.pass_log(settings)?,
            record: self.record.clone(),
            retention: time::Duration::from_nanos(self.retention.0),
            has_dashboard: !self.headless && tui::has_terminal(),
        })
    }

    fn tokenizer(&self) -> Result<Tokenizer, InputError> {
        let Some(path) = &self.tokenizer else { return Ok(Tokenizer::built_in()) };
        let refuse = |why| InputError::new(format!("--tokenizer {}: {why}", path.display()));
        Tokenizer::from_file(path).map_err(refuse)
    }

    fn pass_log(&self, settings: &Settings) -> Result<Option<AtomicFile>, InputError> {
        let Some(path) = &self.passes else { return Ok(None) };
        let recorded = self.record.iter().flat_map(|path| serve::recording_files(path));
        let inputs = settings.input_files().into_iter().chain(self.tokenizer.clone());
        if inputs.chain(recorded).any(|other| same_file(&other, path)) {
            let why = "this run uses that file for something else";
            return Err(InputError::new(format!("--passes {}: {why}", path.display())));
        }
        if path == "-" {
            return Err(InputError::new(
                "--passes: stdout has the addresses and the report; name a file",
            ));
        }
        AtomicFile::create(path, Existing::Replace).map(Some).map_err(InputError::new)
    }

    fn say(&self, line: &str) -> io::Result<()> {
        if !self.json {
            return console::print(line);
        }
        console::note(line);
        Ok(())
    }

    async fn attend(&self, server: &mut Server, mut signals: Signals) -> Signals {
        let announce = |opened: anyhow::Result<Vec<String>>| match opened {
            Ok(lines) => lines.iter().for_each(|line| _ = self.say(line)),
            Err(error) => console::warn([error]),
        };
        tokio::select! {
            _ = signals.next() => {}
            () = server.attend(announce) => {}
        }
        signals
    }
}
