# Holding requests at the router lets urgent ones overtake the backlog.
#
# Waves of batch work overload two workers. Once a request is in a worker's queue, its place is
# fixed. With a threshold the backlog waits at the router instead, where interactive requests go
# to the front.
#
# Try: --set router.queue_threshold=null
version: 2
name: Router queue
description: The backlog waits at the router, and interactive requests pass it. See the classes in the report.
workload:
  synthetic:
    duration: 2m
    phases:
      - {duration: 8s, rate: 40}
      - {duration: 16s, rate: 8}
    output_tokens: {mean: 80, stddev: 20}
    classes:
      - {name: interactive, share: 1, strict_priority: 1, input_tokens: {mean: 500, stddev: 100}}
      - {name: batch, share: 3, input_tokens: {mean: 4000, stddev: 800}}
cluster:
  workers: 2
router:
  kind: kv
  queue_threshold: 0.5   # in token budgets of prefill booked on every worker
slo:
  classes:
    interactive: {ttft_ms: 1000}
dashboard:
  speed: 2
