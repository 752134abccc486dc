"""Ridge-penalised linear SVM and logistic fits, for data that is small in rows or in columns.

Both minimise ``sum_i c_i loss_i + |beta|^2 / 2`` with an unpenalised bias, by Newton steps, which
cope with columns of very different scales.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ...._running.blocks import block_rows
from ....typing import Floats
from ..logistic import cross_entropy, sigmoid
from .conditioning import WORK, Conditioned

MAX_SIDE = 3000  # of the square system that every step solves
MAX_RANGE = 1e100  # of a column, so that its squares fit in float64
_MAX_STEPS = 500
_MAX_ROUNDS, _MAX_NEWTON = 25, 100  # of the method of multipliers, which needs about 10 and 10
_FEW_ROWS = 600  # too few for leaving some out to save time
_NARROWING = 5  # of the rounded hinge in each round; more takes more Newton steps in all


class Solution(NamedTuple):
    theta: Floats  # the coefficients of the conditioned columns, the bias last
    converged: bool


def _newton_system(data: Conditioned, curvature: Floats) -> Callable[[Floats], Floats]:
    """A solver for diag(penalty) + A' diag(curvature) A."""
    A, root = data.matrix, np.sqrt(curvature)[:, None]
    step = max(block_rows(A.shape[1] ** 2, WORK), A.shape[1])
    blocks = [slice(start, start + step) for start in range(0, len(A), step)]
    system = np.diag(data.penalty)
    for rows in blocks:
        weighted = A[rows] * root[rows]
        system += weighted.T @ weighted
    unit = 1 / np.sqrt(np.maximum(system.diagonal(), 1e-300))
    system *= unit
    system *= unit[:, None]
    with suppress(np.linalg.LinAlgError):
        if np.linalg.cholesky(system).diagonal().min() > 1e-6:
            return lambda right: unit * np.linalg.solve(system, unit * right)

    # Squaring has left too few digits of some direction, such as the gap between two timestamps.
    # QR works without squaring. Its floor is for dependent columns too large for the penalty to tell apart.
    triangle: Any = np.diag(np.maximum(np.sqrt(data.penalty) * unit, 1e-14))
    for rows in blocks:
        triangle = np.linalg.qr(np.vstack([A[rows] * root[rows] * unit, triangle]), mode="r")
    lower = triangle.T[::-1, ::-1]  # reversed, it is upper triangular too, so LU is just back substitution
    return lambda right: unit * np.linalg.solve(triangle, np.linalg.solve(lower, (unit * right)[::-1])[::-1])


def solve_svm(data: Conditioned, signs: Floats, c: Floats) -> Solution:
    """Hinge loss. The method of multipliers is quick; the interior-point method also copes where that cannot."""
    A, tall = data.matrix, len(signs) >= 2 * len(data.penalty)
    theta, converged = _by_multipliers(data, signs, c) if tall else (None, False)
    if theta is None or not converged:
        theta, converged = _by_interior_point(data, signs, c)
    return Solution(np.append(theta[:-1], _best_bias(A[:, :-1] @ theta[:-1], signs, c)), converged)


def _lower_bound(A: Floats, penalty: Floats, signs: Floats, alpha: Floats) -> float:
    """The dual objective at alpha with its two sides balanced, allowing for the precision that alpha reaches."""
    sides = np.bincount(signs > 0, alpha, 2)
    balanced = alpha * sides.min() / np.where(signs > 0, sides[1], sides[0])
    pulled = np.maximum(np.abs((signs * balanced) @ A) - 1e-10 * (balanced @ np.abs(A)), 0)
    return float(balanced.sum() - (pulled[:-1] ** 2 / penalty[:-1]).sum() / 2)


