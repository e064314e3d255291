# A guided tour in three minutes: batching, paged KV, prefix caching, preemption, routing.
#
# It plays by itself, with captions; space pauses it. The numbers are tiny and a pass takes half a
# second, so that every decision can be seen.
#
# Try: kvscope tour --loop
version: 1
name: Guided tour
workload:
  block_size: 192   # the tokens that one hash id stands for: a whole document
  requests:
    # Continuous batching
    - {request_id: ada, timestamp: 0, input_length: 180, output_length: 64}
    - {request_id: bob, timestamp: 19000, input_length: 90, output_length: 36}
    - {request_id: cy, timestamp: 22000, input_length: 40, output_length: 12}
    - {request_id: dee, timestamp: 25000, input_length: 60, output_length: 30}
    # Paged KV
    - {request_id: eve, timestamp: 40000, input_length: 30, output_length: 40}
    - {request_id: finn, timestamp: 42000, input_length: 90, output_length: 16}
    # Prefix caching: one document, three questions
    - {request_id: gus, timestamp: 62000, input_length: 400, output_length: 44, hash_ids: [1, 2, 10]}
    - {request_id: hal, timestamp: 72000, input_length: 404, output_length: 22, hash_ids: [1, 2, 11]}
    - {request_id: ivy, timestamp: 75000, input_length: 396, output_length: 16, hash_ids: [1, 2, 12]}
    # Preemption: the prompts fit together, and the outputs do not
    - {request_id: jo, timestamp: 88000, input_length: 128, output_length: 50}
    - {request_id: kim, timestamp: 88500, input_length: 128, output_length: 50}
    - {request_id: lee, timestamp: 89000, input_length: 128, output_length: 50}
    - {request_id: max, timestamp: 89500, input_length: 128, output_length: 50}
    - {request_id: ned, timestamp: 90000, input_length: 128, output_length: 36}
    # KV routing: three documents, in an order that round robin does not suit
    - {request_id: doc-a1, timestamp: 132000, input_length: 400, output_length: 5, hash_ids: [3, 4, 20]}
    - {request_id: doc-b1, timestamp: 134000, input_length: 400, output_length: 5, hash_ids: [5, 6, 21]}
    - {request_id: doc-c1, timestamp: 136000, input_length: 400, output_length: 5, hash_ids: [7, 8, 22]}
    - {request_id: doc-b2, timestamp: 138000, input_length: 400, output_length: 5, hash_ids: [5, 6, 23]}
    - {request_id: doc-c2, timestamp: 140000, input_length: 400, output_length: 5, hash_ids: [7, 8, 24]}
    - {request_id: doc-a2, timestamp: 142000, input_length: 400, output_length: 5, hash_ids: [3, 4, 25]}
    - {request_id: doc-c3, timestamp: 144000, input_length: 400, output_length: 5, hash_ids: [7, 8, 26]}
    - {request_id: doc-a3, timestamp: 146000, input_length: 400, output_length: 5, hash_ids: [3, 4, 27]}
    - {request_id: doc-b3, timestamp: 148000, input_length: 400, output_length: 5, hash_ids: [5, 6, 28]}
    - {request_id: doc-a4, timestamp: 151000, input_length: 400, output_length: 5, hash_ids: [3, 4, 29]}
    - {request_id: doc-b4, timestamp: 153000, input_length: 400, output_length: 5, hash_ids: [5, 6, 30]}
    - {request_id: doc-c4, timestamp: 155000, input_length: 400, output_length: 5, hash_ids: [7, 8, 31]}
    - {request_id: doc-c5, timestamp: 157000, input_length: 400, output_length: 5, hash_ids: [7, 8, 32]}
    - {request_id: doc-a5, timestamp: 159000, input_length: 400, output_length: 5, hash_ids: [3, 4, 33]}
    - {request_id: doc-b5, timestamp: 161000, input_length: 400, output_length: 5, hash_ids: [5, 6, 34]}
    - {request_id: doc-b6, timestamp: 163000, input_length: 400, output_length: 5, hash_ids: [5, 6, 35]}
    - {request_id: doc-c6, timestamp: 165000, input_length: 400, output_length: 5, hash_ids: [7, 8, 36]}
    - {request_id: doc-a6, timestamp: 167000, input_length: 400, output_length: 5, hash_ids: [3, 4, 37]}
    - {request_id: zoe, timestamp: 172000, input_length: 20, output_length: 14}
engine:
  block_size: 16
  num_gpu_blocks: 48
  max_num_batched_tokens: 64
timing: {kind: constant, pass_ms: 500}
events:
  - {at: 130s, scale_to: 3, engine: {max_num_batched_tokens: 128}}
  - {at: 150s, router: {kind: kv}}
dashboard: {view: worker}
captions:
  - at: 0s
    view: worker
    worker: 0
    text: >-
      This is one GPU worker, slowed down. It works in passes. The first ones prefill ada's prompt,
      64 tokens at a time: that is the token budget. (Space pauses the tour.)
  - at: 10s
    text: >-
      Now ada decodes: one output token in each pass. Look at the bar at the top: alone, she leaves
      nearly all of the pass unused.
  - at: 19s
    text: >-
      Continuous batching: bob, cy and dee do not wait for ada to end. Each joins the very next
      pass, and their prefills share it with her decode.
  - at: 29s
    text: >-
      Each leaves the batch when it is done, and the others go on. All of them get a token each
      from one pass, for about the price of one.
  - at: 40s
    text: >-
      Paged KV: what a request has computed is kept in blocks of 16 tokens, drawn on the right.
      Nothing is set aside for output: eve takes one more block each time that she fills one.
  - at: 51s
    text: >-
      A finished request's blocks are not wiped. They turn from active to cached, and stay until
      their room is needed. Press the down arrow to light up a request's own blocks.
  - at: 62s
    text: >-
      Prefix caching: gus asks about a document of 384 tokens. Nobody has sent it before, so it
      takes seven passes to prefill.
  - at: 72s
    text: >-
      hal and ivy ask about the same document, and get a first token in one pass. They hit the
      blocks of gus, and all three share one copy.
  - at: 87s
    text: >-
      Five new requests are admitted, since their prompts fit. But every output is growing, and the
      cached blocks are being evicted to make room. Watch them run out.
  - at: 88s
    when: preempt
    text: >-
      Preemption: a request needed a block and none was left, so the newest request lost all of
      its own. Its user sees the output freeze until there is room to compute it again.
  - at: 118s
    view: requests
    text: >-
      Here is every request, slowest first, with where its time went. The crosses are what that
      preemption cost. Enter explains a request, phase by phase.
  - at: 130s
    view: router
    text: >-
      Now there are three workers, and questions on three documents. Round robin takes the workers
      in turn, and passes over the one whose overlap shows that it has the document.
  - at: 150s
    view: router
    text: >-
      KV routing: the router now weighs each worker's cached overlap against its load. A question
      goes to its document, and skips the prefill.
  - at: 162s
    view: cluster
    text: >-
      The Cluster view has the whole system. See how the time to first token (TTFT) fell when the
      router changed.
  - at: 172s
    text: >-
      Your turn: , steps back, N returns to the preemption, w changes a setting, f forks two
      futures, o opens another scenario, and ? lists every key.
