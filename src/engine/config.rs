//! An engine's settings with every default filled in, and what follows from them alone.

use crate::scenario::{
    EngineKind, EngineSettings, PreemptionMode, SchedulePolicy, SchedulingPolicy,
};

#[derive(Clone, Debug)]
pub struct EngineConfig {
    pub kind: EngineKind,
    pub block_size: u32,
    pub num_blocks: u32,
    pub max_model_len: Option<u32>,
    pub max_num_seqs: u32,
    pub prefix_caching: bool,
    pub dp_size: u32,
    /// One for each draft token.
    pub accept_rates: Vec<f64>,
    pub policy: PolicyConfig,
}

#[derive(Clone, Copy, Debug)]
pub enum PolicyConfig {
    Vllm(VllmConfig),
    Sglang(SglangConfig),
}

#[derive(Clone, Copy, Debug)]
pub struct VllmConfig {
    pub max_num_batched_tokens: u32,
    pub chunked_prefill: bool,
    pub long_prefill_token_threshold: u32,
    pub by_priority: bool,
    pub reserve_full_prompt: bool,
    pub preemption_mode: PreemptionMode,
}

#[derive(Clone, Copy, Debug)]
pub struct SglangConfig {
    pub schedule_policy: SchedulePolicy,
    pub chunked_prefill_size: Option<u32>,
    pub max_prefill_tokens: u32,
    pub clip_max_new_tokens: u32,
    pub schedule_conservativeness: f64,
}

/// Why a request can never run on an engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooLarge {
    #[error("its prompt of {prompt} tokens leaves no room in max_model_len {limit}")]
    ForContext { prompt: u32, limit: u32 },
    #[error("it needs KV for {tokens} tokens, and the whole cache holds {capacity}")]
    ForCache { tokens: u32, capacity: u32 },
    #[error(
        "its prompt of {prompt} tokens exceeds max_num_batched_tokens {budget}, \
         and chunked prefill is off"
    )]
    ForBudget { prompt: u32, budget: u32 },
}

impl EngineConfig {
    /// From settings that [`EngineSettings::resolved`] has filled in.
    pub fn new(given: &EngineSettings) -> Self {
        let kind = given.kind.unwrap_or_default();
        let policy = match kind {
            EngineKind::Vllm | EngineKind::Trtllm => PolicyConfig::Vllm(VllmConfig {
                max_num_batched_tokens: given.max_num_batched_tokens.unwrap_or_default(),
                chunked_prefill: given.enable_chunked_prefill == Some(true),
                long_prefill_token_threshold: given.long_prefill_token_threshold.unwrap_or(0),
                by_priority: given.scheduling_policy == Some(SchedulingPolicy::Priority),
                reserve_full_prompt: given.reserve_full_prompt != Some(false),
                preemption_mode: given.preemption_mode.unwrap_or_default(),
            }),
            EngineKind::Sglang => PolicyConfig::Sglang(SglangConfig {
                schedule_policy: given.schedule_policy.unwrap_or_default(),
                chunked_prefill_size: given.chunked_prefill_size.and_then(|n| n.try_into().ok()),
                max_prefill_tokens: given.max_prefill_tokens.unwrap_or_default(),
                clip_max_new_tokens: given.clip_max_new_tokens.unwrap_or_default(),
                schedule_conservativeness: given.schedule_conservativeness.unwrap_or_default(),
            }),
        };
        let accept_rates = given.speculative.as_ref().and_then(|it| it.accept_rates.clone());
        Self {
            kind,
            block_size: given.block_size.unwrap_or(1),
            num_blocks: given.num_gpu_blocks.unwrap_or_default(),
            max_model_len: given.max_model_len,
            max_num_seqs: given.max_num_seqs.unwrap_or_default(),
            prefix_caching: given.enable_prefix_caching == Some(true),
            dp_size: given.dp_size.unwrap_or(1),
            accept_rates: accept_rates.unwrap_or_default(),
            policy,
        }
    }

    pub fn draft_tokens(&self) -> u32 {
        self.accept_rates.len() as u32
    }

    /// The most that one pass prefills.
    pub fn token_budget(&self) -> u32 {
        match self.policy {
            PolicyConfig::Vllm(vllm) => vllm.max_num_batched_tokens,
            PolicyConfig::Sglang(sglang) => {
                sglang.chunked_prefill_size.unwrap_or(u32::MAX).min(sglang.max_prefill_tokens)
            }
        }
    }

    pub fn blocks_for(&self, tokens: u32) -> u32 {
        tokens.div_ceil(self.block_size)
    }

    /// The output that a request will produce here, or why it could never run. Whatever this
    /// accepts can finish when alone, so no request blocks a queue for ever.
    pub fn fit(&self, prompt: u32, output: u32) -> Result<u32, TooLarge> {
        let output = match self.max_model_len {
            Some(limit) if prompt >= limit => return Err(TooLarge::ForContext { prompt, limit }),
            Some(limit) => output.min(limit - prompt),
            None => output,
        };
        let capacity = self.num_blocks.saturating_mul(self.block_size);
        // The tokens that it needs, and those beside which its output is cut to fit.
        let (needed, beside) = match self.kind {
            // The last token is never computed.
            EngineKind::Vllm => (prompt + output.saturating_sub(1), None),
            EngineKind::Trtllm => (prompt + output.min(1), Some(prompt)),
            EngineKind::Sglang => {
                // The prompt's pages, a spare page and a spare token.
                let overhead = (self.blocks_for(prompt) + 1) * self.block_size + 1;
                ((overhead + output.min(1)).max(prompt + 7), Some(overhead))
            }
        };
        if needed > capacity {
            return Err(TooLarge::ForCache { tokens: needed, capacity });
        }
        Ok(beside.map_or(output, |beside| output.min(capacity - beside)))
    }

    /// Whether a prompt can be computed here, and not only held.
    pub fn can_prefill(&self, prompt: u32) -> Result<(), TooLarge> {
        match self.policy {
            PolicyConfig::Vllm(vllm) if !vllm.chunked_prefill && prompt > self.token_budget() => {
                Err(TooLarge::ForBudget { prompt, budget: self.token_budget() })
            }
            _ => Ok(()),
        }
    }
}
