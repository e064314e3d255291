# A static batch waits for its slowest request; a continuous one refills in every pass.
#
# Two workers with four places each get the same requests. w0 takes nobody in until its whole
# batch has ended, so places stand empty while a queue waits. w1 fills a place as soon as it is free.
#
# Try: --set cluster.groups.0.engine.kind=vllm
version: 2
name: Static and continuous batching
workload:
  requests:
    - {request_id: a0, worker: 0, timestamp: 0, input_length: 32, output_length: 8}
    - {request_id: b0, worker: 0, timestamp: 0, input_length: 32, output_length: 30}
    - {request_id: c0, worker: 0, timestamp: 0, input_length: 32, output_length: 12}
    - {request_id: d0, worker: 0, timestamp: 0, input_length: 32, output_length: 5}
    - {request_id: e0, worker: 0, timestamp: 500, input_length: 32, output_length: 24}
    - {request_id: f0, worker: 0, timestamp: 1000, input_length: 32, output_length: 6}
    - {request_id: g0, worker: 0, timestamp: 1500, input_length: 32, output_length: 10}
    - {request_id: h0, worker: 0, timestamp: 2000, input_length: 32, output_length: 7}
    - {request_id: a1, worker: 1, timestamp: 16000, input_length: 32, output_length: 8}
    - {request_id: b1, worker: 1, timestamp: 16000, input_length: 32, output_length: 30}
    - {request_id: c1, worker: 1, timestamp: 16000, input_length: 32, output_length: 12}
    - {request_id: d1, worker: 1, timestamp: 16000, input_length: 32, output_length: 5}
    - {request_id: e1, worker: 1, timestamp: 16500, input_length: 32, output_length: 24}
    - {request_id: f1, worker: 1, timestamp: 17000, input_length: 32, output_length: 6}
    - {request_id: g1, worker: 1, timestamp: 17500, input_length: 32, output_length: 10}
    - {request_id: h1, worker: 1, timestamp: 18000, input_length: 32, output_length: 7}
cluster:
  groups:
    - {name: static, engine: {kind: static}}
    - {name: continuous}
engine:
  async_scheduling: false
  block_size: 16
  num_gpu_blocks: 200
  max_num_seqs: 4
timing: {kind: constant, pass_ms: 250}
dashboard: {view: schedule}
captions:
  - at: 0s
    chapter: Static batching
    worker: 0
    schedule: {span: 14500ms}
    text: >-
      Four requests start together, and four more queue. As the short ones finish their places stay
      empty: nobody is admitted until b0 ends. All eight take 54 passes.
  - at: 16s
    chapter: Continuous batching
    worker: 1
    text: >-
      The same eight requests, and the same four places. Each one that finishes makes room for the
      next at once, so all eight take 30 passes: no longer than b1 alone.
