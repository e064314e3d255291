//! What each figure and mark on screen means.

#[rustfmt::skip]
pub const METRICS: &[(&str, &str)] = &[
    ("pass", "One run of the model over a batch. The header counts those started, on all workers."),
    ("queue", "Requests that a worker has been given and is not running. The total adds those held at the router."),
    ("in flight", "All that have arrived and not ended, the queue included."),
    ("KV blocks", "The cache of attention state. ■ active blocks are held by requests; □ cached ones are kept for a later hit, and can be evicted; · free ones are empty."),
    ("used", "The share of KV blocks that are active."),
    ("preemption", "With no block left, the scheduler stops a running request and takes its blocks."),
    ("recomputed", "Tokens computed a second time after a preemption."),
    ("hit", "The share of prompt tokens found in the cache at first admission."),
    ("busy", "The share of a worker's time spent in passes."),
    ("prefill", "Computing a prompt, in chunks that fit the token budget of a pass."),
    ("decode", "Generating output: a token for each running request in each pass."),
    ("TTFT", "Time to first token, from arrival. A request counts from its first token on."),
    ("ITL", "Inter-token latency: the gap between two tokens of a request."),
    ("TPOT", "Time per output token: a request's mean ITL."),
    ("E2E", "End-to-end latency, from arrival to the last token."),
    ("p50, p99", "Half of the samples, or 99 in 100, are at most this."),
    ("Tokens/s", "Output tokens made in each simulated second."),
    ("goodput", "Requests each second that complete within the objective, the scenario's slo."),
    ("overlap", "Leading blocks of a prompt that the router believes a worker has cached."),
    ("cost", "The KV router's score, in blocks: prefill left to do, plus KV load."),
    ("skew", "The busiest worker's figure over the mean. 1× is even."),
    ("GPU-hours", "GPUs times the time for which they were provisioned."),
    ("so far", "A figure covers the run up to now. A chart reads out its last point, or the one at the cursor."),
    ("… ┃ +2", "There is more than fits. Z enlarges a panel; so does a click on its title, and a right click hides it."),
    ("timeline", "● the present, ▴ preemptions, × misses and losses, ◇ scenario events. Click or drag to seek."),
];

/// The same for real servers.
#[rustfmt::skip]
pub const REAL_METRICS: &[(&str, &str)] = &[
    ("scrape", "One reading of a server's /metrics. Nothing is known of the time between two."),
    ("worker", "One engine of a server: a scheduler with its own KV cache."),
    ("queue", "Requests that wait in an engine. Those held before it, by a gateway say, are not seen."),
    ("in flight", "Those that run or wait."),
    ("used", "The share of the KV cache that requests hold. Metrics do not tell cached blocks from free ones."),
    ("preemption", "With no block left, the scheduler stops a running request and takes its blocks. SGLang calls it a retraction."),
    ("hit", "The share of prompt tokens found in the cache."),
    ("TTFT", "Time to first token, as the server measures it."),
    ("ITL", "Inter-token latency: the gap between two tokens of a request."),
    ("~p50, ~p99", "Estimated from the server's histogram, so only as fine as its buckets. A mean is exact."),
    ("Tokens/s", "Output tokens made in each second."),
    ("so far", "Counted from the first scrape, through any restart."),
    ("-", "The metrics do not give this figure."),
    ("░ no data", "No scrape succeeded. Totals and charts are of the workers that answered."),
    ("… ┃ +2", "There is more than fits. Z enlarges a panel; so does a click on its title, and a right click hides it."),
    ("timeline", "● what is shown, ▴ preemptions, × lost scrapes and rejections, ◇ restarts. Click or drag to seek."),
];
