#!/usr/bin/env python3
"""Benchmark kvscope against its peers. docs/performance.md has the method, and how to install them.

    benches/peer.py lab --peer BINARY       CPU time and memory against inference-lab
    benches/peer.py mocker [--peer PYTHON]  the same against dynamo-mocker, or kvscope's alone
    benches/peer.py agreement               results beside dynamo-mocker's recorded ones
    benches/peer.py record --peer PYTHON    record those again
    benches/peer.py scaling                 the cost of smaller blocks and of more workers

It needs a release build, GNU time, and but for `lab` the Mooncake traces (--traces).
"""

import json
import re
import statistics
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from measure import PROJECT, Cost, Json, Kvscope, costs, header, merged, output_of, parser_for, row
from peers import lab, mocker

RECORDED = PROJECT / "benches/peers/mocker-results.json"
COUNTS = ("num_requests", "completed_requests", "total_input_tokens", "total_output_tokens")
TOLERANCES = {
    "request_throughput_rps": 0.05,
    "mean_itl_ms": 0.05,
    "first_admission_prefix_cache_reused_ratio": 0.10,
    "mean_ttft_ms": 0.10,
}

# A case's name, kvscope's cost and the peer's.
Race = tuple[str, Cost, Cost | None]


def against_lab(kvscope: Kvscope, names: Iterable[str], peer: Path, runs: int) -> Iterator[Race]:
    """Measure both whole processes, once it is seen that they do the same work."""
    if lab.VERSION not in output_of([str(peer), "--version"]):
        sys.exit(f"install version {lab.VERSION} of the peer")
    for name in names:
        scenario = lab.scenario(lab.CASES[name])
        command = lab.command(lab.CASES[name], peer, kvscope.scratch)
        output_of([*command, "--output", str(kvscope.scratch / "lab.json")])
        theirs = json.loads((kvscope.scratch / "lab.json").read_text(encoding="utf-8"))
        completed = {
            theirs["requests"]["completed"],
            kvscope.report(scenario)["completed_requests"],
        }
        if completed != {lab.REQUESTS}:
            sys.exit(f"{name}: {completed} requests completed")
        ours, other = costs([kvscope.command(scenario), command], 3 * runs)
        yield name, ours, other


def against_mocker(
    kvscope: Kvscope, names: Iterable[str], peer: Path | None, traces: Path, runs: int
) -> Iterator[Race]:
    """Measure kvscope's whole process, and the peer without its interpreter's start."""
    for name in names:
        command = kvscope.command(mocker.scenario(mocker.CASES[name], traces))
        ours, theirs = [], []
        for _ in range(runs):
            ours += costs([command], 3)
            if peer:
                result = mocker.run(mocker.CASES[name], peer, traces)
                theirs.append(Cost(result["cpu_s"], result["mib"]))
        other = min(theirs, key=lambda cost: cost.cpu_s, default=None)
        yield name, min(ours, key=lambda cost: cost.cpu_s), other


def print_races(races: Iterable[Race]) -> None:
    """Print each case's costs and their ratio."""
    header("Case", "ms", "MiB", "Peer ms", "Peer MiB", "Speed-up")
    ratios = []
    for name, ours, other in races:
        cells = ["", "", ""]
        if other:
            ratios.append(other.cpu_s / ours.cpu_s)
            cells = [f"{other.cpu_s * 1000:,.0f}", f"{other.mib:.0f}", f"{ratios[-1]:.0f}x"]
        row(name, f"{ours.cpu_s * 1000:.0f}", f"{ours.mib:.0f}", *cells)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nGeometric mean {mean:.1f}x, least {min(ratios):.1f}x")


