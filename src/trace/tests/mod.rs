//! Traces go in as bytes, and the workload that comes out is checked.

mod agents;
mod formats;
mod guesses;
mod mess;
mod refusals;
mod selection;

use std::io::Cursor;
use std::path::Path;

use super::{Built, WorkloadError, build};
use crate::base::time::to_ms;
use crate::scenario::WorkloadSettings;
use crate::workload::Trigger;

/// A file under `tests/`.
fn sample(path: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(path)).unwrap()
}

/// Builds a `workload` section, in which every path names `bytes`.
fn from_yaml(yaml: &str, bytes: impl AsRef<[u8]>) -> Result<Built, WorkloadError> {
    let settings: WorkloadSettings = serde_yaml::from_str(yaml).unwrap();
    build(&settings, 0, &mut |_| Ok(Box::new(Cursor::new(bytes.as_ref().to_vec()))))
}

/// `keys` go in the `trace` section.
fn try_read(bytes: impl AsRef<[u8]>, keys: &str) -> Result<Built, WorkloadError> {
    from_yaml(&format!("trace: {{path: t, {keys}}}"), bytes)
}

#[track_caller]
fn read(bytes: impl AsRef<[u8]>, keys: &str) -> Built {
    try_read(bytes, keys).unwrap()
}

#[track_caller]
fn assert_refused(outcome: Result<Built, WorkloadError>, parts: &[&str]) {
    let message = outcome.map(|built| shapes(&built)).unwrap_err().to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}

#[track_caller]
fn assert_warned(built: &Built, part: &str) {
    assert!(built.warnings.iter().any(|text| text.contains(part)), "{:?}", built.warnings);
}

/// Each request's arrival in milliseconds, prompt and output.
fn shapes(built: &Built) -> Vec<(f64, u32, u32)> {
    let requests = built.workload.requests.iter();
    requests.map(|r| (to_ms(r.arrival), r.input_length, r.output_length)).collect()
}

/// Who waits, for whom, for what, and how many milliseconds more.
fn waits(built: &Built) -> Vec<(u32, u32, Trigger, f64)> {
    let dependencies = built.workload.dependencies.iter();
    let mut waits: Vec<_> =
        dependencies.map(|d| (d.request.0, d.on.0, d.trigger, to_ms(d.delay))).collect();
    waits.sort_by_key(|&(request, on, ..)| (request, on));
    waits
}

fn common(built: &Built, a: usize, b: usize) -> u32 {
    built.workload.requests[a].path.common_tokens(&built.workload.requests[b].path)
}

fn fact(built: &Built, label: &str) -> String {
    built.summary.facts(&built.workload).into_iter().find(|fact| fact.0 == label).unwrap().1
}

#[test]
fn no_traffic_is_an_empty_workload() {
    let built = from_yaml("speedup: 2", "").unwrap();
    assert!(built.workload.requests.is_empty());
    assert_eq!(fact(&built, "format"), "no workload");
}

#[test]
#[ignore = "needs ../shared"]
fn shared_traces_have_their_published_totals() {
    let traces = [
        ("mooncake_conversation.jsonl", 12_031, 144_793_823, 4_122_048, 59),
        ("mooncake_synthetic.jsonl", 3_993, 61_194_628, 595_432, 17),
        ("azure_2023_code.csv", 8_819, 18_059_974, 245_896, 57),
        ("azure_2023_conv.csv", 19_366, 22_361_870, 4_088_665, 58),
    ];
    for (name, requests, input, output, minutes) in traces {
        let Built { workload, summary, warnings } =
            read(sample(&format!("../../shared/traces/{name}")), "");
        assert_eq!(workload.requests.len(), requests);
        assert_eq!(workload.lengths(|request| request.input_length).total, input);
        assert_eq!(workload.lengths(|request| request.output_length).total, output);
        assert_eq!((to_ms(workload.span()) / 60e3).round(), f64::from(minutes));
        assert_eq!(summary.block_size.map(|size| size.0), name.ends_with("jsonl").then_some(512));
        let ticks = "the trace's clock ticks every 3 s, so its 12,031 requests arrive in 1,180";
        assert_eq!(warnings.len(), usize::from(name == "mooncake_conversation.jsonl"));
        assert!(warnings.iter().all(|warning| warning.starts_with(ticks)), "{warnings:?}");
    }
}
