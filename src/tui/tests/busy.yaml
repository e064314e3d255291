# The cluster that the dashboard's tests look at. It is not a built-in scenario, and its timing is
# constant, so that tuning those does not change what the tests see.
name: Busy
description: A wave of long outputs fills four small caches.
workload:
  synthetic:
    duration: 1m
    phases:
      - {duration: 8s, rate: 16}
      - {duration: 12s, rate: 3}
    input_tokens: {min: 300, max: 500}
    output_tokens: {min: 100, max: 400}
    shared_prefix: {groups: 6, tokens: 192}
cluster: {workers: 4}
router: {kind: kv}
engine: {block_size: 16, num_gpu_blocks: 256}
timing: {kind: constant, pass_ms: 20}
slo: {ttft_ms: 1000}
