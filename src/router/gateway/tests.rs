//! Each deployed router's rules, on figures that are handed to it.

use std::sync::Arc;

use crate::base::random::stream;
use crate::base::time::{MILLISECOND, Nanos, SECOND};
use crate::input::yaml;
use crate::router::{Booking, Decision, Place, Query, Reading, Reason, Router, Rules, Score, Seat};
use crate::scenario::Role;
use crate::workload::{RequestId, RequestSpec, Segment, Strand, TokenPath, Turn};

const BLOCKS: u32 = 40;

/// A router whose workers do nothing, so that all it sends stays in flight.
struct Bench {
    router: Router,
    now: Nanos,
    workers: u32,
    bookings: Vec<(Booking, RequestSpec)>,
}

/// A prompt whose first `shared` tokens are those of all the others.
fn prompt(shared: u32, length: u32) -> RequestSpec {
    let common = Segment { strand: Strand::shared(0), end: shared };
    let path = TokenPath::new(&[common][..usize::from(shared > 0)], RequestId(0));
    RequestSpec::new(0, length, 1, path)
}

fn in_session(id: &str) -> RequestSpec {
    RequestSpec { turn: Some(Arc::new(Turn::first(id.into()))), ..prompt(0, 1) }
}

fn reading(waiting: u32, running: u32, kv_use: f64) -> Reading {
    Reading { waiting, running, kv_use, tokens: 0 }
}

impl Bench {
    fn new(settings: &str, workers: u32) -> Self {
        let settings = yaml::decode(&yaml::parse(settings).unwrap()).unwrap();
        let rules = Rules::new(&settings, Role::Aggregated);
        let router = Router::new(rules, None, 16, &[], stream(0, "router", 0));
        let mut bench = Self { router, now: 0, workers: 0, bookings: Vec::new() };
        (0..workers).for_each(|_| bench.add_worker());
        bench
    }

    fn add_worker(&mut self) {
        let place = Place { worker: self.workers, rank: 0 };
        let slot = self.router.add(Seat { place, group: 0, token_budget: 1, blocks: BLOCKS });
        self.router.set_open(slot, true);
        self.workers += 1;
    }

    fn poll(&mut self, readings: impl IntoIterator<Item = Reading>) {
        self.router.begin_poll(self.now);
        (0..).zip(readings).for_each(|(slot, reading)| self.router.note_reading(slot, reading));
    }

    fn query<'a>(&self, spec: &'a RequestSpec) -> Query<'a> {
        Query { now: self.now, id: RequestId(0), spec, eligible: None, disk: None }
    }

    fn decide(&mut self, spec: &RequestSpec) -> Decision {
        let (decision, booking) = self.router.place(&self.query(spec), true).unwrap();
        self.bookings.push((booking, spec.clone()));
        decision
    }

    fn route(&mut self, spec: &RequestSpec) -> u32 {
        self.decide(spec).chosen.place.worker
    }

    fn send_to(&mut self, worker: u32, spec: &RequestSpec) {
        let only = |seat: &Seat| seat.place.worker == worker;
        self.router.place(&Query { eligible: Some(&only), ..self.query(spec) }, false).unwrap();
    }

    fn load(&mut self, requests: &[u32]) {
        for (worker, &count) in (0..).zip(requests) {
            (0..count).for_each(|_| self.send_to(worker, &prompt(0, 1)));
        }
    }

    fn end_all(&mut self) {
        self.bookings.drain(..).for_each(|(booking, spec)| self.router.free(booking, &spec));
    }
}

/// w1 was sent `share` tokens of a prompt of 100, and that request is one of its load.
fn cache_aware(keys: &str, share: u32, [first, second, third]: [u32; 3]) -> (u32, Reason) {
    let mut bench = Bench::new(&format!("{{kind: cache_aware, {keys}}}"), 3);
    bench.send_to(1, &prompt(share, 100));
    bench.load(&[first, second - 1, third]);
    let decision = bench.decide(&prompt(100, 100));
    assert_eq!(decision.candidates[1].score, Score::Match { share: share as f32 / 100.0 });
    (decision.chosen.place.worker, decision.reason)
}

