//! Timing interpolated from measured passes.

use super::{PassShape, polynomial};
use crate::scenario::{MeasuredPass, MeasuredPasses};

#[derive(Debug)]
pub struct Table {
    prefill: Surface,
    decode: Surface,
    is_profile: bool,
}

/// Tokens, and mean context.
type Place = (f64, f64);

impl Table {
    pub fn new(measured: &MeasuredPasses) -> Self {
        let beyond = if measured.is_profile { Beyond::Linear } else { Beyond::NoFaster };
        Self {
            prefill: Surface::new(&measured.prefill, beyond),
            decode: Surface::new(&measured.decode, beyond),
            is_profile: measured.is_profile,
        }
    }

    pub fn prefill_ms(&self, shape: &PassShape) -> f64 {
        self.prefill_place(shape).map_or(0.0, |place| self.prefill.at(place).max(0.0))
    }

    pub fn decode_ms(&self, shape: &PassShape) -> f64 {
        let floor = if self.is_profile { 1.0 } else { 0.0 };
        self.decode_place(shape).map_or(0.0, |place| self.decode.at(place).max(floor))
    }

    pub fn extrapolates(&self, shape: &PassShape) -> bool {
        self.prefill_place(shape).is_some_and(|place| !self.prefill.covers(place))
            || self.decode_place(shape).is_some_and(|place| !self.decode.covers(place))
    }

    fn prefill_place(&self, shape: &PassShape) -> Option<Place> {
        let context = shape.prefill_context.checked_div(shape.prefill_requests.into())?;
        let tokens =
            if self.is_profile { polynomial::prefill_tokens(shape) } else { shape.prefill_tokens };
        (tokens > 0).then_some((tokens as f64, context as f64))
    }

    fn decode_place(&self, shape: &PassShape) -> Option<Place> {
        let requests = u64::from(shape.decode_requests);
        let context = shape.decode_context.checked_div(requests)?;
        let computed = requests * (u64::from(shape.draft_tokens) + 1);
        let tokens = if self.is_profile { shape.decode_context } else { computed };
        Some((tokens as f64, context as f64))
    }
}

/// One curve of time against tokens for each measured context. The curves need not share their
/// points, since large batches cannot be measured at long contexts.
#[derive(Debug)]
struct Surface {
    contexts: Vec<f64>,
    curves: Vec<Curve>,
    beyond: Beyond,
}

/// What happens outside the measured range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Beyond {
    /// The edge interval goes on, as in dynamo-mocker.
    Linear,
    /// Flat below the range, and never falling above it: noise must not make a pass free.
    NoFaster,
}

#[derive(Debug)]
struct Curve {
    tokens: Vec<f64>,
    ms: Vec<f64>,
}

impl Surface {
    /// Repeats of a measurement are averaged.
    fn new(passes: &[MeasuredPass], beyond: Beyond) -> Self {
        let mut passes = passes.to_vec();
        passes.sort_by(|a, b| a.context.total_cmp(&b.context).then(a.tokens.total_cmp(&b.tokens)));
        let mean =
            |same: &[MeasuredPass]| same.iter().map(|p| p.ms).sum::<f64>() / same.len() as f64;
        let (contexts, curves) = passes
            .chunk_by(|a, b| a.context == b.context)
            .map(|curve| {
                let points = curve.chunk_by(|a, b| a.tokens == b.tokens);
                let (tokens, ms) = points.map(|same| (same[0].tokens, mean(same))).unzip();
                (curve[0].context, Curve { tokens, ms })
            })
            .unzip();
        Self { contexts, curves, beyond }
    }

    fn at(&self, (tokens, context): Place) -> f64 {
        interpolate(&self.contexts, context, self.beyond, |index| {
            let curve = &self.curves[index];
            interpolate(&curve.tokens, tokens, self.beyond, |index| curve.ms[index])
        })
    }

    /// An axis with one value is taken to have been left out, and covers everything.
    fn covers(&self, (tokens, context): Place) -> bool {
        let spans = |axis: &[f64], x: f64| axis.first() <= Some(&x) && Some(&x) <= axis.last();
        let curve_spans = |curve: &Curve| spans(&curve.tokens, tokens);
        if self.curves.len() < 2 {
            return self.curves.iter().all(curve_spans);
        }
        let left = cell(&self.contexts, context);
        spans(&self.contexts, context) && self.curves[left..left + 2].iter().any(curve_spans)
    }
}

/// The start of the interval of `axis` that holds `x`, or of the nearest one.
fn cell(axis: &[f64], x: f64) -> usize {
    axis.partition_point(|&point| point <= x).clamp(1, axis.len() - 1) - 1
}

fn interpolate(axis: &[f64], x: f64, beyond: Beyond, value: impl Fn(usize) -> f64) -> f64 {
    match axis.len() {
        0 => 0.0,
        1 => value(0),
        _ => {
            let left = cell(axis, x);
            let (low, high) = (value(left), value(left + 1));
            let linear = low + (high - low) * (x - axis[left]) / (axis[left + 1] - axis[left]);
            match beyond {
                Beyond::NoFaster if x < axis[left] => low,
                Beyond::NoFaster if x > axis[left + 1] => linear.max(high),
                _ => linear,
            }
        }
    }
}
