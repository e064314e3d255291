//! `workload.trace` and `workload.requests`.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::SharedPrefix;
use crate::base::time::Duration;

/// Recorded traffic, from a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TraceSettings {
    /// The file, relative to the scenario: plain, gzip or zstd. It may also be a folder of such
    /// files, or a list of them. `-` is standard input.
    #[schemars(extend("type" = ["string", "array"], "items" = {"type": "string"}))]
    pub path: String,
    /// More files of the same format and on the same clock, read after `path`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_paths: Vec<String>,
    /// Default: detected from the content.
    pub format: Option<TraceFormat>,
    /// The tokens that one of `hash_ids` stands for. Default: inferred from the rows.
    pub block_size: Option<u32>,
    /// Take only requests in this stretch of the trace.
    pub window: Option<TimeWindow>,
    /// Take only the first this many rows (of the window), at least 1.
    pub limit: Option<u32>,
    /// Names the columns, or JSON fields, of a trace in any other format.
    pub columns: Option<ColumnNames>,
    /// The unit of timestamps that are numbers. Default: the format's, or that of a Unix time.
    pub time_unit: Option<TimeUnit>,
    /// How to read a date like 03/05/2024. Needed only where it matters and cannot be told.
    pub date_order: Option<DateOrder>,
    /// How to read a number like 2.000. Needed only where the file does not show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal_mark: Option<DecimalMark>,
    /// The output tokens of a row that gives none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_output_length: Option<u32>,
    /// Spreads requests that share a coarse timestamp evenly over its tick. Default: false, with a
    /// warning where it matters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<bool>,
    /// What to do with a row that cannot be read. Default: fail.
    pub on_bad_row: Option<BadRowPolicy>,
    /// For a trace without `hash_ids`: makes its conversations start alike, in rotating groups.
    pub shared_prefix: Option<SharedPrefix>,
}

impl TraceSettings {
    /// The whole of one file, with everything about it detected.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// Every file that it reads, in order.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.path).chain(&self.more_paths).map(String::as_str)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TraceFormat {
    /// Mooncake rows, each with a whole prompt.
    Mooncake,
    /// Mooncake rows in which a later turn holds only its new input.
    #[serde(alias = "mooncake-delta")]
    MooncakeDelta,
    /// Mooncake rows that name the requests they wait for; version 1 or 2.
    #[serde(alias = "agentic-mooncake")]
    AgenticMooncake,
    /// One tool-calling session in each row.
    #[serde(alias = "applied-compute-agentic")]
    AppliedComputeAgentic,
    /// A Dynamo request trace.
    Dynamo,
    /// The Azure LLM inference traces of 2023 and 2024.
    Azure,
    /// BurstGPT.
    Burstgpt,
    /// Vidur.
    Vidur,
    /// Qwen-Bailian.
    #[serde(alias = "qwen_bailian")]
    Bailian,
    /// LLMServingSim: requests, and sessions of them.
    #[serde(alias = "servingsim")]
    Llmservingsim,
    /// Weka's kv-cache-tester: a conversation of a coding agent in each object.
    Weka,
    /// Any CSV or JSON Lines file, read through `columns`.
    Custom,
}

/// A stretch of a trace, counted from its first request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TimeWindow {
    /// Leave out requests before this. Default: 0.
    pub start: Option<Duration>,
    /// Leave out requests from this time on. Default: none.
    pub end: Option<Duration>,
}

/// For each Mooncake field, the column that holds it. `a.b` is a field of a nested JSON object;
/// an empty name leaves the field unread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ColumnNames {
    /// The arrival time: a date and time, or a number in `time_unit`.
    pub timestamp: Option<String>,
    /// Prompt tokens.
    pub input_length: Option<String>,
    /// Output tokens.
    pub output_length: Option<String>,
    /// A list with an id for each block of the prompt.
    pub hash_ids: Option<String>,
    /// The request's name.
    pub request_id: Option<String>,
    /// The conversation that it is a turn of.
    pub session_id: Option<String>,
    /// Think time before a later turn, in milliseconds.
    pub delay: Option<String>,
    /// A list of the requests that must end first.
    pub wait_for: Option<String>,
    /// The priority.
    pub priority: Option<String>,
    /// The class of traffic.
    pub class: Option<String>,
    /// The worker that it must go to.
    pub worker: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TimeUnit {
    /// Seconds.
    #[serde(rename = "s", alias = "seconds")]
    Seconds,
    /// Milliseconds.
    #[serde(rename = "ms", alias = "milliseconds")]
    Milliseconds,
    /// Microseconds.
    #[serde(rename = "us", alias = "microseconds")]
    Microseconds,
    /// Nanoseconds.
    #[serde(rename = "ns", alias = "nanoseconds")]
    Nanoseconds,
}

impl TimeUnit {
    /// It is 10 to this power of nanoseconds.
    pub fn digits(self) -> i32 {
        match self {
            Self::Seconds => 9,
            Self::Milliseconds => 6,
            Self::Microseconds => 3,
            Self::Nanoseconds => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::enum_variant_names, reason = "they are the YAML's words")]
pub enum DateOrder {
    /// 03/05/2024 is in May.
    DayFirst,
    /// 03/05/2024 is in March.
    MonthFirst,
    /// 24-03-05 is in 2024.
    YearFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    /// 2.000 is two, and 2,000 two thousand.
    Point,
    /// 2,000 is two, and 2.000 two thousand.
    Comma,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BadRowPolicy {
    /// Stop, and name the line.
    #[default]
    Fail,
    /// Leave it out, and count it in a warning.
    Skip,
}

/// One of `workload.requests`. It is kept as written, and read by the code that reads traces.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct InlineRow(pub serde_json::Map<String, serde_json::Value>);

impl JsonSchema for InlineRow {
    fn schema_name() -> Cow<'static, str> {
        "InlineRow".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let scalar =
            |about: &str| json_schema!({"description": about, "type": ["number", "string"]});
        let list = |about: &str| json_schema!({"description": about, "type": "array"});
        json_schema!({
            "description": "A request, as a row of a Mooncake trace.",
            "type": "object",
            "properties": {
                "timestamp": scalar("When it arrives, in milliseconds."),
                "timestamp_ns": scalar("When it arrives, in nanoseconds."),
                "input_length": scalar("Prompt tokens."),
                "output_length": scalar("Output tokens."),
                "hash_ids": list("An id for each block of the prompt. Without it, nothing is shared."),
                "output_hash_ids": list("Ids from the prompt's last full block to the output's end."),
                "request_id": scalar("Its name. Default: r0, r1, ..."),
                "session_id": scalar("The conversation that it is a turn of."),
                "wait_for": list("The requests that must end first."),
                "delay": scalar("Milliseconds after the turn before, or all of wait_for, ends."),
                "priority": scalar("Default: 0."),
                "strict_priority": scalar("In the router's queue, a larger one always goes first."),
                "class": scalar("Its class of traffic."),
                "cancel_after_ms": scalar("Its client gives up this long after arrival."),
                "worker": scalar("The worker that it must go to, past the router."),
                "stop_token": {"description": "It ends on a stop token, which the engine cannot foresee.", "type": "boolean"},
                "max_tokens": scalar("The output that it asks for, if a stop token ends it sooner."),
                "abort_at": scalar("When its client leaves, on the clock of timestamp."),
                "accepted": list("How many drafts each of its passes accepts, round and round."),
            },
        })
    }
}
