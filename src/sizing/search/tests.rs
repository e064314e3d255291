use super::axis::least;
use super::load::{highest_concurrency, highest_speedup};
use super::*;
use crate::report::Metric;

fn reading(is_met: bool) -> Reading {
    Reading { is_met, excess: if is_met { 0.5 } else { 2.0 }, ..Reading::default() }
}

/// Passes, or misses this bound widely.
fn missing(metric: Option<Metric>) -> Reading {
    Reading { wide_misses: Vec::from_iter(metric), ..reading(metric.is_none()) }
}

fn search(yaml: &str, seeds: u32) -> Search {
    let base = Settings::parse(yaml, &[]).unwrap();
    Search::new(&base, &base.load(&mut |_| ()).unwrap().workload, seeds, Arc::default())
}

fn workers(count: u32) -> Vec<String> {
    vec![format!("cluster.workers={count}")]
}

const BUSY: &str = "
workload: {synthetic: {requests: 120, rate: 60, input_tokens: 3000, output_tokens: 8}}
slo: {ttft_ms: 300, percentile: 90}";

#[test]
fn every_threshold_is_found_from_any_start() {
    for (edge, first) in (2..70).flat_map(|edge| [(edge, 1), (edge, 20), (edge, 69)]) {
        let read = |size, _| missing((size < edge).then_some(Metric::Ttft));
        assert_eq!(least(Sizes { least: 1, first, most: 69 }, &read), Edge::at(edge, [edge - 1]));
        assert_eq!(highest_concurrency(70, &|clients| clients <= edge), Edge::at(edge, [edge + 1]));
    }
}

#[test]
fn more_is_not_taken_to_be_better() {
    let best = |read: &(dyn Fn(u32) -> Reading + Sync)| {
        least(Sizes::upwards(1, 64), &|size, _| read(size)).best
    };
    // Just below a miss; among narrow misses; and between wide misses of two bounds.
    let below = |size| missing((!matches!(size, 7 | 9..)).then_some(Metric::Ttft));
    assert_eq!(best(&below), Some(7));
    let among = |size| if size < 30 { missing(Some(Metric::Ttft)) } else { reading(size == 53) };
    assert_eq!(best(&among), Some(53));
    let between = |size| match size {
        ..11 => missing(Some(Metric::Itl)),
        11 => missing(None),
        _ => missing(Some(Metric::Ttft)),
    };
    assert_eq!(best(&between), Some(11));
}

#[test]
fn a_size_that_passes_on_its_first_seed_alone_is_passed_over() {
    let read = |size, depth| reading(size >= if depth == Depth::Screen { 5 } else { 9 });
    assert_eq!(least(Sizes::upwards(1, 64), &read), Edge::at(9, [8]));
}

#[test]
fn the_split_is_the_cheapest_of_all() {
    for (need, prefill_cost) in [(10, 1.0), (37, 1.0), (37, 4.0), (90, 0.5)] {
        let passes = |(p, d): (u32, u32)| p >= 2 && p * d >= need;
        let cost = |(p, d): (u32, u32)| f64::from(p) * prefill_cost + f64::from(d);
        let split = Split { costs: (prefill_cost, 1.0), sizes: Sizes::upwards(1, 64) };
        let found = split.cheapest(&|pools, _| missing((!passes(pools)).then_some(Metric::Ttft)));
        let all = (1..64).flat_map(|p| (1..64).map(move |d| (p, d)));
        let least = all.filter(|&pools| passes(pools)).map(cost).reduce(f64::min);
        assert_eq!((found.best.map(cost), found.failing.len()), (least, 2));
    }
}

#[test]
fn a_speedup_is_found_to_a_percent() {
    for edge in [1.0, 1.004, 7.77, 900.0] {
        let found = highest_speedup(1.0, &|speedup| reading(speedup <= edge));
        let (passing, failing) = (found.best.unwrap(), found.failing[0]);
        assert!(passing <= edge && edge < failing && failing <= passing * 1.0101);
    }
}

