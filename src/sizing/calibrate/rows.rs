//! A CSV of benchmark results, one in each row. An empty cell means "as in the scenario".

use rand::RngExt;
use serde::de::DeserializeOwned;

use super::benchmark::{Benchmark, Figure, Load, Measurement};
use crate::base::random;
use crate::input::{Row, Sheet};
use crate::scenario::{Choice, EngineSettings, MAX_REQUEST_TOKENS, Scenario, TimingSettings};
use crate::timing::{Deployment, GPUS, MODELS, Server};

/// Requests for each client, where a row does not say how many it ran.
const ROUNDS: u32 = 10;
/// A row's TTFT depends on settings that it does not state, such as the token budget.
const TTFT_WEIGHT: f64 = 0.2;
/// A longer TTFT is a wait for KV space, and says more about capacity than about speed.
const LONGEST_TTFT_MS: f64 = 30_000.0;

/// Every row that can be simulated.
pub fn parse(
    text: &str,
    name: &str,
    server: &Scenario,
    warnings: &mut Vec<String>,
) -> Result<Vec<Benchmark>, String> {
    let mut benchmarks = Vec::new();
    if text.trim_start().starts_with("Metric,") {
        return Err(
            "this is AIPerf's CSV, which lacks the load; give its JSON or JSON Lines".into()
        );
    }
    let sheet = Sheet::parse(text, &["input_tokens", "output_tokens", "concurrency"])?;
    // A row describes one server, whatever cluster the scenario makes of them.
    let server = &Scenario {
        cluster: Default::default(),
        router: Default::default(),
        kv_tiers: None,
        ..server.clone()
    };
    for row in sheet.rows() {
        let skipped = if row.text("kind") == Some("trace_run") {
            "a trace_run needs its trace".into()
        } else {
            match server_of(&row, server)? {
                Ok(scenario) => {
                    benchmarks.push(benchmark(&row, name, scenario)?);
                    continue;
                }
                Err(why) => why,
            }
        };
        warnings.push(format!("{name}, line {}: left out: {skipped}", row.line));
    }
    warnings.extend(sheet.warnings().map(|warning| format!("{name}: {warning}")));
    Ok(benchmarks)
}

/// The scenario with the row's hardware and engine, or why there is none.
fn server_of(row: &Row, server: &Scenario) -> Result<Result<Scenario, String>, String> {
    let ours = Deployment::new(&server.timing).map_err(|invalid| invalid.to_string())?;
    let mut scenario = server.clone();
    let timing = &mut scenario.timing;
    // A name that is not built in can only mean the scenario's own description.
    let unknown = |name| format!("`{name}` is not built in; empty the cell to mean the scenario's");
    match row.text("model").map(|name| (name, MODELS.find(name))) {
        Some((_, Some(model))) if !model.spec.is_same(&ours.model) => {
            let model = Some(Choice::Named(model.name.clone()));
            let (gpu, calibration) = (timing.gpu.take(), timing.calibration);
            *timing = TimingSettings { model, gpu, calibration, ..TimingSettings::default() };
        }
        Some((name, None)) if MODELS.find(ours.model_name).is_some() => {
            return Ok(Err(unknown(name)));
        }
        _ => {}
    }
    match row.text("gpu").map(|name| (name, GPUS.find(name))) {
        Some((_, Some(gpu))) if gpu.spec != ours.gpu => {
            timing.gpu = Some(Choice::Named(gpu.name.clone()));
        }
        Some((name, None)) if GPUS.find(ours.gpu_name).is_some() => return Ok(Err(unknown(name))),
        _ => {}
    }
    if let Some(gpus) = row.count("tp", 1, 1024)?.filter(|&gpus| gpus != ours.gpus) {
        timing.tensor_parallel = Some(gpus);
    }
    let engine = Server { real_defaults: server.version() > 1, ..Server::default() };
    let unstated = Deployment::on(timing, engine).map_or(ours.precision, |placed| placed.precision);
    let precision = row.parse("precision", "bf16, fp8, mxfp4, nvfp4 or int4", variant)?;
    timing.precision = precision.filter(|&theirs| theirs != unstated).or(timing.precision);
    if *timing != server.timing {
        (scenario.engine.num_gpu_blocks, scenario.engine.kv_cache_tokens) = (None, None);
    }
    let kind = row.parse("engine", "vllm, sglang or trtllm", variant)?;
    if kind.is_some_and(|kind| kind != server.engine.kind.unwrap_or_default()) {
        scenario.engine = EngineSettings { kind, ..EngineSettings::default() };
    }
    Ok(Ok(scenario))
}

fn variant<T: DeserializeOwned>(cell: &str) -> Option<T> {
    serde_json::from_value(cell.to_lowercase().into()).ok()
}

fn benchmark(row: &Row, name: &str, mut scenario: Scenario) -> Result<Benchmark, String> {
    let required = |column, max| row.count(column, 1, max)?.ok_or_else(|| row.missing(column));
    let input_tokens = required("input_tokens", MAX_REQUEST_TOKENS)?;
    let output_tokens = required("output_tokens", MAX_REQUEST_TOKENS)?;
    let size = required("concurrency", 100_000)?;
    let is_batch = row.parse("kind", "static_batch or closed_loop", |kind| {
        ["closed_loop", "static_batch"].iter().position(|known| kind.eq_ignore_ascii_case(known))
    })?;
    let has_step_times = row.text("prefill_ms").or(row.text("decode_step_ms")).is_some();
    let (load, columns) = if is_batch.map_or(has_step_times, |position| position == 1) {
        let columns =
            [("prefill_ms", Figure::Prefill, 1.0), ("decode_step_ms", Figure::DecodeStep, 1.0)];
        (Load::Batch { size, input_tokens, output_tokens }, columns)
    } else {
        scenario.workload.concurrency = Some(size);
        let counts = row.time("ttft_ms")?.is_none_or(|ms| ms <= LONGEST_TTFT_MS);
        let weight = f64::from(counts);
        let columns = [
            ("ttft_ms", Figure::MeanTtft, weight * TTFT_WEIGHT),
            ("tpot_ms", Figure::MeanTpot, weight),
        ];
        (closed_loop(row, size, input_tokens, output_tokens)?, columns)
    };
    let mut measurements = Vec::new();
    for (column, figure, weight) in columns {
        measurements.extend(row.time(column)?.map(|ms| Measurement { figure, ms, weight }));
    }
    if measurements.is_empty() {
        return Err(row.missing(&format!("{} as well as {}", columns[0].0, columns[1].0)));
    }
    let label = format!("{name}:{} ({size} x {input_tokens}/{output_tokens})", row.line);
    Ok(Benchmark { label, scenario, load, measurements })
}

fn closed_loop(row: &Row, clients: u32, input: u32, output: u32) -> Result<Load, String> {
    let requests = row.count("requests", 1, 1_000_000)?.unwrap_or(clients * ROUNDS);
    let spread = f64::from(row.count("length_spread_percent", 0, 99)?.unwrap_or(0)) / 100.0;
    let mut stream = random::stream(0, "benchmark lengths", 0);
    let mut vary = move |mean: u32| {
        let factor = 1.0 + spread * (2.0 * stream.random::<f64>() - 1.0);
        ((f64::from(mean) * factor).round() as u32).max(1)
    };
    Ok(Load::served((0..requests).map(|_| (0, vary(input), vary(output)))))
}
