# Waves of traffic fill the caches: queues grow and requests are preempted.
#
# Six workers with small KV caches take a load that swings every half minute. In a lull all is
# well. In a wave the outputs in flight outgrow the caches, the newest requests are preempted, and
# arrivals queue for blocks.
#
# Try: --set cluster.workers=10
version: 2
name: Rush hour
description: >-
  Each wave fills the KV caches. Watch the queues grow and preemptions follow, then drain in the lull.
workload:
  synthetic:
    duration: 10m
    phases:
      - {duration: 5s, rate: 100}
      - {duration: 3s, rate: 100, ramp_to: 15}
      - {duration: 18s, rate: 15}
      - {duration: 4s, rate: 15, ramp_to: 60}
    input_tokens: {distribution: lognormal, mean: 1400, stddev: 700, min: 600, max: 8000}
    output_tokens: {distribution: lognormal, mean: 350, stddev: 250, max: 2000}
    shared_prefix: {groups: 12, tokens: 512, skew: 0.8}   # system prompts
cluster:
  workers: 6
router:
  kind: kv
engine:
  block_size: 16
  num_gpu_blocks: 3000   # 48,000 tokens: about a tenth of what this GPU could hold
slo: {ttft_ms: 2000, tpot_ms: 50}
dashboard:
  speed: 2
