# A pipeline keeps its stages busy only if there are as many batches as stages.
#
# The model's layers are split over three GPUs, and a pass goes through them in turn. A request's
# next token needs its last, so it can be in only one pass at a time.
#
# Try: --set engine.pipeline_parallel=1
version: 2
name: Pipeline
workload:
  requests:
    - {request_id: ada, timestamp: 0, input_length: 8, output_length: 16}
    - {request_id: bob, timestamp: 12000, input_length: 31, output_length: 8}
    - {request_id: cy, timestamp: 12000, input_length: 16, output_length: 7}
    - {request_id: dee, timestamp: 25000, input_length: 192, output_length: 4}
engine:
  async_scheduling: false
  pipeline_parallel: 3
  block_size: 16
  num_gpu_blocks: 200
  max_num_batched_tokens: 16
timing: {kind: constant, pass_ms: 500}   # in each stage
dashboard: {view: schedule, schedule: {span: 9s}}
captions:
  - at: 0s
    chapter: Bubbles
    text: >-
      Each pass goes through three stages, a lane each. ada's next pass needs the token of her
      last, so while one stage works the other two stand idle.
  - at: 12s
    chapter: Filling the pipeline
    text: >-
      bob and cy get passes of their own, which follow hers through the stages. Now all three are
      busy, and ada's tokens come just as fast as before.
  - at: 25s
    chapter: A long prompt
    request: dee
    text: >-
      The chunks of one prompt do not wait for each other, so dee fills the pipeline alone. Her 12
      chunks take 7 s, not 18.
