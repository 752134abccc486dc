"""The kernel between the rows of one problem, computed in whichever way suits their number of columns."""

from abc import ABC, abstractmethod

import numpy as np

from .... import _kernels
from ...._running.blocks import check_interrupt
from ....typing import Floats, Integers
from .expansion import Shape, kernel_sums

WIDE = 48  # columns from which BLAS's products, for all the rows at once, beat computing each row when it is needed
MAX_SHARED = 6144  # rows whose products, 300 MB, may be computed once for all the learners
_WORK = 1 << 32  # multiplications in one call to BLAS or to a loop, neither of which Ctrl-C can interrupt
_FAR = 1e5  # a Gaussian exponent beyond this, between a point and the centre, cancels too much in the products


def typical_point(points: Floats) -> Floats:
    """Near the middle of most rows, whatever a few wild ones do."""
    sample = points[:: max(len(points) // 9, 1)]
    return np.sort(sample, axis=0)[len(sample) // 2]


@np.errstate(all="ignore")
def products_of(points: Floats, *, centred: bool) -> Floats:
    """(n, n): the product of every pair of rows. Distances do not mind them being `centred` first."""
    if centred:
        points = points - typical_point(points)
    n, p = points.shape
    step = min(max(_WORK // (n * p), 32), 512)
    products = np.empty((n, n))
    for start in range(0, n, step):
        check_interrupt()
        block = slice(start, start + step)
        np.matmul(points[block], points[block].T, out=products[block, block])
        np.matmul(points[block], points[:start].T, out=products[block, :start])
        products[:start, block] = products[block, :start].T
    return products


class Kernel(ABC):
    """The (n, n) kernel of a problem, which is never built whole unless it is small."""

    grows_cheaply = False  # whether `times` costs little beside computing the kernel between a few rows

    @abstractmethod
    def solver(self, among: Integers | slice) -> "_kernels.vector.PairSolver":
        """The solver for some of the rows."""

    @abstractmethod
    def times(self, coef: Floats) -> Floats:
        """The matrix times a vector, of which few entries need be other than 0."""


class KernelMatrix(Kernel):
    """The kernel between some ascending `rows` of the (n, p) `points`, whose `products` may be known already."""

    def __init__(self, points: Floats, rows: Integers, shape: Shape, products: Floats | None = None) -> None:
        self.points = points
        self.rows = rows
        self.shape = shape
        self.products = products
        self.grows_cheaply = shape.is_linear and products is None and points.shape[1] >= WIDE
        self._own: Floats | None = None

    def solver(self, among: Integers | slice) -> "_kernels.vector.PairSolver":
        rows = self.rows[among]
        products = self.products
        places = rows
        if products is None and self.points.shape[1] >= WIDE:
            products = products_of(self._points_of(rows), centred=self.shape.gaussian)
            places = np.arange(len(rows))
        if products is None or (self.shape.gaussian and not self._is_near(products, places)):
            return _kernels.vector.PairSolver(self.points, False, rows, self.shape.gaussian, self.shape.numbers)
        return _kernels.vector.PairSolver(products, True, places, self.shape.gaussian, self.shape.numbers)

    def _is_near(self, products: Floats, places: Integers) -> bool:
        return bool(products.diagonal()[places].max() <= _FAR / -self.shape.gain)

    def _points_of(self, rows: Integers) -> Floats:
        return self.points if len(rows) == len(self.points) else self.points[rows]

    def times(self, coef: Floats) -> Floats:
        if self._own is None:
            self._own = self._points_of(self.rows)
        return scores_of(self.shape, self._own, coef, self._own)


@np.errstate(all="ignore")
def scores_of(shape: Shape, points: Floats, coef: Floats, X: Floats) -> Floats:
    """``sum_i coef[i] k(x, points[i])`` for each row x of X."""
    used = np.flatnonzero(coef)
    if not len(used):
        return np.zeros(len(X))
    points = points[used]
    coef = coef[used]
    if shape.is_linear:
        return X @ (shape.gain * coef @ points)
    step = max(_WORK // 2 // (len(used) * (points.shape[1] + 16)), 32)
    return np.concatenate([kernel_sums(shape, points, coef, X[at : at + step]) for at in range(0, len(X), step)])
