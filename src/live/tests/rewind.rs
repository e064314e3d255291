use rand::RngExt;

use super::*;
use crate::base::random::{Stream, stream};
use crate::base::time::{END_OF_TIME, MILLISECOND};
use crate::workload::RequestId;

/// All that the views show of the present point, by name.
fn screens(session: &mut Session) -> Vec<(String, String)> {
    use View::{Report, Requests, Router, Worker};
    let mut parts = Vec::new();
    for (view, flag) in [(Worker, false), (Requests, true), (Router, false), (Report, true)] {
        let mut focus = Focus { whole_run: flag, inspecting: flag, ..everything(view) };
        (focus.request, focus.log.notable_only) = (Some(RequestId(2)), flag);
        session.apply(Command::Focus(focus));
        let mut side = side(session);
        side.log.lines.iter_mut().for_each(|line| line.fresh = false);
        macro_rules! note {
            ($($part:ident),+) => {
                $(parts.push((format!("{view:?} {}", stringify!($part)), format!("{:?}", side.$part)));)+
            };
        }
        note!(position, passes, tally, totals, chart, log, worker, requests, router, inspection);
        note!(report);
        if view == Worker {
            note!(workers, history, transfers, tiers, speedup, concurrency);
        }
    }
    parts
}

#[track_caller]
fn assert_same(now: &[(String, String)], then: &[(String, String)], context: &str) {
    for ((name, now), (_, then)) in now.iter().zip(then) {
        let same = now.bytes().zip(then.bytes()).take_while(|(a, b)| a == b).count();
        let near =
            |text: &str| text.chars().skip(same.saturating_sub(200)).take(300).collect::<String>();
        assert!(now == then, "{context}, {name}:\n{0}\n{1}", near(now), near(then));
    }
}

fn duration_of(scenario: &Scenario) -> u64 {
    let mut simulation = simulation(scenario);
    simulation.run(&mut ()).unwrap();
    simulation.now()
}

/// Plays a random share of the run, stepping or with a breakpoint that never fires.
fn wander(session: &mut Session, random: &mut Stream, duration: u64) {
    session.perform(Command::ClearBreakpoints);
    match random.random_range(0..4) {
        0 => session.perform(Command::AddBreakpoint(condition("queue > 1000000"))),
        1 => (0..5).for_each(|_| session.perform(Command::StepEvent)),
        _ => {}
    }
    session.perform(Command::Resume);
    session.play(Duration::from_nanos(random.random_range(0..=duration / 4)));
    session.perform(Command::Pause);
}

#[test]
fn a_point_reached_backwards_shows_what_it_showed_going_forwards() {
    for seed in seeds(40) {
        let (scenario, mut random) = (random_scenario(seed), stream(seed, "rewind", 0));
        // Every other run has so little memory that its checkpoints are thinned again and again.
        let history_budget = (seed % 2 == 1).then_some(400_000);
        let options = Options { history_budget, ..Options::default() };
        let (mut session, duration) = (session_with(&scenario, &options), duration_of(&scenario));
        let mut seen = Vec::new();
        for _ in 0..6 {
            wander(&mut session, &mut random, duration);
            let now = session.snapshot().playback.now;
            session.perform(Command::Seek(now));
            seen.push((now, screens(&mut session)));
        }
        play_to_end(&mut session);
        session.perform(Command::Pause);
        seen.push((END_OF_TIME, screens(&mut session)));
        for index in [3, 0, 6, 5, 1, 4, 2] {
            session.perform(Command::Seek(seen[index].0));
            assert_same(&screens(&mut session), &seen[index].1, &format!("seed {seed}"));
        }
    }
}

#[test]
fn stepping_back_retraces_each_step_forward() {
    for seed in seeds(40) {
        let (scenario, mut random) = (random_scenario(seed), stream(seed, "steps", 0));
        let mut session = paused(&scenario);
        let worker = (seed % 3 == 0).then_some(0);
        let passes = |side: Side| worker.map_or(side.passes, |_| side.workers[0].counters.passes);
        wander(&mut session, &mut random, duration_of(&scenario));
        let mut seen = Vec::new();
        for _ in 0..6 {
            let before = passes(side(&mut session));
            session.perform(Command::StepPass(worker));
            if passes(side(&mut session)) != before + 1 {
                let text = session.snapshot().notice.map(|notice| notice.text).unwrap_or_default();
                assert!(
                    session.snapshot().playback.finished || text.contains("no more"),
                    "seed {seed}"
                );
                break;
            }
            seen.push(screens(&mut session));
        }
        for then in seen.iter().rev().skip(1) {
            session.perform(Command::StepBack(worker));
            assert_same(&screens(&mut session), then, &format!("seed {seed}"));
        }
    }
}

#[test]
fn a_watched_run_gives_the_headless_report() {
    for seed in seeds(100) {
        let (scenario, mut random) = (random_scenario(seed), stream(seed, "watch", 0));
        let (mut session, duration) = (paused(&scenario), duration_of(&scenario));
        for _ in 0..4 {
            wander(&mut session, &mut random, duration);
            session.perform(match random.random_range(0..5) {
                0 => Command::StepPass(None),
                1 => Command::StepBack(None),
                2 => Command::Seek(random.random_range(0..=duration)),
                3 => Command::RunToNext(Some(condition("evict"))),
                _ => Command::BackToPrevious(Some(condition("finish"))),
            });
        }
        play_to_end(&mut session);
        assert_eq!(json(&session.reports()[0].1), headless(&scenario), "seed {seed}");
    }
}

#[test]
fn stepping_back_from_the_first_pass_reaches_the_start() {
    let mut session = paused(&storm(&[]));
    let start = screens(&mut session);
    session.perform(Command::StepPass(None));
    for _ in 0..2 {
        session.perform(Command::StepBack(None));
        assert_same(&screens(&mut session), &start, "the start");
    }
}

#[test]
fn history_stays_within_its_budget_and_the_timeline_keeps_its_marks() {
    let bytes = |history_budget| {
        let mut session =
            session_with(&storm(&[]), &Options { history_budget, ..Options::default() });
        play_to_end(&mut session);
        let at_end = session.snapshot().timeline;
        session.perform(Command::Seek(100 * MILLISECOND));
        assert_eq!(session.snapshot().timeline, at_end);
        let has = |kind| at_end.marks.iter().any(|mark| mark.kind == kind);
        assert!(at_end.end_is_known && has(MarkKind::Preemption) && has(MarkKind::Miss));
        at_end.history_bytes
    };
    let unlimited = bytes(None);
    assert!((1..=unlimited / 3).contains(&bytes(Some(unlimited / 3))));
}
