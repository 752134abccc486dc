"""Each column's range and mean, without its missing cells."""

from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import Array
from ..._inputs.tables import Table
from ..._running.blocks import block_rows
from ...typing import Floats


class Summary(NamedTuple):
    """Both are NaN for an empty column."""

    range: Floats
    mean: Floats


@np.errstate(all="ignore")
def summary_of(numbers: Any, v: Floats) -> Summary:
    """For dense or CSR rows, whose weights `v` sum to 1."""
    return _of_dense(numbers, v) if isinstance(numbers, np.ndarray) else _of_sparse(numbers, v)


def check_ranges(ranges: Floats, limit: float, table: Table, columns: Array) -> None:
    """`ranges` are those of some `columns` of the table."""
    too_wide = ranges > limit
    if too_wide.any():
        name = table.name(int(columns[too_wide.argmax()]))
        raise ValueError(f"{name} of X spans more than {limit:g}, which is too much to fit; rescale it")


def _of_dense(numbers: Floats, v: Floats) -> Summary:
    low = np.fmin.reduce(numbers)
    high = np.fmax.reduce(numbers)
    base = np.clip(0, low, high)  # so that a constant's mean is exact
    total = np.zeros(len(low))
    weight = np.zeros(len(low))
    step = block_rows(len(low))
    for start in range(0, len(v), step):
        block = np.subtract(numbers[start : start + step], base, order="C")
        weights = v[start : start + step]
        missing = np.isnan(block)
        if missing.any():
            block[missing] = 0
            weight += weights @ ~missing
        else:
            weight += weights.sum()
        total += weights @ block
    return Summary(high - low, base + total / weight)


def _of_sparse(numbers: Any, v: Floats) -> Summary:
    n, p = numbers.shape
    columns = numbers.indices
    cells = numbers.data
    has_zeros = np.bincount(columns, minlength=p) < n
    low = np.where(has_zeros, 0, np.nan)
    high = low.copy()
    np.fmin.at(low, columns, cells)
    np.fmax.at(high, columns, cells)
    base = np.clip(0, low, high)  # 0 wherever a cell is not stored
    weights = np.repeat(v, np.diff(numbers.indptr))
    missing = np.isnan(cells)
    total = np.bincount(columns, weights * np.where(missing, 0, cells - base[columns]), p)
    weight = np.bincount(columns, weights * ~missing, p)
    unstored = np.maximum(1 - np.bincount(columns, weights, p), np.finfo(float).tiny)
    return Summary(high - low, base + total / (weight + np.where(has_zeros, unstored, 0)))
