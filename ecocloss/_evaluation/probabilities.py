"""The checks that given scores are probabilities, or are not. A row whose true class is NO_CLASS is let be."""

import math
from collections.abc import Iterable

import numpy as np

from .. import _kernels
from .._inputs.arrays import Array, first_cell, floats, is_kernel_ready
from .._inputs.checks import RowError
from .._kernels import MET_OUTSIDE_UNIT, NO_CLASS
from .._running.blocks import block_rows
from ..typing import Integers

_FLOAT16_ROUNDING = 2.0**-11
SLACK = 0.02 + _FLOAT16_ROUNDING  # of a row's sum: four classes that are each rounded to two decimals
ROUNDED_SLACK = 0.09  # the most that is put down to rounding to a few decimals


def likeliest(values: Array, name: str, truth: Integers | None = None) -> Integers:
    """Each row's best class, once the values are seen to lie in [0, 1]."""
    chosen = np.empty(len(values), np.intp)
    if _kernels.vector.best_class(values, chosen) & MET_OUTSIDE_UNIT:
        counted = values if truth is None else np.where(truth[:, None] == NO_CLASS, 0, values)
        if ((counted < 0) | (counted > 1)).any():
            raise not_probabilities(counted, name, "a cost" if truth is None else "this loss")
    return chosen


def not_probabilities(values: Array, name: str, reader: str) -> RowError:
    row, column = first_cell((values < 0) | (values > 1))
    return RowError(
        row, f"{reader} needs {name} to be probabilities in [0, 1], got {values[row, column]} in column {column}"
    )


@np.errstate(all="ignore")
def check_distributions(values: Array, name: str, truth: Integers) -> None:
    """Each row must lie in [0, 1] and, unless it holds NaN, sum to 1. Otherwise all ones would be a perfect score."""
    likeliest(values, name, truth)
    sums = values @ np.ones(values.shape[1], values.dtype)
    suspects = np.flatnonzero((np.abs(sums - 1) > SLACK) & (truth != NO_CLASS))
    wrong = suspects[~_may_be_rounded(values[suspects], sums[suspects])]
    if len(wrong):
        raise RowError(
            wrong[0],
            f"this loss needs each row of {name} to sum to 1, got {sums[wrong[0]]:.4g}. Pass a probability for every "
            "class; if they are right but for their scale, divide each row by its sum",
        )


def _may_be_rounded(values: Array, sums: Array) -> Array:
    """Which rows are written to two or three decimals, and are no further from 1 than that can take many classes."""
    roundable = np.where(sums > 1, np.count_nonzero(values, axis=1), values.shape[1])  # a 0 was not rounded up
    explained = np.zeros(len(values), bool)
    for decimals in (2, 3):
        is_rounded = np.isclose(values, values.round(decimals), rtol=_FLOAT16_ROUNDING, atol=0).all(axis=1)
        slack = np.minimum(roundable * 0.5 * 10.0**-decimals, ROUNDED_SLACK)
        explained |= is_rounded & (np.abs(sums - 1) <= slack)
    return explained


# How many cells were read, the least and the greatest. Reading stops at one outside [0, 1].
CellRange = tuple[float, float, float]


def cell_range(array: Array) -> CellRange:
    """Of (n, B) or (L, n, B) scores. Decision scores show themselves in the first few cells."""
    if array.ndim == 2 and is_kernel_ready(array):
        return _kernels.vector.unit_range(array)
    if array.size and _holds_booleans(array):
        return math.inf, 0, 1
    seen = joined_range([])
    size = block_rows(array.shape[-1])
    for layer in array if array.ndim == 3 else [array]:
        for start in range(0, len(layer), size):
            seen = joined_range([seen, cell_range(floats(layer[start : start + size], "scores"))])
            if seen[1] < 0 or seen[2] > 1:
                return seen
    return seen


def _holds_booleans(array: Array) -> bool:
    """Nullable booleans arrive as objects. The first cells will do, since more would be evidence enough as numbers."""
    if array.dtype == object:
        return any(isinstance(cell, bool | np.bool_) for cell in array.flat[:32])
    return array.dtype.kind == "b"


def joined_range(ranges: Iterable[CellRange]) -> CellRange:
    counts, lows, highs = zip((0, math.inf, -math.inf), *ranges)
    return sum(counts), min(lows), max(highs)


def refuse_as_decisions(seen: CellRange, suspect_from: int) -> None:
    """Refuse probabilities, or bits, that would be read as decision scores because nothing says what they are."""
    count, low, high = seen
    if count >= suspect_from and 0 <= low < high <= 1:
        raise ValueError(
            "all the scores lie in [0, 1], as probabilities do, but would be read as decision values; pass "
            "score_type='probability' if they are probabilities or bits, or score_type='decision' if they are not"
        )
