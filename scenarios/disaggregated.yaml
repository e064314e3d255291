# With prompts computed in a pool of their own, no prefill interrupts a decode.
#
# On a worker that does both, every long prompt holds up the tokens of all the others. Here two
# workers only prefill and two only decode, and the KV moves between them. Tokens come evenly; the
# price is the transfer, and a queue at the smaller prefill pool.
#
# Try: kvscope compare disaggregated --vs 'cluster={workers: 4}'
version: 2
name: Disaggregated
description: KV moves from the prefill pool to the decode pool, and ITL stays flat.
workload:
  synthetic:
    duration: 2m
    rate: 7
    input_tokens: {distribution: lognormal, mean: 5000, stddev: 2000}
    output_tokens: {mean: 300, stddev: 80}
cluster:
  prefill: {workers: 2}
  decode: {workers: 2}
  kv_transfer: {gigabytes_per_second: 10}
router:
  kind: least_loaded
engine:
  block_size: 64
  num_gpu_blocks: 2000
slo: {ttft_ms: 2000, tpot_ms: 20}
dashboard:
  speed: 2
