"""Predictors in any container: a matrix, a sparse matrix, or a table of named columns."""

import sys
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import as_array, first_cell, floats, is_sparse, real_array
from .checks import RowError, is_a, listing, option
from .columns import Column, as_column, column_of_length


def is_frame(value: object) -> bool:
    return (
        is_a(value, "pandas", "DataFrame")
        or is_a(value, "polars", "DataFrame")
        or is_a(value, "pyarrow", "Table", "RecordBatch")
    )


def is_dict(value: object) -> bool:
    return isinstance(value, Mapping) and not is_sparse(value)  # SciPy's DOK format is a dict too


def column_names(X: Any) -> list[Any] | None:
    """The names of a table's columns, or None if X is not a table."""
    if is_dict(X):
        return list(X)
    if isinstance(X, np.ndarray):
        return list(X.dtype.names) if X.dtype.names else None
    if is_frame(X) or is_a(X, "dask.dataframe", "DataFrame"):
        return list(X.column_names if hasattr(type(X), "column_names") else X.columns)
    return None


class Name:
    """An argument that names a column of the table, in place of holding one."""

    def __init__(self, name: Hashable) -> None:
        self.name = name


def as_name(value: Any, X: Any) -> Any:
    """A `Name` if `value` is meant as the name of a column of X, else `value`."""
    if isinstance(value, tuple):  # of a column with several header rows
        named = any(isinstance(name, tuple) and len(name) == len(value) for name in column_names(X) or ())
    else:
        named = value is not None and not hasattr(value, "__len__") and value in (column_names(X) or ())
    return Name(value) if named or isinstance(value, str | bytes | int | np.integer) else value


def named_column(X: Any, value: Any, argument: str) -> Any:
    """`value` itself, or the column of X that it names."""
    if isinstance(value, Name) and column_names(X) is None:
        raise ValueError(f"{argument} is needed as values: X is not a table, so it has no column {value.name!r}")
    return Table(X, [value.name]).column(0) if isinstance(value, Name) else value


def labels_and_weights(X: Any, y: Any, weights: Any, n_rows: int, names: tuple[str, str]) -> Any:
    """Two columns for the rows of X; the second may be None. `names` are X's and y's."""
    labels = as_column(named_column(X, y, names[1]), names[1])
    if len(labels) != n_rows:
        fix = "if X is the transpose, use observations_in" if names[0] == "X" else "its transpose would fit"
        hint = f"; {fix}" if column_names(X) is None and np.shape(X)[1:] == (len(labels),) else ""
        raise ValueError(f"{names[1]} has {len(labels)} rows but {names[0]} has {n_rows}{hint}")
    if weights is not None:
        weights = column_of_length(named_column(X, weights, "sample_weight"), "sample_weight", n_rows, names[0])
    return labels, weights


