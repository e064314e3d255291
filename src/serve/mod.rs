//! An OpenAI-compatible server on the simulated cluster.
//!
//! ```text
//! HTTP (tokio) ── requests ──► pacer (a thread; owns the simulation) ──► recording, KV events
//!      ▲                          │                 │
//!      └──────── tokens ──────────┘                 └── inputs ──► the dashboard's own session
//! ```

mod api;
mod clients;
mod kv_events;
mod metrics;
mod pacer;
mod ports;
mod prefixes;
mod record;
mod tokens;

use std::fs::File;
use std::io::BufWriter;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use tokio::sync::{mpsc, oneshot, watch};

use self::api::{Api, Model};
use self::kv_events::KvEvents;
use self::pacer::{Listeners, Message, Pacer};
use self::ports::Ports;
use self::prefixes::Prefixes;
use self::record::Recording;
pub use self::record::files_of as recording_files;
pub use self::tokens::Tokenizer;
use crate::cluster::{Group, Setup, Simulation, WorkerStatus};
use crate::export::passes::PassLog;
use crate::live::{self, Handle, Mirror, Session, Subject};
use crate::report::Report;
use crate::scenario::{Scenario, TimedEvent};

/// The context of a model with no `max_model_len` is its KV cache, up to this.
const LONGEST_CONTEXT: u64 = 1 << 22;
/// After the last request is aborted, its client has this long to take the news.
const FAREWELL: Duration = Duration::from_millis(500);

pub struct Config {
    pub title: String,
    /// Of a scenario that has been through [`without_traffic`].
    pub setup: Arc<Setup>,
    pub model_name: String,
    pub tokenizer: Tokenizer,
    pub reply_tokens: u32,
    pub host: IpAddr,
    pub port: u16,
    pub worker_ports: Option<u16>,
    pub kv_event_ports: Option<u16>,
    pub record: Option<PathBuf>,
    pub passes: Option<File>,
    pub retention: Duration,
    pub has_dashboard: bool,
}

/// The scenario as a server runs it: the clients make the load, and nobody follows a tour.
pub fn without_traffic(scenario: &Scenario) -> Scenario {
    let mut scenario = scenario.clone();
    (scenario.workload, scenario.captions, scenario.dashboard) = Default::default();
    scenario.events.retain_mut(|event| {
        (event.speedup, event.concurrency) = (None, None);
        *event != TimedEvent { at: event.at, group: event.group.clone(), ..TimedEvent::default() }
    });
    scenario
}

pub struct Server {
    /// Where it listens, a line for each socket. The first is the cluster's.
    pub sockets: Vec<String>,
    pub dashboard: Option<Handle>,
    ports: Ports,
    drain: watch::Sender<bool>,
    new_workers: mpsc::UnboundedReceiver<WorkerStatus>,
    /// Comes early if the simulation fails.
    ending: oneshot::Receiver<(Report, anyhow::Result<()>)>,
}

fn context_of(group: &Group) -> u32 {
    let engine = &group.engine;
    let blocks = u64::from(engine.num_gpu_blocks.unwrap_or(u32::MAX));
    let cache = blocks * u64::from(engine.block_size.unwrap_or(1));
    engine.max_model_len.map_or(cache, u64::from).min(LONGEST_CONTEXT) as u32
}

