//! dynamo-mocker's timing formula, for comparing with it.

use super::PassShape;
use super::roofline::real;

pub fn prefill_ms(shape: &PassShape) -> f64 {
    match real(prefill_tokens(shape)) {
        0.0 => 0.0,
        tokens => 4.209989e-7 * tokens * tokens + 1.518344e-2 * tokens + 16.50142,
    }
}

/// `usage` is the decoding requests' tokens over the capacity of the pool.
#[inline]
pub fn decode_ms(usage: f64) -> f64 {
    let usage = if usage < 1.0 { usage } else { 1.0 };
    -25.74 * usage * usage + 54.01 * usage + 5.74
}

/// The new tokens as the mocker counts them: from the requests' mean progress, rounded down.
pub fn prefill_tokens(shape: &PassShape) -> u64 {
    match u64::from(shape.prefill_requests) {
        0 => 0,
        n => n * ((shape.prefill_context + shape.prefill_tokens) / n - shape.prefill_context / n),
    }
}
