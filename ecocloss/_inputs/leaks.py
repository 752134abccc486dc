"""Columns of a training table that are no predictors, because they would give the answer away."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np

from ..typing import Integers
from .arrays import Array, is_missing
from .checks import is_a
from .columns import Column, as_column
from .spelling import text_form
from .tables import Name, Table, column_names


def own_column(X: Any, value: Any) -> list[Hashable]:
    """The name of the column of X that an argument names or is: a list of one or none, since a name may be None."""
    names = column_names(X)
    if names is None or value is None:
        return []
    if isinstance(value, Name):
        return [value.name]
    if isinstance(X, np.ndarray):
        memory = getattr(value, "__array_interface__", None)
        return [name for name in names if memory == X[name].__array_interface__][:1]
    if isinstance(X, dict) and (same := [name for name in names if X[name] is value]):
        return same[:1]
    attribute = "_name" if is_a(value, "pyarrow", "Array", "ChunkedArray") else "name"
    own = (column_names(value) or [getattr(value, attribute, ())])[:1]
    return own if own[0] in names and same_values(as_column(value, "y"), Table(X, own).column(0)) else []


def group_columns(X: Any, groups: Any) -> list[Hashable]:
    """The names of the columns of X that are the `groups` of a cross-validation."""
    return own_column(X, groups)


def refuse_leaks(table: Table, labels: Column, rows: Integers, declared: set[int], *, y_is_apart: bool) -> None:
    """Refuse a predictor that stands for the label in the `rows` that count.

    `declared` are the predictors named in ``categorical=``. `y_is_apart` unless y was a column of the table.
    """
    for j, name in enumerate(table.names or ()):
        with suppress(TypeError):  # such as dates, which another library's learner may read, and no label is
            if same_values(labels, table.column(j), rows):
                raise ValueError(
                    f"column {name!r} equals y in every row, so the label would be a predictor. "
                    f"Drop the column from X, or pass its name, {name!r}, as y"
                )


def same_values(a: Column, b: Column, rows: Array | slice = slice(None)) -> bool:
    """Whether two columns agree in those rows, as values or as their text forms."""
    if len(a) != len(b):
        return False
    index: dict[Any, int] = {}

    def numbered(column: Column, block: slice) -> Array:
        codes, values = column.factorize(block)
        forms = (None if is_missing(v) else text_form(int(v) if isinstance(v, bool) else v) for v in values)
        return np.array([index.setdefault(form, len(index)) for form in forms], np.intp)[codes]

    wanted = np.zeros(len(a), bool)
    wanted[rows] = True
    first = int(wanted.argmax())
    for block in (slice(first, first + 8), slice(first, first + 1024), slice(None)):  # most differ at once
        if (numbered(a, block) != numbered(b, block))[wanted[block]].any():
            return False
    return True
