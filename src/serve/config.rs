//! What a server is asked to be, and the parts that follow from that.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::api::{self, Api, Model};
use super::pacer::{Listeners, Message};
use super::prefixes::Prefixes;
use super::record::Recording;
use super::tokens::Tokenizer;
use super::warnings::Warnings;
use crate::cluster::{Group, Setup, Simulation};
use crate::export::atomic::AtomicFile;
use crate::export::passes::PassLog;
use crate::live::{Mirror, Session, Subject};
use crate::scenario::{Scenario, TimedEvent};

/// The context of a model with no `max_model_len` is its KV cache, up to this.
pub(super) const LONGEST_CONTEXT: u32 = 1 << 22;

pub struct Config {
    pub title: String,
    /// Of a scenario that has been through [`without_traffic`].
    pub setup: Arc<Setup>,
    pub model_name: String,
    pub reply_tokens: u32,
    pub host: IpAddr,
    pub port: u16,
    pub worker_ports: Option<u16>,
    pub kv_event_ports: Option<u16>,
    pub kv_replay_ports: Option<u16>,
    /// In it, `{worker}` and `{port}` stand for a worker's number and its HTTP port.
    pub kv_topic: String,
    pub record: Option<PathBuf>,
    pub passes: Option<AtomicFile>,
    pub retention: Duration,
    pub has_dashboard: bool,
}

/// The scenario as a server runs it: the clients make the load, and nobody follows a tour.
pub fn without_traffic(scenario: &Scenario) -> Scenario {
    let mut scenario = scenario.clone();
    (scenario.workload, scenario.description) = Default::default();
    (scenario.captions, scenario.dashboard) = Default::default();
    scenario.events.retain_mut(|event| {
        (event.speedup, event.concurrency) = (None, None);
        event.changes().next().is_some()
    });
    scenario
}

/// The most tokens of prompt and output together.
pub(super) fn context_of(group: &Group) -> u32 {
    let engine = &group.engine;
    let blocks = u64::from(engine.num_gpu_blocks.unwrap_or(u32::MAX));
    let cache = blocks * u64::from(engine.block_size.unwrap_or(1));
    engine.max_model_len.map_or(cache, u64::from).min(LONGEST_CONTEXT.into()) as u32
}

impl Config {
    /// All groups have the same.
    fn block_size(&self) -> u32 {
        self.setup.groups[0].config.block_size
    }

    fn session_key(&self) -> &str {
        let scenario = &self.setup.scenario;
        let pools = [&scenario.cluster.prefill, &scenario.cluster.decode].into_iter().flatten();
        let mut own = pools.filter_map(|pool| pool.router.as_ref());
        own.find(|router| router.session_key.is_some()).unwrap_or(&scenario.router).session_key()
    }

    pub(super) fn api(
        &self,
        tokenizer: Arc<Tokenizer>,
        pacer: mpsc::Sender<Message>,
        warnings: Warnings,
    ) -> Api {
        let block_size = self.block_size();
        let prefixes = Prefixes::new(block_size, self.retention, Instant::now());
        Api {
            model: Model {
                name: self.model_name.clone(),
                reply_tokens: self.reply_tokens,
                tokenizer,
            },
            pacer,
            prefixes: Arc::new(Mutex::new(prefixes)),
            block_size,
            is_recording: self.record.is_some(),
            session_key: self.session_key().into(),
            budget: Default::default(),
            threads: Default::default(),
            warnings,
            tickets: 0.into(),
            started: api::unix_seconds(),
        }
    }

    pub(super) fn open_files(&mut self, simulation: &Simulation) -> anyhow::Result<Listeners> {
        let start = |path| Recording::start(path, &self.setup.scenario, self.block_size());
        Ok(Listeners {
            recording: self.record.as_deref().map(start).transpose()?,
            passes: self.passes.take().map(|file| PassLog::new(file, simulation)),
            ..Listeners::default()
        })
    }

    /// The session that the dashboard shows.
    pub(super) fn mirror(&self, address: String, pacer: mpsc::Sender<Message>) -> Session {
        let edits = move |edit: TimedEvent| _ = pacer.send(Message::Edit(edit.into()));
        let mirror = Mirror::new(address, self.retention.as_nanos() as u64, Box::new(edits));
        let (name, setup) = (self.title.clone(), Arc::clone(&self.setup));
        let subject = Subject { name, setup, workload: Arc::default(), settings: None };
        Session::mirroring(subject, mirror, &Default::default())
    }
}
