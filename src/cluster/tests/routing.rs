//! Placement and the router's queue, seen through whole runs.

use super::{Run, parse, simulation, with_rows};
use crate::base::time::Nanos;
use crate::event::{Event, Needs, Observer, Phase};
use crate::router::{Candidate, Decision};

const PREFIX: &str = "hash_ids: [1, 2, 3, 4]";
const KV: &str = "cluster: {workers: 4}\nengine: {block_size: 4}\nrouter: {kind: kv}";

#[derive(Default)]
struct Decisions(Vec<Decision>);

impl Observer for Decisions {
    fn observe(&mut self, _: Nanos, event: &Event<'_>) {
        if let Event::Routed { decision, .. } = event {
            self.0.push((*decision).clone());
        }
    }

    fn needs(&self) -> Needs {
        Needs { candidates: true, ..Needs::default() }
    }
}

pub fn decisions(yaml: &str, settings: &[&str]) -> Vec<Decision> {
    let mut decisions = Decisions::default();
    Run::finish(simulation(&parse(yaml, settings)), &mut decisions);
    decisions.0
}

/// The candidates of the last decision.
pub fn last_candidates(yaml: &str, settings: &[&str]) -> Vec<Candidate> {
    decisions(yaml, settings).pop().unwrap().candidates
}

fn spread(run: &Run) -> usize {
    run.report.workers.iter().filter(|worker| worker.counters.routed > 0).count()
}

#[test]
fn each_policy_places_in_its_own_way() {
    let rows = [(0, 4, 99, ""), (0, 4, 1, ""), (5, 4, 1, ""), (9, 4, 1, ""), (15, 4, 1, "")];
    let yaml = with_rows(&rows, "cluster: {workers: 2}");
    assert_eq!(Run::of(&yaml, &["router.kind=round_robin"]).workers(), [0, 1, 0, 1, 0]);
    let least = Run::of(&yaml, &["router.kind=least_loaded"]).workers();
    assert!(least[1..].iter().all(|&worker| worker != least[0]));
    let random = |seed| Run::of(&yaml, &["router.kind=random", &format!("seed={seed}")]).workers();
    assert!((1..5).any(|seed| random(seed) != random(0)));
}

#[test]
fn a_request_that_names_its_worker_goes_there_or_fails() {
    let run = Run::of(&with_rows(&[(0, 4, 1, "worker: 3"), (0, 4, 1, "worker: 9")], KV), &[]);
    assert_eq!(run.requests[0].place.unwrap().worker, 3);
    assert!(run.requests[1].outcome.reason().unwrap().contains("names worker 9"));
}

#[test]
fn the_kv_router_follows_the_cache_unless_told_not_to() {
    let rows: Vec<_> = (0..100).map(|index| (index * 5, 16, 1, PREFIX)).collect();
    let yaml = with_rows(&rows, KV);
    assert_eq!(spread(&Run::of(&yaml, &[])), 1);
    for blind in ["overlap_score_credit=0", "temperature=5", "kv_event_delay=1s"] {
        assert_eq!(spread(&Run::of(&yaml, &[&format!("router.{blind}")])), 4, "{blind}");
    }
}

#[test]
fn an_event_is_heard_when_its_pass_ends_plus_the_delay() {
    let overlap = |ms, delay| {
        let yaml = with_rows(&[(0, 16, 1, PREFIX), (ms, 16, 1, PREFIX)], KV);
        let candidates = last_candidates(&yaml, &[&format!("router.kv_event_delay={delay}ms")]);
        candidates.iter().map(|candidate| candidate.overlap_blocks).max().unwrap()
    };
    assert_eq!([overlap(0, 0), overlap(1, 0), overlap(5, 5), overlap(6, 5)], [0, 4, 0, 4]);
}

#[test]
fn the_router_hears_of_evictions() {
    let rows = [(0, 16, 1, PREFIX), (5, 4, 11, ""), (90, 16, 1, PREFIX)];
    let settings = ["cluster.workers=1", "engine.num_gpu_blocks=6"];
    assert_eq!(last_candidates(&with_rows(&rows, KV), &settings)[0].overlap_blocks, 2);
}

