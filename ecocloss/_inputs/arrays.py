"""The dtype policy: what counts as real numbers, what counts as missing, and what the kernels can read."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .checks import is_a
from .spelling import worst_cell

Array = NDArray[Any]

NUMBER_TYPES = (Real, Decimal, np.bool_)
_KERNEL_TYPES = (np.dtype(np.float64), np.dtype(np.float32))


def is_missing(value: Any) -> bool:
    """None, NaN, NaT, pandas' NA, a masked cell, or empty text."""
    if type(value) is int:  # the commonest label, for which the test of `Real` is slow
        return False
    if isinstance(value, str | bytes):
        return not value
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return isinstance(value, NUMBER_TYPES) and bool(value != value)


def is_masked(array: Any) -> bool:
    return is_a(array, "numpy.ma", "MaskedArray")


def is_sparse(value: object) -> bool:
    return type(value) is not np.ndarray and is_a(value, "scipy.sparse", "sparray", "spmatrix")


def as_array(value: Any, name: str) -> Array:
    """A plain or masked array, without a copy where the value allows it."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, (list, tuple)):
        return _of_list(value, name)
    if is_a(value, "torch", "Tensor"):
        value = value.detach()
        lacks_a_dtype = value.element_size() < 4 and value.is_floating_point()  # NumPy has no bfloat16
        return (value.float() if lacks_a_dtype else value).numpy()
    if is_a(value, "pandas", "DataFrame"):
        return value.to_numpy()  # the same array, without the ten times as long that NumPy takes to ask for it
    if is_masked(value):
        return np.ma.MaskedArray(np.asarray(value.data), value.mask)
    if is_sparse(value):
        raise TypeError(f"{name} must be dense, got a sparse matrix; pass {name}.toarray()")
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return _rectangular(value, name)


def _of_list(cells: list[Any] | tuple[Any, ...], name: str) -> Array:
    kinds = set(map(type, cells))
    if kinds == {float}:
        return np.array(cells)
    if any(kind.__name__.startswith("Masked") for kind in kinds):
        return np.array([cell.tolist() if is_masked(cell) else cell for cell in cells], dtype=object)
    array = _rectangular(cells, name)
    return np.array(cells, dtype=object) if _may_have_changed(array) else array


def _rectangular(value: Any, name: str) -> Array:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array: {error}") from None


def _may_have_changed(array: Array) -> bool:
    """From a list, NumPy spells the numbers and NaN among text as text, and rounds integers beside floats or 2^63."""
    if array.dtype == np.float64:
        return bool(((np.abs(array) >= 2.0**53) & (np.abs(array) <= 2.0**64)).any())
    return array.dtype.kind in "US"


def real_array(value: Any, name: str) -> Array:
    """Like `as_array`, for numbers. The cells of an object array are checked later, by `floats`."""
    array = value if type(value) is np.ndarray else as_array(value, name)
    if array.dtype.kind not in "fiubO" and not np.can_cast(array.dtype, np.float64):
        kind = {"c": "complex numbers", "U": "text", "S": "text", "T": "text"}.get(array.dtype.kind, "values")
        hint = "; drop it, or make numbers of it, such as days from some date" if array.dtype.kind in "mM" else ""
        raise TypeError(f"{name} must hold real numbers, got {kind} of dtype {array.dtype}{hint}")
    return array


def is_kernel_ready(array: Array) -> bool:
    return type(array) is np.ndarray and array.dtype in _KERNEL_TYPES and array.flags.aligned


def floats(block: Array, name: str) -> Array:
    """The block itself if the kernels can read it, else a float64 copy with NaN for missing cells."""
    if is_kernel_ready(block):
        return block
    if is_masked(block):
        blank = None if block.dtype == object else np.nan
        return floats(np.where(np.ma.getmaskarray(block), blank, np.ma.getdata(block)), name)  # type: ignore[arg-type]
    if block.dtype == object and not all(issubclass(t, NUMBER_TYPES) for t in set(map(type, block.flat))):
        cells = [np.nan if is_missing(cell) else cell for cell in block.flat]
        if others := [cell for cell in cells if not isinstance(cell, NUMBER_TYPES)]:
            raise TypeError(f"{name} must hold real numbers, got {worst_cell(others)!r}")
        block = np.array(cells, dtype=object).reshape(block.shape)
    try:
        with np.errstate(all="ignore"):
            return block.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds an integer too large for float64") from None


def gaps(block: Any) -> Any:
    """1 where a dense or CSR block of numbers has NaN, in the same form."""
    if not is_sparse(block):
        return np.isnan(block)
    return type(block)((np.isnan(block.data).astype(np.float64), block.indices, block.indptr), block.shape)


def rows_with_gaps(block: Any) -> Array:
    return gaps(block) @ np.ones(block.shape[1], bool) > 0


def least(values: Array) -> Any:
    """Of a vector, or NaN if it holds one. On a short one, ``min`` takes several times as long."""
    return values[values.argmin()]


def first_cell(mask: Array) -> tuple[int, int]:
    """Row and column of the first true cell of a 2-D mask."""
    return divmod(int(mask.argmax()), mask.shape[1])
