#!/usr/bin/env python3
"""What each deployed router costs on 1,024 workers, as a multiple of the KV router's CPU time.

Exits with 1 if any costs more than twice as much.
"""

import re
import sys
import tempfile
from pathlib import Path

from measure import PROJECT, Json, Kvscope, cpu_seconds, header, parser_for, row

WORKERS = 1024
MOST = 2.0
KINDS = ("kv", "cache_aware", "power_of_two", "llm_d", "session", "vllm_dp")


def synthetic(requests: int, rate: float, output: int, **more: object) -> Json:
    """Make traffic at a rate for each worker."""
    lengths = {
        "input_tokens": {"mean": 2000, "stddev": 600},
        "output_tokens": {"mean": output, "stddev": output * 0.3},
    }
    return {"synthetic": {"requests": requests, "rate": rate * WORKERS} | lengths | more}


def workloads(traces: Path) -> dict[str, Json]:
    """Give traffic that leans on each part of a router: its scan, its index, its ring, its polls."""
    cases = {
        "Chat": synthetic(60_000, 8, 200, shared_prefix={"groups": 16, "tokens": 1024}),
        "Conversations": synthetic(15_000, 1, 200, turns=4, think_time="1s"),
        "Few, long outputs": synthetic(15_000, 0.1, 2000),
    }
    trace = (traces / "mooncake_conversation.jsonl").resolve()
    return cases | ({"Mooncake trace": {"trace": {"path": str(trace)}}} if trace.exists() else {})


def main() -> None:
    """Measure the routers in turns, and keep each one's least time."""
    parser = parser_for(__doc__)
    parser.add_argument("--traces", type=Path, default=PROJECT.parent / "shared/traces")
    options = parser.parse_args()
    header("Traffic", "`kv`, ms", *(f"`{kind}`" for kind in KINDS[1:]))
    worst = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        kvscope = Kvscope(options.binary, Path(scratch))
        for name, workload in workloads(options.traces).items():
            if not re.search(options.only, name):
                continue
            base = {"workload": workload, "cluster": {"workers": WORKERS}}
            commands = [kvscope.command(base | {"router": {"kind": it}}, it) for it in KINDS]
            rounds = [[cpu_seconds(command) for command in commands] for _ in range(options.runs)]
            kv, *others = map(min, zip(*rounds, strict=True))
            row(name, f"{kv * 1000:,.0f}", *(f"{other / kv:.2f}x" for other in others))
            worst = max(worst, max(others) / kv)
    sys.exit(worst > MOST)


if __name__ == "__main__":
    main()
