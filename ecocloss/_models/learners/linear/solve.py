"""Choosing a solver for one linear learner, and following a path with it.

| Loss     | Small, narrow or tall | Many dense columns | Sparse                                 |
|----------|-----------------------|--------------------|----------------------------------------|
| hinge    | `ExactHinge`          | `ByPairs`          | `CoordinateAscent`, and then `ByPairs` |
| logistic | `ExactLogistic`       | `TruncatedNewton`  | `TruncatedNewton`                      |

The exact solvers cope with columns of any sizes, but each of their steps costs n p min(n, p). They take over where
another solver gives up, if the problem is small enough for them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...._kernels import scalar
from ....typing import Floats
from ..kernel.matrix import typical_point
from ..standardising import dense_columns
from .ascent import CoordinateAscent
from .by_pairs import ByPairs
from .conjugate import TruncatedNewton
from .hinge import ExactHinge
from .methods import Design, Method, Plane
from .newton import ExactLogistic

MAX_RANGE = 1e100  # of a column, so that its squares fit in float64
MAX_CELLS = 1 << 28  # of any dense matrix that the predictors are turned into
_MAX_SIDE = 4096  # of the square system that each step of an exact solver factorises
_CHEAP = 2e7  # multiplications in a step that takes about a millisecond
_MAX_PRODUCTS = 20_000  # for `TruncatedNewton`, where no solver can take over
_MAX_STEPS = 10**7  # likewise for `ByPairs`
_NARROW = 128  # columns
_TALL = 32  # rows for each column


class Objective(NamedTuple):
    """`totals` are the weight of the mean loss beside |coef|^2 / 2, for each point of the path or just one."""

    logistic: bool
    totals: Floats


@np.errstate(all="ignore")
def solve(
    X: Design, signs: Floats, v: Floats, objective: Objective, products: Floats | None = None
) -> tuple[Floats, Floats] | None:
    """The (L, p) coefficients and the (L,) intercepts, or None if no solver can certify them.

    The `products` of dense rows may be known already.
    """
    coef = np.empty((len(objective.totals), X.shape[1]))
    intercept = np.empty(len(objective.totals))
    unsolved = objective.totals.argsort().tolist()  # each point starts from the one with the next heavier penalty
    if isinstance(X, np.ndarray):
        methods = _dense_methods(X, signs, objective, products)
    else:
        methods = _sparse_methods(X, signs, objective)
    for method in methods:
        while (plane := method.solve(objective.totals[unsolved[0]] * v)) is not None:
            point = unsolved.pop(0)
            coef[point], intercept[point] = plane
            if not unsolved:
                return coef, intercept
    return None


def _dense_methods(X: Floats, signs: Floats, objective: Objective, products: Floats | None) -> Iterator[Method]:
    n, p = X.shape
    step_cost = n * p * min(n, p)
    exact = min(n, p) <= _MAX_SIDE
    tall = n >= _TALL * p and not objective.logistic  # the exact SVM visits only the rows near its margin
    if not (exact and (step_cost <= _CHEAP or p <= _NARROW or tall)):
        # If there is an exact solver to turn to, these give up after about the time that it would take.
        centre = np.zeros(p)
        centred = np.require(X, requirements=["C", "A"])
        if _lies_far_out(X):
            centre = typical_point(X)
            centred = centred - centre
            products = None
        if objective.logistic:
            yield _Centred(TruncatedNewton(centred, signs, 100 + min(n, p) if exact else _MAX_PRODUCTS), centre)
        else:
            max_steps = step_cost // 400 if exact else _MAX_STEPS + 1000 * n
            yield _Centred(ByPairs(centred, signs, max_steps, products), centre)
    if exact:
        yield _exact(X, signs, objective)


def _lies_far_out(X: Floats) -> bool:
    """Whether the rows' offset would cost their products more than four digits."""
    first = X[0]
    gap = first - X[-1]
    return bool(first @ first > 1e4 * (gap @ gap))


def _sparse_methods(X: scalar.SparseRows, signs: Floats, objective: Objective) -> Iterator[Method]:
    n, p = X.shape
    if n * p <= max(1 << 15, 8 * len(X.data)):  # tiny, or hardly sparse
        yield from _dense_methods(dense_columns(X, np.arange(p)), signs, objective, None)
        return

    # Only a column with a cell in every row can have a large offset, and centring it fills nothing.
    full = np.bincount(X.indices, minlength=p) == n
    centre = np.zeros(p)
    centred = X
    if full.any():
        centre[full] = typical_point(dense_columns(X, np.flatnonzero(full)))
        centred = scalar.SparseRows(X.indptr, X.indices, X.data - centre[X.indices], p)
    if objective.logistic:
        yield _Centred(TruncatedNewton(centred, signs, _MAX_PRODUCTS), centre)
    else:
        yield _Centred(CoordinateAscent(centred, signs), centre)
        yield _Centred(ByPairs(centred, signs, _MAX_STEPS + 1000 * n), centre)
    if min(n, p) <= _MAX_SIDE and n * p <= MAX_CELLS:
        yield _exact(dense_columns(X, np.arange(p)), signs, objective)


def _exact(X: Floats, signs: Floats, objective: Objective) -> Method:
    return ExactLogistic(X, signs) if objective.logistic else ExactHinge(X, signs)


class _Centred(Method):
    """A method that was given the rows less a centre, which only moves the intercept."""

    def __init__(self, method: Method, centre: Floats) -> None:
        self.method = method
        self.centre = centre

    def solve(self, c: Floats) -> Plane | None:
        plane = self.method.solve(c)
        return None if plane is None else Plane(plane.coef, plane.intercept - float(self.centre @ plane.coef))
