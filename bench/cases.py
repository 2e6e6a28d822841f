"""Tables whose rows each have peers of their own, and how such a row is checked and timed."""

import argparse
import importlib
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import cv2
import numpy as np
import torch
from library import Library, Mode
from measure import Call, Key, fastest_forms
from torch import Tensor


@dataclass(frozen=True)
class Case:
    name: str  # in the group's C++ file
    detail: str
    inputs: tuple[Tensor, ...]
    peers: Mapping[str, Callable[[], Any]]
    skipped: int = 0  # The peers' first results are of windows that are not whole.
    expected: Callable[[], Any] | None = None  # Else the first peer gives the values.
    dtype: torch.dtype | None = None  # of pleat's results, if it is not that of the expected ones
    tolerance: float = 1e-3
    compared: tuple[slice, ...] | EllipsisType = ...  # the part of a result that the peer computes in the same way


def time_case(group: str, case: Case, library: Library) -> tuple[str, float | None]:
    """A row of the table, and its ratio."""
    given = (case.expected or next(iter(case.peers.values())))()
    arrays = given if isinstance(given, (list, tuple)) else [given]
    expected = [
        torch.tensor(np.asarray(each.detach() if isinstance(each, Tensor) else each))[case.skipped :] for each in arrays
    ]
    outputs = [each.new_zeros(each.shape, dtype=case.dtype) for each in expected]
    tensors = (*case.inputs, *outputs)
    library.bind(group, case.name, tensors, Mode.CHECK)()
    for output, right in zip(outputs, expected, strict=True):
        numbers = (each[case.compared].double() for each in (output, right))
        torch.testing.assert_close(*numbers, rtol=min(case.tolerance, 1e-3), atol=case.tolerance)

    calls: dict[Key, Call] = {(peer, ""): call for peer, call in case.peers.items()}
    fastest = fastest_forms(calls | {("pleat", ""): library.bind(group, case.name, tensors)}, lambda: None)
    _, ours = fastest.pop("pleat")
    start = f"| {case.name} {case.detail} | {ours:.3g} |"
    if not fastest:
        return f"{start} | | |", None
    theirs, peer = min((milliseconds, peer) for peer, (_, milliseconds) in fastest.items())
    return f"{start} {peer} | {theirs:.3g} | {theirs / ours:.2f}x |", theirs / ours


def table(group: str, options: argparse.Namespace) -> str:
    torch.set_num_threads(options.threads)
    cv2.setNumThreads(options.threads)
    torch.manual_seed(0)
    library = Library(options.library)
    cases = importlib.import_module(group).cases(library)  # Only this group needs its peers installed.
    rows, ratios = zip(*(time_case(group, case, library) for case in cases), strict=True)
    head = ["| work | pleat, ms | fastest peer | ms | ratio |", "| --- | --: | --- | --: | --: |"]
    mean = statistics.geometric_mean(filter(None, ratios))
    return "\n".join([f"### {group.capitalize()}\n", *head, *rows, f"\n- geometric mean {mean:.2f}x"])
