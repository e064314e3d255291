//! The `router` section. Every key is optional, so that a pool or an event can override a few.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Role;
use crate::base::time::Duration;

super::layered! {
/// How requests are placed on workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RouterSettings {
    /// The policy. Default: round_robin.
    pub kind: Option<RouterKind>,
    /// kv: credit for each block cached on the GPU. Default: 1.
    pub overlap_score_credit: Option<f64>,
    /// kv: shrinks that credit on workers with a prefill backlog. Default: 0.
    pub overlap_score_credit_decay: Option<f64>,
    /// kv: the weight of prefill work in the cost. Default: 1.
    pub prefill_load_scale: Option<f64>,
    /// kv: blocks charged for each request in flight. Default: 0.
    pub decode_active_request_weight: Option<f64>,
    /// kv: credit for each block in host memory, 0 to 1. Default: 0.75.
    pub host_cache_hit_weight: Option<f64>,
    /// kv: credit for each block on disk, 0 to 1. Default: 0.25.
    pub disk_cache_hit_weight: Option<f64>,
    /// kv: 0 picks the lowest cost; more spreads the choice. Default: 0.
    #[serde(alias = "router_temperature")]
    pub temperature: Option<f64>,
    /// kv: count the prompt blocks of requests in flight. Default: true.
    #[serde(alias = "router_track_active_blocks")]
    pub track_active_blocks: Option<bool>,
    /// Count prefill work, which the queue and the credit for cached blocks need. Default: true.
    #[serde(alias = "router_track_prefill_tokens")]
    pub track_prefill_tokens: Option<bool>,
    /// kv: count a block that requests in flight share only once. Default: true.
    #[serde(alias = "router_assume_kv_reuse")]
    pub assume_kv_reuse: Option<bool>,
    /// How late the router hears of the workers' KV events. Default: 0.
    pub kv_event_delay: Option<Duration>,
    /// Hold requests at the router while every worker has more prefill booked than this many
    /// token budgets. Default: never hold.
    #[serde(alias = "router_queue_threshold")]
    pub queue_threshold: Option<f64>,
    /// The order of the router's queue. Default: fcfs.
    #[serde(alias = "router_queue_policy")]
    pub queue_policy: Option<QueuePolicy>,
    /// Gives these classes of traffic their own queues, which take turns.
    pub queue_classes: Option<Vec<QueueClass>>,
    /// kv, llm_d: learn what is cached from the workers' KV events, and not from its own
    /// placements. Default: true for kv, false for llm_d.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub use_kv_events: Option<bool>,
    /// kv without events: the seconds for which a placed prompt counts as cached. Default: 120.
    #[serde(skip_serializing_if = "Option::is_none", alias = "router_ttl_secs")]
    pub ttl_secs: Option<f64>,
    /// kv with events: also count a placed prompt as cached, for this many seconds. Default: off.
    #[serde(skip_serializing_if = "Option::is_none", alias = "router_predicted_ttl_secs")]
    pub predicted_ttl_secs: Option<f64>,
    /// kv: prefill on the decode worker when it has most of the prompt cached. Default: false.
    #[serde(skip_serializing_if = "Option::is_none", alias = "conditional_disagg_enabled")]
    pub conditional_disagg: Option<bool>,
    /// kv: do so only with fewer uncached tokens than this. Default: 2048.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conditional_disagg_eff_isl_threshold: Option<u32>,
    /// kv: and only if they are less than this share of the prompt. Default: 0.7.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conditional_disagg_eff_isl_ratio_threshold: Option<f64>,
    /// cache_aware: follow a match of more than this share of the prompt. Default: 0.3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_threshold: Option<f64>,
    /// cache_aware: load is uneven if the most in flight exceed the least by more than this,
    /// and by `balance_rel_threshold`. Default: 64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balance_abs_threshold: Option<u32>,
    /// cache_aware: the same, as a factor. Default: 1.5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balance_rel_threshold: Option<f64>,
    /// cache_aware: the seconds between two trims of its tree. Default: 60.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eviction_interval_secs: Option<f64>,
    /// cache_aware: the characters that a trim leaves each worker, at four to a token.
    /// Default: 67108864.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tree_size: Option<u64>,
    /// power_of_two: the time between two polls of the workers' loads. Default: 30s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_startup_check_interval: Option<Duration>,
    /// llm_d: the weight of a short queue. Default: 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_weight: Option<f64>,
    /// llm_d: the weight of free KV. Default: 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_utilization_weight: Option<f64>,
    /// llm_d: the weight of a matched prefix. Default: 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix_weight: Option<f64>,
    /// llm_d: the time between two scrapes of the workers' metrics, at least 50ms. Default: 50ms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_metrics_interval: Option<Duration>,
    /// llm_d: the waiting requests that saturate a worker. A saturated pool rejects requests of
    /// negative priority. Default: 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_depth_threshold: Option<u32>,
    /// llm_d: the share of KV in use that saturates a worker. Default: 0.8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_cache_util_threshold: Option<f64>,
    /// llm_d: a worker whose metrics are older than this counts as saturated. Default: 200ms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics_staleness_threshold: Option<Duration>,
    /// session: under `serve`, the header or body field that names a request's session.
    /// Default: x-session-id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_key: Option<String>,
    /// session: a request without one goes to the worker that was sent the fewest in this time.
    /// Default: 60s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_stats_window: Option<Duration>,
    /// vllm_dp: the API servers, each of which balances on its own. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_server_count: Option<u32>,
}
}

