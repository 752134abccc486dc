"""A file's objects, each decoded only when its properties are asked for.

MATLAB keeps them all in one cell array: an index, an unused cell, the properties' values, and last each class's
defaults. Everywhere else an object is only a reference to the index. mat-io would follow every reference at once,
and gives up on a whole variable at the first enumeration without values, which each of the app's sessions has.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Array

_REFERENCE = 0xDD000000  # the first number of a reference
_FIXED_WORDS = 4  # of a reference at the least, besides its class: that mark, the number of axes, and two lengths
_VERSIONS = (2, 3, 4)  # of the index
_FIRST_VALUE = 2  # among the cells
_INDEX_HEADER = 10  # words: the version, the number of names, and where eight parts start
MAX_AXES = 64  # as in NumPy; it bounds the product of a damaged shape
MAX_UNSTORED = 1 << 24  # cells that an array may claim while storing nothing; as doubles, 128 MB

# How the index gives a property: as one of its names, as the number of a cell, or else as a small integer.
_AS_NAME = 0
_AS_CELL = 1


class DamagedFile(Exception):
    """No ValueError, so that it is never taken for a complaint about one model."""


@contextmanager
def decoding() -> Iterator[None]:
    """Around the reading of a file's bytes, where damage surfaces as whatever the reader trips on."""
    try:
        with np.errstate(all="ignore"):
            yield
    except DamagedFile:
        raise
    except Exception as error:
        raise DamagedFile(f"{type(error).__name__}: {error}") from error


def check_unstored(shape: Sequence[int]) -> None:
    """Refuse the shape of an array without contents, if looping over it or filling it would take too long."""
    if math.prod(filter(None, shape)) > MAX_UNSTORED:
        raise ValueError(f"an array without contents has the shape {shape}")


class EnumMember(NamedTuple):
    """A member of an enumeration."""

    name: str


class Object:
    """An instance of a MATLAB class."""

    def __init__(self, classname: str, read_properties: Callable[[], dict[str, Any]]) -> None:
        self.classname = classname
        self._read_properties = read_properties

    @cached_property
    def properties(self) -> dict[str, Any]:
        with decoding():
            return self._read_properties()


class ObjectIndex:
    """All the objects of a file. `read_cell` gives one of the `n_cells` cells that hold them."""

    def __init__(self, read_cell: Callable[[int], Any], n_cells: int, order: str) -> None:
        self._read_cell = read_cell
        self._n_cells = n_cells
        self._made: dict[int, Object] = {}

        index = read_cell(0).tobytes()
        version, _, *starts = np.frombuffer(index, f"{order}u4", _INDEX_HEADER).tolist()
        if version not in _VERSIONS:
            raise ValueError(f"its objects have the unknown format {version}")
        classes, custom, instances, plain = (
            np.frombuffer(index[starts[i] : starts[i + 1]], f"{order}u4") for i in range(4)
        )
        # Names, classes and instances count from 1.
        self._names = ["", *(name.decode() for name in index[4 * _INDEX_HEADER : starts[0]].split(b"\0") if name)]
        self._classes = classes.reshape(-1, 4).tolist()
        self._instances = instances.reshape(-1, 6)
        self._custom_records = _records(custom)  # of classes that choose how they are saved
        self._plain_records = _records(plain)

    def linked(self, raw: Any) -> Any:
        """An array from the file, with each reference in it replaced by its object. It is changed in place."""
        if not isinstance(raw, np.ndarray):
            return raw
        if raw.dtype.names and "EnumerationInstanceTag" in raw.dtype.names and raw.size == 1:
            return self._members(raw.flat[0])
        if raw.dtype.hasobject:
            for cells in [raw[field] for field in raw.dtype.names] if raw.dtype.names else [raw]:
                for place, cell in np.ndenumerate(cells):
                    cells[place] = self.linked(cell)
        elif raw.dtype.kind == "u" and raw.shape[1:] == (1,) and len(raw) > _FIXED_WORDS and raw.item(0) == _REFERENCE:
            return self._referred_to(raw.ravel().tolist())
        return raw

    def _members(self, enumeration: Any) -> Any:
        names = enumeration["ValueNames"].ravel()
        return _one_or_cells([EnumMember(self._names[names[i]]) for i in enumeration["ValueIndices"].ravel("F")])

    def _referred_to(self, reference: list[int]) -> Any:
        """A reference holds its mark, the number of axes, the shape, the instances' numbers and their class."""
        _, n_axes, *rest, _ = reference
        numbers = rest[n_axes:]
        if len(numbers) != math.prod(rest[:n_axes][:MAX_AXES]):  # plain data that happens to start with the mark
            return np.array(reference, np.uint32)[:, None]
        return _one_or_cells([self._instance(number) for number in numbers])

    def _instance(self, number: int) -> Object | None:
        if not number:  # a handle to something that was deleted
            return None
        if number not in self._made:
            class_number, _, _, custom, plain, _ = self._instances[number].tolist()
            package, name, _, _ = self._classes[class_number]
            record = self._custom_records[custom] if custom else self._plain_records[plain]
            classname = f"{self._names[package]}.{self._names[name]}".removeprefix(".")
            self._made[number] = Object(classname, lambda: self._properties(class_number, record))
        return self._made[number]

    def _properties(self, class_number: int, record: Array) -> dict[str, Any]:
        defaults = self._defaults[class_number]
        properties = {}
        if isinstance(defaults, np.ndarray) and defaults.dtype.names and defaults.size:
            properties = {name: defaults.flat[0][name] for name in defaults.dtype.names}
        for name, form, value in record.reshape(-1, 3).tolist():
            properties[self._names[name]] = self._property(form, value)
        return properties

    def _property(self, form: int, value: int) -> Any:
        if form == _AS_NAME:
            return EnumMember(self._names[value])
        if form == _AS_CELL:
            return self.linked(self._read_cell(_FIRST_VALUE + value))
        return np.array([[value]])

    @cached_property
    def _defaults(self) -> Array:
        defaults: Array = self.linked(self._read_cell(self._n_cells - 1))
        return defaults.ravel()


def _records(words: Array) -> list[Array]:
    """Each is a count, then that many triples of name, form and value, then padding to an even length."""
    records = []
    start = 0
    while start < len(words):
        end = start + 1 + 3 * int(words[start])
        if end > len(words):
            raise ValueError("an object's properties run past the end of the index")
        records.append(words[start + 1 : end])
        start = end + end % 2
    return records or [words]


def _one_or_cells(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else np.fromiter(items, object, len(items))[:, None]
