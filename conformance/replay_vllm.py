#!/usr/bin/env python3
"""Run cases through the real vLLM and compare every pass with the file's.

vLLM's own EngineCore decides when to form a pass and what goes in it. This script
supplies the clients, a clock and an executor that runs no model. See README.md.
"""

import logging
import os
import sys
from collections import Counter, deque
from dataclasses import dataclass
from itertools import cycle

import recordings
from recordings import Json, require

# Before the imports: vLLM reads these, and warns of every absent GPU library, as it loads.
os.environ.update(VLLM_NO_USAGE_STATS="1", DO_NOT_TRACK="1", HF_HUB_OFFLINE="1")
logging.disable(logging.WARNING)

import torch
import vllm
from vllm import config as configs
from vllm.sampling_params import SamplingParams
from vllm.v1.core import single_type_kv_cache_manager as managers
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.engine.core import EngineCore
from vllm.v1.kv_cache_interface import AttentionSpec, KVCacheConfig, KVCacheGroup, MambaSpec
from vllm.v1.outputs import DraftTokenIds, ModelRunnerOutput
from vllm.v1.request import Request

OUTPUT_TOKEN_BASE = 1 << 30  # above every prompt token; vLLM stores tokens as int32
OUTPUT_TOKEN_STRIDE = 1 << 16  # above every output length
MAX_BARREN_STEPS = 50_000  # steps without a token before vLLM counts as stalled

# The case's name for each SchedulerConfig field.
SCHEDULER_FIELDS = {
    "max_num_seqs": "max_num_seqs",
    "max_num_batched_tokens": "max_num_batched_tokens",
    "enable_chunked_prefill": "enable_chunked_prefill",
    "long_prefill_token_threshold": "long_prefill_token_threshold",
    "scheduling_policy": "policy",
    "reserve_full_prompt": "scheduler_reserve_full_isl",
}
REQUIRED = {
    "kind",
    "block_size",
    "num_gpu_blocks",
    "max_model_len",
    "enable_prefix_caching",
    *SCHEDULER_FIELDS,
}
OPTIONAL = {
    "async_scheduling",
    "kv_cache_groups",
    "num_speculative_tokens",
    "pipeline_parallel",
    "pp_microbatch_min_tokens",
}


def validate(case: Json) -> None:
    """Refuse what a server would refuse, and settings that would be silently ignored."""
    e = case["engine"]
    recordings.require_settings(e, "vllm", REQUIRED, OPTIONAL)
    recordings.require_requests(case, OUTPUT_TOKEN_BASE)
    for row in case["requests"]:
        rid, length = row["request_id"], row["input_length"]
        require(1 <= length < e["max_model_len"], f"{rid}: input_length out of range")
        require(
            1 <= row["output_length"] < OUTPUT_TOKEN_STRIDE, f"{rid}: output_length out of range"
        )
        require("abort_at" not in row or row["abort_at"] > row["timestamp"], f"{rid}: early abort")


def vllm_config(e: Json) -> configs.VllmConfig:
    scheduler = {field: e[key] for key, field in SCHEDULER_FIELDS.items()}
    scheduler["async_scheduling"] = e.get("async_scheduling", False)
    if "pp_microbatch_min_tokens" in e:
        scheduler["pp_microbatch_min_tokens"] = e["pp_microbatch_min_tokens"]
    cache = {key: e[key] for key in ("block_size", "enable_prefix_caching")}
    model = configs.ModelConfig(
        model=recordings.model_folder(1024, 1 << 20, "float16").name,
        skip_tokenizer_init=True,
        dtype="float16",
        seed=0,
        max_model_len=e["max_model_len"],
        enforce_eager=True,
    )
    parallel = configs.ParallelConfig(pipeline_parallel_size=e.get("pipeline_parallel", 1))
    speculative = None
    if "num_speculative_tokens" in e:
        speculative = configs.SpeculativeConfig(
            method="eagle",
            model=model.model,
            num_speculative_tokens=e["num_speculative_tokens"],
            target_model_config=model,
            target_parallel_config=parallel,
        )
    config = configs.VllmConfig(
        model_config=model,
        scheduler_config=configs.SchedulerConfig(
            max_model_len=e["max_model_len"], is_encoder_decoder=False, **scheduler
        ),
        cache_config=configs.CacheConfig(**cache),
        parallel_config=parallel,
        speculative_config=speculative,
        device_config=configs.DeviceConfig(device="cpu"),
    )
    # vLLM may rewrite settings while validating them; a case must say what ran.
    for section, wanted in ((config.scheduler_config, scheduler), (config.cache_config, cache)):
        for field, value in wanted.items():
            kept = getattr(section, field)
            require(kept == value, f"vLLM changes {field} from {value} to {kept}")
    return config


