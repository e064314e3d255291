//! What each engine calls each figure.

use super::{Counter, Gauge, Measure};
use crate::scenario::EngineKind;

#[derive(Clone, Copy)]
pub enum Slot {
    Gauge(Gauge),
    Counter(Counter),
    Histogram(Measure, Part),
    CacheConfig,
}

#[derive(Clone, Copy)]
pub enum Part {
    Bucket,
    Count,
    Sum,
}

#[derive(Clone, Copy)]
pub struct Metric {
    pub kind: EngineKind,
    pub slot: Slot,
    /// An older or coarser name. Some releases have both, so it counts only without the other.
    pub is_fallback: bool,
}

/// Each figure with its names, the preferred one first.
struct Names {
    gauges: &'static [(Gauge, &'static [&'static str])],
    counters: &'static [(Counter, &'static [&'static str])],
    histograms: &'static [(Measure, &'static [&'static str])],
}

const VLLM: Names = Names {
    gauges: &[
        (Gauge::Running, &["num_requests_running"]),
        (Gauge::Waiting, &["num_requests_waiting"]),
        (Gauge::KvUsage, &["kv_cache_usage_perc", "gpu_cache_usage_perc"]),
    ],
    counters: &[
        (Counter::Finished, &["request_success"]),
        (Counter::Rejected, &["admission_rejections"]),
        (Counter::Preemptions, &["num_preemptions"]),
        (Counter::PromptTokens, &["prompt_tokens"]),
        (Counter::OutputTokens, &["generation_tokens"]),
        (Counter::CacheQueries, &["prefix_cache_queries", "gpu_prefix_cache_queries"]),
        (Counter::CacheHits, &["prefix_cache_hits", "gpu_prefix_cache_hits"]),
        (Counter::Drafts, &["spec_decode_num_drafts"]),
        (Counter::DraftTokens, &["spec_decode_num_draft_tokens"]),
        (Counter::AcceptedTokens, &["spec_decode_num_accepted_tokens"]),
    ],
    histograms: &[
        (Measure::Ttft, &["time_to_first_token_seconds"]),
        (Measure::Itl, &["inter_token_latency_seconds", "time_per_output_token_seconds"]),
        (Measure::Tpot, &["request_time_per_output_token_seconds"]),
        (Measure::E2e, &["e2e_request_latency_seconds"]),
        (Measure::QueueTime, &["request_queue_time_seconds"]),
        (Measure::PrefillTime, &["request_prefill_time_seconds"]),
        (Measure::DecodeTime, &["request_decode_time_seconds"]),
        (Measure::PromptLength, &["request_prompt_tokens"]),
        (Measure::OutputLength, &["request_generation_tokens"]),
    ],
};

const SGLANG: Names = Names {
    gauges: &[
        (Gauge::Running, &["num_running_reqs"]),
        (Gauge::Waiting, &["num_queue_reqs"]),
        (Gauge::KvUsage, &["full_token_usage", "token_usage"]),
        (Gauge::KvTokens, &["max_total_num_tokens"]),
        (Gauge::BlockSize, &["page_size"]),
        (Gauge::ContextLength, &["context_len"]),
    ],
    counters: &[
        (Counter::Finished, &["num_requests"]),
        (Counter::Preemptions, &["num_retracted_requests"]),
        (Counter::PromptTokens, &["prompt_tokens"]),
        (Counter::OutputTokens, &["generation_tokens"]),
        (Counter::CacheHits, &["cached_tokens"]),
    ],
    histograms: &[
        (Measure::Ttft, &["time_to_first_token_seconds"]),
        (Measure::Itl, &["inter_token_latency_seconds", "time_per_output_token_seconds"]),
        (Measure::Tpot, &["request_time_per_output_token_seconds"]),
        (Measure::E2e, &["e2e_request_latency_seconds"]),
        (Measure::QueueTime, &["queue_time_seconds"]),
        (Measure::PromptLength, &["prompt_tokens_histogram"]),
        (Measure::OutputLength, &["generation_tokens_histogram"]),
    ],
};

/// The engine that a metric belongs to, and the rest of its name. Collectors that allow no colon
/// in a name write `_`.
pub fn split_engine(name: &str) -> Option<(EngineKind, &str)> {
    let (engine, rest) = name.split_once([':', '_'])?;
    match engine {
        "vllm" => Some((EngineKind::Vllm, rest)),
        "sglang" => Some((EngineKind::Sglang, rest)),
        _ => None,
    }
}

/// None for the many that kvscope has no use for.
pub fn look_up(name: &str) -> Option<Metric> {
    fn find<T: Copy>(table: &[(T, &[&str])], name: &str) -> Option<(T, bool)> {
        table.iter().find_map(|&(figure, names)| {
            names.iter().position(|&known| known == name).map(|index| (figure, index > 0))
        })
    }
    let (kind, name) = split_engine(name)?;
    let names = if kind == EngineKind::Vllm { &VLLM } else { &SGLANG };
    let histogram =
        |stem, part| find(names.histograms, stem).map(|(it, old)| (Slot::Histogram(it, part), old));
    let (slot, is_fallback) = match name.rsplit_once('_')? {
        ("cache_config", "info") => (Slot::CacheConfig, false),
        (stem, "bucket") => histogram(stem, Part::Bucket)?,
        (stem, "count") => histogram(stem, Part::Count)?,
        (stem, "sum") => histogram(stem, Part::Sum)?,
        (stem, "total") => find(names.counters, stem).map(|(it, old)| (Slot::Counter(it), old))?,
        _ => find(names.gauges, name).map(|(it, old)| (Slot::Gauge(it), old))?,
    };
    Some(Metric { kind, slot, is_fallback })
}
