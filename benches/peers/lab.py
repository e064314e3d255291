"""The cases against the crate inference-lab: synthetic requests on eight H100s with Llama 3.1 8B."""

from dataclasses import dataclass, replace
from pathlib import Path

from measure import Json

VERSION = "1.0.0"
REQUESTS = 12_000
WORKERS = 8
LIMITS = {"max_num_batched_tokens": 8192, "max_num_seqs": 256, "block_size": 16}


@dataclass(frozen=True)
class Case:
    """Lengths are uniform between their two bounds."""

    prompt: tuple[int, int]
    output: tuple[int, int]
    # Poisson arrivals in a second, unless there are `users` in a closed loop.
    rate: float = 0
    users: int = 0
    # None for each side's own roofline.
    pass_ms: float | None = None


TRAFFIC = {
    "chat": Case(prompt=(500, 1500), output=(100, 400), rate=80),
    "long": Case(prompt=(4000, 20_000), output=(100, 600), rate=12),
    "brief": Case(prompt=(100, 400), output=(20, 100), rate=400),
    "closed": Case(prompt=(500, 1500), output=(100, 400), users=256),
}
CASES = {
    f"{name}-{timing}": replace(case, pass_ms=pass_ms)
    for name, case in TRAFFIC.items()
    for timing, pass_ms in (("10ms", 10), ("roofline", None))
}


def command(case: Case, binary: Path, scratch: Path) -> list[str]:
    """Write a case for the peer, and give the command that runs it."""
    config = ['model = "llama-3.1-8b-instruct"', "[scheduler]", 'policy = "fcfs"']
    config += ["enable_chunked_prefill = true", *(f"{key} = {to}" for key, to in LIMITS.items())]
    config += ["[hardware.h100]", "tp = 1", f"replicas = {WORKERS}"]
    if case.pass_ms:
        config.append(f'step_cost = {{ model = "linear", t0 = {case.pass_ms / 1000} }}')
    workload = ['arrival_pattern = "poisson"', f"arrival_rate = {case.rate:.1f}"]
    if case.users:
        workload = ['arrival_pattern = "closed_loop"', f"num_concurrent_users = {case.users}"]
    workload += [f"num_requests = {REQUESTS}", "seed = 0"]
    for side, (low, high) in (("input", case.prompt), ("output", case.output)):
        workload.append(f'{side}_len_dist = {{ type = "uniform", min = {low}, max = {high} }}')
    arguments = [str(binary), "--quiet"]
    for name, lines in (("config", config), ("workload", workload)):
        (scratch / f"{name}.toml").write_text("\n".join(lines), encoding="utf-8")
        arguments += [f"--{name}", str(scratch / f"{name}.toml")]
    return arguments


def scenario(case: Case) -> Json:
    """Write a case for kvscope."""
    synthetic: Json = {"requests": REQUESTS}
    for side, (low, high) in (("input", case.prompt), ("output", case.output)):
        synthetic[f"{side}_tokens"] = {"min": low, "max": high}
    workload: Json = {"synthetic": synthetic, "concurrency": case.users}
    if not case.users:
        workload = {"synthetic": synthetic | {"rate": case.rate}}
    timing: Json = {"model": "llama-3.1-8b", "gpu": "h100-sxm"}
    if case.pass_ms:
        timing = {"kind": "constant", "pass_ms": case.pass_ms}
    # What an H100 has room for beside the model.
    engine = LIMITS | {"kv_cache_tokens": 440_000}
    return {
        "workload": workload,
        "cluster": {"workers": WORKERS},
        "engine": engine,
        "timing": timing,
    }
