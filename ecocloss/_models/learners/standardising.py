"""Centring and scaling the coded columns, as MATLAB's ``Standardize`` does."""

from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import Array
from ..._kernels.scalar import SparseRows
from ...typing import Floats, Integers
from ..moments import unbiasing, weighted_moments


class Standardisation(NamedTuple):
    """What makes ``(x - mean) / scale`` of each column."""

    mean: Floats
    scale: Floats

    @classmethod
    def identity(cls, n_columns: int) -> "Standardisation":
        return cls(np.zeros(n_columns), np.ones(n_columns))

    def applied_to(self, X: Floats) -> Floats:
        """Dense rows, standardised. They are X itself if that changes nothing."""
        if not self.mean.any() and (self.scale == 1).all():
            return X
        centred = X - self.mean
        centred /= self.scale
        return centred


@np.errstate(all="ignore")
def standardisation(
    X: Floats | SparseRows, v: Floats, counts: Floats | None, indicators: Array | np.bool_
) -> Standardisation:
    """For rows whose weights `v` sum to 1, and which stand for `counts` rows each.

    A constant column is only centred. The `indicators`, a mask of the 0/1 columns of categories, are left as they
    are: scaling would make a rare level outweigh everything else.
    """
    mean, scale = _of_dense(X, v, counts) if isinstance(X, np.ndarray) else _of_sparse(X, v, counts)
    return Standardisation(np.where(indicators, 0, mean), np.where(indicators, 1, scale))


@np.errstate(all="ignore")
def spread(X: Floats, v: Floats, counts: Floats | None) -> float:
    """The root of the summed variances of the columns."""
    unit = power_of_two_above(np.ptp(X, axis=0).max())
    return float(np.sqrt(weighted_moments((X / unit).T, v, counts).variance.sum()) * unit)


def power_of_two_above(size: Any) -> Any:
    """A unit in which no square overflows or vanishes, and dividing by which is exact."""
    return np.ldexp(1.0, np.frexp(size)[1])


def column_peaks(X: SparseRows) -> Floats:
    """The largest magnitude in each column."""
    peak = np.zeros(X.shape[1])
    np.maximum.at(peak, X.indices, np.abs(X.data))
    return peak


def dense_columns(X: SparseRows, columns: Integers) -> Floats:
    place = np.full(X.shape[1], -1)
    place[columns] = np.arange(len(columns))
    wanted = place[X.indices] >= 0
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    dense = np.zeros((X.shape[0], len(columns)))
    dense[rows[wanted], place[X.indices[wanted]]] = X.data[wanted]
    return dense


def _of_dense(X: Floats, v: Floats, counts: Floats | None) -> Standardisation:
    unit = power_of_two_above(np.ptp(X, axis=0))
    mean, variance, constant = weighted_moments((X / unit).T, v, counts)
    return Standardisation(mean * unit, np.where(constant, 1, np.sqrt(variance) * unit))


def _of_sparse(X: SparseRows, v: Floats, counts: Floats | None) -> Standardisation:
    p = X.shape[1]
    peak = column_peaks(X)
    unit = power_of_two_above(peak)
    cells = X.data / unit[X.indices]
    weights = np.repeat(v, np.diff(X.indptr))
    mean = np.bincount(X.indices, weights * cells, p).astype(np.float64)
    weight_of_zeros = np.maximum(1 - np.bincount(X.indices, weights, p), 0)
    squares = np.bincount(X.indices, weights * (cells - mean[X.indices]) ** 2, p) + weight_of_zeros * mean**2
    scale = np.where(peak > 0, np.sqrt(squares / unbiasing(v, counts)) * unit, 1)
    mean *= unit

    # A column with a cell in most rows may have a large offset, which only the dense formula copes with.
    filled = np.flatnonzero(np.bincount(X.indices, minlength=p) > X.shape[0] / 2)
    mean[filled], scale[filled] = _of_dense(dense_columns(X, filled), v, counts)
    return Standardisation(mean, scale)
