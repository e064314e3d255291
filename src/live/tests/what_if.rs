use rand::RngExt;

use super::*;
use crate::base::random::stream;
use crate::base::time::MILLISECOND;
use crate::scenario::TimedEvent;

fn edit(json: &str) -> Command {
    Command::Edit(Box::new(serde_json::from_str::<TimedEvent>(json).unwrap()))
}

fn has_ended(side: &Side) -> bool {
    side.tally.arrived == side.tally.expected && side.tally.in_flight == 0
}

const EDITS: [&str; 12] = [
    r#"{"scale_to": 3}"#,
    r#"{"speedup": 2.5}"#,
    r#"{"fail_worker": 0}"#,
    r#"{"recover_worker": 0}"#,
    r#"{"slow_worker": {"worker": 0, "factor": 3}}"#,
    r#"{"router": {"kind": "least_loaded"}}"#,
    r#"{"router": {"kind": "llm_d"}}"#,
    r#"{"router": {"kind": "cache_aware"}}"#,
    r#"{"router": {"kind": "vllm_dp"}}"#,
    r#"{"engine": {"max_num_seqs": 2}}"#,
    r#"{"burst": {"requests": 5, "input_tokens": 9, "output_tokens": 4}}"#,
    r#"{"max_queue": 2}"#,
];

#[test]
fn an_edited_run_replays_exactly_from_its_saved_scenario() {
    let mut edits_made = 0;
    for seed in seeds(100) {
        let (mut session, mut random) = (paused(&random_scenario(seed)), stream(seed, "edits", 0));
        for _ in 0..5 {
            for _ in 0..random.random_range(0..12) {
                session.perform(match random.random_range(0..6) {
                    0 => Command::StepBack(None),
                    1 => Command::StepEvent,
                    2 => Command::RunToNext(Some(condition("finish"))),
                    _ => Command::StepPass(None),
                });
            }
            session.perform(edit(EDITS[random.random_range(0..EDITS.len())]));
        }
        play_to_end(&mut session);
        let (side, report) = (side(&mut session), json(&session.reports()[0].1));
        edits_made += side.edits.len();
        assert_eq!(report, headless(&side.edited_scenario()), "seed {seed}");
        session.perform(Command::Seek(0));
        play_to_end(&mut session);
        assert_eq!(json(&session.reports()[0].1), report, "seed {seed}, after rewinding");
    }
    assert!(edits_made > 200);
}

