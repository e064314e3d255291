//! A weighted histogram of times, with logarithmic buckets.

use crate::base::time::{MILLISECOND, Nanos};

/// Each power of two has `2^BITS` buckets, and a bucket stands for its middle. Only the range in
/// use is stored, which keeps a checkpoint small. The order of additions never shows.
#[derive(Clone, Debug, Default)]
pub struct Histogram<const BITS: u32> {
    first_bucket: usize,
    counts: Vec<u64>,
    zeros: u64,
    /// Of the times above zero.
    least: Nanos,
    most: Nanos,
}

impl<const BITS: u32> Histogram<BITS> {
    /// A float's exponent and the first `BITS` of its mantissa name its bucket.
    const DROPPED_BITS: u32 = 52 - BITS;

    #[inline]
    fn bucket_of(time: Nanos) -> usize {
        ((time as i64 as f64).to_bits() >> Self::DROPPED_BITS) as usize
    }

    #[inline]
    pub fn add(&mut self, time: Nanos, weight: u64) {
        if time == 0 {
            return self.zeros += weight;
        }
        if time < self.least || time > self.most {
            self.widen(time);
        }
        self.counts[Self::bucket_of(time) - self.first_bucket] += weight;
    }

    /// Successive passes last nearly as long as each other, so many share a bucket.
    pub fn add_all(&mut self, mut times: &[Nanos], weight: u64) {
        while let [first, rest @ ..] = times {
            let next_bucket = (Self::bucket_of(*first) as u64 + 1) << Self::DROPPED_BITS;
            let alike = *first..(f64::from_bits(next_bucket) as Nanos).min(self.most + 1);
            let more = rest.iter().take_while(|time| alike.contains(time)).count();
            self.add(*first, weight * (more as u64 + 1));
            times = &rest[more..];
        }
    }

    /// Takes out all that it held `earlier`. The least and the most are then only bounds.
    pub fn subtract(&mut self, earlier: &Self) {
        self.zeros -= earlier.zeros;
        let overlap =
            self.counts.iter_mut().skip(earlier.first_bucket.saturating_sub(self.first_bucket));
        overlap.zip(&earlier.counts).for_each(|(count, old)| *count -= old);
    }

    pub fn merge(&mut self, other: &Self) {
        self.zeros += other.zeros;
        if !other.counts.is_empty() {
            self.widen(other.least);
            self.widen(other.most);
            let overlap = &mut self.counts[other.first_bucket - self.first_bucket..];
            overlap.iter_mut().zip(&other.counts).for_each(|(count, more)| *count += more);
        }
    }

    pub fn count(&self) -> u64 {
        self.zeros + self.counts.iter().sum::<u64>()
    }

    /// The time of a rank, counted from 0, in nanoseconds. The least and the most are exact.
    pub fn nth(&self, rank: u64) -> Option<f64> {
        let Some(rank) = rank.checked_sub(self.zeros) else { return Some(0.0) };
        let mut seen = 0;
        let index = self.counts.iter().position(|count| {
            seen += count;
            seen > rank
        })?;
        let (least, most) = (self.least as f64, self.most as f64);
        let floor = ((self.first_bucket + index) as u64) << Self::DROPPED_BITS;
        Some(match index {
            0 if rank == 0 => least,
            _ if index + 1 == self.counts.len() && rank + 1 == seen => most,
            _ => f64::from_bits(floor | 1 << (Self::DROPPED_BITS - 1)).clamp(least, most),
        })
    }

    pub fn nth_ms(&self, rank: u64) -> Option<f64> {
        self.nth(rank).map(|time| time / MILLISECOND as f64)
    }

    pub fn size_in_bytes(&self) -> usize {
        size_of_val(&*self.counts)
    }

    #[cold]
    fn widen(&mut self, time: Nanos) {
        let bucket = Self::bucket_of(time);
        if self.counts.is_empty() {
            (self.first_bucket, self.least) = (bucket, time);
        }
        (self.least, self.most) = (self.least.min(time), self.most.max(time));
        let below = self.first_bucket.saturating_sub(bucket);
        self.counts.splice(..0, std::iter::repeat_n(0, below));
        self.first_bucket -= below;
        self.counts.resize(self.counts.len().max(bucket - self.first_bucket + 1), 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_halves_give_the_ranks_of_the_whole() {
        let mut halves = [Histogram::<7>::default(), Histogram::default()];
        (0..10_000).for_each(|n| halves[usize::from(n < 3000)].add(n * 37_001, 1));
        let [mut whole, lower] = halves;
        whole.merge(&lower);
        assert_eq!([0, 1, 10_000].map(|n| whole.nth(n)), [Some(0.0), Some(37_001.0), None]);
        for rank in [2000, 5000, 9900] {
            assert!((whole.nth(rank).unwrap() / (rank * 37_001) as f64 - 1.0).abs() < 0.004);
        }
    }
}
