#!/usr/bin/env python3
"""Benchmark kvscope against NVIDIA Dynamo's offline replay, and against itself at other sizes.

    benches/peer.py speed [--peer PYTHON]   CPU time and memory on each case, as ratios
    benches/peer.py scaling                 block size, worker count and request count
    benches/peer.py agreement               results beside the peer's recorded ones

It needs a release build, GNU time, and the folder of traces and cases (--shared).
docs/performance.md has the method.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PROJECT = Path(__file__).resolve().parent.parent
PEER_VERSION = "1.6.1"
COUNTS = ("num_requests", "completed_requests", "total_input_tokens", "total_output_tokens")
TOLERANCES = {
    "request_throughput_rps": 0.05,
    "mean_itl_ms": 0.05,
    "first_admission_prefix_cache_reused_ratio": 0.10,
    "mean_ttft_ms": 0.10,
}
SHARED_ENGINE_KEYS = ("block_size", "num_gpu_blocks", "max_num_seqs", "enable_prefix_caching")
VLLM_KEYS = ("max_num_batched_tokens", "enable_chunked_prefill", "preemption_mode")
ROUTER_KEYS = (
    "overlap_score_credit",
    "overlap_score_credit_decay",
    "prefill_load_scale",
    "decode_active_request_weight",
)


@dataclass(frozen=True)
class Cost:
    """CPU seconds of all threads, and peak memory in MiB beyond that of an idle run."""

    cpu_s: float
    mib: float


class Bench:
    """Runs kvscope and the peer on the cases of the shared folder."""

    def __init__(self, binary: Path, shared: Path, scratch: Path) -> None:
        self.binary, self.shared, self.scratch = binary, shared.resolve(), scratch
        self.cases: dict[str, Json] = read_json(self.shared / "bench/cases.json")

    def add_short_cases(self) -> None:
        """Add two cases in which loading the trace counts for more."""
        for name, like, rows in (("short-rr-8", "rr-8", None), ("short-kv-8", "kv-8", 2000)):
            short = {"trace": "mooncake_synthetic.jsonl", "row_limit": rows}
            self.cases[name] = self.cases[like] | short

    def scenario(self, name: str) -> Json:
        """Write a case as a scenario."""
        case = self.cases[name]
        replay, engine = case["replay"], case["engine"]
        trace = {
            "path": str(self.shared / "traces" / case["trace"]),
            "block_size": replay["trace_block_size"],
            "limit": case["row_limit"],
        }
        load = {"concurrency": replay["replay_concurrency"]}
        if load["concurrency"] is None:
            load = {"speedup": replay["arrival_speedup_ratio"]}
        own = engine.get("sglang") or {key: engine[key] for key in VLLM_KEYS}
        scenario: Json = {
            "workload": {"trace": trace} | load,
            "cluster": cluster_of(replay, engine),
            "engine": {"kind": engine["backend"]}
            | {k: engine[k] for k in SHARED_ENGINE_KEYS}
            | own,
            "timing": {"kind": "polynomial"},
        }
        if case["router"] is not None:
            scenario["router"] = {"kind": "kv"} | {k: case["router"][k] for k in ROUTER_KEYS}
        if host := engine.get("native_host_offload"):
            speed = host["h2d_bandwidth_gbps"]
            scenario["kv_tiers"] = {
                "bytes_per_token": engine["kv_cache_bytes_per_token"],
                "host": {"blocks": host["num_host_blocks"], "gigabytes_per_second": speed},
            }
        return scenario

    def command(self, scenario: Json) -> list[str]:
        """Give the command that runs a scenario."""
        path = self.scratch / "scenario.yaml"
        path.write_text(json.dumps(scenario), encoding="utf-8")
        return [str(self.binary), "run", str(path), "--json"]

    def report(self, scenario: Json) -> Json:
        """Run a scenario for its results."""
        output = subprocess.run(self.command(scenario), capture_output=True, check=True).stdout
        report: Json = json.loads(output)
        return report

    def cost(self, scenario: Json, runs: int) -> Cost:
        """Measure the whole process, start-up included. CPU time is the least of some runs."""
        command = self.command(scenario)
        memory = peak_mib(command) - peak_mib([str(self.binary), "--version"])
        return Cost(min(cpu_seconds(command) for _ in range(runs)), memory)

    def peer_cost(self, python: Path, name: str, runs: int) -> Cost:
        """Measure the peer with its own script, which leaves out start-up."""
        cases = self.scratch / "cases.json"
        cases.write_text(json.dumps(self.cases), encoding="utf-8")
        command = [str(python), str(self.shared / "bench/peer.py"), name, "--cases", str(cases)]
        outputs = (subprocess.run(command, capture_output=True, check=True) for _ in range(runs))
        best = min((json.loads(output.stdout) for output in outputs), key=lambda run: run["cpu_s"])
        if best["peer_version"] != PEER_VERSION:
            sys.exit(f"the peer is version {best['peer_version']}; install {PEER_VERSION}")
        return Cost(best["cpu_s"], best["peak_rss_mib"] - best["idle_rss_mib"])


def read_json(path: Path) -> Json:
    """Read a JSON object."""
    content: Json = json.loads(path.read_text(encoding="utf-8"))
    return content


def cluster_of(replay: Json, engine: Json) -> Json:
    """Write a case's workers as a `cluster` section."""
    if "num_prefill_workers" not in replay:
        return {"workers": replay["num_workers"]}
    return {
        "prefill": {"workers": replay["num_prefill_workers"]},
        "decode": {"workers": replay["num_decode_workers"]},
        "kv_transfer": {
            "bytes_per_token": engine["kv_transfer_bytes_per_token"],
            "gigabytes_per_second": engine["kv_transfer_bandwidth"],
            "mode": engine["kv_transfer_timing_mode"],
        },
    }


