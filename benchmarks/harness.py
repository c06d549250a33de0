"""What the suites share: their options, timing, peak memory, and result tables."""

import importlib.util
import math
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

OURS = "headwood"
BLAS_SPIN = 0.15  # seconds, by which OpenBLAS's idle threads have stopped spinning
FAR_BEHIND = 1.5  # times the best peer's time; such a peer is not run again


@dataclass(frozen=True)
class Options:
    """What the command line asked for. Every suite is a function of this alone."""

    data: Path | None = None
    threads: int = 2
    seed: int = 0  # of the generated inputs
    only: tuple[str, ...] = ()

    def wants(self, case: str) -> bool:
        """Tell whether a case passes the `--only` filter."""
        return not self.only or any(word in case for word in self.only)

    def real(self, names: Iterable[str]) -> Iterable[Any]:
        """Yield those of the named real sets that are wanted, or none without `--data`."""
        return (self._loader.load(name) for name in names if self.data and self.wants(name))

    @cached_property
    def _loader(self) -> Any:
        """The data folder's own `real_data.py`, whose `load(name)` returns a split."""
        spec = importlib.util.spec_from_file_location("real_data", f"{self.data}/real_data.py")
        sys.modules["real_data"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


class Timed(NamedTuple):
    """The best time of a call, and what it returned."""

    seconds: float
    result: Any


def timed(call: Callable[[], Any]) -> Timed:
    """Time one call."""
    start = time.perf_counter()
    result = call()
    return Timed(time.perf_counter() - start, result)


def race(
    calls: Mapping[str, Callable[[], Any]],
    budget: float = 3.0,
    most_rounds: int = 7,
    pause: float = BLAS_SPIN,
) -> dict[str, Timed]:
    """Run the contenders in turn and keep each one's best time.

    Further rounds follow while they fit in `budget` seconds, without the peers far behind.
    """
    best = {name: _after(pause, call) for name, call in calls.items()}
    leader = min((best[name].seconds for name in best if name != OURS), default=math.inf)
    close = [name for name in best if name == OURS or best[name].seconds < FAR_BEHIND * leader]
    affordable = int(budget / sum(best[name].seconds for name in close))
    for _ in range(min(affordable, most_rounds - 1)):
        for name in close:
            best[name] = min(best[name], _after(pause, calls[name]), key=lambda run: run.seconds)
    return best


def _after(pause: float, call: Callable[[], Any]) -> Timed:
    time.sleep(pause)
    return timed(call)


def fastest_peer(runs: Mapping[str, Timed]) -> str:
    """Return the name of the quickest contender other than ours."""
    return min((name for name in runs if name != OURS), key=lambda name: runs[name].seconds)


def extra_memory(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> int:
    """Return the peak resident bytes that the call returned by `prepare(*arguments)` adds.

    It runs in a new process, so `prepare` must be importable. Linux only.
    """
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure_memory, (prepare, arguments))


def _measure_memory(prepare: Callable[..., Callable[[], Any]], arguments: tuple[Any, ...]) -> int:
    def status(field: str) -> int:
        return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])

    call = prepare(*arguments)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS:")
    call()
    return status("VmHWM:") - before


class Report:
    """A Markdown table that is printed row by row, and the summary of its ratios."""

    def __init__(self, title: str, *headings: str) -> None:
        self.headings = headings
        self.ratios: dict[str, list[float]] = {}
        print(f"\n### {title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)

    def add(self, *cells: object) -> None:
        """Print a row. Floats get three digits, and `Ratio` cells count in the summary."""
        for heading, cell in zip(self.headings, cells, strict=True):
            if isinstance(cell, Ratio):
                self.ratios.setdefault(heading, []).append(cell)
        print(f"| {' | '.join(map(_format, cells))} |", flush=True)

    def summarise(self) -> None:
        """Print the geometric mean and the range of each column of ratios."""
        for heading, ratios in self.ratios.items():
            figures = (Ratio(find(ratios)) for find in (geometric_mean, min, max))
            print("\n{}: geometric mean {}, from {} to {}.".format(heading, *map(_format, figures)))


class Ratio(float):
    """A figure to be summarised by its geometric mean."""


def _format(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:#.3g}"
    return str(cell)
