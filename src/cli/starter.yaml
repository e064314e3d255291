# A kvscope scenario. Only `workload` is required; `kvscope check FILE` shows the defaults.
# Any key can be changed for one run:  kvscope run FILE --set cluster.workers=8
version: 2
name: My scenario
description: What to watch for, shown in the dashboard.
seed: 0

workload:
  synthetic:
    duration: 2m
    rate: 20                    # requests a second, arriving at random
    input_tokens: {distribution: lognormal, mean: 2000, stddev: 1000}
    output_tokens: {mean: 200, stddev: 50}
    shared_prefix: {groups: 8, ratio: 0.5}   # eight prefixes, each half of a prompt
  # Or, in place of `synthetic`, replay a trace. Its path is relative to this file.
  # trace: {path: trace.jsonl, limit: 5000}
  speedup: 1.0                  # 2 doubles the load
  # concurrency: 64             # closed loop: keep this many in flight

cluster:
  workers: 4
  # Or, in place of `workers`, disaggregate:
  # prefill: {workers: 2}
  # decode: {workers: 2}
  # kv_transfer: {gigabytes_per_second: 25}

router:
  kind: kv                      # or round_robin, least_loaded, cache_aware, llm_d, session…

engine:
  kind: vllm                    # vllm, sglang or trtllm
  block_size: 64
  # num_gpu_blocks: 6000        # default: what fits beside the model
  max_num_seqs: 256
  max_num_batched_tokens: 8192
  enable_prefix_caching: true
  enable_chunked_prefill: true

timing:
  kind: roofline                # or constant, polynomial, table
  model: llama-3.1-8b
  gpu: h100-sxm
  tensor_parallel: 1

slo: {ttft_ms: 2000, tpot_ms: 50, percentile: 99}

# events:
#   - {at: 30s, scale_to: 6}
#   - {at: 60s, fail_worker: 3}
