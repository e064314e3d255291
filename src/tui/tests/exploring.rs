//! The time cursor, the panels, and changing any key of the scenario.

use std::collections::HashSet;

use crossterm::event::{Event, KeyCode, MouseButton, MouseEventKind};

use super::{BUSY, POOLS, SGLANG, TIERS, at, with};
use crate::base::text::millis;
use crate::base::time::SECOND;
use crate::input::Settings;
use crate::live::{Options, Session, Subject};
use crate::tui::Rehearsal;
use crate::tui::state::{ScenarioKey, Setting};
use crate::tui::widget::Shown;
use crate::tui::widget::format::or_dash;

#[test]
fn one_cursor_reads_out_every_chart_and_enter_goes_there() {
    let mut screen = at(BUSY, 9.0);
    screen.resize(160, 40).press("|hhhhhhhhhl");
    let point = *screen.side().chart.points.iter().find(|it| it.at == 8 * SECOND).unwrap();
    let (ttft, text) = (point.ttft.unwrap(), screen.shows("125 ms to 00:08 ").text());
    screen.shows(&format!("TTFT p50/p99 {}/{}", millis(ttft.p50_ms), millis(ttft.p99_ms)));
    assert_eq!(text.matches('▾').count(), 7, "on six charts and the timeline:\n{text}");
    assert_eq!(screen.press("\n").lacks("▾").snapshot.playback.now, 8 * SECOND);
    assert_eq!(screen.press("|hh⎋").lacks("▾").snapshot.playback.now, 8 * SECOND);
}

#[test]
fn the_cursor_reaches_the_whole_run_from_any_view() {
    let mut screen = at(BUSY, 30.0);
    screen.press("3|").shows("╭ TTFT").input(Event::Key(KeyCode::Home.into()));
    screen.press("h").input(Event::Key(KeyCode::Home.into()));
    screen.press("\n");
    assert!(screen.snapshot.playback.now < SECOND);
    screen.press("⎋f/workers\n8\ng9\n|").shows("▾");
    for (letter, side) in ["A", "B"].into_iter().zip(screen.snapshot.sides.clone()) {
        let ttft = or_dash(side.chart.points.last().unwrap().ttft, |it| millis(it.p99_ms));
        screen.shows(&format!("{letter}: 125 ms to 00:09 TTFT p99 {ttft}"));
    }
}

#[test]
fn the_mouse_places_and_drags_the_cursor_and_a_second_click_goes_there() {
    let mut screen = at(BUSY, 12.0);
    let (column, row) = screen.resize(160, 40).find("╭ TTFT");
    let [down, drag] = [MouseEventKind::Down, MouseEventKind::Drag].map(|it| it(MouseButton::Left));
    let (left, right) = ((column + 20, row + 3), (column + 40, row + 3));
    let first = screen.mouse(down, left).state.cursor.unwrap();
    let second = screen.mouse(drag, right).mouse(drag, right).state.cursor.unwrap();
    assert!(first < second && screen.find("▾").0.abs_diff(right.0) <= 1);
    assert_eq!(screen.mouse(down, right).snapshot.playback.now, second);
}

#[test]
fn any_chart_can_be_the_large_one_and_areas_are_gradients() {
    let mut screen = at(BUSY, 9.0);
    assert_eq!(screen.resize(160, 40).find("╭ TTFT").0, 0);
    assert_eq!(screen.click("╭ Tokens/s").find("╭ Tokens/s").0, 0);
    let (_, top) = screen.find("╭ Tokens/s");
    let frame = screen.frame();
    let column = (top..top + 14).map(|row| &frame[(40, row)]).filter(|cell| cell.symbol() == "⣿");
    assert!(column.map(|cell| cell.fg).collect::<HashSet<_>>().len() >= 3);
    assert_eq!(screen.press("O").find("╭ Preemptions").0, 0);
}

#[test]
fn every_panel_of_every_view_can_be_enlarged_and_hidden() {
    for set in [POOLS, TIERS, SGLANG] {
        let mut screen = with(BUSY, set, 3.0);
        screen.press("f⎋");
        for view in ["1", "2", "4", "5", "6", "7"] {
            let panels = screen.press(view).state.regions.panels.clone();
            assert!(panels.len() >= 2);
            let shown = |screen: &Rehearsal| {
                let all = screen.state.regions.panels.iter();
                all.filter(|it| it.1 == Shown::Yes).map(|it| it.0).collect::<Vec<_>>()
            };
            for &(name, _) in &panels {
                assert_eq!(shown(screen.press("Z")), [name]);
                assert!(screen.find("╭").1 <= 4, "{}", screen.text());
            }
            assert_eq!(screen.press("Z").state.regions.panels, panels);
            // Each in turn is hidden, until the last has all the room.
            screen.press("P");
            for &(name, _) in &panels[..panels.len() - 1] {
                assert!(!shown(screen.press(" j")).contains(&name));
            }
            assert_eq!(shown(screen.press("⎋")), [panels[panels.len() - 1].0], "{}", screen.text());
            screen.press("PG ⎋").shows("every panel is hidden").state.panels.hidden.clear();
        }
    }
}

