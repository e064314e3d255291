//! What each format calls its fields, and how a format is told from those names.

use crate::scenario::{ColumnNames, TimeUnit, TraceFormat, TraceSettings};
use crate::trace::value::{normalize, unread_warning};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Timestamp,
    TimestampNs,
    Input,
    Output,
    HashIds,
    OutputHashIds,
    OutputTokenIds,
    BlockSize,
    Schema,
    Version,
    RequestId,
    SessionId,
    RoutingKey,
    Parent,
    Delay,
    ToolWait,
    WaitFor,
    Dependencies,
    Priority,
    StrictPriority,
    Class,
    CancelAfter,
    CancelAfterNs,
    Worker,
    StopToken,
    MaxTokens,
    AbortAt,
    Accepted,
    Rank,
    EventType,
    EventTime,
    TotalTime,
    ChildSession,
    SourceRequest,
    ConsumerRequest,
    Turns,
    Responses,
    ToolOutputs,
    ToolLatencies,
    Calls,
    Kind,
    Agent,
    Scope,
    Models,
}

impl Field {
    pub const fn bit(self) -> u64 {
        1 << self as u32
    }

    pub fn is_length(self) -> bool {
        matches!(self, Input | Output)
    }

    /// Whether a word such as `NA` means that it has no value, and cannot be the value.
    pub fn may_be_absent(self) -> bool {
        matches!(
            self,
            SessionId
                | RoutingKey
                | Parent
                | WaitFor
                | Delay
                | ToolWait
                | CancelAfter
                | Worker
                | Rank
                | StopToken
                | MaxTokens
                | AbortAt
                | Accepted
        )
    }
}

use Field::*;

type Names = &'static [(&'static str, Field)];

/// Where a field has several names, the first is the one that messages use.
const MOONCAKE: Names = &[
    ("timestamp", Timestamp),
    ("created_time", Timestamp),
    ("not_before_ms", Timestamp),
    ("timestamp_ns", TimestampNs),
    ("input_length", Input),
    ("input_tokens", Input),
    ("output_length", Output),
    ("output_tokens", Output),
    ("hash_ids", HashIds),
    ("output_hash_ids", OutputHashIds),
    ("output_token_ids", OutputTokenIds),
    ("block_size", BlockSize),
    ("trace_block_size", BlockSize),
    ("schema", Schema),
    ("version", Version),
    ("request_id", RequestId),
    ("session_id", SessionId),
    ("routing_key", RoutingKey),
    ("delay", Delay),
    ("delay_ms", Delay),
    ("tool_wait_ms", ToolWait),
    ("wait_for", WaitFor),
    ("dependencies", Dependencies),
    ("trigger", Kind),
    ("priority", Priority),
    ("strict_priority", StrictPriority),
    ("class", Class),
    ("policy_class", Class),
    ("cancel_after_ms", CancelAfter),
    ("cancel_after_ns", CancelAfterNs),
    ("worker", Worker),
    ("stop_token", StopToken),
    ("max_tokens", MaxTokens),
    ("abort_at", AbortAt),
    ("accepted", Accepted),
    ("dp_rank", Rank),
    ("data_parallel_rank", Rank),
];
const CUSTOM: Names = &[
    ("timestamp", Timestamp),
    ("input_length", Input),
    ("input_tokens", Input),
    ("output_length", Output),
    ("output_tokens", Output),
    ("hash_ids", HashIds),
];
const AZURE: Names =
    &[("TIMESTAMP", Timestamp), ("ContextTokens", Input), ("GeneratedTokens", Output)];
