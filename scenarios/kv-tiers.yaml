# Loading an evicted prefix from host memory or disk beats computing it again.
#
# The 30 documents in use are six times what the GPU holds. Host memory keeps half of them, and
# the disk the rest. Copying one back takes a fraction of the time that prefilling it does.
#
# Try: --set kv_tiers=null
version: 2
name: KV tiers
description: The host and disk tiers fill, then serve the hits that the GPU is too small for.
workload:
  synthetic:
    duration: 3m
    rate: 6
    input_tokens: {min: 6100, max: 6300}
    output_tokens: {mean: 60, stddev: 15}
    shared_prefix: {groups: 30, tokens: 6000, skew: 0.5}
cluster:
  workers: 2
engine:
  block_size: 64
  num_gpu_blocks: 500
kv_tiers:
  host: {blocks: 1500}
  disk: {blocks: 6000, gigabytes_per_second: 14}
dashboard:
  speed: 4
