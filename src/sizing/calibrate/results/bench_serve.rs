//! The results of `vllm bench serve` and of SGLang's `bench_serving`, which share their names.
//! Their lists of times are in seconds.

use serde::Deserialize;
use serde_json::Value;

use super::observed::{Means, Observed, Request};
use crate::scenario::EngineKind;
use crate::sizing::calibrate::benchmark::median;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct BenchResult {
    model_id: Option<String>,
    /// SGLang's settings.
    server_info: Value,
    /// A number, "inf", or SGLang's "trace".
    request_rate: Value,
    burstiness: Option<f64>,
    max_concurrency: Option<f64>,
    request_throughput: Option<f64>,
    completed: f64,
    failed: f64,
    total_input_tokens: f64,
    total_output_tokens: f64,
    mean_ttft_ms: Option<f64>,
    median_ttft_ms: Option<f64>,
    mean_tpot_ms: Option<f64>,
    median_itl_ms: Option<f64>,
    // The rest needs `--save-detailed` or `--output-details`.
    input_lens: Vec<u32>,
    output_lens: Vec<u32>,
    ttfts: Vec<f64>,
    itls: Vec<Vec<f64>>,
    errors: Vec<Option<String>>,
    /// Only a recent vLLM has these.
    start_times: Vec<f64>,
    /// Only SGLang has these, with `--cache-report`.
    cached_tokens: Vec<Option<u32>>,
}

pub fn read(result: BenchResult) -> Result<Observed, String> {
    let count = result.input_lens.len();
    if result.completed > 0.0 && result.total_output_tokens == 0.0 && result.output_lens.is_empty()
    {
        return Err("its requests have no output tokens, as for an embedding model".into());
    }
    let optional = [result.ttfts.len(), result.itls.len(), result.start_times.len()];
    if result.output_lens.len() != count || optional.iter().any(|&len| len != 0 && len != count) {
        return Err("input_lens, output_lens, ttfts, itls and start_times differ in length".into());
    }
    if result.request_rate == "trace" {
        return Err("it replayed a trace, and does not record when each request was sent".into());
    }
    let has_error = |at: usize| matches!(result.errors.get(at), Some(Some(e)) if !e.is_empty());
    let served: Vec<usize> = (0..count)
        .filter(|&at| result.input_lens[at] > 0 && result.output_lens[at] > 0 && !has_error(at))
        .collect();
    let gaps = |at: usize| result.itls.get(at).into_iter().flatten().map(|gap| gap * 1e3);
    let request = |&at: &usize| Request {
        start_seconds: result.start_times.get(at).copied(),
        input_tokens: result.input_lens[at],
        output_tokens: result.output_lens[at],
        cached_tokens: result.cached_tokens.get(at).copied().flatten(),
        ttft_ms: result.ttfts.get(at).map(|seconds| seconds * 1e3),
        tpot_ms: Some(gaps(at).sum::<f64>() / f64::from(result.output_lens[at] - 1)),
    };
    let info = &result.server_info;
    let rate = &result.request_rate;
    Ok(Observed {
        model: result.model_id.clone().or(info["model_path"].as_str().map(str::to_owned)),
        engine: info["schedule_policy"].is_string().then_some(EngineKind::Sglang),
        tensor_parallel: info["tp_size"].as_u64(),
        rate: rate.as_f64().or_else(|| rate.as_str()?.parse().ok()),
        burstiness: result.burstiness,
        concurrency: result.max_concurrency,
        throughput: result.request_throughput,
        failed: (count - served.len()).max(result.failed as usize),
        requests: served.iter().map(request).collect(),
        means: Means {
            requests: if count == 0 { result.completed } else { 0.0 },
            input_tokens: result.total_input_tokens / result.completed,
            output_tokens: result.total_output_tokens / result.completed,
            cached_tokens: None,
            ttft_ms: result.mean_ttft_ms,
            median_ttft_ms: result.median_ttft_ms,
            tpot_ms: result.mean_tpot_ms,
        },
        median_gap_ms: median(served.iter().flat_map(|&at| gaps(at))).or(result.median_itl_ms),
        gaps: served.iter().flat_map(|&at| gaps(at)).count(),
        for_details: match info.is_null() && result.model_id.is_some() {
            true => "benchmark with --save-detailed",
            false => "benchmark with SGLang's --output-details, or vLLM's --save-detailed",
        },
    })
}
