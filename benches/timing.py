#!/usr/bin/env python3
"""Compare the CPU time of a run under this roofline with that under an earlier release's.

benches/timing.py path/to/old/kvscope
"""

import re
import tempfile
from pathlib import Path

from measure import PROJECT, Json, Kvscope, cpu_seconds, header, parser_for, row

TIMINGS: dict[str, Json] = {
    "llama-3.1-8b": {},
    "llama-3.1-70b": {"tensor_parallel": 4},
    "qwen3-30b-a3b": {"tensor_parallel": 2},
    "qwen3-235b-a22b": {"tensor_parallel": 8, "precision": "fp8"},
}


def main() -> None:
    """Print a row for each model."""
    parser = parser_for(__doc__)
    parser.add_argument("old", type=Path, help="the binary to compare with")
    default = PROJECT.parent / "shared/traces/mooncake_conversation.jsonl"
    parser.add_argument("--trace", type=Path, default=default)
    args = parser.parse_args()

    header("Model", "Before, ms", "Now, ms", "Ratio")
    for model, timing in TIMINGS.items():
        if not re.search(args.only, model):
            continue
        scenario = {
            "workload": {"trace": {"path": str(args.trace.resolve())}},
            "cluster": {"workers": 8},
            "router": {"kind": "kv"},
            "timing": {"model": model, **timing},
        }
        with tempfile.TemporaryDirectory() as scratch:
            binaries = (args.old, args.binary)
            commands = [Kvscope(it, Path(scratch)).command(scenario) for it in binaries]
            rounds = [[cpu_seconds(command) for command in commands] for _ in range(args.runs)]
        before, now = map(min, zip(*rounds, strict=True))
        row(model, round(1000 * before), round(1000 * now), f"{now / before:.2f}")


if __name__ == "__main__":
    main()
