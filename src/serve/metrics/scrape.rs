//! The metrics at one moment. Writing them out is left to another thread.

use super::Metrics;
use super::names::Counter;
use super::totals::Totals;
use crate::cluster::Simulation;
use crate::event::{Stage, WorkerState};
use crate::router::Place;
use crate::scenario::EngineSettings;

pub struct Scrape(pub(super) Vec<Engine>);

pub(super) struct Engine {
    pub running: usize,
    /// Those in its queue.
    pub waiting: usize,
    pub kv_usage: f64,
    pub settings: EngineSettings,
    /// 0 without speculation.
    pub draft_tokens: u32,
    /// Its `engine` label.
    pub number: u32,
    pub totals: Totals,
}

impl Engine {
    /// With the one that vLLM reserves.
    pub fn blocks(&self) -> u64 {
        u64::from(self.settings.num_gpu_blocks.unwrap_or_default()) + 1
    }

    pub fn caches_prefixes(&self) -> bool {
        self.settings.enable_prefix_caching != Some(false)
    }
}

impl Metrics {
    /// Engines are numbered as vLLM numbers data-parallel ranks: from 0, within what is asked for.
    pub fn scrape(&self, simulation: &Simulation, only: Option<u32>) -> Scrape {
        let mut engines = Vec::new();
        let mut numbers = 0..;
        for worker in simulation.workers().filter(|worker| only.unwrap_or(worker.id) == worker.id) {
            let levels = if worker.ranks == 1 {
                vec![(worker.running as usize, worker.queue as usize, worker.kv)]
            } else {
                let ranks = simulation.ranks(worker.id, None).into_iter();
                let levels = ranks.map(|rank| {
                    let count = |stages: &[Stage]| {
                        rank.requests.iter().filter(|at| stages.contains(&at.stage)).count()
                    };
                    let running = count(&[Stage::Prefill, Stage::Decode, Stage::Recompute]);
                    (running, count(&[Stage::Waiting, Stage::Preempted, Stage::Retry]), rank.kv)
                });
                levels.collect()
            };
            for (rank, number) in (0..worker.ranks).zip(&mut numbers) {
                let (running, waiting, kv) = levels.get(rank as usize).copied().unwrap_or_default();
                let totals = self.engines.get(&Place { worker: worker.id, rank });
                let mut engine = Engine {
                    running,
                    waiting,
                    kv_usage: kv.occupancy(),
                    settings: simulation.groups()[worker.group].engine.clone(),
                    draft_tokens: simulation.groups()[worker.group].config.draft_tokens(),
                    number,
                    totals: totals.cloned().unwrap_or_default(),
                };
                if !engine.caches_prefixes() {
                    engine.totals.counters[Counter::CacheQueries as usize] = 0;
                }
                engines.extend((worker.state != WorkerState::Removed).then_some(engine));
            }
        }
        Scrape(engines)
    }
}
