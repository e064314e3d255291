use super::*;
use crate::base::time::{MILLISECOND, SECOND};
use crate::cluster::tests::with_rows;

const FRAME: Duration = Duration::from_millis(25);

fn now(session: &mut Session) -> u64 {
    session.snapshot().playback.now
}

#[test]
fn speed_scales_real_time_and_a_pause_stops_it() {
    let mut session = session_with(&storm(&["dashboard.speed=0.5"]), &Options::default());
    session.play(Duration::from_millis(100));
    assert_eq!(now(&mut session), 50 * MILLISECOND);
    (0..2).for_each(|_| session.perform(Command::Faster));
    session.play(Duration::from_millis(100));
    session.perform(Command::TogglePause);
    assert!(!session.is_playing());
    session.play(Duration::from_secs(1));
    assert_eq!(now(&mut session), 250 * MILLISECOND);
    (0..30).for_each(|_| session.perform(Command::Slower));
    assert_eq!(session.snapshot().playback.speed, "0.01x".parse().unwrap());
    (0..30).for_each(|_| session.perform(Command::Faster));
    assert_eq!(session.snapshot().playback.speed, "max".parse().unwrap());
    assert!(["0", "-1", "nan", "inf", "fast"].iter().all(|text| text.parse::<Speed>().is_err()));
}

#[test]
fn a_long_lull_is_skipped() {
    let a_week = 7 * 86_400;
    let scenario = parse(&with_rows(&[(0, 4, 2, ""), (a_week * 1000, 4, 2, "")], ""), &[]);
    let mut session = session_with(&scenario, &Options::default());
    (0..2).for_each(|_| session.play(FRAME));
    assert_eq!(now(&mut session), u64::from(a_week) * SECOND - SECOND / 2);
    assert_eq!(notice(&mut session), "skipped 7 days in which nothing happens");
}

#[test]
fn charts_add_up_to_the_run() {
    let mut session = paused(&storm(&[]));
    session.perform(Command::Focus(Focus { whole_run: true, ..Focus::default() }));
    play_to_end(&mut session);
    let Side { chart, totals, history, .. } = side(&mut session);
    let starts = [0].into_iter().chain(chart.points.iter().map(|point| point.at));
    let tokens = chart.points.iter().zip(starts);
    let tokens = tokens
        .map(|(point, from)| point.output_tokens_per_second.unwrap() * (point.at - from) as f64);
    assert_eq!((tokens.sum::<f64>() / 1e9).round(), 40.0 * 60.0);
    let preemptions = chart.points.iter().map(|point| point.preemptions.unwrap()).sum::<u64>();
    assert_eq!(preemptions, totals.preemptions);
    let worst = chart.points.iter().filter_map(|point| point.ttft).map(|it| it.p99_ms);
    assert_eq!(worst.fold(0.0, f64::max), session.reports()[0].1.overall.ttft.max);
    assert!(history.of(0).any(|at| at.queue > 0 && at.kv_active > 0.9));
}

#[test]
fn a_step_marks_what_it_changed() {
    let mut session = paused(&storm(&[]));
    session.perform(Command::Focus(everything(View::Worker)));
    session.perform(Command::StepPass(None));
    let Side { changes, log, workers, .. } = side(&mut session);
    let busy = workers.iter().find(|worker| worker.running == 1).unwrap().id;
    assert_eq!((changes.before(busy).unwrap().running, changes.before(1 - busy)), (0, None));
    assert!(log.lines.iter().all(|line| line.fresh));
    assert_eq!(log.lines[0].text, format!("w{busy} admitted r0: nothing cached"));
    session.perform(Command::Focus(Focus { worker: busy, ..everything(View::Worker) }));
    session.perform(Command::StepEvent);
    let Side { changes, log, .. } = side(&mut session);
    assert_eq!(changes.requests, [crate::workload::RequestId(0)]);
    assert_eq!(log.lines.iter().filter(|line| line.fresh).count(), 1);
    session.perform(Command::Resume);
    assert_eq!(side(&mut session).changes, Changes::default());
}

const TOUR: &str = "captions=[{at: 0s, text: Hello}, {at: 100ms, text: Slowly, speed: 0.5},
    {when: preempt, text: There, pause: true, view: worker}]";

fn caption(session: &mut Session) -> (String, usize) {
    session.snapshot().caption.map(|caption| (caption.text, caption.number)).unwrap()
}

