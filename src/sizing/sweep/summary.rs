//! Each point's means and confidence intervals over its seeds, and which points are worth having.

use serde_json::{Map, Value};

use super::Grid;
use super::journal::{Entry, Runs};

/// Runs on the same GPUs end a moment apart, so costs nearer than this share are the same.
const SAME_COST: f64 = 0.005;

pub struct Summary {
    pub grid: Grid,
    /// Every number that some run reported, in the report's order.
    pub metrics: Vec<String>,
    /// The two of them that the Pareto front trades against each other.
    pub cost: String,
    pub latency: String,
    pub points: Vec<Point>,
}

pub struct Point {
    /// One for each of the summary's metrics.
    pub estimates: Vec<Option<Estimate>>,
    /// Whether every seed met the objective, if there is one.
    pub slo_met: Option<bool>,
    pub error: Option<String>,
    pub is_pareto: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub mean: f64,
    /// Half the width of the mean's 95% interval. One sample gives none.
    pub margin: Option<f64>,
}

impl Estimate {
    fn of(samples: &[f64]) -> Option<Self> {
        let (&first, count) = (samples.first()?, samples.len() as f64);
        // Taken from the first, so that equal samples give exactly their value and no margin.
        let mean = first + samples.iter().map(|x| x - first).sum::<f64>() / count;
        let squares: f64 = samples.iter().map(|x| (x - mean) * (x - mean)).sum();
        let margin = || student_t(samples.len() - 1) * (squares / (count - 1.0) / count).sqrt();
        Some(Self { mean, margin: (samples.len() > 1).then(margin) })
    }
}

/// The 97.5th percentile of Student's t: from a table, then by its expansion in 1/n.
fn student_t(degrees: usize) -> f64 {
    const FIRST: [f64; 9] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262];
    let n = degrees as f64;
    FIRST.get(degrees - 1).copied().unwrap_or(1.96 + (2.372 + (2.823 + 2.556 / n) / n) / n)
}

impl Summary {
    /// `runs` holds every run of the grid.
    pub fn new(grid: Grid, runs: &Runs, cost: Option<&str>, latency: &str) -> Self {
        let runs: Vec<&Entry> = runs.values().collect();
        let mut names = Map::new();
        for (key, _) in
            runs.iter().flat_map(|run| &run.metrics).filter(|(_, value)| value.is_number())
        {
            names.entry(key).or_insert(Value::Null);
        }
        let metrics: Vec<String> = names.into_iter().map(|(key, _)| key).collect();
        let points = runs.chunks(grid.seeds).map(|seeds| Point::new(seeds, &metrics)).collect();
        let is_priced = metrics.iter().any(|key| key == "cost_per_million_tokens");
        let cost = cost.unwrap_or(if is_priced { "cost_per_million_tokens" } else { "gpu_hours" });
        let mut summary =
            Self { grid, metrics, cost: cost.into(), latency: latency.into(), points };
        summary.mark_pareto_front();
        summary
    }

    pub fn estimate(&self, point: usize, metric: &str) -> Option<Estimate> {
        self.points[point].estimates[self.metrics.iter().position(|key| key == metric)?]
    }

    pub fn mean(&self, point: usize, metric: &str) -> Option<f64> {
        self.estimate(point, metric).map(|estimate| estimate.mean)
    }

    /// The mean count of requests that were rejected or failed.
    pub fn lost(&self, point: usize) -> f64 {
        ["rejected_requests", "failed_requests"]
            .iter()
            .filter_map(|key| self.mean(point, key))
            .sum()
    }

    /// Its cost and latency, if it served anything.
    pub fn place(&self, point: usize) -> Option<(f64, f64)> {
        self.mean(point, "completed_requests").filter(|&completed| completed > 0.0)?;
        self.mean(point, &self.cost).zip(self.mean(point, &self.latency))
    }

    /// The cheapest that meets the objective, or else the quickest on the Pareto front.
    pub fn best(&self) -> Option<usize> {
        let [x_sign, y_sign] = [&self.cost, &self.latency].map(|key| sign_of_harm(key));
        let harms = |point| self.place(point).map(|(x, y)| (point, x * x_sign, y * y_sign));
        let points = || (0..self.points.len()).filter_map(harms);
        let is_met = |point: usize| self.points[point].slo_met == Some(true);
        let least = points().filter(|it| is_met(it.0)).map(|it| it.1).fold(f64::INFINITY, f64::min);
        let ranked = points().map(|(point, cost, latency)| {
            let is_cheapest = is_met(point) && cost <= least + SAME_COST * least.abs();
            ([if is_cheapest { 0.0 } else { 1.0 + self.lost(point) }, latency, cost], point)
        });
        ranked.reduce(|best, next| if next.0 < best.0 { next } else { best }).map(|best| best.1)
    }

