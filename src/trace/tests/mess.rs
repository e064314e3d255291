//! Untidy files give the same requests as tidy ones.

use std::io::{Read, Write};

use flate2::write::GzEncoder;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::*;
use crate::scenario::TraceSettings;

#[track_caller]
fn assert_same(bytes: impl AsRef<[u8]>, reference: &str) {
    let (built, reference) = (read(bytes, ""), read(sample(reference), ""));
    assert_eq!(built.workload.requests, reference.workload.requests);
    assert_eq!(built.warnings, reference.warnings);
}

fn text(path: &str) -> String {
    String::from_utf8(sample(path)).unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    compress_to_vec(bytes, CompressionLevel::Fastest)
}

#[test]
fn the_awkward_samples_equal_the_clean_ones() {
    for name in
        ["windows.jsonl", "loose-numbers.jsonl", "epoch.jsonl", "wide-ids.jsonl", "array.json"]
    {
        assert_same(sample(&format!("inputs/{name}")), "inputs/clean.jsonl");
    }
    for name in ["spreadsheet.csv", "unicode-text.csv", "midnight.csv"] {
        assert_same(sample(&format!("inputs/{name}")), "inputs/clean.csv");
    }
    let clean = read(sample("inputs/clean.csv"), "");
    assert_eq!(shapes(&clean), shapes(&read(sample("inputs/clean.jsonl"), "")));
    assert_eq!(clean.workload.reusable_tokens(), 0);
}

#[test]
fn rows_may_be_out_of_order_far_apart_or_without_output() {
    let unsorted = read(sample("inputs/unsorted.jsonl"), "");
    assert_eq!(shapes(&unsorted), [(4e3, 600, 5), (0.0, 1100, 10), (6e3, 512, 1), (2e3, 1300, 20)]);
    assert_eq!(unsorted.workload.reusable_tokens(), 1536);
    assert_eq!(shapes(&read(sample("inputs/week-gap.jsonl"), ""))[4], (604_800_000.0, 512, 4));
    let silent = read(sample("inputs/zero-output.jsonl"), "");
    assert_eq!(shapes(&silent)[4], (8e3, 512, 0));
    assert_warned(&silent, "1 row with no output");
}

#[test]
fn compression_and_encoding_are_undone() {
    for name in ["inputs/clean.jsonl", "inputs/clean.csv"] {
        let bytes = sample(name);
        let (head, tail) = bytes.split_at(100);
        assert_same([gzip(head), gzip(tail)].concat(), name);
        assert_same(
            [b"\x50\x2a\x4d\x18\x01\0\0\0!".to_vec(), zstd(head), zstd(tail)].concat(),
            name,
        );
        assert_same(text(name).encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), name);
        assert_same(
            gzip(&text(name).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
            name,
        );
    }
    assert_eq!(fact(&read(zstd(&sample("inputs/clean.csv")), ""), "format"), "Azure (CSV, zstd)");
}

#[test]
fn a_pipe_may_deliver_one_byte_at_a_time() {
    struct Trickle(Cursor<Vec<u8>>);
    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            (&mut self.0).take(1).read(buffer)
        }
    }
    let bytes = [b"\r\n".repeat(200), sample("inputs/negative.jsonl")].concat();
    let settings = WorkloadSettings { trace: Some(TraceSettings::new("-")), ..Default::default() };
    let outcome = build(&settings, 0, &mut |_| Ok(Box::new(Trickle(Cursor::new(bytes.clone())))));
    assert_refused(outcome, &["standard input, line 202"]);
}

#[test]
fn json_may_be_framed_in_any_usual_way() {
    let clean = text("inputs/clean.jsonl");
    let variants = [
        clean.replace('\n', "\r"),
        clean.replace("]}", "], \"score\": NaN}"),
        clean.replace("]}", "], \"note\": \"half an emoji \\ud83d\"}"),
        clean.replace("]}", "], \"wait_for\": [], \"tags\": [\"a\", Infinity]}"),
        format!("```json\n// by hand\n{clean}```\n"),
        format!("[{}]", clean.trim().replace('\n', ",")),
        clean.replace('{', "{\n\"note\": \"}\\\"\\\\\",\n"),
        clean.replace("input_length", "Input Length").replace("[0, 1,", "[\"0\", 1.0,"),
        clean.replace("{\"timestamp\": 4", "\u{feff}{\"session_id\": null, \"timestamp\": 4"),
        clean
            .replace("[0,", "[340282366920938463463374607431768211455,")
            .replace("[5]", "[340282366920938463463374607431768211454]"),
    ];
    variants.iter().for_each(|variant| assert_same(variant, "inputs/clean.jsonl"));
}

#[test]
fn csv_may_be_written_in_any_usual_way() {
    let clean = text("inputs/clean.csv");
    let header = clean.lines().next().unwrap();
    let variants = [
        format!("sep=,\nExported by,\"me\"\n\n{clean},,\n"),
        clean.replace(",20\n", &format!(",20\n{header}\n")),
        clean.replace('\n', ",\"two\nlines, one cell\"\n").replacen(
            "\"two\nlines, one cell\"",
            "note",
            1,
        ),
        clean.replace(",1100,", ",\"1,100\",").replace(",1300,", ", \"1.3e3\" ,"),
        clean.replace(',', ";").replace("1100", "1.100").replace("1300", "1\u{a0}300"),
        clean.replace(',', "|").replace("2024-03-05 10", "5 Mar 2024 10"),
        clean.replace("2024-03-05", "3/5/2024").replace(".5000000", " PM"),
        clean.replace("2024-03-05", "05.03.24").replace(".5000000", ".123456789123 +0530"),
    ];
    variants.iter().for_each(|variant| assert_same(variant, "inputs/clean.csv"));
}

