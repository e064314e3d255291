//! An engine's settings with every default filled in, and what follows from them alone.

use super::Misfit;
use crate::scenario::{
    EngineKind, EngineSettings, PreemptionMode, SchedulePolicy, SchedulingPolicy, Speculation,
};

const DEFAULT_ACCEPT_RATES: [f64; 2] = [0.85, 0.3];
/// Without a model to size the cache by.
pub const DEFAULT_BLOCKS: u32 = 16_384;

#[derive(Clone, Debug)]
pub struct Limits {
    pub kind: EngineKind,
    pub block_size: u32,
    pub num_blocks: u32,
    pub max_model_len: Option<u32>,
    pub max_num_seqs: u32,
    pub prefix_caching: bool,
    pub dp_size: u32,
    /// One for each draft token.
    pub accept_rates: Vec<f64>,

    pub max_num_batched_tokens: u32,
    pub chunked_prefill: bool,
    pub long_prefill_token_threshold: u32,
    pub scheduling_policy: SchedulingPolicy,
    pub reserve_full_prompt: bool,
    pub preemption_mode: PreemptionMode,

    pub schedule_policy: SchedulePolicy,
    pub chunked_prefill_size: Option<u32>,
    pub max_prefill_tokens: u32,
    pub clip_max_new_tokens: u32,
    pub schedule_conservativeness: f64,
}

impl Limits {
    pub fn new(settings: &EngineSettings) -> Self {
        let kind = settings.kind.unwrap_or_default();
        let default_block_size = match kind {
            EngineKind::Vllm => 64,
            EngineKind::Sglang => 1,
            EngineKind::Trtllm => 32,
        };
        let block_size = settings.block_size.unwrap_or(default_block_size).max(1);
        let default_chunk = 8192_u32.next_multiple_of(block_size);
        Self {
            kind,
            block_size,
            num_blocks: settings.num_gpu_blocks.unwrap_or(DEFAULT_BLOCKS),
            max_model_len: settings.max_model_len,
            max_num_seqs: settings.max_num_seqs.unwrap_or(256),
            prefix_caching: settings.enable_prefix_caching.unwrap_or(true),
            dp_size: settings.dp_size.unwrap_or(1),
            accept_rates: settings.speculative.as_ref().map(accept_rates).unwrap_or_default(),
            max_num_batched_tokens: settings.max_num_batched_tokens.unwrap_or(8192),
            chunked_prefill: settings.enable_chunked_prefill.unwrap_or(true),
            long_prefill_token_threshold: settings.long_prefill_token_threshold.unwrap_or(0),
            scheduling_policy: settings.scheduling_policy.unwrap_or_default(),
            reserve_full_prompt: settings.reserve_full_prompt.unwrap_or(true),
            preemption_mode: settings.preemption_mode.unwrap_or_default(),
            schedule_policy: settings.schedule_policy.unwrap_or_default(),
            chunked_prefill_size: match settings.chunked_prefill_size {
                Some(size) => u32::try_from(size).ok(),
                None => Some(default_chunk),
            },
            max_prefill_tokens: settings.max_prefill_tokens.unwrap_or(16_384),
            clip_max_new_tokens: settings.clip_max_new_tokens.unwrap_or(4096),
            schedule_conservativeness: settings.schedule_conservativeness.unwrap_or(1.0),
        }
    }

