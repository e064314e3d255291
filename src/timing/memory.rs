//! The memory that a GPU has left for KV.

use super::Deployment;
use crate::scenario::EngineKind;

pub const GIB: f64 = (1_u64 << 30) as f64;
const MIB: f64 = (1 << 20) as f64;
/// What the driver and the libraries keep, and what the buffers of collectives add.
const RUNTIME: f64 = 0.55 * GIB;
const COLLECTIVES: f64 = 0.25 * GIB;
/// The sampler's trial run holds about eight float32 copies of the logits of 256 requests.
const SAMPLER_BYTES_PER_LOGIT: f64 = 256.0 * 32.0;
/// The trial run of an image encoder.
const ENCODER_WORKSPACE: f64 = 3.0 * GIB;
/// CUDA graphs lie outside an engine's share of the memory, as long as there is room there.
const GRAPHS: f64 = 1.5 * GIB;
/// All of these together, as a calibration of the first revision took them.
const PLAIN_WORKSPACE: f64 = 2.0 * GIB;

impl Deployment {
    /// In bytes, on one GPU. Negative if the weights themselves do not fit.
    pub fn kv_memory(&self) -> f64 {
        if let Some(given) = self.kv_memory_gib {
            return given * GIB;
        }
        let memory = self.gpu.memory_gib * GIB;
        let share = memory * self.memory_utilization();
        let weights = self.weight_bytes_per_gpu();
        if self.is_plain {
            return share - PLAIN_WORKSPACE - weights;
        }
        let encoder = self.model.encoder_parameters.unwrap_or(0) as f64;
        let is_alone = self.expert_gpus() * self.server.stages == 1;
        let fixed = RUNTIME + if is_alone { 0.0 } else { COLLECTIVES };
        let held = weights + fixed + 2.0 * encoder / f64::from(self.gpus);
        let activations = self.activation_bytes();
        // SGLang's share is of weights and KV alone.
        let within = if self.server.kind == EngineKind::Sglang { 0.0 } else { activations };
        (share - within).min(memory - GRAPHS - activations) - held
    }

    pub fn memory_utilization(&self) -> f64 {
        self.memory_utilization.unwrap_or_else(|| match self.server.kind {
            EngineKind::Vllm if self.server.real_defaults => 1.0,
            EngineKind::Sglang if self.server.real_defaults => self.sglang_fraction(),
            _ => 0.9,
        })
    }

    /// At their peak: in a full pass, in the sampler or in an image encoder.
    fn activation_bytes(&self) -> f64 {
        let model = &self.anatomy;
        let values = 3.0 * model.widest / f64::from(self.gpus) + 4.0 * model.hidden;
        // A budget that stands for no limit is never used up.
        let pass = 2.0 * values * f64::from(self.server.token_budget.min(65_536));
        let sampler = SAMPLER_BYTES_PER_LOGIT * f64::from(self.model.vocab_size);
        pass.max(sampler) + self.model.encoder_parameters.map_or(0.0, |_| ENCODER_WORKSPACE)
    }

    /// SGLang 1.0.1's default for `--mem-fraction-static`.
    fn sglang_fraction(&self) -> f64 {
        let (memory, is_wide) = (self.gpu.memory_gib, self.gpus >= 4);
        let (decode_batch, prefill_graphs) = match memory {
            ..20.0 => (8.0, 42.0),
            ..60.0 => (if is_wide { 160.0 } else { 128.0 }, 50.0),
            ..160.0 => (if is_wide { 512.0 } else { 256.0 }, 58.0),
            _ => (512.0, 74.0),
        };
        let graphs = if self.anatomy.parts.latent > 0.0 { 1536.0 } else { 8.0 * prefill_graphs };
        let chunk = f64::from(self.server.token_budget.clamp(2048, 65_536));
        let gpus = f64::from(self.expert_gpus() * self.server.stages);
        let reserve = 512.0 + 1.5 * chunk + 128.0 * gpus + 2.0 * decode_batch + graphs;
        let reserve = reserve.max(if memory > 60.0 { 10_240.0 } else { 0.0 }) * MIB;
        ((1.0 - reserve / (memory * GIB)) * 1e3).round().max(10.0) / 1e3
    }
}
