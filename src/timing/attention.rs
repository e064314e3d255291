//! The time of attention, over every layer with the same reach. Times are in nanoseconds.

use super::constants::Constants;
use super::model::Heads;
use super::roofline::{longer, real};
use super::{Deployment, PassShape};

/// The heads that the tile of a sparse latent kernel holds.
const TILE_HEADS: f64 = 64.0;

#[derive(Clone, Copy, Debug)]
pub struct Attending {
    /// The most tokens that one attends to. Infinite for full attention.
    pub reach: f64,
    /// For each token whose entries are read.
    read: f64,
    /// For each pair of a token and one that it attends to.
    prefill_pair: f64,
    decode_pair: f64,
}

impl Attending {
    /// One for each reach. That of full attention is the first, even if it has no layers.
    pub fn all(deployment: &Deployment, constants: &Constants) -> Vec<Self> {
        let (gpu, gpus) = (&deployment.gpu, f64::from(deployment.gpus));
        let efficiency = constants.memory_efficiency * constants.kv_read_ratio;
        let byte = 1.0 / (gpu.memory_gigabytes_per_second * efficiency);
        let none = |reach| Self { reach, read: 0.0, prefill_pair: 0.0, decode_pair: 0.0 };
        let mut all = vec![none(f64::INFINITY)];
        for span in &deployment.anatomy.spans {
            let (heads, tflops) = match span.heads {
                Heads::Split(heads) => (f64::from(heads) / gpus, None),
                Heads::Tiled(heads) => ((f64::from(heads) / gpus).max(TILE_HEADS), None),
                Heads::Unsplit(heads) => (heads.into(), gpu.fp8_tflops),
            };
            let flop = 1e-3 / (tflops.unwrap_or(gpu.bf16_tflops) * constants.attention_efficiency);
            let (layers, reach) =
                (f64::from(span.layers), span.reach.map_or(f64::INFINITY, f64::from));
            let place = all.iter().position(|it| it.reach == reach).unwrap_or_else(|| {
                all.push(none(reach));
                all.len() - 1
            });
            // A decode splits its tokens over the tile, so it is not padded.
            let decoding =
                if let Heads::Tiled(all) = span.heads { f64::from(all) / gpus } else { heads };
            all[place].read += layers * deployment.entry_bytes(span, deployment.gpus) * byte;
            all[place].prefill_pair += layers * heads * span.prefill_flops * flop;
            all[place].decode_pair += layers * decoding * span.decode_flops * flop;
        }
        all
    }

    /// For each token in reach of a decode that checks `checked` tokens.
    #[inline]
    pub fn decode(&self, checked: f64) -> f64 {
        longer(self.read, self.decode_pair * checked)
    }

    /// Within a bounded reach, the pass's prefills are taken at their mean lengths.
    #[inline]
    pub fn prefill(&self, shape: &PassShape) -> f64 {
        let (tokens, context) = (real(shape.prefill_tokens), real(shape.prefill_context));
        let (mut read, mut pairs) = (context + tokens, shape.prefill_attention as f64);
        if self.reach.is_finite() {
            let requests = f64::from(shape.prefill_requests.max(1));
            let (each, before) = (tokens / requests, context / requests);
            let growing = (self.reach - before).clamp(0.0, each);
            let bounded =
                growing * (before + (growing + 1.0) / 2.0) + (each - growing) * self.reach;
            pairs = pairs.min(requests * bounded);
            read = tokens + requests * before.min(self.reach);
        }
        longer(self.read * read, self.prefill_pair * pairs)
    }
}
