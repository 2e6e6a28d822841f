"""The parts of a run. Each builds what it needs, and gives the outcomes of its jobs."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cases import cases_of, language_cases
from jobs import Job, Outcome, Verdict, run, run_all

ROOT = Path(__file__).resolve().parents[3]
THIRD_PARTY = ROOT / "third_party"  # Only an archive has it.

# A part ends within 8 minutes, and so do the tests and the sanitizer together.
PART_SECONDS = 465
TEST_SECONDS = 345
SANITIZER_SECONDS = PART_SECONDS - TEST_SECONDS

SANITIZED_CASES = {
    "memcheck": "random*,each kind*,the layers*,narrow*,attention*,16-bit*,a failed write*,exported*,imported*",
    "racecheck": "random*,each kind*,the layers*,narrow*,attention*",
}


@dataclass(frozen=True)
class Setting:
    build: Path
    output: Path
    emulated: bool
    workers: int
    patience: float  # what all time limits are multiplied by
    cmake_options: Sequence[str]

    def after(self, seconds: float) -> float:
        return time.monotonic() + self.patience * seconds

    def program(self, name: str, folder: str = "tests/cuda") -> Path:
        return self.build / folder / (f"{name}_emulated" if self.emulated else name)

    def run(self, jobs: Sequence[Job], deadline: float) -> Iterator[Outcome]:
        return run_all([replace(job, seconds=self.patience * job.seconds) for job in jobs], self.workers, deadline)

    def run_on_hardware(self, jobs: Sequence[Job], deadline: float) -> Iterator[Outcome]:
        return (Outcome(job, Verdict.NEEDS_GPU) for job in jobs) if self.emulated else self.run(jobs, deadline)


def configure(setting: Setting) -> Outcome:
    options = [
        *(["-GNinja"] if shutil.which("ninja") else []),
        *([f"-DCMAKE_INCLUDE_PATH={THIRD_PARTY}", "-DPLEAT_FETCH=OFF"] if THIRD_PARTY.exists() else []),
        "-DPLEAT_NATIVE=OFF",
        "-DPLEAT_TEST_CUDA_ONLY=ON",
        "-DPLEAT_TEST_LEVEL=0",
        "-DPLEAT_CASES=language/*.cpp;gradients/*.cpp;programs/*.cpp",
        "-DPLEAT_BUILD_BENCH=ON",
        "-DPLEAT_BENCH_CUDA=ON",
        *setting.cmake_options,
    ]
    return run(Job("configure", ["cmake", "-S", ROOT, "-B", setting.build, *options]), setting.after(60))


def build(setting: Setting, targets: Sequence[str], deadline: float) -> Outcome:
    """What does not depend on a file that fails is built all the same."""
    keep_going = "-k0" if (setting.build / "build.ninja").exists() else "-k"
    command = ["cmake", "--build", str(setting.build), "-j", str(setting.workers), "-t", *targets, "--", keep_going]
    return run(Job(f"build {', '.join(targets)}", command), deadline)


def tests(setting: Setting) -> Iterator[Outcome]:
    deadline = setting.after(TEST_SECONDS)
    back_end, language = setting.program("pleat_cuda_tests"), setting.program("pleat_cuda_language")
    yield build(setting, [back_end.name, language.name], deadline)
    kernels = setting.build / "kernels"
    suites = "device,alone" if setting.emulated else "device,alone,hardware,toolkit"
    jobs = cases_of(back_end, kernels, f"--test-suite={suites}")
    yield from setting.run(jobs + language_cases(language, kernels, with_large=not setting.emulated), deadline)


def sanitizer(setting: Setting) -> Iterator[Outcome]:
    program = setting.program("pleat_cuda_tests")
    yield build(setting, [program.name], setting.after(TEST_SECONDS))
    jobs = []
    for tool, cases in SANITIZED_CASES.items():
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--print-limit", "10"]
        filters = ["--test-suite=device", f"--test-case={cases}"]
        jobs += cases_of(program, setting.build / "kernels", *filters, tool=command)
    yield from setting.run_on_hardware(jobs, setting.after(SANITIZER_SECONDS))


def benchmark(setting: Setting, group: str, deadline: float) -> Iterator[Outcome]:
    # It is given less time than there is, so that it can end with its tables.
    seconds = max(deadline - time.monotonic() - 20, 1)
    options = ["--library", str(setting.build / "bench/libpleat_bench.so"), "--device", "cuda", "--groups", group]
    command = [sys.executable, "-u", str(ROOT / "bench/compare.py"), *options, "--time-limit", f"{seconds:.0f}"]
    return setting.run_on_hardware([Job(f"the group '{group}'", command, shows_output=True)], deadline)


def workloads(setting: Setting) -> Iterator[Outcome]:
    deadline = setting.after(PART_SECONDS)
    demo = setting.program("pleat_demo", "examples")
    yield build(setting, [demo.name, "pleat_same_picture", "pleat_bench"], deadline)
    photograph = ROOT / "examples/demo/cat.png"
    pictures = {"cpu": setting.build / "demo-cpu.png", "cuda": setting.output / "demo.png"}
    for device, picture in pictures.items():
        picture.unlink(missing_ok=True)
        cache = {"PLEAT_CUDA_CACHE": str(setting.build / "kernels/demo")}
        job = Job(f"the demo on {device}", [demo, "--device", device, photograph, picture], cache, seconds=60)
        yield from setting.run([replace(job, shows_output=not setting.emulated)], deadline)
    comparison = [setting.build / "examples/pleat_same_picture", *pictures.values()]
    yield run(Job("the two pictures are the same", comparison, shows_output=True), deadline)
    yield from benchmark(setting, "workloads", deadline)


def other_group(group: str, setting: Setting) -> Iterator[Outcome]:
    deadline = setting.after(PART_SECONDS)
    yield build(setting, ["pleat_bench"], deadline)
    yield from benchmark(setting, group, deadline)


def torch(setting: Setting) -> Iterator[Outcome]:
    deadline = setting.after(PART_SECONDS)
    headers = [str(ROOT / "include"), str(THIRD_PARTY), os.environ.get("CPLUS_INCLUDE_PATH")]
    example, package = ROOT / "examples/torch", setting.build / "torch/example"
    environment = {
        "TORCH_EXTENSIONS_DIR": str(setting.build / "torch"),
        "PLEAT_CUDA_CACHE": str(setting.build / "kernels/torch"),
        "CPLUS_INCLUDE_PATH": os.pathsep.join(filter(None, headers)),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(package), os.environ.get("PYTHONPATH")])),
    }
    # Without a GPU of its own, PyTorch would run these tests on the CPU.
    probe = [sys.executable, "-c", "import torch; print(torch.__version__, torch.cuda.get_device_name())"]
    yield from setting.run_on_hardware([Job("PyTorch finds the GPU", probe, shows_output=True)], deadline)

    check = [sys.executable, str(ROOT / "tests/torch/check.py")]
    listing = Job("build the extension", [*check, "--list"], environment, proof=r"\.test_")
    # PyTorch's extensions need setuptools anyway, but the machine may have no pip.
    setup = [sys.executable, "setup.py", "build", f"--build-base={package}-objects", f"--build-lib={package}"]
    building = Job("build the example", ["env", "-C", example, *setup], environment)
    training = Job("train the example", [sys.executable, example / "train.py"], environment, shows_output=True)
    for outcome in setting.run_on_hardware([listing, building], deadline):
        yield outcome
        if outcome.job.name == building.name and outcome.verdict is Verdict.PASSED:
            yield from setting.run([training], deadline)
        if outcome.job.name == listing.name and outcome.verdict is Verdict.PASSED:
            names = [line for line in outcome.output.splitlines() if ".test_" in line]
            jobs = [Job(name, [*check, name], environment, seconds=120, proof=r"\nOK\n") for name in names]
            yield from setting.run(jobs, deadline)


PARTS: dict[str, Callable[[Setting], Iterator[Outcome]]] = {
    "tests": tests,
    "sanitizer": sanitizer,
    "workloads": workloads,
    **{
        group: partial(other_group, group)
        for group in ("relatives", "training", "blocks", "block_training", "float16", "bfloat16")
    },
    "torch": torch,
}