def with_block_size(scenario: Json, size: int) -> Json:
    """Change the block size, and keep every capacity in tokens."""
    engine = scenario["engine"]
    blocks = engine["num_gpu_blocks"] * engine["block_size"] // size
    changes: Json = {"engine": {"block_size": size, "num_gpu_blocks": blocks}}
    if host := scenario.get("kv_tiers", {}).get("host"):
        changes["kv_tiers"] = {"host": {"blocks": host["blocks"] * engine["block_size"] // size}}
    return merged(scenario, changes)


def chat(requests: int, workers: int) -> Json:
    """Make traffic with the same load for each worker, and prefixes that many workers cache."""
    synthetic = {
        "requests": requests,
        "rate": 8 * workers,
        "input_tokens": {"mean": 2000, "stddev": 600},
        "output_tokens": {"mean": 200, "stddev": 60},
        "shared_prefix": {"groups": 16, "tokens": 1024},
    }
    cluster = {"cluster": {"workers": workers}, "router": {"kind": "kv"}}
    return {"workload": {"synthetic": synthetic}} | cluster


def scaling(kvscope: Kvscope, traces: Path, runs: int) -> None:
    """Print what the same requests cost in smaller blocks, and on more workers."""
    plain, offload = (mocker.scenario(mocker.CASES[it], traces) for it in ("kv-8", "offload-8"))
    evicting = merged(offload, {"kv_tiers": {"offload": "on_eviction"}})
    sized = {"no offload": plain, "write-through": offload, "offload on eviction": evicting}
    pairs = {
        f"Block size 512 to 16, {name}": (with_block_size(case, 512), with_block_size(case, 16))
        for name, case in sized.items()
    }
    pairs["8 to 1,024 workers, 200,000 requests"] = (chat(200_000, 8), chat(200_000, 1024))
    header("From, to", "ms", "ms", "Ratio")
    for name, (first, second) in pairs.items():
        commands = [kvscope.command(first, "first"), kvscope.command(second, "second")]
        small, large = (cost.cpu_s for cost in costs(commands, runs))
        row(name, f"{small * 1000:,.0f}", f"{large * 1000:,.0f}", f"{large / small:.2f}x")


def record(names: Iterable[str], peer: Path, traces: Path) -> None:
    """Keep the peer's means over three runs, as its KV router breaks ties at random."""
    recorded = json.loads(RECORDED.read_text(encoding="utf-8"))
    for name in names:
        reports = [mocker.run(mocker.CASES[name], peer, traces)["report"] for _ in range(3)]
        keys = (*COUNTS, *TOLERANCES)
        recorded[name] = {key: statistics.mean(it[key] for it in reports) for key in keys}
    RECORDED.write_text(json.dumps(recorded, indent=2) + "\n", encoding="utf-8")


def agreement(kvscope: Kvscope, names: Iterable[str], traces: Path) -> bool:
    """Print how far each result is from the peer's. Return whether all are within tolerance."""
    recorded = json.loads(RECORDED.read_text(encoding="utf-8"))
    header("Case", "Counts", "Throughput", "Mean ITL", "Prefix reuse", "Mean TTFT")
    agrees = True
    for name in filter(recorded.__contains__, names):
        scenario, theirs = mocker.scenario(mocker.CASES[name], traces), recorded[name]
        ours = [kvscope.report(scenario | {"seed": seed}) for seed in range(3)]
        equal = all(report[key] == theirs[key] for report in ours for key in COUNTS)
        cells = ["equal" if equal else "DIFFER"]
        agrees &= equal
        for key, tolerance in TOLERANCES.items():
            error = statistics.mean(report[key] for report in ours) / theirs[key] - 1
            cells.append(f"{error:+.1%}" + ("" if abs(error) <= tolerance else " OUTSIDE"))
            agrees &= abs(error) <= tolerance
        row(name, *cells)
    return agrees


def main() -> None:
    """Run the benchmark named on the command line."""
    parser = parser_for(__doc__)
    parser.add_argument("what", choices=["lab", "mocker", "agreement", "record", "scaling"])
    parser.add_argument("--traces", type=Path, default=PROJECT.parent / "shared/traces")
    parser.add_argument("--peer", type=Path, help="inference-lab, or a Python with ai-dynamo")
    args = parser.parse_args()
    if args.what in ("lab", "record") and not args.peer:
        parser.error(f"{args.what} needs --peer")
    cases = lab.CASES if args.what == "lab" else mocker.CASES
    names = [name for name in cases if re.search(args.only, name)]
    with tempfile.TemporaryDirectory() as scratch:
        kvscope = Kvscope(args.binary, Path(scratch))
        if args.what == "lab":
            print_races(against_lab(kvscope, names, args.peer, args.runs))
        elif args.what == "mocker":
            print_races(against_mocker(kvscope, names, args.peer, args.traces, args.runs))
        elif args.what == "record":
            record(names, args.peer, args.traces)
        elif args.what == "scaling":
            scaling(kvscope, args.traces, args.runs)
        elif not agreement(kvscope, names, args.traces):
            sys.exit("some results differ from the peer's by more than the tolerance")


if __name__ == "__main__":
    main()
