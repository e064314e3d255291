//! The Schedule view: what it shows, and that it shows the same however the run got there.

use std::time::Duration;

use ratatui::layout::Rect;

use super::{BUSY, POOLS, RANKS, SGLANG, TIERS, at, with};
use crate::input::Settings;
use crate::live::schedule::{Act, Body, Timetable};
use crate::live::{Granularity, Options, Session};

use crate::tui::Rehearsal;

const DRAFTS: &[&str] = &["engine.speculative={draft_tokens: 3, accept_rates: [0.8, 0.6, 0.4]}"];
const ASYNC: &[&str] = &["engine.async_scheduling=true"];
const OVERLAP: &[&str] = &["engine.kind=sglang", "engine.async_scheduling=true"];
const PIPELINE: &[&str] = &["engine.pipeline_parallel=3", "engine.async_scheduling=true"];
const STATIC: &[&str] = &["engine.kind=static"];
const FAULTS: &[&str] = &[
    "events=[{at: 3s, fail_worker: 0}, {at: 3500ms, recover_worker: 0}, {at: 4s, scale_to: 5}]",
    "faults={on_worker_failure: retry, cancel: {share: 0.2, after: 300ms}}",
];

impl Rehearsal {
    fn timetable(&self) -> &Timetable {
        match &self.side().schedule.as_ref().unwrap().body {
            Body::Requests(table) => table,
            other => panic!("{other:?}"),
        }
    }

    /// The words of the row that `label` leads, with each stretch of waiting as one mark.
    #[track_caller]
    pub(super) fn row(&mut self, label: &str) -> String {
        let screen = self.text();
        let cells = screen.lines().map(|line| line.trim_matches(['│', '▸', ' ']));
        let row = { cells }.find(|line| line.starts_with(&format!("{label} ")));
        let mut glyphs: Vec<_> = row.unwrap_or_else(|| panic!("{screen}")).chars().collect();
        glyphs.dedup_by(|a, b| a == b && matches!(a, ' ' | '╌'));
        glyphs.into_iter().collect()
    }
}

