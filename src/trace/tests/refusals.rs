//! What cannot be read is refused with its place and its cause.

use std::io;

use super::mess::{gzip, zstd};
use super::*;
use crate::scenario::TraceSettings;

const GOOD: &str = r#"{"request_id": "a", "timestamp": 0, "input_length": 8, "output_length": 1}"#;

#[test]
fn the_broken_samples_are_refused() {
    let cases: [(_, &[_]); 5] = [
        ("truncated.jsonl", &["line 4", "seems cut off"]),
        ("too-few-ids.jsonl", &["line 3", "2 ids cannot cover 5,000 tokens", "other rows, 512"]),
        ("negative.jsonl", &["line 2", "output_length", "negative"]),
        ("lfs-pointer.jsonl", &["Git LFS pointer, not the data"]),
        ("header-only.csv", &["no requests"]),
    ];
    for (name, parts) in cases {
        assert_refused(try_read(sample(&format!("inputs/{name}")), ""), parts);
    }
}

#[test]
fn a_bad_field_is_named() {
    let cases = [
        (r#""input_length": NaN"#, "input_length: `NaN`"),
        (r#""input_length": "inf""#, "input_length: `inf` is not a number"),
        (r#""input_length": 1.5"#, "not a whole number"),
        (r#""input_length": 1e400"#, "over the limit of 20,000,000"),
        (r#""input_length": 4294967304"#, "over the limit"),
        (r#""input_length": null"#, "input_length: is missing"),
        (r#""input_length": 8, "input_tokens": 9"#, "input_tokens: differs"),
        (r#""input_length": 8, "timestamp": -1"#, "timestamp: `-1` is negative"),
        (r#""input_length": 8, "timestamp": 1e30"#, "too large"),
        (r#""input_length": 8, "timestamp": 1735689600000"#, "same clock"),
        (r#""input_length": 8"#, "timestamp: is missing"),
        (r#""input_length": 8, "timestamp": 1, "delay": 5"#, "delay: has nothing to count from"),
        (r#""input_length": 8, "delay": 1e20"#, "delay: `1e20` is over the limit"),
        (r#""hash_ids": [1, null]"#, "hash_ids: `null` is not an id"),
        (r#""hash_ids": [1.8e+19]"#, "not an exact id"),
        (r#""input_length": 8, "output_token_ids": [1, 2]"#, "has 2 tokens"),
        (r#""input_length": 8, "wait_for": ["\u001b[2J"]"#, "no request has the id `?[2J`"),
        (r#""input_length": 8, "request_id": "b", "wait_for": ["a", "b"]"#, "waits for itself"),
        (r#""input_length": 8, "request_id": "a", "wait_for": ["a"]"#, "an earlier row has the id"),
        (r#""input_length": 8,"#, "a comma follows the last item"),
    ];
    for (fields, part) in cases {
        assert_refused(
            try_read(format!("{GOOD}\n{{\"output_length\": 1, {fields}}}\n"), ""),
            &["t, line 2", part],
        );
    }
}

#[test]
fn a_closed_loop_needs_no_timestamps() {
    let built = from_yaml("{trace: {path: t}, concurrency: 2}", "input_length,output_length\n4,2");
    assert_eq!(shapes(&built.unwrap()), [(0.0, 4, 2)]);
}

#[test]
fn a_wrong_block_size_is_refused_with_one_that_fits() {
    let row = r#"{"timestamp": 0, "input_length": 20, "output_length": 1, "hash_ids": [1, 2]}"#;
    assert_refused(try_read(row, "block_size: 512"), &["line 1", "block_size of 16 fits"]);
    for keys in ["block_size: 64", "block_size: 1024, on_bad_row: skip"] {
        assert_refused(
            try_read(sample("inputs/clean.jsonl"), keys),
            &["line 1", "block_size of 512 fits"],
        );
    }
    assert_refused(
        try_read(sample("inputs/too-few-ids.jsonl"), "block_size: 512"),
        &["line 3", "4096 would fit"],
    );
    assert_refused(try_read(sample("traces/dynamo.jsonl"), "block_size: 512"), &["is 64, not 512"]);
}

#[test]
fn a_file_that_is_cut_off_says_so() {
    let rows = format!("{GOOD}\n").repeat(40);
    for whole in [gzip(rows.as_bytes()), zstd(rows.as_bytes()), sample("inputs/array.json")] {
        for lost in [2, 30] {
            assert_refused(try_read(&whole[..whole.len() - lost], ""), &["seems cut off"]);
        }
    }
    let csv = sample("inputs/clean.csv");
    assert_refused(try_read(&csv[..csv.len() - 4], ""), &["line 5", "seems cut off"]);
    assert_refused(try_read(&rows[9..], ""), &["line 1", "not a JSON object"]);
}

#[test]
fn a_malformed_table_says_what_is_wrong() {
    let header = "arrived_at,num_prefill_tokens,num_decode_tokens";
    assert_refused(try_read(format!("{header}\r\n\r\n0,5,1,2\r\n"), ""), &["line 3", "4 cells"]);
    assert_refused(
        try_read(format!("{header}\n0,1,\"1\n1,1,1\n"), ""),
        &["line 2", "never closed"],
    );
    assert_refused(
        try_read(header.replace("decode", "decod"), ""),
        &["no column `num_decode_tokens`", "did you mean"],
    );
    assert_refused(try_read(header, "format: azure"), &["no column `ContextTokens`"]);
    assert_warned(
        &read(format!("0,1,1\n{header}\n1,1,1"), ""),
        "1 line of numbers above the header",
    );
}

#[test]
fn other_kinds_of_file_are_named() {
    let cases: [(&[u8], _); 5] = [
        (b"", "no requests"),
        (b"PAR1\x15\x04", "Parquet"),
        (b"\n\n<!DOCTYPE html>", "web page"),
        (b"\x7fELF\x02\x01\x01\0", "not text"),
        (b"[]", "no requests"),
    ];
    for (bytes, part) in cases {
        assert_refused(try_read(bytes, ""), &[part]);
    }
}

#[test]
fn endless_input_meets_a_limit() {
    let settings = WorkloadSettings { trace: Some(TraceSettings::new("-")), ..Default::default() };
    for (byte, part) in [(b'x', "256 MiB"), (b'\n', "blank lines")] {
        assert_refused(build(&settings, 0, &mut |_| Ok(Box::new(io::repeat(byte)))), &[part]);
    }
}

#[test]
fn a_decompression_bomb_is_refused() {
    let member = gzip(&[b' '; 1 << 20]);
    let (mut text, _) =
        crate::trace::text::decode(Box::new(Cursor::new(member.repeat(200)))).unwrap();
    let error = io::copy(&mut text, &mut io::sink()).unwrap_err();
    assert!(error.to_string().contains("500 times its size"));
}

#[test]
fn a_missing_file_is_a_fault_of_the_scenario() {
    let settings =
        WorkloadSettings { trace: Some(TraceSettings::new("gone")), ..Default::default() };
    let outcome = build(&settings, 0, &mut |_| Err(io::ErrorKind::NotFound.into()));
    assert_refused(outcome, &["workload.trace.path: cannot open gone"]);
}

#[test]
fn an_inline_row_is_named_by_its_key() {
    let cases = [
        ("output_length: -1", "workload.requests.1.output_length: `-1` is negative"),
        ("output_length: 1, timestamp: .nan", "workload.requests.1.timestamp: is empty"),
        (
            "output_length: 1, hash_id: [1]",
            "workload.requests.1.hash_id: unknown key; did you mean `hash_ids`",
        ),
    ];
    for (fields, part) in cases {
        assert_refused(
            from_yaml(&format!("requests: [{GOOD}, {{input_length: 8, {fields}}}]"), ""),
            &[part],
        );
    }
    assert_refused(from_yaml("requests: []", ""), &["workload.requests: there are no requests"]);
}

#[test]
fn impossible_settings_are_named_by_their_key() {
    let cases = [
        ("speedup: .nan", "workload.speedup"),
        ("concurrency: 0", "workload.concurrency"),
        ("{synthetic: {}, requests: []}", "only one of"),
        ("trace: {path: t, window: {start: 2s, end: 1s}}", "workload.trace.window.end"),
        ("synthetic: {rate: 0}", "workload.synthetic.rate"),
        ("synthetic: {smoothness: 2}", "arrivals: gamma"),
        ("synthetic: {phases: [{duration: 1s, rate: 0}]}", "workload.synthetic.phases"),
        ("synthetic: {input_tokens: {min: 9, max: 3}}", "workload.synthetic.input_tokens.max"),
        ("synthetic: {input_tokens: 9, shared_prefix: {tokens: 10}}", "includes the shared prefix"),
        (
            "synthetic: {classes: [{name: a, turns: 1, fan_out: 2}]}",
            "workload.synthetic.classes.0.turns",
        ),
        ("synthetic: {classes: [{name: a}, {name: a}]}", "classes.1.name"),
        ("synthetic: {duration: 1h, rate: 1000000}", "more than 30,000,000 requests"),
        (
            "synthetic: {duration: 1m, phases: [{duration: 1h, rate: 1000000}]}",
            "more than 30,000,000",
        ),
        (
            "synthetic: {conversations: 1000, turns: {mean: 200}, fan_out: 500}",
            "more than 30,000,000",
        ),
        ("synthetic: {turns: 3, input_tokens: 9000000}", "outgrows"),
        ("synthetic: {requests: 9000, rate: 0.000001}", "70 years"),
    ];
    for (yaml, part) in cases {
        assert_refused(from_yaml(yaml, ""), &[part]);
    }
}
