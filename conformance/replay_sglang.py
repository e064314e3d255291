#!/usr/bin/env python3
"""Run cases through the real SGLang and compare every pass with the file's.

SGLang's own Scheduler runs its own event loop. This script supplies the clients, a
clock and a worker that runs no model. See README.md.
"""

from __future__ import annotations

import importlib.metadata
import sys
from array import array
from collections import deque
from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING
from unittest import mock

import recordings
import sglang_stand_ins as stand_ins
from recordings import Json, require

# SGLang cannot be imported until the stand-ins are in place, so functions import it.
if TYPE_CHECKING:
    from sglang.srt.managers.io_struct import BatchTokenIDOutput, TokenizedGenerateReqInput
    from sglang.srt.managers.schedule_batch import Req, ScheduleBatch
    from sglang.srt.managers.scheduler import Scheduler
    from sglang.srt.managers.utils import GenerationBatchResult
    from sglang.srt.server_args import ServerArgs

OUTPUT_TOKEN_BASE = 1 << 24  # above every prompt token
OUTPUT_TOKEN_STRIDE = 1 << 13  # above every output length
MAX_PASSES = 50_000  # so that a case that never ends is reported

# The case's name for each ServerArgs field.
SERVER_FIELDS = {
    "block_size": "page_size",
    "max_num_seqs": "max_running_requests",
    "chunked_prefill_size": "chunked_prefill_size",
    "max_prefill_tokens": "max_prefill_tokens",
    "schedule_policy": "schedule_policy",
    "schedule_conservativeness": "schedule_conservativeness",
}
REQUIRED = {"kind", "num_gpu_blocks", "enable_prefix_caching", *SERVER_FIELDS}
OPTIONAL = {"async_scheduling", "enable_mixed_chunk", "ignore_eos"}


