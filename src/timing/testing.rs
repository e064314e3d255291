//! Passes for tests.

use super::{PassShape, Server, Timing};
use crate::scenario::TimingSettings;

pub const POOL: u64 = 16384 * 64;

pub fn build(settings: &TimingSettings) -> Timing {
    Timing::new(settings, Server::default(), |_| POOL).unwrap()
}

pub fn prefill(tokens: u64, context: u64) -> PassShape {
    PassShape {
        prefill_requests: 1,
        prefill_tokens: tokens,
        prefill_context: context,
        prefill_attention: tokens * context + tokens * (tokens + 1) / 2,
        ..PassShape::default()
    }
}

pub fn decode(requests: u32, each: u64) -> PassShape {
    let decode_context = u64::from(requests) * each;
    PassShape { decode_requests: requests, decode_context, ..PassShape::default() }
}
