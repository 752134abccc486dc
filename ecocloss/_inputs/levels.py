"""The cells of a categorical predictor to level numbers."""

from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from .._kernels import NO_CLASS, scalar
from ..typing import Integers
from .arrays import NUMBER_TYPES, Array, least
from .checks import RowError, listing
from .columns import Column, as_column
from .labels import UNKNOWN, label_array, look_up
from .spelling import differ_in_decimals, normal_form
from .tables import Table


class Levels:
    """The values that a categorical predictor took in training."""

    MISSING = NO_CLASS
    UNSEEN = UNKNOWN

    def __init__(self, values: Any) -> None:
        column = as_column(values, "levels")
        self.values = label_array(column.values.tolist(), column)
        self.index = {value: i for i, value in enumerate(self.values.tolist())}
        self.are_numbers = all(isinstance(level, NUMBER_TYPES) for level in self.index)  # or booleans

    def encode(self, column: Column, *, exactly: bool = False) -> Integers:
        """Level numbers, or MISSING or UNSEEN. Unless `exactly`, "Red" is the level "red", and 1 the level "1"."""
        if len(column) == 1 and isinstance(cell := column.values[0], str) and cell in self.index:  # one record
            return np.array([self.index[cell]], np.intp)
        codes = look_up(column, self.index)
        if exactly or not self.index or UNKNOWN not in codes:
            return codes
        unseen = np.flatnonzero(codes == UNKNOWN)
        places, values = column.factorize()
        distinct, firsts = np.unique(places[unseen], return_index=True)
        meant = np.empty(len(values), np.intp)
        for row, place in sorted(zip(unseen[firsts].tolist(), distinct.tolist())):
            if problem := self._misreading(values[place]):
                raise RowError(row, f"{column.name} {problem}")
            meant[place] = self._level_like(values[place])
        codes[unseen] = meant[places[unseen]]
        return codes

    @cached_property
    def _by_form(self) -> dict[Any, list[Any]]:
        """The levels of each normal form."""
        levels: dict[Any, list[Any]] = {}
        for level in self.index:
            levels.setdefault(normal_form(level), []).append(level)
        return levels

    @cached_property
    def _spelling_matters(self) -> bool:
        """Whether training told two spellings of one normal form apart, as with the vowels "hid" and "hId"."""
        pairs = (pair for levels in self._by_form.values() for pair in combinations(levels, 2))
        return not all(differ_in_decimals(*pair) for pair in pairs)

    @cached_property
    def _some_read_as_numbers(self) -> bool:
        return any(isinstance(form, Decimal) for form in self._by_form)

    def _level_like(self, value: Any) -> int:
        if self._spelling_matters:
            return UNKNOWN
        alike = [level for level in self._by_form.get(normal_form(value), ()) if not differ_in_decimals(value, level)]
        return self.index[alike[0]] if len(alike) == 1 else UNKNOWN

    def _misreading(self, value: Any) -> str | None:
        """Why a value cannot be a new level of this column, but shows that the column is of another kind."""
        if value in (np.inf, -np.inf):
            return f"of X must be finite or missing, got {value}"
        if self.values.dtype == bool:
            held = None if normal_form(value) in (0, 1) else "booleans"
        elif self.are_numbers:
            held = None if isinstance(normal_form(value), Decimal) else "numbers"
        else:  # a file's reader makes numbers of a batch that happens to lack the other levels
            held = "text" if isinstance(value, NUMBER_TYPES) and not self._some_read_as_numbers else None
        return held and f"holds {value!r}, but in training it held {held}, such as {listing(self.index, 3)}"

    def close_integers(self) -> list[int] | None:
        """The levels as integers, if they are booleans or small whole numbers that a short table can span."""
        levels = list(self.index)
        if self.values.dtype.kind not in "biuf" or not all(abs(level) < 2**31 and level % 1 == 0 for level in levels):
            return None
        # An entry takes half the room of one weight, and a level has at least eight weights.
        return list(map(int, levels)) if max(levels) - min(levels) < 256 + 16 * len(levels) else None


