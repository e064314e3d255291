//! The points of a sweep placed on a grid of character cells: cost across, latency up.

use std::fmt;

use super::Summary;
use crate::base::text::number;

/// A range of latencies wider than this ratio gets a logarithmic axis.
const WIDEST_LINEAR: f64 = 20.0;

pub struct Chart {
    pub width: u16,
    pub height: u16,
    pub title: String,
    /// The labels at the two ends of each axis, lowest first.
    pub cost_range: [String; 2],
    pub latency_range: [String; 2],
    /// Those on the Pareto front come last, to be drawn on top.
    pub dots: Vec<Dot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dot {
    pub point: usize,
    pub column: u16,
    /// From the top.
    pub row: u16,
    pub is_pareto: bool,
}

impl Chart {
    pub fn new(summary: &Summary, width: u16, height: u16) -> Self {
        let place = |point| summary.place(point).map(|(cost, latency)| (point, cost, latency));
        let places: Vec<_> = (0..summary.points.len()).filter_map(place).collect();
        let costs = range(places.iter().map(|place| place.1));
        let latencies = range(places.iter().map(|place| place.2));
        let is_log = latencies[0] > 0.0 && latencies[1] > WIDEST_LINEAR * latencies[0];
        let scale = |latency: f64| if is_log { libm::log(latency) } else { latency };
        let dot = |&(point, cost, latency): &(usize, f64, f64)| Dot {
            point,
            column: cell(cost, costs, width),
            row: height.saturating_sub(1 + cell(scale(latency), latencies.map(scale), height)),
            is_pareto: summary.points[point].is_pareto,
        };
        let mut dots: Vec<Dot> = places.iter().map(dot).collect();
        dots.sort_by_key(|dot| dot.is_pareto);
        let note = if is_log { " (log)" } else { "" };
        Self {
            width,
            height,
            title: format!("{}{note} against {}", summary.latency, summary.cost),
            cost_range: costs.map(number),
            latency_range: latencies.map(number),
            dots,
        }
    }
}

fn range(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::NAN; 2], |[low, high], value| [low.min(value), high.max(value)])
}

fn cell(value: f64, [low, high]: [f64; 2], cells: u16) -> u16 {
    let share = if high > low { (value - low) / (high - low) } else { 0.0 };
    (share * f64::from(cells.saturating_sub(1))).round() as u16
}

impl fmt::Display for Chart {
    /// Each dot is followed by its number in the table, where there is room.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST_LABEL: usize = 7;
        let width = usize::from(self.width);
        let mut rows = vec![vec![b' '; width + LONGEST_LABEL + 1]; self.height.into()];
        for dot in &self.dots {
            rows[usize::from(dot.row)][usize::from(dot.column)] =
                if dot.is_pareto { b'*' } else { b'o' };
        }
        for dot in self.dots.iter().rev() {
            let label = (dot.point + 1).to_string();
            let room =
                &mut rows[usize::from(dot.row)][usize::from(dot.column) + 1..][..label.len()];
            if room.iter().all(|&cell| cell == b' ') {
                room.copy_from_slice(label.as_bytes());
            }
        }
        let ([low, high], [left, right]) = (&self.latency_range, &self.cost_range);
        let margin = low.len().max(high.len());
        writeln!(f, "{}; * is on the Pareto front", self.title)?;
        for (index, row) in rows.iter().enumerate() {
            let label = if index + 1 == rows.len() {
                low
            } else if index == 0 {
                high
            } else {
                ""
            };
            writeln!(f, "{label:>margin$} |{}", String::from_utf8_lossy(row).trim_end())?;
        }
        writeln!(f, "{:margin$} +{}", "", "-".repeat(width))?;
        let rest = width.saturating_sub(left.len());
        write!(f, "{:margin$}  {left}{right:>rest$}", "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sizing::sweep::summary::tests::summary_of;

    #[test]
    fn a_wide_range_of_latencies_is_logarithmic() {
        let summary = summary_of(&[(1.0, 1000.0, 0), (2.0, 10.0, 0), (3.0, 100.0, 0)]);
        let expected = "\
p99_ttft_ms (log) against gpu_hours; * is on the Pareto front
1,000 |*1
      |        o3
   10 |    *2
      +---------
       1       3";
        assert_eq!(Chart::new(&summary, 9, 3).to_string(), expected);
    }
}
