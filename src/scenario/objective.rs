//! The `slo` section.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Latency bounds. A request is good if it completes within every bound given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Objective {
    /// Time to first token.
    pub ttft_ms: Option<f64>,
    /// A request's mean time between tokens.
    pub itl_ms: Option<f64>,
    /// Time to last token.
    pub e2e_ms: Option<f64>,
    /// The share of requests, above 0 and up to 100, that must be within each bound. Default: 99.
    pub percentile: Option<f64>,
    /// Classes of traffic with their own objective, which replaces this one for them.
    pub classes: BTreeMap<String, Objective>,
}