#[test]
fn the_decimal_mark_is_told_from_the_whole_file() {
    let vidur = |rows: &str| {
        try_read(format!("arrived_at;num_prefill_tokens;num_decode_tokens\n{rows}"), "")
    };
    for (rows, second) in [
        ("0,5;1;1\n1,250;1;1", 750.0),
        ("0.5;1;1\n1.250;1;1", 750.0),
        ("0;1.100;1\n1.250;1;1", 1250e3),
    ] {
        let built = vidur(rows).unwrap();
        assert_eq!((shapes(&built)[1].0, built.warnings.len()), (second, 0), "{rows}");
    }
    assert_warned(&vidur("0;1;1\n1.250;1;1").unwrap(), "`1.250` could be read two ways");
    assert_refused(vidur("1.250;1;1\n1.300,5;1;1"), &["line 3", "`1.250` is ambiguous"]);
    assert_refused(vidur("0;2.000;1"), &["line 2", "`2.000` is ambiguous"]);
}

#[test]
fn the_order_of_day_and_month_is_asked_for_only_where_it_matters() {
    let azure = |first, second, keys| {
        try_read(
            format!("TIMESTAMP,ContextTokens,GeneratedTokens\n{first} 23:59,1,1\n{second},1,1"),
            keys,
        )
    };
    assert_refused(azure("03/05/2024", "04/05/2024", ""), &["line 3", "date_order"]);
    assert_eq!(
        shapes(&azure("03/05/2024", "04/05/2024", "date_order: day_first").unwrap())[1].0,
        60e3
    );
    assert_eq!(shapes(&azure("2/29/2024", "3/1/2024", "").unwrap())[1].0, 60e3);
    assert_refused(azure("2024-02-28", "2024-02-30", ""), &["line 3", "not a time"]);
    assert_warned(&azure("2024-02-28", "2024-02-29T00:00Z", "").unwrap(), "read as UTC");
}

#[test]
fn a_unix_time_shows_its_unit_and_keeps_every_digit() {
    let row =
        |time| format!("{{\"timestamp\": {time}, \"input_length\": 1, \"output_length\": 1}}\n");
    let rows = row("1735689600.000000001") + &row("1735689602.5");
    let built = read(&rows, "");
    assert_eq!(built.workload.span(), 2_499_999_999);
    assert_warned(&built, "Unix times in seconds");
    assert_eq!(read(&rows, "time_unit: ms").workload.span(), 2_500_000);
}

#[test]
fn a_block_size_is_inferred_or_its_doubt_is_told() {
    let size = |rows: &[(u32, usize)]| {
        let row = |&(tokens, ids): &(u32, usize)| {
            format!(
                "{{\"timestamp\": 0, \"input_length\": {tokens}, \"output_length\": 1, \"hash_ids\": {:?}}}\n",
                vec![1; ids]
            )
        };
        let built = read(rows.iter().map(row).collect::<String>(), "");
        (built.summary.block_size.unwrap().0, built.warnings.join(" "))
    };
    assert_warned(&read(sample("inputs/clean.csv"), "block_size: 16"), "no effect");
    assert_eq!(size(&[(20, 2)]), (16, String::new()));
    assert_eq!(size(&[(48, 1), (49, 2)]), (48, String::new()));
    assert!(matches!(size(&[(1000, 10)]), (100, warning) if warning.contains("from 100 to 111")));

    assert!(
        matches!(size(&[(127, 1), (640, 10)]), (64, warning) if warning.contains("only full blocks"))
    );
}

#[test]
fn a_comment_may_have_commas_and_quotes() {
    let clean = text("inputs/clean.csv");
    assert_same(clean.replacen('\n', "\n# one, \"two\n// three, four\n", 2), "inputs/clean.csv");
}

#[test]
fn a_row_whose_text_starts_like_a_comment_is_kept() {
    let header = "prompt,arrived_at,num_prefill_tokens,num_decode_tokens";
    let rows = format!("{header}\n# Title,0,9,8\n# a comment, with, many, commas\n// code,1,7,6\n");
    assert_eq!(shapes(&read(rows, "")), [(0.0, 9, 8), (1e3, 7, 6)]);
}

#[test]
fn a_spreadsheets_error_is_no_comment() {
    for error in ["#DIV/0!", "#N/A", "#####"] {
        let rows = format!("arrived_at,num_prefill_tokens,num_decode_tokens\n{error},9,8\n1,7,6\n");
        assert_refused(try_read(rows, ""), &["line 2", error]);
    }
}

#[test]
fn a_missing_session_id_joins_no_rows() {
    let rows = |id| {
        format!("Timestamp,Request tokens,Response tokens,Session ID\n0,9,9,{id}\n0,9,9,{id}\n")
    };
    assert_eq!(["s1", "", "NA", "NULL"].map(|id| waits(&read(rows(id), "")).len()), [1, 0, 0, 0]);
}

#[test]
fn a_zstd_window_past_the_limit_says_what_to_do() {
    let window_of_2_gib = [0x28, 0xb5, 0x2f, 0xfd, 0, 0xa8, 1, 0, 0];
    assert_refused(try_read(window_of_2_gib, ""), &["128 MB", "zstd -d --long=31"]);
}
