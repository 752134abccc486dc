"""MAT-files of versions 5 to 7, which are a run of tagged elements.

mat-io's compiled reader trusts the types and sizes that it meets, and a wrong one can crash the process. So each
array's outline is checked here first, in the order in which that reader will go through it.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from matio.utils.matutils import decode_char_arrays
from matio.v5._mio5_utils import VarReader5
from matio.v5.matreader5 import MatFile5Reader

from .objects import ObjectIndex, check_unstored

# The types of element, and the classes of array, as the format numbers them.
_MATRIX = 14
_COMPRESSED = 15
_DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL = 1
_STRUCT = 2
_OBJECT = 3
_CHAR = 4
_SPARSE = 5
_NUMERIC = range(6, 16)
_FUNCTION = 16
_OPAQUE = 17

_TAG = 8  # bytes: a type and a size
_COMPLEX = 1 << 11  # among an array's flags


def read_variables(header: bytes, body: bytes, order: str) -> dict[str, Any]:
    """Each is an array. One more, without a name, holds the objects."""
    variables = dict(_decoded(array, order) for array in Elements(body, order).arrays())
    holder = variables.pop("", None)
    if holder is None:
        if header[116:124].strip(b"\0 "):  # where that array should start
            raise ValueError("it ends before its objects")
        return variables
    systems = Elements(holder.tobytes()[8:], order).fields()  # after a short header of its own
    if "MCOS" not in systems:  # the others are Java's and COM's
        return variables
    cells = Elements(systems["MCOS"], order).wrapped_cells()
    objects = ObjectIndex(lambda i: _decoded(cells[i], order)[1], len(cells), order)
    return {name: objects.linked(raw) for name, raw in variables.items()}


def _decoded(array: memoryview, order: str) -> tuple[str, Any]:
    """An array's name and value. An object comes as its reference."""
    outline = Elements(array, order)
    outline.check_array()
    if outline.position == _TAG:  # only a tag, as for a cell that was never set
        return "", None
    reader = MatFile5Reader(io.BytesIO(array), order)
    reader.initialize_read()
    header, _ = reader.read_var_header()
    return header.name.decode(), ArrayReader(reader).array_from_header(header)


class Header(NamedTuple):
    """What an array says of itself before its contents."""

    kind: int
    is_complex: bool
    shape: tuple[int, ...]