#[test]
fn a_title_enlarges_its_panel_and_a_right_click_hides_it() {
    let mut screen = at(BUSY, 9.0);
    screen.click("Events").lacks("Workers").press("kkk");
    assert_eq!(screen.state.log.scroll, 3);
    let title = screen.press("⎋").find("Workers");
    screen
        .mouse(MouseEventKind::Down(MouseButton::Right), title)
        .lacks("Workers")
        .shows("P +1 panel");
    screen.press("P").shows("hidden").press(" ⎋").shows("Workers");
}

#[test]
fn the_usual_what_ifs_come_first_and_then_every_key() {
    let mut screen =
        with(BUSY, &["cluster={groups: [{name: a, workers: 2}, {name: b, workers: 2}]}"], 1.0);
    let Some(crate::tui::state::Overlay::Menu(menu)) = screen.press("w").state.overlay.clone()
    else {
        panic!()
    };
    let titles: Vec<_> =
        menu.entries(&screen.state, &screen.snapshot).into_iter().map(|it| it.title).collect();
    let usual = Setting::all(screen.side(), 0, None).into_iter().map(|it| it.title);
    let keys = ScenarioKey::all(screen.side(), 0).into_iter().map(|it| it.key.name);
    assert_eq!(titles, usual.chain(keys).collect::<Vec<_>>());
    for key in ["seed", "timing.gpu", "kv_tiers.host.blocks", "cluster.groups.1.engine.kind"] {
        assert!(titles.iter().any(|title| title == key), "{key}");
    }
}

#[test]
fn keys_and_their_words_are_completed_and_explained() {
    let mut screen = at(BUSY, 1.0);
    let help = ScenarioKey::all(screen.side(), 0)
        .into_iter()
        .find(|it| it.key.name == "engine.kind")
        .unwrap()
        .key
        .help;
    screen
        .press("wengi\t")
        .shows("› engine ")
        .press(".ki\t")
        .shows("› engine.kind")
        .shows(&help[..10]);
    screen.press("\n").shows("tab: vllm, sglang").press("s\t").shows("› sglang").press("\n");
    screen.shows("B: engine.kind=sglang").press("wtiming.gpu\nh1\t").shows("› h100");
}

#[test]
fn a_key_that_can_change_in_mid_run_is_an_edit() {
    let mut screen = with(BUSY, POOLS, 1.0);
    let keys = [
        "engine.max_num_seqs=3",
        "faults.timeout=9s",
        "cluster.decode.workers=5",
        "cluster.prefill.router.kind=random",
    ];
    for key in keys {
        screen.press(&format!("w{key}\n")).shows("what if:");
    }
    assert_eq!((screen.snapshot.sides.len(), screen.side().edits.len()), (1, 4));
    assert_eq!(
        (screen.side().workers.len(), screen.side().groups[1].engine.max_num_seqs),
        (7, Some(3))
    );
    screen.press("wengine.schedule_policy=lpm\n").shows("has no effect");
    screen
        .press("wengine.max_num_seqs=many\n")
        .shows("many")
        .press("wengine.blocksize=4\n")
        .shows("block_size");
    assert_eq!((screen.snapshot.sides.len(), screen.side().edits.len()), (1, 4));
}

#[test]
fn any_other_key_starts_a_second_run_that_is_the_run_with_that_key() {
    let keys = ["engine.num_gpu_blocks=512", "workload.synthetic.output_tokens=50"];
    let mut screen = at(BUSY, 2.0);
    screen.press("w/workers\n3\ng5\n").press(&format!("w{}\n", keys[0])).shows("from the start");
    assert!(screen.snapshot.sides.iter().all(|side| side.position.time == 5 * SECOND));
    screen.press(&format!("w{}\n", keys[1])).shows("Differences").press("g999\n");

    let alone = |keys: &[&str]| {
        let set = keys.iter().chain(&["events=[{at: 2s, scale_to: 3}]"]).map(|&key| key.into());
        let settings = Settings::open(BUSY.as_ref(), &set.collect::<Vec<_>>()).unwrap();
        let mut session =
            Session::new(Subject::load(&settings, &mut |_| ()).unwrap(), None, &Options::default());
        session.perform(crate::live::Command::Seek(999 * SECOND));
        session.reports().remove(0).1
    };
    let reports: Vec<_> = screen.session.reports().into_iter().map(|(_, report)| report).collect();
    assert!(reports == [alone(&[]), alone(&keys)] && reports[0] != reports[1]);
}
