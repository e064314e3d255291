//! The parsers, each with what must hold of its result. None of them opens a file.

use std::io::{self, Cursor};
use std::sync::Arc;

use crate::base::text::is_command;
use crate::condition::{Condition, check_conditions};
use crate::input::yaml;
use crate::scenario::{Scenario, WorkloadSettings};
use crate::trace::{self, Built, WorkloadError};

/// `workload` sections that between them use every way of reading a trace.
const READINGS: [&str; 6] = [
    "trace: {path: t}",
    "trace: {path: t, on_bad_row: skip, limit: 5}",
    "{trace: {path: t, block_size: 4, on_bad_row: skip}, session_prompts: delta, concurrency: 2}",
    "trace: {path: t, more_paths: [t], window: {start: 1ms, end: 1h}, on_bad_row: skip}",
    "trace: {path: t, columns: {timestamp: t, input_length: a.b, wait_for: w}, time_unit: us}",
    "trace: {path: t, shared_prefix: {groups: 2, ratio: 0.5}, date_order: day_first}",
];
/// Keeps a scenario's synthetic traffic quick to generate.
const MOST_SYNTHETIC_REQUESTS: u32 = 200;

/// Builds the workload of a scenario whose trace, if it has one, is `bytes`, and counts its requests.
///
/// # Errors
/// If either is refused.
pub fn load(scenario: &str, bytes: &Arc<[u8]>) -> anyhow::Result<usize> {
    let scenario: Scenario = decode(scenario).ok_or_else(|| anyhow::anyhow!("not a scenario"))?;
    Ok(build(&scenario.workload, bytes)?.workload.requests.len())
}

/// Reads `bytes` as a trace in every way.
///
/// # Panics
/// If a result is malformed.
pub fn trace(bytes: &[u8]) {
    static SETTINGS: std::sync::LazyLock<[WorkloadSettings; 6]> =
        std::sync::LazyLock::new(|| READINGS.map(|text| decode(text).expect("valid settings")));
    let bytes = bytes.into();
    SETTINGS.iter().for_each(|settings| check(build(settings, &bytes)));
}

/// Reads and validates `text` as a scenario, and builds its workload.
///
/// # Panics
/// If a result is malformed.
pub fn scenario(text: &str) {
    let Some(mut scenario) = decode::<Scenario>(text) else { return };
    if scenario.validate().is_err() || check_conditions(&scenario).is_err() {
        return;
    }
    scenario.unused_keys();
    if let Some(synthetic) = &mut scenario.workload.synthetic {
        synthetic.requests =
            Some(synthetic.requests.unwrap_or(u32::MAX).min(MOST_SYNTHETIC_REQUESTS));
    }
    check(build(
        &scenario.workload,
        &include_bytes!("../../tests/traces/sessions.jsonl")[..].into(),
    ));
}

/// Reads `text` as a breakpoint condition.
///
/// # Panics
/// If the condition does not read back as it is displayed.
pub fn breakpoint(text: &str) {
    if let Ok(condition) = text.parse::<Condition>() {
        let shown = condition.to_string();
        assert_eq!(shown.parse::<Condition>().ok().map(|again| again.to_string()), Some(shown));
    }
}

fn decode<T: serde::de::DeserializeOwned>(text: &str) -> Option<T> {
    yaml::decode(&yaml::parse(text).ok()?).ok()
}

fn build(settings: &WorkloadSettings, bytes: &Arc<[u8]>) -> Result<Built, WorkloadError> {
    trace::build(settings, 0, &mut |_| io::Result::Ok(Box::new(Cursor::new(bytes.clone()))))
}

fn check(outcome: Result<Built, WorkloadError>) {
    let assert_printable = |text: &str| assert!(!text.contains(is_command), "{text:?}");
    let Built { workload, summary, warnings } = match outcome {
        Ok(built) => built,
        Err(error) => return assert_printable(&error.to_string()),
    };
    warnings.iter().for_each(|warning| assert_printable(warning));
    summary.facts(&workload).iter().for_each(|(_, fact)| assert_printable(fact));
    let requests = &workload.requests;
    assert_eq!(requests.iter().map(|request| request.arrival).min().unwrap_or(0), 0);
    for request in requests {
        assert!(request.input_length > 0);
        assert!(request.class.is_none_or(|class| usize::from(class) < workload.classes.len()));
        assert!(request.path.segments().is_sorted_by(|a, b| a.end < b.end && a.strand != b.strand));
    }
    for dependency in &workload.dependencies {
        assert!(
            requests[dependency.on.index()].arrival <= requests[dependency.request.index()].arrival
        );
    }
}
