"""A table's rows in the form that another library's estimator expects.

The rows may be the caller's own memory, so hand over a `private_copy`.
"""

import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .arrays import floats
from .checks import is_a
from .frames import is_frame, select_columns
from .tables import Table, take_rows


def native(table: Table, rows: slice, names: Sequence[Hashable] | None) -> Any:
    """A frame if the estimator knows its columns by `names`, else a matrix."""
    if names is not None and is_frame(table.source):
        return as_given(table, rows)
    matrix = _as_matrix(table, rows)
    library = sys.modules.get("pandas") or sys.modules.get("polars")
    if names is None or library is None or table.sparse:
        return matrix
    return library.DataFrame({name: matrix[:, j].tolist() for j, name in enumerate(names)})


def as_given(table: Table, rows: slice) -> Any:
    """The caller's own kind of frame or series; a matrix if X was neither."""
    X = table.source
    if table.names is not None and is_frame(X):
        return select_columns(take_rows(X, rows), table.names)
    if is_a(X, "pandas", "Series") or is_a(X, "polars", "Series"):
        return take_rows(X, rows)
    return _as_matrix(table, rows)


def private_copy(X: Any) -> Any:
    """A copy for an estimator, which may work in place. Polars and Arrow lend only read-only memory."""
    return X.copy() if hasattr(X, "copy") else X


def _as_matrix(table: Table, rows: slice) -> Any:
    """Documents stay flat, and a table with categories becomes an array of objects."""
    if table.matrix is not None:
        block = table.matrix[rows, 0] if table.flat else table.matrix[rows]
        return floats(block, "X") if np.ma.isMaskedArray(block) else block
    if not any(table.categorical()):
        return table.numbers(rows)
    factorized = (table.column(j).factorize(rows) for j in range(table.n_columns))
    return np.column_stack([np.array(values, dtype=object)[codes] for codes, values in factorized])
