"""Run the case on stdin with NVIDIA Dynamo's offline replay, and print its cost and report.

This runs in the peer's own environment, and takes the folder of traces as its argument.
"""

import json
import os
import resource
import sys
import tempfile
import time
from importlib import import_module
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def replay_options(case: Json) -> Json:
    """Build the keyword arguments of run_trace_replay."""
    options = dict(case["replay"])
    roles = {"extra_engine_args": "aggregated"}
    if "num_prefill_workers" in options:
        del options["num_workers"]
        roles = {"prefill_engine_args": "prefill", "decode_engine_args": "decode"}
    for name, role in roles.items():
        options[name] = {"engine": {**case["engine"], "worker_type": role}}
    if case["router"] is not None:
        config = import_module("dynamo.llm").KvRouterConfig
        options["router_config"] = config.from_json(json.dumps(case["router"]))
    return options


def peak_mib() -> float:
    """Return this process's peak resident memory so far (Linux counts it in KiB)."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(case: Json, traces: Path) -> Json:
    """Time the replay call alone: trace loading, simulation and summary."""
    # Read on import. By default the peer logs every routing decision, which costs it time.
    os.environ.setdefault("DYN_LOG", "error")
    replay = import_module("dynamo.replay.api").run_trace_replay
    options, idle_mib = replay_options(case), peak_mib()
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch) / "trace.jsonl"
        with (traces / case["trace"]).open("rb") as rows:
            trace.write_bytes(b"".join(islice(rows, case["row_limit"])))
        start = time.process_time()
        report = replay(trace, replay_mode="offline", **options)
        cpu_s = time.process_time() - start
    return {
        "version": version("ai-dynamo-runtime"),
        "cpu_s": cpu_s,
        "mib": peak_mib() - idle_mib,
        "report": getattr(report, "summary", report),
    }


if __name__ == "__main__":
    print(json.dumps(measure(json.load(sys.stdin), Path(sys.argv[1]))))
