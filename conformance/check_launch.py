#!/usr/bin/env python3
"""Put the commands that `kvscope plan` writes through the real engine's own argument parser.

Run it with the Python of that engine's environment. See README.md.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator

BASE = {
    "version": 2,
    "workload": {"synthetic": {"requests": 30, "rate": 5, "output_tokens": 20}},
    "slo": {"ttft_ms": 5000},
}
# Between them, these set every key that has a flag.
OF_BOTH = [
    "timing.model=qwen3-32b timing.precision=fp8 timing.kv_cache_dtype=fp8",
    "timing.model=deepseek-v3 timing.gpu=h200",
    "timing.model=qwen3-30b-a3b engine.dp_size=4 timing.expert_parallel=true",
    "timing.model=llama-3.1-70b engine.pipeline_parallel=2",
    "engine.block_size=16 engine.max_model_len=4096 engine.kv_cache_tokens=64000",
    "engine.enable_prefix_caching=false engine.async_scheduling=false engine.max_num_seqs=7",
    "engine.speculative.draft_tokens=3 timing.gpu_memory_utilization=0.8",
    "engine.speculative.draft_tokens=2 timing.draft_layers=0 faults.max_queue=9",
    "kv_tiers.host.blocks=900000 kv_tiers.offload=on_eviction",
]
OWN = {
    "vllm": [
        "engine.scheduling_policy=priority engine.long_prefill_token_threshold=512",
        "engine.enable_chunked_prefill=false engine.reserve_full_prompt=false",
        "timing.kv_cache_memory_gib=9 engine.pipeline_parallel=2 engine.pp_microbatch_min_tokens=9",
    ],
    "sglang": [
        "engine.schedule_policy=lpm engine.schedule_conservativeness=1.3",
        "engine.enable_mixed_chunk=true engine.scheduler_recv_interval=4",
        "engine.chunked_prefill_size=-1 engine.max_prefill_tokens=30000",
    ],
}


def commands(binary: str, engine: str, scenario: str) -> Iterator[str]:
    """Give the commands of each case's answer and runners-up."""
    for case in OF_BOTH + OWN[engine]:
        settings = [f"--set={it}" for it in [f"engine.kind={engine}", *case.split()]]
        for pools in [], ["--set=slo.max_gap_ms=18", "--set=workload.synthetic.input_tokens=3000"]:
            plan = [binary, "plan", scenario, "--find=layout", "--seeds=1", "--json"]
            printed = subprocess.run(
                plan + settings + pools,
                capture_output=True,
                text=True,
                check=False,
            )
            if not printed.stdout:
                sys.exit(f"{case}: {printed.stderr}")
            answer = json.loads(printed.stdout)
            for layout in [answer, *answer["alternatives"]]:
                yield from layout["launch"] or []


def vllm_parser() -> Callable[[list[str]], object]:
    """Parse what follows `vllm serve`, as that command does."""
    os.environ.update(VLLM_NO_USAGE_STATS="1", HF_HUB_OFFLINE="1", VLLM_TARGET_DEVICE="cpu")
    from vllm.entrypoints.cli.serve import ServeSubcommand
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser, serve = FlexibleArgumentParser(), ServeSubcommand()
    serve.subparser_init(parser.add_subparsers(dest="subparser"))
    return lambda words: serve.validate(parser.parse_args(words[1:]))


def sglang_parser() -> Callable[[list[str]], object]:
    """Parse what follows `python -m sglang.launch_server`."""
    import sglang_stand_ins

    sglang_stand_ins.make_importable()
    from sglang.srt.server_args import ServerArgs

    parser = argparse.ArgumentParser(allow_abbrev=False)
    ServerArgs.add_cli_args(parser)
    return lambda words: parser.parse_args(words[3:])


def main() -> None:
    """A parser exits with its own message at the first command that it refuses."""
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("engine", choices=list(OWN))
    options.add_argument("binary")
    given = options.parse_args()
    parse = vllm_parser() if given.engine == "vllm" else sglang_parser()
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as scenario:
        json.dump(BASE, scenario)
        scenario.flush()
        lines = sorted(set(commands(given.binary, given.engine, scenario.name)))
    for line in lines:
        print(line)
        parse(shlex.split(line))
    flags = {word for line in lines for word in line.split() if word.startswith("--")}
    print(f"{len(lines)} commands with {len(flags)} flags were accepted")


if __name__ == "__main__":
    main()
