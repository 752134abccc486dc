"""Many sets of rows, end to end, so that one call of NumPy or of a compiled solver serves them all."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .. import _kernels
from .._inputs.arrays import Array
from .._running.blocks import check_interrupt
from ..typing import Floats, Integers


class RowSets:
    """Set j is ``rows[starts[j]:starts[j + 1]]``. An array with an entry for each of the N `rows` runs along them."""

    def __init__(self, starts: Integers, rows: Array) -> None:
        self.starts = starts
        self.rows = rows

    @staticmethod
    def of_sizes(sizes: Any, rows: Array) -> "RowSets":
        starts = np.zeros(len(sizes) + 1, np.intp)
        np.cumsum(sizes, out=starts[1:])
        return RowSets(starts, rows)

    @staticmethod
    def repeated(rows: Integers, count: int = 1) -> "RowSets":
        return RowSets(np.arange(count + 1) * len(rows), rows if count == 1 else np.tile(rows, count))

    @staticmethod
    def joined(parts: Sequence["RowSets"]) -> "RowSets":
        sizes = np.concatenate([part.sizes for part in parts])
        return RowSets.of_sizes(sizes, np.concatenate([part.rows for part in parts]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> Integers:
        return self.starts[1:] - self.starts[:-1]

    def span(self, j: int) -> slice:
        return slice(self.starts[j], self.starts[j + 1])

    def spread(self, values: Array) -> Array:
        """(..., B) to (..., N): each set's value for each of its rows."""
        return values.repeat(self.sizes, axis=-1)

    def reduce(self, operation: np.ufunc, values: Array) -> Array:
        """(..., N) to (..., B), for sets that are not empty."""
        return operation.reduceat(values, self.starts[:-1], axis=-1)

    def sums(self, values: Array) -> Array:
        if self.sizes.all():
            return self.reduce(np.add, values)
        sums = np.zeros((*values.shape[:-1], len(self)), np.result_type(values, np.intp))
        if len(self.rows):
            sums[..., self.sizes > 0] = np.add.reduceat(values, self.starts[:-1][self.sizes > 0], axis=-1)
        return sums

    def shares(self, weights: Floats) -> Floats:
        """Weights, scaled to sum to 1 in each set."""
        return weights / self.spread(self.sums(weights))

    def where(self, kept: Array) -> "RowSets":
        """With only the rows of a mask."""
        places = np.flatnonzero(kept)
        return RowSets(places.searchsorted(self.starts), self.rows[places])

    def in_use(self, coef: Floats) -> tuple["RowSets", Floats]:
        """With only the rows whose (L, N) coefficients are not all 0, and those coefficients."""
        used = np.logical_or.reduce(coef != 0)
        return self.where(used), coef.compress(used, axis=1)

    def subset(self, sets: Integers) -> tuple["RowSets", Integers]:
        """Some of the sets, and the places that their rows had here."""
        sizes = self.sizes[sets]
        places = np.arange(sizes.sum()) + (self.starts[sets] + sizes - sizes.cumsum()).repeat(sizes)
        return RowSets.of_sizes(sizes, self.rows[places]), places


def points_of(matrix: Any) -> "_kernels.solvers.Points":
    """A dense or CSR matrix, as the compiled solvers read it."""
    if isinstance(matrix, np.ndarray):
        return _kernels.solvers.Points(np.require(matrix, np.float64, ["C", "A"]))
    if isinstance(matrix, _kernels.scalar.SparseRows):
        return _kernels.solvers.Points(matrix)
    cells = np.require(matrix.data, np.float64, ["C", "A"])
    arrays = matrix.indptr.astype(np.intp), matrix.indices.astype(np.int32), cells
    return _kernels.solvers.Points(_kernels.scalar.SparseRows(*arrays, matrix.shape[1]))


def workspace() -> "_kernels.solvers.Workspace":
    """For one call of a compiled solver, which then hears Ctrl-C on any thread."""
    check_interrupt()
    return _kernels.solvers.Workspace(check_interrupt)
