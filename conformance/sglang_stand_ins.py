"""What lets SGLang's scheduler start without a GPU or a model. Used by replay_sglang.py."""

from __future__ import annotations

import functools
import importlib.abc
import importlib.machinery
import importlib.metadata
import logging
import os
import sys
import warnings
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sglang.srt.configs.model_config import ModelConfig

VOCAB_SIZE = 1 << 30
CONTEXT_LENGTH = 1 << 14  # above every pool, so that it limits nothing

# Imported by SGLang for GPUs, images or serving; scheduling calls none of them.
ABSENT = {
    "IPython",
    "compressed_tensors",
    "gguf",
    "partial_json_parser",
    "sentencepiece",
    "sgl_kernel",
    "torchvision",
    "triton",
    "tvm_ffi",
    "uvicorn",
}


class Placeholder(ModuleType):
    """A module, or anything in it: enough for imports, decorators and annotations."""

    __version__ = "0.0.0"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__path__ = []

    def __getattr__(self, name: str) -> Placeholder:
        if name.startswith("__"):
            raise AttributeError(name)
        child = Placeholder(f"{self.__name__}.{name}")
        setattr(self, name, child)
        return child

    def __call__(self, *args: object, **kwargs: object) -> Placeholder:
        return self

    def __or__(self, other: object) -> object:
        return Any

    __ror__ = __or__

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return ()


class PlaceholderFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name.partition(".")[0] in ABSENT:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return Placeholder(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


@functools.cache
def make_importable() -> None:
    """Must run before anything is imported from SGLang or torch."""
    os.environ.update(
        HF_HUB_OFFLINE="1",
        OMP_NUM_THREADS="1",
        SGLANG_RUST_BUILD_MODE="never",
        SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND="rust",
        SGLANG_USE_CPU_ENGINE="1",
        TORCHDYNAMO_DISABLE="1",
    )
    # These probe for optional libraries, and must do so before the placeholders exist.
    importlib.import_module("torch._dynamo")
    importlib.import_module("torch._inductor.runtime.triton_heuristics")
    importlib.import_module("transformers.processing_utils")

    sys.meta_path.append(PlaceholderFinder())
    images = "sglang.srt.multimodal.exact_gpu_image_preprocess"  # runs torchvision on import
    sys.modules[images] = Placeholder(images)
    # Kernel modules ask Triton for its device while they are being imported.
    target = SimpleNamespace(backend="cpu")
    importlib.import_module("triton").runtime.driver.active.get_current_target = lambda: target
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", message="Only CUDA")


def build_worker(
    model_config: ModelConfig, e: dict[str, Any], forward: Callable[..., object]
) -> SimpleNamespace:
    """A model worker with real request and page tables, and no weights or KV tensors."""
    import torch
    from sglang.srt.managers.tp_worker import TpModelWorker
    from sglang.srt.mem_cache.allocator import PagedTokenToKVPoolAllocator, TokenToKVPoolAllocator
    from sglang.srt.mem_cache.memory_pool import ReqToTokenPool

    page, size = e["block_size"], e["block_size"] * e["num_gpu_blocks"]
    router = SimpleNamespace(sub_pool=lambda kind: None)
    kv = SimpleNamespace(size=size, post_capture_active=False, layer_router=router)
    common = {"dtype": torch.bfloat16, "device": "cpu", "kvcache": kv, "need_sort": False}
    if page == 1:
        allocator = TokenToKVPoolAllocator(size, **common)
    else:
        allocator = PagedTokenToKVPoolAllocator(size, page, **common)
    table = ReqToTokenPool(e["max_num_seqs"], CONTEXT_LENGTH, "cpu", enable_memory_saver=False)
    pools = [table, allocator]
    if not importlib.metadata.version("sglang").startswith("0."):  # 0.5.23 has no such pool
        from sglang.srt.sampling.sampling_params_pool import SamplingParamsPool

        pools.append(SamplingParamsPool(len(table.req_to_token), VOCAB_SIZE, "cpu"))
    runner = SimpleNamespace(
        model_config=model_config,
        device="cpu",
        forward_stream=torch.cpu.Stream() if e.get("async_scheduling") else None,
        attn_backend=None,
        req_to_token_pool=table,
        token_to_kv_pool=kv,
        token_to_kv_pool_allocator=allocator,
        logical_max_total_num_tokens=size,
        effective_logical_max_total_num_tokens=size,
        max_running_requests=e["max_num_seqs"],
        canary_manager=None,
        prefill_aware_swa=False,
        mtp_draft_device_pools=(),
        mtp_draft_mamba_pools=(),
        prewarm_sampling=lambda: None,
        ngram_embedding_manager=SimpleNamespace(prepare_for_forward=lambda batch, **_: batch),
    )
    worker = SimpleNamespace(
        model_runner=runner,
        model_config=model_config,
        device="cpu",
        random_seed=0,
        dllm_algorithm=None,
        is_hybrid_swa=False,
        get_memory_pool=lambda: tuple(pools),
        get_pad_input_ids_func=lambda: None,
        forward_batch_generation=forward,
    )
    worker.get_worker_info = functools.partial(TpModelWorker.get_worker_info, worker)
    return worker


def lone_process_groups() -> dict[str, SimpleNamespace]:
    """Every process group, for one process with no peers."""
    alone = SimpleNamespace(
        cpu_group=None,
        device_group=None,
        world_size=1,
        rank=0,
        rank_in_group=0,
        ranks=[0],
        first_rank=0,
        is_first_rank=True,
        is_last_rank=True,
    )
    return {f"{name}_group": alone for name in ("world", "tp", "pp", "attn_tp", "attn_cp")}
