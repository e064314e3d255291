//! Nothing is lost unasked, shown after it has ceased to hold, or cut off without a sign.

use ratatui::style::Modifier;

use super::{BUSY, POOLS, at, with};
use crate::event::Phase;
use crate::tui::action::Effect;

#[test]
fn a_restart_keeps_the_fork_and_the_edits() {
    let mut screen = at(BUSY, 2.0);
    screen.press("f/workers\n8\ng9\n");
    let first: Vec<_> = screen.snapshot.sides.iter().map(|side| side.workers.clone()).collect();
    screen.press("r").shows("00:00.000").shows("with your edits").press("g9\n");
    assert!(screen.snapshot.sides.iter().map(|side| &side.workers).eq(&first));
}

#[test]
fn all_that_would_lose_an_edit_asks_first() {
    let mut screen = at(BUSY, 2.0);
    screen.press("f/workers\n8\nd");
    for keys in ["U", "F", "otiny\n"] {
        screen
            .press(keys)
            .shows("Not saved: scale to 8 workers at 2 s")
            .press("n")
            .lacks("Not saved");
        assert_eq!(screen.snapshot.sides[1].edits.len(), 1);
    }
    assert!(!screen.effects.iter().any(|effect| matches!(effect, Effect::Load(_))));
    assert_eq!(screen.press("dF").lacks("Not saved").side().edits.len(), 1);
    assert_eq!(screen.press("Uy").shows("00:00.000").side().edits, []);
}

#[test]
fn a_selection_ends_with_its_reason() {
    let mut screen = at(BUSY, 0.0);
    assert!(screen.press("4n").state.request.is_some());
    assert!(screen.press(".").state.request.is_some(), "stepping follows it");
    assert_eq!(screen.press(" ").wait(1.0).state.request, None);

    let captions = "captions=[{when: preempt, text: One}, {at: 12s, text: Two, view: router}]";
    let mut screen = with(BUSY, &[captions], 0.0);
    assert!(screen.press(" ").wait(8.0).shows("One").state.request.is_some());
    let router = screen.wait(6.0).shows("Two").side().router.clone().unwrap();
    assert_eq!(router.shown.unwrap().0, router.decisions[0]);

    screen.resize(120, 35).press("jj").wait(2.0).shows("esc follows the newest");
}

#[test]
fn a_step_back_marks_what_a_step_forward_did() {
    for view in ["1", "2"] {
        let mut screen = at("tiny", 0.0);
        screen.resize(120, 50).press(view).press("{........");
        let mut marks = |keys| {
            let frame = screen.press(keys).frame();
            let cells = frame.content.into_iter().take(120 * 48);
            cells
                .map(|cell| (cell.symbol().to_owned(), cell.modifier.contains(Modifier::REVERSED)))
                .collect::<Vec<_>>()
        };
        let forwards = marks("");
        assert!(forwards.iter().any(|(glyph, _)| glyph == "•"));
        assert!(marks(".,") == forwards);
    }
}

#[test]
fn a_preemption_does_not_call_lost_what_stays_cached() {
    at("tiny", 0.0).resize(120, 35).press("n").shows("blocks for 12 tokens released").lacks("lost");
}

#[test]
fn removed_workers_leave_the_screen() {
    let scaling = ["cluster.workers=13", "events=[{at: 1s, scale_to: 2}]"];
    with(BUSY, &scaling, 0.5).resize(120, 35).shows(" ms: 13 ╮");
    let mut screen = with(BUSY, &scaling, 0.5);
    screen.resize(140, 35).press("Gg20\n").shows("11 workers removed").shows("▸w1").shows("╭ TTFT");
    for keys in ["1", "H", "4"] {
        screen.press(keys).lacks("w12 ");
    }
    screen.press("2lll").shows("Worker w1");
}

#[test]
fn a_failed_worker_has_no_figures_and_says_when_it_failed() {
    let mut screen = with(BUSY, &["events=[{at: 2s, fail_worker: 1}]"], 50.0);
    let text = screen.resize(160, 40).text();
    assert!(!text.lines().find(|line| line.contains("w1 failed")).unwrap().contains('%'), "{text}");
    screen.press("j\n").shows("it runs nothing").shows("w1 failed, and its cache is lost");
    screen.lacks("busy").lacks("a batch of").lacks("nothing yet");
    screen.press("7").shows("Schedule of w1 (failed)");
}