def cache_group(name: str, group: Json, e: Json) -> KVCacheGroup:
    """One layer, described as vLLM's own layers of that kind describe themselves."""
    block, caching = e["block_size"], e["enable_prefix_caching"]
    spec = AttentionSpec(block_size=block, num_kv_heads=1, head_size=1, dtype=torch.float16)
    if group["kind"] == "full":
        layer = managers.FullAttentionManager.layer_config(spec)
    elif group["kind"] == "sliding_window":
        layer = managers.SlidingWindowManager.layer_config(spec, sliding_window=group["window"])
    else:
        require(group["kind"] == "mamba", f"unknown cache group: {group}")
        # As Qwen3-Next on an H100, whose kernel can save a state from inside a pass.
        span = block if caching else e["max_model_len"]
        layer = managers.MambaManager.layer_config(
            MambaSpec(shapes=((1,),), dtypes=(torch.float16,), block_size=span),
            enable_prefix_caching=caching,
            num_prefill_checkpoint_blocks=int(caching),
            prefill_checkpoint_alignment=block if caching else None,
        )
    return KVCacheGroup.from_layers({name: layer})


@dataclass
class Flight:
    """A pass handed to the executor; it stands in for the future of its result."""

    end: int
    output: ModelRunnerOutput

    def result(self) -> ModelRunnerOutput:
        return self.output


