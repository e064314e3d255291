# An autoscaler follows the load, but always one start-up delay behind it.
#
# Traffic swells eightfold and falls back. New workers take 6 s to start, so queues build at each
# rise; on the way down, workers drain before they go. The cluster costs far fewer GPU-hours than
# one sized for the peak.
#
# Try: --set cluster.startup=0s
version: 2
name: Autoscaling
description: Workers start as the load rises and drain as it falls. Queues build while they start.
workload:
  synthetic:
    duration: 4m
    phases:
      - {duration: 4s, rate: 8}
      - {duration: 6s, rate: 8, ramp_to: 64}
      - {duration: 20s, rate: 64}
      - {duration: 10s, rate: 64, ramp_to: 8}
      - {duration: 40s, rate: 8}
    input_tokens: {mean: 2000, stddev: 400}
    output_tokens: {mean: 150, stddev: 40}
cluster:
  workers: 2
  startup: 6s
  autoscaler: {metric: in_flight, target: 12, min: 2, max: 10, interval: 2s, cooldown: 4s}
router:
  kind: least_loaded
slo: {ttft_ms: 2000}
dashboard:
  speed: 4