#[test]
fn tiny_is_the_picture_of_the_papers() {
    let mut screen = at("tiny", 1.0);
    let rows = ["pass", "ada", "bob", "cy", "dee", "tokens", "blocks"].map(|it| screen.row(it));
    let expected = [
        "pass 1 2 3 4 5 6 7 8 9 10 11 12 13",
        "ada ■10 ● ● ● ● ● ● ●✓",
        "bob ■6 ■1 ● ● ● ● ● × □12↻1 ●✓",
        "cy □8■3 ● × ╌ □8↻5 ● ● ●✓",
        "dee ╌ ■5 ● ●✓",
        "tokens 16 2 5 3 2 2 2 1 6 2 6 2 1 of 16",
        "blocks 5 5 6 8 7 7 7 5 8 8 6 6 2 of 8",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn a_selected_pass_tells_its_decisions_in_order_and_enter_goes_there() {
    let mut screen = at("tiny", 1.0);
    screen.resize(140, 40).press("hhhhhhhh").shows("Pass 5");
    let told = [
        "ada decodes 1 token",
        "bob decodes",
        "cy is preempted, as the last admitted",
        "cy waits: nobody",
    ];
    assert!(told.map(|words| screen.find(words).1).is_sorted());
    screen.press("llll").shows("bob returns, finds 12 tokens cached and computes 1");
    screen.shows("dee waits: it needs 2 blocks, and can have 0");
    screen.press("\n").shows("00:00.080").shows("Pass 9").press(",").shows("Pass 8");
    screen.click("cy ").press("\n").shows("Request cy");
}

/// One screen is open on the schedule from the start. The other opens it late, from a checkpoint.
#[test]
fn a_replay_draws_what_listening_drew() {
    let open = |set: &[&str]| {
        let mut set: Vec<_> = set.iter().map(|&it| it.to_owned()).collect();
        set.push("workload.synthetic.duration=4s".into());
        let subject =
            crate::live::Subject::load(&Settings::open(BUSY.as_ref(), &set).unwrap(), &mut |_| {})
                .unwrap();
        let granularity = Granularity { slice: 100, checkpoint_spacing: 50, bytes_per_work: 4096 };
        let session = Session::new(subject, None, &Options { granularity, ..Options::default() });
        Rehearsal::new(Box::new(session), Rect::new(0, 0, 80, 24))
    };
    let shapes =
        [&[][..], SGLANG, POOLS, TIERS, RANKS, DRAFTS, FAULTS, ASYNC, OVERLAP, PIPELINE, STATIC];
    let cases = shapes.into_iter().flat_map(|set| ["7", "7uu", "7y", "7W"].map(|keys| (set, keys)));
    for (set, keys) in cases.chain([(POOLS, "7WG\nu"), (POOLS, "7WG\n"), (&[][..], "7z")]) {
        let (mut listening, mut replaying) = (open(set), open(set));
        listening.press(keys);
        replaying.press(keys).press("1");
        for seconds in [2.913, 0.7, 1.31] {
            listening.wait(seconds).press(" ");
            replaying.play(Duration::from_secs_f64(seconds));
            replaying.press(" 7");
            assert_eq!(listening.text(), replaying.text(), "{set:?} {keys}");
            listening.press(" ");
            replaying.press("1 ");
        }
    }
}

#[test]
fn stepping_back_shows_what_stepping_on_showed() {
    let mut screen = at(BUSY, 5.0);
    screen.press("7.");
    let forwards: Vec<_> = (0..12).map(|_| screen.press(".").timetable().clone()).collect();
    screen.press(".");
    for table in forwards.iter().rev() {
        assert_eq!(screen.press(",").timetable(), table);
    }
}

#[test]
fn a_large_batch_folds_and_nobody_is_lost() {
    let burst = "events=[{at: 0s, burst: {requests: 300, input_tokens: 8, output_tokens: 90}}]";
    let roomy = "engine={block_size: 16, num_gpu_blocks: 9000, max_num_seqs: 200}";
    let mut screen = with(BUSY, &["cluster.workers=1", roomy, burst], 1.0);
    screen.press("7").shows("+running").shows("+waiting").shows("200 running requests decode");
    let table = screen.timetable();
    let (column, folded) = (table.columns.len() - 2, table.folded.as_ref().unwrap());
    let shown = |act| table.rows.iter().filter(|row| row.cells[column].act == act).count() as u32;
    let pass = table.columns[column].pass.as_ref().unwrap();
    assert_eq!(shown(Act::Token) + folded.decoding[column], 200);
    assert_eq!(shown(Act::Waiting) + folded.waiting[column], pass.waiting);
    for _ in 0..20 {
        let selected = screen.press("j").state.request;
        assert!(screen.timetable().rows.iter().any(|row| Some(row.request) == selected));
    }
}

#[test]
fn it_zooms_from_single_passes_to_the_whole_run() {
    let mut screen = at(BUSY, 50.0);
    screen.press("7").shows("a column for each pass").press("uuu").shows("4 passes a column");
    screen.press("z").shows("64 passes a column").shows("│1 ");
    screen.press("i").shows("32 passes a column").lacks("│1 ");
    screen.press("y").shows("width is time: 10 ms a column").press("z").shows("│0 s");
}

#[test]
fn drafts_show_as_kept_or_rejected() {
    let mut screen =
        with("tiny", &["engine.speculative={draft_tokens: 3, accept_rates: [1, 0, 0]}"], 0.025);
    assert!(screen.row("ada").starts_with("ada ■10 ●●∘∘"), "{}", screen.text());
    screen.press("h").shows("ada decodes, checks 3 drafts, and keeps 1").shows("∘ thrown away");
}

#[test]
fn sglang_shows_who_sits_a_prefill_out() {
    let mut screen = with(
        "tiny",
        &["engine={kind: sglang, async_scheduling: false, block_size: 4, num_gpu_blocks: 40}"],
        0.02,
    );
    assert_eq!(screen.row("ada"), "ada ■10 ● ·");
    screen.shows("2 running requests sit this pass out: a prefill goes first");
}

#[test]
fn the_cluster_has_a_row_for_each_worker_and_a_mark_for_each_handoff() {
    let mut screen = with(BUSY, POOLS, 1.0);
    screen.press("7W").shows("Schedule of the cluster").shows("▾ handoff");
    assert!(screen.row("w0").contains('■') && !screen.row("w0").contains('━'));
    assert!(screen.row("w2").contains('━') && !screen.row("w2").contains('■'));
    screen.press("jj\n").shows("Schedule of w2");

    let mut screen = with(BUSY, &["cluster.workers=1024"], 0.1);
    screen.press("7W").shows("rows 1 to").shows("of 1,024").press("G").shows("▸w1023");
}

#[test]
fn a_request_has_one_colour_in_every_view() {
    let mut screen = at("tiny", 0.035);
    screen.resize(120, 40);
    let mut colour = |view: &str, words: &str| {
        let (x, y) = screen.press(view).find(words);
        screen.frame()[(x, y)].fg
    };
    let colours = [
        ("7", "bob  "),
        ("7", "bob →"),
        ("2", "bob  "),
        ("3", "bob  "),
        ("4", "bob  "),
        ("1", "bob its first"),
    ]
    .map(|(view, words)| colour(view, words));
    assert_eq!(colours, [colours[0]; 6]);
    assert_ne!(colours[0], colour("7", "ada  "));
}

#[test]
fn watching_it_changes_no_result() {
    let (mut watched, mut plain) = (at(BUSY, 0.0), at(BUSY, 0.0));
    watched.press("7 ").wait(9.0).press("W").wait(9.0).press("1");
    plain.press(" ").wait(9.0).wait(9.0);
    assert!(watched.side().schedule.is_none());
    let json = |screen: &Rehearsal| screen.session.reports()[0].1.to_json();
    assert_eq!(json(&watched), json(&plain));
}
