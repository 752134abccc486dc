"""Stored objects as JSON and plain arrays, and back.

JSON's own values stand for themselves, and its arrays for lists. Any other value is a JSON object with one key,
which names its type.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .._inputs.arrays import Array, floats, is_masked, is_missing, is_sparse
from .._inputs.checks import is_a, needing
from .._inputs.columns import as_column
from .._inputs.frames import column_names, is_frame
from .._inputs.tables import Table
from .._models.base import Model
from .._stored import FORMAT, KINDS, HoldsEstimators, restore

MAX_DEPTH = 32  # of values inside values; a cross-validation needs about 10
PLAIN_KINDS = "biufSU"  # of dtype: those that a .npy file holds without a pickle


def is_saveable(kind: type) -> bool:
    """Whether it is one of the package's classes, and can be built from plain data."""
    ours = KINDS.get(kind.__name__) is kind and "__init__" in vars(kind)
    return ours and not issubclass(kind, HoldsEstimators)


class Describer:
    """Describes one object, and gathers its `arrays` by the names that the description gives them."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}

    def describe(self, value: Any, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise ValueError(f"cannot save values that are nested over {MAX_DEPTH} deep; pickle the object instead")

        def each(values: Any) -> list[Any]:
            return [self.describe(item, depth + 1) for item in values]

        kind = type(value)  # exactly: a subclass, such as an Enum of integers, would not come back as itself
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind is list:
            return each(value)
        if kind is tuple and _are_like_vectors(value):  # an entry of the file takes far longer than a short array
            return {"vectors": {"joined": self._named(np.concatenate(value)), "lengths": list(map(len, value))}}
        if kind is tuple:
            return {"tuple": each(value)}
        if kind is dict:
            columns = [self._column(name, column, depth + 1) for name, column in value.items()]
            return {"dict": {"keys": each(value), "values": columns}}
        if isinstance(value, np.generic) and value.dtype.kind in PLAIN_KINDS:
            return {"scalar": self._named(np.asarray(value))}
        if kind is np.ndarray and value.dtype.kind in PLAIN_KINDS:
            return {"array": self._named(value)}
        if kind is np.ndarray and value.dtype.kind in "OT":
            return {"cells": {"shape": list(value.shape), "values": each(value.flat)}}
        if is_sparse(value):
            rows = value.tocsr()
            arrays = each([rows.data, rows.indices, rows.indptr])
            return {"sparse": {"shape": list(map(int, rows.shape)), "arrays": arrays}}
        if is_saveable(kind):
            _, (name, _, parameters), *state = value.__reduce__()
            with _checking_columns(value) if isinstance(value, Model) else nullcontext():
                described = dict(zip(parameters, each(parameters.values())))
            return {"object": {"class": name, "parameters": described, "state": each(state)}}
        return self.describe(_plain_data(value), depth)

    def _column(self, name: Any, values: Any, depth: int = 0) -> Any:
        try:
            return self.describe(values, depth)
        except TypeError as error:
            raise TypeError(f"column {name!r}: {error}, or make the column text before the fit") from None

    def _named(self, array: Array) -> str:
        name = f"{len(self.arrays)}.npy"
        self.arrays[name] = array
        return name


def _are_like_vectors(values: tuple[Any, ...]) -> bool:
    """Whether they are several arrays of one axis, and of one type of number."""
    if len(values) < 2 or not all(type(each) is np.ndarray and each.ndim == 1 for each in values):
        return False
    return len({each.dtype for each in values}) == 1 and values[0].dtype.kind in "iuf"


@contextmanager
def _checking_columns(model: Model) -> Iterator[None]:
    """Refuse a name that would not come back. If a level is then refused, say which column has it."""
    for name in model.predictors or ():
        if type(name) is not str and not _comes_back(name):
            raise TypeError(f"cannot save the name of column {name!r}; rename it before the fit, or pickle the object")
    try:
        yield
    except TypeError:
        _check_levels(model)
        raise


def _check_levels(model: Model) -> None:
    encoding = getattr(getattr(model, "bank", None), "encoding", None)
    densities = getattr(model, "densities", ())
    by_column = encoding.levels if encoding else [getattr(density, "levels", None) for density in densities]
    for name, levels in zip(model.predictors or range(len(by_column)), by_column):
        if levels is not None:
            Describer()._column(name, levels)


def _comes_back(name: Any) -> bool:
    """Whether a table's column would be found by the loaded name. That fails for pandas' NA, which becomes None."""
    describer = Describer()
    try:
        node = describer.describe(name)
    except TypeError:
        return False
    return Builder(describer.arrays.__getitem__, FORMAT).build(node) in {name}


def _plain_data(value: Any) -> Any:
    """The rows that a cross-validation keeps, without the library that held them. Anything else is refused."""
    if is_missing(value):
        return None
    if is_frame(value):
        table = Table(value)
        return {name: _plain_column(table.column(j)) for j, name in enumerate(column_names(value) or ())}
    if is_masked(value):
        if value.dtype.kind == "f":
            return floats(value, "X")
        return np.where(np.ma.getmaskarray(value), None, value.data.astype(object))
    columns = [("pandas", "Series"), ("polars", "Series"), ("pyarrow", "Array", "ChunkedArray")]
    if any(is_a(value, *names) for names in columns) or is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return _plain_column(value)

    kind = type(value)
    if KINDS.get(kind.__name__) is kind:
        what = "another library's estimator"
    else:
        what = f"{'a callable' if callable(value) else 'a value'} of the type {kind.__qualname__}"
    advice = "save its model_, or pickle it" if hasattr(value, "model_") else "pickle the object instead"
    raise TypeError(f"cannot save {what}: a saved file holds only numbers, text and ecocloss's own objects; {advice}")


def _plain_column(values: Any) -> Array:
    column = as_column(values, "a column of X")
    if type(column.values) is np.ndarray and column.values.dtype.kind in PLAIN_KINDS:
        return column.values
    with suppress(TypeError):  # levels, such as tuples, that only the fit's `categorical` marked as levels
        if not column.categorical:
            numbers = column.numbers()
            if not (np.abs(numbers) >= 2**53).any():  # larger integers could be levels that float64 cannot tell apart
                return numbers
    codes, distinct = column.factorize()
    return np.fromiter(distinct, object)[codes]


class Builder:
    """Builds the object of a description. It trusts nothing: the classes check their own arguments."""

    def __init__(self, read_array: Callable[[str], Array], version: int) -> None:
        self.read_array = read_array
        self.version = version

    def build(self, node: Any, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise ValueError(f"its values are nested over {MAX_DEPTH} deep")

        def each(nodes: list[Any]) -> list[Any]:
            return [self.build(item, depth + 1) for item in nodes]

        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return each(node)
            case {"float": "nan"}:
                return np.nan  # a column of that name is found only by identity, and this is the NaN that pandas uses
            case {"float": "inf" | "-inf" as text}:
                return float(text)
            case {"bytes": str(digits)}:
                return bytes.fromhex(digits)
            case {"tuple": list(items)}:
                return tuple(each(items))
            case {"dict": {"keys": list(keys), "values": list(values)}}:
                return dict(zip(each(keys), each(values), strict=True))
            case {"scalar": str(name)}:
                return self.read_array(name).reshape(())[()]
            case {"array": str(name)}:
                return self.read_array(name)
            case {"vectors": {"joined": str(name), "lengths": list(lengths)}}:
                return _split(self.read_array(name), lengths)
            case {"cells": {"shape": list(shape), "values": list(values)}}:
                check_shape(shape)
                return np.fromiter(each(values), object).reshape(shape)
            case {"sparse": {"shape": [int(n), int(p)], "arrays": list(arrays)}}:
                return _sparse_rows(each(arrays), (n, p))
            case {"object": {"class": str(name), "parameters": dict(parameters), "state": list(state)}}:
                return self._object(name, dict(zip(parameters, each(list(parameters.values())))), each(state))
        raise ValueError(f"its description holds {node!r:.80}, which is no known kind of value")

    def _object(self, name: str, parameters: dict[str, Any], state: list[Any]) -> Any:
        if not (name in KINDS and is_saveable(KINDS[name])):
            raise ValueError(f"it names the class {name!r:.80}, which is not one that ecocloss saves")
        try:
            built = restore(name, self.version, parameters)
            if state:
                built.__setstate__(*state)
        except Exception as error:
            raise ValueError(f"the parameters of its {name} are wrong: {error}") from error
        return built


def check_shape(shape: Any) -> None:
    """An empty array takes no room in a file, but a loop over a long axis of it would take time."""
    valid = all(type(length) is int and length >= 0 for length in shape)
    if not valid or (0 in shape and math.prod(filter(None, shape)) > 1 << 20):
        raise ValueError(f"an array has the shape {shape!r:.80}")


def _split(joined: Array, lengths: list[Any]) -> tuple[Array, ...]:
    if not all(type(length) is int and length >= 0 for length in lengths) or joined.shape != (sum(lengths),):
        raise ValueError(f"an array of shape {joined.shape} cannot be split into the lengths {lengths!r:.80}")
    return tuple(joined[start:end] for start, end in pairwise(accumulate(lengths, initial=0)))


def _sparse_rows(arrays: list[Array], shape: tuple[int, int]) -> Any:
    with needing("scipy", "sklearn", "loading a cross-validation of sparse data"):
        from scipy.sparse import csr_array
    rows = csr_array(tuple(arrays), shape=shape)
    rows.check_format(full_check=True)  # SciPy's loops trust the indices
    return rows
