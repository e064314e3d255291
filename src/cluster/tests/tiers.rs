//! Offload and onboard.

use super::routing::last_candidates;
use super::{Run, with_rows};
use crate::event::Phase;
use crate::kv::{Acquire, Holding, KvCacheManager, Medium, Storage, StorageLimits, TierLimits};
use crate::scenario::OffloadPolicy;
use crate::workload::{RequestId, TokenPath};

/// A block takes 1 ms to reach the host. The GPU holds one of the prompts below, and a little.
const TIERS: &str = "engine: {block_size: 4, num_gpu_blocks: 5}
router: {kind: kv}
kv_tiers: {bytes_per_token: 250000, host: {blocks: 100, gigabytes_per_second: 1}}";

/// A prompt, another that evicts it, and the first again.
fn revisit() -> String {
    let (a, b) = ("hash_ids: [1, 2, 3, 4, 5]", "hash_ids: [6, 7, 8, 9, 10]");
    with_rows(&[(0, 17, 1, a), (100, 20, 1, b), (200, 17, 1, a)], TIERS)
}

fn hits(run: &Run) -> Vec<u64> {
    run.report.tiers.iter().map(|tier| tier.traffic.hit_tokens).collect()
}

#[test]
fn an_evicted_prefix_comes_back_from_the_host() {
    let run = Run::of(&revisit(), &[]);
    assert_eq!((run.requests[2].cached_tokens, hits(&run)), (16, vec![16]));
    assert_eq!((run.phase_ms(2, Phase::Onboard), run.ttft_ms()), (4.0, vec![1.0, 1.0, 5.0]));
    let faster = Run::of(&revisit(), &["kv_tiers.host.gigabytes_per_second=4"]);
    assert_eq!(faster.phase_ms(2, Phase::Onboard), 1.0);
    assert_eq!(Run::of(&revisit(), &["kv_tiers.host.blocks=5"]).requests[2].cached_tokens, 0);
}

#[test]
fn offload_on_eviction_makes_the_evictor_wait_for_the_copy() {
    let run = Run::of(&revisit(), &["kv_tiers.offload=on_eviction"]);
    assert_eq!((run.phase_ms(1, Phase::WaitKv), run.requests[2].cached_tokens), (4.0, 16));
}

#[test]
fn a_decode_sits_out_an_offload_and_nobody_is_preempted() {
    let yaml = with_rows(&[(0, 1000, 1, ""), (900, 4, 400, ""), (900, 4, 400, "")], TIERS);
    let run = |ahead| {
        let ahead = format!("kv_tiers.evict_ahead_tokens={ahead}");
        let sizes = ["engine.num_gpu_blocks=256", "kv_tiers.host.gigabytes_per_second=100"];
        Run::of(&yaml, &[&["kv_tiers.offload=on_eviction", &ahead], &sizes[..]].concat())
    };
    let (exact, ahead) = (run(0), run(64));
    assert_eq!(exact.report.preemptions, 0);
    let waits =
        |run: &Run| run.phase_ms(1, Phase::OffloadWait) + run.phase_ms(2, Phase::OffloadWait);
    assert!(waits(&exact) > 0.0);
    assert!(
        ahead.report.workers[0].counters.evicted_blocks
            > exact.report.workers[0].counters.evicted_blocks
    );
}

/// SGLang admits only with pages to spare, so it needs three more for the same prompts.
const SGLANG: [&str; 2] = ["engine.kind=sglang", "engine.num_gpu_blocks=8"];

#[test]
fn sglang_loads_an_evicted_leaf_from_the_host() {
    let run = Run::of(&revisit(), &SGLANG);
    assert_eq!((run.requests[2].cached_tokens, hits(&run)), (16, vec![16]));
    assert_eq!((run.phase_ms(2, Phase::Onboard), run.ttft_ms()), (4.0, vec![1.0, 1.0, 5.0]));
    let on_eviction = Run::of(&revisit(), &[SGLANG[0], SGLANG[1], "kv_tiers.offload=on_eviction"]);
    assert_eq!(on_eviction.phase_ms(1, Phase::WaitKv), 4.0);
    assert_eq!(on_eviction.requests[2].cached_tokens, 16);
}

#[test]
fn an_sglang_batch_waits_whole_for_an_offload_and_nobody_is_retracted() {
    let yaml = with_rows(&[(0, 160, 1, ""), (50, 4, 60, ""), (50, 8, 60, "")], TIERS);
    let sizes = ["engine.num_gpu_blocks=64", "kv_tiers.offload=on_eviction"];
    let run = Run::of(&yaml, &[&SGLANG[..1], &sizes].concat());
    assert_eq!(run.report.preemptions, 0);
    // The copy of the first prompt takes 40 ms, and starts three passes before its pages are needed.
    assert_eq!([1, 2].map(|request| run.phase_ms(request, Phase::OffloadWait)), [37.0; 2]);
}

