//! Each engine's defaults. A key applies to an engine if it has one here.

use super::{EngineKind, EngineSettings, Speculation};

const ACCEPT_RATES: [f64; 2] = [0.85, 0.3];

impl EngineSettings {
    /// Every key that applies to its kind, but for the size of the cache, and no other key.
    pub fn resolved(&self) -> Self {
        let speculative = self.speculative.as_ref().map(|given| {
            let mut rates = given.accept_rates.clone().unwrap_or(ACCEPT_RATES.to_vec());
            rates.resize(given.draft_tokens as usize, 0.0);
            Speculation { accept_rates: Some(rates), ..*given }
        });
        let Self { num_gpu_blocks, max_model_len, .. } = *self;
        Self { num_gpu_blocks, max_model_len, speculative, ..self.over(&self.defaults()) }
    }

    fn defaults(&self) -> Self {
        let kind = self.kind.unwrap_or_default();
        let common = Self {
            kind: Some(kind),
            max_num_seqs: Some(256),
            enable_prefix_caching: Some(true),
            dp_size: Some(1),
            ..Self::default()
        };
        let budgeted = Self {
            max_num_batched_tokens: Some(8192),
            enable_chunked_prefill: Some(true),
            long_prefill_token_threshold: Some(0),
            scheduling_policy: Some(Default::default()),
            ..common.clone()
        };
        let chunk = 8192_u32.next_multiple_of(self.block_size.unwrap_or(1).max(1));
        match kind {
            EngineKind::Vllm => Self {
                block_size: Some(64),
                reserve_full_prompt: Some(true),
                preemption_mode: Some(Default::default()),
                ..budgeted
            },
            EngineKind::Trtllm => Self { block_size: Some(32), ..budgeted },
            EngineKind::Sglang => Self {
                block_size: Some(1),
                schedule_policy: Some(Default::default()),
                chunked_prefill_size: Some(chunk as i32),
                max_prefill_tokens: Some(16_384),
                clip_max_new_tokens: Some(4096),
                schedule_conservativeness: Some(1.0),
                ..common
            },
        }
    }
}
