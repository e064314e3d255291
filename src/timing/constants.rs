//! The roofline's constants, with their built-in values.

use crate::scenario::{Calibration, EngineKind, Precision, TimingSettings};

/// [`Calibration`] with every value filled in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Constants {
    pub compute_efficiency: f64,
    pub attention_efficiency: f64,
    pub memory_efficiency: f64,
    pub link_efficiency: f64,
    pub layer_overhead_us: f64,
    pub collective_latency_us: f64,
    pub pass_overhead_us: f64,
    pub sequence_overhead_us: f64,
}

impl Constants {
    /// What the settings leave out comes from the fit that docs/timing.md describes.
    pub fn new(settings: &TimingSettings, engine: EngineKind) -> Self {
        let given = settings.calibration.unwrap_or_default();
        // Quantized kernels come less near their higher peak.
        let compute_efficiency = match settings.precision.unwrap_or_default() {
            Precision::Bf16 => 0.572,
            Precision::Fp8 | Precision::Fp4 => 0.43,
        };
        let (pass_overhead_us, sequence_overhead_us) = match engine {
            EngineKind::Vllm | EngineKind::Static => (2220.0, 34.2),
            EngineKind::Sglang => (1490.0, 27.5),
            EngineKind::Trtllm => (778.0, 6.32),
        };
        Self {
            compute_efficiency: given.compute_efficiency.unwrap_or(compute_efficiency),
            attention_efficiency: given.attention_efficiency.unwrap_or(0.691),
            memory_efficiency: given.memory_efficiency.unwrap_or(0.917),
            link_efficiency: given.link_efficiency.unwrap_or(0.678),
            layer_overhead_us: given.layer_overhead_us.unwrap_or(29.8),
            collective_latency_us: given.collective_latency_us.unwrap_or(2.68),
            pass_overhead_us: given.pass_overhead_us.unwrap_or(pass_overhead_us),
            sequence_overhead_us: given.sequence_overhead_us.unwrap_or(sequence_overhead_us),
        }
    }
}

impl From<Constants> for Calibration {
    fn from(constants: Constants) -> Self {
        Self {
            compute_efficiency: Some(constants.compute_efficiency),
            attention_efficiency: Some(constants.attention_efficiency),
            memory_efficiency: Some(constants.memory_efficiency),
            link_efficiency: Some(constants.link_efficiency),
            layer_overhead_us: Some(constants.layer_overhead_us),
            collective_latency_us: Some(constants.collective_latency_us),
            pass_overhead_us: Some(constants.pass_overhead_us),
            sequence_overhead_us: Some(constants.sequence_overhead_us),
        }
    }
}
