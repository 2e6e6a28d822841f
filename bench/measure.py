"""How time and memory are measured, the same way for pleat and for its peers."""

import ctypes
import math
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

Call = Callable[[], object]
Key = tuple[str, str]  # A peer, and one of its forms.

ROUNDS = 9
BATCH_SECONDS = 0.03
CONTENDER = 2  # A form that is this many times slower than its peer's best in a first trial is not timed further.

# With these settings glibc's malloc, which all use, keeps one heap that never shrinks, and asks for huge pages for it.
# So a result that is allocated costs no more page faults than one that is written into an existing tensor.
ALLOCATOR = {
    "GLIBC_TUNABLES": ":".join(
        f"glibc.malloc.{setting}" for setting in ("arena_max=1", "mmap_max=0", f"trim_threshold={2**60}", "hugetlb=1")
    )
}


def _seconds_each(call: Call, repeats: int, wait: Call) -> float:
    wait()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    wait()
    return (time.perf_counter() - start) / repeats


def _trial_seconds(call: Call, wait: Call) -> float:
    """The best of up to five calls, or of one if that is slow."""
    times = [_seconds_each(call, 1, wait)]
    while len(times) < 5 and sum(times) < 10 * BATCH_SECONDS:
        times.append(_seconds_each(call, 1, wait))
    return min(times)


def fastest_forms(calls: Mapping[Key, Call], wait: Call) -> dict[str, tuple[str, float]]:
    """For each peer, the name and the median milliseconds of its fastest form. Each call must have run before.

    The calls take turns, so that a slow moment of the machine falls on all of them.
    """
    trials = {key: _trial_seconds(call, wait) for key, call in calls.items()}
    best = {peer: min(seconds for key, seconds in trials.items() if key[0] == peer) for peer, _ in trials}
    times: dict[Key, list[float]] = {key: [] for key in calls if trials[key] <= CONTENDER * best[key[0]]}
    for _ in range(ROUNDS):
        for key, rounds in times.items():
            if trials[key] < BATCH_SECONDS:
                calls[key]()  # This wakes its threads, and fills the caches with its data.
            rounds.append(_seconds_each(calls[key], math.ceil(BATCH_SECONDS / trials[key]), wait))
    medians = {key: 1e3 * statistics.median(rounds) for key, rounds in times.items()}
    slowest_first = sorted(medians, key=lambda key: -medians[key])
    return {peer: (form, medians[peer, form]) for peer, form in slowest_first}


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
