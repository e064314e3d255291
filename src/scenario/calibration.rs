//! `timing.calibration`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Invalid;
use super::timing::within;

/// The roofline's constants. One that is left out keeps its built-in value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Calibration {
    /// Which built-in values fill the gaps: 2, or 1 for those of kvscope 0.1, in which the terms
    /// after `sequence_overhead_us` cost nothing. Default: 1, unless one of those is given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// The share of peak arithmetic that matrix multiplications reach.
    pub compute_efficiency: Option<f64>,
    /// The share of peak arithmetic that attention reaches.
    pub attention_efficiency: Option<f64>,
    /// The share of peak memory bandwidth that reading weights reaches.
    pub memory_efficiency: Option<f64>,
    /// The share of peak link bandwidth that collectives reach.
    pub link_efficiency: Option<f64>,
    /// The time of a layer's small kernels, whatever the batch.
    pub layer_overhead_us: Option<f64>,
    /// The latency of a collective, for each doubling of the GPUs.
    pub collective_latency_us: Option<f64>,
    /// The engine's own time in every pass.
    pub pass_overhead_us: Option<f64>,
    /// The engine's own time for each request in a pass.
    pub sequence_overhead_us: Option<f64>,
    /// The time to start a collective, however few the GPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collective_overhead_us: Option<f64>,
    /// The CPU's time to form a pass, which `async_scheduling` hides behind the pass before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduling_overhead_us: Option<f64>,
    /// The CPU's time to launch a layer's kernels, which bounds a pass with a prefill from below.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch_overhead_us: Option<f64>,
    /// The hidden vectors that a layer's small kernels read and write for each token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activation_traffic: Option<f64>,
    /// The speed of reading KV, over that of reading weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_read_ratio: Option<f64>,
    /// The efficiency of the experts' arithmetic, over `compute_efficiency`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expert_compute_ratio: Option<f64>,
    /// How unequal the experts' popularity is, as its variance over its squared mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expert_skew: Option<f64>,
}

impl Calibration {
    /// Whether it stands on the built-in values of kvscope 0.1.
    pub fn is_first_revision(&self) -> bool {
        let later = [
            self.collective_overhead_us,
            self.scheduling_overhead_us,
            self.launch_overhead_us,
            self.activation_traffic,
            self.kv_read_ratio,
            self.expert_compute_ratio,
            self.expert_skew,
        ];
        self.revision.map_or(later.iter().all(Option::is_none), |revision| revision == 1)
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        [
            ("revision", self.revision.map(f64::from), 1.0, 2.0),
            ("compute_efficiency", self.compute_efficiency, 0.001, 1.0),
            ("attention_efficiency", self.attention_efficiency, 0.001, 1.0),
            ("memory_efficiency", self.memory_efficiency, 0.001, 1.0),
            ("link_efficiency", self.link_efficiency, 0.001, 1.0),
            ("layer_overhead_us", self.layer_overhead_us, 0.0, 1e7),
            ("collective_latency_us", self.collective_latency_us, 0.0, 1e7),
            ("pass_overhead_us", self.pass_overhead_us, 0.0, 1e7),
            ("sequence_overhead_us", self.sequence_overhead_us, 0.0, 1e7),
            ("collective_overhead_us", self.collective_overhead_us, 0.0, 1e7),
            ("scheduling_overhead_us", self.scheduling_overhead_us, 0.0, 1e7),
            ("launch_overhead_us", self.launch_overhead_us, 0.0, 1e7),
            ("activation_traffic", self.activation_traffic, 0.0, 1e4),
            ("kv_read_ratio", self.kv_read_ratio, 0.001, 10.0),
            ("expert_compute_ratio", self.expert_compute_ratio, 0.001, 10.0),
            ("expert_skew", self.expert_skew, 0.0, 100.0),
        ]
        .into_iter()
        .try_for_each(|(key, value, min, max)| within(key, value, min, max))
        .map_err(|invalid| Invalid::new(format!("calibration.{}", invalid.key), invalid.message))
    }
}
