//! What each format means.

use super::*;
use crate::workload::Trigger::{Arrival, End};

#[test]
fn mooncake_ids_become_shared_prefixes() {
    let built = read(sample("inputs/clean.jsonl"), "");
    assert_eq!(shapes(&built), [(0.0, 1100, 10), (2e3, 1300, 20), (4e3, 600, 5), (6e3, 512, 1)]);
    assert_eq!([common(&built, 0, 1), common(&built, 1, 2), common(&built, 2, 3)], [1024, 512, 0]);
    let facts = built.summary.facts(&built.workload);
    let facts: Vec<_> = facts.iter().map(|(label, text)| format!("{label}: {text}")).collect();
    let expected = [
        "format: Mooncake (JSON Lines)",
        "time unit: milliseconds",
        "block size: 512 tokens for each hash id (inferred)",
        "requests: 4",
        "span: 6.000 s",
        "rate: 0.67 requests/s",
        "input tokens: 3,512 in all; min 512, p50 1,100, p90 1,300, p99 1,300, max 1,300",
        "output tokens: 36 in all; min 1, p50 10, p90 20, p99 20, max 20",
        "best prefix reuse: 43.7% (1,536 of 3,512 tokens)",
    ];
    assert_eq!(facts, expected);
}

#[test]
fn mooncake_fields_have_aliases_and_defaults() {
    let rows = r#"{"created_time": 5, "input_tokens": 8, "output_tokens": 2, "hash_ids": [1, 2], "session_id": 7}
        {"delay_ms": 3, "session_id": "7", "hash_ids": [1, 2, 3], "output_token_ids": [9, 9, 9], "policy_class": "gold"}"#;
    let built = read(rows, "");
    assert_eq!(shapes(&built), [(0.0, 8, 2), (0.0, 12, 3)]);
    assert_eq!(waits(&built), [(1, 0, End, 3.0)]);
    assert_eq!(fact(&built, "classes"), "gold (1)");
}

#[test]
fn a_later_turn_waits_for_its_delay_or_its_own_time() {
    let built = read(sample("traces/sessions.jsonl"), "");
    assert_eq!(
        shapes(&built),
        [(0.0, 700, 20), (250.5, 1024, 12), (0.0, 1100, 8), (4e3, 1500, 30)]
    );
    assert_eq!(waits(&built), [(2, 0, End, 1500.0), (3, 1, End, 0.0)]);
    let [_, second, third, _] = &built.workload.requests[..] else { panic!() };
    assert_eq!((second.priority, second.class), (-2, Some(0)));
    assert_eq!(third.turn.as_ref().map(|turn| (&*turn.session, turn.index)), Some(("a", 1)));
}

#[test]
fn turns_out_of_order_are_put_in_order() {
    let built = read("session_id,timestamp,input_length,output_length\na,9,2,1\na,4,1,1", "");
    assert_eq!(waits(&built), [(0, 1, End, 0.0)]);
}

#[test]
fn a_session_is_read_as_full_prompts_or_as_deltas() {
    let rows = r#"{"timestamp": 0, "session_id": "a", "input_length": 8, "output_length": 4, "hash_ids": [1, 2]}
        {"session_id": "a", "input_length": 16, "output_length": 4, "hash_ids": [1, 2, 3, 4]}
        {"timestamp": 0, "session_id": "b", "input_length": 8, "output_length": 4, "hash_ids": [1, 2]}"#;
    let full = read(rows, "");
    assert_eq!((shapes(&full)[1].1, common(&full, 0, 1)), (16, 8));
    assert!(fact(&full, "sessions").contains("full prompt"));
    for delta in [
        read(rows, "format: mooncake-delta"),
        from_yaml("{trace: {path: t}, session_prompts: delta}", rows).unwrap(),
    ] {
        assert_eq!((shapes(&delta)[1].1, common(&delta, 0, 1), common(&delta, 1, 2)), (28, 12, 8));
        assert!(fact(&delta, "sessions").contains("as a delta"));
    }
}

#[test]
fn an_agentic_trace_follows_wait_for_and_not_its_sessions() {
    let built = read(sample("traces/agentic.jsonl"), "");
    assert_eq!(fact(&built, "format"), "agentic Mooncake (JSON Lines)");
    assert_eq!(
        waits(&built),
        [(1, 0, End, 300.0), (2, 0, End, 0.0), (3, 1, End, 0.0), (3, 2, End, 0.0)]
    );
    assert_eq!(built.workload.span(), 0);
    assert_eq!(built.workload.requests[3].name.as_deref(), Some("answer"));
}

