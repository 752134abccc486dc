"""One column of labels, weights or predictors, from any library, in its own storage."""

from contextlib import suppress
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import scalar
from ..typing import Integers
from .arrays import Array, as_array, floats, is_masked, is_missing, real_array
from .checks import is_a, listing
from .spelling import worst_cell

_FIRST_SCAN = 1 << 10  # rows, among which all the values that are wanted often are
_LONGEST_SCAN = 1 << 16  # rows, whose codes stay in the L2 cache
_FEW_TEXTS = 1 << 9  # which Python tells apart in less time than pandas or Polars takes to start


class Column:
    """A column held in a NumPy array. Subclasses read other libraries' columns in their own storage."""

    _coded: tuple[Array, list[Any]] | None = None  # see `keep_codes`

    def __init__(self, values: Any, name: str, part_of: "Column | None" = None) -> None:
        self.values = values
        self.name = name  # for messages
        self._part_of = part_of

    def __getitem__(self, rows: slice) -> "Column":
        block = type(self)(self.values[rows], self.name, self.whole)
        if self._coded:
            block._coded = self._coded[0][rows], self._coded[1]
        return block

    @property
    def whole(self) -> "Column":
        """The column of which this is a block, or else itself."""
        return self if self._part_of is None else self._part_of

    def __len__(self) -> int:
        return len(self.values)

    @property
    def order(self) -> list[Any] | None:
        """The categories, if the column's type gives them an order."""
        return None

    @property
    def declared(self) -> bool:
        """Whether the column's type is a categorical one, which says that its values are meant as they are."""
        return False

    @property
    def ranked(self) -> bool:
        """Whether the type says that `order` is a ranking."""
        return self.order is not None

    @cached_property
    def categorical(self) -> bool:
        """Whether the values are text, booleans or categories, and not numbers."""
        if self.values.dtype != object:
            return self.values.dtype.kind in "bUST"
        present = (cell for cell in np.ma.compressed(self.values) if not is_missing(cell))
        examples = {type(cell): cell for cell in present}.values()  # one of each type
        numbers = [cell for cell in examples if not isinstance(cell, str | bytes | bool | np.bool_ | Enum)]
        if 0 < len(numbers) < len(examples):
            raise TypeError(
                f"{self.name} mixes kinds of value, such as {listing(examples)}; make it all numbers "
                "(with None for missing) or all text"
            )
        return len(numbers) < len(examples)

    def numbers(self) -> Array:
        """The cells as floats, NaN where missing."""
        try:
            return self._numbers()
        except TypeError:
            # One word makes a file's reader give text for the whole column, and that word may be in other rows.
            texts = self.whole._texts()
            if not texts:
                raise
        raise TypeError(f"{self.name} must hold real numbers, got {worst_cell(texts)!r}")

    def _numbers(self) -> Array:
        return floats(real_array(self.values, self.name), self.name)

    def _texts(self) -> list[Any]:
        with suppress(TypeError):  # it holds dates, say
            return [value for value in self.distinct() if isinstance(value, str | bytes)]
        return []

    def _factorize(self) -> tuple[Integers, list[Any]]:
        block = self.values
        if block.dtype.kind in "cmMV":
            raise TypeError(f"{self.name} must hold text, real numbers or booleans, got dtype {block.dtype}")
        if type(block) is np.ndarray and block.dtype == bool:
            return _factorize_booleans(block)
        if is_masked(block):
            block = np.where(np.ma.getmaskarray(block), None, block.data.astype(object))
        elif block.dtype.kind == "T" or not block.dtype.isnative:
            block = block.astype(object)
        codes, first = scalar.factorize(block)
        return codes, block[first].tolist()

    def factorize(self) -> tuple[Integers, list[Any]]:
        """Codes and Python values such that row i holds ``values[codes[i]]``. Values may repeat."""
        if self._coded:
            codes, values = self._coded
            if len(codes) == len(self.whole):
                return codes.astype(np.intp), list(values)
            own, first = scalar.factorize(codes)
            return own, [values[code] for code in codes[first].tolist()]
        codes, values = self._factorize()
        if not set(map(type, values)) <= {str, int, float, bool, bytes, type(None)}:
            values = list(map(_unwrapped, values))
            for value in values:
                if (type(value).__hash__ is None or isinstance(value, complex)) and not is_missing(value):
                    raise TypeError(f"{self.name} must hold text, real numbers or booleans, got {value!r}")
        return codes, values

    def keep_codes(self) -> None:
        """Factorize a whole column once and for all, since it and its blocks are going to be read many times."""
        codes, values = self.factorize()
        self._coded = codes.astype(np.min_scalar_type(len(values))), values

    def tolist(self) -> list[Any]:
        """The cells as Python values."""
        if type(self.values) is np.ndarray and self.values.dtype.kind in "iufbU":
            return self.values.tolist()
        codes, values = self.factorize()
        return [values[code] for code in codes.tolist()]

    def cell(self, row: int) -> Any:
        return self[row : row + 1].tolist()[0]

    def distinct(self, enough: int | None = None, weights: "Column | None" = None) -> list[Any]:
        """The values present (in rows of some weight). Reading stops once there are `enough`."""
        if weights is None and len(self.values) <= _FIRST_SCAN and holds_integers(self.values):
            ascending = scalar.distinct_integers(self.values.astype(np.intp, copy=False))
            if ascending is not None:
                return ascending
        found: dict[Any, None] = {}
        start = 0
        step = len(self) if self._coded else _FIRST_SCAN
        while start < len(self) and (enough is None or len(found) < enough):
            rows = slice(start, start + step)
            codes, values = self[rows].factorize()
            if weights is not None:
                values = [values[code] for code in np.unique(codes[weights[rows].numbers() != 0]).tolist()]
            found.update((value, None) for value in dict.fromkeys(values) if not is_missing(value))
            start += step
            step = min(4 * step, _LONGEST_SCAN)
        return list(found)


