"""The benchmark's results as a table and as a chart."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    ours: float  # milliseconds
    peers: dict[str, float]  # each one's fastest form
    floor: float  # a plain copy of as many bytes
    figures: tuple[float, float]  # what the last two columns show
    torch_form: str  # the name of PyTorch's fastest form
    faults: list[str]  # the forms of peers that failed, and were left out


def _figure(milliseconds: float) -> str:
    return f"{milliseconds:#.3g}".rstrip(".")


def _print_cells(cells: Sequence[str]) -> None:
    print("|", " | ".join([cells[0].ljust(16), *(cell.rjust(14) for cell in cells[1:])]), "|", flush=True)


def print_head(peers: Sequence[str], figures: Sequence[str]) -> None:
    columns = ["layer", "pleat, ms", *(f"{peer}, ms" for peer in peers), "copy, ms", *figures, "PyTorch's form"]
    _print_cells(columns)
    _print_cells(["---"] + ["--:"] * (len(columns) - 2) + ["---"])


def print_row(row: Row, peers: Sequence[str]) -> None:
    theirs = (
        f"{_figure(row.peers[peer])} ({row.peers[peer] / row.ours:.2f}x)" if peer in row.peers else "" for peer in peers
    )
    figures = (f"{figure:.{1 if figure < 10 else 0}f}" for figure in row.figures)
    _print_cells([row.name, _figure(row.ours), *theirs, _figure(row.floor), *figures, row.torch_form])


def print_failed_row(name: str, cause: str, peers: Sequence[str]) -> None:
    _print_cells([name, "FAILED", *[""] * (len(peers) + 3), cause.replace("|", "/")])


def print_means(rows: Sequence[Row], peers: Sequence[str]) -> None:
    print()
    for peer in peers:
        if ratios := [row.peers[peer] / row.ours for row in rows if peer in row.peers]:
            print(f"- {peer}: geometric mean {statistics.geometric_mean(ratios):.2f}x, lowest {min(ratios):.2f}x")
    print(flush=True)


def draw(rows: Sequence[Row], peers: Sequence[str], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 1 + 0.25 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for peer, marker in zip(peers, "osDd^", strict=False):
        ratios = [row.peers.get(peer, math.nan) / row.ours for row in rows]
        axes.plot(ratios, [row.name for row in rows], marker, label=peer)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("The peer's time over pleat's. Right of the line, pleat is faster.")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)
