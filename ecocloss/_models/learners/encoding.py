"""Predictors to the numbers that the built-in learners read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..._inputs.arrays import Array, is_sparse, rows_with_gaps
from ..._inputs.checks import flag, logger
from ..._inputs.labels import Levels
from ..._inputs.parameters import parameter
from ..._inputs.spelling import text_form
from ..._inputs.tables import Table
from ..._inputs.weights import shares
from ..._running.blocks import block_rows
from ..._stored import Stored
from ...typing import Floats
from ..training import TrainingSet


class Encoding(Stored):
    """How p predictors become the numbers that linear learners read.

    Attributes
    ----------
    levels : tuple of p
        A categorical predictor's levels, each of which becomes a 0/1 column; None for a numeric one.
    fill : (p,) array
        What stands for a missing number. NaN marks a column that was empty in training, and is ignored.
    omit : bool
        Whether a row with a missing cell scores NaN instead.
    omit_unseen : bool
        Whether a level that training did not have counts as a missing cell. Otherwise its columns are all 0.
    """

    levels: tuple[Array | None, ...]
    fill: Floats
    omit: bool
    omit_unseen: bool
    width: int
    _lookups: dict[int, Levels]
    _numeric: list[int]
    _starts: Array

    def __init__(self, levels: Sequence[Any], fill: Any, omit: bool, omit_unseen: bool = False) -> None:
        fill = parameter(fill, "fill", finite=False)
        lookups = {j: Levels(values) for j, values in enumerate(levels) if values is not None}
        starts = np.cumsum([0, *(1 if values is None else len(values) for values in levels)])
        self._set(
            levels=tuple(lookups[j].values if j in lookups else None for j in range(len(levels))),
            fill=fill,
            omit=flag(omit, "omit"),
            omit_unseen=flag(omit_unseen, "omit_unseen"),
            width=int(starts[-1]),
            _lookups=lookups,
            _starts=starts,
            _numeric=[j for j in np.flatnonzero(~np.isnan(fill)).tolist() if j not in lookups],
        )

    @classmethod
    def plain(cls, n_columns: int) -> "Encoding":
        return cls([None] * n_columns, np.zeros(n_columns), omit=True)

    @property
    def is_plain(self) -> bool:
        """Whether a complete row is its own coding."""
        return len(self._numeric) == len(self.levels)

    @property
    def needs_table(self) -> bool:
        """Whether some predictors are not numbers."""
        return any(levels.values.dtype.kind not in "iuf" for levels in self._lookups.values())

    @cached_property
    def indicators(self) -> Array:
        """Which coded columns are the 0/1 columns of a category."""
        mask = np.zeros(self.width, bool)
        for j in self._lookups:
            mask[self._starts[j] : self._starts[j + 1]] = True
        return mask

    def names(self, predictors: Sequence[Any]) -> tuple[str, ...]:
        """The names of the coded columns."""
        names = []
        for name, levels in zip(predictors, self.levels):
            names += [str(name)] if levels is None else [f"{name}={text_form(level)}" for level in levels.tolist()]
        return tuple(names)

    def encode(self, table: Table, rows: slice) -> tuple[Any, Array | None]:
        """The coded rows, and which of them are to score NaN, if any."""
        numbers = table.numbers(rows, self._numeric)
        if table.sparse and self._lookups:
            raise TypeError("X must be dense, since some predictors are categorical; got a sparse matrix")
        cells = numbers.data if is_sparse(numbers) else numbers
        incomplete = None
        if not np.isfinite(cells).all():
            table.check_numbers(numbers, self._numeric)
            fill = self.fill[self._numeric]
            incomplete = rows_with_gaps(numbers)
            if is_sparse(numbers):
                numbers.data = np.where(np.isnan(cells), fill[numbers.indices], cells)
            else:
                numbers = np.where(np.isnan(cells), fill, cells)
        if len(self._numeric) == self.width:
            return numbers, incomplete if self.omit else None
        if table.sparse:  # the ignored columns come back, empty
            spread = numbers.data, self._starts[self._numeric][numbers.indices], numbers.indptr
            return type(numbers)(spread, (numbers.shape[0], self.width)), incomplete if self.omit else None

        coded = np.zeros((len(numbers), self.width))
        coded[:, self._starts[self._numeric]] = numbers
        incomplete = np.zeros(len(coded), bool) if incomplete is None else incomplete
        for j, levels in self._lookups.items():
            codes = levels.encode(table.column(j), rows, judged=table.judged)
            known = np.flatnonzero(codes >= 0)
            coded[known, self._starts[j] + codes[known]] = 1
            incomplete |= codes < 0 if self.omit_unseen else codes == Levels.MISSING
        return coded, incomplete if self.omit else None


def checked_encoding(encoding: Any) -> Encoding:
    if not isinstance(encoding, Encoding):
        raise TypeError(f"encoding must be an Encoding, got {type(encoding).__name__}")
    return encoding


def fit_encoding(data: TrainingSet, omit: bool, max_range: float) -> Encoding:
    """Learn the levels and the means of the rows that count."""
    categorical = data.categorical
    numeric = [j for j, is_categorical in enumerate(categorical) if not is_categorical]
    levels = [data.categories(j).levels if is_categorical else None for j, is_categorical in enumerate(categorical)]
    levels = [values if values is not None and len(values) else None for values in levels]
    numbers = data.numbers(numeric)
    fill = np.full(len(levels), np.nan)
    with np.errstate(all="ignore"):
        spans, fill[numeric] = (_sparse_summary if is_sparse(numbers) else _summary)(numbers, shares(data.weights))
    if (wide := spans > max_range).any():
        name = data.table.name(numeric[wide.argmax()])
        raise ValueError(f"{name} of X spans more than {max_range:g}, which is too much to fit; rescale it")
    logger.debug(
        "dummy-coding %d predictors and ignoring %d empty ones", sum(categorical), np.isnan(fill[numeric]).sum()
    )
    return Encoding(levels, fill, omit, omit_unseen=omit)


def _summary(numbers: Floats, v: Floats) -> tuple[Floats, Floats]:
    """Each column's range and weighted mean, without its missing cells."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    base = np.clip(0, low, high)  # so that a constant's mean is exact
    total, weight = np.zeros((2, len(low)))
    step = block_rows(len(low))
    for start in range(0, len(v), step):
        block, weights = np.subtract(numbers[start : start + step], base, order="C"), v[start : start + step]
        missing = np.isnan(block)
        block[missing] = 0
        total += weights @ block
        weight += weights @ ~missing if missing.any() else weights.sum()
    return high - low, base + total / weight


def _sparse_summary(numbers: Any, v: Floats) -> tuple[Floats, Floats]:
    """The same for a CSR matrix."""
    (n, p), columns, cells = numbers.shape, numbers.indices, numbers.data
    has_zeros = np.bincount(columns, minlength=p) < n
    low = np.where(has_zeros, 0, np.nan)
    high = low.copy()
    np.fmin.at(low, columns, cells)
    np.fmax.at(high, columns, cells)
    base = np.clip(0, low, high)  # 0 wherever a cell is not stored
    weights, missing = np.repeat(v, np.diff(numbers.indptr)), np.isnan(cells)
    total = np.bincount(columns, weights * np.where(missing, 0, cells - base[columns]), p)
    weight = np.bincount(columns, weights * ~missing, p)
    unstored = np.maximum(1 - np.bincount(columns, weights, p), np.finfo(float).tiny)
    return high - low, base + total / (weight + np.where(has_zeros, unstored, 0))
