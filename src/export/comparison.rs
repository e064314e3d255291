//! How two reports differ.

use std::cmp::Ordering;
use std::fmt::{self, Display};

use super::table::Table;
use crate::base::text::{DASH, count, millis, number, percent, sanitize};
use crate::report::{Report, Stats};

/// A smaller change than this is not called better or worse.
const NEGLIGIBLE: f64 = 0.005;

/// One figure of runs A and B.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub name: &'static str,
    pub a: String,
    pub b: String,
    /// From A to B.
    pub change: String,
    /// None if it is much the same, or if neither way is better.
    pub b_is_better: Option<bool>,
}

/// A figure's name, its value if it has one, how to write it, and which way is better.
type Figure = (&'static str, fn(&Report) -> Option<f64>, fn(f64) -> String, Ordering);

#[rustfmt::skip]
const FIGURES: [Figure; 17] = {
    use Ordering::{Equal, Greater, Less};
    [
        ("TTFT p50", |r| sampled(&r.overall.ttft).map(|s| s.median), millis, Less),
        ("TTFT p99", |r| sampled(&r.overall.ttft).map(|s| s.p99), millis, Less),
        ("ITL p50", |r| sampled(&r.itl).map(|s| s.median), millis, Less),
        ("ITL p99", |r| sampled(&r.itl).map(|s| s.p99), millis, Less),
        ("Longest gap", |r| sampled(&r.itl).map(|s| s.max), millis, Less),
        ("E2E mean", |r| sampled(&r.overall.e2e).map(|s| s.mean), millis, Less),
        ("Output tok/s", |r| Some(r.overall.output_throughput), number, Greater),
        ("Preemptions", |r| Some(r.preemptions as f64), whole, Less),
        ("Prefix hit", |r| sampled(&r.overall.e2e).map(|_| r.overall.first_admission_reused_ratio), percent, Greater),
        ("Completed", |r| Some(r.tally.completed as f64), whole, Greater),
        ("Rejected", |r| Some(r.tally.rejected as f64), whole, Less),
        ("Failed", |r| Some(r.tally.failed as f64), whole, Less),
        ("Goodput req/s", |r| r.overall.goodput.map(|good| good.request_throughput), number, Greater),
        ("E2E p99", |r| sampled(&r.overall.e2e).map(|s| s.p99), millis, Less),
        ("Recomputed tok", |r| Some(r.recomputed_tokens as f64), whole, Less),
        ("GPU-hours", |r| Some(r.gpu_hours), number, Less),
        ("Duration", |r| Some(r.duration_ms), millis, Equal),
    ]
};

fn sampled(stats: &Stats) -> Option<&Stats> {
    (stats.count > 0).then_some(stats)
}

fn whole(value: f64) -> String {
    count(value as u64)
}

/// The most telling first.
pub fn differences(a: &Report, b: &Report) -> Vec<Difference> {
    let is_unfinished = a.tally.in_flight + b.tally.in_flight > 0;
    let compare = |(name, value, show, better): Figure| {
        // In mid-run these flatter the side that is behind, whose slow requests have not ended.
        let flatters = is_unfinished && ["TTFT", "E2E"].iter().any(|kind| name.starts_with(kind));
        let better = if flatters { Ordering::Equal } else { better };
        Difference::new(name, [a, b].map(value), show, better)
    };
    FIGURES.into_iter().map(compare).collect()
}

impl Difference {
    /// `better` is how B compares with A when it is the better; `Equal` if neither way is.
    pub fn new(
        name: &'static str,
        [a, b]: [Option<f64>; 2],
        show: fn(f64) -> String,
        better: Ordering,
    ) -> Self {
        let (change, direction) = a.zip(b).map_or((DASH.into(), None), |(a, b)| change(a, b));
        let [a, b] = [a, b].map(|value| value.map_or(DASH.into(), show));
        // A change too small for the figures to show is none.
        let is_hidden = a == b && direction.is_some();
        let (change, direction) =
            if is_hidden { ("same".into(), None) } else { (change, direction) };
        let b_is_better = direction.filter(|_| better.is_ne()).map(|way| way == better);
        Self { name, a, b, change, b_is_better }
    }
}

fn change(a: f64, b: f64) -> (String, Option<Ordering>) {
    let text = match b / a {
        _ if (b - a).abs() <= NEGLIGIBLE * a => return ("same".into(), None),
        _ if a == 0.0 => format!("+{}", number(b)),
        ratio @ 3.0.. => format!("{}x", number(ratio)),
        ratio @ 1.0.. => format!("+{}", percent(ratio - 1.0)),
        ratio => format!("-{}", percent(1.0 - ratio)),
    };
    (text, b.partial_cmp(&a))
}

pub fn table(a: &Report, b: &Report) -> Table {
    let mut table = Table::new(["", "A", "B", "change", "better"]);
    for row in differences(a, b) {
        let better = row.b_is_better.map_or("", |is_b| if is_b { "B" } else { "A" });
        table.row([row.name, &row.a, &row.b, &row.change, better]);
    }
    table
}

/// The names and reports of A and B, as a table.
pub struct Comparison<'a>(pub [&'a (String, Report); 2]);

impl Display for Comparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [(a_name, a), (b_name, b)] = self.0;
        writeln!(f, "A: {}\nB: {}\n", sanitize(a_name), sanitize(b_name))?;
        write!(f, "{}", table(a, b).to_string().trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_told_from_a_to_b() {
        let cases =
            [(0.0, 0.0), (100.0, 100.2), (0.0, 7.0), (10.0, 15.0), (10.0, 45.0), (8.0, 2.0)];
        assert_eq!(
            cases.map(|(a, b)| change(a, b).0),
            ["same", "same", "+7", "+50%", "4.5x", "-75%"]
        );
        let row = Difference::new("", [Some(13.86), Some(13.94)], millis, Ordering::Less);
        assert_eq!(
            (&*row.a, &*row.b, &*row.change, row.b_is_better),
            ("13.9 ms", "13.9 ms", "same", None)
        );
    }
}