#[test]
fn every_term_of_the_cost_has_its_weight() {
    // On w0: 4 blocks cached; then in flight 40 tokens of prefill in 10 blocks, 2 of them ours.
    let busy = "worker: 0, hash_ids: [1, 2, 9, 9, 9, 9, 9, 9, 9, 9]";
    let rows = [
        (0, 16, 1, "worker: 0, hash_ids: [1, 2, 3, 4]"),
        (5, 40, 1, busy),
        (5, 25, 1, "hash_ids: [1, 2, 3, 4, 5, 6, 7]"),
    ];
    let cost = |setting: &str| last_candidates(&with_rows(&rows, KV), &[setting])[0].cost;
    let (prefill, active) = ((32.0 + 25.0) / 4.0, 10.0 + 4.0);
    assert_eq!(cost("seed=0"), prefill - 4.0 + active);
    assert_eq!(cost("router.prefill_load_scale=2"), 2.0 * (prefill - 4.0) + active);
    assert_eq!(cost("router.decode_active_request_weight=7"), prefill - 4.0 + active + 7.0);
    assert_eq!(cost("router.track_active_blocks=false"), prefill - 4.0);
    assert_eq!(cost("router.track_prefill_tokens=false"), active);
    assert_eq!(cost("router.assume_kv_reuse=false"), prefill - 4.0 + 16.0);
    assert_eq!(cost("router.overlap_score_credit_decay=7"), prefill - 4.0 / 9.0 + active);
    assert_eq!(last_candidates(&with_rows(&rows, KV), &[])[1].cost, 6.25 + 6.0);
}

/// The order in which a router that lets one request through at a time releases these.
fn release_order(rows: &[(u32, u32, u32, &str)], settings: &[&str]) -> Vec<u32> {
    let yaml =
        with_rows(rows, "router: {queue_threshold: 0}\ntiming: {kind: constant, pass_ms: 50}");
    let mut requests = Run::of(&yaml, settings).requests;
    requests.sort_by_key(|record| record.end);
    requests.iter().map(|record| record.id.0).collect()
}

#[test]
fn the_queue_has_policies_and_priorities() {
    let mut rows = [(0, 8, 1, ""), (1, 30, 1, ""), (2, 10, 1, ""), (3, 20, 1, "")];
    assert_eq!(release_order(&rows, &[]), [0, 1, 2, 3]);
    assert_eq!(release_order(&rows, &["router.queue_policy=lcfs"]), [0, 3, 2, 1]);
    assert_eq!(release_order(&rows, &["router.queue_policy=wspt"]), [0, 2, 3, 1]);
    (rows[2].3, rows[3].3) = ("priority: 9", "strict_priority: 1");
    assert_eq!(release_order(&rows, &[]), [0, 3, 2, 1]);
}

#[test]
fn classes_share_the_router_by_their_quanta() {
    let mut rows = vec![(0, 10, 1, "class: a"); 5];
    rows.extend([(0, 10, 1, "class: b"); 4]);
    let classes = "router.queue_classes=[{name: a, quantum: 10}, {name: b, quantum: 20}]";
    assert_eq!(release_order(&rows, &[classes]), [0, 1, 5, 6, 2, 7, 8, 3, 4]);
}

#[test]
fn time_at_the_router_counts_towards_ttft() {
    let yaml = with_rows(&[(0, 8, 1, ""), (0, 8, 1, "")], "router: {queue_threshold: 0}");
    let run = Run::of(&yaml, &[]);
    assert_eq!((run.ttft_ms(), run.phase_ms(1, Phase::RouterQueue)), (vec![1.0, 2.0], 1.0));
    assert_eq!(run.report.tally.max_at_router, 1);
    assert_eq!(Run::of(&yaml, &["router.queue_threshold=1"]).ttft_ms(), [1.0, 1.0]);
}

#[test]
fn a_router_changed_in_mid_run_knows_the_caches() {
    let rest =
        "cluster: {workers: 8}\nengine: {block_size: 4}\nevents: [{at: 5ms, router: {kind: kv}}]";
    let run = Run::of(&with_rows(&[(0, 16, 1, PREFIX), (9, 16, 1, PREFIX)], rest), &[]);
    assert_eq!(run.workers(), [0, 0]);
}