impl RouterSettings {
    /// What is in force for a pool that has these as its own keys, under the `top`-level ones.
    pub fn in_role(&self, role: Role, top: &Self) -> Self {
        let mut implied = Self::of_role(role);
        // To prefill on a decode worker is worth it only where the prompt is cached.
        if self.conditional_disagg.or(top.conditional_disagg) == Some(true) {
            implied.overlap_score_credit = None;
        }
        self.or(&implied).or(top)
    }

    pub fn session_key(&self) -> &str {
        self.session_key.as_deref().unwrap_or("x-session-id")
    }

    /// A pool's defaults: below its own keys, and above the top-level ones.
    pub fn of_role(role: Role) -> Self {
        match role {
            Role::Aggregated => Self::default(),
            // A prefill worker's load is all prefill, and a decode worker's all blocks.
            Role::Prefill => Self { track_active_blocks: Some(false), ..Self::default() },
            Role::Decode => Self {
                overlap_score_credit: Some(0.0),
                assume_kv_reuse: Some(false),
                track_prefill_tokens: Some(false),
                ..Self::default()
            },
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RouterKind {
    /// Each worker in turn.
    #[default]
    RoundRobin,
    /// Any worker.
    Random,
    /// The worker with the fewest requests in flight.
    LeastLoaded,
    /// The worker with the lowest cost, from its cached prefix and its load.
    #[serde(alias = "kv_router")]
    Kv,
    /// SGLang's gateway: the worker that was sent the longest prefix, unless load is uneven.
    CacheAware,
    /// SGLang's gateway: the less loaded of two workers drawn at random, as last polled.
    PowerOfTwo,
    /// llm-d's endpoint picker: the best sum of scores for queue, free KV and prefix.
    #[serde(alias = "llm-d")]
    LlmD,
    /// vLLM's production stack: each session keeps to one worker, by a ring of hashes.
    Session,
    /// vLLM's data-parallel balancer: the rank with the fewest waiting and running.
    VllmDp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum QueuePolicy {
    /// Oldest first; each point of `priority` counts as a second of waiting.
    #[default]
    Fcfs,
    /// Newest first.
    Lcfs,
    /// Fewest uncached tokens first, weighted by `priority`.
    Wspt,
}

/// A class of traffic with its own queue. Other traffic shares one queue with a quantum of 1024.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QueueClass {
    /// The class, as the workload names it.
    pub name: String,
    /// The uncached tokens it may send in each turn, at least 1.
    pub quantum: u32,
    /// Default: the router's.
    pub queue_policy: Option<QueuePolicy>,
}
