"""The cases against NVIDIA's dynamo-mocker, in its own names, on the public Mooncake traces."""

import json
import sys
from pathlib import Path

from measure import Json, merged, output_of

VERSION = "1.6.1"

# An hour of conversations, four times as fast, on eight vLLM workers in turn.
BASE: Json = {
    "trace": "mooncake_conversation.jsonl",
    "row_limit": None,
    "replay": {
        "trace_format": "mooncake",
        "trace_block_size": 512,
        "num_workers": 8,
        "router_mode": "round_robin",
        "arrival_speedup_ratio": 4.0,
        "replay_concurrency": None,
    },
    "engine": {
        "backend": "vllm",
        "block_size": 64,
        "num_gpu_blocks": 16384,
        "max_model_len": None,
        "max_num_seqs": 256,
        "max_num_batched_tokens": 8192,
        "enable_prefix_caching": True,
        "enable_chunked_prefill": True,
        "preemption_mode": "lifo",
        "speedup_ratio": 1.0,
        "decode_speedup_ratio": 1.0,
        "timing_model": {"type": "polynomial"},
    },
    "router": None,
}
# The settings that have the same names in a scenario.
ROUTER_WEIGHTS = {
    "overlap_score_credit": 1.0,
    "overlap_score_credit_decay": 0.0,
    "prefill_load_scale": 1.0,
    "decode_active_request_weight": 0.0,
}
ENGINE_KEYS = ("block_size", "num_gpu_blocks", "max_num_seqs", "enable_prefix_caching")
VLLM_KEYS = ("max_num_batched_tokens", "enable_chunked_prefill", "preemption_mode")

KV: Json = {
    "replay": {"router_mode": "kv_router"},
    "router": ROUTER_WEIGHTS
    | {
        "host_cache_hit_weight": 0.75,
        "disk_cache_hit_weight": 0.25,
        "router_temperature": 0.0,
        "use_kv_events": True,
        "router_track_active_blocks": True,
        "router_track_output_blocks": False,
        "router_assume_kv_reuse": True,
        "router_track_prefill_tokens": True,
        "router_prefill_load_model": "none",
        "router_queue_threshold": None,
        "router_queue_policy": "fcfs",
    },
}
SGLANG: Json = {
    "engine": {
        "backend": "sglang",
        "sglang": {
            "schedule_policy": "fifo",
            "max_prefill_tokens": 16384,
            "chunked_prefill_size": 8192,
            "clip_max_new_tokens": 4096,
            "schedule_conservativeness": 1.0,
        },
    }
}
POOLS: Json = {
    "replay": {"num_prefill_workers": 4, "num_decode_workers": 4, "arrival_speedup_ratio": 3.0},
    "engine": {
        "kv_transfer_bytes_per_token": 131072,
        "kv_transfer_bandwidth": 64.0,
        "kv_transfer_timing_mode": "full_prompt",
    },
}
HOST_TIER: Json = {
    "engine": {
        "num_gpu_blocks": 8192,
        "kv_cache_bytes_per_token": 131072,
        "native_host_offload": {
            "num_host_blocks": 32768,
            "d2h_bandwidth_gbps": 32.0,
            "h2d_bandwidth_gbps": 32.0,
        },
    }
}
# The cache barely holds the longest request.
TIGHT: Json = {"engine": {"num_gpu_blocks": 2048}, "replay": {"arrival_speedup_ratio": 2.0}}


def workers(count: int) -> Json:
    """Keep the load on each worker."""
    return {"replay": {"num_workers": count, "arrival_speedup_ratio": count / 2}}


def closed(in_flight: int) -> Json:
    """Ignore the timestamps."""
    return {"replay": {"replay_concurrency": in_flight, "arrival_speedup_ratio": 1.0}}


def short(rows: int | None = None) -> Json:
    """Take the shorter trace, of 3,993 rows, in which loading counts for more."""
    return {"trace": "mooncake_synthetic.jsonl", "row_limit": rows}


CHANGES: dict[str, list[Json]] = {
    "vllm-1": [workers(1)],
    "rr-8": [],
    "kv-8": [KV],
    "kv-8-block16": [KV, {"engine": {"block_size": 16, "num_gpu_blocks": 65536}}],
    "sglang-kv-8": [KV, SGLANG],
    "tight-8": [KV, TIGHT],
    "disagg-4p4d": [KV, POOLS],
    "kv-64": [KV, workers(64)],
    "kv-1024": [KV, workers(1024)],
    "closed-64": [KV, closed(64)],
    "offload-8": [KV, HOST_TIER],
    "rr-8-block512": [{"engine": {"block_size": 512, "num_gpu_blocks": 2048}}],
    "rr-8-uncached": [{"engine": {"enable_prefix_caching": False}}],
    "tight-rr-8": [TIGHT],
    "closed-rr-8": [closed(8)],
    "closed-rr-512": [closed(512)],
    "closed-sglang-64": [SGLANG, closed(64)],
    "sglang-1": [SGLANG, workers(1)],
    "sglang-lpm-8": [SGLANG, {"engine": {"sglang": {"schedule_policy": "lpm"}}}],
    "short-rr-8": [short()],
    "short-kv-8": [KV, short(2000)],
    "short-sglang-8": [SGLANG, short()],
    "short-500": [short(500)],
}
CASES = {name: merged(BASE, *changes) for name, changes in CHANGES.items()}


def run(case: Json, python: Path, traces: Path) -> Json:
    """Run a case on the peer, for its `cpu_s`, `mib` and `report`."""
    command = [str(python), str(Path(__file__).with_name("dynamo_replay.py")), str(traces)]
    result: Json = json.loads(output_of(command, json.dumps(case)))
    if result["version"] != VERSION:
        sys.exit(f"the peer is version {result['version']}; install {VERSION}")
    return result


def scenario(case: Json, traces: Path) -> Json:
    """Write a case for kvscope."""
    replay, engine = case["replay"], case["engine"]
    trace = {
        "path": str(traces.resolve() / case["trace"]),
        "block_size": replay["trace_block_size"],
        "limit": case["row_limit"],
    }
    load = {"concurrency": replay["replay_concurrency"]}
    if load["concurrency"] is None:
        load = {"speedup": replay["arrival_speedup_ratio"]}
    own = engine.get("sglang") or {key: engine[key] for key in VLLM_KEYS}
    result: Json = {
        "workload": {"trace": trace} | load,
        "cluster": cluster_of(replay, engine),
        "engine": {"kind": engine["backend"]} | {key: engine[key] for key in ENGINE_KEYS} | own,
        "timing": {"kind": "polynomial"},
    }
    if case["router"] is not None:
        result["router"] = {"kind": "kv"} | {key: case["router"][key] for key in ROUTER_WEIGHTS}
    if host := engine.get("native_host_offload"):
        speed = host["h2d_bandwidth_gbps"]
        result["kv_tiers"] = {
            "bytes_per_token": engine["kv_cache_bytes_per_token"],
            "host": {"blocks": host["num_host_blocks"], "gigabytes_per_second": speed},
        }
    return result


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
