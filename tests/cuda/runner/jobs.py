"""Runs commands side by side, each in a process of its own, so that a crash or a hang ends only that one."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path


class Verdict(Enum):
    PASSED = "passed"
    FAILED = "failed"
    TIMED_OUT = "timed out"
    NOT_STARTED = "not started in time"
    NEEDS_GPU = "left out for want of a GPU"


@dataclass(frozen=True)
class Job:
    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)
    seconds: float = float("inf")
    proof: str = ""  # A pattern that the output must have, because a program that has tested nothing also succeeds.
    shows_output: bool = False  # in the report, also when it passes


@dataclass(frozen=True)
class Outcome:
    job: Job
    verdict: Verdict
    seconds: float = 0
    output: str = ""

    @property
    def is_bad(self) -> bool:
        return self.verdict not in (Verdict.PASSED, Verdict.NEEDS_GPU)


def run(job: Job, deadline: float) -> Outcome:
    """`deadline` is a time of `time.monotonic`."""
    start = time.monotonic()
    limit = min(job.seconds, deadline - start)
    if limit < 1:
        return Outcome(job, Verdict.NOT_STARTED)
    # Unlike a timeout of `subprocess`, this one also ends the job's children, and does so if the runner has gone.
    command = ["timeout", "--kill-after=3", f"{limit:.3f}", *job.command]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        status = subprocess.call(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env={**os.environ, **job.environment}
        )
        log.seek(0)
        output = log.read()
    seconds = time.monotonic() - start
    if status == 0 and re.search(job.proof, output):
        return Outcome(job, Verdict.PASSED, seconds, output)
    verdict = Verdict.TIMED_OUT if seconds >= limit else Verdict.FAILED
    return Outcome(job, verdict, seconds, f"{output}\nThe exit status was {status}.")


def run_all(jobs: Sequence[Job], workers: int, deadline: float) -> Iterator[Outcome]:
    """Starts the jobs in their order, and gives each outcome as soon as it is known."""
    pool = ThreadPoolExecutor(workers)
    try:
        for future in as_completed([pool.submit(run, job, deadline) for job in jobs]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)