class LevelCodes:
    """One numbering for the levels of several predictors: column after column, from FIRST on.

    Parameters
    ----------
    levels
        Those of each predictor, by its ascending number. There is at least one, and each has some.
    """

    UNSEEN, MISSING, FIRST = range(3)

    def __init__(self, levels: Mapping[int, Levels]) -> None:
        self.columns = np.array(list(levels), np.intp)
        self.levels = list(levels.values())
        self._firsts = []
        self._are_close = np.zeros(len(levels), bool)
        spans = []  # these two are as `code_levels` reads them
        entries: list[int] = []
        first = self.FIRST
        for place, each in enumerate(self.levels):
            integers = each.close_integers() or []
            low = min(integers, default=0)
            own = [self.UNSEEN] * (max(integers, default=0) - low + 1)
            for code, level in enumerate(integers, first):
                own[level - low] = code
            spans.append((low, len(own), len(entries)))
            entries += [*own, self.UNSEEN, self.MISSING]
            self._are_close[place] = bool(integers)
            self._firsts.append(first)
            first += len(each.values)
        self._spans = np.array(spans, np.int64)
        self._entries = np.array(entries, np.uint32)

    def encode(self, table: Table) -> tuple[Array, bool]:
        """The (n, q) codes of the predictors' cells, and whether each is that of a level."""
        together = self._are_close & table.plain[self.columns]
        n_together = np.count_nonzero(together)
        if n_together == len(together):
            codes = self._of_numbers(table, self.columns, self._spans)
        else:
            codes = np.zeros((len(table), len(together)), np.uint32, order="F")  # which is UNSEEN
            if n_together:
                codes[:, together] = self._of_numbers(table, self.columns[together], self._spans[together])
        lowest = self._lowest(codes)
        if lowest == self.UNSEEN:  # such a cell may be another spelling, or a mistake
            doubtful = np.flatnonzero(codes.min(axis=0) == self.UNSEEN).tolist() if n_together else range(len(together))
            for place in doubtful:
                codes[:, place] = self._of_column(table, place)
            lowest = self._lowest(codes)
        return codes, lowest >= self.FIRST

    @cached_property
    def of_booleans(self) -> Array:
        """(2, q): the codes of False and of True."""
        codes = np.empty((2, len(self.columns)), np.uint32)
        scalar.code_levels(np.indices(codes.shape, np.uint8)[0], self._spans, self._entries, codes)
        return codes

    @cached_property
    def _lacking(self) -> list[Integers]:
        """The places of the predictors that lack the level False, and of those that lack True."""
        return [np.flatnonzero(codes == self.UNSEEN) for codes in self.of_booleans]

    def booleans(self, table: Table) -> Array | None:
        """The (n, q) cells, if they are all booleans, and each is a level."""
        if not table.boolean[self.columns].all():
            return None
        cells = table.plain_cells(self.columns)
        if cells.dtype.kind == "f" and np.isnan(cells).any():
            return None
        cells = cells.astype(bool, copy=False)
        no_false, no_true = self._lacking
        if (len(no_false) and not cells[:, no_false].all()) or (len(no_true) and cells[:, no_true].any()):
            return None
        return cells

    def _lowest(self, codes: Array) -> int:
        return int(least(codes.ravel("K"))) if len(codes) else self.FIRST

    def _of_numbers(self, table: Table, columns: Integers, spans: Array) -> Array:
        cells = table.plain_cells(columns)
        if cells.dtype.char in "?B":  # booleans or bytes
            cells = cells.view(np.uint8)
        else:
            cells = np.require(cells, np.int64 if np.can_cast(cells.dtype, np.int64) else np.float64, "A")
        codes = np.empty_like(cells, np.uint32)
        scalar.code_levels(cells, spans, self._entries, codes)
        return codes

    def _of_column(self, table: Table, place: int) -> Integers:
        own = self.levels[place].encode(table.column(int(self.columns[place])), exactly=table.from_training)
        if least(own) >= 0:
            return own + self._firsts[place]
        return np.where(own >= 0, own + self._firsts[place], np.where(own == Levels.MISSING, self.MISSING, self.UNSEEN))
