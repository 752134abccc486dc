"""Solving the duals of kernel SVMs, for any number of rows, in bounded memory.

_kernels/smo.pxi solves many learners of a few thousand rows in one call, and keeps each one's kernel. A larger
learner is solved a working set at a time: the rows on the margin, and those furthest from where they should be.
"""

from typing import NamedTuple

import numpy as np

from .... import _kernels
from ...._running.blocks import check_interrupt
from ....typing import Floats, Integers
from ...row_sets import RowSets, points_of, workspace
from .expansion import Shape, kernel_sums

MAX_ROWS = 4096  # in a working set, whose kernel and shrunk copies of it then take at most 180 MB
MAX_SHARED = 6144  # rows whose products, 300 MB, may be computed once for all the learners
WIDE = 48  # columns from which BLAS's products, for all the rows at once, beat computing each row when it is needed
_IN_CACHE = 1 << 17  # cells, which stay in the L2 cache; so few are quick to read again for each row of the kernel
_WORK = 1 << 32  # multiplications in one call to BLAS or to a loop, neither of which Ctrl-C can interrupt
_MAX_STEPS = 10**7  # for each value of C, and 100 more for each row
# With hundreds of rows on the margin, each digit past libsvm's three can take longer than all of those did. So a
# learner of more than _SMALL rows has only so many steps for the last two, where 1,000 to 3,000 are usual.
_SMALL = 1024
_FINE_STEPS = 5000
_ROUGH = 100  # times the tolerance: those two digits


class Duals(NamedTuple):
    """The solutions for L values of C. The intercept must be at least `top` and at most `bottom`."""

    coef: Floats  # (L, N): each row's multiplier, times its sign
    top: Floats  # (L, B)
    bottom: Floats
    largest: Floats  # the largest value of the kernel


