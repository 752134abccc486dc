"""Named columns in each library's container, behind one interface that reads columns of plain numbers together."""

import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

import numpy as np

from ..typing import Floats, Integers
from .arrays import Array, is_sparse
from .checks import is_a, listing

_OTHER, _NUMBERS, _BOOLEANS, _MASKED = 0, 1, 2, 4  # what a type holds, as bits; pandas keeps some types' gaps in a mask
_NUMPY_NUMBERS = [np.dtype(code) for code in np.typecodes["AllInteger"] + "efd"]
_DTYPE_KINDS = dict.fromkeys(map(type, _NUMPY_NUMBERS), _NUMBERS) | {np.dtypes.BoolDType: _BOOLEANS}
_CELL_KINDS = dict.fromkeys([int, float, *(dtype.type for dtype in _NUMPY_NUMBERS)], _NUMBERS)
_CELL_KINDS |= {bool: _BOOLEANS, np.bool_: _BOOLEANS, type(None): _NUMBERS | _BOOLEANS}
# Of Polars, Arrow and pandas. UInt64 is left out, since they may convert it and a signed column to a common integer.
_PLAIN_TYPES = ("Float64", "Float32", "Int64", "Int32", "Int16", "Int8", "UInt32", "UInt16", "UInt8")
_SHORT = 1 << 10  # a frame of no more rows is converted once, since each conversion has a cost for every column
_SHORT_IF_APART = 1 << 13  # the same where each column is converted by itself, which makes that cost ten times as much
_FEW_ROWS = 8  # which Polars gives as Python objects sooner than it unpacks each column of booleans
_FEW_CELLS = 1 << 11  # which pandas converts in the time that it takes to select columns


def is_frame(value: object) -> bool:
    return (
        is_a(value, "pandas", "DataFrame")
        or is_a(value, "polars", "DataFrame")
        or is_a(value, "pyarrow", "Table", "RecordBatch")
    )


def is_dict(value: object) -> bool:
    return isinstance(value, Mapping) and not is_sparse(value)  # SciPy's DOK format is a dict too


def is_records(value: object) -> bool:
    """Whether it is a list of rows that have names: dicts, named tuples, series or a database's rows."""
    return isinstance(value, list | tuple | deque) and len(value) > 0 and _field_names(value[0]) is not None


def _field_names(row: Any) -> Iterable[Hashable] | None:
    if type(row) in (list, tuple, np.ndarray):
        return None
    if isinstance(row, np.void):
        return row.dtype.names
    if hasattr(row, "_fields"):
        return row._fields
    if is_a(row, "xarray", "DataArray"):
        return names_along(row, 0) if row.ndim == 1 else None
    has_keys = hasattr(row, "keys") and getattr(row, "ndim", 1) == 1 and not is_sparse(row)
    return list(row.keys()) if has_keys else None


def _as_dict(row: Any) -> Mapping[Hashable, Any]:
    if isinstance(row, Mapping):
        return row
    return dict(zip(_field_names(row) or (), row.values if is_a(row, "xarray", "DataArray") else row))


def lost_names(names: Sequence[Hashable]) -> str:
    """The end of a message, if these are a named tuple's fields, of which some stand in for what is no identifier."""
    if not any(name == f"_{j}" for j, name in enumerate(names) if isinstance(name, str)):
        return ""
    return ". A named tuple loses a name that is no identifier; pass the frame itself, or its to_dict('records')"


def column_names(X: Any) -> list[Any] | None:
    """The names of a table's columns, or None if X is not a table."""
    if isinstance(X, np.ndarray):
        return list(X.dtype.names) if X.dtype.names else None
    if is_dict(X):
        return list(X)
    if is_a(X, "pandas", "DataFrame") or is_a(X, "dask.dataframe", "DataFrame"):
        return _of_index(X.columns)
    if is_a(X, "pyarrow", "Table", "RecordBatch"):
        return X.schema.names
    if is_records(X):
        return _keys_of(X)
    if is_a(X, "polars", "Series") and hasattr(X.dtype, "fields"):  # a struct for each row
        return X.struct.fields
    if is_a(X, "xarray", "DataArray"):
        return names_along(X, 1) if X.ndim == 2 else None
    if hasattr(type(X), "columns") and hasattr(X, "__array__"):  # Polars, Narwhals, or any other library's frame
        return list(X.columns)
    return None


