"""Each column's weighted mean and deviation, and standardising by them as MATLAB's ``Standardize`` does."""

from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._inputs.arrays import Array
from .._inputs.tables import Table
from .._inputs.weights import shares
from ..typing import Floats
from .row_sets import RowSets, points_of, workspace


class Moments(NamedTuple):
    """Of the cells that are not missing. With v their weights' shares, a variance is
    ``sum(v (x - mean)^2) / (1 - sum(v^2 / counts))``, where a row stands for `counts` rows."""

    mean: Floats  # NaN without cells, like the next two
    deviation: Floats  # exactly 0 for a constant
    range: Floats
    size: Floats  # the rows that the cells stand for


def moments_of_sets(X: "_kernels.solvers.Points", sets: RowSets, v: Floats, counts: Floats) -> Moments:
    """Each (B, p), for weights that sum to 1 in each set."""
    return Moments(*_kernels.solvers.column_moments(X, sets.starts, sets.rows, v, counts, True, workspace()))


@np.errstate(under="ignore")
def moments_of(matrix: Any, weights: Floats, counts: Floats | None = None, *, deviations: bool = True) -> Moments:
    """Each (p,), for all the rows of a dense or CSR matrix."""
    n, p = matrix.shape
    if not p:
        return Moments(*np.empty((4, 0)))
    every = RowSets.repeated(np.arange(n))
    counts = np.ones(n) if counts is None else counts
    arguments = points_of(matrix), every.starts, every.rows, shares(weights), counts, deviations, workspace()
    return Moments(*_kernels.solvers.column_moments(*arguments)[:, 0])


def check_ranges(ranges: Floats, limit: float, table: Table, columns: Array) -> None:
    """`ranges` are those of some `columns` of the table."""
    too_wide = ranges > limit
    if too_wide.any():
        name = table.name(int(columns[too_wide.argmax()]))
        raise ValueError(f"{name} of X spans more than {limit:g}, which is too much to fit; rescale it")


class Standardisation(NamedTuple):
    """What makes ``(x - mean) / scale`` of each column."""

    mean: Floats
    scale: Floats

    @classmethod
    def identity(cls, n_columns: int) -> "Standardisation":
        return cls(np.zeros(n_columns), np.ones(n_columns))

    @classmethod
    def of(cls, moments: Moments, indicators: Array) -> "Standardisation":
        """A constant column is only centred. The `indicators`, a mask of the 0/1 columns of categories, are left as
        they are: scaling would make a rare level outweigh everything else."""
        scale = np.where(indicators | (moments.deviation == 0), 1, moments.deviation)
        return cls(np.where(indicators, 0, moments.mean), scale)

    def applied_to(self, X: Floats) -> Floats:
        """Dense rows, standardised. They are X itself if that changes nothing."""
        if not self.mean.any() and (self.scale == 1).all():
            return X
        centred = X - self.mean
        centred /= self.scale
        return centred
