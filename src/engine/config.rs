//! An engine's settings with every default filled in, and what follows from them alone.

use std::sync::Arc;

use crate::kv::CacheLayout;
use crate::scenario::{
    CacheGroup, EngineKind, EngineSettings, PreemptionMode, SchedulePolicy, SchedulingPolicy,
};

#[derive(Clone, Debug)]
pub struct EngineConfig {
    pub kind: EngineKind,
    pub block_size: u32,
    pub num_blocks: u32,
    pub max_model_len: Option<u32>,
    /// No sequence gets longer than this: the context, or what a plain cache can hold.
    pub(super) longest: u32,
    pub max_num_seqs: u32,
    pub prefix_caching: bool,
    pub layout: Arc<CacheLayout>,
    pub dp_size: u32,
    /// A pass is formed before the tokens of the one ahead of it are known.
    pub async_scheduling: bool,
    pub stages: u32,
    /// One for each draft token.
    pub accept_rates: Vec<f64>,
    pub policy: PolicyConfig,
}

#[derive(Clone, Copy, Debug)]
pub enum PolicyConfig {
    Vllm(VllmConfig),
    Sglang(SglangConfig),
    Static,
}

#[derive(Clone, Copy, Debug)]
pub struct VllmConfig {
    pub max_num_batched_tokens: u32,
    pub chunked_prefill: bool,
    pub long_prefill_token_threshold: u32,
    pub by_priority: bool,
    pub reserve_full_prompt: bool,
    pub preemption_mode: PreemptionMode,
    pub microbatch_min_tokens: u32,
    pub batch_wait_passes: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct SglangConfig {
    pub schedule_policy: SchedulePolicy,
    pub chunked_prefill_size: Option<u32>,
    pub max_prefill_tokens: u32,
    pub clip_max_new_tokens: u32,
    pub schedule_conservativeness: f64,
    pub ignore_eos: bool,
    pub mixed_chunk: bool,
    pub receive_interval: u32,
}

impl PolicyConfig {
    fn new(given: &EngineSettings) -> Self {
        match given.kind.unwrap_or_default() {
            EngineKind::Vllm | EngineKind::Trtllm => Self::Vllm(VllmConfig {
                max_num_batched_tokens: given.max_num_batched_tokens.unwrap_or_default(),
                chunked_prefill: given.enable_chunked_prefill == Some(true),
                long_prefill_token_threshold: given.long_prefill_token_threshold.unwrap_or(0),
                by_priority: given.scheduling_policy == Some(SchedulingPolicy::Priority),
                reserve_full_prompt: given.reserve_full_prompt != Some(false),
                preemption_mode: given.preemption_mode.unwrap_or_default(),
                batch_wait_passes: given.batch_wait_timeout_iters.unwrap_or(0),
                microbatch_min_tokens: given.pp_microbatch_min_tokens.unwrap_or_default(),
            }),
            EngineKind::Sglang => {
                let chunk = given.chunked_prefill_size.and_then(|size| size.try_into().ok());
                Self::Sglang(SglangConfig {
                    schedule_policy: given.schedule_policy.unwrap_or_default(),
                    chunked_prefill_size: chunk,
                    max_prefill_tokens: given.max_prefill_tokens.unwrap_or_default(),
                    clip_max_new_tokens: given.clip_max_new_tokens.unwrap_or_default(),
                    schedule_conservativeness: given.schedule_conservativeness.unwrap_or_default(),
                    ignore_eos: given.ignore_eos == Some(true),
                    receive_interval: given.scheduler_recv_interval.unwrap_or(1),
                    mixed_chunk: given.enable_mixed_chunk == Some(true) && chunk.is_some(),
                })
            }
            EngineKind::Static => Self::Static,
        }
    }
}

impl EngineConfig {
    /// From settings that [`EngineSettings::resolved`] has filled in.
    pub fn new(given: &EngineSettings) -> Self {
        let (kind, max_model_len) = (given.kind.unwrap_or_default(), given.max_model_len);
        let (block_size, num_blocks) =
            (given.block_size.unwrap_or(1), given.num_gpu_blocks.unwrap_or(0));
        let (stages, async_scheduling) =
            (given.pipeline_parallel.unwrap_or(1), given.async_scheduling == Some(true));
        let accept_rates = given.speculative.as_ref().and_then(|it| it.accept_rates.clone());
        let accept_rates = accept_rates.unwrap_or_default();
        let budget = given.max_num_batched_tokens.unwrap_or(0);
        let depth = stages + u32::from(async_scheduling);
        let layout = CacheLayout {
            num_blocks,
            block_size,
            prefix_caching: given.enable_prefix_caching == Some(true),
            groups: given.kv_cache_groups.clone().unwrap_or(vec![CacheGroup::Full]),
            max_model_len,
            flying_tokens: budget.saturating_mul(depth),
            lookahead: if kind == EngineKind::Vllm { accept_rates.len() as u32 } else { 0 },
            // The last state, one from the middle of a pass, and one for each pass in flight. vLLM
            // counts on one such pass, and preempts if that is wrong.
            peak_states: 2 + if kind == EngineKind::Vllm { 1 } else { depth },
        };
        let held =
            if layout.is_hybrid() { u32::MAX } else { num_blocks.saturating_mul(block_size) };
        Self {
            kind,
            block_size,
            num_blocks,
            max_model_len,
            longest: held.saturating_add(1).min(max_model_len.unwrap_or(u32::MAX)),
            max_num_seqs: given.max_num_seqs.unwrap_or_default(),
            prefix_caching: layout.prefix_caching,
            layout: layout.into(),
            dp_size: given.dp_size.unwrap_or(1),
            async_scheduling,
            stages,
            accept_rates,
            policy: PolicyConfig::new(given),
        }
    }

    /// The most passes in flight.
    #[inline]
    pub fn depth(&self) -> u32 {
        self.stages + u32::from(self.async_scheduling)
    }

    #[inline]
    pub fn draft_tokens(&self) -> u32 {
        self.accept_rates.len() as u32
    }

    /// Whether drafts are tokens of a pass like any other, as in vLLM. Otherwise they cost no
    /// budget, and their outcome is known when the pass is formed.
    #[inline]
    pub fn checks_drafts(&self) -> bool {
        !self.accept_rates.is_empty() && self.kind == EngineKind::Vllm
    }

    /// The position up to which a sequence needs room, to compute up to `end`.
    #[inline]
    pub(super) fn with_lookahead(&self, end: u32) -> u32 {
        if !self.checks_drafts() {
            return end;
        }
        let most = self.longest - u32::from(Some(self.longest) != self.max_model_len);
        (end + self.draft_tokens()).min(most).max(end)
    }

    /// The most that one pass prefills.
    #[inline]
    pub fn token_budget(&self) -> u32 {
        match self.policy {
            PolicyConfig::Vllm(vllm) => vllm.max_num_batched_tokens,
            PolicyConfig::Sglang(sglang) => {
                sglang.chunked_prefill_size.unwrap_or(u32::MAX).min(sglang.max_prefill_tokens)
            }
            PolicyConfig::Static => self.num_blocks.saturating_mul(self.block_size),
        }
    }
}
