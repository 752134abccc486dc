"""Predictors to the numbers that the built-in learners read."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..._inputs.arrays import Array, is_sparse, rows_with_gaps
from ..._inputs.checks import flag, logger
from ..._inputs.levels import LevelCodes, Levels
from ..._inputs.parameters import parameter
from ..._inputs.spelling import text_form
from ..._inputs.tables import Table
from ..._stored import Stored
from ...typing import Floats, Integers
from ..moments import check_ranges, moments_of
from ..training import TrainingSet


class Encoding(Stored):
    """How p predictors become the coded columns that the built-in learners read.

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
    width : int
        The number of coded columns.
    """

    levels: tuple[Array | None, ...]
    fill: Floats
    omit: bool
    omit_unseen: bool
    width: int
    _lookups: dict[int, Levels]
    _numeric: list[int]
    _starts: Integers  # each predictor's first coded column, and then the width

    def __init__(self, levels: Sequence[Any], fill: Any, omit: bool, omit_unseen: bool = False) -> None:
        levels = list(levels)
        fill = parameter(fill, "fill", finite=False)
        if not levels or fill.shape != (len(levels),) or np.isinf(fill).any():
            raise ValueError("levels and fill must each have an entry for every predictor, and no fill may be infinite")
        lookups = {j: Levels(values) for j, values in enumerate(levels) if values is not None}
        widths = np.ones(len(levels), np.intp)
        numeric = ~np.isnan(fill)
        for j, lookup in lookups.items():
            if not 0 < len(lookup.index) == len(lookup.values):
                raise ValueError(f"the levels of predictor {j} must be distinct, and there must be some")
            levels[j] = lookup.values
            widths[j] = len(lookup.values)
            numeric[j] = False
        self._set(
            levels=tuple(levels),
            fill=fill,
            omit=flag(omit, "omit"),
            omit_unseen=flag(omit_unseen, "omit_unseen"),
            width=int(widths.sum()),
            _lookups=lookups,
            _numeric=np.flatnonzero(numeric).tolist(),
            _starts=np.append(0, widths.cumsum()),
        )

    @classmethod
    def plain(cls, n_columns: int) -> "Encoding":
        return cls([None] * n_columns, np.zeros(n_columns), omit=True)

    @cached_property
    def is_plain(self) -> bool:
        """Whether a complete row is its own coding."""
        return len(self._numeric) == len(self.levels)

    @property
    def needs_table(self) -> bool:
        """Whether some predictors are not numbers."""
        return any(not levels.are_numbers for levels in self._lookups.values())

    @cached_property
    def indicators(self) -> Array:
        """Which coded columns are the 0/1 columns of a category."""
        mask = np.zeros(self.width, bool)
        for j in self._lookups:
            mask[self._starts[j] : self._starts[j + 1]] = True
        return mask

    def predictor_of(self, column: int) -> int:
        """The predictor that a coded column comes from."""
        return int(self._starts.searchsorted(column, side="right")) - 1

    def names(self, predictors: Sequence[Any]) -> tuple[str, ...]:
        """The names of the coded columns."""
        names = []
        for name, levels in zip(predictors, self.levels):
            names += [str(name)] if levels is None else [f"{name}={text_form(level)}" for level in levels.tolist()]
        return tuple(names)

    @cached_property
    def level_codes(self) -> LevelCodes | None:
        """None if no predictor is categorical."""
        return LevelCodes(self._lookups) if self._lookups else None

    @cached_property
    def number_columns(self) -> Integers:
        """The coded columns of the numeric predictors."""
        return self._starts[self._numeric]

    def omitted(self, filled: Array | None, codes: Array | None) -> Array | None:
        """Which rows are to score NaN, if any, from those that had numbers `filled` and from any doubtful `codes`."""
        if not self.omit:
            return None
        if codes is None:
            return filled
        is_gap = codes < LevelCodes.FIRST if self.omit_unseen else codes == LevelCodes.MISSING
        gaps = np.logical_or.reduce(is_gap, axis=1)
        return gaps if filled is None else filled | gaps

    def encode(self, table: Table) -> tuple[Any, Array | None]:
        """The coded rows, and which of them are to score NaN, if any. Sparse rows stay sparse."""
        numbers, filled = self.filled_numbers(table)
        codes, all_known = self.level_codes.encode(table) if self.level_codes else (None, True)
        incomplete = self.omitted(filled, None if all_known else codes)
        if self.is_plain:
            return numbers, incomplete
        shape = len(table), self.width
        if table.sparse:  # the ignored columns come back, empty
            columns = self.number_columns[numbers.indices]
            return type(numbers)((numbers.data, columns, numbers.indptr), shape), incomplete
        cells = np.zeros(len(table) * self.width + 1)  # the last takes the 1 of a missing or unseen level
        coded = cells[:-1].reshape(shape)
        coded[:, self.number_columns] = numbers
        if codes is not None:
            places = np.append([len(cells)] * LevelCodes.FIRST, np.flatnonzero(self.indicators)).take(codes)
            places += np.arange(len(table))[:, None] * self.width
            cells.put(places, 1, mode="clip")
        return coded, incomplete

    def filled_numbers(self, table: Table) -> tuple[Any, Array | None]:
        """The numeric predictors with their gaps filled, and which rows had any."""
        if table.sparse and self._lookups:
            raise TypeError("X must be dense, since some predictors are categorical; got a sparse matrix")
        numbers = table.numbers(self._numeric)
        cells = numbers.data if table.sparse else numbers
        if np.count_nonzero(np.isfinite(cells)) == cells.size:
            return numbers, None
        table.check_numbers(numbers, self._numeric)
        fill = self.fill[self._numeric]
        incomplete = rows_with_gaps(numbers)
        if not is_sparse(numbers):
            return np.where(np.isnan(cells), fill, cells), incomplete
        filled = np.where(np.isnan(cells), fill[numbers.indices], cells)
        return type(numbers)((filled, numbers.indices, numbers.indptr), numbers.shape), incomplete


def fit_encoding(data: TrainingSet, omit: bool, max_range: float) -> tuple[Encoding, Callable[[], Any]]:
    """Learn the levels and the means of the rows that count. The function codes them, once there is room."""
    categorical = list(data.all_categories)
    levels: list[Array | None] = [None] * data.table.n_columns
    for j in categorical:
        found = data.categories(j).levels
        levels[j] = found if len(found) else None
    numeric = np.delete(np.arange(len(levels)), categorical)
    numbers = data.numbers(numeric.tolist())
    numbers = numbers if is_sparse(numbers) else np.require(numbers, requirements=["C", "A"])
    moments = moments_of(numbers, data.weights, deviations=False)
    check_ranges(moments.range, max_range, data.table, numeric)
    fill = np.full(len(levels), np.nan)
    fill[numeric] = moments.mean
    n_empty = np.isnan(moments.mean).sum()
    logger.debug("dummy-coding %d predictors and ignoring %d empty ones", len(categorical), n_empty)
    encoding = Encoding(levels, fill, omit, omit_unseen=omit)
    if encoding.is_plain and (moments.size == len(data.rows)).all():
        return encoding, lambda: numbers
    return encoding, lambda: encoding.encode(data.kept_table())[0]
