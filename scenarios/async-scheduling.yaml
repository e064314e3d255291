# The next pass is formed while the GPU runs this one, so a newcomer waits one pass longer.
#
# Real servers do this by default, to hide the scheduler's own time behind the GPU's. The price is
# that it decides without the latest results: it cannot see who has just arrived or just stopped.
#
# Try: --set engine.async_scheduling=false
version: 2
name: Async scheduling
workload:
  requests:
    - {request_id: ada, timestamp: 0, input_length: 8, output_length: 30}
    - {request_id: bob, timestamp: 11500, input_length: 6, output_length: 12, stop_token: true}
engine:
  async_scheduling: true
  block_size: 16
  num_gpu_blocks: 200
  max_num_batched_tokens: 16
timing: {kind: constant, pass_ms: 1000}
dashboard: {view: schedule}
captions:
  - at: 0s
    chapter: Two passes in flight
    text: >-
      While the GPU runs one pass (▶), the scheduler has already formed the next. It books a token
      for ada (◌) before it knows what her last one was.
  - at: 11500ms
    chapter: The wait for the pass ahead
    request: bob
    text: >-
      bob arrives during pass 12, but pass 13 is formed already. He joins pass 14, and has his
      first token after 2.5 s. Without async scheduling it would be 1.5 s.
  - at: 22s
    chapter: One pass too many
    request: bob
    text: >-
      bob will end on a stop token, which nobody can foresee. It comes from pass 25, when pass 26
      is already formed with him in it. That work is thrown away.
