"""Times pleat's layers beside each peer's fastest form of them, checks all values, and prints tables."""

import argparse
import importlib
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import compiling
import gpu
import report
import torch
from library import Library, Mode
from measure import Call, median_milliseconds, peak_megabytes
from relatives import RELATIVES
from torch import Tensor
from workloads import WORKLOADS, Workload

TRAINED = ("max_pool", "depthwise", "local_norm", "bilateral", "overlap_add", "local_attention", "conv3x3")
GROUPS = {
    "workloads": WORKLOADS,
    "relatives": RELATIVES,
    "training": [workload for workload in WORKLOADS if workload.name in TRAINED],
}
PEERS = {"jax": "JAX", "halide": "Halide", "halide_wide": "Halide wide", "eigen": "Eigen"}
IN_EIGEN = ("avg_pool", "broadcast_chain", "to_channels_last", "product")


def both_passes(form: Callable[..., Tensor], inputs: Sequence[Tensor], upstream: Tensor) -> list[Tensor]:
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    result = form(*leaves)
    return [result.detach(), *torch.autograd.grad(result, leaves, upstream)]


def torch_forms(workload: Workload, *, compiled: bool) -> dict[str, Callable[..., Tensor]]:
    torch.compiler.reset()
    forms = {name: form for name, form in (("windows", workload.windows), ("native", workload.native)) if form}
    return forms | {f"{name}, compiled": torch.compile(form, dynamic=False) for name, form in forms.items() if compiled}


def peer_forms(peer: str, name: str, inputs: Sequence[Tensor], output: Tensor, library: Library) -> dict[str, Call]:
    if peer != "eigen":
        module = importlib.import_module(f"{peer.removesuffix('_wide')}_forms")
        options = {} if peer == "jax" else {"wide": peer == "halide_wide"}
        forms: dict[str, Call] = module.forms(name, inputs, output, **options)
        return forms
    call = library.bind("eigen", name, (*inputs, output))
    return {"plain": lambda: (call(), output)[1]} if name in IN_EIGEN else {}


def check_by_norms(ours: Sequence[Tensor], theirs: Sequence[Tensor], tolerance: float = 2e-3) -> None:
    """A rounding can move an element across a kink, so gradients and 16-bit results are compared by norms."""
    for mine, expected in zip(ours, theirs, strict=True):
        error = (mine.float() - expected.float()).norm() / expected.float().norm()
        if not error <= tolerance:
            raise AssertionError(f"a result is off by {error:.1e} of its norm")


