"""Predictors in any container: a matrix, a sparse matrix, or a table of named columns."""

import copy
import sys
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np

from .._kernels import scalar
from ..typing import Integers
from .arrays import Array, as_array, first_cell, floats, is_kernel_ready, is_sparse
from .checks import RowError, is_a, listing, option
from .columns import Column, as_column, column_of_length
from .frames import column_names, is_dict, is_frame, is_records, lost_names, open_frame, select_columns
from .spelling import normal_form

_FIELD_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars"}


class Name:
    """An argument that names a column of the table, in place of holding one."""

    def __init__(self, name: Hashable) -> None:
        self.name = name


def as_name(value: Any, X: Any) -> Any:
    """A `Name` if `value` is meant as the name of a column of X, else `value`."""
    if value is None or type(value) is np.ndarray:
        return value
    if isinstance(value, str | bytes | int | np.integer):
        return Name(value)
    if isinstance(value, tuple):  # of a column with several header rows
        named = any(isinstance(name, tuple) and len(name) == len(value) for name in column_names(X) or ())
    else:
        named = not hasattr(value, "__len__") and value in (column_names(X) or ())
    return Name(value) if named else value


def named_column(X: Any, value: Any, argument: str) -> Any:
    """`value` itself, or the column of X that it names."""
    if not isinstance(value, Name):
        return value
    if column_names(X) is None:
        raise ValueError(f"{argument} is needed as values: X is not a table, so it has no column {value.name!r}")
    return Table(X, [value.name]).column(0)


