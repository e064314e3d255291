//! Taking a part of a trace, and joining several.

use super::*;
use crate::workload::Trigger::End;

#[test]
fn a_limit_takes_the_first_rows_and_reads_no_further() {
    assert_eq!(
        shapes(&read(sample("inputs/truncated.jsonl"), "limit: 2")),
        [(0.0, 1100, 10), (2e3, 1300, 20)]
    );
    assert_eq!(
        read(sample("traces/dynamo.jsonl"), "limit: 1").workload.requests[0].name.as_deref(),
        Some("first")
    );
}

#[test]
fn a_window_counts_from_the_first_request_wherever_that_stands() {
    let unsorted = || sample("inputs/unsorted.jsonl");
    assert_eq!(
        shapes(&read(unsorted(), "window: {start: 2s, end: 6s}")),
        [(2e3, 600, 5), (0.0, 1300, 20)]
    );
    assert_eq!(shapes(&read(unsorted(), "window: {start: 5s}, limit: 1")), [(0.0, 512, 1)]);
    assert_refused(try_read(unsorted(), "window: {start: 1h}"), &["no requests in the window"]);
}

#[test]
fn a_turn_without_a_time_goes_with_the_one_before() {
    let sessions = || sample("traces/sessions.jsonl");
    let early = read(sessions(), "window: {end: 100ms}");
    assert_eq!(
        (shapes(&early), waits(&early)),
        (vec![(0.0, 700, 20), (0.0, 1100, 8)], vec![(1, 0, End, 1500.0)])
    );
    let late = read(sessions(), "window: {start: 1s}, format: mooncake_delta");
    assert_eq!((shapes(&late), waits(&late)), (vec![(0.0, 1024 + 12 + 1500, 30)], vec![]));
}

#[test]
fn bad_rows_can_be_skipped_and_are_counted() {
    for (name, line) in [("truncated", 4), ("too-few-ids", 3), ("negative", 2)] {
        let built = read(sample(&format!("inputs/{name}.jsonl")), "on_bad_row: skip");
        assert_eq!(built.workload.requests.len(), 3);
        assert_warned(&built, &format!("skipped 1 bad row (first: t, line {line}:"));
    }
    assert_refused(try_read("{}\n{}", "on_bad_row: skip"), &["no requests; skipped 2 bad rows"]);
}

#[test]
fn a_request_outlives_a_skipped_one_that_it_waits_for() {
    let rows = String::from_utf8(sample("traces/agentic.jsonl")).unwrap().replace(": 14", ": -14");
    let built = read(rows, "on_bad_row: skip");
    assert_eq!(waits(&built), [(1, 0, End, 300.0), (2, 1, End, 0.0)]);
    assert_warned(&built, "1 row cannot wait for a request that was left out (first: line 4)");
}

#[test]
fn several_files_are_one_trace() {
    let join = |second: &str| {
        let yaml = format!("trace: {{path: inputs/clean.jsonl, more_paths: [{second}]}}");
        build(&serde_yaml::from_str(&yaml).unwrap(), 0, &mut |path| {
            Ok(Box::new(Cursor::new(sample(path))))
        })
    };
    let built = join("inputs/array.json").unwrap();
    assert_eq!((built.workload.requests.len(), common(&built, 1, 5)), (8, 1300));
    assert_refused(join("inputs/negative.jsonl"), &["negative.jsonl, line 2"]);
}
