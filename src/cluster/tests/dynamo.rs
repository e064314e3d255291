//! The KV router's other ways of knowing the caches, and its conditional disaggregation.

use super::routing::{decisions, last_candidates};
use super::{Run, with_rows};
use crate::router::Reason;

const PREFIX: &str = "hash_ids: [1, 2, 3, 4]";
const ONE: &str = "engine: {block_size: 4}\nrouter: {kind: kv}";

#[test]
fn with_no_credit_no_cache_is_consulted_and_the_whole_prompt_is_booked() {
    let longer = "hash_ids: [1, 2, 3, 4, 5]";
    let yaml = with_rows(&[(0, 16, 1, PREFIX), (5, 20, 1, longer), (5, 4, 1, "")], ONE);
    let booked = |credit: &str| last_candidates(&yaml, &[credit])[0].prefill_tokens;
    assert_eq!(
        ["router.overlap_score_credit=1", "router.overlap_score_credit=0"].map(booked),
        [4, 20]
    );

    // The second request pushes the prefix off the GPU, and the host keeps it.
    let yaml = with_rows(&[(0, 16, 1, PREFIX), (50, 20, 1, ""), (100, 16, 1, PREFIX)], ONE);
    let tiers = "kv_tiers={bytes_per_token: 1, host: {blocks: 99}}";
    let weigh =
        |credit: &str| last_candidates(&yaml, &[tiers, "engine.num_gpu_blocks=6", credit])[0];
    let (seeing, blind) = (weigh("seed=0"), weigh("router.overlap_score_credit=0"));
    assert!(seeing.host_blocks > 0 && seeing.cost < 4.0 + 4.0);
    assert_eq!(blind.cost, 4.0 + 4.0);
}

#[test]
fn a_queued_request_keeps_its_overlap_for_ten_seconds() {
    // It queues behind the one request that will cache its prefix.
    let overlap_after = |pass_ms: u32| {
        let yaml = with_rows(&[(0, 16, 1, PREFIX); 2], ONE);
        let pass = format!("timing.pass_ms={pass_ms}");
        last_candidates(&yaml, &["router.queue_threshold=0", &pass])[0].overlap_blocks
    };
    assert_eq!([9_999, 10_000].map(overlap_after), [0, 4]);
}

fn overlap(rows: &[(u32, u32, u32, &str)], settings: &[&str]) -> u32 {
    last_candidates(&with_rows(rows, ONE), settings)[0].overlap_blocks
}

#[test]
fn without_events_a_placement_counts_as_cached_until_it_expires() {
    let blind = "router.use_kv_events=false";
    let at = |ms, settings: &[&str]| overlap(&[(0, 16, 1, PREFIX), (ms, 16, 1, PREFIX)], settings);
    assert_eq!([0, 119_999, 120_000].map(|ms| at(ms, &[blind])), [4, 4, 0]);
    assert_eq!([1999, 2000].map(|ms| at(ms, &[blind, "router.router_ttl_secs=2"])), [4, 0]);

    let renewed =
        [(0, 16, 1, PREFIX), (100_000, 8, 1, "hash_ids: [1, 2]"), (150_000, 16, 1, PREFIX)];
    assert_eq!(overlap(&renewed, &[blind]), 2);
    let evicted = [(0, 16, 1, PREFIX), (5, 4, 11, ""), (90, 16, 1, PREFIX)];
    assert_eq!(overlap(&evicted, &[blind, "engine.num_gpu_blocks=6"]), 4);
}

#[test]
fn predicted_placements_bridge_the_time_until_events_arrive() {
    let settings = ["router.kv_event_delay=5s", "router.router_predicted_ttl_secs=2"];
    let at = |ms| overlap(&[(0, 16, 1, PREFIX), (ms, 16, 1, PREFIX)], &settings);
    assert_eq!([1000, 3000, 6000].map(at), [4, 0, 4]);
}

const POOLS: &str = "cluster: {prefill: {workers: 1}, decode: {workers: 3}}
engine: {block_size: 4}
router: {kind: kv, conditional_disagg: true}";

#[test]
fn a_decode_worker_that_has_most_of_a_prompt_computes_the_rest() {
    let is_local = |length: u32, setting: &str| {
        let ids = format!("hash_ids: {:?}", (1..=length.div_ceil(4)).collect::<Vec<_>>());
        let run = Run::of(
            &with_rows(&[(0, 12, 2, "hash_ids: [1, 2, 3]"), (50, length, 2, &ids)], POOLS),
            &[setting],
        );
        assert!(run.requests[0].prefill_place.is_some() && run.statuses() == ["completed"; 2]);
        let second = &run.requests[1];
        assert_eq!(run.report.tally.transfers, 1 + u64::from(second.prefill_place.is_some()));
        second.prefill_place.is_none() && second.place == run.requests[0].place
    };
    for engine in ["engine.kind=vllm", "engine.kind=sglang"] {
        assert_eq!([39, 40].map(|length| is_local(length, engine)), [true, false], "{engine}");
    }
    assert!(!is_local(20, "router.conditional_disagg=false"));
    assert!(is_local(40, "router.conditional_disagg_eff_isl_ratio_threshold=0.8"));
    let few = "router.conditional_disagg_eff_isl_threshold=8";
    assert_eq!([19, 20].map(|length| is_local(length, few)), [true, false]);
}

#[test]
fn a_conditional_decode_cost_takes_the_credit_off_the_active_blocks() {
    let yaml = with_rows(&[(0, 16, 2, PREFIX), (50, 24, 2, "hash_ids: [1, 2, 3, 4, 5, 6]")], POOLS);
    let costs = |setting: &str| {
        let last = decisions(&yaml, &[setting]).pop().unwrap();
        assert_eq!(last.reason, Reason::LocalPrefill);
        (last.chosen.cost, last.candidates.iter().map(|it| it.cost).fold(0.0, f64::max))
    };
    assert_eq!(costs("seed=0"), (6.0 - 4.0, 6.0));
    assert_eq!(costs("router.overlap_score_credit=2"), (0.0, 6.0));
}
