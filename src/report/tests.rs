//! The report's definitions.

use rand::RngExt;

use super::gaps::GapHistogram;
use super::*;
use crate::base::random;
use crate::base::time::{MILLISECOND, Nanos};
use crate::cluster::tests::{Run, parse, simulation, with_rows};

fn all(stats: Stats) -> [f64; 9] {
    let Stats { mean, min, max, median, p75, p90, p95, p99, std, .. } = stats;
    [mean, min, max, std, median, p75, p90, p95, p99]
}

#[test]
fn a_percentile_is_a_sample_with_halves_rounded_up() {
    let stats = Stats::exact(vec![4.0, 1.0, 3.0, 2.0]);
    assert_eq!(all(stats), [2.5, 1.0, 4.0, 1.25_f64.sqrt(), 3.0, 3.0, 4.0, 4.0, 4.0]);
    assert_eq!(Stats::exact(Vec::new()), Stats::default());
}

#[test]
fn the_histogram_is_within_a_thousandth_and_its_sums_are_exact() {
    let mut stream = random::stream(0, "gaps", 0);
    let (mut histogram, mut gaps) = (GapHistogram::default(), vec![0; 50]);
    histogram.record(&[0], 50);
    for _ in 0..5000 {
        let (gap, times) =
            (10_f64.powf(stream.random_range(3.0..11.0)) as Nanos, stream.random_range(1..5));
        histogram.record(&[gap], times);
        gaps.extend(std::iter::repeat_n(gap, times as usize));
    }
    let latency = Stats::exact(gaps.iter().map(|&gap| to_ms(gap)).collect());
    let rate =
        Stats::exact(gaps.iter().filter(|&&gap| gap > 0).map(|&gap| 1e9 / gap as f64).collect());
    for (ours, exact) in [(histogram.latency(), latency), (histogram.rate(), rate)] {
        for (index, (ours, exact)) in all(ours).into_iter().zip(all(exact)).enumerate() {
            let tolerance = if index < 4 { 1e-9 } else { 1e-3 };
            assert!((ours - exact).abs() <= tolerance * exact, "{index}: {ours} for {exact}");
        }
    }
}

#[test]
fn the_keys_follow_their_definitions() {
    let rows = [(0, 8, 3, "hash_ids: [1, 2]"), (7, 12, 3, "hash_ids: [1, 2, 3]"), (7, 99, 1, "")];
    let report =
        Run::of(&with_rows(&rows, "engine: {block_size: 4, max_model_len: 50}"), &[]).report;
    let expected = [
        ("num_requests", 3.0),
        ("completed_requests", 2.0),
        ("rejected_requests", 1.0),
        ("total_input_tokens", 20.0),
        ("total_output_tokens", 6.0),
        ("duration_ms", 10.0),
        ("request_throughput_rps", 200.0),
        ("total_throughput_tok_s", 2600.0),
        ("prefix_cache_reused_ratio", 0.4),
        ("committed_prefill_tokens", 12.0),
        ("p99_ttft_ms", 1.0),
        ("mean_ttst_ms", 1.0),
        ("median_itl_ms", 1.0),
        ("std_itl_ms", 0.0),
        ("mean_e2e_latency_ms", 3.0),
        ("mean_output_token_throughput_per_user", 1000.0),
        ("decode_worker_seconds", 0.01),
    ];
    let json = report.to_json();
    for (key, value) in expected {
        assert_eq!(json[key].as_f64(), Some(value), "{key}");
    }
}

#[test]
fn with_nothing_completed_every_figure_is_a_number() {
    let report = Run::of(&with_rows(&[(0, 99, 1, "")], "engine: {max_model_len: 50}"), &[]).report;
    let nulls = report.to_json().into_iter().filter(|(_, value)| value.is_null());
    assert_eq!(
        nulls.map(|(key, _)| key).collect::<Vec<_>>(),
        ["slo_met", "bottleneck", "bottleneck_setting"]
    );
}

#[test]
fn a_warmup_leaves_out_latencies_but_not_counts() {
    let rest = "warmup: 10ms\nengine: {max_num_batched_tokens: 4}";
    let report = Run::of(&with_rows(&[(0, 20, 8, ""), (19, 4, 1, "")], rest), &[]).report;
    assert_eq!((report.overall.completed, report.overall.ttft.max), (2, 1.0));
    assert_eq!((report.overall.request_throughput, report.itl.count), (100.0, 3));
}

