"""What both drivers share: reading, comparing and writing a recording, and the command line."""

import argparse
import functools
import json
import tempfile
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Replay = Callable[[Json], list[Json]]


def require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)


def require_settings(engine: Json, kind: str, required: set[str], optional: set[str]) -> None:
    """A setting that a driver does not know would be silently ignored."""
    require(engine["kind"] == kind, f"not a {kind} case")
    odd = (engine.keys() - optional) ^ required
    require(not odd, f"missing or unknown settings: {sorted(odd)}")


def require_requests(case: Json, first_output_token: int) -> None:
    rows, trace_block = case["requests"], case["trace_block_size"]
    times = [row["timestamp"] for row in rows]
    require(times[:1] == [0] and times == sorted(times), "arrivals must be in order, from 0")
    require(len({row["request_id"] for row in rows}) == len(rows), "request ids must differ")
    for row in rows:
        rid, length, ids = row["request_id"], row["input_length"], row["hash_ids"]
        require(len(ids) == -(-length // trace_block), f"{rid}: wrong number of hash_ids")
        require(max(ids) < first_output_token // trace_block, f"{rid}: hash id too large")


def prompt_tokens(row: Json, trace_block: int) -> list[int]:
    """Tokens that two prompts share exactly as far as they share hash ids."""
    starts = (hash_id * trace_block for hash_id in row["hash_ids"])
    tokens = [token for start in starts for token in range(start, start + trace_block)]
    return tokens[: row["input_length"]]


@functools.cache
def model_folder(vocab_size: int, context: int, dtype: str) -> tempfile.TemporaryDirectory[str]:
    """A model that is only a config.json. The cache keeps the folder alive."""
    folder = tempfile.TemporaryDirectory(prefix="kvscope-conformance-")
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "vocab_size": vocab_size,
        "max_position_embeddings": context,
        "torch_dtype": dtype,
    }
    Path(folder.name, "config.json").write_text(json.dumps(config))
    return folder


def tight(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def write_case(path: Path, case: Json) -> None:
    """One request or pass on each line, so that diffs can be read."""
    fields = []
    for key, value in case.items():
        if isinstance(value, list):
            fields.append(f"{tight(key)}:[\n" + ",\n".join(map(tight, value)) + "\n]")
        else:
            fields.append(f"{tight(key)}:{tight(value)}")
    path.write_text("{\n" + ",\n".join(fields) + "\n}\n", encoding="utf-8")


def first_difference(recorded: list[Json], actual: list[Json]) -> str | None:
    for index, (old, new) in enumerate(zip_longest(recorded, actual)):
        if old is None or new is None:
            return f"the file has {len(recorded)} passes, the engine {len(actual)}"
        for key in old | new:
            # Compared as text, because the order of the keys in `scheduled` matters.
            was, now = tight(old.get(key)), tight(new.get(key))
            if was != now:
                return f"passes[{index}].{key} is {was} in the file, {now} in the engine"
    return None


def replay_file(path: Path, replay: Replay, release: str, write: bool) -> bool:
    case = json.loads(path.read_text(encoding="utf-8"))
    passes = replay(case)
    if write:
        write_case(path, case | {"recorded_from": release, "passes": passes})
        print(f"{path}: wrote {len(passes)} passes", flush=True)
        return True
    difference = first_difference(case.get("passes") or [], passes)
    print(f"{path}: DIFFERENT: {difference}" if difference else f"{path}: same", flush=True)
    return difference is None


def main(description: str | None, replay: Replay, release: str) -> int:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+")
    parser.add_argument("--write", action="store_true", help="set `passes` and `recorded_from`")
    args = parser.parse_args()
    good = 0
    for path in args.files:
        try:
            good += replay_file(path, replay, release, args.write)
        # One bad file must not hide the rest. The engines refuse some settings by assertion.
        except (AssertionError, OSError, KeyError, ValueError) as error:
            print(f"{path}: CANNOT RUN: {type(error).__name__}: {error}", flush=True)
    print(f"{good} of {len(args.files)} {'written' if args.write else 'the same'}")
    return 0 if good == len(args.files) else 1