const BURSTGPT: Names = &[
    ("Timestamp", Timestamp),
    ("Request tokens", Input),
    ("Response tokens", Output),
    ("Session ID", SessionId),
];
const VIDUR: Names = &[
    ("arrived_at", Timestamp),
    ("num_prefill_tokens", Input),
    ("num_decode_tokens", Output),
    ("block_hash_ids", HashIds),
    ("block_size", BlockSize),
    ("session_id", SessionId),
];
const SERVINGSIM: Names = &[
    ("arrival_time_ns", TimestampNs),
    ("input_toks", Input),
    ("output_toks", Output),
    ("input_tok_ids", HashIds),
    ("output_tok_ids", OutputHashIds),
    ("session_id", SessionId),
    ("sub_requests", Calls),
    ("tool_duration_ns", ToolLatencies),
];
/// Those of a trace, of its subagents and of their requests.
const WEKA: Names = &[
    ("id", SessionId),
    ("models", Models),
    ("block_size", BlockSize),
    ("hash_id_scope", Scope),
    ("requests", Calls),
    ("type", Kind),
    ("agent_id", Agent),
    ("t", Timestamp),
    ("in", Input),
    ("out", Output),
    ("hash_ids", HashIds),
    ("api_time", TotalTime),
    ("think_time", Delay),
];
const BAILIAN: Names = &[
    ("timestamp", Timestamp),
    ("input_length", Input),
    ("output_length", Output),
    ("hash_ids", HashIds),
    ("chat_id", RequestId),
    ("parent_chat_id", Parent),
];
const APPLIED_COMPUTE: Names = &[
    ("num_turns", Turns),
    ("input_prompt_length", Input),
    ("assistant_response_length", Responses),
    ("tool_call_output_length", ToolOutputs),
    ("tool_call_latency", ToolLatencies),
    ("final_assistant_response_length", Output),
];
/// Each may also lie under `event`.
const DYNAMO: Names = &[
    ("schema", Schema),
    ("event_type", EventType),
    ("event_time_unix_ms", EventTime),
    ("request.request_id", RequestId),
    ("request.output_tokens", Output),
    ("request.request_received_ms", Timestamp),
    ("request.total_time_ms", TotalTime),
    ("request.replay.trace_block_size", BlockSize),
    ("request.replay.input_length", Input),
    ("request.replay.input_sequence_hashes", HashIds),
    ("agent_context.session_id", SessionId),
    ("agent_context.parent_session_id", Parent),
    ("tool.claude.child_session_id", ChildSession),
    ("tool.claude.source_request_id", SourceRequest),
    ("tool.claude.consumer_request_id", ConsumerRequest),
];

/// The first format of which all the listed names are present is the file's.
const SIGNS: &[(&[&str], TraceFormat)] = &[
    (&["chatid", "parentchatid"], TraceFormat::Bailian),
    (&["inputpromptlength"], TraceFormat::AppliedComputeAgentic),
    (&["inputlength", "outputlength"], TraceFormat::Mooncake),
    (&["contexttokens"], TraceFormat::Azure),
    (&["requesttokens"], TraceFormat::Burstgpt),
    (&["numprefilltokens"], TraceFormat::Vidur),
    (&["hashids"], TraceFormat::Mooncake),
    (&["inputlength"], TraceFormat::Mooncake),
    (&["inputtokens"], TraceFormat::Mooncake),
    (&["outputlength"], TraceFormat::Mooncake),
    (&["outputtokens"], TraceFormat::Mooncake),
    (&["generatedtokens"], TraceFormat::Azure),
    (&["responsetokens"], TraceFormat::Burstgpt),
    (&["numdecodetokens"], TraceFormat::Vidur),
    (&["inputtoks"], TraceFormat::Llmservingsim),
    (&["subrequests"], TraceFormat::Llmservingsim),
    (&["requests", "blocksize"], TraceFormat::Weka),
    (&["requests", "hashidscope"], TraceFormat::Weka),
    (&["schema", "version", "blocksize"], TraceFormat::AgenticMooncake),
    (&["eventtype"], TraceFormat::Dynamo),
    (&["event"], TraceFormat::Dynamo),
];

/// The format of a file whose header, or first row, has `names`.
pub fn detect(names: &[String], settings: &TraceSettings) -> Option<TraceFormat> {
    let names: Vec<String> = names.iter().map(|name| normalize(name)).collect();
    let has = |sign: &&str| names.iter().any(|name| name == sign);
    let known = SIGNS.iter().find(|(signs, _)| signs.iter().all(has)).map(|&(_, format)| format);
    match &settings.columns {
        Some(columns) if columns.input_length.is_some() || known.is_none() => {
            Some(TraceFormat::Custom)
        }
        _ => known,
    }
}