#[test]
fn agentic_version_2_has_triggers_and_earliest_times() {
    let built = read(sample("traces/agentic-v2.jsonl"), "");
    assert_eq!(shapes(&built), [(0.0, 100, 30), (40.0, 70, 5), (900.0, 130, 7)]);
    assert_eq!(waits(&built), [(1, 0, Arrival, 12.5), (2, 0, End, 0.0), (2, 1, End, 3.0)]);
    assert_eq!(common(&built, 0, 2), 64);
}

#[test]
fn an_applied_compute_row_is_a_growing_session() {
    let built = read(sample("traces/applied-compute.jsonl"), "");
    let lengths: Vec<_> =
        shapes(&built).iter().map(|&(_, input, output)| (input, output)).collect();
    assert_eq!(lengths, [(900, 40), (1140, 60), (1200, 25), (600, 10), (610, 20), (2130, 5)]);
    assert_eq!(waits(&built), [(1, 0, End, 500.0), (4, 3, End, 0.0), (5, 4, End, 2250.0)]);
    assert_eq!([common(&built, 0, 1), common(&built, 4, 5), common(&built, 0, 3)], [940, 630, 0]);
    assert_warned(&built, "workload.concurrency");
}

#[test]
fn a_trace_without_ids_can_be_given_shared_prefixes() {
    let built =
        read(sample("traces/applied-compute.jsonl"), "shared_prefix: {groups: 2, ratio: 0.5}");
    assert_eq!([common(&built, 0, 1), common(&built, 1, 2), common(&built, 1, 5)], [940, 0, 300]);
    let built = read(sample("inputs/clean.csv"), "shared_prefix: {tokens: 550}");
    assert_eq!([common(&built, 0, 1), common(&built, 2, 3)], [550, 512]);
}

#[test]
fn a_dynamo_trace_is_sorted_and_its_agents_linked() {
    let built = read(sample("traces/dynamo.jsonl"), "");
    let names: Vec<_> = built.workload.requests.iter().filter_map(|r| r.name.as_deref()).collect();
    assert_eq!(names, ["first", "child", "second", "third"]);
    let expected =
        [(1, 0, Arrival, 500.0), (2, 0, End, 200.0), (2, 1, End, 200.0), (3, 2, End, 700.0)];
    assert_eq!(waits(&built), expected);
    assert_eq!([common(&built, 0, 1), common(&built, 2, 3)], [64, 128]);
}

#[test]
fn gaps_in_a_dynamo_agent_context_are_told() {
    let events = String::from_utf8(sample("traces/dynamo.jsonl")).unwrap();
    assert_warned(&read(events.replacen("main", "gone", 1), ""), "1 row whose parent session");
    assert_warned(
        &read(events.replacen("agent_context", "x", 1), ""),
        "1 row without the agent_context",
    );
}

#[test]
fn a_dynamo_tool_span_names_who_uses_a_child() {
    let span = r#"{"schema": "dynamo.request.trace.v1", "event_type": "tool_end", "tool": {"claude":
        {"child_session_id": "side", "source_request_id": "first", "consumer_request_id": "third"}}}"#;
    let built = read([sample("traces/dynamo.jsonl"), span.replace('\n', "").into()].concat(), "");
    assert_eq!(waits(&built)[1..], [(2, 0, End, 200.0), (3, 1, End, 700.0), (3, 2, End, 700.0)]);
}

