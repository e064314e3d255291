//! Passes in flight, hybrid caches and static batching, where no recording covers them.

use super::{Run, parse, simulation, with_rows};
use crate::base::time::{MILLISECOND, to_ms};
use crate::cluster::{Setup, Step};
use crate::event::Phase;

const WINDOW: &str = "engine.kv_cache_groups=[{kind: full}, {kind: sliding_window, window: 8}]";

/// The blocks that worker 0 holds after `ms`, with the requests running there.
fn held_at(yaml: &str, settings: &[&str], ms: u64) -> (u64, u32) {
    let mut run = simulation(&parse(yaml, settings));
    run.run_until(ms * MILLISECOND + 1, &mut ()).unwrap();
    let worker = run.worker(0).unwrap();
    (worker.kv.active, worker.running)
}

#[test]
fn an_arrival_waits_for_the_pass_ahead_under_every_engine() {
    let timing = "timing: {kind: constant, pass_ms: 10}";
    let yaml = with_rows(&[(0, 4, 9, ""), (14, 4, 1, "")], timing);
    for kind in ["engine.kind=vllm", "engine.kind=trtllm", "engine.kind=sglang"] {
        let (plain, ahead) = (Run::of(&yaml, &[kind]), Run::of(&yaml, &[kind, "version=2"]));
        assert_eq!((plain.ttft_ms(), ahead.ttft_ms()), (vec![10.0, 16.0], vec![10.0, 26.0]));
        let phases = [Phase::PassInProgress, Phase::PassAhead, Phase::Prefill];
        assert_eq!(phases.map(|phase| ahead.phase_ms(1, phase)), [6.0, 10.0, 10.0], "{kind}");
        assert_eq!(plain.phase_ms(1, Phase::PassAhead), 0.0);
    }
}

#[test]
fn two_passes_formed_at_one_instant_are_two_steps() {
    let mut run = simulation(&parse(&with_rows(&[(0, 4, 3, "")], "version: 2"), &[]));
    let mut formed = Vec::new();
    while let Some(step) = run.step(&mut ()).unwrap() {
        if step == (Step::PassFormed { worker: 0 }) {
            formed.push((to_ms(run.now()), run.ranks(0, None)[0].in_flight.len()));
        }
    }
    assert_eq!(formed, [(0.0, 1), (0.0, 2), (1.0, 2)]);
}

#[test]
fn a_pipeline_splits_a_pass_over_its_stages_and_counts_their_gpus() {
    let yaml = with_rows(&[(0, 1000, 5, "")], "timing: {kind: polynomial}");
    for kind in ["vllm", "trtllm", "sglang", "static"] {
        let kind = &format!("engine.kind={kind}");
        let (one, four) =
            (Run::of(&yaml, &[kind]), Run::of(&yaml, &[kind, "engine.pipeline_parallel=4"]));
        assert!((one.report.duration_ms - four.report.duration_ms).abs() < 1e-3, "{kind}");
        let gpu_hours = |run: &Run| run.report.to_json()["gpu_hours"].as_f64().unwrap();
        assert!((gpu_hours(&four) / gpu_hours(&one) - 4.0).abs() < 1e-3);
    }
}

#[test]
fn a_slow_pipeline_is_blamed_for_all_its_stages() {
    let events = "events: [{at: 0s, slow_worker: {worker: 0, factor: 3}}]";
    let yaml = with_rows(&[(0, 1, 0, ""), (50, 4, 5, "")], events);
    let run = Run::of(&yaml, &["engine.pipeline_parallel=4"]);
    let phases = [Phase::Prefill, Phase::Decode, Phase::SlowWorker];
    assert_eq!(phases.map(|phase| run.phase_ms(1, phase)), [4.0, 16.0, 40.0]);
}

#[test]
fn states_in_flight_in_a_tight_pipeline_do_not_preempt_for_ever() {
    let engine = "version: 2
engine: {block_size: 16, max_num_batched_tokens: 32, pipeline_parallel: 4, num_gpu_blocks: 36}";
    let groups =
        "engine.kv_cache_groups=[{kind: full}, {kind: mamba}, {kind: mamba}, {kind: mamba}]";
    let yaml = with_rows(&[(0, 379, 2, ""), (0, 376, 2, "")], engine);
    let mut run = simulation(&parse(&yaml, &[groups]));
    run.run_until(1000 * MILLISECOND, &mut ()).unwrap();
    assert_eq!(run.tally().completed, 2);
    let careful = Run::of(&yaml, &[groups, "engine.kind=trtllm", "engine.num_gpu_blocks=45"]);
    assert_eq!((careful.statuses(), careful.report.preemptions), (vec!["completed"; 2], 0));
}

