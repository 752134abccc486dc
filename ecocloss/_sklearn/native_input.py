"""A table's rows in the form that another library's estimator expects.

The rows may be the caller's own memory, so hand over a `private_copy`.
"""

import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._inputs.arrays import floats, is_missing
from .._inputs.checks import is_a
from .._inputs.columns import Column
from .._inputs.frames import is_frame, select_columns
from .._inputs.tables import Table, take_rows


def native(table: Table, names: Sequence[Hashable] | None, like: Any = None) -> Any:
    """A frame if the estimator knows its columns by `names`, else a matrix.

    `like` is the frame that it was fitted on, without rows. The result then has its library and its types of column,
    which a few rows may not show: a column of None can be numbers, text or categories.
    """
    own = _library_of(table.source)
    library = _library_of(like) or own or next(filter(sys.modules.get, ("pandas", "polars")), None)
    if names is None or library is None or table.sparse:
        return _as_matrix(table)
    if library == own:
        frame = as_given(table)
    else:
        frame = _frame_of({name: table.column(j) for j, name in enumerate(names)}, library)
    return frame if like is None else _with_types_of(like, frame)


def without_rows(X: Any) -> Any:
    """A frame's names and types, holding none of its data. None for anything else."""
    if is_a(X, "pandas", "DataFrame"):
        pandas = sys.modules["pandas"]  # a slice would keep Arrow's buffers, and some of its types cannot be taken from
        return pandas.DataFrame({name: pandas.Series([], dtype=kind) for name, kind in X.dtypes.items()})
    if is_a(X, "polars", "DataFrame"):
        return X.clear()
    return X.schema.empty_table() if is_frame(X) else None


def as_given(table: Table) -> Any:
    """The caller's own kind of frame or series; a matrix if X was neither."""
    X = table.source
    if table.names is not None and is_frame(X):
        return select_columns(take_rows(X, table.rows), table.names)
    if is_a(X, "pandas", "Series") or is_a(X, "polars", "Series"):
        return take_rows(X, table.rows)
    return _as_matrix(table)


def private_copy(X: Any) -> Any:
    """A copy for an estimator, which may work in place. Polars and Arrow lend only read-only memory."""
    return X.copy() if hasattr(X, "copy") else X


def _library_of(X: Any) -> str | None:
    if not is_frame(X):
        return None
    return next((library for library in ("pandas", "polars") if is_a(X, library, "DataFrame")), "pyarrow")


def _frame_of(columns: dict[Hashable, Column], library: str) -> Any:
    module = sys.modules[library]
    cells = {name: _cells(column) for name, column in columns.items()}
    if library == "polars":
        return module.DataFrame(cells, strict=False)  # so that integers may stand among floats
    if library == "pyarrow":
        return module.table(cells)
    for name, column in columns.items():
        if column.declared:
            cells[name] = module.Categorical(cells[name], column.order, ordered=column.ranked)
        elif all(cell is None for cell in cells[name]):
            cells[name] = np.full(len(cells[name]), np.nan)  # as read_csv has an empty column
    return module.DataFrame(cells)


def _cells(column: Column) -> Any:
    """A list with None where a cell is missing. To other libraries, empty text is not."""
    codes, values = column.factorize()
    values = [None if is_missing(value) and not isinstance(value, str | bytes) else value for value in values]
    return [values[code] for code in codes.tolist()]


def _with_types_of(like: Any, frame: Any) -> Any:
    """Numbers stay as they are, since the training type may be too narrow for them."""
    if is_a(like, "polars", "DataFrame"):
        is_open = {name: frame.schema[name] == sys.modules["polars"].Null for name in like.columns}
        return frame.cast({name: kind for name, kind in like.schema.items() if is_open[name] or not kind.is_numeric()})
    if not is_a(like, "pandas", "DataFrame"):
        types = sys.modules["pyarrow"].types
        for j, (kind, own) in enumerate(zip(like.schema.types, frame.schema.types)):
            if types.is_null(own) or types.is_dictionary(kind):
                frame = frame.set_column(j, frame.schema.names[j], frame.column(j).cast(kind))
        return frame
    frame = frame.copy(deep=False)
    for name, kind, own in zip(like.columns, like.dtypes, frame.dtypes):
        if kind == "category":
            frame[name] = _with_categories(frame[name], kind)
        elif kind.kind not in "iufb" and kind != own:
            frame[name] = frame[name].astype(kind).mask(frame[name].isna())  # pandas 2 would write "nan"
        elif kind.kind in "iufb" and own.kind not in "iufb":
            frame[name] = frame[name].to_numpy(np.float64, na_value=np.nan)
    return frame


def _with_categories(column: Any, kind: Any) -> Any:
    """Each level gets the code that it had in training, which is all that some boosters read. New ones come last."""
    column = column.astype("category").cat.remove_unused_categories()
    new = column.cat.categories.difference(kind.categories, sort=False)
    return column.cat.set_categories(kind.categories.append(new) if len(new) else kind.categories, ordered=kind.ordered)


def _as_matrix(table: Table) -> Any:
    """Documents stay flat, and a table with categories becomes an array of objects."""
    if table.matrix is not None:
        block = table.matrix[:, 0] if table.flat else table.matrix
        return floats(block, "X") if np.ma.isMaskedArray(block) else block
    if not any(table.categorical()):
        return table.numbers()
    factorized = (table.column(j).factorize() for j in range(table.n_columns))
    return np.column_stack([np.array(values, dtype=object)[codes] for codes, values in factorized])
