"""What a caller says about how the rows were drawn: their `groups`, and weights that are counts."""

from typing import Any, get_args

import numpy as np

from ..typing import Floats, Integers, Weighting
from .arrays import Array
from .checks import RowError, option
from .columns import Column, column_of_length
from .labels import values_present


def as_weighting(weighting: Any) -> Weighting | None:
    return None if weighting is None else option(weighting, "weighting", get_args(Weighting))


def group_numbers(groups: Any, n_rows: int, rows_of: str) -> Integers:
    """Each row's group, numbered in sorted order; -1 where it is missing."""
    return values_present(as_groups(column_of_length(groups, "groups", n_rows, rows_of)))[1]


def as_groups(column: Column) -> Column:
    """A date is no label and no level, but a day is a natural group."""
    holds_dates = isinstance(column.values, np.ndarray) and column.values.dtype.kind in "mM"
    return Column(column.values.astype(object), column.name) if holds_dates else column


def require_groups(numbers: Integers, counted: Array) -> None:
    missing = counted & (numbers < 0)
    if missing.any():
        raise RowError(missing.argmax(), "groups is missing; give the row a group, or a sample_weight of 0")


def check_counts(weights: Floats) -> None:
    # Past 2^53, float64 cannot count.
    odd = (weights % 1 != 0) | (weights.clip(max=2.0**53).cumsum() >= 2.0**53)
    if odd.any():
        raise RowError(
            odd.argmax(),
            f"under weighting='counts', sample_weight must hold whole numbers that sum to less than 2^53, got "
            f"{weights[odd.argmax()]}; round them, or pass weighting='relative'",
        )
