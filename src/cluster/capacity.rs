//! The engine's settings that follow from the model: its ranks, cache groups and blocks.

use crate::base::text::count;
use crate::engine::EngineConfig;
use crate::scenario::{CacheGroup, Defaults, DpMode, EngineKind, EngineSettings};
use crate::timing::{Deployment, Server};

/// Without a model to size the cache by.
const DEFAULT_BLOCKS: u32 = 16_384;
const MOST_BLOCKS: u64 = i32::MAX as u64;

/// Settles how the ranks work together. Returns the workers that each one given stands for.
pub fn place_ranks(
    engine: &mut EngineSettings,
    defaults: Defaults,
    model: Option<&Deployment>,
) -> u32 {
    let ranks = engine.dp_size.unwrap_or(1);
    let usual = match model.filter(|_| defaults.are_real()) {
        Some(placed) if placed.anatomy.is_mixture() => DpMode::SharedExperts,
        Some(_) => DpMode::Independent,
        None => DpMode::Lockstep,
    };
    engine.dp_mode = (ranks > 1).then_some(engine.dp_mode.unwrap_or(usual));
    if engine.dp_mode != Some(DpMode::Independent) {
        return 1;
    }
    (engine.dp_size, engine.dp_mode) = (Some(1), None);
    ranks
}

/// What the timing needs to know of the engine, before its cache has a size.
pub fn server(engine: &EngineSettings, defaults: Defaults) -> Server {
    // Some default limits shrink to fit the cache.
    let roomy = EngineSettings { num_gpu_blocks: Some(1 << 20), ..engine.clone() };
    let config = EngineConfig::new(&roomy.resolved(defaults));
    let is_static = config.kind == EngineKind::Static;
    Server {
        kind: config.kind,
        real_defaults: defaults.are_real(),
        stages: config.stages,
        ranks: if engine.dp_mode == Some(DpMode::SharedExperts) { config.dp_size } else { 1 },
        overlaps: config.depth() > 1,
        speculates: config.draft_tokens() > 0,
        token_budget: if is_static {
            Server::default().token_budget
        } else {
            config.token_budget()
        },
        max_num_seqs: config.max_num_seqs,
    }
}

/// Fills in the groups, the block size and the blocks. Returns the tokens in those blocks.
pub fn size_cache(
    engine: &mut EngineSettings,
    defaults: Defaults,
    model: Option<&Deployment>,
    warnings: &mut Vec<String>,
) -> u64 {
    if let Some(placed) = model.filter(|_| defaults.are_real()) {
        follow_model(engine, defaults, placed);
    }
    let layout = EngineConfig::new(&engine.resolved(defaults)).layout;
    let block_size = u64::from(layout.block_size);
    let from_log = |tokens: u64| match layout.max_model_len.filter(|_| layout.is_hybrid()) {
        // The inverse of `logged_tokens`.
        Some(context) => tokens.saturating_mul(layout.peak(context)).div_ceil(context.into()) - 1,
        None => tokens / block_size,
    };
    let fits = model.map(|placed| placed.blocks(&layout.groups, layout.block_size));
    let [logged, fits] = [engine.kv_cache_tokens.map(from_log), fits]
        .map(|blocks| blocks.map(|blocks| blocks.min(MOST_BLOCKS) as u32));
    let blocks = engine.num_gpu_blocks.or(logged).or(fits).unwrap_or(DEFAULT_BLOCKS);
    if let Some(fits) = fits.filter(|&fits| blocks > fits).map(count) {
        let blocks = count(blocks);
        warnings
            .push(format!("{blocks} KV blocks are more than the {fits} that fit beside the model"));
    }
    engine.num_gpu_blocks = Some(blocks);
    if let Some(states) = model.and_then(|placed| placed.states_set_aside(&layout.groups)) {
        engine.max_num_seqs = engine.resolved(defaults).max_num_seqs.min(Some(states));
    }
    u64::from(blocks) * block_size
}

fn follow_model(engine: &mut EngineSettings, defaults: Defaults, placed: &Deployment) {
    let (own, kind) = (placed.cache_groups(), placed.server.kind);
    let has_states = |groups: &[CacheGroup]| groups.contains(&CacheGroup::Mamba);
    let is_given = engine.kv_cache_groups.is_some();
    // Only vLLM keeps states in its blocks.
    if !is_given && kind != EngineKind::Static && (kind == EngineKind::Vllm || !has_states(&own)) {
        engine.kv_cache_groups = Some(own);
    }
    let keeps_size = is_given && engine.block_size.is_some();
    if kind == EngineKind::Vllm
        && !keeps_size
        && engine.kv_cache_groups.as_deref().is_some_and(has_states)
    {
        engine.block_size =
            engine.resolved(defaults).block_size.map(|usual| placed.block_size(usual));
    }
}

/// vLLM's "GPU KV cache size": the longest requests that fit at once, times their length.
pub fn logged_tokens(config: &EngineConfig) -> u64 {
    let blocks = u64::from(config.num_blocks) + u64::from(config.kind == EngineKind::Vllm);
    match config.max_model_len {
        Some(context) => blocks * u64::from(context) / config.layout.peak(context),
        None => blocks * u64::from(config.block_size),
    }
}
