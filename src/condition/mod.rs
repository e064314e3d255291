//! Breakpoint conditions: their language, and when they fire.

mod evaluate;
mod parse;
#[cfg(test)]
mod tests;

use std::fmt;

pub use self::evaluate::{Crossing, Holding};
pub use self::parse::{Quantity, split_comparison};
use crate::base::time::{Duration, Nanos};
use crate::report::Metric;
use crate::scenario::{Invalid, Scenario};

/// A breakpoint condition. Parse one with `str::parse`; it displays as it would be typed.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub scope: Scope,
    pub test: Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    AnyWorker,
    Worker(u32),
    Cluster,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    Happens(Happening),
    /// Anything that happens to the request with this label.
    Request(String),
    /// One request's latency, when it becomes known.
    Latency(Metric, Comparison, Nanos),
    /// Fires when the comparison turns true.
    Level(Gauge, Comparison, f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Happening {
    Preemption,
    Eviction,
    Rejection,
    Failure,
    Miss,
    Arrival,
    Routing,
    Admission,
    CacheHit,
    Blocked,
    FirstToken,
    Completion,
    Transfer,
    Onboard,
    Retry,
    Scaling,
    ScenarioEvent,
    Pass,
    Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gauge {
    Queue,
    Running,
    InFlight,
    /// In percent.
    Kv,
    /// In nanoseconds.
    Time,
    Passes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Above,
    AtLeast,
    Below,
    AtMost,
    Equal,
}

/// Each table lists a meaning's own name before its synonyms.
const HAPPENINGS: &[(&str, Happening)] = &[
    ("preempt", Happening::Preemption),
    ("preemption", Happening::Preemption),
    ("preempted", Happening::Preemption),
    ("evict", Happening::Eviction),
    ("eviction", Happening::Eviction),
    ("reject", Happening::Rejection),
    ("rejection", Happening::Rejection),
    ("fail", Happening::Failure),
    ("failure", Happening::Failure),
    ("miss", Happening::Miss),
    ("slo", Happening::Miss),
    ("slo_miss", Happening::Miss),
    ("objective_miss", Happening::Miss),
    ("arrive", Happening::Arrival),
    ("arrival", Happening::Arrival),
    ("route", Happening::Routing),
    ("admit", Happening::Admission),
    ("admission", Happening::Admission),
    ("hit", Happening::CacheHit),
    ("cache_hit", Happening::CacheHit),
    ("blocked", Happening::Blocked),
    ("first_token", Happening::FirstToken),
    ("finish", Happening::Completion),
    ("complete", Happening::Completion),
    ("transfer", Happening::Transfer),
    ("onboard", Happening::Onboard),
    ("retry", Happening::Retry),
    ("scale", Happening::Scaling),
    ("event", Happening::ScenarioEvent),
    ("pass", Happening::Pass),
    ("step", Happening::Step),
];

const GAUGES: &[(&str, Gauge)] = &[
    ("queue", Gauge::Queue),
    ("waiting", Gauge::Queue),
    ("running", Gauge::Running),
    ("in_flight", Gauge::InFlight),
    ("inflight", Gauge::InFlight),
    ("kv", Gauge::Kv),
    ("time", Gauge::Time),
    ("pass", Gauge::Passes),
    ("passes", Gauge::Passes),
];

const LATENCIES: &[(&str, Metric)] = &[
    ("ttft", Metric::Ttft),
    ("itl", Metric::Itl),
    ("tpot", Metric::Itl),
    ("max_gap", Metric::MaxGap),
    ("e2e", Metric::E2e),
    ("latency", Metric::E2e),
];

/// A sign comes before any that it starts with.
const COMPARISONS: &[(&str, Comparison)] = &[
    (">=", Comparison::AtLeast),
    ("<=", Comparison::AtMost),
    ("==", Comparison::Equal),
    (">", Comparison::Above),
    ("<", Comparison::Below),
    ("=", Comparison::Equal),
];

fn name_in<T: PartialEq>(table: &[(&'static str, T)], meaning: &T) -> &'static str {
    table.iter().find(|(_, known)| known == meaning).map_or("", |(name, _)| name)
}

impl Comparison {
    pub fn holds(self, measured: f64, bound: f64) -> bool {
        match self {
            Self::Above => measured > bound,
            Self::AtLeast => measured >= bound,
            Self::Below => measured < bound,
            Self::AtMost => measured <= bound,
            Self::Equal => measured == bound,
        }
    }
}

impl Condition {
    /// Anything that happens to the request with this label.
    pub fn request(label: &str) -> Self {
        Self { scope: Scope::AnyWorker, test: Test::Request(label.into()) }
    }

    pub fn preemption() -> Self {
        Self { scope: Scope::AnyWorker, test: Test::Happens(Happening::Preemption) }
    }

    pub fn pass(worker: Option<u32>) -> Self {
        let scope = worker.map_or(Scope::AnyWorker, Scope::Worker);
        Self { scope, test: Test::Happens(Happening::Pass) }
    }

    pub fn step() -> Self {
        Self { scope: Scope::AnyWorker, test: Test::Happens(Happening::Step) }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scope {
            Scope::AnyWorker => {}
            Scope::Worker(worker) => write!(f, "worker {worker} ")?,
            Scope::Cluster => f.write_str("cluster ")?,
        }
        let (name, comparison, bound) = match self.test {
            Test::Happens(happening) => return f.write_str(name_in(HAPPENINGS, &happening)),
            Test::Request(ref label) => return write!(f, "request {label}"),
            Test::Latency(metric, comparison, bound) => {
                (name_in(LATENCIES, &metric), comparison, Duration(bound).to_string())
            }
            Test::Level(gauge, comparison, bound) => {
                let bound = match gauge {
                    Gauge::Kv => format!("{bound}%"),
                    Gauge::Time => Duration(bound as Nanos).to_string(),
                    _ => bound.to_string(),
                };
                (name_in(GAUGES, &gauge), comparison, bound)
            }
        };
        write!(f, "{name} {} {bound}", name_in(COMPARISONS, &comparison))
    }
}

/// Checks a scenario's `breakpoints` and its captions' `when`.
pub fn check_conditions(scenario: &Scenario) -> Result<(), Invalid> {
    let check = |key: String, text: &str| match text.parse::<Condition>() {
        Ok(_) => Ok(()),
        Err(message) => Err(Invalid::new(key, message)),
    };
    for (index, text) in scenario.breakpoints.iter().enumerate() {
        check(format!("breakpoints.{index}"), text)?;
    }
    for (index, caption) in scenario.captions.iter().enumerate() {
        caption.when.iter().try_for_each(|text| check(format!("captions.{index}.when"), text))?;
    }
    Ok(())
}
