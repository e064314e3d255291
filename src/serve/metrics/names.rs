//! The names and bucket edges of vLLM 0.35.

pub const FINISH_REASONS: [&str; 5] = ["stop", "length", "abort", "error", "repetition"];
pub const PROMPT_SOURCES: [&str; 3] = ["local_compute", "local_cache_hit", "external_kv_transfer"];
pub const MOST_EDGES: usize = FIRST_TOKEN.len();

const FIRST_TOKEN: &[f64] = &[
    0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0,
    20.0, 40.0, 80.0, 160.0, 640.0, 2560.0,
];
const GAPS: &[f64] = &[
    0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0, 20.0,
    40.0, 80.0,
];
const LATENCIES: &[f64] = &[
    0.3, 0.5, 0.8, 1.0, 1.5, 2.0, 2.5, 5.0, 10.0, 15.0, 20.0, 30.0, 40.0, 50.0, 60.0, 120.0, 240.0,
    480.0, 960.0, 1920.0, 7680.0,
];
/// Shown only up to `max_model_len`.
pub const LENGTHS: &[f64] = &[
    1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0, 1e3, 2e3, 5e3, 1e4, 2e4, 5e4, 1e5, 2e5,
    5e5, 1e6, 2e6,
];
const PASS_SIZES: &[f64] =
    &[1.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1024.0, 2048.0, 4096.0, 8192.0, 16384.0];
const CHOICES: &[f64] = &[1.0, 2.0, 5.0, 10.0, 20.0];
const PREEMPTIONS: &[f64] = &[1.0, 2.0, 3.0, 4.0, 5.0, 10.0, 20.0];

#[derive(Clone, Copy)]
pub enum Counter {
    PromptTokens,
    CachedPromptTokens,
    GenerationTokens,
    Preemptions,
    CacheQueries,
    CacheHits,
}

impl Counter {
    /// Name and help, in the order of the variants.
    pub const ALL: [(&str, &str); 6] = [
        ("prompt_tokens_total", "Prompt tokens of requests that have had a first token."),
        ("prompt_tokens_cached_total", "Those of them that were not computed here."),
        ("generation_tokens_total", "Output tokens."),
        ("num_preemptions_total", "Preemptions."),
        ("prefix_cache_queries_total", "Tokens looked up in the cache, at first admissions."),
        ("prefix_cache_hits_total", "Those of them that were found."),
    ];
}

#[derive(Clone, Copy)]
pub enum Measure {
    FirstToken,
    TokenGap,
    TimePerToken,
    Latency,
    QueueTime,
    PrefillTime,
    DecodeTime,
    InferenceTime,
    PromptTokens,
    GenerationTokens,
    MostGenerationTokens,
    MaxTokens,
    ComputedTokens,
    PassTokens,
    Choices,
    Preemptions,
}

impl Measure {
    /// Name, help and edges, in the order of the variants.
    pub const ALL: [(&str, &str, &[f64]); 16] = [
        ("time_to_first_token_seconds", "From arrival to the first token.", FIRST_TOKEN),
        ("inter_token_latency_seconds", "Each gap between tokens.", GAPS),
        ("request_time_per_output_token_seconds", "A request's mean gap between tokens.", GAPS),
        ("e2e_request_latency_seconds", "From arrival to the end.", LATENCIES),
        ("request_queue_time_seconds", "From arrival to the first admission.", LATENCIES),
        ("request_prefill_time_seconds", "From that admission to the first token.", LATENCIES),
        ("request_decode_time_seconds", "From the first token to the last.", LATENCIES),
        ("request_inference_time_seconds", "Prefill and decode together.", LATENCIES),
        ("request_prompt_tokens", "The length of a prompt.", LENGTHS),
        ("request_generation_tokens", "The length of an output.", LENGTHS),
        ("request_max_num_generation_tokens", "The length of a request's longest output.", LENGTHS),
        ("request_params_max_tokens", "The output that was asked for.", LENGTHS),
        ("request_prefill_kv_computed_tokens", "Prompt tokens that were not cached.", LENGTHS),
        (
            "iteration_tokens_total",
            "A pass's output, and the uncached prompts of its first tokens.",
            PASS_SIZES,
        ),
        ("request_params_n", "Outputs in a request.", CHOICES),
        ("request_num_preemptions", "How often a request was preempted.", PREEMPTIONS),
    ];

    pub fn edges(self) -> &'static [f64] {
        Self::ALL[self as usize].2
    }
}
