"""The rows of the benchmark's tables, and how one is checked and timed. These functions run in a worker's process."""

import argparse
import gc
import importlib
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import eigen_forms
import gpu
import report
import torch
import torch_forms
from blocks import BLOCKS
from library import Library, Mode
from measure import Call, Key, fastest_forms, peak_megabytes
from models import MODELS
from relatives import RELATIVES
from sampling import SAMPLING
from torch import Tensor
from worker import summary
from workloads import WORKLOADS, Workload

TRAINED = ("max_pool", "depthwise", "local_norm", "bilateral", "overlap_add", "local_attention", "conv3x3")
TRAINED_BLOCKS = (
    "transformer",
    "attention",
    "causal_attention",
    "mbconv",
    "residual",
    "conv_norm",
    "small_cnn",
    "ssim",
    "word_loss",
)
GROUPS = {
    "workloads": WORKLOADS,
    "relatives": RELATIVES,
    "training": [workload for workload in WORKLOADS if workload.name in TRAINED],
    "blocks": BLOCKS,
    "block_training": [block for block in BLOCKS if block.name in TRAINED_BLOCKS],
    "models": MODELS,
    "sampling": SAMPLING,
    "sampling_training": SAMPLING,
} | gpu.NARROW
TRAINING = ("training", "block_training", "sampling_training")
PEERS = {"jax": "JAX", "halide": "Halide", "eigen": "Eigen", "stored": "stored"}
GROUP_PEERS = {"workloads": ("jax", "halide", "eigen"), "relatives": ("eigen",), "blocks": ("stored",)}


def peers_of(group: str, options: argparse.Namespace) -> list[str]:
    """Those beside PyTorch. The peer `stored` is pleat itself, with `eval()` between a block's layers."""
    return [peer for peer in options.peers if peer in GROUP_PEERS.get(group, ())]


def describe_machine(options: argparse.Namespace) -> str:
    _prepare(options)
    Library(options.library)
    machine = torch.cuda.get_device_name() if options.device == "cuda" else f"{options.threads} threads"
    return f"PyTorch {torch.__version__}, {machine}"


def host_times(options: argparse.Namespace) -> str:
    _prepare(options)
    return gpu.host_times(Library(options.library))


def compile_row(group: str, name: str, options: argparse.Namespace) -> None:
    """Leaves PyTorch's compiled forms in its cache."""
    workload, arguments = _set_up(group, name, options)
    for call in torch_forms.forms(workload, arguments, training=group in TRAINING, compiled=True).values():
        call()


