//! A scenario may state the size of its cache, as a real server logged it. That size was true of
//! one layout, so a change that leaves more or less room for KV must scale it, or an fp8 cache
//! would seem to gain nothing.

use crate::base::text::percent;
use crate::cluster::{Group, Setup};
use crate::scenario::{EngineSettings, TimingSettings};
use crate::timing::{self, Deployment};

/// A smaller change, such as another token budget makes, is within the error of the estimate.
const LEAST_CHANGE: f64 = 0.02;
/// No error of the estimate makes a stated cache this small a share of it.
const SMALL_CACHE: f64 = 0.7;

/// What a scenario states of one group's cache, and what the timing would give it otherwise.
struct Cache {
    /// The section that holds the group's `engine` and `timing`, with its dot.
    section: String,
    stated_size: Option<(&'static str, u64)>,
    /// `section`, or the top level.
    stated_in: String,
    stated_gib: Option<f64>,
    block_size: u32,
    room_tokens: f64,
    room_bytes: f64,
}

/// The settings that scale each stated size that `after` has kept from `before`.
pub fn rescale(before: &Setup, after: &Setup) -> Vec<String> {
    let (before, after) = (caches(before), caches(after));
    let mut set = Vec::new();
    for new in &after {
        let is_same_size = |old: &&Cache| old.stated_size == new.stated_size;
        let mut alike = before.iter().filter(is_same_size);
        // A pool takes after the workers that it replaces, and they after the decode pool.
        let same_group = alike.clone().find(|old| old.section == new.section);
        if let Some(old) = same_group.or(alike.next_back()).or(before.last()) {
            set.extend(new.scaled_from(old));
        }
    }
    set
}

/// A warning, if the scenario states a cache that is far smaller than its GPUs could hold.
pub fn unused_memory(setup: &Setup) -> Option<String> {
    caches(setup).into_iter().find_map(|cache| {
        let (key, size) = cache.stated_size?;
        let unit = if key == "num_gpu_blocks" { cache.block_size } else { 1 };
        let share = size as f64 * f64::from(unit) / cache.room_tokens;
        (0.0..SMALL_CACHE).contains(&share).then(|| {
            format!(
                "the stated cache is {} of what would fit, and every layout keeps that share; to \
                 let them use all the memory, add --set {}engine.{key}=null",
                percent(share),
                cache.stated_in,
            )
        })
    })
}

impl Cache {
    fn scaled_from(&self, old: &Self) -> Vec<String> {
        let notable = |ratio: f64| {
            (ratio.is_finite() && ratio > 0.0 && (ratio - 1.0).abs() >= LEAST_CHANGE)
                .then_some(ratio)
        };
        let size = self.stated_size.filter(|_| self.stated_size == old.stated_size);
        let size = size.zip(notable(self.room_tokens / old.room_tokens));
        let size = size.map(|((key, size), ratio)| {
            let least = if key == "kv_cache_tokens" { self.block_size.into() } else { 1 };
            format!("{}engine.{key}={}", self.section, ((size as f64 * ratio) as u64).max(least))
        });
        let gib = self.stated_gib.filter(|_| self.stated_gib == old.stated_gib);
        let gib = gib.zip(notable(self.room_bytes / old.room_bytes)).map(|(gib, ratio)| {
            format!("{}timing.kv_cache_memory_gib={:.3}", self.section, gib * ratio)
        });
        size.into_iter().chain(gib).collect()
    }
}

/// Of the groups whose timing has a model.
fn caches(setup: &Setup) -> Vec<Cache> {
    let scenario = &setup.scenario;
    let parts = scenario.cluster.parts().into_iter().zip(&setup.groups);
    let caches = parts.filter_map(|((key, part), group)| {
        let stated = part.timing.as_ref().unwrap_or(&scenario.timing);
        let placed = unpinned(stated, group)?;
        let section = if key == "cluster" { String::new() } else { key + "." };
        Some(Cache {
            stated_in: stated_size(&part.engine).map_or(String::new(), |_| section.clone()),
            section,
            stated_size: stated_size(&part.engine).or(stated_size(&scenario.engine)),
            stated_gib: stated.kv_cache_memory_gib,
            block_size: group.config.block_size,
            room_tokens: placed.kv_tokens(),
            room_bytes: placed.kv_memory(),
        })
    });
    caches.collect()
}

/// A group's deployment, if its `timing` left the cache all the memory that there is.
pub fn unpinned(timing: &TimingSettings, group: &Group) -> Option<Deployment> {
    let unstated = TimingSettings { kv_cache_memory_gib: None, ..timing.clone() };
    timing::deployment_on(&unstated, group.timing.deployment()?.server).ok()?
}

fn stated_size(engine: &EngineSettings) -> Option<(&'static str, u64)> {
    let blocks = engine.num_gpu_blocks.map(|blocks| ("num_gpu_blocks", blocks.into()));
    blocks.or(engine.kv_cache_tokens.map(|tokens| ("kv_cache_tokens", tokens)))
}
