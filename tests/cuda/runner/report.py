"""The report in Markdown. It is written anew after each outcome, so that a run that is cut short leaves one too."""

import re
import shlex
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from jobs import Outcome, Verdict

EXCERPT_CHARACTERS = 40_000
FIRST_FINDING = re.compile(r"ERROR: |\berror\b|^========= (?!COMPUTE-SANITIZER)|^Traceback", re.MULTILINE)


@dataclass
class Section:
    name: str
    start: float = field(default_factory=time.monotonic)
    seconds: float = 0
    outcomes: list[Outcome] = field(default_factory=list)

    def tally(self) -> str:
        counts = Counter(outcome.verdict for outcome in self.outcomes)
        return ", ".join(f"{counts[verdict]} {verdict.value}" for verdict in Verdict if counts[verdict])


def excerpt(output: str) -> str:
    """A long output is cut to what surrounds its first finding, which the kernels' source comes before, and its end."""
    if len(output) <= 3 * EXCERPT_CHARACTERS:
        return output
    finding = FIRST_FINDING.search(output)
    start = max(0, finding.start() - EXCERPT_CHARACTERS) if finding else 0
    end = start + 2 * EXCERPT_CHARACTERS
    return output[start:end] + "\n[...]\n" + output[max(end, len(output) - EXCERPT_CHARACTERS // 10) :]


def describe(outcome: Outcome) -> list[str]:
    job = outcome.job
    if outcome.verdict in (Verdict.NOT_STARTED, Verdict.NEEDS_GPU):
        return [f"- {outcome.verdict.value.capitalize()}: {job.name}"]
    if not outcome.is_bad and not job.shows_output:
        return []
    heading = f"### {outcome.verdict.value.capitalize()}: {job.name}"
    if not outcome.is_bad:
        return [heading, outcome.output.strip()]
    settings = [f"{name}={value}" for name, value in job.environment.items()]
    command = shlex.join([*settings, *map(str, job.command)])
    return [heading, f"```text\n$ {command}\n{excerpt(outcome.output).strip()}\n```"]


class Report:
    def __init__(self, path: Path, card: str, success: str) -> None:
        """`success` is the result to state if nothing goes wrong."""
        self.path = path
        self._card = card
        self._success = success
        self._sections: list[Section] = []
        self._write("Unfinished.")

    def begin(self, part: str) -> None:
        print(f"{part}:", flush=True)
        self._sections.append(Section(part))

    def add(self, outcome: Outcome) -> None:
        print(f"  {outcome.verdict.value} ({outcome.seconds:.0f} s): {outcome.job.name}", flush=True)
        section = self._sections[-1]
        section.outcomes.append(outcome)
        section.seconds = time.monotonic() - section.start
        self._write("Unfinished.")

    def finish(self) -> bool:
        """Returns whether something ran, and nothing went wrong."""
        outcomes = [outcome for section in self._sections for outcome in section.outcomes]
        good = bool(outcomes) and not any(outcome.is_bad for outcome in outcomes)
        result = self._success if good else "FAILED."
        self._write(result)
        print(f"{result} The report is {self.path}")
        return good

    def _write(self, result: str) -> None:
        rows = [f"| {section.name} | {section.seconds:.0f} | {section.tally()} |" for section in self._sections]
        blocks = ["# pleat on CUDA", f"GPU: {self._card}", f"Result: {result}"]
        blocks.append("\n".join(["| Part | Seconds | Jobs |", "|---|---|---|", *rows]))
        for section in self._sections:
            slowest = sorted(section.outcomes, key=lambda outcome: -outcome.seconds)[:3]
            times = "; ".join(f"{outcome.job.name} ({outcome.seconds:.0f} s)" for outcome in slowest)
            blocks += [f"## {section.name}", f"Slowest: {times}"]
            blocks += [block for outcome in section.outcomes for block in describe(outcome)]
        self.path.write_text("\n\n".join(blocks) + "\n")
