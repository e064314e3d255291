//! The `captions` and `dashboard` sections, which never change a result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::time::Duration;

/// Text that the dashboard shows once. Give `at` or `when`, or both for the first time after.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Caption {
    /// What to say.
    pub text: String,
    /// Show it at this time.
    pub at: Option<Duration>,
    /// Show it when this breakpoint condition first holds.
    pub when: Option<String>,
    /// Pause there.
    #[serde(default)]
    pub pause: bool,
    /// Switch to this view.
    pub view: Option<View>,
    /// Select this worker.
    pub worker: Option<u32>,
    /// Go on at this speed.
    pub speed: Option<f64>,
}

/// How the dashboard starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DashboardSettings {
    /// Simulated seconds for each real second, at least 0.01.
    pub speed: Option<f64>,
    /// Start paused.
    pub paused: bool,
    /// The first view. Default: cluster.
    pub view: Option<View>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename = "ViewName", rename_all = "snake_case")]
pub enum View {
    #[default]
    Cluster,
    Worker,
    Requests,
    Router,
    Report,
    // It needs two runs, so a scenario cannot name it.
    #[serde(skip)]
    Compare,
}
