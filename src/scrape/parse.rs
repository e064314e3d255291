//! Gathers the lines of one scrape into a reading.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::names::{self, Metric, Part, Slot};
use super::sample::{Sample, split_name, unescape};
use super::{Counter, EngineReading, Figures, Gauge, Measure, Reading};
use crate::base::text::{count, sanitize, truncate};
use crate::scenario::EngineKind;

const MOST_ENGINES: usize = 1024;
const MOST_SETTINGS: usize = 128;
const LABEL_COLUMNS: usize = 200;
/// No count or sum of seconds comes near it, and sums of such values stay finite.
const LARGEST_VALUE: f64 = 1e18;
/// What tells servers apart, where a collector has put several in one reply.
const SERVER_LABELS: [&str; 3] = ["pod", "instance", "model_name"];

#[derive(Default)]
pub struct Parser {
    kind: Option<EngineKind>,
    model: Option<String>,
    role: Option<String>,
    started: Option<f64>,
    /// By engine, pipeline stage and tensor-parallel rank. SGLang can report from every GPU.
    ranks: BTreeMap<[u32; 3], Gathered>,
    /// The series that name no engine.
    unranked: Gathered,
    /// The values of [`SERVER_LABELS`] on its first count of running requests.
    server: Option<[Option<String>; 3]>,
    /// How many lines gave a figure.
    pub samples: usize,
    has_other_metrics: bool,
    fault: Option<String>,
}

#[derive(Default)]
struct Gathered {
    figures: Figures,
    fallbacks: Figures,
    cache_config: BTreeMap<String, String>,
}

impl Parser {
    pub fn read(&mut self, line: &str) {
        let line = line.trim_ascii_start();
        if line.starts_with('#') {
            return;
        }
        let (name, rest) = split_name(line);
        match names::look_up(name) {
            Some(metric) => match Sample::parse(rest) {
                Some(sample) => self.take(metric, &sample),
                None => self.fault = Some(format!("a line of {name} is cut off or garbled")),
            },
            None if name == "process_start_time_seconds" => {
                self.started = Sample::parse(rest).map(|sample| sample.value);
            }
            None => {
                self.has_other_metrics = self.has_other_metrics || Sample::parse(rest).is_some();
            }
        }
    }

    fn take(&mut self, metric: Metric, sample: &Sample<'_>) {
        // Beside a level for each priority, SGLang gives their total, with an empty label.
        let is_part = matches!(metric.slot, Slot::Gauge(_))
            && sample.label("priority").is_some_and(|priority| !priority.is_empty());
        let is_foreign = *self.kind.get_or_insert(metric.kind) != metric.kind;
        if is_part || is_foreign || !(0.0..=LARGEST_VALUE).contains(&sample.value) {
            return;
        }
        self.samples += 1;
        if self.model.is_none() {
            self.model = sample.label("model_name").map(harmless);
            self.role = sample.label("engine_type").filter(|&it| it != "unified").map(harmless);
        }
        if matches!(metric.slot, Slot::Gauge(Gauge::Running)) {
            let server = SERVER_LABELS.map(|name| sample.label(name).map(harmless));
            if *self.server.get_or_insert_with(|| server.clone()) != server {
                self.fault = Some("it mixes several servers' metrics; give each one's URL".into());
            }
        }
        match rank_of(sample) {
            None => self.unranked.take(metric, sample),
            Some(rank) if self.ranks.len() < MOST_ENGINES || self.ranks.contains_key(&rank) => {
                self.ranks.entry(rank).or_default().take(metric, sample);
            }
            Some(_) => {
                let most = count(MOST_ENGINES as u64);
                self.fault = Some(format!("it has over {most} engines, the limit"));
            }
        }
    }

