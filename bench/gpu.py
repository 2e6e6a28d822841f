"""What differs when the benchmark runs on a GPU: sizes, settings, 16-bit types, and the costs on the host."""

import time
from dataclasses import replace

import measure
import torch
from library import Library
from measure import Call
from torch import Tensor
from workloads import WORKLOADS, Workload

# Each size is 16 times the CPU's, but for these.
SIZES = {
    "pairwise_hinge": 24_000,
    "block_match": 4096,
    "rolling_zscore": 32_000_000,
    "bilateral": 32,
    "local_attention": 128,
    "conv_batch_1": 1,
    "product": 4096,
}


def _narrowed(workload: Workload, dtype: torch.dtype) -> Workload:
    def inputs(size: int) -> tuple[Tensor, ...]:
        return tuple(each.to(dtype) if each.is_floating_point() else each for each in workload.inputs(size))

    return replace(workload, inputs=inputs)


# In 16 bits, many blocks tie for the best match.
NARROW = {
    name: [_narrowed(workload, getattr(torch, name)) for workload in WORKLOADS if workload.name != "block_match"]
    for name in ("float16", "bfloat16")
}


def environment(empty_folder: str) -> dict[str, str]:
    """JAX takes only the memory that it needs, and pleat's first run finds no kernel from an earlier one."""
    return {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "PLEAT_CUDA_CACHE": empty_folder}


def prepare() -> None:
    from torch._inductor import config as inductor_config

    if not torch.cuda.is_available():
        raise RuntimeError("PyTorch finds no GPU")
    # Kernels are compiled while other processes use the GPU, so the tuning that is done then must not be kept.
    inductor_config.autotune_local_cache = False
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    measure.ROUNDS, measure.BATCH_SECONDS = 5, 0.005  # a GPU keeps an even pace


def enlarged(workload: Workload) -> Workload:
    return replace(workload, size=SIZES.get(workload.name, 16 * workload.size))


def _host_microseconds(call: Call) -> float:
    """The least of several batches, each too short to fill the queue of launches."""
    batches = []
    for _ in range(50):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(200):
            call()
        batches.append((time.perf_counter() - start) / 200 * 1e6)
    return min(batches)


def host_times(library: Library) -> str:
    x, skip, output = torch.rand(3, 1, 4, 8, 8, device="cuda")
    ours = library.bind("workloads", "broadcast_chain", (x, skip, *torch.rand(3, 4, 1, 1, device="cuda"), output))
    eager = _host_microseconds(lambda: torch.add(x, skip, out=output))
    return (
        f"Host time, from Python: a small broadcast_chain {_host_microseconds(ours):.1f} us, torch.add {eager:.1f} us"
    )
