"""The cells of a categorical predictor to level numbers."""

from decimal import Decimal
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from .._kernels import NO_CLASS
from ..typing import Integers
from .arrays import NUMBER_TYPES
from .checks import RowError, listing
from .columns import Column, as_column
from .labels import UNKNOWN, label_array, look_up
from .spelling import differ_in_decimals, normal_form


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
