"""The linear SVM on sparse rows, by coordinate ascent on its dual. _kernels/sparse.pxi has the loop."""

import numpy as np

from ...._kernels import scalar
from ...._running.blocks import check_interrupt
from ....typing import Floats
from .methods import GAP, Method, Plane, best_intercept, certified_hinge

_WORK = 1e8  # operations between two chances to hear Ctrl-C
# Work is counted in passes over all the cells, though shrinking makes most passes far cheaper.
_PASSES = 100  # between two looks at the gap
_MAX_PASSES = 1500
_SHARE = 0.05  # of a row's squared length, that the bias or any one column may hold


class CoordinateAscent(Method):
    """A column that is large in many rows makes the rows nearly parallel, and coordinate steps tiny.

    Such a column is shrunk, and its weight is built up by proximal steps instead. So is the bias.
    """

    def __init__(self, X: scalar.SparseRows, signs: Floats) -> None:
        self.X = X
        self.signs = signs
        self.pass_work = len(X.data) + 8 * len(signs)
        squares = np.bincount(X.indices, X.data**2, X.shape[1]) / len(signs)
        limit = _limit_of_squares(squares)
        self.heavy = np.flatnonzero(squares > 2 * limit)
        self.shrinkage = np.ones(X.shape[1])
        self.shrinkage[self.heavy] = np.sqrt(limit / squares[self.heavy])
        if len(self.heavy):
            X = scalar.SparseRows(X.indptr, X.indices, X.data * self.shrinkage[X.indices], X.shape[1])
        self.loop = scalar.Ascent(X, signs, self.heavy, 1 - self.shrinkage[self.heavy] ** 2, limit)

    def solve(self, c: Floats) -> Plane | None:
        tolerance = 1e-3
        work_left = float(_MAX_PASSES * self.pass_work)
        coef = self.loop.weights * self.shrinkage
        finished = False
        while work_left > 0 and tolerance > 1e-13:
            check_interrupt()
            if not finished:  # while few rows are on the margin, the bias only creeps
                self.loop.bias = best_intercept(self.X @ coef, self.signs, c)
            done, finished = self.loop.run(c, tolerance, min(_PASSES * self.pass_work, _WORK))
            work_left -= done
            coef = self.loop.weights * self.shrinkage
            plane = certified_hinge(self.X, self.signs, c, coef, self.loop.alpha, GAP)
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