class Gram(NamedTuple):
    """The kernel between the rows of X, whose `products` may be known, for each of B learners."""

    X: "_kernels.solvers.Points"
    products: Floats | None
    gaussian: bool
    shapes: Floats  # (B, 3), as `Shape.numbers`

    def solve(self, sets: RowSets, bounds: Floats, tolerances: Floats) -> Duals:
        """Each coefficient lies between 0 and its signed bound. The (L, N) bounds must not shrink along the path."""
        p = self.X.shape[1]
        large = sets.sizes > (MAX_ROWS if p < WIDE or self.products is not None else min(MAX_ROWS, _IN_CACHE // p))
        if not large.any():
            return self._from_nothing(sets, bounds, tolerances)
        parts = []
        for j in range(len(sets)):
            own = sets.span(j)
            gram = self._replace(shapes=self.shapes[j : j + 1])
            solve = gram._by_working_sets if large[j] else gram.solve
            parts.append(solve(RowSets.repeated(sets.rows[own]), bounds[:, own].copy(), tolerances[:, [j]].copy()))
        return Duals(*map(np.hstack, zip(*parts)))

    def sums(self, sets: RowSets, vectors: "Gram", support: RowSets, coef: Floats) -> Floats:
        """(L, N): the scores of the `sets`, without the intercepts, given each learner's support among the vectors."""
        learners = vectors.X, support.starts, support.rows, coef, self.gaussian, self.shapes
        return _kernels.solvers.kernel_scores(*learners, self.X, sets.starts, sets.rows, workspace())

    def _from_nothing(self, sets: RowSets, bounds: Floats, tolerances: Floats) -> Duals:
        rough = tolerances * np.where(sets.sizes > _SMALL, _ROUGH, 1)
        return self._at_once(sets, bounds, np.zeros(len(sets.rows)), np.copysign(1, bounds[0]), rough, tolerances)[0]

    def _at_once(
        self, sets: RowSets, bounds: Floats, coef: Floats, residual: Floats, rough: Floats, fine: Floats
    ) -> tuple[Duals, int]:
        """From a start whose `residual` is each row's sign, less its score. Returns the number of steps too."""
        kernel = self.X, self.products, sets.starts, sets.rows, self.gaussian, self.shapes
        limits = np.array([rough, fine]), _FINE_STEPS, _MAX_STEPS + 100 * MAX_ROWS
        coef, outcome = _kernels.solvers.solve_duals(*kernel, bounds, coef, residual, *limits, workspace())
        return Duals(coef, *outcome[:3]), int(outcome[3].sum())

    def _among(self, rows: Integers) -> tuple["Gram", RowSets]:
        """For some rows of one learner, with their products if those are worth having."""
        X = self.X.matrix
        if self.products is not None or X.shape[1] < WIDE:
            return self, RowSets.repeated(rows)
        own = X[rows]
        products = products_of(own, centred=self.gaussian)
        return self._replace(X=points_of(own), products=products), RowSets.repeated(np.arange(len(rows)))

    def _by_working_sets(self, sets: RowSets, bounds: Floats, tolerances: Floats) -> Duals:
        """For one learner."""
        n = len(sets.rows)
        if n <= MAX_ROWS:
            gram, every = self._among(sets.rows)
            return gram._from_nothing(every, bounds, tolerances)

        coef = np.zeros(n)
        residual = np.copysign(1, bounds[0])
        X = self.X.matrix[sets.rows]
        shape = Shape(self.gaussian, *self.shapes[0])
        duals = Duals(np.empty(bounds.shape), *np.zeros((3, len(bounds), 1)))
        largest = 0.0
        for point, bound in enumerate(bounds):
            steps_left = _MAX_STEPS + 100 * n
            fine_steps_left = _FINE_STEPS
            fine = tolerances[point, 0]
            rough = _ROUGH * fine
            while True:
                rising, falling = free_residuals(bound, coef, residual)
                violation = rising.max() - falling.min()
                tolerance = fine if fine_steps_left > 0 else rough
                if not violation > tolerance or steps_left <= 0 or largest == np.inf:
                    break
                rows = _working_set(residual, rising, falling)
                gram, chosen = self._among(sets.rows[rows])
                # The other rows will disturb this solution, so there is no use in making it exact.
                limits = np.maximum(violation / 20, [[[rough / 2]], [[fine / 2]]])
                part, steps = gram._at_once(chosen, bound[None, rows], coef[rows], residual[rows], *limits)
                steps_left -= steps
                fine_steps_left -= steps * (violation <= rough)
                largest = max(largest, part.largest.max())
                residual -= _times(shape, X[rows], part.coef[0] - coef[rows], X)
                coef[rows] = part.coef[0]
            duals.coef[point] = coef
            duals.top[point] = rising.max()
            duals.bottom[point] = falling.min()
            duals.largest[point] = largest
        return duals


def free_residuals(bounds: Floats, coef: Floats, residual: Floats) -> tuple[Floats, Floats]:
    """Those of the rows whose coefficients can rise, and else -inf; and of those that can fall, and else inf."""
    rising = np.where(coef < np.maximum(bounds, 0), residual, -np.inf)
    return rising, np.where(coef > np.minimum(bounds, 0), residual, np.inf)


def _working_set(residual: Floats, rising: Floats, falling: Floats) -> Integers:
    on_margin = np.isfinite(rising) & np.isfinite(falling)
    n_new = min(max(len(residual) // 8, 256), MAX_ROWS // 4)  # more make each step dearer, and fewer more sets
    middle = np.median(residual[on_margin]) if on_margin.any() else (rising.max() + falling.min()) / 2
    chosen = on_margin.copy()
    room = MAX_ROWS - n_new
    if np.count_nonzero(on_margin) > room:
        distance = np.where(on_margin, np.abs(residual - middle), -1)
        chosen[np.argpartition(-distance, room)[room:]] = False
    for excess in (rising - middle, middle - falling):
        excess[chosen] = -np.inf
        # The rows that are out of place, and as many again of those that nearly are.
        count = min(2 * int(np.count_nonzero(excess > 0)) + 16, n_new // 2)
        chosen[np.argpartition(-excess, count)[:count]] = True
    return np.flatnonzero(chosen)


def _times(shape: Shape, vectors: Floats, coef: Floats, X: Floats) -> Floats:
    """``sum_i coef[i] k(x, vectors[i])`` for each row x of X."""
    used = np.flatnonzero(coef)
    if not len(used):
        return np.zeros(len(X))
    vectors = vectors[used]
    step = max(_WORK // 2 // (len(used) * (X.shape[1] + 16)), 32)  # an exponential costs about 16 columns
    sums = []
    for start in range(0, len(X), step):
        check_interrupt()
        sums.append(kernel_sums(shape, vectors, coef[used], X[start : start + step]))
    return np.concatenate(sums)


@np.errstate(all="ignore")
def products_of(X: Floats, *, centred: bool) -> Floats:
    """(n, n): the product of every pair of rows. Distances do not mind them being `centred` first."""
    n, p = X.shape
    if centred:  # on a median, which a few wild rows do not move
        sample = X[:: max(n // 9, 1)]
        X = X - np.sort(sample, axis=0)[len(sample) // 2]
    step = min(max(_WORK // (n * p), 32), 512)  # larger blocks are slow to mirror
    products = np.empty((n, n))
    for start in range(0, n, step):
        check_interrupt()
        block = slice(start, start + step)
        np.matmul(X[block], X[block].T, out=products[block, block])
        np.matmul(X[block], X[:start].T, out=products[block, :start])
        products[:start, block] = products[block, :start].T
    return products