/// The columns that the scenario names: the key in `columns`, its field, and the name.
pub fn mapped(columns: &ColumnNames) -> impl Iterator<Item = (&'static str, Field, &str)> {
    let all = [
        ("timestamp", Timestamp, &columns.timestamp),
        ("input_length", Input, &columns.input_length),
        ("output_length", Output, &columns.output_length),
        ("hash_ids", HashIds, &columns.hash_ids),
        ("request_id", RequestId, &columns.request_id),
        ("session_id", SessionId, &columns.session_id),
        ("delay", Delay, &columns.delay),
        ("wait_for", WaitFor, &columns.wait_for),
        ("priority", Priority, &columns.priority),
        ("class", Class, &columns.class),
        ("worker", Worker, &columns.worker),
    ];
    all.into_iter().filter_map(|(key, field, name)| Some((key, field, name.as_deref()?)))
}

/// A format's names, with those of the scenario's `columns` in their place.
pub struct Layout {
    pub format: TraceFormat,
    /// Of timestamps that are numbers.
    pub unit: Option<TimeUnit>,
    /// As written, normalized, and the field. The scenario's come first.
    names: Vec<(String, String, Field)>,
    /// The format's own, whether the scenario replaces them or not.
    own: Names,
}

impl Layout {
    pub fn new(format: TraceFormat, settings: &TraceSettings) -> Self {
        use {TimeUnit::*, TraceFormat::*};
        let (own, unit) = match format {
            Mooncake | MooncakeDelta | AgenticMooncake => (MOONCAKE, Some(Milliseconds)),
            AppliedComputeAgentic => (APPLIED_COMPUTE, None),
            Dynamo => (DYNAMO, Some(Milliseconds)),
            Azure => (AZURE, None),
            Burstgpt => (BURSTGPT, Some(Seconds)),
            Vidur => (VIDUR, Some(Seconds)),
            Bailian => (BAILIAN, Some(Seconds)),
            Llmservingsim => (SERVINGSIM, None),
            Weka => (WEKA, Some(Seconds)),
            Custom => (CUSTOM, None),
        };
        let given: Vec<_> = settings.columns.iter().flat_map(mapped).collect();
        let is_given = |field| given.iter().any(|&(_, other, _)| other == field);
        let kept = own.iter().copied().filter(|&(_, field)| !is_given(field));
        let named = given
            .iter()
            .map(|&(_, field, name)| (name, field))
            .filter(|(name, _)| !name.is_empty());
        let mut names: Vec<_> =
            named.chain(kept).map(|(name, field)| (name.to_owned(), field)).collect();
        if format == Dynamo {
            names.extend(
                names.clone().into_iter().map(|(name, field)| (format!("event.{name}"), field)),
            );
        }
        let names = names.into_iter().map(|(name, field)| (name.clone(), normalize(&name), field));
        Self { format, unit: unit.filter(|_| !is_given(Timestamp)), names: names.collect(), own }
    }

    /// Names those of the `unread` columns that the user may have expected to count.
    pub fn warning(&self, unread: &[String]) -> Option<String> {
        // These only repeat what is read, or are results of the recorded server.
        const IDLE: [&str; 4] = ["totaltokens", "hashidscope", "elapsedtime", "recordedapitimems"];
        let is_expected = |name: String| {
            IDLE.contains(&&*name) || self.own.iter().any(|(own, _)| normalize(own) == name)
        };
        let has_schema = matches!(self.format, TraceFormat::Dynamo | TraceFormat::Weka);
        let unread = unread.iter().filter(|name| !has_schema && !is_expected(normalize(name)));
        let warning = unread_warning(unread.map(String::as_str))?;
        Some(warning + "; workload.trace.columns can say what a column holds")
    }

    /// The field with this normalized name.
    pub fn field(&self, name: &str) -> Option<Field> {
        self.names.iter().find(|(_, known, _)| known == name).map(|&(.., field)| field)
    }

    /// Whether some field lies in a JSON object with this normalized name.
    pub fn has_object(&self, name: &str) -> bool {
        self.names()
            .any(|known| known.match_indices('.').any(|(dot, _)| normalize(&known[..dot]) == name))
    }

    pub fn name(&self, field: Field) -> &str {
        self.names
            .iter()
            .find(|&&(.., known)| known == field)
            .map_or("a required field", |(name, ..)| name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(|(name, ..)| name.as_str())
    }
}
