# SGLang serves the longest cached prefix first, and gets more from its radix tree.
#
# A backlog of questions about 16 documents meets a cache that holds about four. Taken in order of
# arrival, they would keep evicting each other's documents. `lpm` takes first the requests whose
# document is in the tree already.
#
# Try: --set engine.schedule_policy=fcfs
version: 2
name: SGLang radix tree
description: Each branch of the tree is a document. The queue is served by longest cached prefix.
workload:
  synthetic:
    requests: 2000
    input_tokens: {min: 3100, max: 3300}
    output_tokens: {mean: 60, stddev: 15}
    shared_prefix: {groups: 16, tokens: 3000}
  concurrency: 64   # a closed loop keeps the queue full
engine:
  kind: sglang
  block_size: 16
  num_gpu_blocks: 1000
  schedule_policy: lpm
dashboard:
  view: worker
