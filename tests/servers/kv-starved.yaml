# vllm bench serve measured a mean TTFT of 11431.3 ms, and a mean ITL of 123.66 ms.
version: 2
workload:
  trace: {path: kv-starved.csv, time_unit: ms}
engine: {block_size: 16, num_gpu_blocks: 317, max_model_len: 4096, max_num_batched_tokens: 2048, max_num_seqs: 256}
timing: {kind: table, path: passes.csv, request_overhead_ms: 60}
