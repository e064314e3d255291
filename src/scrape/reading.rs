//! A server's metrics at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::parse::Parser;
use super::{Figures, Gauge};
use crate::scenario::EngineKind;

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub kind: EngineKind,
    /// The name that it serves under, which need not be the model's own.
    pub model: Option<String>,
    /// SGLang's `prefill` or `decode`, on a disaggregated server.
    pub role: Option<String>,
    /// When its process started, in Unix seconds.
    pub started: Option<f64>,
    /// At least one, in the order of their numbers.
    pub engines: Vec<EngineReading>,
    /// What a server of several engines counts for none of them, such as SGLang's latencies.
    pub front_end: Figures,
}

/// One scheduler with its cache: a data-parallel rank.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EngineReading {
    /// Its `engine` or `dp_rank` label.
    pub number: u32,
    pub figures: Figures,
    /// The labels of vLLM's `cache_config_info`, as Python prints them, less those that are `None`.
    pub cache_config: Arc<BTreeMap<String, String>>,
}

impl Reading {
    /// Reads one reply of `/metrics`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut parser = Parser::default();
        text.trim_start_matches('\u{feff}').lines().for_each(|line| parser.read(line));
        parser.finish()
    }

    /// The whole server. Of the gauges, it has only the requests that run and wait.
    pub fn total(&self) -> Figures {
        let mut total = self.front_end.clone();
        self.engines.iter().for_each(|engine| total.add(&engine.figures));
        for gauge in [Gauge::Running, Gauge::Waiting] {
            total.gauges[gauge as usize] =
                self.engines.iter().map(|engine| engine.figures.gauge(gauge)).sum();
        }
        total
    }

    pub fn engine(&self, number: u32) -> Option<&EngineReading> {
        let index = self.engines.binary_search_by_key(&number, |engine| engine.number);
        index.ok().map(|index| &self.engines[index])
    }

    /// If so, its counters began again from 0, and a difference from `earlier` means nothing.
    pub fn has_restarted_since(&self, earlier: &Self) -> bool {
        // The start is worked out from the time of boot, which a clock's correction moves a little.
        let is_new = self.started.zip(earlier.started).is_some_and(|(now, then)| now - then > 2.0);
        let fell = |engine: &EngineReading| {
            earlier.engine(engine.number).is_some_and(|it| engine.figures.fell_since(&it.figures))
        };
        is_new
            || self.kind != earlier.kind
            || self.front_end.fell_since(&earlier.front_end)
            || self.engines.iter().any(fell)
    }

    /// The blocks that requests can hold on one of its engines.
    pub fn usable_blocks(&self, engine: &EngineReading) -> Option<u64> {
        let size = engine.figures.gauge(Gauge::BlockSize).filter(|&size| size >= 1.0)?;
        let blocks = (engine.figures.gauge(Gauge::KvTokens)? / size) as u64;
        blocks.checked_sub((self.kind == EngineKind::Vllm).into()).filter(|&blocks| blocks > 0)
    }
}
