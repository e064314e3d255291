"""AIPerf replays a trace. Its mean TTFT and ITL must be the report's, within 5% or 3 ms."""

import json
import random
import subprocess
import tempfile
from pathlib import Path

from server import Server

REQUESTS = 60
SCENARIO = {"cluster": {"workers": 2}, "router": {"kind": "kv"}}


def make_trace() -> str:
    """Two requests a second, each on one of four system prompts."""
    choose, now, rows = random.Random(0), 0.0, []
    for index in range(REQUESTS):
        own = [100 + 20 * index + block for block in range(choose.randint(2, 10))]
        ids = [choose.randrange(4), *own]
        row = {
            "timestamp": round(now),
            "input_length": 512 * len(ids),
            "output_length": choose.randint(40, 120),
            "hash_ids": ids,
        }
        rows.append(json.dumps(row) + "\n")
        now += choose.expovariate(1 / 500)
    return "".join(rows)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    (folder / "trace.jsonl").write_text(make_trace())
    with Server(SCENARIO, "--model", "llama") as server:
        command = f"""aiperf profile --url {server.url} --model llama
            --tokenizer openai-community/gpt2 --endpoint-type chat --streaming
            --input-file trace.jsonl --custom-dataset-type mooncake_trace --fixed-schedule
            --workers-max 1 --record-processors 1 --no-gpu-telemetry --no-server-metrics
            --ui-type none --artifact-dir out"""
        ran = subprocess.run(
            command.split(),
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
    measured = json.loads((folder / "out/profile_export_aiperf.json").read_text())

assert measured["request_count"]["avg"] == REQUESTS
assert server.report["completed_requests"] == REQUESTS
# AIPerf's ITL is a mean over requests of each one's mean gap, which the report calls TPOT.
pairs = [
    ("time_to_first_token", "mean_ttft_ms"),
    ("inter_token_latency", "mean_tpot_ms"),
    ("inter_token_latency", "mean_itl_ms"),
]
figures = [(ours, measured[theirs]["avg"], server.report[ours]) for theirs, ours in pairs]
for key, client, report in figures:
    print(f"{key}: AIPerf {client:.2f}, kvscope {report:.2f}")
assert all(abs(client - report) <= max(0.05 * report, 3) for _, client, report in figures)
