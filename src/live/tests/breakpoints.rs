use super::*;
use crate::cluster::Position;

/// Where and why it stops, each time that `command` is given.
fn stops(session: &mut Session, command: &Command) -> Vec<(Position, String)> {
    let next = || {
        session.perform(command.clone());
        let snapshot = session.snapshot();
        Some((snapshot.sides[0].position, snapshot.stop?.text))
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn searching_back_meets_the_same_stops_as_searching_forward() {
    let conditions = ["preempt", "evict", "queue > 1", "kv > 50%", "r3", "w0 finish", "ttft > 3ms"];
    let mut found = [0; 7];
    for seed in seeds(84) {
        let index = seed as usize % conditions.len();
        let sought = Some(condition(conditions[index]));
        let mut session = paused(&random_scenario(seed));
        let mut forward = stops(&mut session, &Command::RunToNext(sought.clone()));
        found[index] += forward.len();
        forward.pop();
        forward.reverse();
        assert_eq!(stops(&mut session, &Command::BackToPrevious(sought)), forward, "seed {seed}");
    }
    assert!(!found.contains(&0), "{found:?}");
}

#[test]
fn a_breakpoint_pauses_names_what_fired_and_selects_it() {
    let mut session =
        session_with(&storm(&["breakpoints=[worker 1 preempt]"]), &Options::default());
    session.play(Duration::from_secs(60));
    let snapshot = session.snapshot();
    let (stop, cue, side) = (snapshot.stop.unwrap(), snapshot.cue.unwrap(), &snapshot.sides[0]);
    assert!(snapshot.playback.paused);
    assert_eq!((side.workers[1].counters.preemptions, cue.worker), (1, Some(1)));
    let victim = cue.request.unwrap().label(None);
    assert!(stop.text.starts_with(&format!("w1 preempted {victim}: ")), "{}", stop.text);
    assert!(
        stop.text.contains("needed 1 block, 0 free;") && stop.text.ends_with("tokens released")
    );
    assert_eq!(stop.condition.to_string(), "worker 1 preempt");
}

#[test]
fn a_level_fires_at_the_step_that_crosses_it() {
    let mut session = paused(&storm(&[]));
    session.perform(Command::RunToNext(Some(condition("queue > 4"))));
    assert!(session.snapshot().stop.unwrap().text.ends_with("has a queue of 5"));
    session.perform(Command::RunToNext(Some(condition("cluster in_flight >= 30"))));
    assert_eq!(side(&mut session).tally.in_flight, 30);
    session.perform(Command::RunToNext(Some(condition("pass = 200"))));
    assert_eq!(side(&mut session).passes, 200);
    session.perform(Command::BackToPrevious(Some(condition("miss"))));
    assert_eq!(notice(&mut session), "no `miss` before this");
    session.perform(Command::RunToNext(Some(condition("miss"))));
    assert!(session.snapshot().stop.unwrap().text.ends_with("misses the objective"));
    assert_eq!(side(&mut session).totals.misses, 1);
}

#[test]
fn a_search_that_finds_nothing_stays_where_it_was() {
    let mut session = paused(&storm(&[]));
    session.perform(Command::RunToNext(None));
    let position = side(&mut session).position;
    session.perform(Command::RunToNext(Some(condition("reject"))));
    assert_eq!(notice(&mut session), "no `reject` from here to the end");
    assert_eq!(side(&mut session).position, position);
}

#[test]
fn a_search_back_from_the_end_passes_what_ended_the_run() {
    let mut session = paused(&storm(&[]));
    play_to_end(&mut session);
    session.perform(Command::BackToPrevious(Some(condition("finish"))));
    assert!(session.snapshot().stop.is_some());
    assert_eq!(side(&mut session).tally.completed, 39);
}