#[test]
fn cache_aware_follows_a_long_match_while_the_load_is_even() {
    assert_eq!(cache_aware("", 40, [10, 12, 3]), (1, Reason::LongestMatch));
    assert_eq!(cache_aware("", 25, [10, 12, 3]), (2, Reason::ShortMatch));
    assert_eq!(cache_aware("", 40, [10, 80, 3]), (2, Reason::Imbalanced));
}

#[test]
fn cache_aware_needs_each_threshold_to_be_exceeded() {
    assert_eq!(cache_aware("", 30, [10, 12, 3]).0, 2);
    assert_eq!(cache_aware("cache_threshold: 0.2", 25, [10, 12, 3]).0, 1);
    assert_eq!(cache_aware("", 40, [10, 67, 3]).0, 1);
    assert_eq!(cache_aware("", 40, [200, 300, 200]).0, 1);
    assert_eq!(cache_aware("", 40, [200, 301, 200]).0, 0, "a tie goes to the first");
    assert_eq!(cache_aware("balance_abs_threshold: 8", 40, [10, 12, 3]).0, 2);
    assert_eq!(cache_aware("balance_rel_threshold: 30", 40, [10, 80, 3]).0, 1);
}

#[test]
fn cache_aware_keeps_naming_the_first_owner_of_the_deepest_match() {
    let mut bench = Bench::new("kind: cache_aware", 3);
    bench.send_to(2, &prompt(50, 50));
    bench.send_to(1, &prompt(80, 80));
    bench.send_to(0, &prompt(80, 80));
    assert_eq!([50, 50, 70].map(|length| bench.route(&prompt(length, length))), [2, 2, 1]);
    bench.router.set_open(1, false);
    bench.router.forget(1);
    assert_eq!(bench.route(&prompt(70, 70)), 0);
}

#[test]
fn cache_aware_trims_its_oldest_leaves_at_each_interval() {
    let matched_at = |seconds, characters| {
        let keys = format!("eviction_interval_secs: 5, max_tree_size: {characters}");
        let mut bench = Bench::new(&format!("{{kind: cache_aware, {keys}}}"), 1);
        bench.send_to(0, &prompt(100, 150));
        bench.send_to(0, &prompt(0, 100));
        bench.now = seconds * SECOND;
        bench.decide(&prompt(100, 100)).chosen.score == Score::Match { share: 1.0 }
    };
    assert_eq!([matched_at(4, 400), matched_at(5, 400), matched_at(5, 800)], [true, false, true]);
}

#[test]
fn power_of_two_trusts_its_last_poll_however_much_it_sends() {
    let mut bench = Bench::new("kind: power_of_two", 2);
    let polled = |tokens| Reading { tokens, ..Reading::default() };
    bench.poll([1000, 9000].map(polled));
    assert!((0..200).all(|_| bench.route(&prompt(0, 500)) == 0));
    bench.poll([101_000, 9000].map(polled));
    assert_eq!(bench.route(&prompt(0, 500)), 1);
}

#[test]
fn power_of_two_draws_two_different_workers_evenly() {
    let mut bench = Bench::new("kind: power_of_two", 3);
    bench.poll([1, 2, 3].map(|tokens| Reading { tokens, ..Reading::default() }));
    let mut wins = [0; 3];
    (0..900).for_each(|_| wins[bench.route(&prompt(0, 1)) as usize] += 1);
    assert!((550..650).contains(&wins[0]) && wins[2] == 0, "{wins:?}");
    bench.poll([Reading::default(); 3]);
    let first = Score::Pair { draw: Some(0), tokens: Some(0) };
    assert!((0..20).all(|_| bench.decide(&prompt(0, 1)).chosen.score == first));
}

#[test]
fn power_of_two_compares_requests_in_flight_if_one_has_no_figure() {
    let mut bench = Bench::new("kind: power_of_two", 2);
    bench.poll([Reading { tokens: 9000, ..Reading::default() }]);
    bench.load(&[1, 2]);
    let decision = bench.decide(&prompt(0, 1));
    assert_eq!((decision.chosen.place.worker, decision.reason), (0, Reason::FewerInFlight));
}

