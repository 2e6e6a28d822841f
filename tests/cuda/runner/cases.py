"""Makes a job of each case of a doctest program."""

import hashlib
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from jobs import Job

CASE_SECONDS = 180


def cases_of(program: Path, kernels: Path, *filters: str, tiny: bool = False, tool: Sequence[str] = ()) -> list[Job]:
    """`kernels` is a folder for the kernel caches, and `tool` is a command that runs the program."""
    label = " ".join([program.name, *(["under a tiny target"] if tiny else []), *tool[:3]])
    listing = [str(program), *filters, "--list-test-cases", "--no-colors"]
    lines = subprocess.run(listing, capture_output=True, text=True).stdout.splitlines() if program.exists() else []
    names = [line for line in lines if not line.startswith(("[doctest]", "====="))]
    if not names:
        return [Job(f"{label}: it has cases", listing, proof="filters: [1-9]")]

    def job(number: int, name: str) -> Job:
        environment = {
            # A cache looks through its whole folder for each kernel that it stores, so each case has its own.
            "PLEAT_CUDA_CACHE": str(kernels / hashlib.sha256(name.encode()).hexdigest()[:16]),
            "OMP_WAIT_POLICY": "passive",
            **({"PLEAT_TINY": "1"} if tiny else {}),
            **({"PLEAT_ALL_SOURCES": "1"} if tool else {}),
        }
        command = [*tool, str(program), *filters, f"--first={number}", f"--last={number}", "--duration", "--no-colors"]
        return Job(f"{label}: {name}", command, environment, CASE_SECONDS, proof=re.escape(f" s: {name}"))

    return [job(number, name) for number, name in enumerate(names, 1)]


def language_cases(program: Path, kernels: Path, *, with_large: bool) -> list[Job]:
    """The language's own tests, first as they are, and then with small inputs on the paths of large ones."""
    small = "--test-suite-exclude=cpu,large"
    plain = cases_of(program, kernels, "--test-suite-exclude=cpu" if with_large else small)
    return plain + cases_of(program, kernels, small, tiny=True)
