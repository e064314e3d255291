//! The `engine` section. Every key is optional, so that a group or an event can override a few.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

super::layered! {
/// A worker's scheduler and KV cache.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EngineSettings {
    /// Which scheduler to follow. Default: vllm.
    #[serde(alias = "backend", alias = "engine_type")]
    pub kind: Option<EngineKind>,
    /// Tokens in a KV block (SGLang's page). Default: 1 for sglang, 32 for trtllm, or else 64.
    #[serde(alias = "page_size")]
    pub block_size: Option<u32>,
    /// Usable KV blocks on each rank. Default: what fits beside the model, or 16384 without one.
    pub num_gpu_blocks: Option<u32>,
    /// KV capacity in tokens, as a real server logs it, instead of `num_gpu_blocks`.
    pub kv_cache_tokens: Option<u64>,
    /// The most tokens of prompt and output together. Default: no limit.
    pub max_model_len: Option<u32>,
    /// The most requests running at once. Default: the real engine's; 256 in version 1.
    #[serde(alias = "max_running_requests")]
    pub max_num_seqs: Option<u32>,
    /// Reuse the KV of a prefix computed before. Default: true.
    pub enable_prefix_caching: Option<bool>,
    /// Schedulers in each worker, each with its own cache. Default: 1.
    pub dp_size: Option<u32>,
    /// How those ranks work together. Default: shared_experts for a mixture and independent for a
    /// dense model; lockstep without a model, and in version 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dp_mode: Option<DpMode>,
    /// Speculative decoding. Default: off.
    pub speculative: Option<Speculation>,
    /// Another spelling of `speculative.draft_tokens`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub num_speculative_tokens: Option<u32>,
    /// Form the next pass while the GPU runs this one (SGLang's overlap). Default: true in
    /// version 2, false in version 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub async_scheduling: Option<bool>,
    /// The stages that the layers are split over, with a pass in flight for each. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none", alias = "pipeline_parallel_size", alias = "pp_size")]
    pub pipeline_parallel: Option<u32>,
    /// The groups of layers that share the KV blocks. Default: the model's; in version 1, one of
    /// full attention.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_cache_groups: Option<Vec<CacheGroup>>,
    /// vllm, trtllm: the token budget of a pass. Default: vLLM's for the GPU; 8192 in version 1.
    pub max_num_batched_tokens: Option<u32>,
    /// vllm, trtllm: split a prompt over several passes. Default: true.
    pub enable_chunked_prefill: Option<bool>,
    /// vllm, trtllm: the most tokens for one request in a pass it shares. Default: 0, no cap.
    pub long_prefill_token_threshold: Option<u32>,
    /// vllm, trtllm: the order of the queue. Default: fcfs.
    pub scheduling_policy: Option<SchedulingPolicy>,
    /// vllm, trtllm: the least that a pipeline splits a prompt to; 0 for no splitting. Default: 4096.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pp_microbatch_min_tokens: Option<u32>,
    /// vllm: admit a request only when its whole prompt would fit. Default: true.
    pub reserve_full_prompt: Option<bool>,
    /// vllm with fcfs: who is preempted. Default: lifo.
    pub preemption_mode: Option<PreemptionMode>,
    /// trtllm: the most passes for which prefills wait for enough others to fill the token budget,
    /// while requests decode. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_wait_timeout_iters: Option<u32>,
    /// sglang: the decode passes between two looks for new requests. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduler_recv_interval: Option<u32>,
    /// sglang: the order of the queue. Default: fcfs.
    pub schedule_policy: Option<SchedulePolicy>,
    /// sglang: prefill tokens in a pass; a multiple of the block size, or -1 for no chunking.
    /// Default: SGLang's for the GPU; 8192 in version 1.
    pub chunked_prefill_size: Option<i32>,
    /// sglang: a second cap on a pass's prefill. Default: 16384.
    pub max_prefill_tokens: Option<u32>,
    /// sglang: the most output reserved for one request. Default: 4096.
    pub clip_max_new_tokens: Option<u32>,
    /// sglang: scales the reservation for output. Default: 1.
    pub schedule_conservativeness: Option<f64>,
    /// sglang: every request runs to its full length, as in a benchmark, and admission counts on
    /// it. Default: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore_eos: Option<bool>,
    /// sglang: running requests decode inside prefill passes. Default: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enable_mixed_chunk: Option<bool>,
}
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EngineKind {
    /// vLLM V1.
    #[default]
    Vllm,
    /// SGLang.
    Sglang,
    /// TensorRT-LLM with `guaranteed_no_evict`.
    Trtllm,
    /// Batching that is not continuous: the next batch waits until all of this one has ended.
    Static,
}

impl EngineKind {
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Vllm => "vLLM",
            Self::Sglang => "SGLang",
            Self::Trtllm => "TensorRT-LLM",
            Self::Static => "static batching",
        }
    }
}

/// What data-parallel ranks have to do with each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DpMode {
    /// Each has a whole model, and waits for the slowest in every pass.
    Lockstep,
    /// In lockstep, with a mixture's experts spread over all their GPUs.
    SharedExperts,
    /// Each is a worker of its own.
    Independent,
}

/// Layers that keep their KV alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields, try_from = "GroupKeys")]
#[schemars(!try_from)]
pub enum CacheGroup {
    /// They attend to every token.
    Full,
    /// They attend to the latest tokens only.
    SlidingWindow {
        /// How many, the new one included.
        window: u32,
    },
    /// They keep a state of fixed size: Mamba, or linear attention.
    Mamba,
}

/// Read as plain keys, since a tagged enum would ignore a stray one and hide which is wrong.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GroupKeys {
    kind: GroupKind,
    window: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum GroupKind {
    Full,
    SlidingWindow,
    Mamba,
}

impl TryFrom<GroupKeys> for CacheGroup {
    type Error = &'static str;

    fn try_from(GroupKeys { kind, window }: GroupKeys) -> Result<Self, Self::Error> {
        match (kind, window) {
            (GroupKind::SlidingWindow, Some(window)) => Ok(Self::SlidingWindow { window }),
            (GroupKind::SlidingWindow, None) => Err("give its `window`, in tokens"),
            (_, Some(_)) => Err("only `kind: sliding_window` has a `window`"),
            (GroupKind::Full, None) => Ok(Self::Full),
            (GroupKind::Mamba, None) => Ok(Self::Mamba),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SchedulingPolicy {
    /// In order of arrival.
    #[default]
    Fcfs,
    /// Smallest `priority` first; the largest is preempted.
    Priority,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PreemptionMode {
    /// The request admitted last, as vLLM does.
    #[default]
    Lifo,
    /// The request admitted first, of those that have produced a token since.
    Fifo,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SchedulePolicy {
    /// In order of arrival.
    #[default]
    #[serde(alias = "fifo")]
    Fcfs,
    /// Longest cached prefix first.
    Lpm,
}

/// Speculative decoding: each decode also checks some draft tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Speculation {
    /// Draft tokens for each decode, 1 to 16.
    pub draft_tokens: Option<u32>,
    /// The chance, 0 to 1, that each draft is accepted when those before it were. Drafts past the
    /// end of the list are refused. Default: 0.85, 0.3.
    pub accept_rates: Option<Vec<f64>>,
}
