//! What a server is asked to be, and the parts that follow from that.

use std::fs::File;
use std::io::BufWriter;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use super::api::{self, Api, Model};
use super::pacer::{Listeners, Message};
use super::prefixes::Prefixes;
use super::record::Recording;
use super::tokens::Tokenizer;
use crate::cluster::{Group, Setup, Simulation};
use crate::export::passes::PassLog;
use crate::input::InputError;
use crate::live::{Mirror, Session, Subject};
use crate::scenario::{Scenario, TimedEvent};

/// The context of a model with no `max_model_len` is its KV cache, up to this.
const LONGEST_CONTEXT: u64 = 1 << 22;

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
    pub record: Option<PathBuf>,
    pub passes: Option<PathBuf>,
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
        *event != TimedEvent { at: event.at, group: event.group.clone(), ..TimedEvent::default() }
    });
    scenario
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

impl Config {
    pub(super) fn api(&self, tokenizer: Tokenizer, pacer: mpsc::Sender<Message>) -> Api {
        let block_size = common_block_size(&self.setup.groups);
        Api {
            model: Model {
                name: self.model_name.clone(),
                context: self.setup.groups.iter().map(context_of).max().unwrap_or(1),
                reply_tokens: self.reply_tokens,
                tokenizer,
            },
            pacer,
            prefixes: Mutex::new(Prefixes::new(block_size, self.retention, Instant::now())),
            block_size,
            keeps_tokens: self.kv_event_ports.is_some(),
            tickets: 0.into(),
            started: api::unix_seconds(),
        }
    }

    pub(super) fn open_files(&self, simulation: &Simulation) -> anyhow::Result<Listeners> {
        let mut listeners = Listeners::default();
        if let Some(path) = &self.record {
            let block_size = common_block_size(&self.setup.groups);
            listeners.recording = Some(Recording::start(path, &self.setup.scenario, block_size)?);
        }
        if let Some(path) = &self.passes {
            let refuse = |why| InputError::new(format!("cannot write {}: {why}", path.display()));
            let file = BufWriter::new(File::create(path).map_err(refuse)?);
            listeners.passes = Some(PassLog::new(file, simulation));
        }
        Ok(listeners)
    }

    /// The session that the dashboard shows.
    pub(super) fn mirror(&self, address: String, pacer: mpsc::Sender<Message>) -> Session {
        let edits = move |edit: TimedEvent| _ = pacer.send(Message::Edit(edit.into()));
        let mirror = Mirror::new(address, self.retention.as_nanos() as u64, Box::new(edits));
        let (name, setup) = (self.title.clone(), Arc::clone(&self.setup));
        Session::mirroring(Subject { name, setup, workload: Arc::default() }, mirror)
    }
}
