"""Tables of weights, of which the cells of sparse or categorical predictors pick the rows to add up."""

from functools import cached_property
from typing import Any

import numpy as np

from .. import _kernels
from .._inputs.arrays import Array
from .._inputs.levels import LevelCodes
from .._inputs.tables import Table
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


class LevelWeights:
    """The (m, K) `weights` of all the levels that `codes` numbers. A missing or unseen level adds nothing."""

    def __init__(self, codes: LevelCodes, weights: Floats) -> None:
        m, K = weights.shape
        self.codes = codes
        self._by_code = np.zeros((LevelCodes.FIRST + m, K + -K % 8))  # as `add_levels` reads them
        self._by_code[LevelCodes.FIRST :, :K] = weights

    def add(self, table: Table, out: Floats) -> Array | None:
        """Add each row's weights to its row of `out`. Returns the cells' codes, if some are missing or unseen."""
        flags = self.codes.booleans(table)
        if flags is not None:
            _kernels.vector.add_booleans(flags.view(np.uint8), self._by_four_booleans, out)
            return None
        codes, all_known = self.codes.encode(table)
        _kernels.vector.add_levels(codes, self._by_code, out)
        return None if all_known else codes

    @cached_property
    @np.errstate(all="ignore")
    def _by_four_booleans(self) -> Floats:
        """The sixteen sums for each four predictors, as `add_booleans` reads them."""
        codes = self.codes.of_booleans
        padded = np.pad(codes, ((0, 0), (0, -codes.shape[1] % 4)), constant_values=LevelCodes.MISSING)
        width = self._by_code.shape[1]
        sums = np.zeros((padded.shape[1] // 4, 16, width))
        for bit in range(4):
            sums += self._by_code[padded[np.arange(16) >> bit & 1, bit::4].T]
        return sums.reshape(-1, width)
