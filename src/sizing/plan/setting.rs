//! A value for what a plan searches for.

use crate::base::text::{count, number, plural};
use crate::scenario::Scenario;
use crate::sizing::search::speedup_settings;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    /// Of the cluster, or of its first group.
    Workers(u32),
    Pools {
        prefill: u32,
        decode: u32,
    },
    Speedup(f64),
    Concurrency(u32),
}

impl Setting {
    pub fn describe(self) -> String {
        match self {
            Self::Workers(workers) => plural(workers, "worker"),
            Self::Pools { prefill, decode } => {
                format!("{prefill} prefill + {decode} decode workers")
            }
            Self::Speedup(speedup) => format!("a speedup of {}", number(speedup)),
            Self::Concurrency(clients) => format!("a concurrency of {}", count(clients)),
        }
    }

    pub(super) fn pools((prefill, decode): (u32, u32)) -> Self {
        Self::Pools { prefill, decode }
    }

    /// As arguments of `--set`, after `choice`.
    pub(super) fn after(self, choice: &[String], scenario: &Scenario) -> Vec<String> {
        let own = match self {
            Self::Workers(workers) if scenario.cluster.groups.is_empty() => {
                vec![format!("cluster.workers={workers}")]
            }
            Self::Workers(workers) => vec![format!("cluster.groups.0.workers={workers}")],
            Self::Pools { prefill, decode } => vec![
                format!("cluster.prefill.workers={prefill}"),
                format!("cluster.decode.workers={decode}"),
            ],
            Self::Speedup(speedup) => speedup_settings(scenario, speedup),
            Self::Concurrency(clients) => vec![format!("workload.concurrency={clients}")],
        };
        [choice, &own].concat()
    }

    /// One more worker in each pool. None of a load.
    pub(super) fn larger(self) -> Option<Self> {
        match self {
            Self::Workers(workers) => Some(Self::Workers(workers + 1)),
            Self::Pools { prefill, decode } => Some(Self::pools((prefill + 1, decode + 1))),
            Self::Speedup(_) | Self::Concurrency(_) => None,
        }
    }

    /// Of the larger pool. None of a load.
    pub(super) fn size(self) -> Option<u32> {
        match self {
            Self::Workers(workers) => Some(workers),
            Self::Pools { prefill, decode } => Some(prefill.max(decode)),
            Self::Speedup(_) | Self::Concurrency(_) => None,
        }
    }
}
