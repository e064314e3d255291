//! Formats in which a row is a whole session.

use serde_json::{Value, json};

use super::*;
use crate::workload::Trigger::{Arrival, End};

fn call(t: f64, api_time: f64, ids: &[u32]) -> Value {
    json!({"t": t, "type": "s", "in": 64 * ids.len() + 2, "out": 1, "hash_ids": ids, "api_time": api_time})
}

fn weka(id: &str, scope: &str, requests: &[Value]) -> String {
    format!(
        "{}\n",
        json!({"id": id, "block_size": 64, "hash_id_scope": scope, "requests": requests})
    )
}

#[test]
fn a_weka_turn_with_no_recorded_end_keeps_its_time() {
    let built = read(sample("traces/weka.json"), "");
    assert_eq!(shapes(&built), [(0.0, 130, 9), (4e3, 200, 5)]);
    assert_eq!(waits(&built), [(1, 0, End, 0.0), (1, 0, Arrival, 4e3)]);
    assert_eq!((built.workload.reusable_tokens(), built.warnings.len()), (128, 0));
    let indented = serde_json::from_slice::<Value>(&sample("traces/weka.json")).unwrap();
    assert_eq!(read(format!("{indented:#}"), "").workload.requests, built.workload.requests);
}

#[test]
fn a_weka_turn_waits_for_the_idle_time_unless_it_overlapped() {
    let mut thinker = call(9.0, 20.0, &[1]);
    thinker["think_time"] = 0.5.into();
    let calls = [call(0.0, 3.0, &[1]), call(5.0, 1.0, &[1]), thinker, call(10.0, 1.0, &[2])];
    let built = read(weka("t", "local", &calls), "");
    assert_eq!(waits(&built), [(1, 0, End, 2e3), (2, 1, End, 500.0), (3, 2, Arrival, 1e3)]);
}

#[test]
fn a_parent_waits_for_its_subagents_whichever_way_their_times_count() {
    for origin in [0.0, 10.0] {
        let agent = |id: &str, took: f64| {
            let calls = [call(origin, 1.0, &[1, 7]), call(origin + 2.0, took, &[1, 7, 8])];
            json!({"t": 10.0, "type": "subagent", "agent_id": id, "requests": calls})
        };
        let calls =
            [call(0.0, 4.0, &[1]), agent("a", 1.0), agent("b", 5.0), call(20.0, 1.0, &[1, 2])];
        let built = read(weka("t", "local", &calls), "");
        let spawns = [(1, 0, End, 6e3), (2, 1, End, 1e3), (3, 0, End, 6e3), (4, 3, End, 1e3)];
        let joins = [(5, 0, End, 3e3), (5, 2, End, 3e3), (5, 4, End, 3e3)];
        assert_eq!(waits(&built), [&spawns[..], &joins].concat());
        assert_eq!((common(&built, 0, 1), common(&built, 2, 4)), (64, 192));
        assert!(fact(&built, "sessions").starts_with('3'));
    }
}

#[test]
fn weka_ids_are_shared_between_traces_only_if_global() {
    for (scope, shared) in [("local", 0), ("global", 128)] {
        let traces = ["a", "b"].map(|id| weka(id, scope, &[call(0.0, 1.0, &[1, 2])]));
        let built = read(traces.concat(), "");
        assert_eq!(common(&built, 0, 1), shared);
        assert_warned(&built, "set workload.concurrency");
    }
}

#[test]
fn a_fault_inside_a_weka_trace_has_its_path() {
    let agent = json!({"t": 1, "type": "subagent", "requests": [{"t": 1, "in": -1, "out": 1}]});
    let trace = weka("t", "local", &[call(0.0, 1.0, &[1]), agent]);
    assert_refused(try_read(trace, ""), &["line 1: requests.1.requests.0.in: `-1` is negative"]);
    let short = json!({"t": 0, "in": 900, "out": 1, "hash_ids": [1]});
    assert_warned(&read(weka("t", "local", &[short]), ""), "do not match their length");
}

#[test]
fn servingsim_has_requests_and_sessions_with_token_ids() {
    assert_eq!(
        shapes(&read(sample("traces/servingsim.jsonl"), "")),
        [(0.0, 40, 9), (900.0, 70, 4)]
    );
    let session = json!({"session_id": "s", "arrival_time_ns": 2_000_000, "sub_requests": [
        {"input_toks": 3, "output_toks": 2, "tool_duration_ns": 7_000_000,
         "input_tok_ids": [1, 2, 3], "output_tok_ids": [4, 5]},
        {"input_toks": 6, "output_toks": 1, "tool_duration_ns": 0, "input_tok_ids": [1, 2, 3, 4, 5, 6]},
    ]});
    let flat = json!({"input_toks": 3, "output_toks": 1, "arrival_time_ns": 0, "input_tok_ids": [1, 2, 9]});
    let built = read(format!("{session}\n{flat}"), "");
    assert_eq!(shapes(&built), [(2.0, 3, 2), (2.0, 6, 1), (0.0, 3, 1)]);
    assert_eq!(waits(&built), [(1, 0, End, 7.0)]);
    assert_eq!((common(&built, 0, 1), common(&built, 0, 2), built.warnings.len()), (5, 2, 0));
}

#[test]
fn vidurs_ids_cover_the_output_and_its_sessions_are_labels() {
    let stated = String::from_utf8(sample("traces/vidur-hashes.csv")).unwrap();
    let unstated = stated.replace(",block_size", "").replace(",16,", ",");
    for (text, warnings) in [(stated, 0), (unstated, 1)] {
        let built = read(text, "");
        assert_eq!(fact(&built, "best prefix reuse"), "53.3% (96 of 180 tokens)");
        assert_eq!((waits(&built).len(), built.warnings.len()), (0, warnings));
    }
}
