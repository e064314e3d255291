#!/usr/bin/env python3
"""What each scheduling mode costs, on an hour of real traffic with 8 workers and the KV router.

With --release, a version 1 run is also set beside the same run by an earlier binary.
"""

import tempfile
from pathlib import Path

from measure import PROJECT, Json, Kvscope, costs, header, merged, parser_for, row

ASYNC: Json = {"engine": {"async_scheduling": True}}
WINDOW: Json = {"kind": "sliding_window", "window": 1024}


def beside_full(group: Json) -> Json:
    """Give the change that adds a cache group to an async engine."""
    return merged(ASYNC, {"engine": {"kv_cache_groups": [{"kind": "full"}, group]}})


# Each case's name, its change, the case that it is measured against, and the most it may cost.
CASES: list[tuple[str, Json, str, float]] = [
    ("version 1", {}, "release", 1.1),
    ("async", ASYNC, "version 1", 1.3),
    ("async, window", beside_full(WINDOW), "async", 3),
    ("async, Mamba", beside_full({"kind": "mamba"}), "async", 3),
]


def main() -> None:
    """Measure all the cases in turns, and print their ratios."""
    parser = parser_for(__doc__)
    parser.add_argument("--release", type=Path, help="a binary of release 0.1.0")
    parser.add_argument("--traces", type=Path, default=PROJECT.parent / "shared/traces")
    options = parser.parse_args()
    trace = (options.traces / "mooncake_conversation.jsonl").resolve()
    base: Json = {
        "workload": {"trace": {"path": str(trace)}},
        "cluster": {"workers": 8},
        "router": {"kind": "kv"},
    }
    with tempfile.TemporaryDirectory() as scratch:
        ours = Kvscope(options.binary, Path(scratch))
        commands = {name: ours.command(merged(base, change), name) for name, change, *_ in CASES}
        if options.release:
            commands["release"] = Kvscope(options.release, Path(scratch)).command(base)
        measured = dict(zip(commands, costs(list(commands.values()), options.runs), strict=True))

    header("Case", "ms", "MiB", "Against", "CPU", "Memory", "Target")
    for name, _, other, target in CASES:
        cost, against = measured[name], measured.get(other)
        ratios = (cost.cpu_s / against.cpu_s, cost.mib / against.mib) if against else ()
        shown = [f"{ratio:.2f}x" for ratio in ratios] or ["", ""]
        row(name, f"{cost.cpu_s * 1e3:.0f}", f"{cost.mib:.1f}", other, *shown, f"{target}x")


if __name__ == "__main__":
    main()
