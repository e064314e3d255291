//! All the gaps between tokens. Percentiles are within 0.1%; the other figures come from exact sums.

use super::{Histogram, Stats};
use crate::base::time::{MILLISECOND, Nanos, SECOND};

/// Rates are summed as whole millionths of a token a second.
const RATE_UNITS: f64 = 1e6;

#[derive(Clone, Debug, Default)]
pub struct GapHistogram {
    /// Tokens of one pass share a time, so some gaps are zero.
    histogram: Histogram<9>,
    /// Of the gaps above zero.
    gaps: Moments,
    rates: Moments,
}

#[derive(Clone, Copy, Debug, Default)]
struct Moments {
    count: u64,
    sum: u128,
    squares: u128,
}

impl Moments {
    #[inline]
    fn add(&mut self, value: u64) {
        self.count += 1;
        self.sum += u128::from(value);
        self.squares = self.squares.wrapping_add(u128::from(value) * u128::from(value));
    }

    #[inline]
    fn merge(&mut self, other: Self, times: u32) {
        self.count += other.count * u64::from(times);
        self.sum += other.sum * u128::from(times);
        self.squares = self.squares.wrapping_add(other.squares.wrapping_mul(times.into()));
    }

    fn since(self, earlier: Self) -> Self {
        let squares = self.squares.wrapping_sub(earlier.squares);
        Self { count: self.count - earlier.count, sum: self.sum - earlier.sum, squares }
    }

    /// The mean and the variance of `count` samples, the others being zero, in `unit`s.
    fn summary(self, count: u64, unit: f64) -> (f64, f64) {
        let (count, floor) = (u128::from(count.max(1)), self.sum / u128::from(count.max(1)));
        let rest = self.sum - floor * count;
        // Squares about the mean's whole part, so that nothing cancels in floating point.
        let spread = self.squares.wrapping_sub(floor.wrapping_mul(self.sum + rest));
        let fraction = rest as f64 / count as f64;
        let variance = spread as f64 / count as f64 - fraction * fraction;
        ((floor as f64 + fraction) / unit, variance / (unit * unit))
    }
}

impl GapHistogram {
    /// Records each of `gaps`, `times` over.
    pub fn record(&mut self, gaps: &[Nanos], times: u32) {
        let (mut lengths, mut rates) = (Moments::default(), Moments::default());
        self.histogram.add_all(gaps, times.into());
        for &gap in gaps.iter().filter(|&&gap| gap > 0) {
            lengths.add(gap);
            rates.add((SECOND as f64 * RATE_UNITS / gap as i64 as f64 + 0.5) as i64 as u64);
        }
        self.gaps.merge(lengths, times);
        self.rates.merge(rates, times);
    }

    /// Those recorded after `earlier` was copied from it.
    pub fn since(&self, earlier: &Self) -> Self {
        let mut histogram = self.histogram.clone();
        histogram.subtract(&earlier.histogram);
        Self {
            histogram,
            gaps: self.gaps.since(earlier.gaps),
            rates: self.rates.since(earlier.rates),
        }
    }

    /// In ms.
    pub fn latency(&self) -> Stats {
        let count = self.histogram.count();
        let (mean, variance) = self.gaps.summary(count, MILLISECOND as f64);
        Stats::new(count, mean, variance, |rank| self.histogram.nth_ms(rank).unwrap_or(0.0))
    }

    /// In tokens a second, over the gaps above zero.
    pub fn rate(&self) -> Stats {
        let (count, all) = (self.rates.count, self.histogram.count());
        let (mean, variance) = self.rates.summary(count, RATE_UNITS);
        let rate = |rank| self.histogram.nth(all - 1 - rank).map_or(0.0, |gap| SECOND as f64 / gap);
        Stats::new(count, mean, variance, rate)
    }

    pub fn size_in_bytes(&self) -> usize {
        size_of::<Self>() + self.histogram.size_in_bytes()
    }
}
