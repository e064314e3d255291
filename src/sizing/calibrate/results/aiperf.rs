//! AIPerf's summary, `profile_export_aiperf.json`, and its records, `profile_export.jsonl`.
//!
//! Its `inter_token_latency` is a request's mean gap, which is TPOT.

use serde_json::Value;

use super::observed::{Means, Observed, Request};
use crate::sizing::calibrate::benchmark::median;

const FOR_DETAILS: &str = "give profile_export.jsonl, which has each request";

/// A statistic of a metric that is a time.
fn millis(metric: &Value, statistic: &Value) -> Option<f64> {
    let per_unit = match metric["unit"].as_str()? {
        "ns" => 1e-6,
        "us" => 1e-3,
        "ms" => 1.0,
        "s" | "sec" => 1e3,
        _ => return None,
    };
    Some(statistic.as_f64()? * per_unit)
}

pub fn read_summary(summary: &Value) -> Result<Observed, String> {
    let mean = |name: &str| summary[name]["avg"].as_f64();
    let time = |name: &str, statistic: &str| millis(&summary[name], &summary[name][statistic]);
    let config = &summary["input_config"];
    // Earlier releases have one `loadgen` in place of phases.
    let phases = config["phases"].as_array().map_or(&[][..], Vec::as_slice).iter();
    let is_measured = |phase: &&Value| phase["kind"] != "warmup" && phase["name"] != "warmup";
    let phases: Vec<&Value> = phases.filter(is_measured).collect();
    let load = if let [only] = phases[..] { only } else { &config["loadgen"] };
    let rate = load["rate"].as_f64().or(load["request_rate"].as_f64());
    let concurrency = load["concurrency"].as_f64();
    if rate.or(concurrency).is_none() {
        return Err(format!("its load had no one rate or concurrency; {FOR_DETAILS}"));
    }
    let is_even = load["type"] == "constant" || load["request_rate_mode"] == "constant";
    let names = [&config["models"]["items"][0]["name"], &config["endpoint"]["model_names"][0]];
    Ok(Observed {
        model: names.iter().find_map(|name| name.as_str()).map(str::to_owned),
        rate,
        burstiness: is_even.then_some(f64::INFINITY).or(load["smoothness"].as_f64()),
        concurrency,
        throughput: mean("request_throughput"),
        failed: mean("error_request_count").unwrap_or(0.0) as usize,
        means: Means {
            requests: mean("request_count").unwrap_or(0.0),
            input_tokens: mean("input_sequence_length").unwrap_or(0.0),
            output_tokens: mean("output_sequence_length").unwrap_or(0.0),
            cached_tokens: mean("usage_prompt_cache_read_tokens"),
            ttft_ms: time("time_to_first_token", "avg"),
            median_ttft_ms: time("time_to_first_token", "p50"),
            tpot_ms: time("inter_token_latency", "avg"),
        },
        median_gap_ms: time("inter_chunk_latency", "p50"),
        for_details: FOR_DETAILS,
        ..Observed::default()
    })
}

pub fn read_records(
    records: impl Iterator<Item = Result<Value, String>>,
) -> Result<Observed, String> {
    let (mut observed, mut spans, mut gaps) = (Observed::default(), Vec::new(), Vec::new());
    for (number, record) in (1..).zip(records) {
        let record = record.map_err(|why| format!("record {number}: {why}"))?;
        let (about, metrics) = (&record["metadata"], &record["metrics"]);
        if about["benchmark_phase"] == "warmup" {
            continue;
        }
        let tokens = |name: &str| metrics[name]["value"].as_f64().map(|tokens| tokens as u32);
        let time = |name: &str| millis(&metrics[name], &metrics[name]["value"]);
        let seconds = |name: &str| about[name].as_f64().map(|nanos| nanos / 1e9);
        let lengths = tokens("input_sequence_length").zip(tokens("output_sequence_length"));
        let is_served = record["error"].is_null() && about["was_cancelled"] != true;
        let Some((input_tokens, output_tokens)) = lengths.filter(|_| is_served) else {
            observed.failed += 1;
            continue;
        };
        let span = seconds("request_start_ns").zip(seconds("request_end_ns"));
        spans.push(
            span.ok_or(format!("record {number} has no request_start_ns or request_end_ns"))?,
        );
        let chunks = &metrics["inter_chunk_latency"];
        gaps.extend(
            chunks["value"].as_array().into_iter().flatten().filter_map(|gap| millis(chunks, gap)),
        );
        observed.requests.push(Request {
            start_seconds: seconds("request_start_ns"),
            input_tokens,
            output_tokens,
            cached_tokens: tokens("usage_prompt_cache_read_tokens"),
            ttft_ms: time("time_to_first_token"),
            tpot_ms: time("inter_token_latency"),
        });
    }
    Ok(Observed {
        concurrency: clients(&spans),
        gaps: gaps.len(),
        median_gap_ms: median(gaps),
        ..observed
    })
}

/// The records do not say how they were paced. It was a closed loop if some began together, and
/// from then until the last began, nearly as many were always in flight, and never more.
fn clients(spans: &[(f64, f64)]) -> Option<f64> {
    let mut changes: Vec<(f64, f64)> =
        spans.iter().flat_map(|&(start, end)| [(start, 1.0), (end, -1.0)]).collect();
    changes.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (first, last) = (changes.first()?.0, changes.iter().rfind(|change| change.1 > 0.0)?.0);
    let usual = median(spans.iter().map(|(start, end)| end - start))?;
    let (mut in_flight, mut most, mut reached_at) = (0.0, 0.0, first);
    for &(time, change) in &changes {
        in_flight += change;
        if in_flight > most {
            (most, reached_at) = (in_flight, time);
        }
    }
    let busy: f64 = spans.iter().map(|&(start, end)| end.min(last) - start).sum();
    (reached_at - first < usual / 2.0 && busy >= 0.85 * most * (last - first)).then_some(most)
}
