# vllm bench serve measured a mean TTFT of 458.9 ms, and a mean ITL of 119.28 ms.
# Each prompt starts with one of five prefixes. The benchmark does not say which, so they take turns.
version: 2
workload:
  trace: {path: shared-prefixes.csv, time_unit: ms}
  block_size: 768
engine: {num_gpu_blocks: 4368, max_model_len: 8192}
timing: {kind: table, path: passes.csv, request_overhead_ms: 60}
