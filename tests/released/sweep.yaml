workload:
  synthetic: {requests: 40, rate: 40, input_tokens: {mean: 2000}, output_tokens: 8}
timing: {kind: polynomial}
slo: {ttft_ms: 400}
