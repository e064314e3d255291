# A KV router that hears late of what is cached sends requests to the wrong worker.
#
# The turns of a conversation follow each other within a second. Each should go back to the worker
# that has its history. From 10 s on, KV events reach the router 5 s late, so it does not yet know
# which worker that is.
#
# Try: --set events=null
version: 2
name: Stale routing
description: From 10 s on, KV events are 5 s late. Watch prefix hits fall and TTFT rise.
workload:
  synthetic:
    duration: 2m
    rate: 8
    turns: 4
    input_tokens: {mean: 4000, stddev: 500}
    followup_tokens: 100
    output_tokens: {mean: 60, stddev: 15}
    think_time: 300ms
cluster:
  workers: 8
router:
  kind: kv
  prefill_load_scale: 4   # weigh a hit well above load
events:
  - {at: 10s, router: {kv_event_delay: 5s}}
dashboard:
  speed: 3
