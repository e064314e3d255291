//! A scenario: the cluster, its traffic and what happens to them. Plain data, as the YAML has it.
//!
//! The doc comments on these types become the descriptions in the JSON Schema.

mod calibration;
mod cluster;
mod defaults;
mod demo;
mod engine;
mod events;
mod hardware;
mod invalid;
mod layers;
mod limits;
mod model;
mod objective;
mod router;
mod tiers;
mod timing;
mod unused;
mod validate;
mod workload;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    calibration::*,
    cluster::*,
    defaults::Defaults,
    demo::*,
    engine::*,
    events::*,
    hardware::*,
    invalid::*,
    layers::*,
    limits::{MAX_EVENTS, MAX_TOKENS},
    model::*,
    objective::*,
    router::*,
    tiers::*,
    timing::*,
    unused::given,
    workload::*,
};
use crate::base::time::Duration;

/// A cluster, its traffic and what happens to them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// Chooses the defaults: 2 for those of the real engines. Default: 1.
    pub version: Option<u32>,
    /// A title for the dashboard and the report.
    pub name: Option<String>,
    /// What to watch for, shown in the dashboard.
    pub description: Option<String>,
    /// Seeds every random choice.
    pub seed: u64,
    /// The traffic.
    pub workload: WorkloadSettings,
    /// The workers.
    pub cluster: ClusterSettings,
    /// How requests are placed on workers.
    pub router: RouterSettings,
    /// Each worker's scheduler and KV cache.
    pub engine: EngineSettings,
    /// How long a pass takes.
    pub timing: TimingSettings,
    /// KV storage below the GPU.
    pub kv_tiers: Option<TierSettings>,
    /// What happens when things go wrong.
    pub faults: FaultSettings,
    /// The latency objective.
    pub slo: Option<Objective>,
    /// Requests that arrive before this are left out of the latency and throughput figures.
    pub warmup: Option<Duration>,
    /// Things that happen at a time.
    pub events: Vec<TimedEvent>,
    /// Conditions that pause the dashboard, like `queue > 20`.
    pub breakpoints: Vec<String>,
    /// Text that the dashboard shows as the run goes.
    pub captions: Vec<Caption>,
    /// How the dashboard starts.
    pub dashboard: DashboardSettings,
}

impl Scenario {
    pub fn version(&self) -> u32 {
        self.version.unwrap_or(1)
    }
}

/// Gives a struct of options `or`, which fills its gaps from another. It takes the struct itself,
/// or the names of its fields.
macro_rules! layered {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty,)+ }) => {
        $(#[$meta])* pub struct $name { $($(#[$doc])* pub $field: $type,)+ }
        $crate::scenario::layered!($name { $($field),+ });
    };
    ($settings:ident { $($field:ident),+ $(,)? }) => {
        impl $settings {
            /// These settings, with whatever they leave out taken from `base`.
            pub fn or(&self, base: &Self) -> Self {
                Self { $($field: Option::or(Clone::clone(&self.$field), Clone::clone(&base.$field))),+ }
            }

            /// The same, but only for the keys that `base` has.
            #[allow(dead_code, reason = "only some sections have keys that depend on their kind")]
            pub(super) fn over(&self, base: &Self) -> Self {
                let both = self.or(base);
                Self { $($field: both.$field.filter(|_| base.$field.is_some())),+ }
            }
        }
    };
}
use layered;
