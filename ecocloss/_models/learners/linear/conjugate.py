"""Logistic regression on sparse rows or many columns, by Newton steps that conjugate gradients solve."""

import numpy as np

from ...._kernels import scalar
from ...._running.blocks import check_interrupt
from ....typing import Floats
from ..logistic import cross_entropy, sigmoid
from .methods import GAP, Design, Method, Plane, logistic_gap

_MAX_STEPS = 200


class TruncatedNewton(Method):
    """It only ever multiplies X by a vector, at most `max_products` times for each solution."""

    def __init__(self, X: Design, signs: Floats, max_products: int) -> None:
        self.X = X
        self.signs = signs
        self.target = (signs + 1) / 2
        self.max_products = max_products
        self.products_left = 0
        self.squares = (
            X**2 if isinstance(X, np.ndarray) else scalar.SparseRows(X.indptr, X.indices, X.data**2, X.shape[1])
        )
        self.plane: Plane | None = None

    def solve(self, c: Floats) -> Plane | None:
        X = self.X
        base_rate = Plane(np.zeros(X.shape[1]), float(np.log((c @ self.target) / (c @ (1 - self.target)))))
        coef, intercept = self.plane or base_rate
        f = X @ coef + intercept
        objective = self._objective(c, coef, f)
        self.products_left = self.max_products
        for _ in range(_MAX_STEPS):
            wrong = sigmoid(-self.signs * f)  # each row's probability for the other side
            pull = c * self.signs * wrong
            descent = pull @ X - coef
            # The penalty makes half the gradient's square a bound on the gap, if the intercept is right.
            gap = float(descent @ descent) / 2 / objective
            if gap <= GAP / 4 and logistic_gap(X, self.signs, c, Plane(coef, intercept)) <= GAP / 2:
                self.plane = Plane(coef, intercept)
                return self.plane
            if self.products_left <= 0:
                return None

            step, shift, change = self._newton_step(c * wrong * (1 - wrong), descent, pull.sum(), gap)
            gain = descent @ step + pull.sum() * shift
            for length in 0.5 ** np.arange(40):
                reached = self._objective(c, coef + length * step, f + length * change)
                if reached <= objective - 1e-4 * length * gain:
                    break
            else:
                return None
            coef = coef + length * step
            intercept += length * shift
            f += length * change
            objective = reached
        return None

    def _objective(self, c: Floats, coef: Floats, f: Floats) -> float:
        return float(coef @ coef / 2 + c @ cross_entropy(f, self.target))

    def _newton_step(self, curvature: Floats, descent: Floats, pull: float, gap: float) -> tuple[Floats, float, Floats]:
        """The step of the coefficients, of the intercept, and of the scores. `pull` is the descent of the intercept.

        The intercept is eliminated, which centres the columns under the curvature and leaves them less alike.
        """
        X = self.X
        total = curvature.sum()
        means = (curvature @ X) / total
        diagonal = 1 + np.maximum(curvature @ self.squares - total * means**2, 0)
        residual = descent - pull * means
        step = np.zeros(len(residual))
        change = np.zeros(len(curvature))
        direction = residual / diagonal
        size = residual @ direction
        enough = size * min(max(gap, GAP / 8 / gap), 0.01)  # rough while far off, and no finer than the end needs
        while size > enough and self.products_left > 0:
            check_interrupt()
            self.products_left -= 1
            scores = X @ direction - means @ direction
            bent = direction + (curvature * scores) @ X
            length = size / (direction @ bent)
            step += length * direction
            change += length * scores
            residual -= length * bent
            scaled = residual / diagonal
            earlier = size
            size = residual @ scaled
            direction = scaled + (size / earlier) * direction
        return step, pull / total - means @ step, change + pull / total
