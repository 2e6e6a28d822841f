"""How long one pooling layer takes to compile, with the benchmark's own compiler and flags."""

import json
import shlex
import subprocess
import time
from pathlib import Path

PLEAT = """
#include <pleat/pleat.hpp>
void pool(const pleat::Tensor<float, 4>& x, const pleat::Tensor<float, 4>& out) {
  out.copy_(pleat::nn::pad(x, {1, 1, 1, 1}, -pleat::inf).unfold(2, 3, 2).unfold(3, 3, 2).amax(-2, -1));
}
"""
EIGEN = """
#define EIGEN_USE_THREADS
#include <unsupported/Eigen/CXX11/Tensor>
void pool(const Eigen::ThreadPoolDevice& threads, const Eigen::Tensor<float, 4>& x, Eigen::Tensor<float, 4>& out) {
  const auto windows = x.extract_image_patches(3, 3, 2, 2, 1, 1, Eigen::PADDING_SAME, -INFINITY);
  out.device(threads) = windows.maximum(Eigen::array<int, 2>{1, 2}).reshape(out.dimensions());
}
"""


def times(build: Path) -> str:
    entries = json.loads((build / "compile_commands.json").read_text())
    command = shlex.split(next(entry["command"] for entry in entries if entry["file"].endswith("scaling.cpp")))
    flags = command[: command.index("-o")]

    def seconds(source: str, *more: str) -> float:
        start = time.perf_counter()
        subprocess.run(
            [*flags, *more, "-w", "-xc++", "-c", "-", "-o", build / "pool.o"], input=source.encode(), check=True
        )
        return time.perf_counter() - start

    rounds = [(seconds(PLEAT, "-UPLEAT_PRECOMPILED"), seconds(PLEAT), seconds(EIGEN)) for _ in range(3)]
    alone, precompiled, eigen = map(min, zip(*rounds, strict=True))
    return (
        f"One max pool compiles in {alone:.1f} s, in {precompiled:.1f} s with pleat::precompiled, and in "
        f"{eigen:.1f} s with Eigen's Tensor module: each the best of three."
    )