#[test]
fn a_class_is_judged_by_its_own_objective() {
    let rest = "engine: {max_num_seqs: 1}\nslo: {ttft_ms: 2, classes: {batch: {e2e_ms: 9}}}";
    let yaml = with_rows(&[(0, 4, 4, "class: chat"), (0, 4, 4, "class: batch")], rest);
    let report = Run::of(&yaml, &[]).report;
    assert_eq!(report.verdicts.iter().map(|v| v.measured_ms).collect::<Vec<_>>(), [1.0, 8.0]);
    assert_eq!(
        (report.meets_objective(), report.overall.goodput.unwrap().requests),
        (Some(true), 2)
    );
    assert_eq!((report.classes[1].0.as_str(), report.classes[1].1.ttft.mean), ("batch", 5.0));
    let strict = Run::of(&yaml, &["slo.classes.batch.e2e_ms=7"]).report;
    assert_eq!(
        (strict.meets_objective(), strict.overall.goodput.unwrap().requests),
        (Some(false), 1)
    );
}

#[test]
fn a_stall_that_the_mean_gap_hides_misses_a_bound_on_the_longest() {
    // SGLang decodes nobody during the 20 passes of the second prompt.
    let rest = "engine: {kind: sglang, chunked_prefill_size: 4}\nslo: {tpot_ms: 2}";
    let yaml = with_rows(&[(0, 4, 100, ""), (10, 80, 2, "")], rest);
    let run = Run::of(&yaml, &[]);
    assert_eq!(run.each(|record| to_ms(record.max_gap)), [21.0, 1.0]);
    assert_eq!(run.report.to_json()["max_max_gap_ms"], 21.0);
    let meets = |bound| Run::of(&yaml, &[bound]).report.meets_objective().unwrap();
    let bounds = ["slo.max_gap_ms=21", "slo.max_gap_ms=20", "slo.tpot_ms=1.3", "slo.tpot_ms=1.1"];
    assert_eq!(bounds.map(meets), [true, false, true, false]);
}

#[test]
fn dropping_requests_does_not_meet_an_objective() {
    let yaml = with_rows(&[(0, 4, 1, ""); 3], "slo: {ttft_ms: 5}\nfaults: {max_queue: 2}");
    assert_eq!(Run::of(&yaml, &[]).report.meets_objective(), Some(false));
    assert_eq!(Run::of(&yaml, &["slo.percentile=50"]).report.meets_objective(), Some(true));
}

#[test]
fn a_recorder_goes_back_and_forward_by_marks() {
    let mut run = simulation(&parse(&with_rows(&[(0, 4, 2, ""), (5, 4, 9, "")], ""), &[]));
    let mut recorder = Recorder::new(&run);
    run.run_until(8 * MILLISECOND, &mut recorder).unwrap();
    let (earlier, mark, then) = (run.clone(), recorder.mark(), Report::new(&run, &recorder));
    run.run(&mut recorder).unwrap();
    let (end, whole) = (recorder.mark(), Report::new(&run, &recorder));
    recorder.restore(&mark);
    assert_eq!((Report::new(&earlier, &recorder), recorder.records().len()), (then, 1));
    recorder.restore(&end);
    assert_eq!(Report::new(&run, &recorder), whole);
    recorder.forget_oldest(1);
    let forgetful = Report::new(&run, &recorder).overall;
    assert_eq!((forgetful.completed, forgetful.e2e.count, forgetful.e2e.min), (2, 1, 9.0));
}

#[test]
fn an_explanation_names_who_preempted_and_what_was_recomputed() {
    let engine = "engine: {block_size: 4, num_gpu_blocks: 4}";
    let run = Run::of(&with_rows(&[(0, 4, 10, ""), (0, 4, 10, "")], engine), &[]);
    let reasons = explain(&run.requests[1], &|id| id.label(None));
    let reason = |phase| &reasons.iter().find(|part| part.phase == phase).unwrap().reason;
    assert_eq!(
        reason(Phase::Preempted),
        "preempted to free KV blocks for r0, and waited to return"
    );
    assert_eq!(reason(Phase::Recompute), "recomputed 8 tokens of lost KV");
    assert_eq!(run.report.bottleneck.unwrap().setting, "engine.num_gpu_blocks");
}
