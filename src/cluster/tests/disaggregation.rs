//! Prefill and decode pools.

use super::{Run, Watch, parse, simulation, with_rows};
use crate::event::{Event, Phase, Role};
use crate::input::Settings;

/// A token takes 1 ms to move.
const POOLS: &str = "engine: {block_size: 4}
cluster:
  prefill: {workers: 1}
  decode: {workers: 1}
  kv_transfer: {bytes_per_token: 1000000, gigabytes_per_second: 1}";

#[test]
fn ttft_is_prefill_then_transfer_then_one_decode() {
    for kind in ["engine.kind=vllm", "engine.kind=sglang", "engine.kind=trtllm"] {
        let run = Run::of(&with_rows(&[(0, 8, 3, "")], POOLS), &[kind]);
        let phases = [Phase::Prefill, Phase::Transfer, Phase::Decode].map(|p| run.phase_ms(0, p));
        assert_eq!((run.ttft_ms(), phases), (vec![10.0], [1.0, 8.0, 3.0]));
        assert_eq!((run.requests[0].prefill_place.unwrap().worker, run.workers()), (0, vec![1]));
        assert_eq!(run.report.tally.transfer_bytes, 8_000_000);
    }
}

#[test]
fn a_handoff_carries_the_last_window_and_the_states_too() {
    let bytes = |model: &str, prompt| {
        let rest = format!(
            "version: 2\ntiming: {{model: {model}, tensor_parallel: 2}}\n\
             cluster: {{prefill: {{}}, decode: {{}}}}"
        );
        Run::of(&with_rows(&[(0, prompt, 3, "")], &rest), &[]).report.tally.transfer_bytes
    };
    // 18 full layers and 18 with a window of 128, at 2,048 bytes for a token in each.
    assert_eq!(bytes("gpt-oss-120b", 100), 18 * 2048 * (100 + 100));
    assert_eq!(bytes("gpt-oss-120b", 1000), 18 * 2048 * (1000 + 128));
    let states = 2 * bytes("qwen3.5-27b", 1000) - bytes("qwen3.5-27b", 2000);
    assert!((50_000_000..200_000_000).contains(&states), "{states}");
}

#[test]
fn vllm_routes_to_prefill_first_and_sglang_to_decode() {
    let order = |kind| {
        let mut roles = Vec::new();
        let mut watch = Watch(|_, event: &Event<'_>| {
            if let Event::Routed { role, .. } = event {
                roles.push(*role);
            }
        });
        Run::finish(simulation(&parse(&with_rows(&[(0, 8, 3, "")], POOLS), &[kind])), &mut watch);
        roles
    };
    assert_eq!(order("engine.kind=vllm"), [Role::Prefill, Role::Decode]);
    assert_eq!(order("engine.kind=sglang"), [Role::Decode, Role::Prefill]);
}

#[test]
fn only_missing_blocks_need_be_sent() {
    let rows = [(0, 8, 1, "hash_ids: [1, 2]"), (50, 12, 1, "hash_ids: [1, 2, 3]")];
    let transfer = |mode| Run::of(&with_rows(&rows, POOLS), &[mode]).phase_ms(1, Phase::Transfer);
    assert_eq!(transfer("cluster.kv_transfer.mode=full_prompt"), 12.0);
    assert_eq!(transfer("cluster.kv_transfer.mode=destination_missing"), 4.0);
}

#[test]
fn a_wait_at_the_decode_worker_shows_in_the_phases() {
    let yaml = with_rows(&[(0, 4, 50, ""), (0, 4, 50, "")], POOLS);
    let slots = Run::of(&yaml, &["cluster.decode.engine.max_num_seqs=1"]);
    assert_eq!((slots.ttft_ms(), slots.phase_ms(1, Phase::WaitSlot)), (vec![6.0, 56.0], 50.0));
    let yaml = with_rows(&[(0, 12, 4, ""), (0, 12, 4, "")], POOLS);
    let blocks = Run::of(&yaml, &["cluster.decode.engine.num_gpu_blocks=4"]);
    assert_eq!(blocks.phase_ms(1, Phase::Reservation), 16.0);
}

#[test]
fn held_kv_occupies_the_prefill_worker() {
    let yaml = with_rows(&[(0, 12, 1, ""), (0, 12, 1, "")], POOLS);
    let run = Run::of(&yaml, &["cluster.prefill.engine.num_gpu_blocks=4"]);
    assert_eq!(run.phase_ms(1, Phase::WaitKv), 13.0);
}