class Engine(EngineCore):  # type: ignore[misc]
    """An EngineCore that is its own executor. It overrides no scheduling decision."""

    def __init__(self, case: Json) -> None:
        self.e: Json = case["engine"]
        self.rows: list[Json] = case["requests"]
        self.trace_block: int = case["trace_block_size"]
        super().__init__(vllm_config(self.e), lambda _config: self, collect_stats=True)
        self.position = {row["request_id"]: i for i, row in enumerate(self.rows)}
        # (time, is an abort, position in the file)
        arrivals = [(row["timestamp"], False, i) for i, row in enumerate(self.rows)]
        aborts = [
            (row["abort_at"], True, i) for i, row in enumerate(self.rows) if "abort_at" in row
        ]
        self.inputs = deque(sorted(arrivals + aborts))
        self.now = 0
        self.gpu_free = 0  # when the first stage can take another pass
        self.token_ready: dict[str, int] = {}  # when each request's newest token exists
        self.sampled = Counter[str]()  # tokens handed out, by request
        self.accepted = {row["request_id"]: cycle(row.get("accepted", [0])) for row in self.rows}
        self.passes: list[Json] = []
        self.unsettled: deque[Json] = deque()
        self.victims: list[str] = []

        # vLLM reports victims as a set. Listen in, changing nothing, for their order.
        real_preempt = self.scheduler._preempt_request

        def note_victim(request: Request, *args: object, **kwargs: object) -> None:
            self.victims.append(request.request_id)
            real_preempt(request, *args, **kwargs)

        self.scheduler._preempt_request = note_victim

    def _initialize_kv_caches(self, config: configs.VllmConfig) -> KVCacheConfig:
        """Take the pool's size from the case, where a server would measure the GPU."""
        layout = self.e.get("kv_cache_groups", [{"kind": "full"}])
        groups = [cache_group(f"layer{i}", group, self.e) for i, group in enumerate(layout)]
        needed = sum(group.max_allocated_blocks_per_request(config) for group in groups)
        require(needed <= self.e["num_gpu_blocks"], f"max_model_len needs {needed} blocks")
        cache = config.cache_config
        cache.num_gpu_blocks = self.e["num_gpu_blocks"] + 1  # the null block
        config.validate_block_size()
        return KVCacheConfig(
            num_blocks=cache.num_gpu_blocks,
            kv_cache_tensors=[],
            kv_cache_groups=groups,
            prefix_cache_retention_interval=cache.prefix_cache_retention_interval,
        )

    # The clients

    def output_token(self, rid: str, index: int) -> int:
        """A token that no other request has, so that output is never shared."""
        return OUTPUT_TOKEN_BASE + self.position[rid] * OUTPUT_TOKEN_STRIDE + index

    def make_request(self, index: int) -> Request:
        row = self.rows[index]
        if row.get("stop_token"):
            params = SamplingParams(
                max_tokens=self.e["max_model_len"] - row["input_length"],
                stop_token_ids=[self.output_token(row["request_id"], row["output_length"] - 1)],
            )
        else:
            params = SamplingParams(max_tokens=row["output_length"], ignore_eos=True)
        return Request(
            request_id=row["request_id"],
            prompt_token_ids=recordings.prompt_tokens(row, self.trace_block),
            sampling_params=params,
            pooling_params=None,
            arrival_time=float(index),  # distinct, as a server's stamps are
            priority=row.get("priority", 0),
            block_hasher=self.request_block_hasher,
        )

    def take_inputs(self) -> bool:
        """Hand over the arrivals and aborts that are due; say whether any arrived."""
        arrived = False
        while self.inputs and self.inputs[0][0] <= self.now:
            _, is_abort, index = self.inputs.popleft()
            if is_abort:
                self.abort_requests([self.rows[index]["request_id"]])
            else:
                self.add_request(self.make_request(index))
                arrived = True
        return arrived

    def _handle_inputs_while_waiting(self, future: Flight, stop_on_add: bool = False) -> bool:
        """The one place where time passes while vLLM has work."""
        while self.now < future.end:
            self.now += 1
            if self.take_inputs() and stop_on_add and self.now < future.end:
                return True
        return False

    # The executor

    def execute_model(self, out: SchedulerOutput, non_block: bool = False) -> Flight:
        scheduled = dict(out.num_scheduled_tokens)
        # Resumed requests are listed among the new ones.
        hits = {r.req_id: r.num_computed_tokens for r in out.scheduled_new_reqs}
        drafts = {rid: len(tokens) for rid, tokens in out.scheduled_spec_decode_tokens.items()}
        queued = self.batch_queue is not None  # passes are formed ahead of their turn

        start = max(self.now, self.gpu_free)
        sampled: list[list[int]] = []
        for rid in scheduled:
            start = max(start, self.token_ready.get(rid, 0))  # its input may still be on its way
            count = int(not self.scheduler.requests[rid].is_prefill_chunk)
            if rid in drafts and rid not in hits:  # drafts given at admission are only padding
                count += min(next(self.accepted[rid]), drafts[rid])
            sampled.append([self.output_token(rid, self.sampled[rid] + i) for i in range(count)])
            self.sampled[rid] += count
        end = self.now  # an empty pass formed ahead takes no time
        if scheduled or not queued:
            end = start + self.e.get("pipeline_parallel", 1)
            self.gpu_free = start + 1
        for rid, tokens in zip(scheduled, sampled, strict=True):
            if tokens:
                self.token_ready[rid] = end

        assert set(self.victims) == set(out.preempted_req_ids or ())
        free = self.scheduler.kv_cache_manager.block_pool.get_num_free_blocks()
        running, waiting = self.scheduler.get_request_counts()
        record = {
            "t": start,
            **({"formed": self.now} if queued else {}),
            "scheduled": scheduled,
            **({"drafts": drafts} if self.use_spec_decode else {}),
            "preempted": self.victims,
            "finished": [],
            "cached": {rid: hits[rid] for rid in scheduled if rid in hits},
            "used_blocks": self.e["num_gpu_blocks"] - free,
            "running": running,
            "waiting": waiting,
        }
        if scheduled or self.victims or not queued:
            self.passes.append(record)
        self.unsettled.append(record)
        self.victims = []
        output = ModelRunnerOutput(req_ids=list(scheduled), sampled_token_ids=sampled)
        self.newest = Flight(end, output)
        return self.newest

    def sample_tokens(self, grammar_output: None, non_block: bool = False) -> Flight:
        return self.newest

    def take_draft_token_ids(self) -> DraftTokenIds:
        """Asked for only without async scheduling, just after a pass is settled."""
        ids = self.newest.output.req_ids
        return DraftTokenIds(ids, [[0] * self.e["num_speculative_tokens"] for _ in ids])

    # The loop

    def has_work(self) -> bool:
        if self.batch_queue is None:  # no pass just to report an ending
            return bool(self.scheduler.has_unfinished_requests())
        return bool(self.scheduler.has_requests() or self.batch_queue)

    def run(self) -> list[Json]:
        barren = 0
        while self.inputs or self.has_work():
            if not self.has_work():
                self.now = max(self.now, self.inputs[0][0])
            self.take_inputs()
            if not self.has_work():
                continue
            outputs, executed = self.step_fn()
            self.post_step(executed)
            barren += 1
            if outputs is not None:  # the oldest pass was settled
                record = self.unsettled.popleft()
                for output in (o for batch in outputs.values() for o in batch.outputs):
                    barren = 0
                    if output.finish_reason is not None:
                        record["finished"].append(output.request_id)
            require(barren < MAX_BARREN_STEPS, f"vLLM stalls; stopped at t={self.now}")
        assert not self.scheduler.requests
        return self.passes


def replay(case: Json) -> list[Json]:
    validate(case)
    return Engine(case).run()


if __name__ == "__main__":
    sys.exit(recordings.main(__doc__, replay, f"vllm {vllm.__version__}"))
