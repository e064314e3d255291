# An agent's prompt grows with every turn, but only the new part needs computing.
#
# Each turn repeats all earlier prompts and outputs, and adds a tool's result. Between turns, two
# sub-requests run in parallel and the next turn waits for both. If every request goes back to the
# worker with the history, nearly all of it is a cache hit.
#
# Try: --set router.kind=round_robin
version: 2
name: Agents
description: Prompts grow turn by turn, yet TTFT stays low, since each turn reuses the one before.
workload:
  synthetic:
    duration: 2m
    rate: 2   # new conversations
    turns: {min: 3, max: 6}
    fan_out: 2
    input_tokens: {mean: 4000, stddev: 800}
    followup_tokens: {mean: 300, stddev: 80}
    output_tokens: {mean: 100, stddev: 30}
    think_time: {mean: 500ms}
cluster:
  workers: 8
router:
  kind: kv
  prefill_load_scale: 4   # weigh a hit well above load
dashboard:
  speed: 3
