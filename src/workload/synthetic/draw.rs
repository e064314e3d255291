//! Draws lengths, counts and waits. All maths is libm's, so samples are the same everywhere.

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use crate::base::random::Stream;
use crate::base::time::{Nanos, round_nanos};
use crate::scenario::{Amount, Distribution, MAX_REQUEST_TOKENS, Pause, Quantity, Spread};

/// A count. A drawn one is at least `least`, unless its spread has a `min`.
pub fn count(amount: Amount, least: u32, stream: &mut Stream) -> u32 {
    match amount {
        Quantity::Fixed(count) => count,
        Quantity::Drawn(spread) => {
            let value = sample(&spread, 0.5, stream).round() as u32;
            value.clamp(if spread.min.is_some() { 0 } else { least }, MAX_REQUEST_TOKENS)
        }
    }
}

/// About what [`count`] gives on average.
pub fn typical(amount: Amount) -> f64 {
    match amount {
        Quantity::Fixed(count) => count.into(),
        Quantity::Drawn(Spread { mean, min, max, .. }) => {
            let (min, max) = (min.unwrap_or(0.0), max.unwrap_or(f64::MAX));
            mean.map_or(min.midpoint(max), |mean| mean.max(min).min(max))
        }
    }
}

pub fn wait(pause: Pause, stream: &mut Stream) -> Nanos {
    round_nanos(match pause.in_nanos() {
        Quantity::Fixed(nanos) => nanos,
        Quantity::Drawn(spread) => sample(&spread, 0.0, stream),
    })
}

/// `margin` widens a uniform range, so that rounding gives its ends their full share.
fn sample(spread: &Spread<f64>, margin: f64, stream: &mut Stream) -> f64 {
    let (mean, stddev) = (spread.mean.unwrap_or(0.0), spread.stddev.unwrap_or(0.0));
    let (min, max) = (spread.min.unwrap_or(0.0), spread.max.unwrap_or(f64::MAX));
    let value = match spread.distribution() {
        Distribution::Normal => mean + stddev * stream.sample::<f64, _>(StandardNormal),
        Distribution::Lognormal => {
            let variance = libm::log1p((stddev / mean) * (stddev / mean));
            let normal: f64 = stream.sample(StandardNormal);
            mean * libm::exp(variance.sqrt() * normal - variance / 2.0)
        }
        Distribution::Exponential => mean * stream.sample::<f64, _>(Exp1),
        Distribution::Uniform => min - margin + (max - min + 2.0 * margin) * stream.random::<f64>(),
    };
    value.max(min).min(max)
}

/// Picks an index with a chance in proportion to its weight.
pub struct Weighted {
    running_totals: Vec<f64>,
}

impl Weighted {
    pub fn new(weights: impl Iterator<Item = f64>) -> Self {
        let add = |total: &mut f64, weight| {
            *total += weight;
            Some(*total)
        };
        Self { running_totals: weights.scan(0.0, add).collect() }
    }

    pub fn pick(&self, stream: &mut Stream) -> usize {
        let Some((total, others)) = self.running_totals.split_last() else { return 0 };
        let point = stream.random::<f64>() * total;
        others.partition_point(|&total| total <= point)
    }
}

/// Picks one of `groups` (from 0), the kth with weight 1 / (k + 1)^`skew`.
pub fn group(groups: u32, skew: f64, stream: &mut Stream) -> u32 {
    match rand_distr::Zipf::new(f64::from(groups), skew) {
        Ok(zipf) if skew > 0.0 => (stream.sample(zipf) as u32).clamp(1, groups) - 1,
        _ => stream.random_range(0..groups),
    }
}
