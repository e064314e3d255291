//! Each engine's defaults, which are all that a scenario's version chooses. A key applies to an
//! engine if it has one here.

use super::{CacheGroup, EngineKind, EngineSettings, MAX_TOKENS, Speculation};

const ACCEPT_RATES: [f64; 2] = [0.85, 0.3];

/// What the defaults depend on.
#[derive(Clone, Copy, Debug, Default)]
pub enum Defaults {
    #[default]
    Version1,
    /// Those of vLLM 0.35.0 and SGLang 1.0.1, on a GPU with this much memory. vLLM gives an A100 or
    /// a GB10 the limits of a small one.
    Version2 { gpu_gib: f64, has_small_batches: bool },
}

impl Defaults {
    pub fn are_real(self) -> bool {
        matches!(self, Self::Version2 { .. })
    }
}

impl EngineSettings {
    /// Every key that applies to its kind, but for the size of the cache, and no other key.
    pub fn resolved(&self, defaults: Defaults) -> Self {
        let speculative = self.draft_tokens().map(|drafts| {
            let given = self.speculative.as_ref().and_then(|given| given.accept_rates.clone());
            let mut rates = given.unwrap_or(ACCEPT_RATES.to_vec());
            rates.resize(drafts as usize, 0.0);
            Speculation { draft_tokens: Some(drafts), accept_rates: Some(rates) }
        });
        let Self { num_gpu_blocks, max_model_len, dp_mode, .. } = *self;
        let mut all = Self {
            num_gpu_blocks,
            max_model_len,
            dp_mode,
            speculative,
            ..self.over(&self.defaults(defaults))
        };
        all.kv_cache_groups.take_if(|groups| *groups == [CacheGroup::Full]);
        if all.kind == Some(EngineKind::Sglang) && all.pipeline_parallel > Some(1) {
            all.async_scheduling = Some(false);
        }
        all
    }

    /// Under either of its spellings.
    pub fn draft_tokens(&self) -> Option<u32> {
        self.num_speculative_tokens.or(self.speculative.as_ref().and_then(|it| it.draft_tokens))
    }

    fn defaults(&self, defaults: Defaults) -> Self {
        let kind = self.kind.unwrap_or_default();
        let common = Self {
            kind: Some(kind),
            max_num_seqs: Some(256),
            enable_prefix_caching: Some(true),
            dp_size: Some(1),
            async_scheduling: Some(matches!(defaults, Defaults::Version2 { .. })),
            pipeline_parallel: Some(1),
            kv_cache_groups: Some(vec![CacheGroup::Full]),
            ..Self::default()
        };
        let budgeted = Self {
            max_num_batched_tokens: Some(8192),
            enable_chunked_prefill: Some(true),
            long_prefill_token_threshold: Some(0),
            scheduling_policy: Some(Default::default()),
            pp_microbatch_min_tokens: (self.pipeline_parallel > Some(1)).then_some(4096),
            ..common.clone()
        };
        match kind {
            EngineKind::Vllm => Self {
                block_size: Some(64),
                reserve_full_prompt: Some(true),
                preemption_mode: Some(Default::default()),
                ..self.vllm_limits(defaults).or(&budgeted)
            },
            EngineKind::Trtllm => {
                Self { block_size: Some(32), batch_wait_timeout_iters: Some(0), ..budgeted }
            }
            EngineKind::Sglang => Self {
                block_size: Some(1),
                schedule_policy: Some(Default::default()),
                clip_max_new_tokens: Some(4096),
                schedule_conservativeness: Some(1.0),
                scheduler_recv_interval: Some(1),
                ignore_eos: Some(false),
                enable_mixed_chunk: Some(false),
                ..self.sglang_limits(defaults).or(&common)
            },
            EngineKind::Static => Self { block_size: Some(64), kv_cache_groups: None, ..common },
        }
    }

    fn vllm_limits(&self, defaults: Defaults) -> Self {
        let Defaults::Version2 { gpu_gib, has_small_batches } = defaults else {
            return Self::default();
        };
        let (mut budget, sequences) = match gpu_gib {
            160.0.. => (16_384, 1024),
            70.0.. if !has_small_batches => (8192, 1024),
            _ => (2048, 256),
        };
        // With no stated context, the longest is what the cache holds.
        let cache = self.num_gpu_blocks.unwrap_or(0).saturating_mul(self.block_size.unwrap_or(64));
        if self.enable_chunked_prefill == Some(false) {
            budget = self.max_model_len.unwrap_or(cache.min(MAX_TOKENS)).max(budget);
        }
        if let Some(context) = self.max_model_len {
            budget = context.saturating_mul(self.max_num_seqs.unwrap_or(sequences)).min(budget);
        }
        let sequences = self.max_num_batched_tokens.unwrap_or(budget).min(sequences);
        Self {
            max_num_batched_tokens: Some(budget),
            max_num_seqs: Some(sequences),
            ..Self::default()
        }
    }

    fn sglang_limits(&self, defaults: Defaults) -> Self {
        let page_size = self.block_size.unwrap_or(1).max(1);
        let (mut chunk, mut max_prefill_tokens, mut max_num_seqs) = (8192_u32, 16_384, None);
        if let Defaults::Version2 { gpu_gib, .. } = defaults {
            chunk = match gpu_gib {
                160.0.. => 16_384,
                60.0.. => 8192,
                20.0.. => 4096,
                _ => 2048,
            };
            max_prefill_tokens = self.chunked_prefill_size.unwrap_or(0).max(16_384) as u32;
            let tokens = u64::from(self.num_gpu_blocks.unwrap_or(0)) * u64::from(page_size);
            let by_context =
                self.max_model_len.map_or(0, |context| 512 * tokens / u64::from(context));
            max_num_seqs = Some(by_context.clamp(2048, 4096).min(tokens / 2).max(1) as u32);
        }
        Self {
            chunked_prefill_size: Some(chunk.next_multiple_of(page_size) as i32),
            max_prefill_tokens: Some(max_prefill_tokens),
            max_num_seqs,
            ..Self::default()
        }
    }
}
