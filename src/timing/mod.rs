//! How long a pass takes.

use crate::base::time::{Nanos, from_ms};
use crate::scenario::TimingSettings;

/// The work in one pass of one rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PassShape {
    /// Requests that compute prompt tokens, or recompute after a preemption.
    pub prefill_requests: u32,
    /// The tokens that they compute.
    pub prefill_tokens: u64,
    /// The tokens that they already had KV for, cache hits included.
    pub prefill_context: u64,
    /// Pairs of a computed token and a token that it attends to, itself included.
    pub prefill_attention: u64,
    /// Requests that compute only their latest token. One that ends its prompt is not among them.
    pub decode_requests: u32,
    /// The sum of their lengths, before the new token.
    pub decode_context: u64,
    /// Draft tokens that each of them checks as well.
    pub draft_tokens: u32,
}

/// A timing model, ready to use. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Timing {
    pass: Nanos,
}

impl Timing {
    /// `pool_tokens` gets the KV tokens that fit on a rank beside the model, if there is a model,
    /// and returns the capacity that the rank really has. An error is a sentence for the user.
    pub fn new(
        settings: &TimingSettings,
        pool_tokens: impl FnOnce(Option<u64>) -> u64,
    ) -> Result<Self, String> {
        pool_tokens(None);
        Ok(Self { pass: from_ms(settings.pass_ms.unwrap_or(1.0)) })
    }

    /// The length of a pass that has some work: at least 1 ns, and at most a day.
    pub fn pass(&self, _shape: &PassShape) -> Nanos {
        self.pass
    }

    /// Appends the lengths of the `count` decode-only passes that follow `shape`, in each of which
    /// `decode_context` grows by `decode_requests`. Each equals what [`Self::pass`] would give.
    pub fn following_decodes(&self, _shape: &PassShape, count: u32, lengths: &mut Vec<Nanos>) {
        lengths.extend((0..count).map(|_| self.pass));
    }

    /// The size of one token's KV over all of a rank's GPUs, if there is a model.
    pub fn kv_bytes_per_token(&self) -> Option<u64> {
        None
    }

    pub fn gpus_per_rank(&self) -> u32 {
        1
    }

    /// What each request spends before it reaches the router: network, parsing, tokenising.
    pub fn request_overhead(&self) -> Nanos {
        0
    }

    /// Whether this pass lies outside the measurements that the model was made from.
    pub fn extrapolates(&self, _shape: &PassShape) -> bool {
        false
    }
}
