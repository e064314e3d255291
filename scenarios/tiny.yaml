# Four requests and eight blocks: small enough to step through pass by pass.
#
# It starts paused; press `.` for each pass. `ada` and `bob` are batched together. `cy` starts as
# `ada` does, and hits her first two blocks. Then the outputs outgrow the cache, and the request
# admitted last is preempted and computed again.
#
# Try: --set engine.num_gpu_blocks=16
version: 2
name: Tiny
description: Press . for one pass. Watch batching, a prefix hit, then a preemption.
workload:
  block_size: 4   # the tokens that one hash id stands for
  requests:
    - {request_id: ada, timestamp: 0, input_length: 10, output_length: 8, hash_ids: [1, 2, 3]}
    - {request_id: bob, timestamp: 0, input_length: 7, output_length: 8, hash_ids: [4, 5]}
    - {request_id: cy, timestamp: 20, input_length: 11, output_length: 6, hash_ids: [1, 2, 6]}
    - {request_id: dee, timestamp: 50, input_length: 5, output_length: 3, hash_ids: [7, 8]}
engine:
  async_scheduling: false
  block_size: 4
  num_gpu_blocks: 8
  max_num_batched_tokens: 16
timing: {kind: constant, pass_ms: 10}
dashboard: {paused: true, view: schedule, speed: 0.02}
