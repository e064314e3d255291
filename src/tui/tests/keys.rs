//! Playing, moving about, the palette and the mouse.

use crossterm::event::{MouseButton, MouseEventKind};
use ratatui::style::Modifier;

use super::{BUSY, at};
use crate::base::time::SECOND;
use crate::live::Speed;
use crate::tui::action::Effect;
use crate::tui::keys;
use crate::tui::state::View;

#[test]
fn a_step_is_one_pass_and_its_changes_stand_out() {
    let mut screen = at(BUSY, 1.0);
    let before = screen.side().passes;
    for step in 1..=5 {
        screen.press(".").shows(&format!("pass {}", before + step)).shows("paused");
    }
    let id = screen.side().changes.workers[0].id;
    let place = screen.find(&format!("w{id} "));
    assert!(screen.frame()[place].modifier.contains(Modifier::REVERSED));
    screen.press(",").shows(&format!("pass {}", before + 4));
}

#[test]
fn in_its_view_a_worker_is_stepped_by_its_own_passes() {
    let mut screen = at(BUSY, 1.0);
    let before = screen.side().workers[1].counters.passes;
    screen.press("j\n...");
    assert_eq!(screen.side().workers[1].counters.passes, before + 3);
    assert_eq!(screen.press("⎋").state.view, View::Cluster);
}

#[test]
fn speed_runs_from_a_hundredth_to_flat_out() {
    let mut screen = at(BUSY, 0.0);
    screen.press(&"-".repeat(12)).shows("0.01×").press(&"+".repeat(20));
    assert_eq!(screen.snapshot.playback.speed, Speed::FlatOut);
    screen.press("0 ").lacks("paused").wait(2.0).shows("00:02.000").press("r").shows("00:00.000");
}

#[test]
fn workers_sort_by_a_figure() {
    let mut screen = at(BUSY, 9.0);
    let longest = screen.side().workers.iter().rev().max_by_key(|worker| worker.queue).unwrap().id;
    let (_, titles) = screen.press("S").find("queue▾");
    assert_eq!(screen.find(&format!("w{longest} ")).1, titles + 1);
    screen.press("R").shows("queue▴").click(" preempt  ").shows("preempt▾");
}

#[test]
fn the_log_filters_as_it_is_typed() {
    let mut screen = at("tiny", 1.0);
    screen.press("1/dee\n");
    let lines = &screen.side().log.lines;
    assert!(!lines.is_empty() && lines.iter().all(|line| line.text.contains("dee")));
    assert!(screen.press("⎋").side().log.lines.iter().any(|line| !line.text.contains("dee")));
}

#[test]
fn the_palette_finds_and_the_help_lists_every_action() {
    let mut screen = at("tiny", 0.0);
    let help = screen.resize(200, 60).press("?").text();
    screen.press("?").resize(80, 24);
    for binding in Vec::from_iter(keys::offered(keys::bindings(), &screen.snapshot)) {
        assert!(binding.keys.is_empty() || help.contains(binding.help), "{}", binding.help);
        screen.press(":").input(crossterm::event::Event::Paste(binding.help.into()));
        screen.shows(&format!("▸{}", binding.help)).press("⎋");
    }
    screen.press(":router v\n").shows("Decisions").press(":set the sp\n3\n").shows("3×");
}

#[test]
fn the_picker_opens_a_built_in_scenario_or_a_path() {
    for (keys, wanted) in [("oburst\n", "burst"), ("o/some/file.yaml\n", "some/file.yaml")] {
        let mut screen = at("tiny", 0.0);
        let effects = &screen.press(keys).effects;
        assert!(
            matches!(effects.last(), Some(Effect::Load(path)) if path == wanted),
            "{effects:?}"
        );
    }
}

#[test]
fn the_mouse_selects_scrolls_and_seeks() {
    let mut screen = at(BUSY, 9.0);
    assert_eq!(screen.click("w2 ").state.worker, 2);
    assert_eq!(screen.mouse(MouseEventKind::ScrollDown, (10, 6)).state.worker, 3);
    let events = screen.find("Events");
    assert_eq!(screen.mouse(MouseEventKind::ScrollUp, (10, events.1 + 1)).state.log.scroll, 1);
    screen
        .click("w3 ")
        .shows("Last pass of w3")
        .click("3 Requests")
        .click("prompt")
        .shows("prompt▾");
    screen.click("? help").shows("Help").click("kvscope").lacks("Help");

    let (column, row) = screen.find("●");
    screen.mouse(MouseEventKind::Drag(MouseButton::Left), (column + 1, row));
    assert!(screen.snapshot.playback.now > 9 * SECOND);
    assert_eq!(screen.find("●").0, column + 1);
}