def time_row(group: str, name: str, options: argparse.Namespace) -> report.Row:
    workload, arguments = _set_up(group, name, options)
    library = Library(options.library)
    training, on_gpu = group in TRAINING, options.device == "cuda"
    expected = torch_forms.both_passes(workload.windows, *arguments) if training else [workload.windows(*arguments)]
    outputs = [each.new_zeros(each.shape) for each in expected]
    arrays = (*arguments, *outputs)

    start = time.perf_counter()
    library.bind(group, name, arrays, Mode.CHECK)()
    first_seconds = time.perf_counter() - start  # On a GPU, this is the time to plan and to compile.
    _check(group, outputs, expected, 1e-4)
    if options.explain:
        print(library.bind(group, name, arrays, Mode.EXPLAIN)())

    def check_peer(call: Callable[[], Any]) -> None:
        outputs[0].zero_()
        result = call()
        if group not in gpu.NARROW:  # In 16 bits, a form that rounds more often is let off.
            _check(group, result if training else [torch.from_dlpack(result)], expected, 1e-3)

    makers = [
        ("PyTorch", partial(torch_forms.forms, workload, arguments, training=training, compiled=compiled))
        for compiled in ((False,) if options.eager else (False, True))
    ] + [
        (PEERS[peer], partial(_peer_forms, peer, name, arguments, outputs[0], library))
        for peer in peers_of(group, options)
    ]
    theirs, faults = _working_forms(makers, check_peer)

    ours = library.bind(group, name, arrays)
    source, target = torch.ones(2, sum(tensor.nbytes for tensor in arrays) // 8, device=options.device)
    calls: dict[Key, Call] = {("pleat", ""): ours, ("copy", ""): partial(target.copy_, source), **theirs}
    fastest = fastest_forms(calls, torch.cuda.synchronize if on_gpu else lambda: None)
    times = {peer: milliseconds for peer, (_, milliseconds) in fastest.items()}
    torch_form = fastest["PyTorch"][0]
    if on_gpu:
        figures = (first_seconds, 100 * times["copy"] / times["pleat"])
    else:
        given = 0 if training else outputs[0].nbytes / 1e6
        library.empty_cache()
        figures = (peak_megabytes(ours) + given, peak_megabytes(calls["PyTorch", torch_form]))
    our_time, floor = times.pop("pleat"), times.pop("copy")
    return report.Row(name, our_time, times, floor, figures, torch_form, faults)


def _prepare(options: argparse.Namespace) -> None:
    torch.set_num_threads(options.threads)
    gc.collect()  # The last row's tensors may be held by cycles.
    if options.device == "cuda":
        gpu.prepare()
        torch.cuda.empty_cache()  # pleat, JAX and other processes cannot use what PyTorch keeps.


def _set_up(group: str, name: str, options: argparse.Namespace) -> tuple[Workload, tuple[Tensor, ...]]:
    """The workload and its inputs, which for training end with the gradient of the result."""
    _prepare(options)
    workload = next(each for each in GROUPS[group] if each.name == name)
    if options.device == "cuda":
        workload = gpu.enlarged(workload)
    torch.manual_seed(0)
    with torch.device(options.device):
        inputs = workload.inputs(workload.size)
    if group not in TRAINING:
        return workload, inputs
    shape = workload.windows(*(each.to("meta") for each in inputs)).shape
    return workload, (*inputs, torch.randn(shape, device=options.device))


def _peer_forms(peer: str, name: str, inputs: Sequence[Tensor], output: Tensor, library: Library) -> dict[str, Call]:
    if peer == "eigen":
        return eigen_forms.forms(name, inputs, output, library)
    if peer == "stored":
        call = library.bind(peer, name, (*inputs, output))
        return {"": lambda: (call(), output)[1]}
    # Only the peers that are asked for need be installed.
    forms: dict[str, Call] = importlib.import_module(f"{peer}_forms").forms(name, inputs, output)
    return forms


def _working_forms(
    makers: Sequence[tuple[str, Callable[[], dict[str, Call]]]], check: Callable[[Call], None]
) -> tuple[dict[Key, Call], list[str]]:
    """The peers' forms that pass `check`, and what went wrong with the others."""
    calls, faults = {}, []

    def note(subject: str, error: Exception) -> None:
        faults.append(f"{subject}: {summary(error)}")
        print(faults[-1], file=sys.stderr)

    for peer, make in makers:
        try:
            forms = make()
        except Exception as error:
            note(peer, error)
            continue
        for form, call in forms.items():
            try:
                check(call)
                calls[peer, form] = call
            except Exception as error:
                note(f"{peer} ({form})", error)
    return calls, faults


def _check(group: str, results: Sequence[Tensor], expected: Sequence[Tensor], tolerance: float) -> None:
    """A rounding can move an element across a kink, so gradients and 16-bit results are compared by their norms."""
    for result, right in zip(results, expected, strict=True):
        if group in TRAINING or group in gpu.NARROW:
            error = (result.float() - right.float()).norm() / right.float().norm()
            # In a block of several kinks, one such element moves PyTorch's own gradients by some thousandths.
            if not error <= {"block_training": 2e-2}.get(group, 20 * tolerance if group in TRAINING else 3e-2):
                raise AssertionError(f"a result is off by {error:.1e} of its norm")
        else:
            torch.testing.assert_close(result, right, rtol=tolerance, atol=tolerance, check_dtype=False)
