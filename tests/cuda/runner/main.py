"""Tests and times the CUDA back end on a real GPU, and writes a report."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from parts import PARTS, Setting, configure
from report import Report


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/cuda/run", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; the default is all")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--output", type=Path, help="the folder for report.md and demo.png; the default is build/cuda")
    parser.add_argument("--emulator", action="store_true", help="rehearse what can be run without a GPU")
    parser.add_argument("--configure-only", action="store_true", help="run no part")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes at a time")
    parser.add_argument("--patience", type=float, default=1, help="multiplies the time limits, which suit 16 cores")
    parser.add_argument("-D", action="append", default=[], dest="definitions", metavar="NAME=VALUE", help="for CMake")
    arguments = parser.parse_intermixed_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")
    if arguments.jobs < 1 or not arguments.patience > 0:
        parser.error("--jobs and --patience must be positive")
    return arguments


def find_cards() -> str:
    """Their names, memories and drivers, or nothing."""
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    try:
        return "; ".join(subprocess.check_output(query, text=True, timeout=60).splitlines())
    except (OSError, subprocess.SubprocessError):
        return ""


def main() -> int:
    arguments = parse_arguments()
    setting = Setting(
        build=arguments.build.resolve(),
        output=(arguments.output or arguments.build).resolve(),
        emulated=arguments.emulator,
        workers=arguments.jobs,
        patience=arguments.patience,
        cmake_options=[f"-D{definition}" for definition in arguments.definitions],
    )
    setting.output.mkdir(parents=True, exist_ok=True)
    card = "none; the emulator stood in" if setting.emulated else find_cards()
    success = "Rehearsed on the emulator; nothing has run on a GPU." if setting.emulated else "Passed."
    report = Report(
        setting.output / "report.md", card or "none", "Configured." if arguments.configure_only else success
    )
    if not card:
        print("There is no GPU: nvidia-smi finds none. --emulator rehearses without one.", file=sys.stderr)
        report.finish()
        return 1

    report.begin("configure")
    configured = configure(setting)
    report.add(configured)
    for part in [] if configured.is_bad or arguments.configure_only else arguments.parts or PARTS:
        report.begin(part)
        for outcome in PARTS[part](setting):
            report.add(outcome)
    return 0 if report.finish() else 1


if __name__ == "__main__":
    sys.exit(main())