def cpu_seconds(command: Sequence[str]) -> float:
    """Run a command for its user and system time."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime


def peak_mib(command: Sequence[str]) -> float:
    """Run a command under GNU time, since a child of Python starts with Python's peak."""
    timed = subprocess.run(["time", "-f", "%M", *command], capture_output=True, check=True)
    return int(timed.stderr.splitlines()[-1]) / 1024


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles: str) -> None:
    """Start a Markdown table of names and numbers."""
    row(*titles)
    row("---", *["--:"] * (len(titles) - 1))


def speed(bench: Bench, peer: Path | None, runs: int) -> None:
    """Print each case's cost, and with the peer installed, the ratios."""
    bench.add_short_cases()
    theirs = ("Peer ms", "Peer MiB", "Speed-up", "Memory share") if peer else ()
    header("Case", "ms", "MiB", *theirs)
    ratios = []
    for name in bench.cases:
        ours = bench.cost(bench.scenario(name), 5 * runs)
        cells = [name, f"{ours.cpu_s * 1000:.0f}", f"{ours.mib:.0f}"]
        if peer:
            other = bench.peer_cost(peer, name, runs)
            ratios.append(other.cpu_s / ours.cpu_s)
            cells += [f"{other.cpu_s * 1000:,.0f}", f"{other.mib:.0f}"]
            cells += [f"{ratios[-1]:.0f}x", f"{ours.mib / other.mib:.1%}"]
        row(*cells)
    if ratios:
        print(
            f"\nGeometric mean {statistics.geometric_mean(ratios):.0f}x, least {min(ratios):.0f}x"
        )


def with_block_size(scenario: Json, size: int) -> Json:
    """Change the block size, and keep every capacity in tokens."""
    changed: Json = json.loads(json.dumps(scenario))
    engine = changed["engine"]
    engine["num_gpu_blocks"] = engine["num_gpu_blocks"] * engine["block_size"] // size
    if host := changed.get("kv_tiers", {}).get("host"):
        host["blocks"] = host["blocks"] * engine["block_size"] // size
    engine["block_size"] = size
    return changed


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


def scaling(bench: Bench, runs: int) -> None:
    """Print how the cost grows."""
    plain, offload = bench.scenario("kv-8"), bench.scenario("offload-8")
    evicting = offload | {"kv_tiers": offload["kv_tiers"] | {"offload": "on_eviction"}}
    sized = {"no offload": plain, "write-through": offload, "offload on eviction": evicting}
    pairs = {
        f"Block size 512 to 16, {name}": (with_block_size(case, 512), with_block_size(case, 16))
        for name, case in sized.items()
    }
    pairs["8 to 1,024 workers, 200,000 requests"] = (chat(200_000, 8), chat(200_000, 1024))
    pairs["100,000 to 1,000,000 requests, 8 workers"] = (chat(100_000, 8), chat(1_000_000, 8))
    header("From, to", "ms", "ms", "Ratio")
    for name, pair in pairs.items():
        times = [cpu_seconds(bench.command(scenario)) for scenario in pair * 3 * runs]
        small, large = min(times[0::2]), min(times[1::2])
        row(name, f"{small * 1000:,.0f}", f"{large * 1000:,.0f}", f"{large / small:.2f}x")
    million = bench.cost(chat(1_000_000, 1024), 1)
    print(f"\nA million requests on 1,024 workers: {million.cpu_s:.1f} s, {million.mib:.0f} MiB")


def agreement(bench: Bench) -> bool:
    """Print how far each result is from the peer's. Return whether all are within tolerance."""
    recorded = read_json(bench.shared / "bench/peer-results.json")
    header("Case", "Counts", "Throughput", "Mean ITL", "Prefix reuse", "Mean TTFT")
    agrees = True
    for name in bench.cases:
        theirs = recorded[name][PEER_VERSION]
        ours = [bench.report(bench.scenario(name) | {"seed": seed}) for seed in range(3)]
        equal = all(report[key] == theirs["report"][key] for report in ours for key in COUNTS)
        cells = ["equal" if equal else "DIFFER"]
        agrees &= equal
        for key, tolerance in TOLERANCES.items():
            expected = statistics.mean((theirs["report"] | run)[key] for run in theirs["runs"])
            error = statistics.mean(report[key] for report in ours) / expected - 1
            cells.append(f"{error:+.1%}" + ("" if abs(error) <= tolerance else " OUTSIDE"))
            agrees &= abs(error) <= tolerance
        row(name, *cells)
    return agrees


def main() -> None:
    """Run the benchmark named on the command line."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["speed", "scaling", "agreement"])
    parser.add_argument("--binary", type=Path, default=PROJECT / "target/release/kvscope")
    parser.add_argument("--shared", type=Path, default=PROJECT.parent / "shared")
    parser.add_argument("--peer", type=Path, help="a Python that has ai-dynamo installed")
    parser.add_argument("--runs", type=int, default=2, help="scales the number of repeats")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.binary, args.shared, Path(scratch))
        if args.what == "speed":
            speed(bench, args.peer, args.runs)
        elif args.what == "scaling":
            scaling(bench, args.runs)
        elif not agreement(bench):
            sys.exit("some results differ from the peer's by more than the tolerance")


if __name__ == "__main__":
    main()
