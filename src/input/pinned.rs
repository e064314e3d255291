//! A stated cache size was true of one layout, and stays put when an override changes that.

use crate::scenario::{EngineSettings, Invalid, Scenario, TimingKind};

/// The keys that change the room for KV; the first, only in tokens.
const ROOM: [&str; 9] = [
    "timing.kv_cache_dtype",
    "timing.gpu_memory_utilization",
    "timing.tensor_parallel",
    "timing.expert_parallel",
    "timing.precision",
    "timing.model",
    "timing.gpu",
    "engine.pipeline_parallel",
    "engine.dp_mode",
];

/// One for each size in the scenario's file that hides the effect of an override.
pub fn warnings(scenario: &Scenario, overrides: &[String]) -> Vec<Invalid> {
    let keys: Vec<&str> =
        overrides.iter().filter_map(|it| Some(it.split_once('=')?.0.trim())).collect();
    let mut warnings = Vec::new();
    for (at, part) in scenario.cluster.parts() {
        let is_set = |key: &str| keys.contains(&key) || keys.contains(&&*format!("{at}.{key}"));
        let timing = part.timing.as_ref().unwrap_or(&scenario.timing);
        let own = size_key(&part.engine).map(|key| (format!("{at}.{key}"), key, &ROOM[..]));
        let shared = size_key(&scenario.engine).map(|key| (key.into(), key, &ROOM[..]));
        let gib = "timing.kv_cache_memory_gib";
        let memory = timing.kv_cache_memory_gib.map(|_| (gib.into(), gib, &ROOM[1..]));
        let Some((place, key, room)) = own.or(shared).or(memory) else { continue };
        let has_model = timing.kind.unwrap_or_default() == TimingKind::Roofline;
        if let Some(changed) = room.iter().find(|it| has_model && is_set(it) && !is_set(key)) {
            let message = format!(
                "the cache is pinned at this size, so {changed} does not change it; set this key \
                 too, or to null for what fits"
            );
            warnings.push(Invalid::new(place, message));
        }
    }
    warnings.dedup_by(|a, b| a.key == b.key);
    warnings
}

fn size_key(engine: &EngineSettings) -> Option<&'static str> {
    let blocks = engine.num_gpu_blocks.map(|_| "engine.num_gpu_blocks");
    blocks.or(engine.kv_cache_tokens.map(|_| "engine.kv_cache_tokens"))
}