#[test]
fn a_static_batch_holds_the_next_until_all_of_it_has_ended() {
    let rows = [(0, 4, 2, ""), (0, 4, 9, ""), (0, 4, 1, ""), (1, 4, 1, "")];
    let yaml = with_rows(&rows, "engine: {kind: static, block_size: 4, max_num_seqs: 2}");
    for version in ["version=1", "version=2"] {
        let run = Run::of(&yaml, &[version]);
        assert_eq!(run.ttft_ms(), [1.0, 1.0, 10.0, 9.0]);
        assert_eq!(run.phase_ms(2, Phase::WaitSlot), 9.0);
        assert_eq!(run.report.to_json()["bottleneck_setting"], "engine.kind");
    }
    assert_eq!(Run::of(&yaml, &["engine.kind=vllm"]).ttft_ms(), [1.0, 1.0, 3.0, 3.0]);
}

#[test]
fn a_static_batch_reserves_for_the_longest_output_that_it_may_have() {
    let engine = "engine: {kind: static, block_size: 4, num_gpu_blocks: 12, max_model_len: 32}";
    let held = |more| held_at(&with_rows(&[(0, 4, 3, more), (0, 4, 3, more)], engine), &[], 0);
    assert_eq!(
        [held(""), held("max_tokens: 16"), held("stop_token: true")],
        [(4, 2), (10, 2), (8, 1)]
    );
}

#[test]
fn a_window_holds_less_than_full_attention_under_every_engine() {
    let yaml = with_rows(&[(0, 40, 41, "")], "engine: {block_size: 4}");
    for kind in ["vllm", "trtllm", "sglang"] {
        let kind = &format!("engine.kind={kind}");
        assert_eq!(held_at(&yaml, &[kind], 38), (20, 1));
        assert_eq!(held_at(&yaml, &[kind, WINDOW], 38), (23, 1), "{kind}");
    }
}

#[test]
fn a_handoff_brings_only_the_window_and_a_request_too_large_for_the_groups_is_rejected() {
    let cluster = "cluster: {prefill: {}, decode: {}}\nengine: {block_size: 4}";
    let mut run = simulation(&parse(&with_rows(&[(0, 40, 9, "")], cluster), &[WINDOW]));
    run.run_until(MILLISECOND + 1, &mut ()).unwrap();
    let held: Vec<_> = run.ranks(1, None)[0].groups.iter().map(|group| group.held).collect();
    assert_eq!(held, [10, 2]);

    let yaml = with_rows(&[(0, 40, 1, "")], "engine: {block_size: 4, num_gpu_blocks: 16}");
    let rejected = Run::of(&yaml, &[WINDOW]).requests[0].outcome.reason().unwrap();
    assert!(rejected.contains("need 22 blocks between them, and there are 16"), "{rejected}");
    assert_eq!(
        Run::of(&yaml, &[WINDOW, "engine.max_num_batched_tokens=4"]).statuses(),
        ["completed"]
    );
}

#[test]
fn with_a_drafter_a_block_is_hit_only_if_the_next_token_is_the_same_too() {
    let rows = [(0, 17, 2, "hash_ids: [1, 2, 3, 4, 5]"), (100, 17, 2, "hash_ids: [1, 2, 3, 4, 6]")];
    let yaml = with_rows(&rows, "engine: {block_size: 4}");
    let cached = |setting| Run::of(&yaml, &[setting]).requests[1].cached_tokens;
    let spellings = ["engine.speculative.draft_tokens=1", "engine.num_speculative_tokens=1"];
    assert_eq!((cached("seed=0"), spellings.map(cached)), (16, [12, 12]));
}

#[test]
fn the_router_follows_a_prefix_past_a_fork_under_speculation() {
    let rows = [
        (0, 9, 1, "hash_ids: [1, 2, 3], worker: 0"),
        (0, 21, 1, "hash_ids: [1, 7, 8, 9, 10, 11], worker: 1"),
        (50, 21, 1, "hash_ids: [1, 7, 8, 9, 10, 11]"),
    ];
    let rest = "cluster: {workers: 2}\nrouter: {kind: kv}\nengine: {block_size: 4, num_speculative_tokens: 2}";
    for seed in 0..8 {
        let run = Run::of(&with_rows(&rows, rest), &[&format!("seed={seed}")]);
        assert_eq!((run.workers()[2], run.requests[2].cached_tokens), (1, 20));
    }
}

