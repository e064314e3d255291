//! The public measurements, each as a scenario.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use serde_json::{Value, json};

use crate::base::time::{MILLISECOND, to_ms};
use crate::cluster::Setup;
use crate::event::Outcome;
use crate::input::Settings;
use crate::report::Finished;
use crate::scenario::Scenario;
use crate::timing::{Constants, Deployment, Levels};
use crate::workload::Workload;

/// Of TPOT, then of TTFT: the means of a closed loop, or the 99th percentiles of a run.
pub type Figures = [f64; 2];
type Row = BTreeMap<String, String>;

/// TTFT depends more on settings that a row does not state, and most where it states none.
const STATED_WEIGHTS: Figures = [1.0, 0.3];
const UNSTATED_WEIGHTS: Figures = [1.0, 0.05];
const RUN_WEIGHTS: Figures = [5.0, 2.0];

pub struct Case {
    /// The name of a run that was measured request by request.
    pub run: Option<String>,
    pub line: usize,
    pub scenario: Scenario,
    pub workload: Arc<Workload>,
    pub deployment: Deployment,
    /// The same for cases whose schedulers form the same passes.
    pub schedule: String,
    pub weights: Figures,
    measured: Figures,
}

pub fn read(folder: &Path) -> anyhow::Result<Vec<Case>> {
    let (mut cases, mut workloads) = (Vec::new(), BTreeMap::new());
    for file in ["serving.csv", "runs.csv"] {
        for (index, row) in rows(&folder.join(file))?.iter().enumerate() {
            let case = Case::new(row, index + 2, folder, &mut workloads);
            cases.push(case.with_context(|| format!("{file}, line {}", index + 2))?);
        }
    }
    Ok(cases)
}

/// Without their empty cells.
fn rows(path: &Path) -> anyhow::Result<Vec<Row>> {
    let mut reader = csv::Reader::from_path(path).with_context(|| path.display().to_string())?;
    let filled = |row: Row| row.into_iter().filter(|(_, cell)| !cell.is_empty()).collect();
    Ok(reader.deserialize().map(|row| row.map(filled)).collect::<Result<_, _>>()?)
}

fn number(row: &Row, column: &str) -> anyhow::Result<f64> {
    row.get(column).and_then(|cell| cell.parse().ok()).with_context(|| format!("no {column}"))
}

/// By nearest rank.
pub fn percentile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let rank = (share * values.len() as f64).ceil() as usize;
    values.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

impl Case {
    fn new(
        row: &Row,
        line: usize,
        folder: &Path,
        workloads: &mut BTreeMap<String, Arc<Workload>>,
    ) -> anyhow::Result<Self> {
        let run = row.get("run").cloned();
        let (traffic, measured, weights) = match &run {
            Some(name) => {
                let folder = folder.join("runs").join(name);
                let traffic = json!({"trace": {"path": folder.join("trace.jsonl")}});
                (traffic, tails(&rows(&folder.join("requests.csv"))?)?, RUN_WEIGHTS)
            }
            None => {
                let is_stated = row.contains_key("launch_commit");
                let weights = if is_stated { STATED_WEIGHTS } else { UNSTATED_WEIGHTS };
                (closed_loop(row)?, [number(row, "tpot_ms")?, number(row, "ttft_ms")?], weights)
            }
        };
        let (engine, timing) = server(row);
        let text = json!({"version": 2, "engine": engine, "timing": timing, "workload": traffic});
        let settings = Settings::parse(&text.to_string(), &[])?;
        let workload = match workloads.get(&traffic.to_string()) {
            Some(workload) => Arc::clone(workload),
            None => settings.load(&mut |_| ())?.workload,
        };
        workloads.insert(traffic.to_string(), Arc::clone(&workload));
        let deployment = settings.setup.groups[0].timing.deployment().context("no model")?.clone();
        let schedule = format!("{engine} {traffic} {}", deployment.server.token_budget);
        let scenario = settings.scenario;
        Ok(Self { run, line, scenario, workload, deployment, schedule, weights, measured })
    }

    pub fn pair(&self) -> (&'static str, &'static str) {
        (self.deployment.model_name, self.deployment.gpu_name)
    }

    pub fn setup(&self, levels: &Levels, speedup: f64) -> anyhow::Result<Setup> {
        let mut scenario = self.scenario.clone();
        scenario.timing.calibration = Some(Constants::at(levels, &self.deployment).into());
        scenario.timing.speedup_ratio = Some(speedup);
        Ok(Setup::new(&scenario)?)
    }

