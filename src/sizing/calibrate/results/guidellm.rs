//! GuideLLM's `benchmarks.json`.
//!
//! Its `inter_token_latency_ms` is a request's mean gap, which is TPOT. Its
//! `time_per_output_token_ms` is not: that includes the wait for the first token.

use serde_json::Value;

use super::observed::{Means, Observed, Request};

pub fn read(report: &Value) -> impl Iterator<Item = Result<Observed, String>> {
    report["benchmarks"].as_array().into_iter().flatten().map(benchmark)
}

/// The first of these that is there. Names before release 0.4 come last.
fn find<'a>(object: &'a Value, pointers: &[&str]) -> &'a Value {
    let found = pointers.iter().filter_map(|pointer| object.pointer(pointer));
    found.into_iter().find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

fn benchmark(benchmark: &Value) -> Result<Observed, String> {
    let strategy = find(benchmark, &["/config/strategy", "/args/strategy"]);
    let kind =
        strategy["type_"].as_str().ok_or("it has no config.strategy, so is not GuideLLM's")?;
    let totals = find(benchmark, &["/metrics/request_totals", "/request_totals"]);
    let total = |status: &str| totals[status].as_f64().unwrap_or(0.0);
    let figure =
        |name: &str, statistic: &str| benchmark["metrics"][name]["successful"][statistic].as_f64();
    let listed = benchmark["requests"]["successful"].as_array().into_iter().flatten();
    let mut requests: Vec<Request> = listed.filter_map(request).collect();
    // A sample says nothing of the load.
    if (requests.len() as f64) < total("successful") {
        requests.clear();
    }
    let model = find(benchmark, &["/config/backend/model", "/worker/backend_model"]);
    Ok(Observed {
        model: model.as_str().map(str::to_owned),
        rate: strategy["rate"].as_f64(),
        burstiness: (kind == "constant").then_some(f64::INFINITY),
        concurrency: match kind {
            "synchronous" => Some(1.0),
            "concurrent" => strategy["streams"].as_f64(),
            "throughput" => strategy["max_concurrency"].as_f64(),
            _ => None,
        },
        failed: (total("errored") + total("incomplete")) as usize,
        requests,
        means: Means {
            requests: total("successful"),
            input_tokens: figure("prompt_token_count", "mean").unwrap_or(0.0),
            output_tokens: figure("output_token_count", "mean").unwrap_or(0.0),
            cached_tokens: None,
            ttft_ms: figure("time_to_first_token_ms", "mean"),
            median_ttft_ms: figure("time_to_first_token_ms", "median"),
            tpot_ms: figure("inter_token_latency_ms", "mean"),
        },
        for_details: "have GuideLLM keep every request, not a sample",
        ..Observed::default()
    })
}

fn request(request: &Value) -> Option<Request> {
    let tokens = |name: &str| request[name].as_f64().map(|tokens| tokens as u32);
    Some(Request {
        start_seconds: find(request, &["/request_start_time", "/start_time"]).as_f64(),
        input_tokens: tokens("prompt_tokens")?,
        output_tokens: tokens("output_tokens")?,
        cached_tokens: tokens("cached_tokens"),
        ttft_ms: request["time_to_first_token_ms"].as_f64(),
        tpot_ms: request["inter_token_latency_ms"].as_f64(),
    })
}
