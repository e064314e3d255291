//! What is assumed or left unread is said, an ambiguity is refused, and the advice works.

use super::*;

const AZURE: &str = "TIMESTAMP,ContextTokens,GeneratedTokens";

/// The seconds between two times.
fn gap(first: &str, second: &str, keys: &str) -> Result<(f64, Built), WorkloadError> {
    let built = try_read(format!("{AZURE}\n\"{first}\",1,1\n\"{second}\",1,1\n"), keys)?;
    Ok((shapes(&built)[1].0 / 1e3, built))
}

fn rows(times: impl IntoIterator<Item = u32>) -> String {
    let row =
        |time| format!("{{\"timestamp\": {time}, \"input_length\": 1, \"output_length\": 1}}\n");
    times.into_iter().map(row).collect()
}

#[test]
fn the_next_day_is_one_day_later_in_any_order() {
    for (first, second, is_assumed) in [
        ("24-03-05", "24-03-06", true),
        ("13/03/24", "14/03/24", true),
        ("13-Mar-24", "14-Mar-24", true),
        ("05.03.2024", "06.03.2024", true),
        ("3/13/24", "3/14/24", false),
        ("03/12/2024", "03/13/2024", false),
        ("Sept 5, 2024", "6 September 2024", false),
        ("Tue, 05 Mar 2024", "2024/3/6", false),
    ] {
        let (seconds, built) =
            gap(&format!("{first} 9:00"), &format!("{second} 9:00"), "").unwrap();
        assert_eq!((seconds, built.warnings.len()), (86_400.0, is_assumed.into()), "{first}");
    }
}

#[test]
fn date_order_settles_every_spelling() {
    for (file, order) in [("dotted-dates.csv", "month_first"), ("two-digit-year.csv", "year_first")]
    {
        let bytes = sample(&format!("inputs/{file}"));
        assert_warned(&read(&bytes, ""), "set workload.trace.date_order");
        let built = read(&bytes, &format!("date_order: {order}"));
        assert_eq!((shapes(&built)[1].0, built.warnings.len()), (3e3, 0));
    }
    let message = gap("05/03/24", "06/03/24", "").unwrap_err().to_string();
    assert!(message.contains("date_order") && !message.contains("skip"), "{message}");
    assert_eq!(gap("05/03/24", "06/03/24", "date_order: day_first").unwrap().0, 86_400.0);
}

#[test]
fn a_time_of_day_has_many_spellings() {
    for time in [
        "1:00 PM Z",
        "13:00:00,000 UTC",
        "14:00+01",
        "14:00:00 UTC+1",
        "18:30 +5:30",
        "08:00:00.0000000001 -0500",
        "13:00:00 +0000 UTC",
    ] {
        let (seconds, _) =
            gap("2024-03-05 12:00 am GMT", &format!("2024-03-05 {time}"), "").unwrap();
        assert_eq!(seconds, 13.0 * 3600.0, "{time}");
    }
    for time in ["25:00", "10:00 EST", "10:005"] {
        assert!(gap("2024-03-05", &format!("2024-03-05 {time}"), "").is_err(), "{time}");
    }
}

#[test]
fn decimal_mark_settles_a_number_that_reads_two_ways() {
    let text = "arrived_at;num_prefill_tokens;num_decode_tokens\n0;2.000;1";
    assert_refused(try_read(text, ""), &["set workload.trace.decimal_mark to point or comma"]);
    let tokens = |mark| shapes(&read(text, &format!("decimal_mark: {mark}")))[0].1;
    assert_eq!([tokens("point"), tokens("comma")], [2, 2000]);
}

#[test]
fn pandas_nan_is_no_value() {
    let built = read(sample("inputs/nan-session.jsonl"), "");
    assert!(built.workload.requests.iter().all(|request| request.turn.is_none()));
    let row = r#"{"timestamp": 0, "input_length": 1, "output_length": 1, "hash_ids": NaN, "delay": NaN,
        "request_id": NaN, "class": NaN, "priority": NaN, "session_id": "nan"}"#;
    let built = read(format!("[{row},{row}]"), "");
    assert_eq!(
        (waits(&built).len(), built.workload.classes.len(), built.warnings.len()),
        (0, 0, 0)
    );
}

#[test]
fn milliseconds_are_said_to_be_assumed_where_seconds_are_as_likely() {
    for text in [sample("inputs/seconds.jsonl"), rows([0, 2, 9]).into()] {
        assert_warned(&read(&text, ""), "set workload.trace.time_unit");
        let built = read(&text, "time_unit: s");
        assert!(shapes(&built)[2].0 >= 9e3 && built.warnings.is_empty());
    }
    assert_eq!(read(rows([0, 2000, 9000]), "").warnings, [""; 0]);
}