    /// Simulated over measured, less 1.
    pub fn errors(&self, levels: &Levels) -> anyhow::Result<Figures> {
        self.errors_sped_up(levels, 1.0)
    }

    pub fn errors_sped_up(&self, levels: &Levels, speedup: f64) -> anyhow::Result<Figures> {
        let run = Finished::run(self.setup(levels, speedup)?, &self.workload)?;
        let records = run.recorder.records();
        let is_whole = records.iter().all(|record| record.outcome == Outcome::Completed);
        anyhow::ensure!(is_whole, "line {}: not every request completed", self.line);
        let tpots = records.iter().filter_map(|it| Some(it.tpot()? / MILLISECOND as f64));
        let ttfts = records.iter().map(|it| to_ms(it.to_first_token));
        let figure = |values: Vec<f64>| match self.run {
            Some(_) => percentile(values, 0.99),
            None => values.iter().sum::<f64>() / values.len() as f64,
        };
        let simulated = [tpots.collect(), ttfts.collect()].map(figure);
        Ok([0, 1].map(|at| simulated[at] / self.measured[at] - 1.0))
    }
}

fn tails(requests: &[Row]) -> anyhow::Result<Figures> {
    let (mut tpots, mut ttfts) = (Vec::new(), Vec::new());
    for request in requests {
        let (ttft, gaps) = (number(request, "ttft_ms")?, number(request, "output_tokens")? - 1.0);
        tpots.extend((gaps > 0.0).then_some((number(request, "e2e_ms")? - ttft) / gaps));
        ttfts.push(ttft);
    }
    Ok([tpots, ttfts].map(|values| percentile(values, 0.99)))
}

fn closed_loop(row: &Row) -> anyhow::Result<Value> {
    let shortest = number(row, "shortest_percent").unwrap_or(100.0);
    let lengths = |column| {
        let longest = number(row, column)?;
        anyhow::Ok(json!({"min": (longest * shortest / 100.0) as u32, "max": longest as u32}))
    };
    let clients = number(row, "concurrency")?;
    Ok(json!({"concurrency": clients as u32, "synthetic": {
        "requests": number(row, "requests").unwrap_or(10.0 * clients) as u32,
        "input_tokens": lengths("input_tokens")?,
        "output_tokens": lengths("output_tokens")?,
    }}))
}

/// The `engine` and `timing` sections.
fn server(row: &Row) -> (Value, Value) {
    let is = |column: &str, value: &str| row.get(column).is_some_and(|cell| cell == value);
    let is_sglang = is("engine", "sglang");
    let fill = |mut section: Value, columns: &[(&str, &str)]| {
        for &(column, key) in columns {
            let Some(cell) = row.get(column) else { continue };
            section[key] = serde_json::from_str(&cell.to_lowercase()).unwrap_or(json!(cell));
        }
        section
    };
    // The real engines' own limits on sequences are above every concurrency here.
    let mut engine = fill(
        json!({"max_num_seqs": 2048}),
        &[
            ("engine", "kind"),
            (
                "max_batched_tokens",
                if is_sglang { "chunked_prefill_size" } else { "max_num_batched_tokens" },
            ),
            ("max_seqs", "max_num_seqs"),
            ("dp", "dp_size"),
            ("block_size", "block_size"),
            ("kv_cache_tokens", "kv_cache_tokens"),
            ("chunked_prefill", "enable_chunked_prefill"),
            ("prefix_caching", "enable_prefix_caching"),
            ("receive_interval", "scheduler_recv_interval"),
            ("batch_wait_passes", "batch_wait_timeout_iters"),
        ],
    );
    if is_sglang {
        engine["ignore_eos"] = true.into();
    }
    if is_sglang && is("max_batched_tokens", "32768") {
        engine["max_prefill_tokens"] = 32_768.into();
    }
    let version = row.get("engine_version").map_or("", String::as_str);
    if is("engine", "vllm") && ["0.11.", "0.12."].iter().any(|old| version.starts_with(old)) {
        engine["async_scheduling"] = false.into();
    }
    // TensorRT-LLM's fraction is of what the weights leave, which is another thing.
    let fraction = number(row, "memory_fraction").ok().filter(|_| !is("engine", "trtllm"));
    let timing = fill(
        json!({"gpu_memory_utilization": fraction.unwrap_or(0.9), "expert_parallel": !is("ep", "1")}),
        &[
            ("model", "model"),
            ("gpu", "gpu"),
            ("precision", "precision"),
            ("tp", "tensor_parallel"),
            ("kv_cache_dtype", "kv_cache_dtype"),
        ],
    );
    (engine, timing)
}
