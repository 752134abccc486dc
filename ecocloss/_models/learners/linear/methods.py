"""What the linear solvers share: their interface, and the duality gaps that certify a result.

All minimise ``sum_i c_i loss_i + |coef|^2 / 2``, with an intercept that is not penalised.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, TypeAlias

import numpy as np

from ...._kernels import scalar
from ....typing import Floats
from ..logistic import cross_entropy, sigmoid

Design: TypeAlias = Floats | scalar.SparseRows

GAP = 1e-4  # a fit is kept only if its objective is certainly within this part of the least


class Plane(NamedTuple):
    coef: Floats
    intercept: float


class Method(ABC):
    """A solver for one problem's rows and signs."""

    @abstractmethod
    def solve(self, c: Floats) -> Plane | None:
        """The optimum, or None if it could not be certified. A later call has a larger c, and starts from this one."""


def balanced(alpha: Floats, signs: Floats) -> Floats:
    """Multipliers with the heavier side scaled down to the other's sum, as the dual's constraint demands."""
    positive = signs > 0
    minus, plus = np.bincount(positive, alpha, 2)
    return alpha * np.minimum(np.where(positive, minus / plus, plus / minus), 1)


def best_intercept(f: Floats, signs: Floats, c: Floats) -> float:
    """The intercept of least hinge loss; the middle one, as in libsvm, if there is an interval of them."""
    kinks = signs - f
    order = kinks.argsort()
    positive = c @ (signs > 0)
    slope = c[order].cumsum() - positive  # just after each kink
    flat = 1e-12 * min(positive, c @ (signs < 0))
    first, last = np.minimum(slope.searchsorted([-flat, flat]), len(f) - 1)
    return float(kinks[order[first]] + kinks[order[last]]) / 2


def certified_hinge(X: Design, signs: Floats, c: Floats, coef: Floats, alpha: Floats, gap: float) -> Plane | None:
    """The SVM with about these coefficients, if the multipliers `alpha` prove it to be within `gap` of the optimum."""
    feasible = balanced(alpha, signs)
    pulled = (feasible * signs) @ X
    bound = feasible.sum() - pulled @ pulled / 2

    f = X @ coef
    intercept = best_intercept(f, signs, c)
    margins = signs * (f + intercept)
    # Rows that belong on the margin fall a hair inside it, which costs much if c is large. A stretch clears them.
    nearest = margins.min(where=alpha < c, initial=1)
    for stretch in (1, 1 / nearest if nearest > 0 else 1):
        objective = stretch**2 * (coef @ coef) / 2 + c @ np.maximum(1 - stretch * margins, 0)
        if objective - bound <= gap * objective:
            return Plane(stretch * coef, stretch * intercept)
    return None


def logistic_gap(X: Design, signs: Floats, c: Floats, plane: Plane) -> float:
    """At most what part of its objective a logistic fit is above the least."""
    f = X @ plane.coef + plane.intercept
    objective = plane.coef @ plane.coef / 2 + c @ cross_entropy(f, (signs + 1) / 2)
    alpha = balanced(c * sigmoid(-signs * f), signs)
    pulled = (alpha * signs) @ X
    share = (alpha / c).clip(1e-300, 1 - 1e-16)
    entropy = -share * np.log(share) - (1 - share) * np.log1p(-share)
    return float(1 - (c @ entropy - pulled @ pulled / 2) / objective)