#[test]
fn captions_keep_their_places_and_pause_again() {
    let mut session = session_with(&storm(&[TOUR]), &Options::default());
    assert_eq!(caption(&mut session), ("Hello".into(), 1));
    (0..2).for_each(|_| session.play(Duration::from_secs(60)));
    let Snapshot { playback, cue, sides, .. } = session.snapshot();
    assert_eq!((playback.paused, playback.speed), (true, Speed::Times(0.5)));
    assert_eq!((caption(&mut session).1, cue.unwrap().view), (3, Some(View::Worker)));
    assert_eq!(sides[0].workers[cue.unwrap().worker.unwrap() as usize].counters.preemptions, 1);
    session.perform(Command::Seek(100 * MILLISECOND));
    assert_eq!(caption(&mut session), ("Slowly".into(), 2));
    session.perform(Command::Resume);
    session.play(Duration::from_secs(60));
    assert_eq!((caption(&mut session).0, session.snapshot().playback), ("There".into(), playback));
    play_to_end(&mut session);

    let mut skipping = paused(&storm(&[TOUR]));
    skipping.perform(Command::Seek(2 * SECOND));
    assert_eq!(skipping.snapshot().cue.unwrap().view, Some(View::Worker));
}

#[test]
fn a_looping_session_never_waits_for_a_key() {
    let options = Options { looping: true, ..Options::default() };
    let mut session = session_with(&storm(&[TOUR, "dashboard.paused=true"]), &options);
    let mut numbers = Vec::new();
    for _ in 0..600 {
        session.play(4 * FRAME);
        numbers.push(caption(&mut session).1);
    }
    numbers.dedup();
    assert_eq!(numbers.iter().filter(|&&number| number == 3).count().min(2), 2, "{numbers:?}");
}

#[test]
fn a_mirror_looks_back_while_traffic_goes_on_and_forgets_the_distant_past() {
    use crate::workload::{RequestId, RequestSpec, TokenPath};
    let (edits, sent) = std::sync::mpsc::channel();
    let edits = Box::new(move |edit| edits.send(edit).unwrap());
    let mirror = Mirror::new("here".into(), 10 * SECOND, edits);
    let scenario = parse("{timing: {kind: constant, pass_ms: 10}}", &[]);
    let mut session = Session::mirroring(subject(&scenario), mirror, &fine(Options::default()));
    let mut seconds = 0..;
    let mut serve = |session: &mut Session, count| {
        for second in seconds.by_ref().take(count) {
            let path = TokenPath::new(&[], RequestId(second as u32));
            let inputs = vec![Input::Request(RequestSpec::new(second * SECOND, 8, 50, path))];
            session.feed(Feed { inputs, present: (second + 1) * SECOND });
            session.play(FRAME);
        }
    };
    serve(&mut session, 5);
    session.perform(Command::Seek(2 * SECOND));
    serve(&mut session, 3);
    let Snapshot { playback, timeline, sides, .. } = session.snapshot();
    assert!(playback.looking_back && sides[0].tally.arrived == 3 && timeline.end == 8 * SECOND);
    serve(&mut session, 292);
    assert_eq!(now(&mut session), 290 * SECOND, "the window carries a forgotten view along");
    session.perform(Command::SeekLatest);
    session.perform(Command::Focus(everything(View::Requests)));
    let Snapshot { playback, timeline, sides, .. } = session.snapshot();
    assert!(!playback.looking_back && sides[0].tally.completed == 300);
    assert!(timeline.start > 250 * SECOND && sides[0].requests.as_ref().unwrap().total < 50);
    let edit = crate::scenario::TimedEvent { scale_to: Some(2), ..Default::default() };
    session.perform(Command::Edit(edit.clone().into()));
    assert_eq!(sent.try_recv(), Ok(edit.clone()));
    assert!(session.snapshot().is_edit_pending, "a save must wait for it");
    let edit =
        crate::scenario::TimedEvent { at: crate::base::time::Duration(300 * SECOND), ..edit };
    session.feed(Feed { inputs: vec![Input::Edit(edit.into())], present: 301 * SECOND });
    assert!(!session.snapshot().is_edit_pending && side(&mut session).edits.len() == 1);
    session.perform(Command::Set("engine.block_size=8".into()));
    assert!(notice(&mut session).starts_with("a server cannot change that"));
}
