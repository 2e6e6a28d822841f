"""How time and memory are measured, the same way for pleat and for its peers."""

import ctypes
import math
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

Call = Callable[[], object]
Key = TypeVar("Key")

ROUNDS = 9
BATCH_SECONDS = 0.03


def _seconds_each(call: Call, repeats: int, wait: Call) -> float:
    wait()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    wait()
    return (time.perf_counter() - start) / repeats


def median_milliseconds(calls: Mapping[Key, Call], wait: Call = lambda: None) -> dict[Key, float]:
    """Times warm calls. They take turns, so that a slow moment of the machine falls on all of them."""
    for call in calls.values():
        call()
    repeats = {name: math.ceil(BATCH_SECONDS / _seconds_each(call, 2, wait)) for name, call in calls.items()}
    rounds = [{name: _seconds_each(call, repeats[name], wait) for name, call in calls.items()} for _ in range(ROUNDS)]
    return {name: 1e3 * statistics.median(times[name] for times in rounds) for name in calls}


def _status_megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def peak_megabytes(call: Call) -> float:
    """How far the process's resident memory rises during one call. It needs Linux and glibc."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_megabytes("VmRSS")
    result = call()
    peak = _status_megabytes("VmHWM")
    del result
    return peak - before