#[test]
fn what_has_no_room_leaves_a_sign() {
    let mut screen = with(BUSY, &["cluster.workers=16", "workload.speedup=4"], 2.0);
    screen.shows("  KV ").shows("preemptions").shows(" of 16 ").shows("┃");
    screen.press("4").shows(" of 16 ").shows("P +2 panels");
    screen.press("f⎋").shows(" of 16 ").press("3").shows("…");
    at(BUSY, 9.0).shows("O +4 charts").resize(50, 24).shows("+1…");
    with(BUSY, POOLS, 1.0).resize(60, 20).shows("panels");
}

#[test]
fn the_first_seconds_say_what_this_is_and_where_to_begin() {
    let mut screen = crate::tui::Rehearsal::open(BUSY, &[], 80, 24).unwrap();
    let text = screen.wait(8.0).shows("simulated").shows("o guided tour").text();
    let rows = text.lines().filter(|line| line.contains("■■■■■"));
    assert!(rows.clone().count() == 4 && rows.clone().all(|row| !row.contains('⣿')), "{text}");
    assert!(matches!(screen.press("o\n").effects.last(), Some(Effect::Load(it)) if it == "tour"));
}

#[test]
fn the_heat_map_has_every_worker_and_tells_them_apart() {
    let busy = ["cluster.workers=1024", "workload.speedup=300", "workload.synthetic.duration=20m"];
    let mut screen = with(BUSY, &busy, 0.6);
    screen.shows("a cell is the highest of 3 workers").resize(120, 35).lacks("highest of");
    let frame = screen.frame();
    let cells: Vec<_> =
        frame.content.iter().filter(|it| "▁▂▃▄▅▆▇·◆".contains(it.symbol())).collect();
    let colours: std::collections::HashSet<_> = cells.iter().skip(20).map(|cell| cell.fg).collect();
    assert!(cells.len() >= 1024 && colours.len() >= 5, "{}", screen.text());
    let (_, row) = screen.find("w110 ");
    assert!(
        screen.text().lines().nth(row.into()).unwrap().chars().filter(|&it| it == ' ').count() < 8
    );
}

#[test]
fn a_breakpoint_that_cannot_fire_says_so() {
    let mut screen =
        crate::tui::Rehearsal::open(BUSY, &["breakpoints=[w9 preempt]"], 80, 24).unwrap();
    screen.shows("there is no w9 now; the last worker is w3");
    screen.press("brequest zed\n").shows("no request is called zed");
    screen.press("br99999\n").shows("no request is called r99999");
    screen.press("btransfer\n").shows("no prefill pool");
    screen.press("br500\n").shows("Breakpoint set");
    at("tiny", 0.0)
        .press("brequest dee\n")
        .shows("Breakpoint set")
        .press("br3\n")
        .shows("no request");
}

#[test]
fn a_delay_spread_over_passes_jumps_to_the_worst_of_them() {
    let row = |name, ms, input, output| {
        format!(
            "{{request_id: {name}, timestamp: {ms}, input_length: {input}, output_length: {output}}}"
        )
    };
    let rows = [
        row("ada", 0, 10, 200),
        row("bob", 200, 500, 2),
        row("cy", 500, 3000, 2),
        row("dee", 900, 800, 2),
    ];
    let rows = format!("workload={{requests: [{}]}}", rows.join(", "));
    let mut screen = with(BUSY, &[&rows, "timing={}", "cluster.workers=1"], 60.0);
    let phases = screen.press("3/ada\n\n").side().inspection.clone().unwrap().phases.clone();
    let line = phases.iter().position(|(it, _)| it.phase == Phase::DecodeSlowed).unwrap();
    screen.press(&"j".repeat(line)).press("\n").shows("3,000 prefill").shows("admitted cy");

    let slow = |at, factor| format!("{{at: {at}, slow_worker: {{worker: 0, factor: {factor}}}}}");
    let events = format!("events=[{}, {}, {}]", slow("1s", 2), slow("2s", 5), slow("3s", 1));
    let mut screen = with(BUSY, &[&rows, &events, "cluster.workers=1"], 60.0);
    let phases = screen.press("3/ada\n\n").side().inspection.clone().unwrap().phases.clone();
    let line = phases.iter().position(|(it, _)| it.phase == Phase::SlowWorker).unwrap();
    screen.press(&"j".repeat(line)).press("\n").shows("takes 100 ms");
}