    /// An error says why this is no reading, and repeats nothing of the text.
    pub fn finish(self) -> Result<Reading, String> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        let kind = self.kind.filter(|_| self.samples > 0).ok_or(if self.has_other_metrics {
            "these metrics are not vLLM's or SGLang's; drop --disable-log-stats, or add \
             --enable-metrics"
        } else {
            "this is not Prometheus metrics"
        })?;
        let mut engines: Vec<_> =
            self.ranks.into_iter().map(|([number, ..], rank)| rank.finish(number)).collect();
        engines.dedup_by_key(|engine| engine.number);
        let mut unranked = self.unranked.finish(0);
        let mut front_end = std::mem::take(&mut unranked.figures);
        if engines.is_empty() {
            engines.push(EngineReading::default());
        }
        if let [only] = &mut engines[..] {
            only.figures.fill_from(std::mem::take(&mut front_end));
        }
        let engine_count = engines.len();
        for engine in &mut engines {
            if engine.cache_config.is_empty() {
                engine.cache_config = unranked.cache_config.clone();
            }
            size_cache(engine, engine_count);
        }
        if kind == EngineKind::Sglang {
            complete_sglang(&mut engines, &mut front_end);
        }
        let Self { model, role, started, .. } = self;
        Ok(Reading { kind, model, role, started, engines, front_end })
    }
}

impl Gathered {
    fn take(&mut self, metric: Metric, sample: &Sample<'_>) {
        let figures = if metric.is_fallback { &mut self.fallbacks } else { &mut self.figures };
        let value = sample.value;
        match metric.slot {
            Slot::Gauge(gauge) => figures.gauges[gauge as usize] = Some(value),
            Slot::Counter(counter) => {
                *figures.counters[counter as usize].get_or_insert(0.0) += value;
            }
            Slot::Histogram(measure, part) => {
                let histogram = figures.histograms[measure as usize].get_or_insert_default();
                match part {
                    Part::Count => histogram.count += value,
                    Part::Sum => histogram.sum += value,
                    Part::Bucket => {
                        let edge = sample.label("le").and_then(|edge| edge.parse().ok());
                        if let Some(edge) = edge.filter(|it| (0.0..=LARGEST_VALUE).contains(it)) {
                            histogram.count_bucket(edge, value);
                        }
                    }
                }
            }
            Slot::CacheConfig => {
                let settings = sample.labels.iter().filter(|label| label.1 != "None");
                let settings = settings.map(|&(name, value)| (harmless(name), harmless(value)));
                self.cache_config = settings.take(MOST_SETTINGS).collect();
            }
        }
    }

    fn finish(mut self, number: u32) -> EngineReading {
        self.figures.fill_from(self.fallbacks);
        EngineReading { number, figures: self.figures, cache_config: Arc::new(self.cache_config) }
    }
}

fn rank_of(sample: &Sample<'_>) -> Option<[u32; 3]> {
    let mut rank = None;
    for &(name, value) in &sample.labels {
        let place = match name {
            "engine" | "dp_rank" => 0,
            "pp_rank" => 1,
            "tp_rank" => 2,
            _ => continue,
        };
        rank.get_or_insert([0; 3])[place] = value.parse().unwrap_or(0);
    }
    rank
}

/// A label that is safe to print, and short.
fn harmless(label: &str) -> String {
    let label = unescape(&label[..label.floor_char_boundary(4 * LABEL_COLUMNS)]);
    truncate(&sanitize(&label), LABEL_COLUMNS).into()
}

/// vLLM states its cache in labels, where `num_gpu_blocks` is the sum over all the engines.
fn size_cache(engine: &mut EngineReading, engines: usize) {
    let setting = |name| Some(engine.cache_config.get(name)?.parse::<u64>().ok()? as f64);
    let Some(block_size) = setting("block_size") else { return };
    let by_blocks =
        setting("num_gpu_blocks").map(|all| (all / engines as f64).floor() * block_size);
    engine.figures.gauges[Gauge::KvTokens as usize] = setting("kv_cache_size_tokens").or(by_blocks);
    engine.figures.gauges[Gauge::BlockSize as usize] = Some(block_size);
}

/// SGLang leaves out a series until it has counted something, and looks up every prompt token.
fn complete_sglang(engines: &mut [EngineReading], front_end: &mut Figures) {
    use {Counter::*, Measure::*};
    for engine in engines.iter_mut() {
        engine.figures.counters[Preemptions as usize].get_or_insert(0.0);
        engine.figures.histograms[QueueTime as usize].get_or_insert_default();
    }
    let front_end = if let [only] = engines { &mut only.figures } else { front_end };
    for counter in [Finished, PromptTokens, OutputTokens, CacheHits] {
        front_end.counters[counter as usize].get_or_insert(0.0);
    }
    for measure in [Ttft, Itl, Tpot, E2e, PromptLength, OutputLength] {
        front_end.histograms[measure as usize].get_or_insert_default();
    }
    front_end.counters[CacheQueries as usize] = front_end.counter(PromptTokens);
}