#[test]
fn a_telling_column_is_read_or_named() {
    let csv = "arrived_at,num_prefill_tokens,num_decode_tokens,prefix_ids,note\n0,9,1,[1],x";
    assert_warned(&read(csv, ""), "left unread: `prefix_ids`; workload.trace.columns");
    assert_eq!(read(csv, "columns: {hash_ids: prefix_ids}").warnings, [""; 0]);
    let json = rows([0]) + &rows([900]).replace('}', r#", "think_time": 2, "note": 1}"#);
    assert_warned(&read(json, ""), "left unread: `think_time`;");
}

#[test]
fn a_row_that_is_commented_out_is_counted() {
    let built = read("arrived_at,num_prefill_tokens,num_decode_tokens\n#0,9,8\n1,7,6\n", "");
    assert_warned(&built, "1 row marked as a comment (first: line 2)");
}

#[test]
fn a_legacy_encoding_is_told_and_said() {
    let text = "input_length;output_length;class\n1\u{a0}300;1;Café\n1;1;Müller\n1;1;Café\n";
    let latin: Vec<u8> = text.chars().map(|c| c as u8).collect();
    let built = from_yaml("{trace: {path: t}, concurrency: 1}", latin).unwrap();
    assert_eq!(shapes(&built)[0].1, 1300);
    assert_eq!(built.workload.classes, ["Café", "Müller"]);
    assert_eq!(built.warnings, ["line 2 is not UTF-8, and was read as windows-1252"]);
}

#[test]
fn a_missing_output_length_names_the_key_that_gives_one() {
    let csv = b"timestamp,input_length\n0,300\n900,700".to_vec();
    for text in [sample("inputs/no-output-length.jsonl"), csv] {
        let message = try_read(&text, "").unwrap_err().to_string();
        assert!(
            message.contains("workload.trace.default_output_length") && !message.contains("skip")
        );
        assert_eq!(
            shapes(&read(text, "default_output_length: 7")),
            [(0.0, 300, 7), (900.0, 700, 7)]
        );
    }
}

#[test]
fn skipping_is_advised_only_where_it_leaves_something() {
    let bad = r#"{"timestamp": 5, "input_length": -1, "output_length": 1}"#;
    let timeless = r#"{"input_length": 1, "output_length": 1}"#;
    let misfit = r#"{"timestamp": 0, "block_size": 4, "input_length": 99, "output_length": 1, "hash_ids": [1]}"#;
    for row in [bad, timeless, misfit] {
        let alone = try_read(row, "").unwrap_err().to_string();
        assert!(!alone.contains("skip"), "{alone}");
        let among_good = format!("{row}\n{}", rows([0]));
        assert_refused(try_read(&among_good, ""), &["on_bad_row: skip"]);
        assert_eq!(shapes(&read(among_good, "on_bad_row: skip")).len(), 1);
    }
}

#[test]
fn text_and_other_files_of_the_field_are_named_for_what_they_are() {
    let cases: [(Vec<u8>, _); 8] = [
        (sample("inputs/sharegpt.json"), "this holds text, not lengths"),
        (sample("inputs/text-input.jsonl"), "this holds text, not lengths"),
        ("timestamp,prompt,output_length\n0,Name a river.,9\n".into(), "this holds text"),
        (sample("inputs/mocker-args.json"), "an engine's arguments"),
        ("export A=1\nvllm serve m --max-num-seqs 8\n".into(), "a launch script"),
        ("# HELP vllm:a A.\nvllm:a{b=\"c\",d=\"e\"} 1.0\n".into(), "a server's metrics"),
        (sample("results/bench-sweep-summary.json"), "kvscope calibrate"),
        (sample("results/aiperf-closed.jsonl"), "kvscope calibrate"),
    ];
    for (bytes, part) in cases {
        assert_refused(try_read(&bytes, ""), &[part]);
        assert_refused(try_read(&bytes, "on_bad_row: skip"), &[part]);
    }
}

#[test]
fn a_hash_id_may_look_like_a_fraction() {
    let row =
        |id| format!(r#"{{"timestamp": 0, "output_length": 1, "hash_ids": ["0.1", "{id}"]}}"#);
    let built = read([row("0.1"), row("0.10"), row("0.1")].join("\n"), "block_size: 4");
    assert_eq!((common(&built, 0, 1), common(&built, 0, 2)), (4, 8));
}

#[test]
fn a_coarse_clock_is_noticed_and_can_be_spread() {
    let ticks = [0, 3000, 5999, 9000, 15_000, 18_000];
    let text = rows(ticks.iter().flat_map(|&tick| [tick; 4]));
    assert_warned(&read(&text, ""), "ticks every 3 s, so its 24 requests arrive in 6 bunches");
    let (kept, spread) = (read(&text, "spread: false"), read(&text, "spread: true"));
    assert_eq!((shapes(&kept)[3].0, kept.warnings.len(), spread.warnings.len()), (0.0, 0, 0));
    let arrivals: Vec<f64> = shapes(&spread).iter().map(|shape| shape.0).collect();
    assert_eq!(arrivals[..5], [0.0, 750.0, 1500.0, 2250.0, 3000.0]);
    assert_eq!((arrivals[15], arrivals[23]), (11_250.0, 20_250.0));
    assert_warned(&read(rows([0, 700, 1900]), "spread: true"), "has no effect");
}