def _of_index(index: Any) -> list[Any]:
    """NaN equals nothing, so a name that is NaN is found only as the very same object."""
    names = index.tolist()
    return [np.nan if name != name else name for name in names] if index.dtype.kind == "f" else names


def names_along(array: Any, axis: int) -> list[Any] | None:
    """Those of a `DataArray`: its index, or else the coordinate that tells the places on that axis apart."""
    dimension = array.dims[axis]
    along = {name: each.values.tolist() for name, each in array.coords.items() if each.dims == (dimension,)}
    if dimension in along:
        return along[dimension]
    distinct = {name: values for name, values in along.items() if len(set(values)) == len(values)}
    if len(distinct) > 1:
        raise ValueError(
            f"the DataArray's axis {dimension!r} has no index, and any of the coordinates {listing(distinct)} may name "
            f"it; choose one with .set_index({dimension}=...), or pass .values to go by position"
        )
    return next(iter(distinct.values()), None)


def _keys_of(records: Sequence[Any]) -> list[Any]:
    """Those that any record has, in order of appearance."""
    keys: dict[Hashable, None] = {}
    for row, record in enumerate(records):
        names = record if type(record) is dict else _field_names(record)
        if names is None:
            raise TypeError(f"X is a list of records, so each must be a dict; row {row} is {record!r}")
        own = dict.fromkeys(names)
        if len(own) < len(record):
            raise ValueError(f"X has more than one column of the same name in row {row}: {listing(list(names))}")
        keys |= own
    return list(keys)


class Frame(ABC):
    """The chosen columns of a table, numbered from 0.

    Attributes
    ----------
    kinds : (p,) array
        What each column's type holds.
    plain : (p,) booleans
        The columns of ordinary integers, floats or booleans, which `numbers` can read in one go.
    n_rows : int or None
        None if each column has a length of its own.
    """

    kinds: Array
    plain: Array
    n_rows: int | None
    short = _SHORT
    _converted: Array | None = None  # all the plain columns of a short frame

    @property
    def boolean(self) -> Array:
        """Which of the plain columns hold booleans."""
        return self.kinds & (_NUMBERS | _BOOLEANS) == _BOOLEANS

    @abstractmethod
    def cells(self, j: int) -> Any:
        """One column, as its library holds it."""

    def numbers(self, rows: slice, columns: Integers) -> Floats:
        """Some rows of some ascending plain columns, NaN where missing.

        They are always stored by column, since a sum's last bit may depend on the layout.
        """
        cells = self.plain_cells(rows, columns)
        is_by_column = cells.dtype == np.float64 and cells.strides[0] == 8 and cells.strides[1] >= 8 * len(cells)
        return cells if is_by_column else np.asfortranarray(cells, np.float64)  # a slice of the rows needs no copy

    def plain_cells(self, rows: slice, columns: Integers) -> Array:
        """The same, in any numeric type and layout."""
        if self.n_rows is None or self.n_rows > self.short:
            return self._numbers(rows, columns)
        if self._converted is None:
            self._converted = np.asfortranarray(self._numbers(slice(None), self.plain.nonzero()[0]))
        block = self._converted[rows]
        if len(columns) == block.shape[1]:
            return block
        place_among_plain = self.plain.cumsum() - 1
        return block.T[place_among_plain[columns]].T

    def _numbers(self, rows: slice, columns: Integers) -> Array:
        """The same, converted anew."""
        raise NotImplementedError("only a frame with plain columns reads them together")


def open_frame(X: Any, names: list[Hashable], places: Integers | None) -> Frame:
    """The columns of a table that have these `names`, and stand at these `places`; None is all of them, in order."""
    if isinstance(X, list | tuple | deque):
        return _Records(X, names)
    if is_dict(X):
        return _Records([X], names) if names and _is_scalar(X[names[0]]) else _SeparateColumns(X, names)
    if is_a(X, "pandas", "DataFrame"):
        return _Pandas(X, names, places)
    if is_a(X, "polars", "DataFrame"):
        return _Polars(X, names, places)
    if is_a(X, "polars", "Series"):
        return _Polars(X.struct.unnest(), names, places)
    if is_a(X, "pyarrow", "Table", "RecordBatch"):
        return _Arrow(X, names, places)
    if is_a(X, "xarray", "DataArray"):
        return _DataArray(X, names, places)
    return _SeparateColumns(X, names)


