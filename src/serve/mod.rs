//! An OpenAI-compatible server on the simulated cluster.
//!
//! ```text
//! HTTP (tokio) ── requests ──► pacer (a thread; owns the simulation) ──► recording, KV events
//!      ▲                          │                 │
//!      └──────── tokens ──────────┘                 └── inputs ──► the dashboard's own session
//! ```

mod api;
mod budget;
mod clients;
mod config;
mod http;
mod kv_events;
mod metrics;
mod pacer;
mod ports;
mod prefixes;
mod record;
mod tokens;
mod transcript;
mod warnings;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::anyhow;
use tokio::sync::{mpsc, oneshot, watch};

pub use self::config::{Config, without_traffic};
use self::http::Roster;
use self::kv_events::{KvEvents, Publisher};
use self::pacer::{Message, News, Pacer};
use self::ports::Ports;
pub use self::record::files_of as recording_files;
pub use self::tokens::Tokenizer;
use self::warnings::Warnings;
use crate::cluster::Simulation;
use crate::live::Handle;
use crate::report::Report;

/// After the last request is aborted, its client has this long to take the news.
const FAREWELL: Duration = Duration::from_millis(500);

pub struct Server {
    /// Where it listens, a line for each socket. The first is the cluster's.
    pub sockets: Vec<String>,
    pub dashboard: Option<Handle>,
    ports: Ports,
    drain: watch::Sender<bool>,
    news: mpsc::UnboundedReceiver<News>,
    /// Comes early if the simulation fails.
    ending: oneshot::Receiver<(Report, anyhow::Result<()>)>,
}

impl Server {
    /// Opens every socket and starts serving, on the runtime that it is called in.
    pub async fn start(mut config: Config, tokenizer: Tokenizer) -> anyhow::Result<Self> {
        // Each stream takes a file, and the usual soft limit is 1,024.
        let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(1024);
        let mut simulation = Simulation::new(Arc::clone(&config.setup), Arc::default());
        simulation.set_open_ended(true);
        let (to_pacer, inbox) = std::sync::mpsc::channel();
        let (kv_notices, notices) = mpsc::unbounded_channel();
        let (drain, draining) = watch::channel(false);
        let (tell, news) = mpsc::unbounded_channel();
        let (tokenizer, warnings) = (Arc::new(tokenizer), Warnings::new(&tell));
        tokio::spawn(Publisher::new(Arc::clone(&tokenizer), warnings.clone()).run(notices));
        let mut ports = Ports {
            roster: Arc::new(Roster::new(files, warnings.clone())),
            api: Arc::new(config.api(tokenizer, to_pacer.clone(), warnings)),
            cluster_port: config.port,
            host: config.host,
            first_worker_port: config.worker_ports,
            first_kv_port: config.kv_event_ports,
            first_replay_port: config.kv_replay_ports,
            kv_topic: config.kv_topic.clone(),
            groups: config.setup.groups.clone(),
            kv_notices: kv_notices.clone(),
            draining,
            servers: Default::default(),
        };
        let address = format!("http://{}", ports.open_cluster()?);
        let mut sockets = vec![format!("serving {} on {address}", config.model_name)];
        for worker in simulation.workers().collect::<Vec<_>>() {
            sockets.extend(ports.open_worker(&worker).await?);
        }

        // Files come after ports, so that a port in use costs nobody a file.
        let mut listeners = config.open_files(&simulation)?;
        listeners.kv_events = config.kv_event_ports.map(|_| KvEvents::new(kv_notices));
        let mirror = config.has_dashboard.then(|| config.mirror(address, to_pacer));
        let dashboard;
        (dashboard, listeners.dashboard) = mirror.map(Handle::mirror).transpose()?.unzip();
        let (end, ending) = oneshot::channel();
        let pacer = Pacer::new(simulation, listeners, tell);
        thread::Builder::new()
            .name("pacer".into())
            .spawn(move || _ = end.send(pacer.run(&inbox)))?;
        Ok(Self { sockets, dashboard, ports, drain, news, ending })
    }

    /// Opens the ports of workers that scaling adds, and passes on what there is to say.
    /// Returns only if the simulation has failed.
    pub async fn attend(&mut self, mut say: impl FnMut(anyhow::Result<Vec<String>>)) {
        while let Some(news) = self.news.recv().await {
            say(match news {
                News::Worker(worker) => self.ports.open_worker(&worker).await,
                News::Trouble(what) => Err(anyhow!(what)),
            });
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
