# When a worker dies, retries save its requests and a bounded queue saves the rest.
#
# Worker 1 fails with its cache, and its requests start again elsewhere. Then worker 2 runs slow.
# The others cannot carry the load, so they shed what would overflow their queues: the requests
# that are served stay quick.
#
# Try: --set faults.max_queue=null
version: 2
name: Faults
description: w1 fails at 6 s and w2 slows at 10 s. Requests are retried or shed until both recover at 30 s.
workload:
  synthetic:
    duration: 90s
    rate: 34
    input_tokens: {mean: 2000, stddev: 400}
    output_tokens: {mean: 150, stddev: 40}
cluster:
  workers: 4
router:
  kind: least_loaded
engine:
  max_num_seqs: 32
faults:
  on_worker_failure: retry
  max_queue: 8
  timeout: 20s
  cancel: {share: 0.01, after: 1s}   # some users close the tab
events:
  - {at: 6s, fail_worker: 1}
  - {at: 10s, slow_worker: {worker: 2, factor: 3}}
  - {at: 30s, recover_worker: 1, slow_worker: {worker: 2, factor: 1}}
slo: {ttft_ms: 2000, percentile: 90}
dashboard:
  speed: 3
