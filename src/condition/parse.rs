//! Reads a condition: `[worker N | cluster] (EVENT | request ID | QUANTITY SIGN VALUE)`.

use std::str::FromStr;

use super::{
    COMPARISONS, Comparison, Condition, GAUGES, Gauge, HAPPENINGS, Happening, LATENCIES, Scope,
    Test,
};
use crate::base::text::{nearest, sanitize, truncate};
use crate::base::time::Duration;

const EXAMPLES: &str = "try preempt, evict, reject, miss, request r7, queue > 20, kv > 95%, \
                        ttft > 2s or worker 3 preempt";

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scope, rest) = split_scope(text.trim())?;
        let test = match first_word(rest) {
            ("", _) => return Err(format!("the condition says nothing to wait for; {EXAMPLES}")),
            (word, "") if word.eq_ignore_ascii_case("request") => {
                return Err("request needs an id, like request r7".into());
            }
            (word, label) if word.eq_ignore_ascii_case("request") => Test::Request(label.into()),
            (word, "") if numbered(word, 'r').is_some() => Test::Request(word.to_lowercase()),
            _ => match split_comparison(rest) {
                Some((name, comparison, value)) => comparison_test(&name, comparison, value)?,
                None => happening_test(&normalise(rest))?,
            },
        };
        let scope = match (scope, &test) {
            (Scope::Worker(_), Test::Level(Gauge::Time, ..) | Test::Happens(Happening::Step)) => {
                return Err("that is not a matter of one worker; leave the worker out".into());
            }
            (Scope::Cluster, Test::Level(Gauge::Time | Gauge::Passes, ..)) => Scope::AnyWorker,
            (Scope::Cluster, Test::Level(..)) => Scope::Cluster,
            (Scope::Cluster, _) => Scope::AnyWorker,
            _ => scope,
        };
        Ok(Self { scope, test })
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

/// The number in `w3` or `r12`.
fn numbered(word: &str, letter: char) -> Option<u32> {
    let digits = word.strip_prefix([letter, letter.to_ascii_uppercase()])?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
}

fn split_scope(text: &str) -> Result<(Scope, &str), String> {
    let (word, rest) = first_word(text);
    match word.to_lowercase().as_str() {
        "cluster" | "total" => Ok((Scope::Cluster, rest)),
        "worker" => {
            let (number, rest) = first_word(rest);
            let worker = number.parse().ok().or_else(|| numbered(number, 'w'));
            let worker = worker.ok_or("worker needs a number, like worker 3 preempt")?;
            Ok((Scope::Worker(worker), rest))
        }
        _ => {
            Ok(numbered(word, 'w').map_or((Scope::AnyWorker, text), |id| (Scope::Worker(id), rest)))
        }
    }
}

/// `In Flight` and `in-flight` become `in_flight`.
fn normalise(name: &str) -> String {
    name.to_lowercase().replace('-', " ").split_whitespace().collect::<Vec<_>>().join("_")
}

/// The name, sign and value of `queue > 20`.
pub fn split_comparison(text: &str) -> Option<(String, Comparison, &str)> {
    let (name, rest) = text.split_at(text.find(['<', '>', '='])?);
    COMPARISONS.iter().find_map(|&(sign, comparison)| {
        Some((normalise(name), comparison, rest.strip_prefix(sign)?.trim()))
    })
}

fn look_up<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|&(_, meaning)| meaning)
}

fn names<T>(table: &'static [(&'static str, T)]) -> impl Iterator<Item = &'static str> {
    table.iter().map(|(name, _)| *name)
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", truncate(&sanitize(text), 40))
}

fn unknown(name: &str) -> String {
    match nearest(name, names(HAPPENINGS).chain(names(GAUGES)).chain(names(LATENCIES))) {
        Some(near) => format!("{} is not a condition; did you mean {near}?", quoted(name)),
        None => format!("{} is not a condition; {EXAMPLES}", quoted(name)),
    }
}

fn happening_test(name: &str) -> Result<Test, String> {
    if let Some(happening) = look_up(HAPPENINGS, name) {
        return Ok(Test::Happens(happening));
    }
    let is_start = |known: &&str| {
        name.strip_prefix(known).is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
    };
    let example = |known| match look_up(GAUGES, known) {
        Some(Gauge::Kv) => "95%",
        Some(Gauge::Time) | None => "2s",
        Some(_) => "20",
    };
    match names(GAUGES).chain(names(LATENCIES)).find(is_start) {
        Some(known) => {
            Err(format!("{known} needs a comparison, like {known} > {}", example(known)))
        }
        None => Err(unknown(name)),
    }
}

fn comparison_test(name: &str, comparison: Comparison, value: &str) -> Result<Test, String> {
    if let Some(metric) = look_up(LATENCIES, name) {
        return Ok(Test::Latency(metric, comparison, Quantity::Time.read(value)? as u64));
    }
    let Some(gauge) = look_up(GAUGES, name) else {
        return Err(match look_up(HAPPENINGS, name) {
            Some(_) => format!("{name} is an event, and takes no comparison"),
            None => unknown(name),
        });
    };
    let quantity = match gauge {
        Gauge::Kv => Quantity::Share,
        Gauge::Time => Quantity::Time,
        _ => Quantity::Count,
    };
    Ok(Test::Level(gauge, comparison, quantity.read(value)?))
}

/// The kind of value on the right of a comparison.
#[derive(Clone, Copy, Debug)]
pub enum Quantity {
    Count,
    /// Read as a percentage, from `95%` or `0.95`.
    Share,
    /// Read as nanoseconds.
    Time,
}

impl Quantity {
    pub fn read(self, value: &str) -> Result<f64, String> {
        let (read, wanted) = match self {
            Self::Count => (value.parse::<u32>().ok().map(f64::from), "a whole number, like 20"),
            Self::Share => {
                let percent = match value.strip_suffix('%') {
                    Some(percent) => percent.trim().parse().ok(),
                    None => value.parse().ok().map(|share: f64| (share * 1e8).round() / 1e6),
                };
                let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
                (percent, "a share from 0% to 100%, like 95%")
            }
            Self::Time => {
                let time = value.parse().ok().map(|Duration(time)| time as f64);
                (time, "a duration with a unit, like 250ms or 2s")
            }
        };
        read.ok_or_else(|| format!("{} is not {wanted}", quoted(value)))
    }
}
