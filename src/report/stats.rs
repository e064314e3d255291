//! The summary of a set of samples.

/// In ms, or in tokens/s for a rate. All zero with no samples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stats {
    pub count: u64,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    pub median: f64,
    pub p75: f64,
    pub p90: f64,
    pub p95: f64,
    pub p99: f64,
    pub std: f64,
}

/// Which of `count` sorted samples is a percentile. There is no interpolation.
pub fn rank_of(percentile: f64, count: u64) -> u64 {
    (count.saturating_sub(1) as f64 * percentile / 100.0 + 0.5) as u64
}

impl Stats {
    pub fn exact(mut samples: Vec<f64>) -> Self {
        let count = samples.len() as u64;
        let mean = samples.iter().sum::<f64>() / count as f64;
        let variance = samples.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / count as f64;
        // Ranks come in rising order, so each selection need only look past the one before.
        let mut settled = 0;
        Self::new(count, mean, variance, |rank| {
            let from = std::mem::replace(&mut settled, rank as usize);
            *samples[from..].select_nth_unstable_by(settled - from, f64::total_cmp).1
        })
    }

    /// `sample` gives the sample of a rank, and is asked in rising order.
    pub(super) fn new(
        count: u64,
        mean: f64,
        variance: f64,
        mut sample: impl FnMut(u64) -> f64,
    ) -> Self {
        if count == 0 {
            return Self::default();
        }
        let [min, median, p75, p90, p95, p99, max] = [0.0, 50.0, 75.0, 90.0, 95.0, 99.0, 100.0]
            .map(|percentile| sample(rank_of(percentile, count)));
        Self { count, mean, min, max, median, p75, p90, p95, p99, std: variance.max(0.0).sqrt() }
    }
}
