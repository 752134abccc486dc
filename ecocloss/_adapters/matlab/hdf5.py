"""mat-io's reader of version 7.3, made to leave objects as references and never to warn. It needs the extra."""

import math
from typing import Any, BinaryIO

import h5py  # type: ignore[import-untyped]
from matio.v7.matreader7 import MatRead7

from .elements import MAX_HOLLOW

_UTF16 = 2  # a value of the attribute MATLAB_int_decode
_MAX_COMPRESSION = 10_000  # deflate reaches about 1,000


class _References:
    """Stands in for mat-io's converter of objects."""

    def load_opaque_object(self, reference: Any, *description: Any) -> Any:
        return reference


class Reader(MatRead7):
    def __init__(self, file: BinaryIO) -> None:
        self.root = h5py.File(file, "r")
        self.max_cells = MAX_HOLLOW + _MAX_COMPRESSION * self.root.id.get_filesize()
        super().__init__(self.root, _References())

    def read_h5_data(self, node: Any) -> Any:
        """Refuse a shape that the file is too small to fill, before memory is taken for it."""
        if getattr(node, "size", 0) > self.max_cells:
            raise ValueError(f"an array has the shape {node.shape}")
        if node.attrs.get("MATLAB_empty") and hasattr(node, "shape"):  # it holds its shape in place of contents
            shape = node[()].ravel().tolist()
            if math.prod(filter(None, shape)) > MAX_HOLLOW:
                raise ValueError(f"an array without contents has the shape {shape}")
        return super().read_h5_data(node)

    def read_char(self, node: Any, is_empty: int = 0) -> Any:
        if not is_empty and node.attrs.get("MATLAB_int_decode") != _UTF16:
            raise ValueError("some text has an unknown encoding")
        return super().read_char(node, is_empty)
