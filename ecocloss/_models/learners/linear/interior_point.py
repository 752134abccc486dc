"""The linear SVM by Mehrotra's predictor-corrector method: slow on many rows, but hardly ever stuck."""

import numpy as np

from ....typing import Floats
from .conditioning import Conditioned
from .methods import GAP, balanced
from .newton import MAX_STEPS, Solution, newton_system


def lower_bound(A: Floats, penalty: Floats, signs: Floats, alpha: Floats) -> float:
    """The dual objective at alpha with its two sides balanced, allowing for the precision that alpha reaches."""
    feasible = balanced(alpha, signs)
    pulled = np.maximum(np.abs((signs * feasible) @ A) - 1e-10 * (feasible @ np.abs(A)), 0)
    return float(feasible.sum() - (pulled[:-1] ** 2 / penalty[:-1]).sum() / 2)


def by_interior_point(data: Conditioned, signs: Floats, c: Floats) -> Solution:
    """The constraints are ``signs * f + shortfall - 1 = surplus``, with both non-negative.

    Their multipliers are ``spare = c - alpha`` and ``alpha``.
    """
    A = data.matrix
    penalty = data.penalty
    n = len(signs)
    theta = np.zeros(A.shape[1])
    # A row far out starts light and far from its margin, unless the penalty keeps that column's effect small.
    reach = np.abs(A[:, :-1]) * np.minimum(data.size * c.sum() ** 0.5, 1)
    wild = np.maximum(reach.max(axis=1, initial=0) / 100, 1)
    state = np.array([wild, np.full(n, 2.0), c / 2 / wild, c - c / 2 / wild])
    surplus, shortfall, alpha, spare = state  # views, which follow the state
    primal = state[:2]
    dual = state[2:]
    change = np.empty_like(state)

    def direction(target: Floats, passes: int) -> tuple[Floats, float]:
        """The step that adds `target` to primal * dual, put in `change`, and the reciprocal of its limit."""
        change[2] = curvature * (target[0] / alpha - target[1] / spare - residual)
        step = np.zeros(len(theta))
        for _ in range(passes):  # a second pass undoes the rounding of the first, which matters near the end
            more = solve((signs * (alpha + change[2])) @ A - penalty * (theta + step))
            change[2] -= curvature * signs * (A @ more)
            step += more
        np.negative(change[2], out=change[3])
        np.divide(target - primal * change[2:], dual, out=change[:2])
        return step, -(change / state).min()

    best = theta
    least = np.inf  # the objective there
    bound = -np.inf
    last_gap = np.inf
    for _ in range(MAX_STEPS):
        margins = signs * (A @ theta)
        products = primal * dual
        gap = products.sum()
        objective = penalty @ theta**2 / 2 + c @ np.maximum(1 - margins, 0)
        if objective < least:
            best = theta
            least = objective
        if gap < 1e-4 * least:
            bound = max(bound, lower_bound(A, penalty, signs, alpha))
        finished = gap < 1e-11 * least and least - bound < 1e-9 * least
        at_the_limit_of_rounding = 0.9 * last_gap < gap < 1e-6 * least and least - bound < 1e-5 * least
        if finished or at_the_limit_of_rounding or not gap > 1e-50 * least:
            break
        last_gap = gap

        # Predict how far a plain Newton step would get, and then aim at the centre of what that leaves.
        residual = margins + shortfall - surplus - 1
        curvature = 1 / (primal / dual).sum(axis=0)
        solve = newton_system(data, curvature)
        _, limit = direction(-products, 1)
        trial = state + change / max(limit, 1)
        centring = (np.vdot(trial[:2], trial[2:]) / gap) ** 3 * gap / (2 * n)
        target = centring - products - change[:2] * change[2:] / max(limit, 1)
        step, limit = direction(target, 2 if gap < 1e-3 * least else 1)
        length = 1 / max(limit / 0.995, 1)
        theta = theta + length * step
        state += length * change
    return Solution(best, bool(least - bound < GAP * least))
