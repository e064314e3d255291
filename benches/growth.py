#!/usr/bin/env python3
"""Check that ten times the work costs at most 12 times the CPU time and the memory.

Each case scales one dimension, under each engine. It needs a release build and GNU time, and
exits with 1 if anything grows faster. `--only` is matched against `CASE/ENGINE`.
"""

import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import Json, Kvscope, costs, header, merged, parser_for, row

FACTOR, MOST = 10, 12
# A ratio of memory below this says more about the allocator than about the run.
LEAST_MIB = 2

ENGINES: dict[str, Json] = {
    "vllm": {"kind": "vllm"},
    "vllm-async": {"kind": "vllm", "async_scheduling": True},
    "sglang": {"kind": "sglang"},
    "trtllm": {"kind": "trtllm"},
    "static": {"kind": "static"},
}
ALL = tuple(ENGINES)
VLLM_LIKE = ("vllm", "vllm-async", "trtllm")
# Those that can have tiers, and pools.
MOVING_KV = ("vllm", "vllm-async", "sglang")

POOLS: Json = {"cluster": {"workers": None, "prefill": {"workers": 1}, "decode": {"workers": 1}}}
KV_ROUTER: Json = {"router": {"kind": "kv"}}
CLASSES = [
    {"name": "a", "priority": 0},
    {"name": "b", "priority": 5},
    {"name": "c", "priority": 2, "strict_priority": 1},
]


def synthetic(**keys: object) -> Json:
    """Write a scenario of just a workload."""
    return {"workload": {"synthetic": keys}}


def traffic(requests: int, rate: float, *changes: Json) -> Json:
    """Send short requests with shared prefixes to two workers, which can serve 20 a second."""
    workload = synthetic(
        requests=requests,
        rate=rate,
        input_tokens={"min": 200, "max": 1000},
        output_tokens={"min": 5, "max": 40},
        shared_prefix={"groups": 50, "tokens": 128},
        classes=CLASSES,
    )
    return merged(workload, {"cluster": {"workers": 2}}, *changes)


def healthy(requests: int, *changes: Json) -> Json:
    """Keep the queues short."""
    return traffic(requests, 5, *changes)


def overloaded(requests: int, *changes: Json) -> Json:
    """Put nearly every request in a queue at once."""
    return traffic(requests, 5000, *changes)


def engine(**keys: object) -> Json:
    """Change keys of the engine."""
    return {"engine": keys}


def huge_batch(requests: int, budget: str, *changes: Json) -> Json:
    """Let everything run at once."""
    limits = {"max_num_seqs": 10**6, "num_gpu_blocks": 10**8, "block_size": 64, budget: 64 * 10**6}
    return overloaded(requests, engine(**limits), *changes)


def turns(count: int) -> Json:
    """Make one conversation."""
    lengths = {"input_tokens": 100, "followup_tokens": 10, "output_tokens": 5}
    return merged(synthetic(conversations=1, turns=count, **lengths), engine(kv_cache_tokens=10**7))


def events(count: int, span_s: float, change: Callable[[int], Json]) -> Json:
    """Spread events evenly over a time."""
    return {"events": [{"at": f"{n * span_s / count:.6f}s"} | change(n) for n in range(count)]}


def cancels(scenario: Json, count: int, rate: float) -> Json:
    """Cancel every request by an event, a little after it has arrived."""
    timed = events(count, count / rate * 1.1, lambda n: {"cancel": f"r{n}"})
    return merged(scenario, timed)


def autoscaled(minutes: int) -> Json:
    """Have an autoscaler hunt, so that workers come and go."""
    cluster = {"workers": 4, "autoscaler": {"target": 1, "max": 16}}
    workload = synthetic(duration=f"{minutes}m", rate=1, output_tokens=300)
    return merged(workload, KV_ROUTER, {"cluster": cluster})


def failing(count: int) -> Json:
    """Fail and recover a worker, for every ten requests."""
    changes = ({"fail_worker": 0}, {"recover_worker": 0})
    return healthy(10 * count, KV_ROUTER, events(count, 2 * count, lambda n: changes[n % 2]))


def backlog(requests: int, offload: str) -> Json:
    """Offload over a link that cannot keep up."""
    host = {"blocks": 10**9, "gigabytes_per_second": 0.1}
    return traffic(requests, 20, {"kv_tiers": {"host": host, "offload": offload}})


def tiered(requests: int) -> Json:
    """Load prefixes back from a host and a disk, which both overflow."""
    tiers = {"host": {"blocks": 1000}, "disk": {"blocks": 10_000}}
    prefixes = synthetic(input_tokens=1000, shared_prefix={"groups": 500, "tokens": 768})
    small = engine(block_size=64, num_gpu_blocks=400)
    return overloaded(requests, prefixes, small, {"kv_tiers": tiers})


