"""Tables of weights, of which the cells of sparse or categorical predictors pick the rows to add up."""

from typing import Any

import numpy as np

from .. import _kernels
from .._inputs.arrays import Array
from .._inputs.levels import LevelCodes
from ..typing import Floats


def sparse_product(X: Any, weights: Floats, start: Floats, places: Array | None = None) -> tuple[Floats, bool]:
    """``X @ weights + start`` for CSR rows, and whether it is finite, which a missing or infinite cell prevents.

    With `places`, column j has row ``places[j]`` of the weights, or the last if there is no such.
    """
    columns = np.ascontiguousarray(X.indices, np.int32 if X.indices.itemsize <= 4 else np.int64)
    cells = np.ascontiguousarray(X.data, np.float64)
    starts = np.ascontiguousarray(X.indptr, np.intp)
    product = np.empty((len(starts) - 1, len(start)))
    return product, _kernels.vector.sparse_scores(starts, columns, cells, places, weights, start, product)


def level_table(weights: Floats) -> Floats:
    """The (m, K) weights of all the levels, as `add_levels` reads them. A missing or unseen level adds nothing."""
    m, K = weights.shape
    table = np.zeros((LevelCodes.FIRST + m, K + -K % 8))
    table[LevelCodes.FIRST :, :K] = weights
    return table


def boolean_table(table: Floats, codes: Array) -> Floats:
    """As `add_booleans` reads it, from a `level_table` and the (2, q) `codes` of False and of True."""
    padded = np.pad(codes, ((0, 0), (0, -codes.shape[1] % 4)), constant_values=LevelCodes.MISSING)
    sums = np.zeros((padded.shape[1] // 4, 16, table.shape[1]))
    for bit in range(4):
        sums += table[padded[np.arange(16) >> bit & 1, bit::4].T]
    return sums.reshape(-1, table.shape[1])