#[test]
fn vllm_and_sglang_workers_share_a_disk() {
    let prompt = "hash_ids: [1, 2, 3, 4, 5]";
    let yaml = with_rows(&[(0, 17, 1, prompt), (100, 17, 1, prompt)], TIERS);
    let groups = "cluster.groups=[{}, {engine: {kind: sglang, num_gpu_blocks: 8}}]";
    let run = Run::of(&yaml, &[groups, "router.kind=round_robin", "kv_tiers.disk.blocks=9"]);
    assert_eq!((run.workers(), hits(&run)), (vec![0, 1], vec![0, 16]));
}

#[test]
fn the_shared_tiers_serve_another_worker_through_its_host() {
    let prompt = "hash_ids: [1, 2, 3, 4, 5]";
    let yaml = with_rows(&[(0, 17, 1, prompt), (100, 17, 1, prompt)], TIERS);
    let run = |tier| Run::of(&yaml, &["cluster.workers=2", "router.kind=round_robin", tier]);
    assert_eq!(run("seed=0").requests[1].cached_tokens, 0);
    let disk = run("kv_tiers.disk={blocks: 3, gigabytes_per_second: 0.5}");
    assert_eq!((hits(&disk), disk.phase_ms(1, Phase::Onboard)), (vec![0, 12], 6.0 + 3.0));
    let store = run("kv_tiers.object_store={gigabytes_per_second: 0.25}");
    assert_eq!((hits(&store), store.phase_ms(1, Phase::Onboard)), (vec![0, 16], 16.0 + 4.0));
}

#[test]
fn loads_share_a_link() {
    let (a, b, c) = ("hash_ids: [1, 2]", "hash_ids: [3, 4]", "hash_ids: [5, 6, 7, 8, 9]");
    let rows = [(0, 5, 1, a), (0, 5, 1, b), (50, 20, 1, c), (99, 5, 1, a), (99, 5, 1, b)];
    let run = Run::of(&with_rows(&rows, TIERS), &[]);
    assert_eq!([3, 4].map(|request| run.phase_ms(request, Phase::Onboard)), [2.0, 2.0]);
}

#[test]
fn the_router_credits_lower_tiers_by_their_weights() {
    let cost = |settings: &[&str]| last_candidates(&revisit(), settings)[0].cost;
    assert_eq!(cost(&[]), 4.25 - 0.75 * 4.0 + 4.0);
    assert_eq!(cost(&["router.host_cache_hit_weight=0.5"]), 4.25 - 2.0 + 4.0);
    let on_disk =
        ["kv_tiers.host.blocks=5", "kv_tiers.disk.blocks=99", "router.disk_cache_hit_weight=0.5"];
    assert_eq!(cost(&on_disk[..2]), 4.25 - 1.0 + 4.0);
    assert_eq!(cost(&on_disk), 4.25 - 2.0 + 4.0);
}

#[test]
fn an_acquire_has_four_outcomes() {
    let mut storage = Storage::new(StorageLimits {
        policy: OffloadPolicy::OnEviction,
        block_size: 1,
        evict_ahead_blocks: 0,
        host: TierLimits { blocks: 2, gigabytes_per_second: 1.0 },
        shared: Vec::new(),
    });
    let (host, mut gpu, mut holding) = (
        storage.add_host(1),
        KvCacheManager::new(crate::kv::CacheLayout::plain(5)),
        Holding::default(),
    );
    gpu.pool.grow(&mut holding, 4);
    gpu.pool.label_prefix(&mut holding, &TokenPath::new(&[], RequestId(0)), 4);
    gpu.pool.release(holding);
    let mut acquire = |blocks| storage.of(host, 0).acquire(&mut gpu, blocks);
    assert_eq!([acquire(1), acquire(6)], [Acquire::Ready, Acquire::Exhausted]);
    assert_eq!([acquire(3), acquire(3)], [Acquire::BlockedOnOffload; 2]);
    // The host is full of blocks on their way in, so the next two evicted are simply dropped.
    assert_eq!([acquire(5), acquire(3)], [Acquire::BlockedOnOffload, Acquire::Ready]);
    assert_eq!(storage.status()[0].medium, Medium::Host);

    let mut holding = Holding::default();
    gpu.pool.counts.end_offload(2);
    gpu.pool.grow(&mut holding, 5);
    gpu.pool.label_prefix(&mut holding, &TokenPath::new(&[], RequestId(1)), 5);
    gpu.pool.release(holding);
    assert_eq!(storage.of(host, 0).acquire(&mut gpu, 1), Acquire::Ready);
}
