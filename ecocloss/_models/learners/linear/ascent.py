"""The linear SVM on sparse rows, by coordinate ascent on its dual. _kernels/sparse.pxi has the loop."""

import numpy as np

from ...._kernels import scalar
from ....typing import Floats
from .methods import GAP, best_intercept, Method, Plane, certified_hinge

_WORK = 1e8  # operations between two chances to hear Ctrl-C
_MAX_PASSES = 1500  # of all the cells; shrinking makes most passes far cheaper
_SHARE = 0.05  # of a row's squared length, that the bias or any one column may hold


class CoordinateAscent(Method):
    """A column that is large in many rows makes the rows nearly parallel, and coordinate steps tiny.

    Such a column is shrunk, and its weight is built up by proximal steps instead. So is the bias.
    """

    def __init__(self, X: scalar.SparseRows, signs: Floats) -> None:
        self.X = X
        self.signs = signs
        self.work = _MAX_PASSES * (len(X.data) + 8 * len(signs))
        squares = np.bincount(X.indices, X.data**2, X.shape[1]) / len(signs)
        limit = _limit_of_squares(squares)
        self.heavy = np.flatnonzero(squares > 2 * limit)
        self.shrinkage = np.ones(X.shape[1])
        self.shrinkage[self.heavy] = np.sqrt(limit / squares[self.heavy])
        if len(self.heavy):
            X = scalar.SparseRows(X.indptr, X.indices, X.data * self.shrinkage[X.indices], X.shape[1])
        self.loop = scalar.Ascent(X, signs, self.heavy, 1 - self.shrinkage[self.heavy] ** 2, limit)

    def solve(self, c: Floats) -> Plane | None:
        if not self.loop.alpha.any():  # under a heavy penalty, the bias would take long to get there by itself
            self.loop.bias = best_intercept(np.zeros(len(c)), self.signs, c)
        tolerance = 1e-3
        work_left = float(self.work)
        while work_left > 0 and tolerance > 1e-13:
            done, finished = self.loop.run(c, tolerance, min(work_left, _WORK))
            work_left -= done
            plane = certified_hinge(self.X, self.signs, c, self.loop.weights * self.shrinkage, self.loop.alpha, GAP)
            if plane is not None:
                return plane
            if finished:
                tolerance /= 4
        return None


def _limit_of_squares(squares: Floats) -> float:
    """The most that a column's mean square may be: a share of their sum, once those above it are cut down to it."""
    limit = _SHARE * squares.sum()
    while True:
        lower = _SHARE * np.minimum(squares, limit).sum()
        # With few columns, each one is more than that share however far they are cut, so the cutting stops at half.
        if not lower < 0.8 * limit or 2 * np.count_nonzero(squares > limit) > np.count_nonzero(squares):
            return float(limit) or 1.0
        limit = lower
