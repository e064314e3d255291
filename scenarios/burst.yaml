# A three-second burst leaves a queue that takes far longer to drain.
#
# The cluster has room for the average load, but not for the burst. What it cannot prefill piles
# up, and only the capacity to spare works that off. Requests that arrive after the burst is over
# still wait behind it.
#
# Try: --set cluster.workers=8
version: 2
name: Burst
description: The burst lasts 3 s. Watch how long the queues and TTFT take to come back down.
workload:
  synthetic:
    duration: 3m
    phases:
      - {duration: 4s, rate: 12}
      - {duration: 3s, rate: 100}
      - {duration: 23s, rate: 12}
    input_tokens: {mean: 2000, stddev: 400}
    output_tokens: {mean: 100, stddev: 20}
cluster:
  workers: 2
router:
  kind: least_loaded
slo: {ttft_ms: 1000}
dashboard:
  speed: 2
