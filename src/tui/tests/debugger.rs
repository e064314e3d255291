//! Rewind, breakpoints, explanations and what-if, as the screen offers them.

use super::{BUSY, POOLS, SGLANG, TIERS, at, with};
use crate::event::WorkerState;
use crate::scenario::RouterKind;
use crate::tui::state::{Setting, View};

#[test]
fn a_point_reached_backwards_looks_as_it_did() {
    for view in ["1", "2", "3", "4", "5"] {
        let mut screen = at(BUSY, 8.0);
        screen.resize(160, 40).press(view);
        // The timeline now knows more of the future.
        let above_timeline = |text: String| text.lines().take(38).collect::<Vec<_>>().join("\n");
        let forwards = above_timeline(screen.text());
        assert_eq!(above_timeline(screen.press("g30\ng8\n").text()), forwards);
    }
}

#[test]
fn a_typed_breakpoint_stops_names_itself_and_selects() {
    let mut screen = at(BUSY, 0.0);
    screen.press("bworker 1 preempt\nc").shows("Stopped: worker 1 preempt").shows("▸w1");
    assert!(screen.state.request.is_some());
    screen.press("b").shows("enter removes it").press("\n");
    assert!(screen.snapshot.breakpoints.is_empty());
    assert!(screen.press("bqueu >> 2\n").state.message.as_ref().unwrap().is_error);
}

#[test]
fn keys_run_to_the_next_and_back_to_the_previous() {
    let cases = [("nnN", "preempt"), ("vvV", "evict"), ("mmM", "miss"), ("xxX", "reject")];
    for (keys, name) in cases {
        let mut screen = with(BUSY, &["faults.max_queue=3", "slo.ttft_ms=50"], 0.0);
        let stops: Vec<_> = (keys.chars())
            .map(|key| {
                screen.press(&key.to_string()).shows(&format!("Stopped: {name}")).side().position
            })
            .collect();
        assert!(stops[0] < stops[1] && stops[0] == stops[2], "{name}: {stops:?}");
    }
}

#[test]
fn the_inspector_jumps_to_the_moment_of_a_phase() {
    let mut screen = at("tiny", 1.0);
    screen.press("3/preempted\n\n").shows("Where the time went");
    let inspection = screen.side().inspection.clone().unwrap();
    let line =
        inspection.phases.iter().position(|(it, _)| it.phase == crate::event::Phase::Preempted);
    screen.press(&"j".repeat(line.unwrap())).press("\n");
    assert_eq!(screen.snapshot.playback.now, inspection.phases[line.unwrap()].1);
    let label = inspection.row.record.label();
    screen.shows(&format!("▸{label}")).shows(&format!("preempted {label}"));
    screen.press("t").shows("Stopped").shows(&label);
    assert_eq!(screen.press("⎋").state.view, View::Requests);
}

#[test]
fn the_kv_map_lights_a_request_and_what_it_shares() {
    at(BUSY, 7.0).press("2").lacks("◆").press("j").shows("◆").shows("◇ 12 it shares");
    at(BUSY, 0.0).press("2n").shows("would hit").lacks("◆");
}

#[test]
fn the_start_is_before_the_first_pass() {
    at(BUSY, 2.0).press("{").shows("pass 0");
}

#[test]
fn requests_that_have_not_ended_flatter_no_verdict() {
    at("rush-hour", 7.0)
        .press("5")
        .shows("of TTFTs over 2 s")
        .shows("? objective, so far")
        .lacks("✓");
    let mut screen = at("burst", 0.0);
    let text = screen.press("f/workers\n8\ng9\n").resize(160, 40).text();
    let row = |name| text.lines().find(|line| line.contains(&format!("│ {name} "))).unwrap();
    assert!(row("TTFT p99").contains('✓') && !row("E2E mean").contains(['✓', '✗']), "{text}");
}

#[test]
fn requests_that_still_wait_count_against_a_side() {
    let outage = "events=[{at: 90s, recover_worker: 0}]";
    let mut screen = with("steady", &["cluster.workers=1", "workload.speedup=0.2", outage], 0.5);
    let text = screen.press("f/fail\n0\ng40\n").resize(160, 40).shows("of TTFTs over").text();
    assert!(!text.lines().any(|line| line.contains("│ TTFT") && line.contains('✓')), "{text}");
}

#[test]
fn a_search_among_scenarios_may_start_with_k() {
    at("tiny", 0.0).press("okv-t").shows("kv-tiers").lacks("rush-hour");
}

#[test]
fn what_if_takes_a_scenarios_spellings_and_only_what_is_there() {
    let mut screen = at(BUSY, 1.0);
    screen.press("wchunked\nno\nwqueue order\nPriority\n");
    screen.press("wfail\n70\n").shows("workers are numbered");
    screen.press("wcancel\nzzz\n").shows("zzz is not in flight");
    assert_eq!(screen.side().edits.len(), 2);
}

#[test]
fn every_setting_on_offer_is_accepted() {
    for set in [&[], SGLANG, POOLS, TIERS] {
        let mut screen = with(BUSY, set, 1.0);
        let label =
            screen.press("3/in_flight\n").side().requests.as_ref().unwrap().rows[0].record.label();
        for setting in Setting::all(screen.side(), 0, Some(label)) {
            let value = match setting.key {
                "timeout" => "5s",
                _ if setting.value.is_empty() => "2",
                _ => &setting.value,
            };
            let edits = screen.side().edits.len();
            screen
                .session
                .perform(crate::live::Command::Edit(setting.event(value).unwrap().into()));
            screen.settle();
            assert_eq!(
                screen.side().edits.len(),
                edits + 1,
                "{setting:?}: {:?}",
                screen.state.message
            );
        }
    }
}

#[test]
fn what_if_changes_the_run_and_refuses_nonsense() {
    let mut screen = at(BUSY, 1.0);
    screen.press("w/router:\nfastest\n").shows("round_robin, random").press("⎋");
    screen.press("w/router:\nrandom\n");
    assert_eq!(screen.side().groups[0].router.kind, Some(RouterKind::Random));
    screen.press("w/fail\nw1\n").shows("failed");
    assert_eq!(screen.side().workers[1].state, WorkerState::Failed);
    screen.press("w/recover\n\nw/slow\n2.5\n").shows("slow 2.5×");
    let arrived = screen.side().tally.arrived;
    assert!(screen.press("w/burst\n30 100 5\n]").side().tally.arrived >= arrived + 30);
    screen.press("w/workers\n0\n").shows("not 0");
    assert!(screen.state.overlay.is_some());
}

#[test]
fn a_fork_changes_one_future_only() {
    let mut screen = at(BUSY, 1.0);
    screen.press("f/workers\n8\ng20\n").shows("Differences");
    let [a, b] = [0, 1].map(|side| screen.snapshot.sides[side].totals.preemptions);
    assert!(b < a, "{b} against {a}");
    screen.press("df").shows("two sides already").press("d");
    assert_eq!(screen.press("F").side().workers.len(), 8);
    screen.lacks("Compare");
}
