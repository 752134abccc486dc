"""The rows of one call once they are checked, and a block of them."""

from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Array, floats
from .._inputs.columns import Column
from ..typing import Floats


class Source(NamedTuple):
    """Rows in memory, checked by the class scores that are to read them."""

    data: Any  # an array of scores, or a Table of predictors
    n_rows: int
    n_classes: int
    block_size: int
    path: tuple[int, ...] = ()  # (L,) if there are scores for each point of a regularisation path
    label_block_size: int | None = None  # if larger blocks will do where only the best classes are wanted
    labels: Column | None = None
    weights: Column | None = None

    @property
    def n_points(self) -> int:
        """The length of the path, or 1 without one."""
        return self.path[0] if self.path else 1


class Block(NamedTuple):
    """Some rows of a source, at one point of the path."""

    source: Source
    rows: slice
    point: int = 0

    @property
    def n_rows(self) -> int:
        return self.rows.stop - self.rows.start

    @property
    def labels(self) -> Column:
        assert self.source.labels is not None
        return self.source.labels

    def weights(self) -> Floats | None:
        column = self.source.weights
        return None if column is None else np.ascontiguousarray(column.numbers(self.rows), np.float64)

    def numbers(self, name: str) -> Array:
        """The block of an (n, m) or (L, n, m) array, as floats."""
        array = self.source.data
        return floats(array[self.rows] if array.ndim == 2 else array[self.point, self.rows], name)
