# One long prompt stalls everybody, unless it is computed in chunks.
#
# Chat shares a worker with the odd 24,000-token document. At first each document takes one pass
# of about a second, in which nobody else gets a token or starts: head-of-line blocking. From 15 s
# on, chunking lets a document have only 1,024 tokens of a pass, and chat rides along. The
# document pays for that: it shares each pass, so its own first token comes later.
#
# Try: --set events=null
version: 2
name: Chunked prefill
description: >-
  Each long prompt is a wall across all other requests, until chunking is turned on at 15 s. Then chat flows, and documents take longer.
workload:
  synthetic:
    duration: 90s
    rate: 8
    classes:
      - {name: chat, share: 96, input_tokens: {mean: 300, stddev: 80}, output_tokens: {mean: 150, stddev: 40}}
      - {name: document, share: 4, input_tokens: 24000, output_tokens: 50}
engine:
  async_scheduling: false
  enable_chunked_prefill: false
  max_num_batched_tokens: 32768
events:
  - at: 15s
    engine: {enable_chunked_prefill: true, long_prefill_token_threshold: 1024}
dashboard:
  speed: 3
  view: schedule
  schedule: {span: 8s}
