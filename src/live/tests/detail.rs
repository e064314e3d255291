use super::*;
use crate::base::time::SECOND;
use crate::event::Stage;
use crate::workload::RequestId;

fn page(
    session: &mut Session,
    query: RequestQuery,
    request: Option<RequestId>,
) -> Arc<RequestPage> {
    session.perform(Command::Focus(Focus {
        requests: query,
        request,
        ..everything(View::Requests)
    }));
    side(session).requests.unwrap()
}

#[test]
fn requests_are_sorted_filtered_and_windowed() {
    let mut session = paused(&storm(&[]));
    session.perform(Command::Seek(2 * SECOND));
    let query =
        |rows, filter: &str| RequestQuery { rows, filter: filter.into(), ..Default::default() };
    let all = page(&mut session, query(0..99, ""), None);
    assert!(all.total == 40 && all.rows.is_sorted_by_key(|row| !row.record.latency()));
    assert!(
        all.rows.iter().any(|row| row.stage.is_some())
            && all.rows.iter().any(|row| row.stage.is_none())
    );
    let window = page(&mut session, query(10..15, ""), Some(all.rows[31].record.id));
    assert_eq!(
        (window.first, &window.rows[..], window.selected),
        (10, &all.rows[10..15], Some(31))
    );
    assert_eq!(page(&mut session, query(70..80, ""), None).rows, []);

    type Keep = fn(&crate::event::RequestRecord) -> bool;
    let filters: [(&str, Keep); 4] = [
        ("W1 preempted", |at| at.preemptions > 0 && at.place.is_some_and(|at| at.worker == 1)),
        ("completed e2e >700ms", |at| at.output_length == 60 && at.latency() > 700_000_000),
        ("output < 60", |at| at.output_length < 60),
        ("r3", |at| at.id.0 == 3 || at.id.0 >= 30),
    ];
    for (filter, keep) in filters {
        let expected: Vec<_> = all.rows.iter().filter(|row| keep(&row.record)).cloned().collect();
        assert!(!expected.is_empty() && expected.len() < 40, "{filter}");
        assert_eq!(page(&mut session, query(0..99, filter), None).rows, expected, "{filter}");
    }
    let bad = page(&mut session, query(0..99, "ttft > 2"), None);
    assert!(bad.total == 40 && bad.filter_error.as_ref().unwrap().contains("with a unit"));
}

#[test]
fn an_inspection_covers_a_whole_life() {
    for seed in seeds(40) {
        let mut session = paused(&random_scenario(seed));
        (0..20).for_each(|_| session.perform(Command::RunToNext(Some(condition("finish")))));
        for row in &page(&mut session, RequestQuery { rows: 0..6, ..Default::default() }, None).rows
        {
            let (record, request) = (&row.record, Some(row.record.id));
            session.perform(Command::Focus(Focus {
                request,
                inspecting: true,
                ..Focus::default()
            }));
            let life = side(&mut session).inspection.unwrap();
            let staged = life.stages.iter().map(|span| span.to - span.from).sum::<u64>();
            let explained = life.phases.iter().map(|(part, _)| part.time).sum::<u64>();
            assert_eq!([staged, explained], [record.latency(); 2], "seed {seed}");
            assert!(life.moments[0].text.contains("arrived"), "seed {seed}");
        }
    }
}

#[test]
fn a_phase_leads_to_its_moment() {
    let mut session = paused(&storm(&[]));
    session.perform(Command::RunToNext(None));
    let Snapshot { cue, playback, .. } = session.snapshot();
    play_to_end(&mut session);
    let request = cue.unwrap().request;
    session.perform(Command::Focus(Focus { request, inspecting: true, ..Focus::default() }));
    let life = side(&mut session).inspection.unwrap();
    let preempted =
        life.phases.iter().find(|(part, _)| part.phase == crate::event::Phase::Preempted);
    assert_eq!(preempted.unwrap().1, playback.now);
    session.perform(Command::Seek(playback.now));
    assert_eq!(side(&mut session).inspection.unwrap().row.stage, Some(Stage::Preempted));
}

#[test]
fn each_decision_comes_with_every_candidate() {
    let mut session = paused(&storm(&[]));
    play_to_end(&mut session);
    for request in [None, Some(RequestId(7)), Some(RequestId(20)), Some(RequestId(3))] {
        session.perform(Command::Focus(Focus { request, ..everything(View::Router) }));
        let router = side(&mut session).router.unwrap();
        let (decision, candidates) = router.shown.unwrap();
        assert_eq!((decision.request, candidates.len()), (request.unwrap_or(RequestId(39)), 2));
        assert!(candidates.contains(&decision.chosen));
        assert!(candidates.iter().all(|other| other.cost >= decision.chosen.cost));
        assert!(router.total == 40 && (1.0..1.3).contains(&router.skew[0].routed));
    }
}

#[test]
fn the_log_is_filtered_by_worker_weight_and_text() {
    let mut session = paused(&storm(&[]));
    play_to_end(&mut session);
    let log =
        LogQuery { rows: 0..999, notable_only: true, worker: Some(1), filter: "PREEMPTED".into() };
    session.perform(Command::Focus(Focus { log, ..Focus::default() }));
    let side = side(&mut session);
    assert_eq!(side.log.total as u64, side.workers[1].counters.preemptions);
    assert!(side.log.lines.iter().all(|line| line.topic == Topic::Preemption));
}

#[test]
fn the_header_and_the_report_give_one_verdict() {
    const OBJECTIVE: &str = "{ttft_ms: 20, percentile: 70, classes: {b: {ttft_ms: 1}}}";
    let mut seen = Vec::new();
    for seed in seeds(60) {
        let mut scenario = random_scenario(seed);
        scenario.slo = Some(serde_yaml::from_str(OBJECTIVE).unwrap());
        let mut session = paused(&scenario);
        play_to_end(&mut session);
        let gauge = side(&mut session).headline.objective;
        let verdict =
            session.reports().remove(0).1.verdicts.into_iter().find(|v| v.class.is_none());
        assert_eq!(gauge.map(|gauge| gauge.met), verdict.as_ref().map(|verdict| verdict.met));
        seen.extend(gauge.map(|gauge| gauge.met));
    }
    assert!(seen.contains(&true) && seen.contains(&false));
}