def validate(case: Json) -> None:
    """Refuse what a server would refuse or cut short, and settings that would be ignored."""
    e = case["engine"]
    recordings.require_settings(e, "sglang", REQUIRED, OPTIONAL)
    recordings.require_requests(case, OUTPUT_TOKEN_BASE)
    page, chunk = e["block_size"], e["chunked_prefill_size"]
    size = page * e["num_gpu_blocks"]
    require(
        size < stand_ins.CONTEXT_LENGTH, f"the pool must be below {stand_ins.CONTEXT_LENGTH} tokens"
    )
    require(e["max_num_seqs"] <= size // 2, "max_num_seqs exceeds half the pool's tokens")
    require(chunk == -1 or chunk % page == 0, "chunked_prefill_size must be whole pages, or -1")
    for row in case["requests"]:
        rid, length = row["request_id"], row["input_length"]
        # SGLang shortens an output that would not leave a page beside the prompt's.
        limit = min((size - length) // page * page - page, OUTPUT_TOKEN_STRIDE)
        require(1 <= length < size - 6, f"{rid}: input_length out of range")
        require(1 <= row["output_length"] < limit, f"{rid}: output_length out of range")


class Surroundings:
    """All that the scheduler talks to: delivers arrivals, plays the model, takes notes."""

    scheduler: Scheduler

    def __init__(self, case: Json) -> None:
        self.e: Json = case["engine"]
        self.rows: list[Json] = case["requests"]
        self.trace_block: int = case["trace_block_size"]
        self.position = {row["request_id"]: i for i, row in enumerate(self.rows)}
        self.to_come = deque(self.rows)
        self.now = 0  # the scheduler's clock, which moves only while it waits
        self.passes: list[Json] = []
        self.in_flight: deque[Json] = deque()  # launched passes whose results are not applied
        self.ending: Json = {}  # the pass whose results are being applied
        self.live: set[str] = set()  # arrived and not finished
        self.admitted: set[str] = set()  # of those, the ones that hold KV
        self.retracted: list[str] = []

    # The clients

    def recv_requests(self, local_reqs: Sequence[object] = ()) -> list[TokenizedGenerateReqInput]:
        """Called at the top of every turn of the event loop."""
        assert not local_reqs
        due = []
        while self.to_come and self.to_come[0]["timestamp"] <= self.now:
            row = self.to_come.popleft()
            self.live.add(row["request_id"])
            due.append(self.make_request(row))
        return due

    def has_pending(self) -> bool:
        return False

    def wait_for_progress(self) -> None:
        pass

    def output_token(self, rid: str, index: int) -> int:
        """A token that no other request has, so that output is never shared."""
        return OUTPUT_TOKEN_BASE + self.position[rid] * OUTPUT_TOKEN_STRIDE + index

    def make_request(self, row: Json) -> TokenizedGenerateReqInput:
        from sglang.srt.managers.io_struct import TokenizedGenerateReqInput
        from sglang.srt.sampling.sampling_params import SamplingParams

        # A request ends by length, unless it asks for more than it will produce.
        last = self.output_token(row["request_id"], row["output_length"] - 1)
        params = SamplingParams(
            max_new_tokens=row.get("max_tokens", row["output_length"]),
            temperature=0,
            stop_token_ids=[last] if "max_tokens" in row else None,
            ignore_eos=self.e.get("ignore_eos", False),
        )
        params.normalize(None)
        return TokenizedGenerateReqInput(
            rid=row["request_id"],
            input_text=None,
            input_ids=array("q", recordings.prompt_tokens(row, self.trace_block)),
            input_embeds=None,
            mm_inputs=None,
            token_type_ids=None,
            sampling_params=params,
            return_logprob=False,
            logprob_start_len=-1,
            top_logprobs_num=0,
            token_ids_logprob=None,
            stream=False,
        )

    def send_output(self, output: BatchTokenIDOutput, *_: object) -> None:
        """Receives what the scheduler would send towards its clients."""
        from sglang.srt.managers.io_struct import AbortReq

        require(not isinstance(output, AbortReq), f"SGLang aborts a request at t={self.now}")
        endings = zip(output.rids, output.finished_reasons, output.completion_tokens, strict=True)
        for rid, reason, count in endings:
            if reason is not None:
                row = self.rows[self.position[rid]]
                planned = ("stop" if "max_tokens" in row else "length", row["output_length"])
                require(
                    (reason["type"], count) == planned, f"{rid} ends at token {count}: {reason}"
                )
                self.ending["finished"].append(rid)
                self.live.remove(rid)
                self.admitted.remove(rid)

    # The model

    def forward(self, batch: ScheduleBatch, **_: object) -> GenerationBatchResult:
        """Note the pass as formed, and sample a token for each of its requests."""
        import torch
        from sglang.srt.layers.logits_processor import LogitsProcessorOutput
        from sglang.srt.managers.utils import GenerationBatchResult

        require(len(self.passes) < MAX_PASSES, f"not finished after {MAX_PASSES} passes")
        ids = [req.rid for req in batch.reqs]
        self.admitted.difference_update(self.retracted)
        if batch.forward_mode.is_decode():
            scheduled, cached = dict.fromkeys(ids, 1), {}
        else:
            scheduled = dict(zip(ids, batch.extend_lens, strict=True))
            hits = zip(ids, batch.prefix_lens, strict=True)
            cached = {rid: hit for rid, hit in hits if rid not in self.admitted}
        self.admitted.update(ids)

        # `running` is our own count, so check it against SGLang's queue.
        sched = self.scheduler
        assert {req.rid for req in sched.waiting_queue} == self.live - self.admitted
        assert sum(scheduled.values()) == len(batch.input_ids)
        free = sched.token_to_kv_pool_allocator.available_size()
        spare_pages = (free + sched.tree_cache.evictable_size()) // self.e["block_size"]
        record = {
            "t": self.in_flight[-1]["t"] + 1 if self.in_flight else self.now,
            **({"formed": self.now} if self.e.get("async_scheduling") else {}),
            "scheduled": scheduled,
            "preempted": self.retracted,
            "finished": [],
            "cached": cached,
            "used_blocks": self.e["num_gpu_blocks"] - spare_pages,
            "running": len(self.admitted),
            "waiting": len(sched.waiting_queue),
        }
        self.passes.append(record)
        self.in_flight.append(record)
        self.retracted = []
        tokens = [
            self.output_token(req.rid, max(0, length - len(req.origin_input_ids)))
            for req, length in zip(batch.reqs, batch.seq_lens.tolist(), strict=True)
        ]
        return GenerationBatchResult(
            logits_output=LogitsProcessorOutput(next_token_logits=None),
            next_token_ids=torch.tensor(tokens),
            can_run_cuda_graph=False,
        )

    # The clock

    def await_result(self) -> None:
        """The scheduler blocks until the oldest launched pass ends."""
        self.ending = self.in_flight.popleft()
        self.now = self.ending["t"] + 1

    def idle(self) -> None:
        """A turn of the loop formed no batch: jump to the next arrival, or stop."""
        require(not self.live, f"SGLang stalls at t={self.now}")
        if self.to_come:
            self.now = self.to_come[0]["timestamp"]
        else:
            self.scheduler.gracefully_exit = True


def publish_settings(e: Json) -> ServerArgs:
    """Resolve and check the settings as a server does."""
    from sglang.srt import runtime_context as context
    from sglang.srt.server_args import ServerArgs

    schedule = {field: e[key] for key, field in SERVER_FIELDS.items()}
    schedule["disable_overlap_schedule"] = not e.get("async_scheduling", False)
    schedule["enable_mixed_chunk"] = e.get("enable_mixed_chunk", False)
    memory = {"disable_radix_cache": not e["enable_prefix_caching"]}
    model = recordings.model_folder(stand_ins.VOCAB_SIZE, stand_ins.CONTEXT_LENGTH, "bfloat16")
    context.reset_context()
    args = ServerArgs(
        model_path=model.name,
        device="cpu",
        attention_backend="torch_native",
        skip_tokenizer_init=True,
        grammar_backend="none",
        random_seed=0,
        **schedule,
        **memory,
    )
    ranks = context.SpawnRanks(world_rank=0, dp_rank=None, gpu_id=0)
    context.publish(args, role="scheduler", ranks=ranks)
    # SGLang may rewrite settings while resolving them; a case must say what ran.
    for section, wanted in ((context.get_schedule(), schedule), (context.get_memory(), memory)):
        for field, value in wanted.items():
            kept = getattr(section, field)
            require(kept == value, f"SGLang changes {field} from {value} to {kept}")
    context.get_parallel().override_permanently(**stand_ins.lone_process_groups())
    return args


def replay(case: Json) -> list[Json]:
    validate(case)
    stand_ins.make_importable()
    from sglang.srt.managers import scheduler as module

    around = Surroundings(case)

    def skip(*args: object, **kwargs: object) -> None:
        pass

    class Harness(module.Scheduler):  # type: ignore[misc]
        """Replaces start-up and I/O, and listens. It overrides no scheduling decision."""

        init_memory_pools = init_all_attention_backends = init_all_cuda_graphs = skip
        init_mamba_backend = init_startup_timing_summary = skip

        def init_tp_model_worker(self) -> None:
            self.tp_worker = stand_ins.build_worker(self.model_config, around.e, around.forward)

        def init_ipc_channels(self, port_args: object) -> None:
            self.ipc_channels = SimpleNamespace(
                recv_from_rpc=None,
                send_metrics_from_scheduler=None,
                send_to_tokenizer=around,
                send_to_detokenizer=around,
            )
            self.recv_from_tokenizer = self.load_snapshot_writer = None

        def init_request_receiver(self) -> None:
            self.request_receiver = around

        def _add_request_to_queue(self, req: Req, is_retracted: bool = False) -> None:
            if is_retracted:
                around.retracted.append(req.rid)
            super()._add_request_to_queue(req, is_retracted)

        def process_batch_result(self, batch: ScheduleBatch, result: GenerationBatchResult) -> None:
            around.await_result()
            super().process_batch_result(batch, result)

        def on_idle(self) -> None:
            super().on_idle()  # includes SGLang's own checks for leaked pages
            around.idle()

    args = publish_settings(around.e)
    with (
        mock.patch.object(module, "bootstrap"),
        mock.patch.object(module, "create_scheduler_watchdog"),
        mock.patch.object(module, "get_available_gpu_memory", return_value=0.0),
    ):
        around.scheduler = sched = Harness(args, SimpleNamespace(nccl_port=0))
    if around.e.get("async_scheduling"):
        sched._war_barrier_enabled = False  # a fence between GPU streams
        sched.event_loop_overlap()
    else:
        sched.event_loop_normal()
    return around.passes


if __name__ == "__main__":
    sys.exit(recordings.main(__doc__, replay, f"sglang {importlib.metadata.version('sglang')}"))
