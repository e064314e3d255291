//! What a real deployment can change. A lever is offered only where the run shows that it may help.

mod cache;
mod cluster;
mod scheduler;

pub use self::cache::larger_cache;
use super::change::{Change, Writer};
use crate::cluster::{Group, Setup};
use crate::event::{Phase, Role};
use crate::report::{Cause, Metric, Report};
use crate::workload::Workload;

pub struct Lever {
    /// It is the same for any scenario, so that a pair does not pull one lever twice.
    pub name: &'static str,
    pub cause: Cause,
    /// Its positions, the most natural or the cheapest first.
    pub changes: Vec<Change>,
}

/// A scenario, and how its run went.
pub struct Situation<'a> {
    pub write: Writer<'a>,
    report: &'a Report,
    workload: &'a Workload,
}

type Positions<'a> = fn(&Situation<'a>) -> Vec<Change>;

impl<'a> Situation<'a> {
    pub fn new(setup: &'a Setup, report: &'a Report, workload: &'a Workload) -> Self {
        Self { write: Writer::new(setup), report, workload }
    }

    /// Those that add no GPU. The levers of the report's own suspect come first.
    pub fn levers(&self) -> Vec<Lever> {
        use Cause::*;
        let all: [(_, _, Positions<'a>); _] = [
            ("taking out the slow worker", SlowWorker, Self::without_slow_workers),
            ("more sequence slots", SequenceSlots, Self::more_slots),
            ("a larger token budget", TokenBudget, Self::larger_budget),
            ("a smaller token budget", TokenBudget, Self::smaller_budget),
            ("another router", Router, Self::other_routers),
            ("another split of the pools", PoolSplit, Self::other_splits),
            ("more memory for the cache", KvCapacity, Self::more_memory),
            ("an fp8 cache", KvCapacity, Self::fp8_cache),
            ("a larger cache", KvCapacity, Self::cache_sizes),
            ("a faster link", Link, Self::faster_links),
            ("sending only missing blocks", Link, Self::smaller_transfers),
            ("the engine's usual features", Other, Self::usual_features),
            ("fewer pipeline stages", Other, Self::fewer_stages),
            ("the same GPUs in fewer workers", Other, Self::fewer_wider_workers),
            ("fp8 weights", Other, Self::fp8_weights),
            ("fewer sequence slots", Other, Self::fewer_slots),
        ];
        let levers = all.map(|(name, cause, positions)| Lever::new(name, cause, positions(self)));
        let mut levers: Vec<_> = levers.into_iter().filter(|it| !it.changes.is_empty()).collect();
        levers.sort_by_key(|lever| Some(lever.cause) != self.suspect().filter(|&it| it != Other));
        levers
    }

    fn suspect(&self) -> Option<Cause> {
        self.report.bottleneck.as_ref().map(|bottleneck| bottleneck.cause)
    }

    /// The pool in which the slow requests lose their time.
    pub fn short_pool(&self) -> Role {
        self.report.bottleneck.as_ref().map_or(self.groups()[0].role, |it| it.pool)
    }

    fn groups(&self) -> &'a [Group] {
        &self.write.setup.groups
    }

    fn spends_time_in(&self, phases: &[Phase]) -> bool {
        self.report.phases.iter().any(|(phase, _)| phases.contains(phase))
    }

    fn misses(&self, metric: Metric) -> bool {
        self.report.verdicts.iter().any(|verdict| verdict.metric == metric && !verdict.met)
    }

    fn has_sessions(&self) -> bool {
        self.workload.requests.iter().any(|request| request.turn.is_some())
    }

    fn shares_prefixes(&self) -> bool {
        self.workload.requests.iter().any(|request| request.path.segments().len() > 1)
    }
}

impl Lever {
    pub fn new(name: &'static str, cause: Cause, changes: Vec<Change>) -> Self {
        let real = changes.into_iter().filter(|change| !change.set.is_empty());
        Self { name, cause, changes: real.map(|it| Change { causes: vec![cause], ..it }).collect() }
    }
}

/// The first `most` that differ.
fn distinct(values: impl IntoIterator<Item = u32>, most: usize) -> Vec<u32> {
    let mut kept = Vec::new();
    for value in values {
        if kept.len() < most && !kept.contains(&value) {
            kept.push(value);
        }
    }
    kept
}
