# Short prompts with long outputs outgrow the cache, and work is thrown away.
#
# vLLM admits a request when its prompt fits, whatever it goes on to generate. Here every request
# grows to several times its prompt. When the blocks run out, the newest request loses all of its
# KV, waits, and computes it again: its user sees the output freeze.
#
# Try: --set engine.max_num_seqs=16
version: 2
name: Preemption storm
description: KV climbs to 100%, then preemptions come in volleys. Recomputed tokens are pure waste.
workload:
  synthetic:
    duration: 2m
    phases:
      - {duration: 10s, rate: 12}
      - {duration: 14s, rate: 2}
    input_tokens: {mean: 300, stddev: 50}
    output_tokens: {min: 500, max: 1100}
cluster:
  workers: 2
router:
  kind: least_loaded
engine:
  block_size: 16
  num_gpu_blocks: 1200
slo: {ttft_ms: 2000, tpot_ms: 50}
dashboard:
  speed: 2