#[test]
fn handoffs_share_the_links_of_both_workers_in_version_2() {
    let link = "kv_transfer: {gigabytes_per_second: 1, bytes_per_token: 1000000}";
    let transfers = |prefill, decode, setting| {
        let cluster = format!(
            "cluster: {{prefill: {{workers: {prefill}}}, decode: {{workers: {decode}}}, {link}}}"
        );
        let run = Run::of(&with_rows(&[(0, 10, 2, ""), (0, 4, 2, "")], &cluster), &[setting]);
        [0, 1].map(|request| run.phase_ms(request, Phase::Transfer))
    };
    let (alone, shared) = ([10.0, 4.0], [14.0, 8.0]);
    assert_eq!(transfers(1, 1, "version=1"), alone);
    assert_eq!(transfers(1, 1, "cluster.kv_transfer.shared=true"), shared);
    let version_2 = [(1, 1), (2, 1), (1, 2), (2, 2)].map(|(p, d)| transfers(p, d, "version=2"));
    assert_eq!(version_2, [shared, shared, shared, alone]);
}

#[test]
fn version_2_has_the_real_engines_limits_for_the_gpu() {
    let engine = |settings: &[&str]| {
        let scenario = parse("version: 2\ntiming: {kind: roofline}", settings);
        Setup::new(&scenario).unwrap().groups[0].engine.clone()
    };
    let vllm = |settings: &[&str]| {
        let engine = engine(settings);
        (engine.max_num_batched_tokens.unwrap(), engine.max_num_seqs.unwrap())
    };
    assert_eq!(vllm(&["version=1", "timing.gpu=b200"]), (8192, 256));
    assert_eq!(vllm(&["timing={kind: constant, pass_ms: 1}"]), (8192, 1024));
    assert_eq!(vllm(&["timing.gpu=b200"]), (16_384, 1024));
    assert_eq!(vllm(&["timing.gpu=a100-sxm"]), (2048, 256));
    assert_eq!(vllm(&["timing.gpu=b200", "engine.kind=trtllm"]), (8192, 256));
    assert_eq!(vllm(&["engine={max_model_len: 30000, enable_chunked_prefill: false}"]).0, 30_000);
    assert_eq!(vllm(&["engine={num_gpu_blocks: 1000, enable_chunked_prefill: false}"]).0, 64_000);
    assert_eq!(vllm(&["engine={max_model_len: 100, max_num_seqs: 4}"]), (400, 4));
    assert_eq!(vllm(&["engine.max_num_batched_tokens=64"]), (64, 64));

    let sglang = |gpu, more| engine(&["engine.kind=sglang", gpu, more]);
    let small = sglang("timing.gpu=l40s", "engine.kv_cache_tokens=1000");
    assert_eq!((small.chunked_prefill_size, small.max_num_seqs), (Some(4096), Some(500)));
    let piped = sglang("timing.gpu=b200", "engine.pipeline_parallel=2");
    assert_eq!((piped.chunked_prefill_size, piped.async_scheduling), (Some(16_384), Some(false)));
}

#[test]
fn only_combinations_that_no_recording_backs_are_called_approximated() {
    let said = |settings: &[&str]| {
        Setup::new(&parse("version: 2", settings)).unwrap().approximations().join("\n")
    };
    let (piped, drafts) = ("engine.pipeline_parallel=2", "engine.num_speculative_tokens=2");
    for recorded in [WINDOW, piped, drafts, "engine.kind=sglang"] {
        assert_eq!(said(&[recorded]), "");
    }
    for (settings, words) in [
        (&[WINDOW, piped][..], "a pipeline with a hybrid cache is approximated"),
        (&["engine.kind=trtllm"], "async scheduling under TensorRT-LLM is approximated"),
        (&["engine.kind=sglang", WINDOW], "a hybrid cache under SGLang is approximated"),
        (&["engine.dp_size=2"], "async scheduling with data-parallel ranks is approximated"),
    ] {
        assert!(said(settings).contains(words), "{}", said(settings));
    }
}
