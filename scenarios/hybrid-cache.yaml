# Layers with a sliding window give their old blocks back, so a long output needs less memory.
#
# Many models mix full attention with layers that see only the last few tokens, or that keep one
# state of fixed size. Each kind of layer is a cache group, with a block table of its own, and all
# groups share one pool. w0 has a window beside its full attention, and w1 a Mamba state.
#
# Try: --set 'cluster.groups.0.engine.kv_cache_groups=[{kind: full}]'
version: 2
name: Hybrid cache
workload:
  block_size: 4   # the tokens that one hash id stands for
  requests:
    - {request_id: ada, worker: 0, timestamp: 0, input_length: 6, output_length: 23}
    - {request_id: bob, worker: 1, timestamp: 24000, input_length: 9, output_length: 10, hash_ids: [1, 2, 3]}
    - {request_id: cy, worker: 1, timestamp: 38000, input_length: 10, output_length: 9, hash_ids: [1, 2, 4]}
cluster:
  groups:
    - name: window
      engine: {kv_cache_groups: [{kind: full}, {kind: sliding_window, window: 5}]}
    - name: mamba
      engine: {kv_cache_groups: [{kind: full}, {kind: mamba}]}
engine:
  async_scheduling: false
  block_size: 4
  num_gpu_blocks: 16
  max_model_len: 32
  max_num_batched_tokens: 12
timing: {kind: constant, pass_ms: 1000}
dashboard: {view: worker}
captions:
  - at: 0s
    chapter: A sliding window
    worker: 0
    text: >-
      ada has two block tables. Her global layers attend to every token, so that table grows by a
      block every four passes.
  - at: 11s
    text: >-
      Her other layers see only the last 5 tokens. The window slides on and gives back the blocks
      behind it (·), so it never holds more than two.
  - at: 24s
    chapter: A recurrent state
    worker: 1
    text: >-
      A Mamba layer sums all tokens up in one state (◆), which does not grow however long bob goes
      on. The state near the end of his prompt is saved (◇).
  - at: 38s
    text: >-
      cy starts as bob did. She can skip those 8 tokens only because both are cached: their
      global blocks, and the state saved after them.
