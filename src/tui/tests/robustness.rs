//! Any size, any terminal, any text and any keys.

use proptest::prelude::*;
use ratatui::style::Color;

use super::{BUSY, POOLS, RANKS, SGLANG, TIERS, at, text, with};
use crate::base::text::is_command;
use crate::tui::Rehearsal;
use crate::tui::theme::Depth;

/// Keys that lead from any view to each screen there is, given two sides.
const SCREENS: [&str; 25] = [
    "1", "1H", "1H", "2j", "3", "3\n", "4", "5", "6", "7jh", "u", "y", "W", "W", "?", ":", "o",
    "b", "w", "g", "1P", "1|", "⎋Z", "2ZZ", "wseed\n",
];

fn each_screen(screen: &mut Rehearsal, mut check: impl FnMut(&mut Rehearsal)) {
    screen.press("f⎋");
    for keys in SCREENS {
        check(screen.press(keys));
        screen.state.overlay = None;
    }
}

#[test]
fn every_screen_draws_at_every_size() {
    for mut screen in
        [at("tiny", 0.05), with(BUSY, POOLS, 1.0), with(BUSY, TIERS, 1.0), with(BUSY, RANKS, 1.0)]
    {
        each_screen(&mut screen, |screen| {
            let small = (0..=30).flat_map(|rows| [1, 6, 21].map(|columns| (columns, rows)));
            let narrow = (0..=90).map(|columns| (columns, 4 + columns % 13));
            for (columns, rows) in
                small.chain(narrow).chain([(300, 3), (3, 90), (5, 80), (21, 60), (151, 29)])
            {
                let area = ratatui::layout::Rect::new(0, 0, columns, rows);
                let canvas = crate::tui::view::draw(&screen.state, &screen.snapshot, area);
                assert_eq!(canvas.buffer.area, area);
            }
        });
    }
}

#[test]
fn the_header_keeps_the_mode_and_the_pass_count() {
    let mut screen = at("tiny", 0.03);
    for (columns, rows) in [(200, 50), (80, 24), (40, 10), (22, 1)] {
        screen.resize(columns, rows).shows("paused").shows("pass 4");
    }
}

#[test]
fn with_every_request_rejected_there_are_dashes_and_no_nan() {
    let mut screen = with("tiny", &["engine.max_model_len=2", "slo.ttft_ms=5"], 1.0);
    assert_eq!(screen.side().tally.rejected, 4);
    each_screen(screen.resize(200, 50), |screen| {
        if screen.lacks("NaN").lacks(" inf").state.overlay.is_none()
            && screen.state.cursor.is_none()
        {
            screen.shows("rejected 4").shows("hit -");
        }
    });
}

#[test]
fn ascii_has_a_stand_in_for_every_glyph_and_no_color_means_none() {
    for mut screen in
        [at("tiny", 0.09), at(BUSY, 9.0), with(BUSY, POOLS, 1.0), with(BUSY, SGLANG, 1.0)]
    {
        each_screen(screen.resize(160, 40), |screen| {
            let questions = screen.text().matches('?').count();
            let theme = screen.theme;
            (screen.theme.ascii, screen.theme.depth) = (true, Depth::None);
            let frame = screen.frame();
            screen.theme = theme;
            let text = text(&frame);
            assert!(text.is_ascii() && text.matches('?').count() == questions, "{text}");
            assert!(frame.content.iter().all(|cell| [cell.fg, cell.bg] == [Color::Reset; 2]));
        });
    }
}

#[test]
fn text_from_files_stays_text() {
    let nasty = r#""\e[2J\e]0;x\a模型模型模型模型模型模型模型\u202e🚀\u009b""#;
    let set = [
        format!("name={nasty}"),
        format!("description={nasty}"),
        format!("captions=[{{at: 20ms, text: {nasty}}}]"),
        format!(
            "workload.requests=[{{request_id: {nasty}, session_id: {nasty}, timestamp: 0, input_length: 9, output_length: 9}}]"
        ),
    ];
    let mut screen = with("tiny", &set.each_ref().map(String::as_str), 0.03);
    screen.shows("模");
    each_screen(&mut screen, |screen| {
        let frame = screen.frame();
        assert!(frame.content.iter().all(|cell| !cell.symbol().contains(is_command)));
        // A wide glyph covers the next cell, which must hold nothing.
        for pair in frame.content.windows(2) {
            let is_wide = crate::base::text::width(pair[0].symbol()) > 1;
            assert!(!is_wide || pair[1].symbol() == " ", "{}", text(&frame));
        }
    });
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_keys_leave_the_selection_within_the_run(
        keys in "[1-7iuyW()hjklGHJKSRZPOU|zadtTnNvfFwgbcC.,>\\[\\]{}r/:? \n\n\t⎋]{60}",
        size in (1..130u16, 1..40u16),
    ) {
        let mut screen = at("tiny", 0.02);
        screen.resize(size.0, size.1).press(&keys);
        prop_assert!((screen.state.worker as usize) < screen.side().workers.len());
    }
}
