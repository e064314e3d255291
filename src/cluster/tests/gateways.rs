//! The deployed routers in whole runs: what they read of the workers, and when.

use super::routing::{decisions, last_candidates};
use super::{Run, with_rows};
use crate::base::time::MILLISECOND;
use crate::router::{Reason, Score};

const TWO: &str =
    "cluster: {workers: 2}\nengine: {block_size: 4, num_gpu_blocks: 100, max_num_seqs: 1}";

#[test]
fn a_poll_counts_the_kv_in_use_and_the_prompts_that_wait() {
    // One decodes on w0 and one waits behind it. Passes last 1 ms, and none is woken for.
    let polled_by = |ms| {
        let rows = [(0, 40, 200, "worker: 0"), (0, 25, 1, "worker: 0"), (ms, 4, 1, "")];
        let router = "router={kind: power_of_two, worker_startup_check_interval: 20ms}";
        let last = decisions(&with_rows(&rows, TWO), &[router]).pop().unwrap();
        let Score::Pair { tokens, .. } = last.candidates[0].score else { panic!() };
        (tokens.unwrap(), last.metrics_age.unwrap() / MILLISECOND)
    };
    assert_eq!(
        [19, 20, 39, 45].map(polled_by),
        [(0, 19), (60 + 25, 0), (60 + 25, 19), (80 + 25, 5)]
    );
}

#[test]
fn a_burst_between_two_scrapes_herds_unless_placements_count() {
    let mut rows = vec![(0, 40, 200, "worker: 0")];
    rows.extend((60..80).map(|ms| (ms, 8, 50, "")));
    let sent_to_second =
        |router: &str| Run::of(&with_rows(&rows, TWO), &[router]).workers().iter().sum::<u32>();
    assert_eq!(sent_to_second("router.kind=llm_d"), 20);
    assert!(sent_to_second("router={kind: llm_d, refresh_metrics_interval: 70ms}") < 16);
    assert_eq!(sent_to_second("router.kind=vllm_dp"), 10);
}

#[test]
fn a_snapshot_has_each_ranks_queues_and_kv() {
    let pinned = "worker: 0, dp_rank: 1";
    let rows = [(0, 200, 150, pinned), (0, 8, 1, pinned), (100, 4, 1, "")];
    let settings = ["router.kind=vllm_dp", "cluster.workers=1", "engine.dp_size=2"];
    let scores: Vec<_> =
        last_candidates(&with_rows(&rows, TWO), &settings).iter().map(|it| it.score).collect();
    let idle = Score::Queues { waiting: 0, running: 0, kv_use: 0.0, total: 0.0 };
    assert_eq!(scores, [idle, Score::Queues { waiting: 1, running: 1, kv_use: 0.75, total: 3.5 }]);
}

#[test]
fn a_worker_that_came_up_since_the_poll_has_no_figure() {
    let rest = "router: {kind: power_of_two}\nevents: [{at: 1ms, scale_to: 2}]";
    let yaml = with_rows(&[(0, 4, 1, ""), (9, 4, 1, ""), (30_000, 4, 1, "")], rest);
    let reasons: Vec<_> = decisions(&yaml, &[]).iter().map(|decision| decision.reason).collect();
    assert_eq!(reasons[1..], [Reason::FewerInFlight, Reason::FewerTokens]);
}

#[test]
fn a_router_that_is_switched_to_polls_at_once() {
    let rows = [(0, 40, 200, "worker: 0"), (9, 4, 1, "")];
    let switch = "events=[{at: 5ms, router: {kind: power_of_two}}]";
    let last = decisions(&with_rows(&rows, TWO), &[switch]).pop().unwrap();
    assert_eq!((last.chosen.place.worker, last.metrics_age), (1, Some(4 * MILLISECOND)));
}

#[test]
fn a_saturated_pool_rejects_only_negative_priorities() {
    let mut rows = vec![(0, 8, 90, ""); 14];
    rows.extend([(40, 4, 1, "priority: -1"), (60, 4, 1, "priority: -1"), (60, 4, 1, "")]);
    let run = Run::of(&with_rows(&rows, TWO), &["router.kind=llm_d"]);
    assert_eq!(run.statuses()[14..], ["completed", "rejected", "completed"]);
}

#[test]
fn a_session_moves_only_while_its_worker_is_down() {
    let rows = [0, 10, 20].map(|ms| (ms, 4, 1, "session_id: s1"));
    let events = "events=[{at: 5ms, fail_worker: 0}, {at: 15ms, recover_worker: 0}]";
    assert_eq!(
        Run::of(&with_rows(&rows, TWO), &["router.kind=session", events]).workers(),
        [0, 1, 0]
    );
}

#[test]
fn a_routing_key_names_a_session_and_makes_nobody_wait() {
    let rows = [(0, 4, 9, "routing_key: s2"); 2];
    let run = Run::of(&with_rows(&rows, "cluster: {workers: 2}"), &["router.kind=session"]);
    assert_eq!((run.workers(), run.each(|record| record.arrival)), (vec![1, 1], vec![0, 0]));
}