def _factorize_booleans(flags: Array) -> tuple[Integers, list[Any]]:
    """In order of appearance, as for any other type."""
    values = flags[:1].tolist()
    codes = flags != flags[:1]
    return codes.astype(np.intp), [*values, not values[0]] if codes.any() else values


def _factorize_texts(texts: list[Any]) -> tuple[Integers, list[Any]]:
    index = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return np.fromiter(map(index.__getitem__, texts), np.intp, len(texts)), list(index)


def holds_integers(values: Any) -> bool:
    """Whether it is a plain array of a type that intp can hold."""
    if type(values) is not np.ndarray:
        return False
    return values.dtype.kind == "i" or (values.dtype.kind == "u" and values.itemsize < 8)


def _unwrapped(cell: Any) -> Any:
    """A Python value from a NumPy scalar, or from one of MATLAB's cells, which loadmat gives as arrays."""
    if isinstance(cell, np.generic | np.ndarray) and cell.size <= 1:
        return cell.item() if cell.size else None
    return cell


class _PandasColumn(Column):
    """An extension array: categorical, string or nullable."""

    @property
    def order(self) -> list[Any] | None:
        return self.values.categories.tolist() if self.declared else None

    @property
    def declared(self) -> bool:
        return self.values.dtype.name == "category"

    @property
    def ranked(self) -> bool:
        return self.declared and self.values.ordered

    @cached_property
    def categorical(self) -> bool:
        return self.values.dtype.kind not in "iufcmM" and not self.values.dtype.name.startswith("period")

    def _numbers(self) -> Array:
        if self.values.dtype.kind in "iufb":
            return self.values.to_numpy(np.float64, na_value=np.nan)
        return floats(np.asarray(self.values, dtype=object), self.name)

    def _factorize(self) -> tuple[Integers, list[Any]]:
        kind = self.values.dtype.name
        if kind == "category":  # it has codes already, which pandas takes several times as long to renumber
            own = self.values.codes
            codes, first = scalar.factorize(own)
            used = own[first]
            categories = self.values.categories
            if len(categories) <= _FEW_TEXTS:
                listed = [*categories.tolist(), np.nan]  # the code of a gap is -1
                return codes, [listed[code] for code in used.tolist()]
            labels = iter(categories.take(used[used >= 0]).tolist())
            return codes, [next(labels) if code >= 0 else np.nan for code in used.tolist()]
        if kind in ("str", "string") and len(self) <= _FEW_TEXTS:
            return _factorize_texts(self.values.to_numpy(object).tolist())
        if kind == "boolean" and not self.values.isna().any():
            return _factorize_booleans(self.values.to_numpy(bool))
        codes, values = self.values.factorize(use_na_sentinel=False)
        return codes, values.tolist()