#[test]
fn a_run_that_stops_early_has_the_verdict_of_the_whole() {
    let mut stopped = [0, 0];
    for slo in [
        "{ttft_ms: 300, percentile: 50}",
        "{itl_ms: 40, e2e_ms: 900, percentile: 90}",
        "{ttft_ms: 200, percentile: 30}\nwarmup: 500ms",
        "{ttft_ms: 200, percentile: 60}\nfaults: {timeout: 400ms}",
        "{ttft_ms: 400, percentile: 50}
events: [{at: 3s, burst: {requests: 200, input_tokens: 3000, output_tokens: 2}}]",
    ] {
        let search = search(&BUSY.replace("{ttft_ms: 300, percentile: 90}", slo), 1);
        for set in [2, 5, 6, 9].map(workers) {
            let [early, whole] = [Depth::Screen, Depth::Sample].map(|it| search.judge(&set, it));
            let (early, whole) = (early.unwrap(), whole.unwrap());
            assert_eq!(early.is_met(), whole.is_met(), "{slo}, {set:?}");
            assert!(whole.first().is_whole());
            stopped[usize::from(early.is_met())] += usize::from(!early.first().is_whole());
        }
    }
    assert!(stopped[0] >= 4 && stopped[1] >= 2, "{stopped:?}");
}

#[test]
fn the_answer_holds_on_every_seed_whatever_the_threads() {
    let with_threads = |threads| {
        let (search, pool) = (search(BUSY, 3), rayon::ThreadPoolBuilder::new());
        let pool = pool.num_threads(threads).build().unwrap();
        let edge = pool.install(|| search.least(Sizes::upwards(1, 32), workers));
        (edge, search.effort().runs(), search.plain_runs())
    };
    let found = with_threads(1);
    assert_eq!(found, with_threads(5));
    let search = search(BUSY, 3);
    let holds = |&size: &u32| search.judge(&workers(size), Depth::Measure).unwrap().is_met();
    assert_eq!(found.0.best, (1..32).find(holds));
}

#[test]
fn a_stated_cache_grows_with_the_room_for_it() {
    let search = search(&format!("{BUSY}\nengine: {{kv_cache_tokens: 100000}}"), 1);
    let set = |setting: &str| search.candidate(&[setting.into()]).unwrap().set;
    assert_eq!(set("timing.kv_cache_dtype=fp8")[1], "engine.kv_cache_tokens=200000");
    assert_eq!(set("cluster.workers=3").len(), 1);
}

#[test]
fn a_cancelled_search_runs_nothing() {
    let search = search(BUSY, 3);
    search.effort().cancel();
    assert_eq!(
        (search.least(Sizes::upwards(1, 64), workers).best, search.effort().runs()),
        (None, 0)
    );
}

#[test]
fn a_hopeless_start_ends_a_run_only_under_steady_traffic() {
    let progress = |arrivals: &str| {
        let yaml = format!(
            "workload: {{synthetic: {{requests: 1000, rate: 5, arrivals: {arrivals}, \
             input_tokens: 3000, output_tokens: 8}}}}\nslo: {{ttft_ms: 1, percentile: 50}}"
        );
        let judgement = search(&yaml, 1).judge(&[], Depth::Screen).unwrap();
        assert!(!judgement.is_met());
        judgement.first().progress
    };
    assert!(progress("poisson") < 0.15);
    assert!(progress("gamma, smoothness: 0.5") >= 0.5);
}

#[test]
fn optimism_ends_at_the_size_that_every_seed_would_have_given() {
    let mut flattered = 0;
    for bound in (200..400).step_by(10) {
        let yaml = BUSY.replace("ttft_ms: 300", &format!("ttft_ms: {bound}"));
        let least = |search: &Search| search.least(Sizes::upwards(1, 32), workers).best;
        let (strict, hopeful) = (least(&search(&yaml, 6)), search(&yaml, 6));
        let finalist = |best: &Option<u32>| Vec::from_iter(best.map(workers));
        assert_eq!(hopeful.optimistically(|| least(&hopeful), finalist), strict, "{bound}");
        flattered += usize::from(least(&search(&yaml, 1)) != strict);
    }
    assert!(flattered > 0);
}