def take_rows(value: Any, rows: Any) -> Any:
    """Rows by position (a slice or ascending numbers), in the container they came in."""
    if is_dict(value):
        return {name: take_rows(column, rows) for name, column in value.items()}
    if isinstance(rows, slice):
        if is_a(value, "pandas", "DataFrame", "Series"):
            return value.iloc[rows]
    elif is_a(value, "pandas", "DataFrame") and any(hasattr(kind, "pyarrow_dtype") for kind in value.dtypes):
        return sys.modules["pandas"].concat([take_rows(column, rows) for _, column in value.items()], axis=1)
    elif is_a(value, "pandas", "Series") and hasattr(value.dtype, "pyarrow_dtype"):
        cells = type(value.array)(_arrow_rows(value.array.__arrow_array__(), rows))
        return type(value)(cells, value.index[rows], name=value.name)
    elif is_a(value, "pandas", "DataFrame", "Series"):
        return value.iloc[rows]
    elif is_a(value, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray"):
        return _arrow_rows(value, rows)
    elif isinstance(value, Sequence):
        return [value[row] for row in rows]
    return (value.tocsr() if is_sparse(value) else value if hasattr(value, "__getitem__") else as_array(value, "X"))[
        rows
    ]


def select_columns(frame: Any, names: list[Hashable]) -> Any:
    """Some columns of a frame, as a frame."""
    return frame[names] if is_a(frame, "pandas", "DataFrame") else frame.select(names)


def _arrow_rows(value: Any, rows: Any) -> Any:
    """By `filter`, since `take` joins the chunks, which some dictionaries forbid. Neither takes the view types."""
    if hasattr(value, "schema"):
        return type(value).from_arrays([_arrow_rows(column, rows) for column in value.columns], value.column_names)
    kind, kept = str(value.type), np.zeros(len(value), bool)
    kept[rows] = True
    return (value.cast("large_" + kind.removesuffix("_view")) if kind.endswith("_view") else value).filter(kept)


def _canonical(X: Any) -> Any:
    """CSR with one entry a cell. Repeated entries stand for their sum, which cell-wise code would miss."""
    X = X.tocsr()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def rows_first(X: Any, observations_in: str) -> Any:
    """X with one observation a row: a view, never a copy."""
    if option(observations_in, "observations_in", ("rows", "columns")) == "rows":
        return X
    if column_names(X) is not None:
        raise ValueError('observations_in="columns" needs a matrix, got a table, whose rows are observations')
    return (X if is_sparse(X) or is_a(X, "dask.array", "Array") else as_array(X, "X")).T


class Table:
    """The p predictors of n rows."""

    def __init__(
        self, X: Any, names: Sequence[Hashable] | None = None, *, documents: bool = False, judged: bool = False
    ) -> None:
        """Take all of X, or only the columns of a table that `names` lists, in that order.

        With `documents`, X may be a flat sequence of texts or objects, for another library's pipeline to read.
        `judged` rows were part of a training table, so their spellings are known to be meant.
        """
        self.source = X
        self.judged = judged
        self.matrix: Any = None
        self.flat = False
        present = column_names(X)
        self.names = present if names is None or present is None else list(names)
        if self.names is None:
            self.matrix = _canonical(X) if is_sparse(X) else as_array(X, "X")
            if documents and self.matrix.ndim == 1 and self.matrix.dtype.kind in "OUST":
                self.matrix, self.flat = self.matrix[:, None], True
            if self.matrix.ndim != 2:
                got = type(X).__name__ + (f" of shape {self.matrix.shape}" if self.matrix.ndim else "")
                flat_numbers = self.matrix.ndim == 1 and self.matrix.dtype != object
                hint = "; X[:, None] is one predictor, and X[None] is one row" if flat_numbers else ""
                raise ValueError(f"X must be a 2-D array or a table of columns in memory, got {got}{hint}")
            if self.matrix.dtype.kind == "c":
                raise TypeError(f"X must hold real numbers, got complex numbers of dtype {self.matrix.dtype}")
            self.n_rows, self.n_columns = self.matrix.shape
        else:
            counts = Counter(present)
            if absent := [name for name in self.names if not counts[name]]:
                raise ValueError(f"X lacks the columns {listing(absent)}; it has {listing(counts)}")
            if repeated := [name for name in counts if counts[name] > 1 and name in self.names]:
                raise ValueError(f"X has more than one column named {listing(repeated)}")
            self._columns = [as_column(X[name], f"column {name!r}") for name in self.names]
            self.n_columns = len(self._columns)
            self.n_rows = len(self._columns[0]) if self._columns else 0
            for column in self._columns:
                if len(column) != self.n_rows:
                    raise ValueError(f"{column.name} has {len(column)} rows but {self.name(0)} has {self.n_rows}")
        self.sparse = is_sparse(self.matrix)
        self.cells_a_row = self.matrix.nnz / max(self.n_rows, 1) if self.sparse else self.n_columns

    def name(self, j: int) -> str:
        return f"column {j if self.names is None else self.names[j]!r}"

    def column(self, j: int) -> Column:
        return self._columns[j] if self.matrix is None else Column(self.matrix[:, j], self.name(j))

    def categorical(self) -> list[bool]:
        """For each column, whether it holds text, booleans or categories."""
        if self.sparse or (self.matrix is not None and self.matrix.dtype.kind in "iuf"):
            return [False] * self.n_columns
        return [self.column(j).categorical for j in range(self.n_columns)]

    def numbers(self, rows: slice, columns: Sequence[int] | None = None) -> Any:
        """The given rows and ascending columns as floats, NaN where missing. Sparse stays sparse."""
        columns = range(self.n_columns) if columns is None else columns
        if self.matrix is not None and self.matrix.dtype.kind in "iufb":
            block = self.matrix[rows]
            block = block if len(columns) == self.n_columns else block[:, columns]
            return block.astype(np.float64) if self.sparse else floats(real_array(block, "X"), "X")
        block = np.empty((len(range(self.n_rows)[rows]), len(columns)), order="F")
        for place, j in enumerate(columns):
            block[:, place] = self.column(j).numbers(rows)
        return block

    def check_numbers(self, block: Any, columns: Sequence[int], *, counts: bool = False) -> None:
        """Name the first infinite cell of a block from `numbers`, or with `counts` a negative one too."""
        cells = block.data if is_sparse(block) else block
        bad = np.isinf(cells) | (cells < 0) if counts else np.isinf(cells)
        if bad.any():
            if is_sparse(block):
                entry = bad.argmax()
                row, place = int(np.searchsorted(block.indptr, entry, side="right")) - 1, block.indices[entry]
            else:
                row, place = first_cell(bad)
            expected = "a finite count, not negative," if counts else "finite"
            raise RowError(
                row, f"{self.name(columns[place])} of X must be {expected} or missing, got {block[row, place]}"
            )

    def copy_of(self, rows: Any) -> Any:
        """The predictors of some ascending rows, in their own container and memory."""
        X = self.source
        if self.names is None:
            return take_rows(self.matrix[:, 0] if self.flat else self.matrix, rows)
        if is_frame(X):
            part = take_rows(select_columns(X, self.names), rows)
            return part.copy() if is_a(part, "pandas", "DataFrame") else part  # the others never change in place
        return take_rows({name: X[name] for name in self.names}, rows)