/// In hundredths.
fn totals(decision: &Decision) -> Vec<u32> {
    let total = |score| match score {
        Score::Weighted { parts, .. } => parts.iter().sum(),
        Score::Queues { total, .. } => total,
        _ => f32::NAN,
    };
    decision.candidates.iter().map(|it| (total(it.score) * 100.0).round() as u32).collect()
}

fn llm_d(keys: &str) -> Decision {
    let mut bench = Bench::new(&format!("{{kind: llm_d, {keys}}}"), 3);
    bench.send_to(1, &prompt(18 * 64, 18 * 64));
    bench.send_to(2, &prompt(5 * 64, 5 * 64));
    bench.poll([reading(0, 0, 0.5), reading(4, 0, 0.7), reading(2, 0, 0.2)]);
    bench.decide(&prompt(20 * 64, 20 * 64))
}

#[test]
fn llm_d_takes_the_highest_sum_of_weighted_scores() {
    assert_eq!((totals(&llm_d("")), llm_d("").chosen.place.worker), (vec![300, 330, 335], 2));
    assert_eq!(totals(&llm_d("queue_weight: 4")), [500, 330, 435]);
    assert_eq!(totals(&llm_d("kv_utilization_weight: 0")), [200, 270, 175]);
    assert_eq!(totals(&llm_d("prefix_weight: 1")), [300, 150, 285]);
    assert_eq!(totals(&llm_d("use_kv_events: true")), [300, 60, 260], "none has been announced");
}

#[test]
fn llm_d_breaks_ties_at_random_and_herds_without_them() {
    let mut bench = Bench::new("kind: llm_d", 2);
    let sent_to_second =
        |bench: &mut Bench| (0..40).map(|_| bench.route(&prompt(0, 9))).sum::<u32>();
    bench.poll([reading(3, 0, 0.1); 2]);
    assert_eq!(totals(&bench.decide(&prompt(0, 9))), [380, 380]);
    assert!((10..30).contains(&sent_to_second(&mut bench)));
    bench.poll([reading(3, 0, 0.11), reading(3, 0, 0.1)]);
    assert_eq!(sent_to_second(&mut bench), 40);
}

/// The prefix score of `asked`, in hundredths, on a worker that was sent `earlier`.
fn prefix_score(earlier: &[RequestSpec], asked: &RequestSpec) -> u32 {
    let keys = "{kind: llm_d, queue_weight: 0, kv_utilization_weight: 0, prefix_weight: 1}";
    let mut bench = Bench::new(keys, 1);
    earlier.iter().for_each(|spec| bench.send_to(0, spec));
    totals(&bench.decide(asked))[0]
}

#[test]
fn llm_d_indexes_blocks_of_64_with_the_partial_last_one() {
    assert_eq!(prefix_score(&[prompt(100, 100)], &prompt(100, 100)), 100);
    assert_eq!(prefix_score(&[prompt(100, 100)], &prompt(101, 101)), 50);
    assert_eq!(prefix_score(&[prompt(63, 100)], &prompt(100, 100)), 0);
    let half_of_what_is_read = 131_072 / 2;
    let mut bench = Bench::new("kind: llm_d", 1);
    bench.router.seats[0].blocks = u32::MAX;
    bench.send_to(0, &prompt(half_of_what_is_read, half_of_what_is_read));
    assert_eq!(totals(&bench.decide(&prompt(900_000, 900_000))), [400 + 150]);
}

#[test]
fn llm_d_forgets_the_start_of_its_oldest_prompt_first() {
    let shared = prompt(640, 640);
    let after = |blocks: u32| prefix_score(&[shared.clone(), prompt(0, blocks * 64)], &shared);
    assert_eq!([after(BLOCKS - 10), after(BLOCKS - 9)], [100, 0]);
}

