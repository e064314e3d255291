//! What holds a run back.
//!
//! [`slowest`] picks the requests that miss the objective, or else the tail, and sums the time
//! that counts against them. The largest part is a [`symptom`], such as a queue, and [`root`]
//! follows it back to what made it.

mod limits;
mod pool;
mod root;
mod slowest;
mod symptom;
mod traffic;

pub use self::limits::Limit;
pub use self::pool::slower_groups;
use self::slowest::Slowest;
use super::{Recorder, Verdict};
use crate::cluster::{Group, Simulation, WorkerStatus};
use crate::event::Role;
use crate::scenario::Scenario;

/// The kind of root that a bottleneck has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    KvCapacity,
    SequenceSlots,
    TokenBudget,
    Router,
    Workers,
    PoolSplit,
    Link,
    SlowWorker,
    Burst,
    Other,
}

impl Cause {
    /// Its name in JSON output.
    pub fn key(self) -> &'static str {
        self.into()
    }

    /// The dotted key that as a rule governs it, in a group.
    pub fn setting(self, scenario: &Scenario, group: &Group) -> String {
        let (section, part) = limits::part_of(scenario, group);
        match self {
            Self::KvCapacity => Limit::Kv.setting(scenario, group),
            Self::SequenceSlots => Limit::Slots.setting(scenario, group),
            Self::TokenBudget => Limit::Budget.setting(scenario, group),
            Self::Router if part.router.is_some_and(|own| own.kind.is_some()) => {
                format!("{section}.router.kind")
            }
            Self::Router => "router.kind".into(),
            Self::Workers if part.autoscaler.is_some() => format!("{section}.autoscaler"),
            Self::Workers | Self::PoolSplit => format!("{section}.workers"),
            Self::Link => "cluster.kv_transfer.gigabytes_per_second".into(),
            Self::SlowWorker | Self::Burst => "events".into(),
            Self::Other => "timing".into(),
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::KvCapacity => "KV cache capacity",
            Self::SequenceSlots => "Sequence slots",
            Self::TokenBudget => "Token budget",
            Self::Router => "Router",
            Self::Workers => "Too few workers",
            Self::PoolSplit => "Split of the pools",
            Self::Link => "KV transfer",
            Self::SlowWorker => "Slow worker",
            Self::Burst => "Burst of traffic",
            Self::Other => "Other",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bottleneck {
    pub cause: Cause,
    /// Like `KV cache capacity`.
    pub name: &'static str,
    /// The scenario key that governs it.
    pub setting: String,
    /// The pool in which the time is lost.
    pub pool: Role,
    /// A sentence on who is slow, and where their time goes.
    pub symptom: String,
    /// A sentence or two on why.
    pub evidence: String,
}

impl Bottleneck {
    /// None until some request has ended.
    pub(super) fn find(
        simulation: &Simulation,
        recorder: &Recorder,
        workers: &[WorkerStatus],
        verdicts: &[Verdict],
    ) -> Option<Self> {
        let slowest = Slowest::of(recorder, verdicts)?;
        Some(root::Case::new(simulation, recorder.records(), workers, &slowest).bottleneck())
    }

    pub fn finding(&self) -> String {
        format!("{} {}", self.symptom, self.evidence)
    }
}