#[test]
fn an_edit_after_requests_gave_up_on_a_dead_cluster_replays_exactly() {
    let yaml = "events: [{at: 1ms, fail_worker: 0}]
workload: {synthetic: {requests: 2, turns: 2, think_time: 1s, output_tokens: 9}}";
    let mut session = paused(&parse(yaml, &[]));
    session.perform(Command::Seek(500 * MILLISECOND));
    assert_eq!(side(&mut session).tally.failed, 1);
    session.perform(edit(r#"{"recover_worker": 0}"#));
    play_to_end(&mut session);
    let report = json(&session.reports()[0].1);
    assert_eq!(report, headless(&side(&mut session).edited_scenario()));
}

#[test]
fn an_edit_discards_the_future_but_for_later_edits_until_all_are_discarded() {
    let mut session = paused(&storm(&[]));
    session.perform(Command::Seek(900 * MILLISECOND));
    session.perform(edit(r#"{"scale_to": 5}"#));
    play_to_end(&mut session);
    session.perform(edit(r#"{"scale_to": 4}"#));
    assert!(notice(&mut session).contains("has ended"));
    session.perform(Command::Seek(305 * MILLISECOND));
    session.perform(edit(r#"{"scale_to": 3}"#));
    let snapshot = session.snapshot();
    let (side, timeline) = (&snapshot.sides[0], &snapshot.timeline);
    assert_eq!((side.edits.len(), side.workers.len()), (2, 3));
    assert_eq!(timeline.visited, 305 * MILLISECOND);
    assert!(timeline.marks.contains(&TimelineMark { at: timeline.visited, kind: MarkKind::Event }));
    assert!(side.log.lines.iter().any(|line| line.text == "event: scale to 3 workers"));
    session.perform(Command::Seek(900 * MILLISECOND));
    assert_eq!(session.snapshot().sides[0].workers.len(), 5);
    session.perform(Command::DiscardChanges);
    play_to_end(&mut session);
    assert_eq!(json(&session.reports()[0].1), headless(&storm(&[])));
}

#[test]
fn a_reload_keeps_the_fork_and_the_edits() {
    let mut old = paused(&storm(&[]));
    old.perform(Command::Seek(100 * MILLISECOND));
    old.perform(edit(r#"{"speedup": 2}"#));
    old.perform(Command::Fork);
    old.perform(edit(r#"{"scale_to": 6}"#));
    let mut session = paused(&storm(&["engine.max_num_seqs=3"]));
    session.take_over(old, Some(Vec::new()));
    assert!(notice(&mut session).ends_with("reloaded with your 3 edits"));
    play_to_end(&mut session);
    for (side, (_, report)) in session.snapshot().sides.iter().zip(session.reports()) {
        assert_eq!(side.edits.len(), if side.name == "scale to 6 workers" { 2 } else { 1 });
        assert_eq!(json(&report), headless(&side.edited_scenario()));
    }
}

#[test]
fn a_bad_edit_is_refused_and_changes_nothing() {
    let mut session = paused(&storm(&[]));
    session.perform(edit(r#"{"engine": {"block_size": 8}}"#));
    assert!(session.snapshot().notice.unwrap().is_error);
    assert_eq!(side(&mut session).edits, []);
}

#[test]
fn a_fork_runs_both_futures_on_one_clock() {
    let mut session = paused(&storm(&[]));
    session.perform(Command::Seek(200 * MILLISECOND));
    session.perform(Command::Fork);
    for command in [Command::StepPass(None), Command::StepPass(None), Command::StepBack(None)] {
        session.perform(command);
        let sides = session.snapshot().sides;
        assert_eq!(sides[0].workers, sides[1].workers, "without an edit they stay alike");
    }
    session.perform(edit(r#"{"scale_to": 12}"#));
    session.perform(Command::RunToNext(None));
    let snapshot = session.snapshot();
    assert_eq!(snapshot.sides[0].position.time, snapshot.sides[1].position.time);
    assert!(snapshot.sides[snapshot.cue.unwrap().side.unwrap()].totals.preemptions > 0);
    play_to_end(&mut session);
    let (reports, edited) = (session.reports(), side(&mut session).edited_scenario());
    assert_eq!(json(&reports[0].1), headless(&storm(&[])));
    assert_eq!(json(&reports[1].1), headless(&edited));
    assert!(reports[1].1.duration_ms < reports[0].1.duration_ms);
    session.perform(Command::Unfork);
    assert_eq!(
        session.snapshot().sides.iter().map(|side| side.edits.len()).collect::<Vec<_>>(),
        [1]
    );
}

#[test]
fn any_two_scenarios_keep_their_own_reports_when_compared() {
    for seed in seeds(30) {
        let scenarios = [random_scenario(seed), random_scenario(seed + 1000)];
        let [a, b] = scenarios.each_ref().map(subject);
        let mut session = Session::new(a, Some(b), &fine(Options::default()));
        let next = Command::RunToNext(Some(condition("finish")));
        for command in [next.clone(), next, Command::StepBack(None), Command::StepPass(None)] {
            session.perform(command);
            let Snapshot { sides, playback, .. } = session.snapshot();
            assert!(sides.iter().all(|side| has_ended(side) || side.position.time == playback.now));
        }
        play_to_end(&mut session);
        let reports: Vec<_> = session.reports().iter().map(|(_, report)| json(report)).collect();
        assert_eq!(reports, scenarios.each_ref().map(headless), "seed {seed}");
    }
}