# The smaller size, the engines, and the scenario of a size.
CASES: dict[str, tuple[int, tuple[str, ...], Callable[[int], Json]]] = {
    "requests": (10_000, ALL, lambda n: healthy(n, KV_ROUTER)),
    "requests, closed loop": (
        10_000,
        ALL,
        lambda n: merged(
            synthetic(requests=n, output_tokens=20), {"workload": {"concurrency": 64}}
        ),
    ),
    "queue": (10_000, ALL, overloaded),
    "queue, KV router": (10_000, ALL, lambda n: overloaded(n, KV_ROUTER)),
    "queue at the router": (
        10_000,
        ALL,
        lambda n: overloaded(n, KV_ROUTER, {"router": {"queue_threshold": 1}}),
    ),
    "queue by priority": (
        10_000,
        VLLM_LIKE,
        lambda n: overloaded(n, engine(scheduling_policy="priority")),
    ),
    "queue by prefix": (
        10_000,
        ("sglang",),
        lambda n: overloaded(n, engine(schedule_policy="lpm")),
    ),
    "queue, tight cache": (10_000, ALL, lambda n: overloaded(n, engine(kv_cache_tokens=8192))),
    "queue, disaggregated": (10_000, MOVING_KV, lambda n: overloaded(n, POOLS)),
    "batch": (10_000, VLLM_LIKE, lambda n: huge_batch(n, "max_num_batched_tokens")),
    "batch, radix cache": (
        10_000,
        ("sglang",),
        lambda n: huge_batch(n, "max_prefill_tokens", engine(chunked_prefill_size=-1)),
    ),
    "turns": (5_000, ALL, turns),
    "events": (
        5_000,
        ALL,
        lambda n: healthy(n, events(n, n / 5, lambda at: engine(max_num_seqs=8 + at % 2))),
    ),
    "events, overloaded": (
        5_000,
        ALL,
        lambda n: overloaded(n, events(n, n / 50, lambda at: engine(max_num_seqs=8 + at % 2))),
    ),
    "cancel events": (5_000, ALL, lambda n: cancels(healthy(n), n, 5)),
    "cancel events, overloaded": (5_000, ALL, lambda n: cancels(overloaded(n), n, 5000)),
    "cancels in the queue": (
        10_000,
        ALL,
        lambda n: overloaded(n, {"faults": {"cancel": {"share": 0.5, "after": "1s"}}}),
    ),
    "cancels at the router": (
        10_000,
        ALL,
        lambda n: overloaded(
            n,
            {"router": {"kind": "kv", "queue_threshold": 1}},
            {"faults": {"cancel": {"share": 0.5, "after": "1s"}}},
        ),
    ),
    "cancels in the batch": (
        10_000,
        VLLM_LIKE,
        lambda n: huge_batch(
            n, "max_num_batched_tokens", {"faults": {"cancel": {"share": 0.5, "after": "20s"}}}
        ),
    ),
    "timeouts, disaggregated": (
        10_000,
        MOVING_KV,
        lambda n: overloaded(n, POOLS, {"faults": {"timeout": "30s"}}),
    ),
    "cancels, no worker up": (
        10_000,
        ("vllm",),
        lambda n: overloaded(
            n,
            {"cluster": {"workers": 1}, "faults": {"cancel": {"share": 0.5, "after": "30s"}}},
            {"events": [{"at": "0s", "fail_worker": 0}, {"at": "1h", "recover_worker": 0}]},
        ),
    ),
    "workers that come and go": (180, ALL, autoscaled),
    "workers that fail": (1_000, ALL, failing),
    "tiers": (10_000, MOVING_KV, tiered),
    "tiers' backlog": (10_000, MOVING_KV, lambda n: backlog(n, "write_through")),
    "tiers' backlog, on eviction": (10_000, MOVING_KV, lambda n: backlog(n, "on_eviction")),
}


def growth(kvscope: Kvscope, small: Json, large: Json, runs: int) -> tuple[float, float]:
    """Give the ratios of CPU time and of memory. Noise only adds time, so a miss is run again."""
    commands = [kvscope.command(small, "small"), kvscope.command(large, "large")]
    rounds = [costs(commands, runs)]
    if MOST < rounds[0][1].cpu_s / rounds[0][0].cpu_s < 2 * MOST:
        rounds.append(costs(commands, 2 * runs))
    before, after = (min(side, key=lambda cost: cost.cpu_s) for side in zip(*rounds, strict=True))
    return after.cpu_s / before.cpu_s, after.mib / max(before.mib, LEAST_MIB)


def main() -> None:
    """Print the ratios of CPU time and of memory, for each case and engine."""
    args = parser_for(__doc__).parse_args()
    header("Ten times the", *ENGINES)
    misses = 0
    with tempfile.TemporaryDirectory() as scratch:
        kvscope = Kvscope(args.binary, Path(scratch))
        for name, (size, engines, scenario) in CASES.items():
            cells = dict.fromkeys(ENGINES, "")
            for kind in (kind for kind in engines if re.search(args.only, f"{name}/{kind}")):
                small, large = (
                    merged({"engine": ENGINES[kind]}, scenario(n)) for n in (size, FACTOR * size)
                )
                cpu, memory = growth(kvscope, small, large, args.runs)
                is_miss = max(cpu, memory) > MOST
                cells[kind] = f"{cpu:.1f}, {memory:.1f}" + (" OVER" if is_miss else "")
                misses += is_miss
            if any(cells.values()):
                row(name, *cells.values())
    if misses:
        sys.exit(f"{misses} grow more than {MOST} times")


if __name__ == "__main__":
    main()
