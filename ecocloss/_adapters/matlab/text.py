"""mat-io's reader of arrays before version 7.3, made to read all text that is not ASCII."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
from matio.utils.matutils import decode_char_arrays
from matio.v5._mio5_utils import VarReader5


class ArrayReader(VarReader5):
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
