use std::io::Cursor;

use super::*;
use crate::base::time::to_ms;
use crate::scenario::{MeasuredPasses, TimingKind};
use crate::timing::{PassShape, Timing, testing::*};

/// Written by `numpy.savez`.
const PROFILE: &[u8] = include_bytes!("fixtures/profile.npz");
/// The same by `numpy.savez_compressed`, with int64, float32 and Fortran order.
const COMPRESSED: &[u8] = include_bytes!("fixtures/profile-compressed.npz");

const TABLE: &str = "phase,tokens,context,ms
prefill,100,,10
prefill,1000,,90
prefill,1000,,110
decode,1,100,5
decode,11,100,7
decode,1,1100,6
decode,5,1100,10.5
";

fn parse_table(text: &str) -> Result<MeasuredPasses, String> {
    table::parse(text, &mut Vec::new())
}

fn timing_of(measured: MeasuredPasses) -> Timing {
    let file = Some(Arc::new(TimingFile::Table(measured)));
    build(&TimingSettings { kind: Some(TimingKind::Table), file, ..TimingSettings::default() })
}

#[test]
fn a_table_interpolates_and_says_when_it_extrapolates() {
    let timing = timing_of(parse_table(TABLE).unwrap());
    let mixed = PassShape { decode_requests: 1, decode_context: 100, ..prefill(100, 0) };
    for (shape, ms, outside) in [
        (prefill(550, 9000), 55.0, false),
        (prefill(2000, 0), 200.0, true),
        (decode(6, 100), 6.0, false),
        (PassShape { draft_tokens: 2, ..decode(2, 100) }, 6.0, false),
        (decode(1, 600), 5.5, false),
        (decode(1, 2100), 7.0, true),
        (decode(21, 100), 9.0, true),
        (mixed, 15.0, false),
    ] {
        assert_eq!((to_ms(timing.pass(&shape)), timing.extrapolates(&shape)), (ms, outside));
    }
}

#[test]
fn a_spreadsheets_table_reads_the_same() {
    let saved = TABLE.replace(',', ";").replace('.', ",").replace('\n', "\r\n;;;\r\n");
    let saved = format!("My timings\r\n\r\n{}", saved.replace("phase", " Phase"));
    assert_eq!(parse_table(&saved), parse_table(TABLE));
}

#[test]
fn a_table_has_a_traces_numbers_and_says_what_it_leaves_out() {
    let text =
        "phase,tokens,ms,ctx,note\nprefill,\"8,192\",240,0,x\n#decode,9,9\ndecode,1.0,7,5,x\n";
    let mut warnings = Vec::new();
    let measured = table::parse(text, &mut warnings).unwrap();
    assert_eq!((measured.prefill[0].tokens, measured.decode.len()), (8192.0, 1));
    assert_eq!(
        warnings,
        ["left out 1 row marked as a comment (first: line 3)", "left unread: `ctx`"]
    );
}

#[test]
fn a_bad_table_says_where() {
    for (text, complaint) in [
        ("", "no header row with the columns phase, tokens, ms"),
        ("phase,tokens,ms\n", "no rows"),
        ("phase,tokens,ms\nprefill,1,2", "no decode rows"),
        ("phase,tokens,ms\n\n\nboth,1,2", "line 4: phase is `both`"),
        ("phase;tokens;ms\ndecode;2.000;2", "line 2: tokens: `2.000` is ambiguous"),
        ("phase,tokens,ms\nprefill,1,2\n#N/A,4096,130", "line 3: phase is `#N/A`"),
        ("phase,tokens,ms,MS\n", "line 1: there are two columns called ms"),
        ("phase,tokens,ms\ndecode,1,2,5", "line 2: there are 4 cells"),
        ("phase,tokens,ms\ndecode,1,NaN", "line 2: ms is `NaN`"),
        ("phase,tokens,ms\ndecode,1\n", "line 2: ms is empty"),
    ] {
        let error = parse_table(text).unwrap_err();
        assert!(error.starts_with(complaint), "{error}");
    }
}

#[test]
fn a_profile_is_bilinear_with_floors() {
    let measured = profile::parse(Cursor::new(PROFILE)).unwrap();
    assert_eq!(profile::parse(Cursor::new(COMPRESSED)).unwrap(), measured);
    let timing = timing_of(measured);
    let cases = [
        (prefill(1500, 0), 200.0),
        (prefill(3000, 0), 500.0),
        (decode(4, 500), 10.0),
        (decode(1, 1), 1.0),
    ];
    for (shape, ms) in cases {
        assert_eq!(to_ms(timing.pass(&shape)), ms);
    }
    assert_eq!(to_ms(timing.pass(&decode(2, 750))), 9.5);
}

#[test]
fn a_damaged_profile_is_refused_or_unchanged() {
    let whole = profile::parse(Cursor::new(PROFILE)).unwrap();
    for at in 0..PROFILE.len() {
        let mut damaged = PROFILE.to_vec();
        damaged[at] ^= 0x55;
        assert!(profile::parse(Cursor::new(damaged)).ok().is_none_or(|read| read == whole));
    }
}