def _by_multipliers(data: Conditioned, signs: Floats, c: Floats) -> Solution:
    """The augmented Lagrangian method (Hestenes 1969; Rockafellar 1976), which visits only the rows near the margin.

    Each round minimises a hinge rounded off over a width h, and shifted by the last round's multipliers
    ``alpha = c * share``. The shift makes the error fall faster than h does, so h need not become tiny.
    """
    A, penalty, (n, p) = data.matrix, data.penalty, data.matrix.shape
    theta, share, width = np.zeros(p), np.zeros(n), 2.0
    few = max(_FEW_ROWS, 16 * p)
    if n > 8 * few:  # a sample finds the neighbourhood
        rows = np.sort(np.random.default_rng(0).choice(n, max(n // 16, 4 * few), replace=False))
        Z, weights = A.T.take(rows, axis=1) * signs[rows], c[rows] * (c.sum() / c[rows].sum())
        for width in (2.0, 0.5):
            theta = _minimise_rounded(Z, penalty, weights, width, theta, (1 - theta @ Z) / width, 0, 1e-3)[0]
    shortfall, n_near = 1 - signs * (A @ theta), n
    gap = 1.0
    for _ in range(min(_MAX_ROUNDS, _MAX_STEPS)):
        position = share + shortfall / width  # a row's share is this, clipped to [0, 1]
        distance = np.abs(position - 0.5)
        start, near = theta, np.zeros(n, bool)
        n_near = min(n_near, max(few, 2 * np.count_nonzero(distance < 1))) if theta.any() else n
        while True:  # until no far row has strayed from where it was assumed to be
            near |= distance <= np.partition(distance, n_near - 1)[n_near - 1] if 2 * n_near < n else True
            rows = np.flatnonzero(near)
            beyond = ~near & (position > 0.5)  # these rows pull with all their weight, and the other far rows with none
            pull = (beyond * c * signs) @ A if len(rows) < n else 0
            Z = A.T.take(rows, axis=1)
            Z *= signs[rows]
            here = share[rows] + (1 - start @ Z) / width
            theta, here, solved = _minimise_rounded(Z, penalty, c[rows], width, start, here, pull, gap**2 * 1e-3)
            shortfall = 1 - signs * (A @ theta)
            reached = share + shortfall / width
            strayed = ~near & np.where(beyond, reached < 1, reached > 0)
            if not (n_strayed := np.count_nonzero(strayed)):
                break
            if n_strayed < len(rows) / 4:
                near, start = near | strayed, theta
            else:
                n_near = 4 * len(rows)
        if not solved:
            break
        reached[rows] = here
        share = reached.clip(0, 1)
        # Rounding leaves some rows a hair inside the margin, which costs much if c is large. A stretch clears them.
        stretched = shortfall - 1e-12 * (1 - shortfall)
        losses = np.maximum(stretched, 0)
        objective = penalty @ theta**2 / 2 + c @ losses
        gap = c @ (losses - share * stretched) / objective
        if gap < 1e-11:
            rows = np.flatnonzero(share)
            bound = _lower_bound(A.T.take(rows, axis=1).T, penalty, signs[rows], (c * share)[rows])
            if objective - bound < 2e-11 * objective:
                return Solution(theta * (1 + 1e-12), True)
        gap, width = min(gap, 1), max(width / _NARROWING, 1e-7)
    return Solution(theta, False)


def _minimise_rounded(
    Z: Floats, penalty: Floats, c: Floats, width: float, theta: Floats, position: Floats, pull: Any, tolerance: float
) -> tuple[Floats, Floats, bool]:
    """Newton's method on a piecewise quadratic, whose gradient is ``penalty * theta - pull - Z @ (c * share)``.

    Z holds the rows times their signs as its columns. `position` falls by 1 as a margin grows by `width`.
    """
    root, ridge = np.sqrt(c / width), np.diag(penalty)
    share = position.clip(0, 1)
    for _ in range(min(_MAX_NEWTON, _MAX_STEPS)):
        curved = (share == position).nonzero()[0]
        weighted = Z.take(curved, axis=1)
        weighted *= root[curved]
        system = weighted @ weighted.T + ridge
        system[-1, -1] = system[-1, -1] or c.mean() / width
        system.flat[:: len(system) + 1] *= 1 + 1e-13  # for dependent columns too large for the penalty to tell apart
        outside, alpha = penalty * theta - pull, c * share
        descent = Z @ alpha - outside
        try:
            step = np.linalg.solve(system, descent)
        except np.linalg.LinAlgError:
            break
        gain = descent @ step
        if not gain > 1e-22 * (scale := alpha.sum()):
            return theta, position, bool(gain >= 0)
        change = step @ Z
        pulls, bend, base = c * change, penalty @ step**2, outside @ step
        change /= -width

        # The slope along the step is piecewise linear and rising. Newton's method, kept in a bracket, finds its zero.
        length, low, high = 1.0, 0.0, np.inf
        for _ in range(50):
            moved = position + length * change
            share = moved.clip(0, 1)
            slope = base + length * bend - pulls @ share
            if abs(slope) < 0.1 * gain + 1e-15 * scale:
                break
            low, high = (length, high) if slope < 0 else (low, length)
            guess = length - slope / (bend - (pulls * change) @ (share == moved))
            length = guess if low < guess < high else min((low + high) / 2, 4 * length)
        else:
            break
        theta, position = theta + length * step, moved
        if gain < tolerance * scale or (length == 1 and abs(slope) < 1e-9 * gain + 1e-17 * scale):
            return theta, position, True
    return theta, position, False


def _by_interior_point(data: Conditioned, signs: Floats, c: Floats) -> Solution:
    """Mehrotra's predictor-corrector method, whose steps grow in number with the rows.

    The constraints are ``signs * f + shortfall - 1 = surplus``, with both non-negative. Their
    multipliers are ``c - alpha`` and ``alpha``.
    """
    A, penalty, n = data.matrix, data.penalty, len(signs)
    theta = np.zeros(A.shape[1])
    # A row far out starts light and far from its margin, unless the penalty keeps that column's effect small.
    wild = np.maximum((np.abs(A[:, :-1]) * np.minimum(data.size * c.sum() ** 0.5, 1)).max(axis=1, initial=0) / 100, 1)
    state = np.array([wild, np.full(n, 2.0), c / 2 / wild, c - c / 2 / wild])
    primal, dual = state[:2], state[2:]
    (surplus, shortfall), (alpha, spare) = primal, dual
    change = np.empty_like(state)
    best, least = theta, np.inf
    bound, last_gap = -np.inf, np.inf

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

    for _ in range(_MAX_STEPS):
        margins = signs * (A @ theta)
        products = primal * dual
        gap = products.sum()
        objective = penalty @ theta**2 / 2 + c @ np.maximum(1 - margins, 0)
        if objective < least:
            best, least = theta, objective
        if gap < 1e-4 * least:
            bound = max(bound, _lower_bound(A, penalty, signs, alpha))
        finished = gap < 1e-11 * least and least - bound < 1e-9 * least
        stalled = (
            gap < 1e-6 * least and gap > 0.9 * last_gap and least - bound < 1e-5 * least
        )  # at the limit of rounding
        if finished or stalled or not gap > 1e-50 * least:
            break
        last_gap = gap
        residual = margins + shortfall - surplus - 1
        curvature = 1 / (primal / dual).sum(axis=0)
        solve = _newton_system(data, curvature)
        _, limit = direction(-products, 1)
        trial = state + change / max(limit, 1)
        centring = (np.vdot(trial[:2], trial[2:]) / gap) ** 3 * gap / (2 * n)
        target = centring - products - change[:2] * change[2:] / max(limit, 1)
        step, limit = direction(target, 2 if gap < 1e-3 * least else 1)
        length = 1 / max(limit / 0.995, 1)
        theta = theta + length * step
        state += length * change
    return Solution(best, bool(least - bound < 1e-5 * least))


def _best_bias(f: Floats, signs: Floats, c: Floats) -> float:
    """The bias of least hinge loss; the middle one, as in libsvm, if there is an interval of them."""
    kinks = signs - f
    order = kinks.argsort()
    positive = c[signs > 0].sum()
    slope = c[order].cumsum() - positive  # just after each kink
    flat = 1e-12 * min(positive, c[signs < 0].sum())
    ends = np.minimum(np.searchsorted(slope, [-flat, flat]), len(f) - 1)
    return float(kinks[order[ends]].mean())


def solve_logistic(data: Conditioned, target: Floats, c: Floats) -> Solution:
    """Cross-entropy against `target` probabilities, by Newton's method with backtracking."""
    A, penalty = data.matrix, data.penalty

    def objective(theta: Floats) -> float:
        return float(penalty @ theta**2 / 2 + c @ cross_entropy(A @ theta, target))

    theta = np.zeros(A.shape[1])
    value = objective(theta)
    for _ in range(_MAX_STEPS):
        f = A @ theta
        p, q = sigmoid(f), sigmoid(f, -1)
        gradient = penalty * theta + (c * ((1 - target) * p - target * q)) @ A
        step = -_newton_system(data, c * p * q)(gradient)
        gain = -gradient @ step
        rounding = 1e-15 * (value + (c * np.abs(p - target)) @ (np.abs(A) @ np.abs(theta)))
        # A row far out can hide a whole column while its own loss fades, so its score has to settle too.
        settled = (np.abs(A @ step) <= 1e-4 * (1 + np.abs(f))).all()
        if settled and gain <= max(1e-13 * value, rounding):
            return Solution(theta + step, True)
        for length in 0.5 ** np.arange(50):
            if (reached := objective(theta + length * step)) <= value - 1e-4 * length * gain + rounding:
                break
        else:
            return Solution(theta, False)
        theta, value = theta + length * step, reached
    return Solution(theta, False)


@np.errstate(all="ignore")
def fit_logistic_curve(x: Floats, target: Floats, weights: Floats) -> tuple[float, float]:
    """The slope and offset, both unpenalised, of the logistic curve that best fits `target` probabilities."""
    data = Conditioned(x[:, None])
    data.penalty[:] = 0
    slope, offset = data.coefficients(solve_logistic(data, target, weights).theta)
    return slope[0], offset
