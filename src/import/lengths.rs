//! The spread of lengths that a histogram shows. Its buckets are coarse, and its mean is exact.

use serde_json::{Value, json};

use crate::scrape::Histogram;

/// A value for `input_tokens` or `output_tokens`, at most `longest`. Of those that fit the buckets
/// alike it is the narrowest, so lengths in one bucket are all the mean.
pub fn spread(histogram: &Histogram, longest: f64) -> Option<Value> {
    let mean = histogram.mean()?.clamp(1.0, longest);
    let misfit = |share_below: &dyn Fn(f64) -> f64| -> f64 {
        let miss = |&(edge, count): &(f64, f64)| share_below(edge + 0.5) - count / histogram.count;
        histogram.buckets.iter().map(|bucket| miss(bucket).powi(2)).sum()
    };
    let whole = |number: f64| number.round() as u64;
    let mut best = (misfit(&|edge| f64::from(edge >= mean)), json!(whole(mean)));
    let mut offer = |misfit: f64, value: Value| {
        if misfit < 0.99 * best.0 {
            best = (misfit, value);
        }
    };
    for step in 1..100 {
        let reach = (mean * f64::from(step) / 100.0).min(longest - mean).min(mean - 1.0).max(0.5);
        let share_below = |edge: f64| ((edge - mean + reach) / (2.0 * reach)).clamp(0.0, 1.0);
        offer(
            misfit(&share_below),
            json!({"min": whole(mean - reach), "max": whole(mean + reach - 0.01)}),
        );
    }
    let top = histogram.buckets.iter().find(|bucket| bucket.1 >= histogram.count);
    let max = whole(top.map_or(longest, |&(edge, _)| edge.clamp(mean, longest)));
    for variation in (2..200).map(|step| f64::from(step) / 50.0) {
        let sigma = libm::log1p(variation * variation).sqrt();
        let share_below = |edge: f64| {
            let score = libm::log(edge / mean) / sigma + sigma / 2.0;
            0.5 * libm::erfc(-score / std::f64::consts::SQRT_2)
        };
        let (mean, stddev) = (whole(mean), whole(mean * variation).max(1));
        offer(
            misfit(&share_below),
            json!({"distribution": "lognormal", "mean": mean, "stddev": stddev, "max": max}),
        );
    }
    Some(best.1)
}
