"""MATLAB's automatic kernel scale."""

import numpy as np

from .... import _kernels
from ....typing import Floats, Integers
from ..problems import Problem
from ..standardising import power_of_two_above

_SAMPLE = 100  # rows a side
_SAFE = 1e-100, 1e100  # distances whose squares neither vanish nor overflow, with room to spare


def automatic_scale(points: Floats, rows: Integers, problem: Problem) -> float:
    """The median distance from a +1 row to the nearest -1 row that differs from it; 1 if none does.

    `rows` are the places of the problem's rows in `points`.
    """
    plus = rows[_evenly_spaced(np.flatnonzero(problem.signs > 0), problem.counts)]
    minus = rows[_evenly_spaced(np.flatnonzero(problem.signs < 0), problem.counts)]
    scale = _median_distance(points, plus, minus)
    if _SAFE[0] < scale < _SAFE[1]:
        return scale
    sample = points[np.concatenate([plus, minus])]
    unit = float(power_of_two_above(np.ptp(sample, axis=0).max()))
    places = np.arange(len(sample))
    scale = _median_distance((sample - sample[0]) / unit, places[: len(plus)], places[len(plus) :])
    return scale * unit or 1.0


def _evenly_spaced(side: Integers, counts: Floats | None) -> Integers:
    """A sample of a side's rows, in which a row that stands for several counts as that many."""
    if counts is None and len(side) <= _SAMPLE:
        return side
    ends = np.arange(1, len(side) + 1) if counts is None else counts[side].cumsum()
    size = int(min(ends[-1], _SAMPLE))
    picks = np.rint(np.arange(size) * ((ends[-1] - 1) / max(size - 1, 1)))
    return side[ends.searchsorted(picks, side="right")]


def _median_distance(points: Floats, rows: Integers, others: Integers) -> float:
    """0 if every distance is 0, or too large to square."""
    squares = np.empty(len(rows))
    _kernels.vector.nearest_squares(points, rows, others, squares)
    squares.sort()
    n = int(squares.searchsorted(np.inf))
    return float(squares[(n - 1) // 2] ** 0.5 + squares[n // 2] ** 0.5) / 2 if n else 0.0