def labels_and_weights(
    X: Any, y: Any, weights: Any, n_rows: int, names: tuple[str, str]
) -> tuple[Column, Column | None]:
    """Two columns for the rows of X; the second may be None. `names` are X's and y's."""
    labels = as_column(named_column(X, y, names[1]), names[1])
    if len(labels.values) != n_rows:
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
    if is_a(value, "pandas", "DataFrame", "Series"):
        return value.iloc[rows] if isinstance(rows, slice) else _pandas_rows(value, rows)
    if not isinstance(rows, slice):
        if is_a(value, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray"):
            return _arrow_rows(value, rows)
        if isinstance(value, Sequence):
            return [value[row] for row in rows]
    if is_sparse(value):
        return value.tocsr()[rows]
    return value[rows] if hasattr(value, "__getitem__") else as_array(value, "X")[rows]


def _pandas_rows(value: Any, rows: Any) -> Any:
    """Columns that Arrow holds go through `_arrow_rows`."""
    if value.ndim == 2:
        if any(hasattr(kind, "pyarrow_dtype") for kind in value.dtypes.tolist()):
            return sys.modules["pandas"].concat([_pandas_rows(column, rows) for _, column in value.items()], axis=1)
    elif hasattr(value.dtype, "pyarrow_dtype"):
        cells = type(value.array)(_arrow_rows(value.array.__arrow_array__(), rows))
        return type(value)(cells, value.index[rows], name=value.name)
    return value.iloc[rows]


def _arrow_rows(value: Any, rows: Any) -> Any:
    """By `filter`, since `take` joins the chunks, which some dictionaries forbid. Neither takes the view types."""
    if hasattr(value, "schema"):
        return type(value).from_arrays([_arrow_rows(column, rows) for column in value.columns], value.column_names)
    kind = str(value.type)
    if kind.endswith("_view"):
        value = value.cast("large_" + kind.removesuffix("_view"))
    kept = np.zeros(len(value), bool)
    kept[rows] = True
    return value.filter(kept)


def _canonical(X: Any) -> Any:
    """CSR with one entry a cell. Repeated entries stand for their sum, which cell-wise code would miss."""
    X = X.tocsr()
    if not X.has_canonical_format:
        # A vectorizer's fit_transform leaves each row out of order, and SciPy's sort takes longer than scoring it.
        order = scalar.order_in_rows(X.indptr.astype(np.intp), X.indices.astype(np.int32))
        X = type(X)((X.data.take(order), X.indices.take(order), X.indptr.copy()), X.shape)
        X.sum_duplicates()
    return X


def _sparse_rows(X: Any, rows: range) -> Any:
    """Consecutive rows of a CSR matrix, in its own memory. SciPy's copy would take as long as scoring them."""
    starts = X.indptr[rows.start : rows.start + len(rows) + 1]
    entries = slice(starts[0], starts[-1])
    block = type(X)((len(rows), X.shape[1]), dtype=X.dtype)
    block.indptr = starts - starts[0]
    block.indices = X.indices[entries]
    block.data = X.data[entries]
    block.has_canonical_format = True
    return block


def _sparse_floats(X: Any) -> Any:
    """As float64, on the same indices, which SciPy would copy and check again."""
    if X.dtype != np.float64:
        X = copy.copy(X)
        X.data = X.data.astype(np.float64)
    return X


def rows_first(X: Any, observations_in: str) -> Any:
    """X with one observation a row: a view, never a copy."""
    is_usual = type(observations_in) is str and observations_in == "rows"
    if is_usual or option(observations_in, "observations_in", ("rows", "columns")) == "rows":
        return X
    if is_sparse(X) or is_a(X, "dask.array", "Array") or is_a(X, "xarray", "DataArray"):
        return X.T
    holds_series = is_records(X) and not is_dict(X[0])  # each is then a predictor
    if not holds_series and column_names(X) is not None:
        raise ValueError('observations_in="columns" needs a matrix, got a table, whose rows are observations')
    return as_array(X, "X").T


def unsplit_hint(names: Sequence[Hashable] | None) -> str:
    """The end of a message, if these are the columns of a file that was read with the wrong separator."""
    if names is not None and len(names) == 1 and isinstance(names[0], str):
        for separator, word in _FIELD_SEPARATORS.items():
            if separator in names[0]:
                return (
                    f". It looks like a file whose fields are separated by {word}, read as one column; "
                    f"read it again with that separator (in pandas, sep={separator!r})"
                )
    return ""


def _places(names: list[Hashable], present: list[Hashable]) -> Integers | None:
    """Where each of the names stands among those present, or None if they are the same list."""
    if names == present and len(set(names)) == len(names):
        return None
    place_of = dict(zip(present, range(len(present))))
    if len(place_of) < len(present):
        counts = Counter(present)
        if repeated := [name for name in dict.fromkeys(names) if counts[name] > 1]:
            raise ValueError(f"X has more than one column named {listing(repeated)}")
    try:
        return np.fromiter(map(place_of.__getitem__, names), np.intp, len(names))
    except KeyError:
        absent = [name for name in names if name not in place_of]
        hint = unsplit_hint(present) or lost_names(present) or _header_hint(absent, present)
        raise ValueError(f"X lacks the columns {listing(absent)}; it has {listing(place_of)}{hint}") from None


def _header_hint(absent: list[Hashable], present: list[Hashable]) -> str:
    """The end of a message, if the names that are present show why the others are absent."""
    by_normal_form = {normal_form(name): name for name in present}
    for name in absent:
        if normal_form(name) in by_normal_form:
            return f". It spells {name!r} as {by_normal_form[normal_form(name)]!r}; rename the column"
    if "Unnamed: 1" in present:  # what pandas calls a column without a heading
        return ". If the file has a title above its header, skip that (read_csv has skiprows=)"
    return ""


class Table:
    """The p predictors of n rows. ``table[start:stop]`` is a block of them, which reads only its own rows.

    Attributes
    ----------
    source
        X as it was given, of which this table has the `rows`.
    names : list or None
        The names of the columns, if X is a table.
    matrix : 2-D array, CSR matrix or None
        The cells, if X is not a table.
    flat : bool
        Whether X is a flat sequence of documents, which `matrix` holds as its one column.
    from_training : bool
        Whether the rows were part of a training table, in which every spelling is a level of its own.
    """

    names: list[Any] | None = None
    matrix: Any = None
    rows = slice(None)
    flat = False
    sparse = False
    from_training = False

    def __init__(self, X: Any, names: Sequence[Hashable] | None = None, documents: bool = False) -> None:
        """Take all of X, or only the columns of a table that `names` lists, in that order.

        With `documents`, X may be a flat sequence of texts or objects, for another library's pipeline to read. So are
        dicts, unless some of their keys are named.
        """
        self.source = X
        if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f":
            self.matrix = X
            self.n_rows, self.n_columns = X.shape
        elif documents and names is None and is_records(X) and is_dict(X[0]):
            self._open_matrix(X, documents=True)
        elif names and isinstance(X, list) and not X:  # no records, of which none lacks a key
            self._open_frame(X, list(names), list(names))
        elif (present := column_names(X)) is None:
            self._open_matrix(X, documents=documents)
        else:
            self._open_frame(X, present if names is None else list(names), present)

    def _open_matrix(self, X: Any, *, documents: bool) -> None:
        self.sparse = is_sparse(X)
        matrix = _canonical(X) if self.sparse else as_array(X, "X")
        if documents and matrix.ndim == 1 and matrix.dtype.kind in "OUST":
            matrix = matrix[:, None]
            self.flat = True
        if matrix.ndim != 2:
            got = type(X).__name__ + (f" of shape {matrix.shape}" if matrix.ndim else "")
            hint = ""
            if is_a(X, "pandas", "Series"):
                hint = "; X.to_frame() is one predictor, and X.to_dict() is one row"
            elif matrix.ndim == 1 and matrix.dtype != object:
                hint = "; X[:, None] is one predictor, and X[None] is one row"
            raise ValueError(f"X must be a 2-D array or a table of columns in memory, got {got}{hint}")
        if matrix.dtype.kind == "c":
            raise TypeError(f"X must hold real numbers, got complex numbers of dtype {matrix.dtype}")
        self.matrix = matrix
        self.n_rows, self.n_columns = matrix.shape

    def _open_frame(self, X: Any, names: list[Hashable], present: list[Hashable]) -> None:
        self.names = names
        self.n_columns = len(names)
        self._frame = open_frame(X, names, _places(names, present))
        self._columns: dict[int, Column] = {}
        self.n_rows = self._common_length() if self._frame.n_rows is None else self._frame.n_rows

    def _common_length(self) -> int:
        columns = list(map(self.column, range(self.n_columns)))
        for column in columns:
            if len(column) != len(columns[0]):
                raise ValueError(f"{column.name} has {len(column)} rows but {columns[0].name} has {len(columns[0])}")
        return len(columns[0]) if columns else 0

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, rows: slice) -> "Table":
        own = range(self.n_rows)[rows]
        if len(own) == self.n_rows:
            return self
        start = (self.rows.start or 0) + own.start
        block = Table.__new__(Table)
        block.__dict__ = self.__dict__ | {"rows": slice(start, start + len(own)), "n_rows": len(own)}
        if self.matrix is not None:
            block.matrix = _sparse_rows(self.matrix, own) if self.sparse else self.matrix[rows]
        return block

    @property
    def cells_a_row(self) -> float:
        return self.matrix.nnz / max(self.n_rows, 1) if self.sparse else self.n_columns

    def name(self, j: int) -> str:
        return f"column {j if self.names is None else self.names[j]!r}"

    def column(self, j: int) -> Column:
        if self.matrix is not None:
            return Column(self.matrix[:, j], self.name(j))
        if j not in self._columns:
            self._columns[j] = as_column(self._frame.cells(j), self.name(j))
        return self._columns[j] if self.rows.start is None else self._columns[j][self.rows]

    @property
    def plain(self) -> Array:
        """Which columns are known by their type to hold numbers or booleans, and are read together. Others may too."""
        if self.matrix is None:
            return self._frame.plain
        return np.full(self.n_columns, self.sparse or self.matrix.dtype.kind in "iufb")

    @property
    def boolean(self) -> Array:
        """Which of the `plain` columns hold booleans."""
        if self.matrix is None:
            return self._frame.boolean
        return np.full(self.n_columns, self.matrix.dtype == bool and not self.sparse)

    def categorical(self, declared: Collection[int] = ()) -> list[bool]:
        """For each column, whether it is among those `declared`, or holds text, booleans or categories."""
        flags: list[bool] = self.boolean.tolist()
        for j in declared:
            flags[j] = True
        for j in np.flatnonzero(~self.plain).tolist():
            flags[j] = flags[j] or self.column(j).whole.categorical
        return flags

    def plain_cells(self, columns: Integers) -> Array:
        """Some ascending `plain` columns of dense rows, in any numeric type and layout, with NaN where missing."""
        if self.matrix is None:
            return self._frame.plain_cells(self.rows, columns)
        if type(self.matrix) is not np.ndarray:
            return self.numbers(columns)
        return self.matrix if len(columns) == self.n_columns else self.matrix[:, columns]

    def numbers(self, columns: Sequence[int] | Integers | None = None) -> Any:
        """All the columns, or some ascending ones, as floats with NaN where missing. Sparse stays sparse.

        The result may be the caller's own memory. A table's is float64, stored by column, whatever its library.
        """
        if columns is not None and len(columns) == self.n_columns:
            columns = None
        if columns is None and is_kernel_ready(self.matrix):
            return self.matrix
        if self.matrix is not None and self.matrix.dtype.kind in "iufb":
            block = self.matrix if columns is None else self.matrix[:, columns]
            return _sparse_floats(block) if self.sparse else floats(block, "X")

        wanted = np.arange(self.n_columns) if columns is None else np.asarray(columns, np.intp)
        together = self.plain[wanted]
        if len(wanted) and together.all():
            return self._frame.numbers(self.rows, wanted)
        block = np.empty((self.n_rows, len(wanted)), order="F")
        if together.any():
            block[:, together] = self._frame.numbers(self.rows, wanted[together])
        for place in np.flatnonzero(~together).tolist():
            block[:, place] = self.column(int(wanted[place])).numbers()
        return block

    def check_numbers(self, block: Any, columns: Sequence[int] | Integers, *, counts: bool = False) -> None:
        """Name the first infinite cell of a block from `numbers`, or with `counts` a negative one too."""
        cells = block.data if is_sparse(block) else block
        bad = np.isinf(cells) | (cells < 0) if counts else np.isinf(cells)
        if bad.any():
            if is_sparse(block):
                entry = bad.argmax()
                row = int(np.searchsorted(block.indptr, entry, side="right")) - 1
                place = block.indices[entry]
            else:
                row, place = first_cell(bad)
            expected = "a finite count, not negative," if counts else "finite"
            name = self.name(int(columns[place]))
            raise RowError(row, f"{name} of X must be {expected} or missing, got {block[row, place]}")

    def copy_of(self, rows: Any) -> Any:
        """The predictors of some ascending rows, in their own container and memory."""
        X = self.source
        if self.names is None:
            return take_rows(self.matrix[:, 0] if self.flat else self.matrix, rows)
        if is_frame(X):
            part = take_rows(select_columns(X, self.names), rows)
            return part.copy() if is_a(part, "pandas", "DataFrame") else part  # the others never change in place
        return {name: take_rows(self._frame.cells(j), rows) for j, name in enumerate(self.names)}
