"""Timing, memory and the rows of the report."""

import csv
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROUNDS = 7


class Figure(NamedTuple):
    """A measurement."""

    what: str
    value: float
    unit: str = "x"

    def cells(self) -> list[str]:
        shown = f"{self.value:.3g}" if self.value < 1000 else f"{self.value:,.0f}"
        return [self.what, shown + ("\N{MULTIPLICATION SIGN}" if self.unit == "x" else f" {self.unit}")]


def seconds(*calls: Callable[[], object], rounds: int = ROUNDS, repeat: int = 1) -> list[float]:
    """Each call's best time. The calls take turns, so that a noisy spell falls on them all."""
    best = [np.inf] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            start = time.perf_counter()
            for _ in range(repeat):
                call()
            best[i] = min(best[i], (time.perf_counter() - start) / repeat)
    return best


def ratio(numerator: Callable[[], object], denominator: Callable[[], object], **options: int) -> float:
    above, below = seconds(numerator, denominator, **options)
    return above / below


def extra_megabytes(call: Callable[[], Any]) -> float:
    """The peak of what a call allocates through Python and NumPy, beyond its result."""
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - np.asarray(result).nbytes) / 1e6


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.log(list(values)).mean()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Markdown that also lines up in a terminal."""
    table = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*table)]
    table.insert(1, ["-" * width for width in widths])
    print("\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in table), end="\n\n", flush=True)


def peak_megabytes(module: str, function: str) -> float:
    """The peak memory of a new process that calls a function of these benchmarks, its imports and data included."""
    source = f"from benchmarks.{module} import {function}; {function}(); print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", source], cwd=Path(__file__).parents[1], text=True)
    return float(status.split("VmHWM:")[1].split()[0]) / 1e3


def blobs(n: int, p: int, K: int) -> tuple[Any, Any]:
    """Overlapping normal classes."""
    rng = np.random.default_rng(0)
    y = rng.integers(K, size=n)
    return rng.normal(size=(K, p))[y] + rng.normal(size=(n, p)), y


def read_table(name: str) -> Any:
    """The text cells of a data set in ECOCLOSS_TEST_DATA, without its header; None if that is not set."""
    if "ECOCLOSS_TEST_DATA" not in os.environ:
        return None
    with open(Path(os.environ["ECOCLOSS_TEST_DATA"], "data", f"{name}.csv"), newline="", encoding="utf-8") as file:
        return np.array(list(csv.reader(file))[1:], object)


def real_set(name: str, n: int, p: int, K: int) -> tuple[Any, Any, str]:
    """A UCI set's last p predictors if ECOCLOSS_TEST_DATA has it, else generated rows of its shape; and which it is."""
    cells = read_table(name)
    if cells is None:
        X, y = blobs(n, p, K)
        return np.round(2 * X), y, f"{name}-like rows"
    return cells[:, -1 - p : -1].astype(float), cells[:, -1].astype(str), name


def letter() -> tuple[Any, Any, str]:
    return real_set("letter", 20_000, 16, 26)
