#!/usr/bin/env python3
"""Write seeded random cases for a driver to record. It needs no engine. See README.md.

The cases take the modes in turn, so a few of them cover every mode. Pools are little larger
than the longest request, so that eviction and preemption are routine.
"""

import argparse
from itertools import count
from pathlib import Path
from random import Random

from recordings import Json, write_case

# A mode is a set of features. kvscope is exact for these.
MODES = {
    "vllm": [
        "",
        "async",
        "window",
        "async window",
        "mamba",
        "async mamba",
        "pipeline",
        "async pipeline",
        "speculation",
        "async speculation",
    ],
    "sglang": [
        "",
        "overlap",
        "ignore_eos",
        "overlap ignore_eos",
        "max_tokens",
        "overlap max_tokens",
        "mixed",
        "overlap mixed",
        "overlap mixed ignore_eos",
        "overlap mixed max_tokens",
    ],
}


def ceil_div(tokens: int, block: int) -> int:
    return -(-tokens // block)


def conversations(rng: Random, longest: int, trace_block: int) -> list[Json]:
    """Requests of at most `longest` tokens that repeat, extend or branch from earlier ones."""
    fresh_ids = count()
    mean_gap_ms = rng.choice([0.5, 2, 6])
    rows: list[Json] = []
    now = 0
    for index in range(rng.randint(20, 40)):
        length = rng.randint(1, max(1, longest * rng.choice([1, 2, 3]) // 4))
        shared: list[int] = []
        if rows and rng.random() < 0.75:
            earlier = rng.choice(rows[-8:])
            shared = earlier["hash_ids"]
            match rng.choice(["repeat", "extend", "extend", "branch"]):
                case "repeat":
                    length = earlier["input_length"]
                case "extend":
                    length = min(earlier["input_length"] + 1 + length // 3, longest - 1)
                case "branch":
                    shared = shared[: rng.randint(1, len(shared))]
        blocks = ceil_div(length, trace_block)
        output = rng.randint(1, rng.choice([3, 20, 40]))
        rows.append(
            {
                "request_id": f"r{index}",
                "timestamp": now,
                "input_length": length,
                "output_length": min(output, longest - length),
                "hash_ids": shared[:blocks] + [next(fresh_ids) for _ in range(len(shared), blocks)],
            }
        )
        pause = rng.random() < 0.05  # long enough, mostly, for the engine to fall idle
        now += 150 if pause else int(rng.expovariate(1 / mean_gap_ms))
    return rows


def cache_groups(rng: Random, features: set[str], block: int, context: int) -> list[Json]:
    others: list[Json] = []
    if "window" in features:
        window = rng.randint(2, max(block, context // 2))
        others += [{"kind": "sliding_window", "window": window}] * rng.randint(1, 3)
    if "mamba" in features:
        others += [{"kind": "mamba"}] * rng.randint(1, 3)
    full = [{"kind": "full"}]
    return rng.choice([full + others, others + full, others + full, others])


def peak_blocks(engine: Json, group: Json) -> int:
    """What one request can hold in a group. vLLM will not start with less than their sum."""
    block, context = engine["block_size"], engine["max_model_len"]
    drafts = engine.get("num_speculative_tokens", 0)
    if group["kind"] == "mamba":
        return int(drafts + (3 if engine["enable_prefix_caching"] else 1))
    if group["kind"] == "sliding_window":
        depth = engine.get("pipeline_parallel", 1) + engine["async_scheduling"]
        held = group["window"] - 1 + depth * engine["max_num_batched_tokens"] + drafts
        return ceil_div(min(held, context), block) + 1
    return ceil_div(context, block)


def vllm_case(rng: Random, features: set[str], trace_block: int) -> tuple[Json, list[Json]]:
    block = rng.choice([1, 2, 4, 4, 8, 16])
    context = rng.randint(12 + 4 * block, 30 + 12 * block)
    drafts = rng.randint(1, 5) if "speculation" in features else 0
    # Mamba states are cached at the ends of chunks.
    chunked = "mamba" in features or rng.random() < 0.8
    budget = rng.randint(drafts + 2, context) if chunked else context + rng.randint(0, context)
    engine: Json = {
        "kind": "vllm",
        "block_size": block,
        "max_num_seqs": min(budget, rng.choice([2, 4, 8, 16, 32])),
        "max_num_batched_tokens": budget,
        "max_model_len": context,
        "enable_prefix_caching": rng.random() < 0.85,
        "enable_chunked_prefill": chunked,
        "long_prefill_token_threshold": rng.choice([0, 0, rng.randint(drafts + 1, context // 2)]),
        "scheduling_policy": rng.choice(["fcfs", "priority"]),
        "reserve_full_prompt": rng.random() < 0.6,
        "async_scheduling": "async" in features,
    }
    if features & {"window", "mamba"}:
        engine["kv_cache_groups"] = cache_groups(rng, features, block, context)
        if all(group["kind"] == "mamba" for group in engine["kv_cache_groups"]):
            engine["enable_prefix_caching"] = True  # or no group would have blocks of `block`
    if "pipeline" in features:
        engine["pipeline_parallel"] = rng.randint(2, 4)
        engine["pp_microbatch_min_tokens"] = rng.choice([4096, rng.randint(drafts + 1, budget)])
    if drafts:
        engine["num_speculative_tokens"] = drafts
    groups = engine.get("kv_cache_groups", [{"kind": "full"}])
    least = sum(peak_blocks(engine, group) for group in groups)
    engine["num_gpu_blocks"] = int(least * rng.choice([1, 1.2, 1.5, 2, 3]))

    rows = conversations(rng, context, trace_block)
    stop_share, abort_share = rng.choice([0, 0.5, 1]), rng.choice([0, 0.2])
    for row in rows:
        if rng.random() < 0.05:  # cut short by max_model_len
            row["output_length"] = context
        if engine["scheduling_policy"] == "priority":
            row["priority"] = rng.randint(-1, 2)
        if rng.random() < stop_share:
            row["stop_token"] = True
        if rng.random() < abort_share:
            row["abort_at"] = row["timestamp"] + rng.randint(1, rng.choice([5, 60]))
        if drafts:
            row["accepted"] = [rng.randint(0, drafts) for _ in range(rng.randint(1, 5))]
    return engine, rows


def sglang_case(rng: Random, features: set[str], trace_block: int) -> tuple[Json, list[Json]]:
    page = rng.choice([1, 1, 2, 4, 8, 16])
    longest = rng.randint(40 + 2 * page, 90 + 6 * page)
    # SGLang shortens a request, or never admits it, unless a few pages are left beside it.
    pages = ceil_div(int(longest * rng.choice([1.1, 1.5, 2, 3])), page) + 4
    chunked = "mixed" in features or rng.random() < 0.8
    chunk = page * rng.randint(1, longest // page) if chunked else -1
    engine: Json = {
        "kind": "sglang",
        "block_size": page,
        "num_gpu_blocks": pages,
        "max_num_seqs": min(rng.choice([4, 12, 32, 32]), pages * page // 2),
        "chunked_prefill_size": chunk,
        "max_prefill_tokens": rng.choice([16384, max(chunk, rng.randint(10, longest))]),
        "schedule_policy": rng.choice(["fcfs", "lpm"]),
        "schedule_conservativeness": rng.choice([0.01, 0.05, 0.1, 0.3, 1.0]),
        "enable_prefix_caching": rng.random() < 0.85,
        "async_scheduling": "overlap" in features,
        "ignore_eos": "ignore_eos" in features,
        "enable_mixed_chunk": "mixed" in features,
    }
    rows = conversations(rng, longest, trace_block)
    for row in rows:
        if rng.random() < 0.5:  # only outputs that outgrow their reserve cause retractions
            row["input_length"] = ceil_div(row["input_length"], 3)
            row["hash_ids"] = row["hash_ids"][: ceil_div(row["input_length"], trace_block)]
            row["output_length"] = rng.randint(10, min(60, longest - row["input_length"]))
        if "max_tokens" in features and rng.random() < 0.7:
            most = longest - row["input_length"] + 1
            row["max_tokens"] = rng.randint(row["output_length"] + 1, most)
    return engine, rows


def random_case(name: str, kind: str, mode: str, rng: Random) -> Json:
    trace_block = rng.choice([1, 3, 4, 8, 16])
    make = vllm_case if kind == "vllm" else sglang_case
    engine, rows = make(rng, set(mode.split()), trace_block)
    features = ", ".join(mode.split()) or "no optional feature"
    return {
        "name": name,
        "about": f"{len(rows)} random requests and {engine['num_gpu_blocks']} blocks: {features}.",
        "recorded_from": None,
        "engine": engine,
        "trace_block_size": trace_block,
        "requests": rows,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=MODES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--mode", action="append", help="features to combine, such as 'async mamba'; may repeat"
    )
    args = parser.parse_args()
    modes = args.mode or MODES[args.engine]
    unknown = set(" ".join(modes).split()) - set(" ".join(MODES[args.engine]).split())
    if unknown:
        parser.error(f"{args.engine} has no feature {', '.join(sorted(unknown))}")
    args.folder.mkdir(parents=True, exist_ok=True)
    for index in range(args.count):
        name = f"random-{args.seed}-{index:03}"
        rng = Random(f"{args.engine} {name}")
        case = random_case(name, args.engine, modes[index % len(modes)], rng)
        write_case(args.folder / f"{name}.json", case)


if __name__ == "__main__":
    main()
