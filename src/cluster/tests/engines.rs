//! Engine behaviour that the recordings do not cover.

use super::{Run, Watch, parse, simulation, with_rows};
use crate::base::time::to_ms;
use crate::event::{Event, Fact, Phase};

const TINY: &str = "engine: {block_size: 4, num_gpu_blocks: 4}";

fn reason(run: &Run, request: usize) -> String {
    run.requests[request].outcome.reason().unwrap()
}

#[test]
fn a_request_that_never_fits_is_rejected_and_blocks_nobody() {
    for kind in ["vllm", "trtllm", "sglang"] {
        let yaml = with_rows(&[(0, 100, 1, ""), (0, 4, 1, "")], TINY);
        let run = Run::of(&yaml, &[&format!("engine.kind={kind}")]);
        assert_eq!(run.statuses(), ["rejected", "completed"]);
        assert!(reason(&run, 0).contains("the whole cache holds 16"));
        assert_eq!(run.requests[1].ttft().map(to_ms), Some(1.0));
    }
}

#[test]
fn an_output_that_outgrows_the_cache_is_rejected_by_vllm_and_cut_by_the_others() {
    let yaml = with_rows(&[(0, 4, 13, ""), (0, 4, 14, "")], TINY);
    assert_eq!(Run::of(&yaml, &[]).statuses(), ["completed", "rejected"]);
    assert_eq!(Run::of(&yaml, &["engine.kind=trtllm"]).each(|r| r.output_length), [12, 12]);
    assert_eq!(Run::of(&yaml, &["engine.kind=sglang"]).each(|r| r.output_length), [7, 7]);
}

#[test]
fn max_model_len_cuts_outputs_and_refuses_prompts() {
    let yaml = with_rows(&[(0, 8, 9, ""), (0, 10, 1, "")], "engine: {max_model_len: 10}");
    for kind in ["engine.kind=vllm", "engine.kind=sglang"] {
        let run = Run::of(&yaml, &[kind]);
        assert_eq!(run.requests[0].output_length, 2);
        assert!(reason(&run, 1).contains("max_model_len 10"));
    }
}

#[test]
fn without_chunking_a_prompt_above_the_budget_is_rejected() {
    let engine = "engine: {max_num_batched_tokens: 8, enable_chunked_prefill: false}";
    let run = Run::of(&with_rows(&[(0, 9, 1, ""), (0, 8, 1, "")], engine), &[]);
    assert_eq!(run.statuses(), ["rejected", "completed"]);
    assert!(reason(&run, 0).contains("chunked prefill is off"));
}

#[test]
fn a_request_with_no_output_completes_after_its_prefill() {
    for kind in ["engine.kind=vllm", "engine.kind=sglang"] {
        let run = Run::of(&with_rows(&[(0, 8, 0, "")], ""), &[kind]);
        assert_eq!((run.statuses(), run.report.duration_ms), (vec!["completed"], 1.0));
        assert_eq!((run.requests[0].ttft(), run.report.overall.ttft.count), (None, 0));
    }
}

#[test]
fn trtllm_waits_where_vllm_preempts() {
    let yaml = with_rows(&[(0, 4, 10, ""), (0, 4, 10, "")], TINY);
    assert_eq!(Run::of(&yaml, &[]).report.preemptions, 1);
    let run = Run::of(&yaml, &["engine.kind=trtllm"]);
    assert_eq!((run.report.preemptions, run.ttft_ms()), (0, vec![1.0, 11.0]));
    assert_eq!(run.phase_ms(1, Phase::WaitKv), 10.0);
}

#[test]
fn trtllm_can_hit_a_whole_prompt() {
    let rows = [(0, 8, 1, "hash_ids: [1, 2]"), (5, 8, 1, "hash_ids: [1, 2]")];
    let cached = |kind| Run::of(&with_rows(&rows, TINY), &[kind]).requests[1].cached_tokens;
    assert_eq!((cached("engine.kind=vllm"), cached("engine.kind=trtllm")), (4, 7));
}

#[test]
fn lifo_preempts_the_newest_and_fifo_the_oldest() {
    let yaml = with_rows(&[(0, 4, 10, ""), (0, 4, 10, "")], TINY);
    let lifo = Run::of(&yaml, &[]);
    assert_eq!(lifo.each(|record| record.preemptions), [0, 1]);
    assert_eq!(lifo.requests[1].preempted_by, Some(lifo.requests[0].id));
    assert_eq!(Run::of(&yaml, &["engine.preemption_mode=fifo"]).each(|r| r.preemptions), [1, 0]);
}

