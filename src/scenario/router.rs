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
}
}

impl RouterSettings {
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
