"""A table's rows in the form that another library's estimator expects."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .arrays import floats
from .tables import Table, is_frame, select_columns, take_rows


def native(table: Table, rows: slice, names: Sequence[Hashable] | None) -> Any:
    """A frame if the estimator knows its columns by `names`, else a matrix.

    The rows may be the caller's own memory, so hand over a `private_copy`.
    """
    if names is not None and table.names is not None and is_frame(table.source):
        return select_columns(take_rows(table.source, rows), table.names)
    if table.matrix is not None:
        block = table.matrix[rows, 0] if table.flat else table.matrix[rows]
        if np.ma.isMaskedArray(block):
            block = floats(block, "X")
    elif not any(table.categorical()):
        block = table.numbers(rows)
    else:
        factorized = (table.column(j).factorize(rows) for j in range(table.n_columns))
        block = np.column_stack([np.array(values, dtype=object)[codes] for codes, values in factorized])
    library = sys.modules.get("pandas") or sys.modules.get("polars")
    if names is None or library is None or table.sparse:
        return block
    return library.DataFrame({name: block[:, j].tolist() for j, name in enumerate(names)})


def private_copy(X: Any) -> Any:
    """A copy for an estimator, which may work in place. Polars and Arrow lend only read-only memory."""
    return X.copy() if hasattr(X, "copy") else X
