#!/usr/bin/env python3
"""What the search for a layout costs against aiconfigurator, and `advise` against plain runs.

Exits with 1 if the layout takes over a tenth of the peer's CPU time, or advice over 100 runs.
"""

import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from measure import PROJECT, cpu_seconds, header, output_of, parser_for, row

MOST_OF_PEER = 0.1
MOST_RUNS = 100
# The question of layout.yaml, in the peer's words.
RECOMMEND = (
    "cli recommend --model-path Qwen/Qwen3-32B --system h100_sxm --backend vllm --isl 4000 "
    "--osl 500 --ttft 1000 --tpot 30 --target-request-rate 10 --no-color"
)


def least_times(commands: Sequence[Sequence[str]], runs: int) -> list[float]:
    """Take turns, and keep each command's least CPU time."""
    rounds = [[cpu_seconds(command) for command in commands] for _ in range(runs)]
    return [min(times) for times in zip(*rounds, strict=True)]


def layout(binary: Path, peer: Path, runs: int) -> float:
    """Give the layout's CPU time as a share of the peer's."""
    plan = [str(binary), "plan", str(PROJECT / "benches/layout.yaml"), "--find", "layout", "--json"]
    answer = json.loads(output_of(plan))
    os.environ["HF_HUB_OFFLINE"] = "1"
    ours, theirs = least_times([plan, [str(peer), *RECOMMEND.split()]], runs)
    header("Answer", "GPUs", "s", "Peer s", "Share")
    row(answer["layout"], answer["gpus"], f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.3f}")
    return ours / theirs


def advice(binary: Path, only: str, runs: int) -> float:
    """Give the most plain runs that advice on a built-in scenario costs."""
    header("Scenario", "`run`, ms", "`advise`, ms", "Runs")
    worst = 0.0
    for line in output_of([str(binary), "list"]).splitlines():
        name = line.split()[0]
        if re.search(only, name):
            commands = [[str(binary), verb, name, "--json"] for verb in ("run", "advise")]
            run, advise = least_times(commands, runs)
            row(name, f"{run * 1000:,.0f}", f"{advise * 1000:,.0f}", f"{advise / run:.0f}")
            worst = max(worst, advise / run)
    return worst


def main() -> None:
    """Measure advice, and the layout too if the peer is given."""
    parser = parser_for(__doc__)
    parser.add_argument("--peer", type=Path, help="the aiconfigurator program")
    options = parser.parse_args()
    share = layout(options.binary, options.peer, options.runs) if options.peer else 0.0
    runs = advice(options.binary, options.only, options.runs)
    sys.exit(share > MOST_OF_PEER or runs > MOST_RUNS)


if __name__ == "__main__":
    main()
