# Four kinds of worker get the same traffic, and each pays for it differently.
#
#   vllm         admits eagerly, and preempts when the outputs outgrow the cache
#   trtllm       reserves each whole output first: it never preempts, but queues
#   speculative  checks draft tokens, so requests finish in fewer passes and free their blocks
#   dp2          has two data-parallel ranks, each with a scheduler and a cache, which share the load
#
# Try: --set cluster.groups.1.engine.kind=vllm
version: 2
name: Mixed engines
description: w0 preempts, w1 queues instead, w2 speculates its way out, and w3 has two ranks.
workload:
  synthetic:
    duration: 2m
    phases:
      - {duration: 8s, rate: 22}
      - {duration: 16s, rate: 4}
    input_tokens: {mean: 300, stddev: 50}
    output_tokens: {min: 500, max: 1100}
cluster:
  groups:
    - {name: vllm}
    - {name: trtllm, engine: {kind: trtllm}}
    - {name: speculative, engine: {speculative: {draft_tokens: 3, accept_rates: [0.85, 0.7, 0.5]}}}
    - {name: dp2, engine: {dp_size: 2, dp_mode: lockstep}}
engine:
  block_size: 16
  num_gpu_blocks: 1200
dashboard:
  speed: 2
