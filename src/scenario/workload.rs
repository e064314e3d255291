//! The `workload` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The traffic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkloadSettings {
    /// Divides arrival times and think times. Default: 1.
    pub speedup: Option<f64>,
    /// Closed loop: keep this many requests or conversations in flight, and ignore timestamps.
    pub concurrency: Option<u32>,
}