#[test]
fn a_prefill_does_not_spin_beside_kv_held_for_a_dead_pool() {
    let settings = [
        "cluster.prefill.engine={num_gpu_blocks: 4, max_num_batched_tokens: 4}",
        "engine.reserve_full_prompt=false",
        "events=[{at: 0s, fail_worker: 1}, {at: 1s, recover_worker: 1}]",
    ];
    let run = Run::of(&with_rows(&[(0, 12, 1, ""), (0, 12, 1, "")], POOLS), &settings);
    assert_eq!((run.statuses(), run.report.preemptions), (vec!["completed"; 2], 0));
}

#[test]
fn a_prompt_too_large_for_the_decode_pool_is_never_prefilled() {
    let yaml = with_rows(&[(0, 40, 2, ""), (0, 4, 2, "")], POOLS);
    let run = Run::of(&yaml, &["cluster.decode.engine.num_gpu_blocks=4"]);
    assert_eq!(run.statuses(), ["rejected", "completed"]);
    assert_eq!(run.report.workers[0].counters.prefill_tokens, 4);
}

#[test]
fn handoffs_and_offload_under_pressure_all_complete() {
    for offload in ["write_through", "on_eviction"] {
        let tiers = format!("kv_tiers={{offload: {offload}, host: {{blocks: 8}}}}");
        let run =
            Run::of(&with_rows(&[(0, 16, 4, ""); 10], POOLS), &["engine.num_gpu_blocks=6", &tiers]);
        assert_eq!(run.statuses(), ["completed"; 10]);
        let written = run.report.tiers[0].traffic.bytes_written;
        assert!(written > 0 && written.is_multiple_of(4 * 131_072));
    }
}

#[test]
fn each_pool_has_its_own_router() {
    let settings = ["cluster.decode.workers=2", "cluster.decode.router.kind=least_loaded"];
    let yaml = with_rows(&[(0, 4, 99, ""), (9, 4, 1, ""), (30, 4, 1, "")], POOLS);
    assert_eq!(Run::of(&yaml, &settings[..1]).workers(), [1, 2, 1]);
    let workers = Run::of(&yaml, &settings).workers();
    assert_ne!(workers[0], workers[2]);
}

#[test]
fn what_cannot_be_combined_is_refused_by_key() {
    let cases = [
        ("cluster: {prefill: {}}", "cluster.prefill"),
        ("cluster: {prefill: {}, decode: {}, workers: 2}", "cluster.workers"),
        ("cluster: {prefill: {}, decode: {}, groups: [{}]}", "cluster.groups"),
        (
            "cluster: {prefill: {}, decode: {engine: {block_size: 8}}}",
            "cluster.decode.engine.block_size",
        ),
        ("cluster: {kv_transfer: {gigabytes_per_second: 1}}", "cluster.kv_transfer"),
        ("cluster: {prefill: {}, decode: {timing: {model: qwen3-8b}}}", "cluster.decode.timing"),
        (
            "cluster: {groups: [{}, {timing: {kv_cache_dtype: fp8}}]}
kv_tiers: {host: {blocks: 9}, disk: {blocks: 9}}",
            "cluster.groups.1.timing",
        ),
        ("cluster: {groups: [{router: {}}]}", "cluster.groups.0.router"),
        (
            "cluster: {groups: [{}, {timing: {request_overhead_ms: 2}}]}",
            "cluster.groups.1.timing.request_overhead_ms",
        ),
        ("{engine: {enable_prefix_caching: false}, kv_tiers: {host: {blocks: 9}}}", "kv_tiers"),
        (
            "engine: {kind: sglang, block_size: 4, chunked_prefill_size: 6}",
            "engine.chunked_prefill_size",
        ),
        ("events: [{at: 1s, engine: {block_size: 8}}]", "events.0.engine.block_size"),
        ("events: [{at: 1s, fail_worker: 1}]", "events.0.fail_worker"),
        ("events: [{at: 1s, fail_worker: 1}, {at: 2s, scale_to: 2}]", "events.0.fail_worker"),
        ("cluster: {prefill: {timing: {model: qwen3-8b}}, decode: {}}", "cluster.prefill.timing"),
        ("events: [{at: 1s, concurrency: 4}]", "events.0.concurrency"),
        ("events: [{at: 1s, scale_to: 2, group: decode}]", "events.0.group"),
    ];
    for (yaml, key) in cases {
        let error = Settings::parse(yaml, &[]).unwrap_err().to_string();
        assert!(error.contains(&format!("{key}:")), "{error}");
    }
}