    /// Lost requests count as a third cost, or turning traffic away would win.
    fn mark_pareto_front(&mut self) {
        let [x_sign, y_sign] = [&self.cost, &self.latency].map(|key| sign_of_harm(key));
        let scores = |point| {
            self.place(point).map(|(x, y)| (point, [x * x_sign, y * y_sign, self.lost(point)]))
        };
        let scored: Vec<(usize, [f64; 3])> = (0..self.points.len()).filter_map(scores).collect();
        let beats = |a: &[f64; 3], b: &[f64; 3]| a != b && a.iter().zip(b).all(|(a, b)| a <= b);
        for (point, own) in &scored {
            self.points[*point].is_pareto = !scored.iter().any(|(_, other)| beats(other, own));
        }
    }
}

/// 1 if more of a report's figure is worse, and -1 if it is better.
fn sign_of_harm(key: &str) -> f64 {
    let benefits = ["throughput", "goodput", "reused_ratio", "completed", "accept_length"];
    if benefits.iter().any(|word| key.contains(word)) { -1.0 } else { 1.0 }
}

impl Point {
    fn new(runs: &[&Entry], metrics: &[String]) -> Self {
        let estimate = |key: &String| {
            let samples: Option<Vec<f64>> =
                runs.iter().map(|run| run.metrics.get(key)?.as_f64()).collect();
            Estimate::of(&samples?)
        };
        Self {
            estimates: metrics.iter().map(estimate).collect(),
            slo_met: runs.iter().try_fold(true, |all, run| Some(all & run.slo_met?)),
            error: runs.iter().find_map(|run| run.error.clone()),
            is_pareto: false,
        }
    }
}

#[cfg(test)]
pub mod tests {
    use serde_json::json;

    use super::*;

    /// One point for each cost, latency and count of rejected requests.
    pub fn summary_of(points: &[(f64, f64, u32)]) -> Summary {
        let run = |(run, (cost, latency, rejected)): (usize, &(f64, f64, u32))| {
            let metrics = json!({"completed_requests": 1, "rejected_requests": rejected,
                                 "gpu_hours": cost, "p99_ttft_ms": latency});
            (run, Entry { run, metrics: metrics.as_object().unwrap().clone(), ..Entry::default() })
        };
        let axis = format!("cluster.workers=1..{}", points.len()).parse().unwrap();
        let runs = points.iter().enumerate().map(run).collect();
        Summary::new(Grid { axes: vec![axis], seeds: 1 }, &runs, None, "p99_ttft_ms")
    }

    #[test]
    fn the_interval_is_students() {
        let Estimate { mean, margin } = Estimate::of(&[1.0, 2.0, 6.0]).unwrap();
        assert!(mean == 3.0 && (margin.unwrap() - 6.573).abs() < 1e-3);
        assert_eq!(Estimate::of(&[0.1; 3]), Some(Estimate { mean: 0.1, margin: Some(0.0) }));
        assert!((student_t(10) - 2.228).abs() < 1e-3 && (student_t(100) - 1.984).abs() < 1e-3);
    }

    #[test]
    fn the_best_of_two_that_cost_the_same_but_for_a_trifle_is_the_quicker() {
        let mut summary =
            summary_of(&[(1.0, 9.0, 0), (2.0, 7.0, 0), (2.001, 5.0, 0), (3.0, 1.0, 0)]);
        assert_eq!(summary.best(), Some(3));
        summary.points[1..].iter_mut().for_each(|point| point.slo_met = Some(true));
        assert_eq!(summary.best(), Some(2));
    }

    #[test]
    fn shedding_load_pushes_nothing_off_the_front() {
        let summary = summary_of(&[(1.0, 9.0, 0), (2.0, 5.0, 0), (3.0, 6.0, 0), (1.0, 1.0, 50)]);
        let front: Vec<bool> = summary.points.iter().map(|point| point.is_pareto).collect();
        assert_eq!(front, [true, true, false, true]);
    }

    #[test]
    fn more_throughput_is_better() {
        let mut summary = summary_of(&[(1.0, 5.0, 0), (2.0, 9.0, 0), (3.0, 2.0, 0)]);
        summary.latency = "output_throughput_tok_s".into();
        *summary.metrics.last_mut().unwrap() = summary.latency.clone();
        summary.mark_pareto_front();
        let front: Vec<bool> = summary.points.iter().map(|point| point.is_pareto).collect();
        assert_eq!(front, [true, true, false]);
    }
}
