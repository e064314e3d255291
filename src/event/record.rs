//! All that is kept of a request: a record of fixed size.

use std::sync::Arc;

use super::Phases;
use crate::base::time::Nanos;
use crate::engine::TooLarge;
use crate::router::Place;
use crate::workload::{ClassId, RequestId, Turn};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RequestRecord {
    pub id: RequestId,
    pub name: Option<Arc<str>>,
    pub turn: Option<Arc<Turn>>,
    pub class: Option<ClassId>,
    pub outcome: Outcome,
    /// Where it ran last; in a disaggregated cluster, where it decoded.
    pub place: Option<Place>,
    /// Only in a disaggregated cluster.
    pub prefill_place: Option<Place>,
    pub arrival: Nanos,
    /// When it ended, or for one in flight, the present.
    pub end: Nanos,
    /// These three are times since arrival, and mean nothing until there are that many tokens.
    pub to_first_token: Nanos,
    pub to_second_token: Nanos,
    pub to_last_token: Nanos,
    /// The longest time between two of its tokens, or 0 with fewer than two.
    pub max_gap: Nanos,
    pub input_length: u32,
    pub requested_output_length: u32,
    /// Tokens produced.
    pub output_length: u32,
    /// Tokens hit at its first admission.
    pub cached_tokens: u32,
    /// The most prompt tokens hit at any admission.
    pub most_cached_tokens: u32,
    /// Tokens loaded from a lower tier.
    pub onboarded_tokens: u32,
    pub recomputed_tokens: u32,
    pub preemptions: u32,
    /// Who needed its blocks, the last time that it was preempted.
    pub preempted_by: Option<RequestId>,
    pub retries: u32,
    pub phases: Phases,
}

impl RequestRecord {
    /// It completed with fewer tokens than it was to have, for lack of room in the context.
    pub fn is_shortened(&self) -> bool {
        self.outcome == Outcome::Completed && self.output_length < self.requested_output_length
    }

    pub fn label(&self) -> String {
        self.id.label(self.name.as_deref())
    }

    pub fn ttft(&self) -> Option<Nanos> {
        (self.output_length >= 1).then_some(self.to_first_token)
    }

    /// From the first token to the second.
    pub fn ttst(&self) -> Option<Nanos> {
        (self.output_length >= 2).then(|| self.to_second_token - self.to_first_token)
    }

    /// The mean gap between its tokens, in nanoseconds.
    pub fn tpot(&self) -> Option<f64> {
        let gaps = self.output_length.checked_sub(1).filter(|&gaps| gaps > 0)?;
        Some((self.to_last_token - self.to_first_token) as f64 / f64::from(gaps))
    }

    /// From arrival to its end, whatever the outcome. Its phases add up to this.
    pub fn latency(&self) -> Nanos {
        self.end - self.arrival
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    #[default]
    InFlight,
    Completed,
    Rejected(Rejection),
    Failed(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("never fits: {0}")]
    NeverFits(TooLarge),
    #[error("shed: the queue was at its limit of {limit}")]
    Shed { limit: u32 },
    #[error("shed: the workers were saturated, and its priority is negative")]
    Saturated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("lost: worker {worker} failed")]
    WorkerLost { worker: u32 },
    #[error("lost: no worker was left to take it")]
    NoWorker,
    #[error("lost: it names worker {worker}, which is not in service")]
    NoSuchWorker { worker: u32 },
    #[error("cancelled by its client")]
    Cancelled,
    #[error("timed out")]
    TimedOut,
}

impl Outcome {
    pub fn status(self) -> &'static str {
        self.into()
    }

    /// Why it was rejected or failed.
    pub fn reason(self) -> Option<String> {
        match self {
            Self::InFlight | Self::Completed => None,
            Self::Rejected(rejection) => Some(rejection.to_string()),
            Self::Failed(failure) => Some(failure.to_string()),
        }
    }
}
