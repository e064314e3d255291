//! The `workload` section.

mod spread;
mod synthetic;
mod trace;
mod validate;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{spread::*, synthetic::*, trace::*};

/// The most requests in one workload.
pub const MAX_WORKLOAD_REQUESTS: u32 = 30_000_000;
/// The most tokens in one prompt, and in one output.
pub const MAX_REQUEST_TOKENS: u32 = 20_000_000;

/// What to say of a key that is only digits, like the `192` of `{input_length: 8,192}`.
pub const COMMA_IN_BRACES: &str =
    "inside braces a comma ends a number; write it without one, like 8192, or in quotes";

/// The traffic: give one of `trace`, `synthetic` and `requests`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkloadSettings {
    /// Recorded traffic, from a file.
    pub trace: Option<TraceSettings>,
    /// Generated traffic.
    pub synthetic: Option<SyntheticSettings>,
    /// Requests written out, as the rows of a Mooncake trace.
    pub requests: Option<Vec<InlineRow>>,
    /// The tokens that one of `hash_ids` stands for. Default: inferred from the rows.
    pub block_size: Option<u32>,
    /// What a later row of a session holds. Default: full.
    pub session_prompts: Option<SessionPrompts>,
    /// Divides arrival times and think times. Default: 1.
    pub speedup: Option<f64>,
    /// Closed loop: keep this many requests or conversations in flight, and ignore timestamps.
    pub concurrency: Option<u32>,
}

impl WorkloadSettings {
    /// Whether it names no traffic at all, as a scenario for the server may.
    pub fn is_empty(&self) -> bool {
        self.trace.is_none() && self.synthetic.is_none() && self.requests.is_none()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionPrompts {
    /// The whole prompt.
    #[default]
    Full,
    /// Only the new input, which follows the prompt and output of the turn before.
    Delta,
}
