//! A pass's time from the work in it and the speed of the GPU.
//!
//! ```text
//! pass = overheads + matrices + attention + collectives
//! ```
//!
//! Matrices and attention each take the longer of their arithmetic and their memory traffic.
//! Every coefficient is nanoseconds on one GPU, worked out once.

use std::sync::Arc;

use super::PassShape;
use super::constants::Constants;
use super::deployment::Deployment;
use crate::scenario::Precision;

#[derive(Clone, Debug)]
pub struct Roofline {
    per_pass: f64,
    per_request: f64,
    /// Collectives.
    per_token: f64,
    /// The weights that every token uses.
    dense: Matrices,
    /// The output embedding, which sees one token of a prefill.
    head: Matrices,
    experts: Matrices,
    /// By the tokens in a pass, the share of the experts that is read. The last stands for more.
    experts_read: Arc<[f64]>,
    kv_read: f64,
    prefill_pair: f64,
    decode_pair: f64,
}

#[derive(Clone, Copy, Debug)]
struct Matrices {
    read: f64,
    per_token: f64,
}

impl Matrices {
    #[inline]
    fn time(self, tokens: f64, share_read: f64) -> f64 {
        longer(self.read * share_read, self.per_token * tokens)
    }
}

/// `f64::max` without its handling of NaN, which costs several instructions.
#[inline]
fn longer(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

impl Roofline {
    pub fn new(deployment: &Deployment, constants: &Constants, speedup: f64) -> Self {
        let (model, gpu) = (&deployment.anatomy, deployment.gpu);
        let gpus = f64::from(deployment.gpus);
        let microsecond = 1e3 / speedup;
        let byte = 1.0 / (gpu.memory_gigabytes_per_second * constants.memory_efficiency * speedup);
        let flop = |tflops: f64, efficiency: f64| 1e-3 / (tflops * efficiency * gpus * speedup);
        let matrices = |params: f64, width: f64, tflops: Option<f64>| Matrices {
            read: params * width * byte / gpus,
            per_token: 2.0
                * params
                * flop(tflops.unwrap_or(gpu.bf16_tflops), constants.compute_efficiency),
        };

        let (attention_width, network_width) = deployment.weight_widths();
        let (attention_tflops, network_tflops) = match deployment.precision {
            Precision::Bf16 => (None, None),
            Precision::Fp8 => (gpu.fp8_tflops, gpu.fp8_tflops),
            Precision::Fp4 => (None, gpu.fp4_tflops),
        };
        let attention = matrices(model.attention_params, attention_width, attention_tflops);
        let network = matrices(model.dense_params, network_width, network_tflops);
        let experts = matrices(model.expert_params, network_width, network_tflops);

        let link = gpu.link_gigabytes_per_second.unwrap_or(32.0) * constants.link_efficiency;
        let latency = constants.collective_latency_us * libm::log2(gpus);
        let (collectives, vectors_sent) = collectives(deployment);
        let attention_flop = flop(gpu.bf16_tflops, constants.attention_efficiency);
        Self {
            per_pass: microsecond
                * (constants.pass_overhead_us
                    + model.layers * constants.layer_overhead_us
                    + collectives * latency),
            per_request: microsecond * constants.sequence_overhead_us,
            per_token: vectors_sent * 2.0 * model.hidden / (link * speedup),
            dense: Matrices {
                read: attention.read + network.read,
                per_token: attention.per_token + network.per_token,
            },
            head: matrices(model.head_params, 2.0, None),
            experts: Matrices { per_token: experts.per_token * model.expert_share, ..experts },
            experts_read: experts_read(deployment),
            kv_read: deployment.kv_bytes_per_token_and_gpu() * byte,
            prefill_pair: model.prefill_pair_flops * attention_flop,
            decode_pair: model.decode_pair_flops * attention_flop,
        }
    }

    /// The pass's time as a line in `decode_context`: its value at 0, and its slope.
    #[inline]
    pub fn line(&self, shape: &PassShape) -> (f64, f64) {
        let checked = u64::from(shape.draft_tokens) + 1;
        let decoded = u64::from(shape.decode_requests) * checked;
        let tokens = shape.prefill_tokens + decoded;
        let prefills = f64::from(shape.prefill_requests);
        let mut time = self.per_pass
            + self.per_request * (prefills + f64::from(shape.decode_requests))
            + self.per_token * real(tokens)
            + self.dense.time(real(tokens), 1.0)
            + self.head.time(prefills + real(decoded), 1.0);
        if let Some(&most) = self.experts_read.last() {
            let share = self.experts_read.get(tokens as usize).copied().unwrap_or(most);
            time += self.experts.time(real(tokens), share);
        }
        if shape.prefill_tokens > 0 {
            let read = self.kv_read * real(shape.prefill_context + shape.prefill_tokens);
            time += longer(read, self.prefill_pair * shape.prefill_attention as f64);
        }
        (time, longer(self.kv_read, self.decode_pair * real(checked)))
    }
}

/// A count as a float. By way of `i64` it is one instruction.
#[inline]
pub fn real(count: u64) -> f64 {
    count as i64 as f64
}

/// The collectives in a pass, and the hidden vectors that a GPU sends in them for each token.
fn collectives(deployment: &Deployment) -> (f64, f64) {
    let (model, gpus) = (deployment.model, f64::from(deployment.gpus));
    let layers = deployment.anatomy.layers;
    let remote = (gpus - 1.0) / gpus;
    // A ring all-reduce follows each layer's attention, and another its feed-forward network.
    let all_reduce = 2.0 * remote;
    if !deployment.expert_parallel {
        return (2.0 * layers, 2.0 * layers * all_reduce);
    }
    // Instead of the second, each GPU sends its share of the tokens to their experts and back.
    let expert_layers = layers - f64::from(model.first_k_dense_replace.unwrap_or(0));
    let all_to_all = f64::from(model.num_experts_per_tok.unwrap_or(0)) * remote / gpus;
    let all_reduces = 2.0 * layers - expert_layers;
    (all_reduces + 2.0 * expert_layers, all_reduces * all_reduce + 2.0 * expert_layers * all_to_all)
}

/// The share of its expert weights that the busiest GPU reads, for 0, 1, 2, ... tokens, if tokens
/// choose experts at random. Empty for a dense model.
fn experts_read(deployment: &Deployment) -> Arc<[f64]> {
    let Some(experts) = deployment.model.num_experts else { return Arc::new([]) };
    let gpus = f64::from(deployment.gpus);
    let missed = 1.0 - deployment.anatomy.expert_share;
    // The largest of n normal draws lies about sqrt(2 ln n) deviations above their mean.
    let deviations = if deployment.expert_parallel { (2.0 * libm::log(gpus)).sqrt() } else { 0.0 };
    let experts_per_gpu = f64::from(experts) / gpus;
    std::iter::successors(Some(1.0), |idle| Some(idle * missed))
        .take_while(|&idle| idle > 1e-4)
        .map(|idle: f64| {
            let deviation = (idle * (1.0 - idle) / experts_per_gpu).sqrt();
            (1.0 - idle + deviations * deviation).min(1.0)
        })
        .chain([1.0])
        .collect()
}
