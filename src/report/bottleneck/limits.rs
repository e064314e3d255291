//! The three limits of an engine that a queue can stand behind.

use super::Cause;
use crate::cluster::{Group, Simulation};
use crate::engine::{EngineConfig, PolicyConfig};
use crate::scenario::{EngineSettings, GroupSettings, Scenario, TimedEvent};

/// Engines' defaults for these are no lower on a large GPU.
const USUAL_SLOTS: u32 = 256;
const USUAL_BUDGET: u32 = 8192;
const USUAL_MEMORY: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Kv,
    Slots,
    Budget,
}

impl Limit {
    pub fn cause(self) -> Cause {
        match self {
            Self::Kv => Cause::KvCapacity,
            Self::Slots => Cause::SequenceSlots,
            Self::Budget => Cause::TokenBudget,
        }
    }

    /// Whether it is a choice of this deployment's, and not one that any busy worker would reach.
    pub fn is_tight(self, simulation: &Simulation, group: &Group) -> bool {
        // The size of a cache follows from the choice of GPUs.
        self.is_stated_low(&simulation.setup().scenario, simulation.past_events(), group)
            || self == Self::Kv && group.timing.deployment().is_some()
    }

    /// Whether the scenario itself sets it, and below what engines usually have.
    pub fn is_stated_low<'a>(
        self,
        scenario: &Scenario,
        events: impl Iterator<Item = &'a TimedEvent>,
        group: &Group,
    ) -> bool {
        let (_, part) = part_of(scenario, group);
        let stated = part.engine.or(&scenario.engine);
        let mut edits = events.filter_map(|event| event.engine.as_ref());
        let timing = part.timing.as_ref().unwrap_or(&scenario.timing);
        let has_little_memory = timing.kv_cache_memory_gib.is_some()
            || timing.gpu_memory_utilization.is_some_and(|share| share < USUAL_MEMORY);
        let is_low = |engine: &EngineSettings| {
            let config = EngineConfig::new(&engine.or(&group.engine));
            match self {
                Self::Kv => true,
                Self::Slots => config.max_num_seqs < USUAL_SLOTS,
                Self::Budget => chunk_of(&config) < USUAL_BUDGET,
            }
        };
        let is_stated_low = |engine: &EngineSettings| self.is_stated_in(engine) && is_low(engine);
        self == Self::Kv && has_little_memory || edits.any(is_stated_low) || is_stated_low(&stated)
    }

    fn is_stated_in(self, engine: &EngineSettings) -> bool {
        match self {
            Self::Kv => engine.num_gpu_blocks.is_some() || engine.kv_cache_tokens.is_some(),
            Self::Slots => engine.max_num_seqs.is_some(),
            Self::Budget => {
                let caps = [
                    engine.max_num_batched_tokens,
                    engine.long_prefill_token_threshold,
                    engine.max_prefill_tokens,
                ];
                caps.iter().any(Option::is_some) || engine.chunked_prefill_size.is_some()
            }
        }
    }

    /// The dotted key that sets it for a group.
    pub(super) fn setting(self, scenario: &Scenario, group: &Group) -> String {
        let (section, part) = part_of(scenario, group);
        let is_own = self.is_stated_in(&part.engine);
        let stated = if is_own { &part.engine } else { &scenario.engine };
        let timing = part.timing.as_ref().unwrap_or(&scenario.timing);
        if self == Self::Kv && !self.is_stated_in(stated) && timing.kv_cache_memory_gib.is_some() {
            let at = part.timing.as_ref().map_or(String::new(), |_| format!("{section}."));
            return format!("{at}timing.kv_cache_memory_gib");
        }
        let is_capped = prompt_chunk(group) < group.config.token_budget();
        let key = match (self, group.config.policy) {
            (Self::Kv, _) if stated.kv_cache_tokens.is_some() => "kv_cache_tokens",
            (Self::Kv, _) => "num_gpu_blocks",
            (Self::Slots, _) => "max_num_seqs",
            (Self::Budget, PolicyConfig::Sglang(it))
                if it.chunked_prefill_size > Some(it.max_prefill_tokens) =>
            {
                "max_prefill_tokens"
            }
            (Self::Budget, PolicyConfig::Sglang(_)) => "chunked_prefill_size",
            (Self::Budget, _) if is_capped => "long_prefill_token_threshold",
            (Self::Budget, _) => "max_num_batched_tokens",
        };
        if is_own { format!("{section}.engine.{key}") } else { format!("engine.{key}") }
    }
}

/// The most of one prompt that a shared pass computes.
pub fn prompt_chunk(group: &Group) -> u32 {
    chunk_of(&group.config)
}

fn chunk_of(config: &EngineConfig) -> u32 {
    match config.policy {
        PolicyConfig::Vllm(vllm) if vllm.long_prefill_token_threshold > 0 => {
            vllm.long_prefill_token_threshold.min(vllm.max_num_batched_tokens)
        }
        _ => config.token_budget(),
    }
}

/// The section of the scenario that describes a group, and its key.
pub fn part_of(scenario: &Scenario, group: &Group) -> (String, GroupSettings) {
    let mut parts = scenario.cluster.parts().into_iter().enumerate();
    let is_it = |index: usize, key: &str, part: &GroupSettings| match &part.name {
        Some(name) => *name == group.name,
        None => key.ends_with(&group.name) || group.name == format!("g{index}"),
    };
    parts.find(|(index, (key, part))| is_it(*index, key, part)).unwrap_or_default().1
}
