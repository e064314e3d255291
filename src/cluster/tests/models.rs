//! What follows from the model in whole runs, and the settings that hold prefills back.

use super::*;
use crate::scenario::CacheGroup::{Full, Mamba, SlidingWindow};

fn group(yaml: &str, settings: &[&str]) -> crate::cluster::Group {
    Setup::new(&parse(yaml, settings)).unwrap().groups.remove(0)
}

#[test]
fn version_2_takes_the_cache_from_the_model() {
    let yaml = "{version: 2, engine: {max_model_len: 131072}, \
                timing: {model: gpt-oss-120b, kv_cache_memory_gib: 20}}";
    let windowed = group(yaml, &[]);
    assert_eq!(windowed.config.layout.groups, [SlidingWindow { window: 128 }, Full]);
    // vLLM 0.35.0 logs this for the same server, and the log leads back to the blocks.
    assert_eq!((windowed.config.num_blocks, windowed.logged_kv_tokens()), (9101, 517_129));
    assert_eq!(group(yaml, &["engine.kv_cache_tokens=517129"]).config.num_blocks, 9101);
    assert_eq!(group(yaml, &["version=1"]).config.layout.groups, [Full]);

    let hybrid = "timing.model=qwen3.5-35b-a3b";
    let config = group(yaml, &[hybrid]).config;
    assert_eq!(
        (&*config.layout.groups, config.block_size),
        (&[Mamba, Mamba, Mamba, Full][..], 1088)
    );
    // SGLang sets half of the memory aside for states, of 64 MB each.
    let config = group(yaml, &[hybrid, "engine.kind=sglang"]).config;
    assert_eq!((&*config.layout.groups, config.max_num_seqs), (&[Full][..], 166));
}

#[test]
fn a_dense_models_ranks_are_independent_and_a_mixtures_share_its_experts() {
    let rows = [(0, 4000, 2, ""), (0, 4, 2, "")];
    let yaml = with_rows(&rows, "version: 2\nengine: {dp_size: 2}\ntiming: {}");
    let dense = Run::of(&yaml, &[]);
    assert_eq!((dense.workers(), dense.phase_ms(1, Phase::RankWait)), (vec![0, 1], 0.0));
    assert!(Run::of(&yaml, &["engine.dp_mode=lockstep"]).phase_ms(1, Phase::RankWait) > 50.0);

    let mixture = "timing.model=qwen3-30b-a3b";
    let (shared, whole) = (&[mixture][..], &[mixture, "engine.dp_mode=lockstep"][..]);
    assert!(group(&yaml, shared).config.num_blocks > 2 * group(&yaml, whole).config.num_blocks);
    let ttft = Run::of(&yaml, shared).ttft_ms();
    assert!(ttft[0] == ttft[1] && ttft[0] < Run::of(&yaml, whole).ttft_ms()[0]);
    let busier = yaml.replace("input_length: 4,", "input_length: 4000,");
    assert!(Run::of(&busier, shared).ttft_ms()[0] > 1.1 * ttft[0]);
}

#[test]
fn a_window_costs_each_request_its_own_length() {
    let tpot = |lengths: [u32; 8]| {
        let yaml = with_rows(&lengths.map(|length| (0, length, 300, "")), "version: 2\ntiming: {}");
        let model = "timing.model={num_hidden_layers: 32, hidden_size: 4096, vocab_size: 1000, \
            layers: [{count: 32, attention: {heads: 32, head_dim: 128, window: 200}}]}";
        Run::of(&yaml, &[model]).requests[7].tpot().unwrap()
    };
    // Both come in one pass. Taken at their mean, all eight would fill the window at once.
    assert_eq!(tpot([7000, 9, 9, 9, 9, 9, 9, 9]), tpot([200, 9, 9, 9, 9, 9, 9, 9]));
    assert!(tpot([200; 8]) > 1.01 * tpot([7000, 9, 9, 9, 9, 9, 9, 9]));
}

#[test]
fn sglang_looks_for_requests_only_every_few_decodes() {
    let rows = [(0, 4, 100, ""), (3, 4, 1, ""), (7, 4, 1, ""), (200, 4, 1, "")];
    let yaml = with_rows(&rows, "engine: {kind: sglang}");
    assert_eq!(Run::of(&yaml, &[]).ttft_ms(), [1.0; 4]);
    // It looks at 1 ms, after the prefill, and then after ten decodes. When idle it looks at once.
    assert_eq!(
        Run::of(&yaml, &["engine.scheduler_recv_interval=10"]).ttft_ms(),
        [1.0, 9.0, 5.0, 1.0]
    );
}

#[test]
fn trtllm_lets_prefills_wait_for_company() {
    let rows = [(0, 4, 100, ""), (3, 4, 1, ""), (7, 4, 1, ""), (30, 40, 1, ""), (32, 40, 1, "")];
    let yaml = with_rows(&rows, "engine: {kind: trtllm, max_num_batched_tokens: 81}");
    assert_eq!(Run::of(&yaml, &[]).ttft_ms(), [1.0; 5]);
    // The first has no decode to wait behind, and the last two fill the budget.
    let waiting = Run::of(&yaml, &["engine.batch_wait_timeout_iters=10"]);
    assert_eq!(waiting.ttft_ms(), [1.0, 11.0, 7.0, 3.0, 1.0]);
}
