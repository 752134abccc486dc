"""The linear SVM to full precision, by Newton steps on conditioned columns."""

import numpy as np

from ....typing import Floats
from .conditioning import Conditioned
from .interior_point import by_interior_point
from .methods import Method, Plane, best_intercept
from .multipliers import Multipliers


class ExactHinge(Method):
    """The method of multipliers is quick on tall data. The interior-point method also copes where that cannot."""

    def __init__(self, X: Floats, signs: Floats) -> None:
        self.data = Conditioned(X)
        self.signs = signs
        tall = len(signs) >= 2 * len(self.data.penalty)
        self.multipliers = Multipliers(self.data, signs) if tall else None

    def solve(self, c: Floats) -> Plane | None:
        data = self.data
        solution = self.multipliers.solve(c) if self.multipliers else None
        if solution is None or not solution.converged:
            solution = by_interior_point(data, self.signs, c)
        slopes = solution.theta[:-1]
        theta = np.append(slopes, best_intercept(data.matrix[:, :-1] @ slopes, self.signs, c))
        return data.plane(theta) if solution.converged and data.reproduces(theta) else None
