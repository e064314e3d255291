//! Open and closed loops, dependencies, and queueing theory.

use super::{Run, with_rows};
use crate::base::time::to_ms;
use crate::event::Phase;

fn arrivals(run: &Run) -> Vec<f64> {
    run.each(|record| to_ms(record.arrival))
}

const STEADY: [(u32, u32, u32, &str); 4] =
    [(0, 4, 5, ""), (20, 4, 3, ""), (40, 4, 5, ""), (60, 4, 5, "")];

#[test]
fn speedup_divides_arrival_times_and_can_change() {
    let yaml = with_rows(&STEADY, "");
    assert_eq!(arrivals(&Run::of(&yaml, &["workload.speedup=4"])), [0.0, 5.0, 10.0, 15.0]);
    let changed = Run::of(&yaml, &["events=[{at: 30ms, speedup: 2}]"]);
    assert_eq!(arrivals(&changed), [0.0, 20.0, 35.0, 45.0]);
}

#[test]
fn a_closed_loop_keeps_its_number_in_flight() {
    let yaml = with_rows(&STEADY, "");
    let run = Run::of(&yaml, &["workload.concurrency=2"]);
    assert_eq!((arrivals(&run), run.report.tally.max_in_flight), (vec![0.0, 0.0, 3.0, 5.0], 2));
    let raised = Run::of(&yaml, &["workload.concurrency=1", "events=[{at: 2ms, concurrency: 4}]"]);
    assert_eq!(arrivals(&raised), [0.0, 2.0, 2.0, 2.0]);
}

#[test]
fn a_conversation_holds_its_slot_through_think_time() {
    let rows = [(0, 4, 2, "session_id: a"), (0, 8, 2, "session_id: a, delay: 10"), (1, 4, 1, "")];
    let yaml = with_rows(&rows, "");
    assert_eq!(arrivals(&Run::of(&yaml, &[])), [0.0, 12.0, 1.0]);
    assert_eq!(arrivals(&Run::of(&yaml, &["workload.speedup=2"])), [0.0, 7.0, 0.5]);
    assert_eq!(arrivals(&Run::of(&yaml, &["workload.concurrency=1"])), [0.0, 12.0, 14.0]);
}

#[test]
fn a_request_waits_for_the_last_of_its_dependencies_even_a_rejected_one() {
    let rows = [
        (0, 4, 9, "request_id: a"),
        (0, 99, 1, "request_id: b"),
        (0, 4, 1, "request_id: c, wait_for: [a, b], tool_wait_ms: 5"),
    ];
    let run = Run::of(&with_rows(&rows, "engine: {max_model_len: 50}"), &[]);
    assert_eq!((run.statuses()[1], arrivals(&run)), ("rejected", vec![0.0, 0.0, 14.0]));
}

#[test]
fn a_later_turn_reuses_earlier_prompts_and_outputs() {
    let yaml = "engine: {block_size: 4}
workload:
  synthetic: {conversations: 1, turns: 2, input_tokens: 8, output_tokens: 9, followup_tokens: 4}";
    for kind in ["engine.kind=vllm", "engine.kind=sglang"] {
        assert_eq!(
            Run::of(yaml, &[kind]).each(|r| (r.input_length, r.cached_tokens)),
            [(8, 0), (21, 16)]
        );
    }
}

#[test]
fn a_burst_adds_requests_even_after_the_rest_have_ended() {
    let rest =
        "events: [{at: 1s, burst: {requests: 3, input_tokens: 7, output_tokens: 2, over: 30ms}}]";
    let run = Run::of(&with_rows(&STEADY[..1], rest), &[]);
    assert_eq!(arrivals(&run), [0.0, 1000.0, 1010.0, 1020.0]);
    assert_eq!((run.report.overall.input_tokens, run.report.overall.output_tokens), (25, 11));
}

#[test]
fn a_run_that_would_overflow_the_clock_is_an_error() {
    let yaml = with_rows(&[(0, 4, 100_000, "")], "timing: {kind: constant, pass_ms: 86400000}");
    let error = super::simulation(&super::parse(&yaml, &[])).run(&mut ()).unwrap_err();
    assert!(error.to_string().contains("146 years"));
}

#[test]
fn request_overhead_comes_before_the_router() {
    let yaml = with_rows(&STEADY[..1], "cluster: {groups: [{timing: {pass_ms: 1}}]}");
    let run = Run::of(&(yaml + "\ntiming: {kind: constant}"), &["timing.request_overhead_ms=4"]);
    assert_eq!((run.ttft_ms(), run.phase_ms(0, Phase::Frontend)), (vec![5.0], 4.0));
}

/// The mean wait of an M/D/1 queue is load × service / (2 × (1 − load)).
#[test]
fn one_server_with_constant_service_gives_the_md1_wait() {
    let yaml = "engine: {max_num_seqs: 1}
timing: {kind: constant, pass_ms: 10}
workload: {synthetic: {requests: 200000, rate: 50, input_tokens: 4, output_tokens: 1}}";
    let wait = Run::of(yaml, &[]).report.overall.ttft.mean - 10.0;
    let expected = 0.5 * 10.0 / (2.0 * (1.0 - 0.5));
    assert!((wait / expected - 1.0).abs() < 0.02, "{wait} ms");
}