#[test]
fn llm_d_sheds_negative_priorities_once_the_mean_saturation_is_one() {
    let sheds = |keys: &str, readings: [Reading; 2], age: Nanos, priority| {
        let mut bench = Bench::new(&format!("{{kind: llm_d, {keys}}}"), 2);
        bench.poll(readings);
        bench.now = age * MILLISECOND;
        bench.router.sheds(&bench.query(&RequestSpec { priority, ..prompt(0, 1) }))
    };
    let (idle, full) = ([reading(0, 0, 0.0); 2], [reading(5, 0, 0.1), reading(1, 0, 0.8)]);
    assert!(sheds("", full, 0, -1) && !sheds("", full, 0, 0));
    assert!(sheds("", [reading(10, 0, 0.0), idle[0]], 0, -1));
    assert!(!sheds("queue_depth_threshold: 6", full, 0, -1));
    assert!(!sheds("kv_cache_util_threshold: 0.9", full, 0, -1));
    assert!(!sheds("", idle, 200, -1) && sheds("", idle, 201, -1));
    assert!(!sheds("metrics_staleness_threshold: 1s", idle, 201, -1));
}

#[test]
fn a_session_goes_to_the_next_point_on_the_ring_whatever_the_load() {
    let mut bench = Bench::new("kind: session", 2);
    let places =
        |bench: &mut Bench| ["s1", "s2", "s3", "s4"].map(|id| bench.route(&in_session(id)));
    bench.load(&[0, 99]);
    assert_eq!(places(&mut bench), [0, 1, 1, 0]);
    bench.add_worker();
    assert_eq!(places(&mut bench), [2, 2, 2, 0]);
    bench.router.set_open(2, false);
    assert_eq!(places(&mut bench), [0, 1, 1, 0]);
}

#[test]
fn without_a_session_the_worker_sent_fewest_lately_wins() {
    let mut bench = Bench::new("{kind: session, request_stats_window: 10s}", 3);
    bench.load(&[5, 1]);
    assert_eq!([(); 3].map(|()| bench.route(&prompt(0, 1))), [2, 1, 2]);
    bench.now = 11 * SECOND;
    bench.add_worker();
    assert_eq!([(); 3].map(|()| bench.route(&prompt(0, 1))), [3, 0, 1]);
}

#[test]
fn vllm_dp_counts_what_it_has_sent_until_the_next_snapshot() {
    let mut bench = Bench::new("kind: vllm_dp", 2);
    let snapshot = [reading(2, 10, 0.9), reading(0, 15, 0.6)];
    let next = |bench: &mut Bench| {
        let decision = bench.decide(&prompt(0, 1));
        (decision.chosen.place.worker, totals(&decision))
    };
    bench.poll(snapshot);
    assert_eq!(next(&mut bench), (1, vec![1680, 1500]));
    assert_eq!(next(&mut bench), (1, vec![1680, 1660]));
    assert_eq!(next(&mut bench), (0, vec![1680, 1820]));
    bench.now = 100 * MILLISECOND;
    bench.poll(snapshot);
    assert_eq!(next(&mut bench), (1, vec![1680, 1500]));
}

#[test]
fn vllm_dp_moves_the_start_of_its_scan_and_obeys_a_named_rank() {
    let mut bench = Bench::new("kind: vllm_dp", 3);
    let mut on_idle_ranks = |spec: RequestSpec| {
        bench.end_all();
        bench.now += 100 * MILLISECOND;
        bench.poll([Reading::default(); 3]);
        bench.route(&spec)
    };
    let ranks = [None, None, Some(1), None, None];
    assert_eq!(
        ranks.map(|rank| on_idle_ranks(RequestSpec { rank, ..prompt(0, 1) })),
        [0, 1, 1, 2, 0]
    );
}

#[test]
fn each_api_server_of_vllm_dp_takes_the_others_to_do_as_it_does() {
    let mut bench = Bench::new("{kind: vllm_dp, api_server_count: 2}", 4);
    assert_eq!([(); 2].map(|()| bench.route(&prompt(0, 1))), [0, 2]);
    assert_eq!(totals(&bench.decide(&prompt(0, 1))), [200, 0, 0, 0]);
    bench.now = 100 * MILLISECOND;
    bench.poll([reading(0, 1, 0.0); 4]);
    assert_eq!(totals(&bench.decide(&prompt(0, 1))), [100, 100, 200, 100], "its own in flight");
}
