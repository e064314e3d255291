# Prompts that start alike are prefilled once, and first tokens come sooner.
#
# Every prompt is one of eight long documents and a short question. The first request for a
# document pays for it; later ones find its blocks in the cache and compute only the question.
#
# Try: kvscope compare prefix-caching --vs engine.enable_prefix_caching=false
version: 2
name: Prefix caching
description: The hit rate climbs as the eight documents are cached, and TTFT falls with it.
workload:
  synthetic:
    duration: 2m
    rate: 5
    input_tokens: {min: 6100, max: 6400}
    output_tokens: {mean: 120, stddev: 30}
    shared_prefix: {groups: 8, tokens: 6000}
cluster:
  workers: 2
engine:
  block_size: 64
  num_gpu_blocks: 1200
slo: {ttft_ms: 500, percentile: 95}
dashboard:
  speed: 2