class Elements:
    """A cursor over a run of elements. `order` is ``"<"`` or ``">"``."""

    def __init__(self, data: bytes | memoryview, order: str) -> None:
        self.data = memoryview(data)
        self.order = order
        self.position = 0
        self._pair = struct.Struct(f"{order}II")

    def take(self, size: int) -> memoryview:
        start = self.position
        self.position += size
        if self.position > len(self.data):
            raise ValueError("an element runs past the end of its data")
        return self.data[start : self.position]

    def array(self) -> memoryview:
        """The next array with its tag, unchecked."""
        start = self.position
        kind, size = self._array_tag(_MATRIX, _COMPRESSED)
        body = self.take(size)
        return self._inflated(body) if kind == _COMPRESSED else self.data[start : self.position]

    def check_array(self) -> None:
        """Go through the next array and all that is in it."""
        start = self.position
        _, size = self._array_tag(_MATRIX)
        if not size:
            return
        header = self._header()
        n_cells = math.prod(header.shape)
        if header.kind in _NUMERIC or header.kind == _SPARSE:
            n_index_parts = 2 if header.kind == _SPARSE else 0
            for _ in range(n_index_parts + 1 + header.is_complex):
                self._data()
        elif header.kind == _CHAR:
            if not self._data():
                check_unstored(header.shape)
        elif header.kind == _CELL:
            for _ in range(n_cells):
                self.check_array()
        elif header.kind in (_STRUCT, _OBJECT):
            n_fields = len(self._field_names())
            if not n_fields:
                check_unstored(header.shape)
            for _ in range(n_cells * n_fields):
                self.check_array()
        elif header.kind == _FUNCTION and self.position == start + _TAG + size:  # an empty array of handles
            check_unstored(header.shape)
        elif header.kind in (_FUNCTION, _OPAQUE):
            self.check_array()
        else:
            raise ValueError(f"an array has the unknown class {header.kind}")

    def fields(self) -> dict[str, memoryview]:
        """The unchecked arrays in the next one, which is a single struct."""
        self._enter(_STRUCT)
        return {name: self.array() for name in self._field_names()}

    def wrapped_cells(self) -> list[memoryview]:
        """The unchecked arrays in the next one, which is an opaque object around a cell array."""
        self._enter(_OPAQUE)
        return [self.array() for _ in range(math.prod(self._enter(_CELL).shape))]

    def arrays(self) -> Iterator[memoryview]:
        while self.position < len(self.data):
            yield self.array()

    def _inflated(self, body: memoryview) -> memoryview:
        """A stream's end holds a checksum, which zlib tests. Some writers only flush it, and then its size must do."""
        stream = zlib.decompressobj()
        array = memoryview(stream.decompress(body))
        _, size = Elements(array, self.order)._array_tag(_MATRIX)
        if not stream.eof and len(array) != _TAG + size:
            raise ValueError("a compressed array does not have the size that it declares")
        return array

    def _array_tag(self, *kinds: int) -> tuple[int, int]:
        """Pass a tag of one of these types. Give its type, and the array's size in bytes."""
        kind, size = self._pair.unpack(self.take(_TAG))
        if kind not in kinds:
            raise ValueError(f"an element of type {kind} stands in place of an array")
        return kind, size

    def _enter(self, kind: int) -> Header:
        self._array_tag(_MATRIX)
        header = self._header()
        if header.kind != kind:
            raise ValueError(f"an array of class {header.kind} stands in place of one of class {kind}")
        return header

    def _header(self) -> Header:
        self.take(_TAG)
        flags, _ = self._pair.unpack(self.take(8))
        kind = flags & 0xFF
        shape = () if kind == _OPAQUE else self._sizes()
        # The variable's name; then an object's type system, if it is opaque, and its class.
        for _ in range({_OPAQUE: 3, _OBJECT: 2}.get(kind, 1)):
            self._data()
        return Header(kind, bool(flags & _COMPLEX), shape)

    def _field_names(self) -> list[str]:
        (width,) = self._sizes()
        names = bytes(self._data())
        if not width:
            raise ValueError("a struct's field names have no length")
        starts = range(0, len(names) - width + 1, width)
        return [names[start : start + width].partition(b"\0")[0].decode() for start in starts]

    def _sizes(self) -> tuple[int, ...]:
        data = self._data()
        sizes = struct.unpack(f"{self.order}{len(data) // 4}i", data)
        if min(sizes, default=-1) < 0:
            raise ValueError("an array has a negative size, or none")
        return sizes

    def _data(self) -> memoryview:
        """The bytes of the next element, which holds numbers or text."""
        tag = self.take(_TAG)
        kind, size = self._pair.unpack(tag)
        if kind >> 16:  # up to four bytes fit in the tag itself
            data = tag[4 : 4 + (kind >> 16)]
            kind &= 0xFFFF
        else:
            data = self.take(size)
            self.position += -size % 8
        if kind not in _DATA_TYPES:
            raise ValueError(f"an element has the unknown type {kind}")
        return data


class ArrayReader(VarReader5):
    """mat-io's reader of one array, made to read all text that is not ASCII."""

    def __init__(self, file_reader: Any) -> None:
        self.stream = file_reader.mat_stream

    def read_char(self, header: Any) -> Any:
        """mat-io takes every unit for UTF-8, and the shape for a count of units."""
        start = self.stream.tell()
        units = self.read_numeric()
        if units.itemsize == 1 and units.size > math.prod(header.dims):  # SciPy's shape counts characters
            units = np.frombuffer(units.tobytes().decode().encode("utf-32-le"), "<u4")
        else:
            self.stream.seek(start)
            with suppress(UnicodeDecodeError):  # then each unit is a character's own number
                return super().read_char(header)
        return decode_char_arrays(units.astype("<u4").reshape(header.dims, order="F"), "utf-32-le")
