# A healthy cluster: batching absorbs the load, and nothing waits.
#
# Each worker decodes a dozen requests in every pass, for about the price of one. Queues stay
# empty, the caches have room, and latency is flat. This is the picture to compare the others with.
#
# Try: --set engine.max_num_seqs=4
version: 2
name: Steady
description: Queues stay empty and latency is flat, because each pass serves many requests at once.
workload:
  synthetic:
    duration: 3m
    rate: 32
    input_tokens: {distribution: lognormal, mean: 1000, stddev: 500}
    output_tokens: {distribution: lognormal, mean: 200, stddev: 100}
cluster:
  workers: 4
router:
  kind: least_loaded
engine:
  block_size: 64
  num_gpu_blocks: 1000
slo: {ttft_ms: 500, tpot_ms: 25}
dashboard:
  speed: 2