#[test]
fn speculation_gives_the_expected_tokens_for_each_pass() {
    let yaml = with_rows(&[(0, 4, 10_000, "")], "engine: {speculative: {draft_tokens: 2}}");
    for kind in ["engine.kind=vllm", "engine.kind=sglang"] {
        let report = Run::of(&yaml, &[kind]).report;
        let accept_length = report.to_json()["mean_accept_length"].as_f64().unwrap();
        assert!((accept_length - (1.0 + 0.85 + 0.85 * 0.3)).abs() < 0.03, "{accept_length}");
        assert_eq!((report.overall.output_tokens, report.itl.min), (10_000, 0.0));
    }
    let certain = Run::of(&yaml, &["engine.speculative.accept_rates=[1, 1]"]);
    assert_eq!(certain.report.duration_ms, 1.0 + 3333.0);
}

#[test]
fn clip_max_new_tokens_bounds_what_sglang_reserves() {
    let engine = "engine: {kind: sglang, num_gpu_blocks: 100}";
    let yaml = with_rows(&[(0, 4, 60, ""), (0, 4, 60, "")], engine);
    assert!(Run::of(&yaml, &[]).ttft_ms()[1] > 1.0);
    assert_eq!(Run::of(&yaml, &["engine.clip_max_new_tokens=10"]).ttft_ms(), [1.0, 1.0]);
}

#[test]
fn ranks_have_their_own_caches_and_share_the_slowest_pass() {
    let rows = [(0, 4000, 2, ""), (0, 4, 2, "hash_ids: [1]"), (900, 5, 1, "hash_ids: [1, 2]")];
    let run = Run::of(&with_rows(&rows, "engine: {dp_size: 2, block_size: 4}\ntiming: {}"), &[]);
    assert_eq!(run.each(|record| record.place.unwrap().rank), [0, 1, 0]);
    assert_eq!(run.requests[0].ttft(), run.requests[1].ttft());
    assert!(run.phase_ms(1, Phase::RankWait) > 50.0);
    assert_eq!((run.requests[2].cached_tokens, run.report.decode_pool.gpus_per_worker), (0, 2));
}

#[test]
fn a_request_goes_only_to_a_group_that_it_fits() {
    let cluster = "engine: {block_size: 4}
cluster:
  groups:
    - {name: small, engine: {num_gpu_blocks: 4}}
    - {name: slow, timing: {kind: constant, pass_ms: 5}}
timing: {kind: constant, pass_ms: 1}";
    let run = Run::of(&with_rows(&[(0, 4, 1, ""), (0, 90, 1, ""), (0, 90, 1, "")], cluster), &[]);
    assert_eq!((run.workers(), run.ttft_ms()), (vec![0, 1, 1], vec![1.0, 5.0, 5.0]));
}

#[test]
fn waits_are_told_apart_by_cause() {
    let rows = [(0, 8, 3, ""), (0, 8, 3, ""), (0, 8, 3, "")];
    let slots = Run::of(&with_rows(&rows, "engine: {max_num_seqs: 1}"), &[]);
    assert_eq!(
        [Phase::BehindSlot, Phase::WaitSlot].map(|phase| slots.phase_ms(2, phase)),
        [3.0; 2]
    );
    let budget = Run::of(&with_rows(&rows, "engine: {max_num_batched_tokens: 8}"), &[]);
    assert_eq!([Phase::BehindBudget, Phase::WaitBudget].map(|p| budget.phase_ms(2, p)), [1.0; 2]);
    assert_eq!(slots.report.bottleneck.unwrap().setting, "engine.max_num_seqs");
}

#[test]
fn a_decode_is_charged_for_the_prefill_that_it_shares_a_pass_with() {
    let yaml = with_rows(&[(0, 1000, 20, ""), (50, 8000, 1, "")], "timing: {kind: polynomial}");
    let run = Run::of(&yaml, &[]);
    assert!((run.ttft_ms()[0] - 32.106).abs() < 0.001);
    assert!((run.phase_ms(0, Phase::DecodeSlowed) - 164.913).abs() < 0.001);
    assert!(run.phase_ms(1, Phase::PassInProgress) > 0.0);
}

#[test]
fn a_change_of_limits_applies_from_the_next_pass() {
    let rest = "engine: {max_num_seqs: 1}\nevents: [{at: 5ms, engine: {max_num_seqs: 2}}]";
    let mut admissions = Vec::new();
    let mut watch = Watch(|at, event: &Event<'_>| {
        if matches!(event, Event::Fact(Fact::Admitted { .. })) {
            admissions.push(to_ms(at));
        }
    });
    let yaml = with_rows(&[(0, 4, 50, ""), (0, 4, 50, "")], rest);
    Run::finish(simulation(&parse(&yaml, &[])), &mut watch);
    assert_eq!(admissions, [0.0, 6.0]);
}

#[test]
fn capacity_can_be_given_in_tokens() {
    let yaml = with_rows(&[(0, 4, 1, "")], "engine: {block_size: 16, kv_cache_tokens: 1000}");
    assert_eq!(Run::of(&yaml, &[]).report.workers[0].kv.total(), 62);
}
