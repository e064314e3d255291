//! The one table between scenario keys and the flags of vLLM 0.35.0 and SGLang 1.0.1.

use crate::scenario::EngineKind;

/// A key, and each engine's spellings of its flag, the usual one first.
pub struct Row {
    pub key: &'static str,
    pub form: Form,
    vllm: &'static str,
    sglang: &'static str,
}

/// How a flag's value stands to its key's.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Text,
    Number,
    /// A flag that begins with `--disable-` says the opposite of its key.
    Switch,
    /// Pairs of the flag's word and the key's. The first for a key's word is the one written.
    Words(&'static [(&'static str, &'static str)]),
    /// Bytes for the flag, and GiB for the key.
    Bytes,
    /// The flag counts one more: vLLM's reserved block, or the token that SGLang's drafts follow.
    OneMore,
}

impl Row {
    pub fn spellings(&self, engine: EngineKind) -> impl Iterator<Item = &'static str> + use<> {
        if engine == EngineKind::Sglang { self.sglang } else { self.vllm }.split_whitespace()
    }

    pub fn flag(&self, engine: EngineKind) -> Option<&'static str> {
        self.spellings(engine).next()
    }
}

pub const fn row(key: &'static str, form: Form, vllm: &'static str, sglang: &'static str) -> Row {
    Row { key, form, vllm, sglang }
}

const PRECISIONS: Form = Form::Words(&[
    ("fp8", "fp8"),
    ("fbgemm_fp8", "fp8"),
    ("modelopt_fp8", "fp8"),
    ("w8a8_fp8", "fp8"),
    ("mxfp4", "fp4"),
    ("modelopt_fp4", "nvfp4"),
    ("awq", "int4"),
    ("awq_marlin", "int4"),
    ("gptq", "int4"),
    ("gptq_marlin", "int4"),
    ("moe_wna16", "int4"),
]);

const CACHE_TYPES: Form = Form::Words(&[
    ("auto", "bf16"),
    ("bf16", "bf16"),
    ("bfloat16", "bf16"),
    ("float16", "bf16"),
    ("fp8_e4m3", "fp8"),
    ("fp8_e5m2", "fp8"),
    ("fp8", "fp8"),
    ("fp8_ds_mla", "fp8"),
]);

const QUEUE_ORDERS: Form = Form::Words(&[("fcfs", "fcfs"), ("priority", "priority")]);
const PREFILL_ORDERS: Form = Form::Words(&[("fcfs", "fcfs"), ("lpm", "lpm")]);
const OFFLOADS: Form =
    Form::Words(&[("write_through", "write_through"), ("write_back", "on_eviction")]);

#[rustfmt::skip]
pub const KEYS: &[Row] = {
    use Form::*;
    &[
        row("timing.model", Text, "--model --model-tag", "--model-path --model"),
        row("timing.tensor_parallel", Number, "--tensor-parallel-size -tp", "--tp-size --tensor-parallel-size --tp"),
        row("engine.pipeline_parallel", Number, "--pipeline-parallel-size -pp", "--pp-size --pipeline-parallel-size --pp"),
        row("engine.dp_size", Number, "--data-parallel-size -dp", "--dp-size --data-parallel-size --dp"),
        row("timing.expert_parallel", Switch, "--enable-expert-parallel -ep", ""),
        row("timing.precision", PRECISIONS, "--quantization -q", "--quantization"),
        row("timing.kv_cache_dtype", CACHE_TYPES, "--kv-cache-dtype", "--kv-cache-dtype"),
        row("timing.gpu_memory_utilization", Number, "--gpu-memory-utilization --device-memory-utilization", "--mem-fraction-static"),
        row("timing.kv_cache_memory_gib", Bytes, "--kv-cache-memory-bytes", ""),
        row("engine.num_gpu_blocks", OneMore, "--num-gpu-blocks-override", ""),
        row("engine.kv_cache_tokens", Number, "", "--max-total-tokens"),
        row("engine.block_size", Number, "--block-size", "--page-size"),
        row("engine.max_model_len", Number, "--max-model-len", "--context-length"),
        row("engine.max_num_seqs", Number, "--max-num-seqs", "--max-running-requests"),
        row("engine.max_num_batched_tokens", Number, "--max-num-batched-tokens", ""),
        row("engine.chunked_prefill_size", Number, "", "--chunked-prefill-size"),
        row("engine.max_prefill_tokens", Number, "", "--max-prefill-tokens"),
        row("engine.enable_prefix_caching", Switch, "--enable-prefix-caching", "--disable-radix-cache"),
        row("engine.enable_chunked_prefill", Switch, "--enable-chunked-prefill", ""),
        row("engine.enable_mixed_chunk", Switch, "", "--enable-mixed-chunk"),
        row("engine.async_scheduling", Switch, "--async-scheduling", "--disable-overlap-schedule"),
        row("engine.long_prefill_token_threshold", Number, "--long-prefill-token-threshold", ""),
        row("engine.pp_microbatch_min_tokens", Number, "--pp-microbatch-min-tokens", ""),
        row("engine.reserve_full_prompt", Switch, "--scheduler-reserve-full-isl", ""),
        row("engine.scheduling_policy", QUEUE_ORDERS, "--scheduling-policy", ""),
        row("engine.schedule_policy", PREFILL_ORDERS, "", "--schedule-policy"),
        row("engine.schedule_conservativeness", Number, "", "--schedule-conservativeness"),
        row("engine.scheduler_recv_interval", Number, "", "--scheduler-recv-interval"),
        row("engine.speculative.draft_tokens", Number, "--speculative-config.num_speculative_tokens", ""),
        row("engine.speculative.draft_tokens", OneMore, "", "--speculative-num-draft-tokens"),
        row("kv_tiers.offload", OFFLOADS, "", "--hicache-write-policy"),
        row("faults.max_queue", Number, "", "--max-queued-requests"),
    ]
};

/// SGLang multiplies `--schedule-conservativeness` by this under DP attention.
pub const DP_ATTENTION_CONSERVATIVENESS: f64 = 0.3;

pub const GIB: f64 = (1_u64 << 30) as f64;