class _PolarsColumn(Column):
    @property
    def order(self) -> list[Any] | None:
        return self.values.dtype.categories.to_list() if is_a(self.values.dtype, "polars", "Enum") else None

    @property
    def declared(self) -> bool:
        return is_a(self.values.dtype, "polars", "Categorical", "Enum")

    @cached_property
    def categorical(self) -> bool:
        return is_a(self.values.dtype, "polars", "String", "Binary", "Boolean", "Categorical", "Enum")

    def _numbers(self) -> Array:
        block = self.values
        if block.dtype.is_integer():
            block = block.cast(float)
        return floats(real_array(block.to_numpy(), self.name), self.name)

    def _factorize(self) -> tuple[Integers, list[Any]]:
        block = self.values
        if is_a(block.dtype, "polars", "Boolean") and not block.null_count():
            return _factorize_booleans(block.to_numpy())
        if self.categorical:
            if len(block) <= _FEW_TEXTS:
                return _factorize_texts(block.to_list())
            codes, first = scalar.factorize(block.hash().to_numpy())  # several times as fast as ranking
            values = block[first.tolist()]
            if values[codes.astype(np.uint32)].equals(block):  # unless two values share a hash
                return codes, values.to_list()
        ranks = block.rank("dense").fill_null(0).to_numpy() if block.count() else np.zeros(len(block))
        codes, first = scalar.factorize(ranks)
        return codes, block.gather(first).to_list()


class _ArrowColumn(Column):
    """Read chunk by chunk, since Arrow cannot join dictionaries that hold a null or outgrow their indices."""

    @property
    def order(self) -> list[Any] | None:
        if not getattr(self.values.type, "ordered", False):
            return None
        return list(dict.fromkeys(v for chunk in _chunks(self.whole.values) for v in chunk.dictionary.to_pylist()))

    @property
    def declared(self) -> bool:
        return is_a(self.values.type, "pyarrow", "DictionaryType")

    @cached_property
    def categorical(self) -> bool:
        kind = str(self.values.type).removeprefix("large_").removeprefix("fixed_size_")
        return kind.startswith(("string", "binary", "bool", "dictionary"))

    def _numbers(self) -> Array:
        blocks = [real_array(chunk.to_numpy(zero_copy_only=False), self.name) for chunk in _chunks(self.values)]
        return floats(blocks[0] if len(blocks) == 1 else np.concatenate([np.empty(0), *blocks]), self.name)

    def _factorize(self) -> tuple[Integers, list[Any]]:
        parts = [np.empty(0, np.intp)]
        values: list[Any] = []
        for chunk in _chunks(self.values):
            codes, first = scalar.factorize(chunk.dictionary_encode().indices.cast("int64").fill_null(-1).to_numpy())
            parts.append(codes + len(values))
            values += [chunk[row].as_py() for row in first.tolist()]
        return np.concatenate(parts), values


def _chunks(values: Any) -> list[Any]:
    return getattr(values, "chunks", [values])


def as_column(values: Any, name: str) -> Column:
    """Wrap a list, an (n,), (n, 1) or (1, n) array, a series or a one-column frame."""
    if type(values) is not np.ndarray:
        if isinstance(values, Column):
            return values
        if is_a(values, "pandas", "DataFrame") and values.shape[1] == 1:
            values = values.iloc[:, 0]
        elif is_a(values, "polars", "DataFrame") and values.width == 1:
            values = values.to_series()
        if is_a(values, "pandas", "Series", "Index"):
            values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
        if is_a(values, "pandas.arrays", "ArrowExtensionArray") and hasattr(values.dtype, "pyarrow_dtype"):
            values = values.__arrow_array__()
        if is_a(values, "polars", "Series") and is_a(values.dtype, "polars", "Object"):
            values = values.to_numpy()
        if is_a(values, "pandas.api.extensions", "ExtensionArray"):
            return _PandasColumn(values, name)
        if is_a(values, "polars", "Series"):
            if values.dtype.is_nested():
                raise _nested(name, values.dtype)
            return _PolarsColumn(values, name)
        if is_a(values, "pyarrow", "Array", "ChunkedArray"):
            if values.type.num_fields:
                raise _nested(name, values.type)
            return _ArrowColumn(values, name)
    array = values if type(values) is np.ndarray else as_array(values, name)
    if array.ndim == 2 and 1 in array.shape:  # MATLAB's vectors have two axes
        array = array[:, 0] if array.shape[1] == 1 else array[0]
    if array.ndim != 1:
        got = f"shape {array.shape}" if array.ndim else repr(values)
        raise ValueError(f"{name} must have one value a row, with shape (n,) or (n, 1); got {got}")
    return Column(array, name)


def _nested(name: str, kind: Any) -> TypeError:
    return TypeError(f"{name} must have one value a row, got the nested type {kind}; give each part its own column")


def column_of_length(values: Any, name: str, n_rows: int, rows_of: str) -> Column:
    column = as_column(values, name)
    if len(column) != n_rows:
        raise ValueError(f"{name} has {len(column)} rows but {rows_of} has {n_rows}")
    return column
