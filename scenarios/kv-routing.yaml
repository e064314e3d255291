# Sending a prompt where its prefix is cached makes four small caches one big one.
#
# There are 24 documents, and a worker's cache holds about eight. Round robin shows every document
# to every worker, so each is evicted before it comes round again. From 10 s on, the KV router
# sends a request to the worker that has its document.
#
# Try: --set events=null
version: 2
name: KV routing
description: The router changes from round robin to KV-aware at 10 s. Watch prefix hits and TTFT.
workload:
  synthetic:
    duration: 2m
    rate: 32
    input_tokens: {min: 4100, max: 4300}
    output_tokens: {mean: 80, stddev: 20}
    shared_prefix: {groups: 24, tokens: 4000}
cluster:
  workers: 4
router:
  kind: round_robin
engine:
  block_size: 64
  num_gpu_blocks: 640
events:
  - {at: 10s, router: {kind: kv, prefill_load_scale: 4}}   # weigh a hit well above load
dashboard:
  speed: 3
