"""Times pleat's layers beside each peer's fastest form of them, checks all values, and prints tables."""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import compiling
import gpu
import measure
import report
import rows
import torch
from worker import Failure, Worker

CORES = len(os.sched_getaffinity(0))
MOST_COMPILERS = 14  # Each holds a row's tensors, which take some gigabytes on a GPU.
COMPILING_SHARE = 0.5  # of the time limit
CASE_GROUPS = ("series", "images", "stencils")
DEVICE_GROUPS = {"cpu": [*CASE_GROUPS, "scaling", "compiling"], "cuda": list(gpu.NARROW)}
ROW_SECONDS = {"cpu": 300, "cuda": 90}


def parse_options() -> argparse.Namespace:
    common = [group for group in rows.GROUPS if group not in gpu.NARROW]
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--library", required=True, type=lambda path: Path(path).resolve(), help=argparse.SUPPRESS)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads(), help="for all but JAX")
    parser.add_argument("--groups", nargs="+", choices=common + DEVICE_GROUPS["cpu"] + DEVICE_GROUPS["cuda"])
    parser.add_argument("--device", choices=DEVICE_GROUPS, default="cpu")
    parser.add_argument("--peers", nargs="*", choices=rows.PEERS, default=list(rows.PEERS), help="beside PyTorch")
    parser.add_argument("--layers", nargs="+", help="only these")
    parser.add_argument("--time-limit", type=float, default=math.inf, metavar="SECONDS", help="for the whole run")
    parser.add_argument("--row-limit", type=float, metavar="SECONDS", help=f"for one row; by default {ROW_SECONDS}")
    parser.add_argument("--eager", action="store_true", help="leave torch.compile out, for a quick look")
    parser.add_argument("--compile-only", action="store_true", help="fill torch.compile's cache, and time nothing")
    parser.add_argument("--explain", action="store_true", help="print pleat's plans too")
    parser.add_argument("--chart", help="a picture of the workloads' ratios, to be written")
    options = parser.parse_args()
    groups = common + DEVICE_GROUPS[options.device]
    if elsewhere := set(options.groups or ()) - set(groups):
        parser.error(f"the group {min(elsewhere)} does not run on {options.device}")
    options.groups = options.groups or groups
    known = dict.fromkeys(each.name for group in options.groups for each in rows.GROUPS.get(group, ()))
    if unknown := set(options.layers or ()) - set(known):
        parser.error(f"these groups have no layer {min(unknown)}; choose from {', '.join(known)}")
    options.peers = [peer for peer in options.peers if options.device == "cpu" or peer in ("jax", "stored")]
    options.row_limit = options.row_limit or ROW_SECONDS[options.device]
    return options


def output_of(program: Path) -> str:
    return subprocess.run(program, check=True, stdout=subprocess.PIPE, text=True).stdout.rstrip()


def table_of_cases(group: str, options: argparse.Namespace) -> str:
    import cases  # It needs OpenCV, which a GPU's machine may lack.

    return cases.table(group, options)


class Run:
    """Hands the rows to a worker one by one, and prints each result as it comes."""

    def __init__(self, options: argparse.Namespace, worker: Worker) -> None:
        self.options = options
        self.worker = worker
        self.start = time.monotonic()
        self.failures: list[str] = []

    def seconds_allowed(self, share: float = 1) -> float:
        """How long the next call may take, if it is to end within this share of the time limit."""
        left = self.start + share * self.options.time_limit - time.monotonic()
        return float(min(left, self.options.row_limit))

    def layers(self, group: str) -> list[str]:
        names = [workload.name for workload in rows.GROUPS.get(group, ())]
        return [name for name in names if not self.options.layers or name in self.options.layers]

    def fill_cache(self) -> list[str]:
        """Compiles PyTorch's forms on all cores, and returns what failed. Timing a row compiles whatever is missing."""
        options = self.options
        marks = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"], f"{torch.__version__}-{options.device}-{options.threads}")
        marks.mkdir(parents=True, exist_ok=True)
        chosen = [(group, name) for group in options.groups for name in self.layers(group)]
        waiting = deque(row for row in chosen if not (marks / "-".join(row)).exists())
        failures = []

        def compile_rows(_: int) -> None:
            with Worker() as worker, suppress(IndexError):
                while row := waiting.popleft():
                    try:
                        worker.call(partial(rows.compile_row, *row, options), self.seconds_allowed(COMPILING_SHARE))
                        (marks / "-".join(row)).touch()
                    except Failure as failure:
                        failures.append(f"{'/'.join(row)}: {failure}")

        if waiting:
            print(f"Compiling PyTorch's forms of {len(waiting)} rows into {marks.parent}", file=sys.stderr)
            count = min(CORES, MOST_COMPILERS, len(waiting))
            with ThreadPoolExecutor(count) as pool:
                try:
                    list(pool.map(compile_rows, range(count)))
                finally:
                    waiting.clear()  # An interrupt then waits only for the rows that have begun.
        return failures

    def print_text(self, subject: str, function: Callable[[], str]) -> None:
        try:
            print(self.worker.call(function, self.seconds_allowed()), end="\n\n", flush=True)
        except Failure as failure:
            self.failures.append(f"{subject}: {failure}")

    def print_table(self, group: str) -> None:
        options = self.options
        peers = ["PyTorch", *(rows.PEERS[peer] for peer in rows.peers_of(group, options))]
        figures = ("first run, s", "% of the copy") if options.device == "cuda" else ("pleat, MB", "PyTorch, MB")
        print(f"### {group.capitalize()}\n")
        report.print_head(peers, figures)
        table = []
        for name in self.layers(group):
            try:
                table.append(self.worker.call(partial(rows.time_row, group, name, options), self.seconds_allowed()))
                report.print_row(table[-1], peers)
                self.failures += [f"{group}/{name}: left out {fault}" for fault in table[-1].faults]
            except Failure as failure:
                report.print_failed_row(name, str(failure), peers)
                self.failures.append(f"{group}/{name}: {failure}")
        report.print_means(table, peers)
        if options.chart and group == "workloads":
            report.draw(table, peers, options.chart)

    def print_all(self) -> None:
        options = self.options
        self.print_text("starting", partial(rows.describe_machine, options))
        if self.failures:
            return
        if not options.eager:
            self.fill_cache()
        for group in options.groups:
            if self.layers(group):
                self.print_table(group)
            elif group in CASE_GROUPS and not options.layers:
                self.print_text(group, partial(table_of_cases, group, options))
            elif group == "scaling" and not options.layers:
                self.print_text(group, partial(output_of, options.library.with_name("pleat_scaling")))
            elif group == "compiling" and not options.layers:
                self.print_text(group, partial(compiling.times, options.library.parents[1]))
        if options.device == "cuda":
            self.print_text("host times", partial(rows.host_times, options))


def main() -> int:
    options = parse_options()
    # The workers inherit this environment. They compile in their own process, so that no compiler runs beside a timing.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(options.library.with_name("torch-cache")))
    os.environ |= {"TORCHINDUCTOR_COMPILE_THREADS": "1", "HL_NUM_THREADS": str(options.threads)}
    with tempfile.TemporaryDirectory() as empty_folder, Worker() as worker:
        os.environ |= gpu.environment(empty_folder) if options.device == "cuda" else measure.ALLOCATOR
        run = Run(options, worker)
        if options.compile_only:
            run.failures = run.fill_cache()
        else:
            run.print_all()
    if run.failures:
        print("### Failures\n", *(f"- {failure}" for failure in run.failures), sep="\n")
    return 1 if run.failures else 0


if __name__ == "__main__":
    sys.exit(main())