/// The largest size of which every group's block size is a multiple.
fn common_block_size(groups: &[Group]) -> u32 {
    let divisor = |mut a: u32, mut b: u32| {
        while b > 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    groups.iter().filter_map(|group| group.engine.block_size).reduce(divisor).unwrap_or(1)
}

impl Server {
    /// Opens every socket and starts serving, on the runtime that it is called in.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        // Each stream takes a file, and the usual soft limit is 1,024.
        _ = rlimit::increase_nofile_limit(u64::MAX);
        let Config { setup, retention, .. } = config;
        let subject = Subject { name: config.title, setup, workload: Arc::default() };
        let mut simulation = Simulation::new(subject.setup.clone(), subject.workload.clone());
        simulation.set_open_ended(true);
        let (groups, (to_pacer, inbox)) = (&subject.setup.groups, std::sync::mpsc::channel());
        let block_size = common_block_size(groups);
        let api = Api {
            model: Model {
                name: config.model_name,
                context: groups.iter().map(context_of).max().unwrap_or(1),
                reply_tokens: config.reply_tokens,
                tokenizer: config.tokenizer,
            },
            pacer: to_pacer.clone(),
            prefixes: Mutex::new(Prefixes::new(block_size, retention, Instant::now())),
            block_size,
            keeps_tokens: config.kv_event_ports.is_some(),
            tickets: 0.into(),
            started: api::unix_seconds(),
        };
        let ((kv_notices, notices), (drain, draining)) =
            (mpsc::unbounded_channel(), watch::channel(false));
        tokio::spawn(kv_events::publish(notices));
        let mut ports = Ports {
            api: Arc::new(api),
            host: config.host,
            first_worker_port: config.worker_ports,
            first_kv_port: config.kv_event_ports,
            groups: groups.clone(),
            kv_notices: kv_notices.clone(),
            draining,
            servers: Default::default(),
        };
        let address = format!("http://{}", ports.open_http(config.port, None)?);
        let mut sockets = vec![format!("serving {} on {address}", ports.api.model.name)];
        for worker in simulation.workers().collect::<Vec<_>>() {
            sockets.extend(ports.open_worker(&worker).await?);
        }

        let record = |path: PathBuf| Recording::start(&path, &subject.setup.scenario, block_size);
        let mut listeners = Listeners {
            recording: config.record.map(record).transpose()?,
            passes: config.passes.map(|file| PassLog::new(BufWriter::new(file), &simulation)),
            kv_events: config.kv_event_ports.map(|_| KvEvents::new(kv_notices)),
            dashboard: None,
        };
        let mut dashboard = None;
        if config.has_dashboard {
            let edits = move |edit: TimedEvent| _ = to_pacer.send(Message::Edit(edit.into()));
            let mirror = Mirror::new(address, retention.as_nanos() as u64, Box::new(edits));
            let session = Session::mirroring(subject, &live::Options::default(), mirror);
            (dashboard, listeners.dashboard) = Some(Handle::mirror(session)?).unzip();
        }
        let ((tell_worker, new_workers), (end, ending)) =
            (mpsc::unbounded_channel(), oneshot::channel());
        let pacer = Pacer::new(simulation, listeners, tell_worker);
        thread::Builder::new()
            .name("pacer".into())
            .spawn(move || end.send(pacer.run(&inbox)).ok())?;
        Ok(Self { sockets, dashboard, ports, drain, new_workers, ending })
    }

    /// Opens the ports of workers that scaling adds, and passes on what there is to say of them.
    /// Returns only if the simulation has failed.
    pub async fn attend(&mut self, mut say: impl FnMut(anyhow::Result<Vec<String>>)) {
        while let Some(worker) = self.new_workers.recv().await {
            say(self.ports.open_worker(&worker).await);
        }
    }

    /// Takes no more connections, and lets requests finish until `impatience` completes. The
    /// report comes even if something failed.
    pub async fn stop(
        mut self,
        impatience: impl Future,
    ) -> anyhow::Result<(Report, anyhow::Result<()>)> {
        self.drain.send_replace(true);
        let servers = &mut self.ports.servers;
        let mut drained = std::pin::pin!(async { while servers.join_next().await.is_some() {} });
        let has_drained = tokio::select! {
            () = &mut drained => true,
            _ = impatience => false,
        };
        _ = self.ports.api.pacer.send(Message::Stop);
        if !has_drained {
            _ = tokio::time::timeout(FAREWELL, drained).await;
        }
        self.ending.await.map_err(|_| anyhow!("the simulation stopped without a report"))
    }
}