def select_columns(frame: Any, names: list[Hashable]) -> Any:
    """Some columns of a frame, as a frame."""
    # By number, since Polars takes a name such as ^a.*$ for a pattern, and pandas cannot find the name None.
    place_of = {name: j for j, name in enumerate(column_names(frame) or ())}
    places = [place_of[name] for name in names]
    if is_a(frame, "pandas", "DataFrame"):
        return frame.iloc[:, places]
    return frame[:, places] if is_a(frame, "polars", "DataFrame") else frame.select(places)


def _is_scalar(value: Any) -> bool:
    if isinstance(value, str | bytes | np.generic):
        return True
    return not (hasattr(value, "__len__") or hasattr(value, "__array__") or hasattr(value, "__dlpack__"))


def _kinds_of(types: Iterable[Any], kinds: Mapping[Any, int]) -> Array:
    return np.frombuffer(bytes(map(kinds.get, types, repeat(_OTHER))), np.uint8)


class _SeparateColumns(Frame):
    """A dict of columns, a structured array or an unknown library's frame: its columns are read one by one."""

    def __init__(self, X: Any, names: list[Hashable]) -> None:
        self.X = X
        self.names = names
        self.kinds = np.zeros(len(names), np.uint8)
        self.plain = np.zeros(len(names), bool)
        self.n_rows = None

    def cells(self, j: int) -> Any:
        return self.X[self.names[j]]


class _Records(Frame):
    """A record for each row. A key that a record lacks is a missing cell."""

    def __init__(self, records: Sequence[Any], names: list[Hashable]) -> None:
        shape = (len(records), len(names))
        cells = list(chain.from_iterable(map(_as_dict(record).get, names) for record in records))
        self.matrix = np.fromiter(cells, object, len(cells)).reshape(shape)
        self.kinds = np.bitwise_and.reduce(_kinds_of(map(type, cells), _CELL_KINDS).reshape(shape))
        self.plain = self.kinds.astype(bool)
        self.n_rows = len(records)

    def cells(self, j: int) -> Array:
        return self.matrix[:, j]

    def _numbers(self, rows: slice, columns: Integers) -> Floats:
        try:
            return self.matrix[rows].take(columns, axis=1).astype(np.float64)  # which makes None NaN
        except OverflowError:
            raise ValueError("X holds an integer too large for float64") from None


class _TypedFrame(Frame):
    """A container that knows the type of each column, and can select columns and convert them without our help."""

    apart = _BOOLEANS  # the kinds of column that it converts one by one

    def __init__(self, X: Any, names: list[Hashable], places: Integers | None) -> None:
        self.X = X
        self.names = names
        self.places = places
        self.n_rows = len(X)
        self.kinds_in_X = self.find_kinds()
        self.kinds = self.kinds_in_X if places is None else self.kinds_in_X[places]
        self.plain = self.kinds.astype(bool)
        if self.n_rows > _SHORT and (self.kinds & self.apart).any():
            self.short = _SHORT_IF_APART

    @abstractmethod
    def find_kinds(self) -> Array:
        """What each of all the columns of X holds."""

    @abstractmethod
    def select(self, X: Any, places: Integers) -> Any:
        """Some columns, in the same kind of container."""

    @abstractmethod
    def convert(self, X: Any, kinds: Array) -> Array:
        """A container of plain columns of these kinds, as a matrix that holds them as exactly as float64 would."""

    def cells(self, j: int) -> Any:
        return self.X[self.names[j]]

    def _numbers(self, rows: slice, columns: Integers) -> Array:
        is_whole = rows.indices(len(self.X)) == (0, self.n_rows, 1)
        X = self.X if is_whole else self.slice_of(rows)  # even a slice has a cost for every column
        if self.places is not None:
            return self.read(X, self.places[columns])
        return self.convert(X, self.kinds_in_X) if len(columns) == len(self.names) else self.read(X, columns)

    def read(self, X: Any, places: Integers) -> Array:
        """Some plain columns, in any order."""
        if 2 * len(places) >= len(self.kinds_in_X) and self.kinds_in_X.all():  # NumPy selects much faster
            return self.convert(X, self.kinds_in_X).T[places].T
        return self.convert(self.select(X, places), self.kinds_in_X[places])

    def slice_of(self, rows: slice) -> Any:
        return self.X[rows]


