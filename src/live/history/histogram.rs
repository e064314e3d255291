//! A small histogram of times, for charts. The report has its own, finer ones.

use crate::base::time::{MILLISECOND, Nanos};
use crate::live::Quantiles;

/// Each doubling is cut into 128 bins, so a bin is under 1% wide.
const BIN_BITS: u32 = 7;

/// Holds only the bins in use, in order. The order of additions never shows.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    bins: Vec<Bin>,
}

#[derive(Clone, Copy, Debug)]
struct Bin {
    floor: Nanos,
    count: u64,
    sum: u64,
}

/// The floor and width of the bin that holds `time`.
fn bin_of(time: Nanos) -> (Nanos, Nanos) {
    let shift = (time | 1).ilog2().saturating_sub(BIN_BITS);
    (time >> shift << shift, 1 << shift)
}

impl Histogram {
    /// Adds each of `times`, `weight` times over. Neighbours usually share a bin.
    pub fn add(&mut self, mut times: &[Nanos], weight: u64) {
        while let Some(&first) = times.first() {
            let (floor, width) = bin_of(first);
            let (mut count, mut sum) = (0, 0_u64);
            for &time in times.iter().take_while(|&&time| time.wrapping_sub(floor) < width) {
                count += 1;
                sum = sum.saturating_add(time);
            }
            times = &times[count..];
            let (count, sum) = (count as u64 * weight, sum.saturating_mul(weight));
            self.add_bin(Bin { floor, count, sum });
        }
    }

    fn add_bin(&mut self, more: Bin) {
        match self.bins.binary_search_by_key(&more.floor, |bin| bin.floor) {
            Ok(at) => {
                let bin = &mut self.bins[at];
                bin.count += more.count;
                bin.sum = bin.sum.saturating_add(more.sum);
            }
            Err(at) if more.count > 0 => self.bins.insert(at, more),
            Err(_) => {}
        }
    }

    /// Takes back one time that was added.
    pub fn remove(&mut self, time: Nanos) {
        let found = self.bins.binary_search_by_key(&bin_of(time).0, |bin| bin.floor);
        let Ok(at) = found else { return };
        let bin = &mut self.bins[at];
        (bin.count, bin.sum) = (bin.count - 1, bin.sum.saturating_sub(time));
        if bin.count == 0 {
            self.bins.remove(at);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.bins.iter().for_each(|&bin| self.add_bin(bin));
    }

    pub fn clear(&mut self) {
        self.bins.clear();
    }

    fn percentile_ms(&self, percentile: f64) -> Option<f64> {
        let total: u64 = self.bins.iter().map(|bin| bin.count).sum();
        self.nth_ms(((total as f64 * percentile / 100.0).ceil() as u64).min(total))
    }

    /// The mean of the bin that holds the time of that `rank`, counted from 1, in ms.
    pub fn nth_ms(&self, rank: u64) -> Option<f64> {
        let mut seen = 0;
        let bin = self.bins.iter().find(|bin| {
            seen += bin.count;
            seen >= rank
        })?;
        Some((bin.sum / bin.count).max(bin.floor) as f64 / MILLISECOND as f64)
    }

    pub fn quantiles(&self) -> Option<Quantiles> {
        Some(Quantiles { p50_ms: self.percentile_ms(50.0)?, p99_ms: self.percentile_ms(99.0)? })
    }

    pub fn size_in_bytes(&self) -> usize {
        self.bins.capacity() * size_of::<Bin>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_one_percent() {
        let times: Vec<Nanos> = (1..=10_000).map(|n| n * 37_001).collect();
        let mut histogram = Histogram::default();
        histogram.add(&times, 3);
        let Quantiles { p50_ms, p99_ms } = histogram.quantiles().unwrap();
        assert!((p50_ms / 185.005 - 1.0).abs() < 0.01, "{p50_ms}");
        assert!((p99_ms / 366.31 - 1.0).abs() < 0.01, "{p99_ms}");
    }

    #[test]
    fn a_constant_is_exact_and_nothing_is_none() {
        let mut histogram = Histogram::default();
        histogram.add(&[7], 0);
        assert_eq!(histogram.quantiles(), None);
        histogram.add(&[10 * MILLISECOND; 4], 1);
        assert_eq!(histogram.percentile_ms(99.0), Some(10.0));
    }
}
