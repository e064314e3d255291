//! All the gaps between tokens, as a weighted histogram.
//!
//! Each power of two has 512 buckets, and a bucket stands for its middle, so a percentile is
//! within 1/1024, under 0.1%. Only the range in use is stored, which keeps a checkpoint small.
//! The other figures come from exact sums.

use super::Stats;
use crate::base::time::{MILLISECOND, Nanos, SECOND};

/// A float's exponent and the first nine bits of its mantissa name its bucket.
const DROPPED_BITS: u32 = 52 - 9;
/// Rates are summed as whole millionths of a token a second.
const RATE_UNITS: f64 = 1e6;

#[derive(Clone, Debug, Default)]
pub struct GapHistogram {
    first_bucket: usize,
    counts: Vec<u64>,
    /// Tokens of one pass share a time.
    zeros: u64,
    /// Of the gaps above zero.
    least: Nanos,
    most: Nanos,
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
        for &gap in gaps {
            if gap == 0 {
                self.zeros += u64::from(times);
                continue;
            }
            if gap < self.least || gap > self.most {
                self.widen(gap);
            }
            let real = gap as i64 as f64;
            self.counts[bucket_of(real) - self.first_bucket] += u64::from(times);
            lengths.add(gap);
            rates.add((SECOND as f64 * RATE_UNITS / real + 0.5) as i64 as u64);
        }
        self.gaps.merge(lengths, times);
        self.rates.merge(rates, times);
    }

    /// In ms.
    pub fn latency(&self) -> Stats {
        let count = self.gaps.count + self.zeros;
        let (mean, variance) = self.gaps.summary(count, MILLISECOND as f64);
        Stats::new(count, mean, variance, |rank| {
            rank.checked_sub(self.zeros).map_or(0.0, |rank| self.gap_of(rank) / MILLISECOND as f64)
        })
    }

    /// In tokens a second, over the gaps above zero.
    pub fn rate(&self) -> Stats {
        let count = self.rates.count;
        let (mean, variance) = self.rates.summary(count, RATE_UNITS);
        Stats::new(count, mean, variance, |rank| SECOND as f64 / self.gap_of(count - 1 - rank))
    }

    pub fn size_in_bytes(&self) -> usize {
        size_of::<Self>() + self.counts.len() * size_of::<u64>()
    }

    /// The gap of a rank among those above zero. The two extremes are exact.
    fn gap_of(&self, rank: u64) -> f64 {
        let (least, most) = (self.least as f64, self.most as f64);
        if rank == 0 || rank + 1 == self.gaps.count {
            return if rank == 0 { least } else { most };
        }
        let mut seen = 0;
        let index = self.counts.iter().position(|count| {
            seen += count;
            seen > rank
        });
        let bucket = (self.first_bucket + index.unwrap_or(0)) as u64;
        f64::from_bits(bucket << DROPPED_BITS | 1 << (DROPPED_BITS - 1)).clamp(least, most)
    }

    #[cold]
    fn widen(&mut self, gap: Nanos) {
        let bucket = bucket_of(gap as i64 as f64);
        if self.counts.is_empty() {
            (self.first_bucket, self.least) = (bucket, gap);
        }
        (self.least, self.most) = (self.least.min(gap), self.most.max(gap));
        let below = self.first_bucket.saturating_sub(bucket);
        self.counts.splice(..0, std::iter::repeat_n(0, below));
        self.first_bucket -= below;
        self.counts.resize(self.counts.len().max(bucket - self.first_bucket + 1), 0);
    }
}

#[inline]
fn bucket_of(gap: f64) -> usize {
    (gap.to_bits() >> DROPPED_BITS) as usize
}
