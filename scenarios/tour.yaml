# A guided tour in three minutes: batching, paged KV, prefix caching, preemption, routing.
#
# It plays by itself, with captions. Space pauses it, and ( and ) move by chapter. The numbers are
# tiny and a pass takes a second, so that every decision can be seen.
#
# Try: kvscope tour --loop
version: 2
name: Guided tour
workload:
  block_size: 16   # the tokens that one hash id stands for: a whole document
  requests:
    # Static batching
    - {request_id: ada, worker: 0, timestamp: 0, input_length: 4, output_length: 3}
    - {request_id: bob, worker: 0, timestamp: 0, input_length: 4, output_length: 12}
    - {request_id: cy, worker: 0, timestamp: 0, input_length: 4, output_length: 5}
    - {request_id: dee, worker: 0, timestamp: 4000, input_length: 4, output_length: 3}
    # Continuous batching: the same four requests
    - {request_id: eve, worker: 1, timestamp: 20000, input_length: 4, output_length: 3}
    - {request_id: finn, worker: 1, timestamp: 20000, input_length: 4, output_length: 12}
    - {request_id: gus, worker: 1, timestamp: 20000, input_length: 4, output_length: 5}
    - {request_id: hal, worker: 1, timestamp: 24000, input_length: 4, output_length: 3}
    # Chunked prefill
    - {request_id: ivy, worker: 1, timestamp: 38000, input_length: 4, output_length: 11}
    - {request_id: jo, worker: 1, timestamp: 41000, input_length: 27, output_length: 3}
    # Paged KV
    - {request_id: kim, worker: 1, timestamp: 52000, input_length: 6, output_length: 12}
    - {request_id: lee, worker: 1, timestamp: 54000, input_length: 3, output_length: 7}
    # Prefix caching: one document, three questions
    - {request_id: max, worker: 1, timestamp: 74000, input_length: 18, output_length: 14, hash_ids: [1, 10]}
    - {request_id: ned, worker: 1, timestamp: 82000, input_length: 18, output_length: 7, hash_ids: [1, 11]}
    - {request_id: oz, worker: 1, timestamp: 84000, input_length: 18, output_length: 6, hash_ids: [1, 12]}
    # Preemption: the prompts fit together, and the outputs do not
    - {request_id: pia, worker: 1, timestamp: 94000, input_length: 8, output_length: 15}
    - {request_id: quin, worker: 1, timestamp: 95000, input_length: 8, output_length: 15}
    - {request_id: raj, worker: 1, timestamp: 96000, input_length: 8, output_length: 15}
    # KV routing: three documents, in an order that round robin does not suit
    - {request_id: a1, timestamp: 130000, input_length: 18, output_length: 1, hash_ids: [2, 20]}
    - {request_id: b1, timestamp: 131000, input_length: 18, output_length: 1, hash_ids: [3, 21]}
    - {request_id: c1, timestamp: 132000, input_length: 18, output_length: 1, hash_ids: [4, 22]}
    - {request_id: b2, timestamp: 135000, input_length: 18, output_length: 1, hash_ids: [3, 23]}
    - {request_id: c2, timestamp: 138000, input_length: 18, output_length: 1, hash_ids: [4, 24]}
    - {request_id: a2, timestamp: 141000, input_length: 18, output_length: 1, hash_ids: [2, 25]}
    - {request_id: c3, timestamp: 146000, input_length: 18, output_length: 1, hash_ids: [4, 26]}
    - {request_id: a3, timestamp: 149000, input_length: 18, output_length: 1, hash_ids: [2, 27]}
    - {request_id: b3, timestamp: 152000, input_length: 18, output_length: 1, hash_ids: [3, 28]}
    - {request_id: a4, timestamp: 155000, input_length: 18, output_length: 1, hash_ids: [2, 29]}
    - {request_id: c4, timestamp: 158000, input_length: 18, output_length: 1, hash_ids: [4, 30]}
    - {request_id: b4, timestamp: 161000, input_length: 18, output_length: 1, hash_ids: [3, 31]}
    - {request_id: zoe, timestamp: 168000, input_length: 4, output_length: 10}
cluster:
  groups:
    - {name: static, engine: {kind: static}}
    - {name: vllm}
engine:
  async_scheduling: false
  block_size: 4
  num_gpu_blocks: 12
  max_num_batched_tokens: 12
timing: {kind: constant, pass_ms: 1000}
events:
  - {at: 128s, group: vllm, scale_to: 2}
  - {at: 145s, router: {kind: kv}}
dashboard: {view: schedule}
captions:
  - at: 0s
    chapter: Static batching
    view: schedule
    worker: 0
    text: >-
      A GPU works in passes, one to a column. The first prefills (■) three prompts together. Each
      later pass decodes one token (●) for every request in the batch.
  - at: 10s
    request: dee
    text: >-
      ada and cy finished long ago, but a static batch takes nobody in until all of it has ended.
      dee waits eight passes (╌) beside a GPU that serves only bob.
  - at: 20s
    chapter: Continuous batching
    view: schedule
    worker: 1
    text: >-
      The same four requests, on a worker that forms a new batch for every pass, as vLLM does.
      Watch the fourth arrive.
  - at: 28s
    request: hal
    text: >-
      hal joined the very next pass, and its prefill shared it with the others' decodes. Its first
      token took one pass, where dee's took nine.
  - at: 38s
    chapter: Chunked prefill
    text: >-
      A pass has a budget, here 12 tokens. The prompt of jo has 27, so it is cut into three chunks,
      and ivy still gets her token in every pass.
  - at: 52s
    chapter: Paged KV
    view: worker
    text: >-
      What a request has computed is kept in blocks of 4 tokens, wherever there is room. kim takes
      one more each time that her last is full, and her table lists them.
  - at: 64s
    text: >-
      kim and lee have finished, but their full blocks are not wiped. They stay cached (□) until
      the room is needed; the lower border says which goes next.
  - at: 74s
    chapter: Prefix caching
    request: max
    text: >-
      max asks about a document of 16 tokens. Nobody has sent it before, so all of it is computed,
      in two passes.
  - at: 82s
    text: >-
      ned and oz ask about the same document. They point their tables at its four blocks (▣), and
      compute only their questions: one copy serves all three.
  - at: 94s
    chapter: Preemption
    view: schedule
    text: >-
      Three requests are admitted, since their prompts fit. But nothing is set aside for output,
      and all three are growing. Watch the blocks in use climb to 12.
  - at: 94s
    when: preempt
    text: >-
      No block was left, so the last admitted, raj, is preempted (×). Its output freezes until
      there is room to recompute (↻) what it lost.
  - at: 118s
    view: requests
    request: raj
    text: >-
      Here is every request, slowest first, with where its time went. raj is at the top, and its
      crosses are what the preemption cost.
  - at: 130s
    chapter: Routing
    view: router
    text: >-
      Now three workers get questions on documents a, b and c. Round robin takes the workers in
      turn, whatever they have cached, so every prompt is computed in full.
  - at: 145s
    view: router
    text: >-
      The KV router weighs each worker's cached overlap against its load. Now every question goes
      to a worker that has its document.
  - at: 157s
    view: cluster
    text: >-
      The Cluster view has the whole system. With the documents cached, the time to first token
      (TTFT) is down to one pass for every question.
  - at: 168s
    chapter: Your turn
    text: >-
      Press ( to go back a chapter, and , to go back a pass. w changes a setting, f forks two
      futures, o opens another lesson, and ? lists every key.