#[test]
fn dynamo_requests_without_agents_arrive_at_their_starts() {
    let event = |end, request| {
        format!(
            r#"{{"schema": "dynamo.request.trace.v1", "event_type": "request_end", "event_time_unix_ms": {end}, "request": {{{request}, "output_tokens": 2, "replay": {{"trace_block_size": 4, "input_length": 6, "input_sequence_hashes": [1]}}}}}}"#
        )
    };
    let events = [
        event(900, r#""request_id": "a", "total_time_ms": 200"#),
        event(950, r#""request_id": "b", "request_received_ms": 100"#),
    ];
    let built = read(events.join("\n"), "");
    assert_eq!((shapes(&built), common(&built, 0, 1)), (vec![(0.0, 6, 2), (600.0, 6, 2)], 4));
}

#[test]
fn bailian_ids_match_only_under_the_same_prefix() {
    let built = read(sample("traces/bailian.jsonl"), "");
    assert_eq!(shapes(&built), [(0.0, 40, 9), (750.0, 32, 4), (8625.0, 60, 21)]);
    assert_eq!(waits(&built), [(2, 0, End, 0.0)]);
    assert_eq!([common(&built, 0, 1), common(&built, 0, 2)], [0, 32]);
}

#[test]
fn burstgpt_has_sessions_and_failed_calls() {
    let built = read(sample("traces/burstgpt.csv"), "");
    assert_eq!(shapes(&built), [(0.0, 1472, 18), (40e3, 1087, 0), (1113e3, 2417, 276)]);
    assert_eq!(waits(&built), [(2, 0, End, 0.0)]);
    assert_warned(&built, "1 row with no prompt, left out (first: line 5)");
    assert_warned(&built, "1 row with no output, which marks a failed call");
}

#[test]
fn vidur_counts_in_seconds() {
    assert_eq!(shapes(&read(sample("traces/vidur.csv"), ""))[1], (4314.579, 396, 109));
}

#[test]
fn any_table_is_read_through_columns() {
    let columns = "columns: {timestamp: when, input_length: prompt, output_length: completion, class: tenant, hash_ids: blocks}";
    let built = read(sample("traces/custom.csv"), &format!("{columns}, time_unit: us"));
    assert_eq!(
        (shapes(&built), common(&built, 0, 1)),
        (vec![(0.0, 1100, 10), (2500.0, 1300, 20)], 1024)
    );
    assert_eq!(built.workload.classes, ["chat", "batch"]);
    assert_refused(
        try_read(sample("traces/custom.csv"), columns),
        &["line 2", "when", "time_unit"],
    );
    assert_refused(
        try_read(sample("traces/custom.csv"), ""),
        &["line 1", "`when, tenant", "columns"],
    );
}

#[test]
fn columns_reach_into_nested_json_and_can_leave_a_field_unread() {
    let rows = r#"{"at": "2024-03-05T10:00:00Z", "usage": {"in": 7, "out": 2}}"#;
    let columns = "columns: {timestamp: at, input_length: usage.in, output_length: usage.out";
    assert_eq!(shapes(&read(rows, &format!("{columns}}}"))), [(0.0, 7, 2)]);
    assert_refused(
        try_read(rows, &format!("{columns}, class: tier}}")),
        &["columns.class", "`tier`"],
    );
    let rows = r#"{"timestamp": 0, "input_length": 7, "output_length": 2, "priority": "high"}"#;
    assert_refused(try_read(rows, ""), &["priority", "`high`"]);
    assert_eq!(shapes(&read(rows, "columns: {priority: ''}")), [(0.0, 7, 2)]);
}

#[test]
fn a_recording_of_the_server_is_read_exactly() {
    let rows = r#"{"timestamp": 0, "timestamp_ns": 7, "block_size": 4, "input_length": 6, "output_length": 7, "hash_ids": [1, 2], "output_hash_ids": [3, 4, 5], "worker": 2}
        {"timestamp_ns": 9007199254741000, "input_length": 16, "output_length": 1, "hash_ids": [1, 3, 4, 6], "cancel_after_ns": 11, "strict_priority": 1}
        {"timestamp_ns": 8, "input_length": 1, "output_length": 1, "cancel_after_ms": 1.5}"#;
    let built = read(rows, "");
    let [first, second, third] = &built.workload.requests[..] else { panic!() };
    assert_eq!(
        (first.worker, second.arrival, second.strict_priority),
        (Some(2), 9_007_199_254_740_993, 1)
    );
    assert_eq!((second.cancel_after, third.cancel_after), (Some(11), Some(1_500_000)));
    assert_eq!(common(&built, 0, 1), 12);
}

#[test]
fn inline_requests_are_read_as_a_trace_and_save_without_loss() {
    let yaml = "block_size: 4\nrequests:
        - {input_length: 8, output_length: 2, hash_ids: [18446744073709551615, -1], colour: red}
        - {timestamp: 0.1, input_length: 7, output_length: 1, hash_ids: [18446744073709551615, 2]}
        - {timestamp: 3, input_length: 8, output_length: 2}";
    let built = from_yaml(yaml, "").unwrap();
    assert_eq!(shapes(&built), [(0.0, 8, 2), (0.1, 7, 1), (3.0, 8, 2)]);
    assert_eq!([common(&built, 0, 1), common(&built, 0, 2)], [4, 0]);
    assert_warned(&built, "`colour`");
    let saved =
        serde_yaml::to_string(&serde_yaml::from_str::<WorkloadSettings>(yaml).unwrap()).unwrap();
    assert_eq!(from_yaml(&saved, "").unwrap().workload.requests, built.workload.requests);
}
