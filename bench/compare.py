"""Times pleat's layers beside PyTorch's fastest form of each, checks their values, and prints a table."""

import argparse
import ctypes
import statistics
from collections.abc import Sequence
from functools import partial

import torch
from measure import Call, median_milliseconds, peak_megabytes
from torch import Tensor
from workloads import WORKLOADS, Workload


class Array(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("shape", ctypes.c_int64 * 12))


class Pleat:
    """The layers of entry.cpp."""

    def __init__(self, path: str) -> None:
        self._run = ctypes.CDLL(path).pleat_run
        self._run.restype = ctypes.c_bool

    def bind(self, name: str, tensors: Sequence[Tensor], *, only_explain: bool = False) -> Call:
        """A call that writes the layer's result to the last of `tensors`."""
        arrays = (Array * len(tensors))(*(Array(tensor.data_ptr(), tuple(tensor.shape)) for tensor in tensors))
        text = ctypes.c_char_p()
        arguments = (name.encode(), arrays, torch.get_num_threads(), only_explain, ctypes.byref(text))

        def call() -> str:
            worked = self._run(*arguments)
            message = (text.value or b"").decode()
            if not worked:
                raise RuntimeError(f"{name}: {message}")
            return message

        return call


def torch_forms(workload: Workload, inputs: Sequence[Tensor], *, compiled: bool) -> dict[str, Call]:
    forms: dict[str, Call] = {}
    for name, form in (("windows", workload.windows), ("native", workload.native)):
        if form is not None:
            forms[name] = partial(form, *inputs)
            if compiled:
                forms[f"{name}, compiled"] = partial(torch.compile(form, dynamic=False), *inputs)
    return forms


def compare(workload: Workload, pleat: Pleat, options: argparse.Namespace) -> float:
    """Prints the workload's row, and returns how many times faster pleat is."""
    torch.manual_seed(0)
    inputs = workload.inputs(workload.size)
    expected = workload.windows(*inputs)
    output = torch.zeros(expected.shape, dtype=expected.dtype)
    ours = pleat.bind(workload.name, (*inputs, output))
    forms = torch_forms(workload, inputs, compiled=not options.eager)

    our_peak = peak_megabytes(ours) + output.nbytes / 1e6
    torch.testing.assert_close(output, expected, rtol=1e-4, atol=1e-4)
    for form in forms.values():
        torch.testing.assert_close(form(), expected, rtol=1e-3, atol=1e-3)

    times = median_milliseconds({"pleat": ours, **forms})
    best = min(forms, key=lambda name: times[name])
    ratio = times[best] / times["pleat"]
    cells = (
        workload.name,
        f"{times['pleat']:.2f}",
        f"{times[best]:.2f}",
        best,
        f"{ratio:.2f}x",
        f"{our_peak:.1f}",
        f"{peak_megabytes(forms[best]):.1f}",
    )
    print_row(cells)
    if options.explain:
        print(pleat.bind(workload.name, (*inputs, output), only_explain=True)())
    return ratio


COLUMNS = {
    "layer": -20,
    "pleat, ms": 9,
    "PyTorch, ms": 11,
    "its form": -17,
    "ratio": 7,
    "pleat, MB": 9,
    "PyTorch, MB": 11,
}


def print_row(cells: Sequence[str]) -> None:
    aligned = (cell.rjust(width).ljust(-width) for cell, width in zip(cells, COLUMNS.values(), strict=True))
    print("|", " | ".join(aligned), "|", flush=True)


def main() -> None:
    known = {workload.name: workload for workload in WORKLOADS}
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--library", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--eager", action="store_true", help="leave torch.compile out, for a quick look")
    parser.add_argument("--explain", action="store_true", help="print pleat's plans too")
    parser.add_argument("layers", nargs="*", help="the default is all of them")
    options = parser.parse_args()
    if unknown := set(options.layers) - set(known):
        parser.error(f"there is no layer {min(unknown)}; choose from {', '.join(known)}")

    torch.set_num_threads(options.threads)
    pleat = Pleat(options.library)
    print(f"PyTorch {torch.__version__}, {options.threads} threads\n")
    print_row(list(COLUMNS))
    print_row(["---" if width < 0 else "--:" for width in COLUMNS.values()])
    ratios = [compare(known[name], pleat, options) for name in options.layers or known]
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}x, lowest {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
