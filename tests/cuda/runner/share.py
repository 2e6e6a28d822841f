"""Runs as many of the language's tests on the emulator as a given time allows, in an order that a seed decides."""

import argparse
import os
import random
import re
import sys
import time
from pathlib import Path

from cases import language_cases
from jobs import Outcome, Verdict, run_all
from report import describe


def has_failed(outcome: Outcome) -> bool:
    """A case that is stopped counts by its assertions so far. doctest's report of the stop may itself crash."""
    if outcome.verdict is Verdict.TIMED_OUT:
        return re.search(r" ERROR: (?!test case CRASHED: SIGTERM)", outcome.output) is not None
    return outcome.verdict is Verdict.FAILED


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="pleat_cuda_language_emulated")
    parser.add_argument("--seed", required=True)
    parser.add_argument("--seconds", type=float, required=True)
    arguments = parser.parse_args()

    program = arguments.program.resolve()
    jobs = language_cases(program, program.parent / "kernels", with_large=False)
    random.Random(arguments.seed).shuffle(jobs)
    outcomes = list(run_all(jobs, len(os.sched_getaffinity(0)), time.monotonic() + arguments.seconds))
    failures = list(filter(has_failed, outcomes))
    for outcome in failures:
        print(*describe(outcome), sep="\n")
    passed = sum(outcome.verdict is Verdict.PASSED for outcome in outcomes)
    stopped = sum(outcome.verdict is Verdict.TIMED_OUT for outcome in outcomes)
    print(
        f"Of {len(jobs)} cases on the emulator, {passed} passed, {len(failures)} failed and {stopped} were cut short."
    )
    return 1 if failures or passed + stopped == 0 else 0


if __name__ == "__main__":
    sys.exit(main())
