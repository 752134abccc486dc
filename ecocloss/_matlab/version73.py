"""MAT-files of version 7.3, which are HDF5 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import h5py  # type: ignore[import-untyped]
import numpy as np
from matio.v7.matreader7 import MatRead7

from .objects import MAX_UNSTORED, ObjectIndex, check_unstored, decoding

_UTF16 = 2  # a value of the attribute MATLAB_int_decode
_OPAQUE = 3  # a value of the attribute MATLAB_object_decode
_MAX_COMPRESSION = 10_000  # deflate reaches about 1,000


@contextmanager
def open_variables(file: BinaryIO, order: str) -> Iterator[dict[str, Any]]:
    with decoding():
        reader = Reader(file)
    with reader.root as root:
        with decoding():
            variables = {name: reader.read_h5_data(root[name]) for name in root if not name.startswith("#")}
            if "#subsystem#/MCOS" in root:
                cells = root["#subsystem#/MCOS"][()].ravel()
                objects = ObjectIndex(lambda i: reader.read_h5_data(root[cells[i]]), len(cells), order)
                variables = {name: objects.linked(raw) for name, raw in variables.items()}
        yield variables


class _References:
    """Stands in for mat-io's converter of objects."""

    def load_opaque_object(self, reference: Any, *description: Any) -> Any:
        return reference


class Reader(MatRead7):
    """mat-io's reader, made to leave objects as references, and neither to warn nor to hang."""

    def __init__(self, file: BinaryIO) -> None:
        self.root = h5py.File(file, "r")
        self.max_cells = MAX_UNSTORED + _MAX_COMPRESSION * self.root.id.get_filesize()
        super().__init__(self.root, _References())

    def read_h5_data(self, node: Any) -> Any:
        """Refuse a shape that the file is too small to fill, before memory is taken for it."""
        if getattr(node, "size", 0) > self.max_cells:
            raise ValueError(f"an array has the shape {node.shape}")
        if node.attrs.get("MATLAB_empty") and hasattr(node, "shape"):  # it holds its shape in place of contents
            check_unstored(node[()].ravel().tolist())
        return super().read_h5_data(node)

    def read_char(self, node: Any, is_empty: int = 0) -> Any:
        if not is_empty and node.attrs.get("MATLAB_int_decode") != _UTF16:
            raise ValueError("some text has an unknown encoding")
        return super().read_char(node, is_empty)

    def read_struct(self, node: Any, is_empty: int = 0) -> Any:
        """With the fields in the order of their names.

        Their true order is in an attribute of variable length. If that is damaged, HDF5 can loop for ever.
        """
        if is_empty or not len(node):
            return np.empty((0, 0), object)
        dtype = [(name, object) for name in node]
        if not self.is_struct_matrix(node):
            return np.array([[tuple(map(self.read_h5_data, node.values()))]], dtype)
        fields = {name: self.read_cell(references) for name, references in node.items()}
        structs = np.empty(next(iter(fields.values())).shape, dtype)
        for name, cells in fields.items():
            structs[name] = cells
        return structs

    def read_opaque(self, node: Any, form: int) -> Any:
        if form == _OPAQUE and isinstance(node, h5py.Group):  # an enumeration
            return self.read_struct(node)
        return super().read_opaque(node, form)