    /// The same as settings, with only the keys that apply to its kind.
    pub fn settings(&self) -> EngineSettings {
        let (vllm, sglang) = (self.kind == EngineKind::Vllm, self.kind == EngineKind::Sglang);
        EngineSettings {
            kind: Some(self.kind),
            block_size: Some(self.block_size),
            num_gpu_blocks: Some(self.num_blocks),
            kv_cache_tokens: None,
            max_model_len: self.max_model_len,
            max_num_seqs: Some(self.max_num_seqs),
            enable_prefix_caching: Some(self.prefix_caching),
            dp_size: Some(self.dp_size),
            speculative: (self.draft_tokens() > 0).then(|| Speculation {
                draft_tokens: self.draft_tokens(),
                accept_rates: Some(self.accept_rates.clone()),
            }),
            max_num_batched_tokens: (!sglang).then_some(self.max_num_batched_tokens),
            enable_chunked_prefill: (!sglang).then_some(self.chunked_prefill),
            long_prefill_token_threshold: (!sglang).then_some(self.long_prefill_token_threshold),
            scheduling_policy: (!sglang).then_some(self.scheduling_policy),
            reserve_full_prompt: vllm.then_some(self.reserve_full_prompt),
            preemption_mode: vllm.then_some(self.preemption_mode),
            schedule_policy: sglang.then_some(self.schedule_policy),
            chunked_prefill_size: sglang
                .then(|| self.chunked_prefill_size.map_or(-1, |size| size as i32)),
            max_prefill_tokens: sglang.then_some(self.max_prefill_tokens),
            clip_max_new_tokens: sglang.then_some(self.clip_max_new_tokens),
            schedule_conservativeness: sglang.then_some(self.schedule_conservativeness),
        }
    }

    pub fn draft_tokens(&self) -> u32 {
        self.accept_rates.len() as u32
    }

    /// The most that one pass prefills.
    pub fn token_budget(&self) -> u32 {
        match (self.kind, self.chunked_prefill_size) {
            (EngineKind::Sglang, Some(chunk)) => chunk.min(self.max_prefill_tokens),
            (EngineKind::Sglang, None) => self.max_prefill_tokens,
            _ => self.max_num_batched_tokens,
        }
    }

    pub fn blocks_for(&self, tokens: u32) -> u32 {
        tokens.div_ceil(self.block_size)
    }

    /// The blocks to add to `held` ones, so that `tokens` fit.
    #[inline]
    pub fn growth(&self, held: u32, tokens: u32) -> u32 {
        // Usually none, which needs no division to tell.
        if tokens <= held * self.block_size { 0 } else { self.blocks_for(tokens) - held }
    }

    /// The output that a request will produce here, or why it could never run. Whatever this
    /// accepts can finish when alone, so no request blocks a queue for ever.
    pub fn fit(&self, prompt: u32, output: u32) -> Result<u32, Misfit> {
        let output = match self.max_model_len {
            Some(limit) if prompt >= limit => return Err(Misfit::ModelLength { prompt, limit }),
            Some(limit) => output.min(limit - prompt),
            None => output,
        };
        let capacity = self.num_blocks.saturating_mul(self.block_size);
        let needed = match self.kind {
            // The last token is never computed.
            EngineKind::Vllm => prompt + output.saturating_sub(1),
            // These two shorten an output that would not fit.
            EngineKind::Trtllm => prompt + output.min(1),
            EngineKind::Sglang => (self.sglang_overhead(prompt) + output.min(1)).max(prompt + 7),
        };
        if needed > capacity {
            return Err(Misfit::Cache { tokens: needed, capacity });
        }
        Ok(match self.kind {
            EngineKind::Vllm => output,
            EngineKind::Trtllm => output.min(capacity - prompt),
            EngineKind::Sglang => output.min(capacity - self.sglang_overhead(prompt)),
        })
    }

    /// Whether a prompt can be computed here, and not only held.
    pub fn can_prefill(&self, prompt: u32) -> Result<(), Misfit> {
        let budget = self.max_num_batched_tokens;
        let fits = self.kind == EngineKind::Sglang || self.chunked_prefill || prompt <= budget;
        if fits { Ok(()) } else { Err(Misfit::Budget { prompt, budget }) }
    }

    /// The prompt's pages, a spare page and a spare token.
    fn sglang_overhead(&self, prompt: u32) -> u32 {
        (self.blocks_for(prompt) + 1) * self.block_size + 1
    }
}

fn accept_rates(speculation: &Speculation) -> Vec<f64> {
    let mut rates = speculation.accept_rates.clone().unwrap_or(DEFAULT_ACCEPT_RATES.to_vec());
    rates.resize(speculation.draft_tokens as usize, 0.0);
    rates
}
