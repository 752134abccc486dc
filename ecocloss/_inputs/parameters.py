"""Small numeric arguments, such as a model's coefficients: checked, copied and made read-only."""

from typing import Any

import numpy as np

from ..typing import Floats
from .arrays import Array, floats, real_array

Shape = tuple[int, ...]


def parameter(value: Any, name: str, *, finite: bool = True) -> Floats:
    """A private, read-only, C-ordered float64 copy of a small argument."""
    array = np.array(floats(real_array(value, name), name), dtype=np.float64, order="C")
    if finite:
        require(np.isfinite(array), array, name, "finite")
    array.flags.writeable = False
    return array


def require(valid: Any, array: Array, name: str, expected: str) -> None:
    """Name the first entry of `array` that is not `valid`."""
    if not valid.all():
        index = np.unravel_index(np.argmin(valid), array.shape)
        place = f" at {name}[{', '.join(map(str, index))}]" if index else ""
        raise ValueError(f"{name} must be {expected}, got {array[index]}{place}")


def shaped(value: Any, name: str, *shapes: Shape) -> Floats:
    """A finite `parameter` that has one of the `shapes`."""
    array = parameter(value, name)
    if array.shape not in shapes:
        wanted = " or ".join(f"of shape {shape}" if shape else "one number" for shape in shapes)
        hint = "; its transpose would fit" if array.shape[::-1] in shapes else ""
        raise ValueError(f"{name} must be {wanted}, got shape {array.shape}{hint}")
    return array


def positive(value: Any, name: str, *shapes: Shape) -> Floats:
    """A `parameter` whose entries are all above 0, and which has one of the `shapes` if any are given."""
    array = shaped(value, name, *shapes) if shapes else parameter(value, name)
    require(array > 0, array, name, "positive")
    return array


def divisors(value: Any, name: str, *shapes: Shape) -> Floats:
    """The scales of standardised columns. MATLAB's Sigma is 0 for a constant column, which is then only centred."""
    scale = shaped(value, name, *shapes)
    require(scale >= 0, scale, name, "non-negative")
    return parameter(np.where(scale == 0, 1, scale), name)


def indices(value: Any, name: str, count: int) -> Array:
    """A read-only list of places among `count` things, in the narrowest type that holds them."""
    array = np.asarray(value)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(f"{name} must be a list of whole numbers, got shape {array.shape} and dtype {array.dtype}")
    if not 0 <= count < 2**63 or (array.size and not 0 <= array.min() <= array.max() < count):
        raise ValueError(f"{name} must hold numbers from 0 to {count - 1}")
    return narrowed(array, count)


def narrowed(array: Array, count: int) -> Array:
    """A read-only copy of whole numbers below `count`, in the narrowest type that holds them."""
    narrow = array.astype(np.min_scalar_type(count) if count < 2**32 else np.intp)
    narrow.setflags(write=False)
    return narrow
