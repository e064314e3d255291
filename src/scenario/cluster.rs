//! The `cluster` and `faults` sections.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EngineSettings, RouterSettings, TimingSettings};
use crate::base::time::Duration;

/// The workers: give `workers`, or `groups`, or `prefill` and `decode`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterSettings {
    /// How many equal workers. Default: 1.
    pub workers: Option<u32>,
    /// Workers with different settings behind one router.
    pub groups: Vec<GroupSettings>,
    /// Disaggregated: the pool that computes prompts.
    pub prefill: Option<GroupSettings>,
    /// Disaggregated: the pool that generates output.
    pub decode: Option<GroupSettings>,
    /// Disaggregated: the link between the pools. Default: instant.
    pub kv_transfer: Option<KvTransfer>,
    /// How long a worker added during the run takes to start. Default: 0.
    pub startup: Option<Duration>,
    /// Sets the number of `workers` as the run goes.
    pub autoscaler: Option<Autoscaler>,
}

/// Some equal workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GroupSettings {
    /// In `groups`: how events and the dashboard refer to it. Default: g0, g1, ...
    pub name: Option<String>,
    /// How many. Default: 1.
    pub workers: Option<u32>,
    /// Overrides keys of the top-level `engine`.
    pub engine: EngineSettings,
    /// Overrides keys of the top-level `timing`, or with another `kind` replaces it.
    pub timing: Option<TimingSettings>,
    /// In `prefill` and `decode`: overrides keys of the top-level `router`.
    pub router: Option<RouterSettings>,
    /// Sets the number of these workers as the run goes.
    pub autoscaler: Option<Autoscaler>,
}

/// The part of a request that a worker serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Aggregated,
    Prefill,
    Decode,
}

impl Role {
    /// By a key of [`ClusterSettings::parts`].
    pub fn of_part(key: &str) -> Self {
        match key {
            "cluster.prefill" => Self::Prefill,
            "cluster.decode" => Self::Decode,
            _ => Self::Aggregated,
        }
    }
}

/// The link that carries KV from a prefill worker to a decode worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KvTransfer {
    /// The speed of each worker's link.
    pub gigabytes_per_second: f64,
    /// Default: the model's.
    pub bytes_per_token: Option<u64>,
    /// What is sent. Default: full_prompt.
    #[serde(default)]
    pub mode: TransferMode,
    /// The transfers to or from a worker share its link. Default: true in version 2, false in
    /// version 1, where they do not slow each other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TransferMode {
    /// The whole prompt.
    #[default]
    FullPrompt,
    /// Only the blocks that the decode worker lacks.
    DestinationMissing,
}

/// Keeps a measure of load for each worker near a target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Autoscaler {
    /// What is measured. Default: in_flight.
    #[serde(default)]
    pub metric: ScalingMetric,
    /// The wanted value for each worker, above 0; for kv, a share up to 1.
    pub target: f64,
    /// The fewest workers, at least 1. Default: 1.
    pub min: Option<u32>,
    /// The most workers.
    pub max: u32,
    /// How often it decides, at least 1ms. Default: 5s.
    pub interval: Option<Duration>,
    /// How long it leaves the size alone after changing it. Default: 30s.
    pub cooldown: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScalingMetric {
    /// Requests given to a worker and not finished, with those waiting at the router.
    #[default]
    InFlight,
    /// Waiting requests, at the workers and at the router.
    Queue,
    /// The share of KV blocks in use.
    Kv,
}

/// What happens when things go wrong.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FaultSettings {
    /// What becomes of a failed worker's requests. Default: retry.
    pub on_worker_failure: FailurePolicy,
    /// How often one request is retried before it fails. Default: 3.
    pub max_retries: Option<u32>,
    /// Clients give up this long after arrival. Default: never.
    pub timeout: Option<Duration>,
    /// Some clients cancel.
    pub cancel: Option<Cancellation>,
    /// A request is shed if the queue it would join, the router's or a worker's, holds this many
    /// (at least 1). Default: no limit.
    pub max_queue: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailurePolicy {
    /// They go back to the router, keeping the output already sent.
    #[default]
    Retry,
    /// They fail.
    Fail,
}

/// A share of clients cancel their request if it has not ended in time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancellation {
    /// The share of clients, 0 to 1.
    pub share: f64,
    /// How long after arrival.
    pub after: Duration,
}
