//! The format of each part of a model's weights.

use super::model::Anatomy;
use crate::scenario::{ModelSpec, Precision};

/// The embeddings are always bf16.
#[derive(Clone, Copy, Debug)]
pub struct Formats {
    pub attention: Precision,
    pub dense: Precision,
    pub shared_experts: Precision,
    pub experts: Precision,
    int4_group: u32,
}

impl Formats {
    /// As the model's own checkpoint has them, or else as such checkpoints usually do.
    pub fn new(model: &ModelSpec, anatomy: &Anatomy, precision: Precision) -> Self {
        let own = model.checkpoint.filter(|checkpoint| checkpoint.precision == precision);
        let spares_attention = match precision {
            _ if own.is_some() => false,
            Precision::Bf16 | Precision::Fp8 => false,
            Precision::Fp4 => true,
            Precision::Nvfp4 | Precision::Int4 => anatomy.is_mixture(),
        };
        let own = own.unwrap_or_default();
        let usual = if spares_attention { Precision::Bf16 } else { precision };
        Self {
            attention: own.attention.unwrap_or(usual),
            dense: own.dense.unwrap_or(precision),
            shared_experts: own.shared_experts.unwrap_or(precision),
            experts: own.experts.unwrap_or(precision),
            int4_group: own.group_size.unwrap_or(128),
        }
    }

    /// For each weight, with its share of a scale.
    pub fn bytes(&self, format: Precision) -> f64 {
        match format {
            Precision::Bf16 => 2.0,
            Precision::Fp8 => 1.0,
            Precision::Fp4 => 0.5 + 1.0 / 32.0,
            Precision::Nvfp4 => 0.5 + 1.0 / 16.0,
            Precision::Int4 => 0.5 + 2.0 / f64::from(self.int4_group),
        }
    }
}
