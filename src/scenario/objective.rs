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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tpot_ms: Option<f64>,
    /// The older name of `tpot_ms`.
    pub itl_ms: Option<f64>,
    /// A request's longest time between two tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_gap_ms: Option<f64>,
    /// Time to last token.
    pub e2e_ms: Option<f64>,
    /// The share of requests, above 0 and up to 100, that must be within each bound. Default: 99.
    pub percentile: Option<f64>,
    /// Classes of traffic with their own objective, which replaces this one for them.
    pub classes: BTreeMap<String, Objective>,
}

impl Objective {
    /// Whether it, or one of its classes, bounds anything.
    pub fn has_bound(&self) -> bool {
        self.bounds().iter().any(|(_, bound)| bound.is_some())
            || self.classes.values().any(Self::has_bound)
    }

    /// By key.
    pub(super) fn bounds(&self) -> [(&'static str, Option<f64>); 5] {
        [
            ("ttft_ms", self.ttft_ms),
            ("tpot_ms", self.tpot_ms),
            ("itl_ms", self.itl_ms),
            ("max_gap_ms", self.max_gap_ms),
            ("e2e_ms", self.e2e_ms),
        ]
    }
}