@cache
def _pandas_kinds() -> dict[Any, int]:
    pandas = sys.modules["pandas"]
    masked = {getattr(pandas, f"{name}Dtype"): _NUMBERS | _MASKED for name in _PLAIN_TYPES}
    return _DTYPE_KINDS | masked | {pandas.BooleanDtype: _BOOLEANS | _MASKED}


class _Pandas(_TypedFrame):
    apart = _MASKED

    def find_kinds(self) -> Array:
        return _kinds_of(map(type, self.X.dtypes.tolist()), _pandas_kinds())

    def cells(self, j: int) -> Any:
        name = self.names[j]
        return self.X[name] if isinstance(name, str) else self.X.iloc[:, j if self.places is None else self.places[j]]

    def slice_of(self, rows: slice) -> Any:
        return self.X.iloc[rows]

    def select(self, X: Any, places: Integers) -> Any:
        return X.take(places, axis=1)

    def read(self, X: Any, places: Integers) -> Array:
        """pandas selects columns without a copy, but at a fixed cost that would be most of a one-row call."""
        if X.size > _FEW_CELLS:
            return self.convert(self.select(X, places), self.kinds_in_X[places])
        if self.kinds_in_X.all():
            return self.convert(X, self.kinds_in_X).take(places, axis=1)
        cells = X.to_numpy(object).take(places, axis=1)
        if max(self.kinds_in_X.tolist()) & _MASKED:
            cells[sys.modules["pandas"].isna(cells)] = np.nan
        return cells.astype(np.float64)

    def convert(self, X: Any, kinds: Array) -> Array:
        present = set(kinds.tobytes())
        if max(present, default=_OTHER) & _MASKED:
            return X.to_numpy(np.float64, na_value=np.nan)
        return X.to_numpy(bool if present == {_BOOLEANS} else np.float64)


@cache
def _polars_kinds() -> dict[Any, int]:
    polars = sys.modules["polars"]
    return {getattr(polars, name): _NUMBERS for name in _PLAIN_TYPES} | {polars.Boolean: _BOOLEANS}


class _Polars(_TypedFrame):
    def find_kinds(self) -> Array:
        return _kinds_of(map(type, self.X.dtypes), _polars_kinds())

    def select(self, X: Any, places: Integers) -> Any:
        return X[:, places.tolist()]

    def convert(self, X: Any, kinds: Array) -> Array:
        if 0 < len(X) <= _FEW_ROWS and _BOOLEANS in kinds:
            return np.array(X.rows(), np.float64)
        cells = X.to_numpy()
        return cells.astype(np.float64) if cells.dtype == object else cells  # booleans with None among them


class _Arrow(_TypedFrame):
    def find_kinds(self) -> Array:
        arrow = sys.modules["pyarrow"]
        kinds = {getattr(arrow, name.lower())().id: _NUMBERS for name in _PLAIN_TYPES} | {arrow.bool_().id: _BOOLEANS}
        return _kinds_of(map(attrgetter("id"), self.X.schema.types), kinds)

    def select(self, X: Any, places: Integers) -> Any:
        return X.select(places.tolist())

    def convert(self, X: Any, kinds: Array) -> Array:
        if _BOOLEANS in kinds:  # which a tensor cannot hold
            columns = [each.cast("uint8") if kind == _BOOLEANS else each for each, kind in zip(X.columns, kinds)]
            X = type(X).from_arrays(columns, X.schema.names)
        batches = X.to_batches() if is_a(X, "pyarrow", "Table") else [X]
        parts = [batch.to_tensor(null_to_nan=True, row_major=False).to_numpy() for batch in batches if len(batch)]
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, X.num_columns)), *parts])


class _DataArray(_TypedFrame):
    """xarray's matrix, whose second axis has names."""

    def find_kinds(self) -> Array:
        return np.full(self.X.shape[1], _DTYPE_KINDS.get(type(self.X.dtype), _OTHER), np.uint8)

    def cells(self, j: int) -> Any:
        return self.X.to_numpy()[:, j if self.places is None else self.places[j]]

    def select(self, X: Any, places: Integers) -> Any:
        return X[:, places]

    def convert(self, X: Any, kinds: Array) -> Array:
        return X.to_numpy()
