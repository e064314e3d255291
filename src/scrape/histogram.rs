//! A Prometheus histogram, with whatever edges the server chose.

/// Counts are floats, as the text has them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram {
    /// Each finite upper edge, in rising order, and how many values were at most that.
    pub buckets: Vec<(f64, f64)>,
    pub count: f64,
    pub sum: f64,
}

impl Histogram {
    /// Exact, unlike a quantile.
    pub fn mean(&self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }

    /// As Prometheus estimates it: values are spread evenly over their bucket, and those above
    /// the last edge are at that edge.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let rank = Some(share * self.count).filter(|&rank| rank > 0.0)?;
        let (mut low, mut below) = (0.0, 0.0);
        for &(edge, count) in &self.buckets {
            if count >= rank {
                return Some(low + (edge - low) * (rank - below) / (count - below));
            }
            (low, below) = (edge, count);
        }
        self.buckets.last().map(|&(edge, _)| edge)
    }

    /// Where the edges differ, each histogram is interpolated at those of the other.
    pub fn add(&mut self, other: &Self) {
        *self = self.combine(other, |mine, theirs| mine + theirs);
    }

    pub fn since(&self, earlier: &Self) -> Self {
        self.combine(earlier, |now, before| (now - before).max(0.0))
    }

    fn combine(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let buckets = if self.edges().eq(other.edges()) {
            let pairs = self.buckets.iter().zip(&other.buckets);
            pairs.map(|(&(edge, mine), &(_, theirs))| (edge, combine(mine, theirs))).collect()
        } else {
            let mut edges: Vec<f64> = self.edges().chain(other.edges()).collect();
            edges.sort_by(f64::total_cmp);
            edges.dedup();
            edges.truncate(MOST_BUCKETS);
            edges.into_iter().map(|at| (at, combine(self.at_most(at), other.at_most(at)))).collect()
        };
        Self { buckets, count: combine(self.count, other.count), sum: combine(self.sum, other.sum) }
    }

    fn edges(&self) -> impl Iterator<Item = f64> {
        self.buckets.iter().map(|&(edge, _)| edge)
    }

    fn at_most(&self, value: f64) -> f64 {
        let next = self.buckets.partition_point(|&(edge, _)| edge <= value);
        let (low, below) = next.checked_sub(1).map_or((0.0, 0.0), |last| self.buckets[last]);
        self.buckets
            .get(next)
            .map_or(below, |&(edge, count)| below + (count - below) * (value - low) / (edge - low))
    }

    /// Series that differ by another label, such as `is_streaming`, add up.
    pub(super) fn count_bucket(&mut self, edge: f64, count: f64) {
        match self.buckets.binary_search_by(|bucket| bucket.0.total_cmp(&edge)) {
            Ok(index) => self.buckets[index].1 += count,
            Err(index) if self.buckets.len() < MOST_BUCKETS => {
                self.buckets.insert(index, (edge, count));
            }
            Err(_) => {}
        }
    }
}

/// Further edges are left out, which only coarsens the quantiles.
const MOST_BUCKETS: usize = 256;
