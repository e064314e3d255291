//! What was understood of a workload, as `check` prints it.

use crate::base::text::{count, sanitize};
use crate::base::time::{Nanos, to_seconds};
use crate::scenario::{SessionPrompts, TimeUnit, TraceFormat};
use crate::workload::{Lengths, Workload};

/// How the requests were read. Figures about them are left to [`Summary::facts`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    pub origin: Origin,
    /// How its times were written, if it has any.
    pub times: Option<TimeStyle>,
    /// What a hash id stands for, if it has any.
    pub block_size: Option<(u32, BlockSizeSource)>,
    /// How later turns were read, if it has any.
    pub session_prompts: Option<SessionPrompts>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Origin {
    #[default]
    Nothing,
    Synthetic,
    Inline,
    /// `container` is like `JSON Lines, gzip`.
    Trace {
        format: TraceFormat,
        container: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeStyle {
    Dates,
    Numbers(TimeUnit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockSizeSource {
    Scenario,
    /// The trace or its format states it.
    Trace,
    Inferred,
    /// No row has both ids and a length.
    Assumed,
}

impl Summary {
    /// Labelled lines for a reader. It takes a few passes over `workload`.
    pub fn facts(&self, workload: &Workload) -> Vec<(&'static str, String)> {
        let mut facts = vec![("format", self.origin.describe())];
        if workload.requests.is_empty() {
            return facts;
        }
        facts.extend(self.times.map(|times| ("time unit", times.describe().to_owned())));
        facts.extend(self.block_size.map(|(size, source)| {
            ("block size", format!("{size} tokens for each hash id ({})", source.describe()))
        }));
        facts.push(("requests", count(workload.requests.len() as u64)));
        facts.extend(self.describe_sessions(workload).map(|text| ("sessions", text)));
        if !workload.dependencies.is_empty() {
            facts.push(("dependencies", count(workload.dependencies.len() as u64)));
        }
        if !workload.classes.is_empty() {
            facts.push(("classes", describe_classes(workload)));
        }
        let span = workload.span();
        facts.push(("span", describe_span(span)));
        if span > 0 {
            let rate = workload.requests.len() as f64 / to_seconds(span);
            let decimals = if rate < 0.1 { 5 } else { 2 };
            facts.push(("rate", format!("{rate:.decimals$} requests/s")));
        }
        let input = workload.lengths(|request| request.input_length);
        facts.push(("input tokens", describe_lengths(input)));
        facts.push(("output tokens", describe_lengths(workload.lengths(|r| r.output_length))));
        let reusable = workload.reusable_tokens();
        let percent = 100.0 * reusable as f64 / input.total as f64;
        facts.push((
            "best prefix reuse",
            format!("{percent:.1}% ({} of {} tokens)", count(reusable), count(input.total)),
        ));
        facts
    }

    fn describe_sessions(&self, workload: &Workload) -> Option<String> {
        let turns = workload.requests.iter().filter_map(|request| request.turn.as_deref());
        let sessions: rustc_hash::FxHashSet<&str> = turns.map(|turn| &*turn.session).collect();
        let reading = match self.session_prompts {
            None => "",
            Some(SessionPrompts::Full) => {
                ", each row read as a full prompt (if later rows hold only new input, set \
                 workload.session_prompts: delta)"
            }
            Some(SessionPrompts::Delta) => ", each later row read as a delta: only its new input",
        };
        (!sessions.is_empty()).then(|| format!("{}{reading}", count(sessions.len() as u64)))
    }
}

impl Origin {
    fn describe(&self) -> String {
        let (format, container) = match self {
            Self::Nothing => return "no workload".into(),
            Self::Synthetic => return "synthetic".into(),
            Self::Inline => return "Mooncake rows in the scenario".into(),
            Self::Trace { format, container } => (format, container),
        };
        let name = match format {
            TraceFormat::Mooncake => "Mooncake",
            TraceFormat::MooncakeDelta => "Mooncake delta",
            TraceFormat::AgenticMooncake => "agentic Mooncake",
            TraceFormat::AppliedComputeAgentic => "Applied Compute agentic",
            TraceFormat::Dynamo => "Dynamo request trace",
            TraceFormat::Azure => "Azure",
            TraceFormat::Burstgpt => "BurstGPT",
            TraceFormat::Vidur => "Vidur",
            TraceFormat::Bailian => "Qwen-Bailian",
            TraceFormat::Llmservingsim => "LLMServingSim",
            TraceFormat::Weka => "Weka",
            TraceFormat::Custom => "custom columns",
        };
        format!("{name} ({container})")
    }
}

impl TimeStyle {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Dates => "dates and times",
            Self::Numbers(TimeUnit::Seconds) => "seconds",
            Self::Numbers(TimeUnit::Milliseconds) => "milliseconds",
            Self::Numbers(TimeUnit::Microseconds) => "microseconds",
            Self::Numbers(TimeUnit::Nanoseconds) => "nanoseconds",
        }
    }
}

impl BlockSizeSource {
    fn describe(self) -> &'static str {
        match self {
            Self::Scenario => "given",
            Self::Trace => "stated by the trace",
            Self::Inferred => "inferred",
            Self::Assumed => "assumed",
        }
    }
}

fn describe_classes(workload: &Workload) -> String {
    let mut counts = vec![0_u64; workload.classes.len()];
    for class in workload.requests.iter().filter_map(|request| request.class) {
        counts[usize::from(class)] += 1;
    }
    let describe =
        |(name, requests): (&String, u64)| format!("{} ({})", sanitize(name), count(requests));
    workload.classes.iter().zip(counts).map(describe).collect::<Vec<_>>().join(", ")
}

fn describe_span(span: Nanos) -> String {
    match to_seconds(span) {
        seconds @ ..120.0 => format!("{seconds:.3} s"),
        seconds @ ..7200.0 => format!("{seconds:.1} s ({:.1} min)", seconds / 60.0),
        seconds => format!("{seconds:.0} s ({:.1} h)", seconds / 3600.0),
    }
}

fn describe_lengths(Lengths { total, min, median, p90, p99, max }: Lengths) -> String {
    let (total, [min, median, p90, p99, max]) =
        (count(total), [min, median, p90, p99, max].map(count));
    format!("{total} in all; min {min}, p50 {median}, p90 {p90}, p99 {p99}, max {max}")
}
