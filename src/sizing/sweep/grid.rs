//! Which runs a sweep has, and how they are numbered and shared out.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_RUNS: usize = 100_000;

/// A key and the values that it takes, as YAML.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub key: String,
    pub values: Vec<String>,
}

impl FromStr for Axis {
    type Err = String;

    /// `key=a,b,c`, where `1..4` stands for `1,2,3,4`.
    fn from_str(text: &str) -> Result<Self, String> {
        const USAGE: &str = "write it as key=a,b,c, like cluster.workers=2,4,8";
        let (key, list) = text.split_once('=').ok_or(USAGE)?;
        let mut values = Vec::new();
        for item in split_list(list) {
            let bounds =
                item.split_once("..").and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
            match bounds as Option<(u32, u32)> {
                Some((first, last)) if first > last => {
                    return Err(format!("{item} is an empty range"));
                }
                Some((first, last)) => {
                    values.extend((first..=last).take(MAX_RUNS + 1).map(|n| n.to_string()));
                }
                None if item.is_empty() => return Err(USAGE.into()),
                None => values.push(item.into()),
            }
        }
        Ok(Self { key: key.trim().into(), values })
    }
}

/// Splits at the commas that are outside brackets and quotes.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quote) = (0, None);
    let is_separator = move |c| {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && quote.is_none()
    };
    list.split(is_separator).map(str::trim)
}

/// A point is one value from each axis; the last axis changes fastest. A run is a point and a
/// seed, and its number is `point * seeds + seed`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub axes: Vec<Axis>,
    pub seeds: usize,
}

impl Grid {
    pub fn validate(&self) -> Result<(), String> {
        for (index, Axis { key, .. }) in self.axes.iter().enumerate() {
            if self.axes[..index].iter().any(|earlier| earlier.key == *key) {
                return Err(format!("{key} is varied twice; give its values in one list"));
            }
        }
        let sizes = self.axes.iter().map(|axis| axis.values.len());
        match sizes.fold(self.seeds, usize::saturating_mul) {
            1..=MAX_RUNS => Ok(()),
            _ => Err(format!("a sweep has from 1 to {MAX_RUNS} runs")),
        }
    }

    /// `points` has a result for each point. A value that works in no combination is a mistake.
    pub fn check_values<T, E: Clone>(&self, points: &[Result<T, E>]) -> Result<(), E> {
        let values = |point| self.positions(point).enumerate();
        let workable = (0..points.len()).filter(|&point| points[point].is_ok());
        let workable: BTreeSet<(usize, usize)> = workable.flat_map(values).collect();
        for (point, result) in points.iter().enumerate() {
            let has_hopeless_value = values(point).any(|value| !workable.contains(&value));
            if let (Err(error), true) = (result, has_hopeless_value || workable.is_empty()) {
                return Err(error.clone());
            }
        }
        Ok(())
    }

    pub fn points(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    pub fn runs(&self) -> usize {
        self.points() * self.seeds
    }

    /// The point's position on each axis.
    pub fn positions(&self, point: usize) -> impl Iterator<Item = usize> {
        self.axes.iter().scan(self.points(), move |stride, axis| {
            *stride /= axis.values.len();
            Some(point / *stride % axis.values.len())
        })
    }

    pub fn values(&self, point: usize) -> impl Iterator<Item = &str> {
        self.axes.iter().zip(self.positions(point)).map(|(axis, at)| axis.values[at].as_str())
    }

    /// The point as arguments of `--set`.
    pub fn overrides(&self, point: usize) -> Vec<String> {
        let pairs = self.axes.iter().zip(self.values(point));
        pairs.map(|(axis, value)| format!("{}={value}", axis.key)).collect()
    }
}

/// Every `count`th run. Shards may be numbered from 0 or from 1: 0 and `count` are the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    pub fn holds(self, run: usize) -> bool {
        (run + 1) % self.count == self.index % self.count
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok())) {
            Some((index, count)) if count > 0 && index <= count => Ok(Self { index, count }),
            _ => Err("write it as I/N with I at most N, like 3/8"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_may_be_ranges_maps_and_quoted() {
        let axis: Axis = "k=1..3, {a: 1, b: [2, 3]},'x,y',../t.csv".parse().unwrap();
        assert_eq!(axis.values, ["1", "2", "3", "{a: 1, b: [2, 3]}", "'x,y'", "../t.csv"]);
        for bad in ["k", "k=", "k=1,,2", "k=3..1"] {
            assert!(bad.parse::<Axis>().is_err(), "{bad}");
        }
    }

    #[test]
    fn the_last_axis_changes_fastest() {
        let grid = Grid { axes: ["a=1,2", "b=x,y,z"].map(|a| a.parse().unwrap()).into(), seeds: 2 };
        assert_eq!(grid.runs(), 12);
        assert_eq!([1, 3].map(|point| grid.overrides(point)), [["a=1", "b=y"], ["a=2", "b=x"]]);
    }

    #[test]
    fn shards_from_zero_or_one_hold_each_run_once() {
        for (run, first) in (0..20).flat_map(|run| [(run, 0), (run, 1)]) {
            let shards = (first..first + 3).map(|index| Shard { index, count: 3 });
            assert_eq!(shards.filter(|shard| shard.holds(run)).count(), 1);
        }
    }
}
