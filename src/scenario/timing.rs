//! The `timing` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How long a pass takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TimingSettings {
    /// constant: the length of every pass.
    pub pass_ms: Option<f64>,
}
