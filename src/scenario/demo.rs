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
    /// Begin a chapter with this title. The keys `(` and `)` move by chapter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chapter: Option<String>,
    /// Select the request with this id, and its worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// How to draw the Schedule view.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<ScheduleSettings>,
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
    /// How the Schedule view is drawn at first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<ScheduleSettings>,
}

/// The form of the Schedule view. Default: one worker's requests, with a column for each pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScheduleSettings {
    /// Give a row to each worker of the cluster, and not to each request of one.
    pub all_workers: bool,
    /// Make width duration, with this much time across the screen.
    pub span: Option<Duration>,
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
    Schedule,
    // It needs two runs, so a scenario cannot name it.
    #[serde(skip)]
    Compare,
}