def first_run(call: Call) -> float:
    """On a GPU, this is the time to plan and to compile."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def compare(group: str, workload: Workload, library: Library, options: argparse.Namespace) -> report.Row:
    torch.manual_seed(0)
    with torch.device(options.device):
        inputs = workload.inputs(workload.size)
    expected = workload.windows(*inputs)
    outputs = [expected.new_zeros(expected.shape)]
    forms = torch_forms(workload, compiled=not options.eager)
    calls: dict[tuple[str, str], Call] = {}

    if group == "training":
        upstream = torch.randn(expected.shape, device=options.device)
        outputs += [torch.zeros_like(tensor) for tensor in inputs]
        arrays = (*inputs, upstream, *outputs)
        calls |= {("PyTorch", name): partial(both_passes, form, inputs, upstream) for name, form in forms.items()}
        first_seconds = first_run(library.bind(group, workload.name, arrays, Mode.CHECK))
        check_by_norms(outputs, both_passes(workload.windows, inputs, upstream))
    else:
        arrays = (*inputs, *outputs)
        calls |= {("PyTorch", name): partial(form, *inputs) for name, form in forms.items()}
        first_seconds = first_run(library.bind(group, workload.name, arrays, Mode.CHECK))
        if group in gpu.NARROW:
            check_by_norms(outputs, [expected], 3e-2)
        else:
            torch.testing.assert_close(outputs[0], expected, rtol=1e-4, atol=1e-4)
        for peer in options.peers if group not in gpu.NARROW else ():
            theirs = peer_forms(peer, workload.name, inputs, outputs[0], library)
            calls |= {(PEERS[peer], name): call for name, call in theirs.items()}
        for call in calls.values() if group not in gpu.NARROW else ():
            outputs[0].zero_()
            torch.testing.assert_close(torch.from_dlpack(call()), expected, rtol=1e-3, atol=1e-3, check_dtype=False)

    if options.explain:
        print(library.bind(group, workload.name, arrays, Mode.EXPLAIN)())
    ours = library.bind(group, workload.name, arrays)
    source, target = torch.ones(2, sum(tensor.nbytes for tensor in arrays) // 8, device=options.device)
    wait = torch.cuda.synchronize if expected.is_cuda else lambda: None
    times = median_milliseconds({("pleat", ""): ours, ("copy", ""): partial(target.copy_, source), **calls}, wait)
    fastest = {key[0]: key for key in sorted(calls, key=lambda key: -times[key])}
    given = 0 if group == "training" else outputs[0].nbytes / 1e6
    return report.Row(
        workload.name,
        times["pleat", ""],
        {peer: times[key] for peer, key in fastest.items()},
        times["copy", ""],
        (first_seconds, 100 * times["copy", ""] / times["pleat", ""])
        if expected.is_cuda
        else (peak_megabytes(ours) + given, peak_megabytes(calls[fastest["PyTorch"]])),
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--library", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads(), help="for pleat, PyTorch and Eigen")
    parser.add_argument("--groups", nargs="+", choices=[*GROUPS, "scaling", *gpu.NARROW])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="beside PyTorch")
    parser.add_argument("--layers", nargs="+", help="only these")
    parser.add_argument("--eager", action="store_true", help="leave torch.compile out, for a quick look")
    parser.add_argument("--explain", action="store_true", help="print pleat's plans too")
    parser.add_argument("--chart", help="a picture of the workloads' ratios, to be written")
    options = parser.parse_args()
    known = [workload.name for workload in WORKLOADS + RELATIVES]
    if unknown := set(options.layers or ()) - set(known):
        parser.error(f"there is no layer {min(unknown)}; choose from {', '.join(known)}")
    groups = [*GROUPS, *(gpu.NARROW if options.device == "cuda" else ["scaling"])]
    if elsewhere := set(options.groups or ()) - set(groups):
        parser.error(f"the group {min(elsewhere)} does not run on {options.device}")
    options.groups = options.groups or groups
    options.peers = [peer for peer in options.peers if options.device == "cpu" or peer == "jax"]
    return options


def main() -> None:
    options = parse_options()
    torch.set_num_threads(options.threads)
    library = Library(options.library)
    on_gpu = options.device == "cuda"
    print(f"PyTorch {torch.__version__}, {gpu.prepare() if on_gpu else f'{options.threads} threads'}\n")
    for group in options.groups:
        chosen = [
            each for each in (GROUPS | gpu.NARROW).get(group, ()) if not options.layers or each.name in options.layers
        ]
        if group == "scaling" and not options.layers:
            subprocess.run(Path(options.library).with_name("pleat_scaling"), check=True)
            compiling.print_times(Path(options.library).parents[1])
        if not chosen:
            continue
        others = {"workloads": options.peers, "relatives": {"eigen"} & set(options.peers)}.get(group, ())
        peers = ["PyTorch", *(PEERS[peer] for peer in others)]
        print(f"{group.capitalize()}\n")
        report.print_head(peers, ("first run, s", "% of the copy") if on_gpu else ("pleat, MB", "PyTorch, MB"))
        rows = []
        for workload in chosen:
            rows.append(compare(group, gpu.enlarged(workload) if on_gpu else workload, library, options))
            report.print_row(rows[-1], peers)
        report.print_means(rows, peers)
        if options.chart and group == "workloads":
            report.draw(rows, peers, options.chart)
    if on_gpu:
        gpu.print_host_times(library)


if __name__ == "__main__":
    main()
