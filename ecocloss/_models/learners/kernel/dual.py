"""Solving an SVM's dual, for any number of rows, in bounded memory.

_kernels/smo.pxi solves for a few thousand rows, whose kernel it keeps. A larger problem is solved a working set at a
time: the rows on the margin, and those that are furthest from where they should be.
"""

import numpy as np

from .... import _kernels
from ...._running.blocks import check_interrupt
from ....typing import Floats, Integers
from .matrix import Kernel

MAX_ROWS = 4096  # in a working set, whose kernel and shrunk copies of it then take at most 180 MB
_WORK = 2e8  # operations between two chances to hear Ctrl-C: about a fifth of a second


class Dual:
    """One problem's coefficients, which each call of `solve` improves.

    Attributes
    ----------
    coef : (n,) array
        Each row's multiplier, times its sign. They sum to 0.
    residual : (n,) array
        Each row's sign, less its score without the intercept.
    top, bottom : float
        The intercept must be at least `top` and at most `bottom`, so at the optimum ``top <= bottom``.
    steps : int
        How many have been taken in all.
    """

    def __init__(self, matrix: Kernel, signs: Floats) -> None:
        self.matrix = matrix
        self.signs = signs
        self.coef = np.zeros(len(signs))
        self.residual = signs.copy()
        self.top = 1.0
        self.bottom = -1.0
        self.steps = 0
        self.largest = 0.0  # value of the kernel that has been met
        self._n_new = min(max(len(signs) // 8, 256), 1024)  # rows that join each working set
        at_once = len(signs) <= (self._n_new if matrix.grows_cheaply else MAX_ROWS)
        self._solver_of_all = matrix.solver(slice(None)) if at_once else None

    @property
    def intercept(self) -> float:
        """If a range of intercepts is optimal, this is its middle, as in MATLAB and libsvm."""
        return (self.top + self.bottom) / 2

    @property
    def violation(self) -> float:
        """How far the margins are from those of an optimum."""
        return self.top - self.bottom

    def solve(self, box: Floats, tolerance: float, max_steps: int) -> None:
        """Go on until the `violation` is within the tolerance, or `steps` reaches `max_steps`.

        `box` bounds the multipliers. It may grow from one call to the next, since the coefficients stay feasible.
        """
        bounds = box * self.signs
        if self._solver_of_all is not None:
            self.top, self.bottom = self._run(
                self._solver_of_all, bounds, self.coef, self.residual, tolerance, max_steps
            )
            return
        while True:
            rising, falling = self.measure(bounds)
            if not self.violation > tolerance or self.steps >= max_steps or self.largest == np.inf:
                return
            rows = self._working_set(rising, falling)
            coef = self.coef[rows]
            # The other rows will disturb this solution, so there is no use in making it exact.
            rough = max(tolerance / 2, self.violation / 100)
            self._run(self.matrix.solver(rows), bounds[rows], coef, self.residual[rows], rough, max_steps)
            change = np.zeros(len(bounds))
            change[rows] = coef - self.coef[rows]
            self.coef[rows] = coef
            self.residual -= self.matrix.times(change)

    def measure(self, bounds: Floats) -> tuple[Floats, Floats]:
        """Set `top` and `bottom`. Returns the residuals of the rows that can rise and fall, and else -inf and inf."""
        rising = np.where(self.coef < np.maximum(bounds, 0), self.residual, -np.inf)
        falling = np.where(self.coef > np.minimum(bounds, 0), self.residual, np.inf)
        self.top = float(rising.max())
        self.bottom = float(falling.min())
        return rising, falling

    def _working_set(self, rising: Floats, falling: Floats) -> Integers:
        on_margin = np.isfinite(rising) & np.isfinite(falling)
        middle = np.median(self.residual[on_margin]) if on_margin.any() else self.intercept
        chosen = on_margin.copy()
        room = MAX_ROWS - self._n_new
        if np.count_nonzero(on_margin) > room:
            distance = np.where(on_margin, np.abs(self.residual - middle), -1)
            chosen[np.argpartition(-distance, room)[room:]] = False
        for excess in (rising - middle, middle - falling):
            excess[chosen] = -np.inf
            # The rows that are out of place, and as many again of those that nearly are.
            count = min(2 * int(np.count_nonzero(excess > 0)) + 16, self._n_new // 2)
            chosen[np.argpartition(-excess, count)[:count]] = True
        return np.flatnonzero(chosen)

    def _run(
        self,
        solver: "_kernels.vector.PairSolver",
        bounds: Floats,
        coef: Floats,
        residual: Floats,
        tolerance: float,
        max_steps: int,
    ) -> tuple[float, float]:
        """Improve `coef` and `residual` in place, and return their top and bottom."""
        self.largest = max(self.largest, solver.largest)
        while self.largest < np.inf:
            check_interrupt()
            steps, top, bottom = solver.solve(bounds, coef, residual, tolerance, _WORK)
            self.steps += max(steps, 1)
            if not top - bottom > tolerance or self.steps >= max_steps:
                return top, bottom
        return np.inf, -np.inf
