"""Ridge-penalised linear SVM and logistic fits, for data that is small in rows or in columns.

Both minimise ``sum_i c_i loss_i + |beta|^2 / 2`` with an unpenalised bias, by Newton steps, so the
scales of the columns do not matter.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Floats
from .._running.blocks import block_rows

MAX_SIDE = 3000  # of the square system that every step solves
_MAX_STEPS = 200
_WORK = 1 << 32  # multiplications in one call to LAPACK or BLAS, which Ctrl-C cannot interrupt


class Solution(NamedTuple):
    theta: Floats  # the coefficients of a Design's columns, the bias last
    converged: bool


class Design:
    """Predictors as the solvers want them: centred, no wider than tall, of size 1, with a column of ones."""

    def __init__(self, X: Floats) -> None:
        self.centre = X[0] + (X - X[0]).mean(axis=0)
        X = X - self.centre
        size = np.abs(X).max(axis=0)
        self.varying = np.flatnonzero(size > 1e-100)  # the penalty leaves nothing of a smaller column
        self.varying = self.varying[np.argsort(-size[self.varying], kind="stable")]  # as a graded QR needs
        X = X[:, self.varying]

        # With more columns than rows, beta lies in the span of the rows: X = R'Q', found in pieces.
        self.bases: list[Floats] = []
        if X.shape[1] > len(X):
            triangle, step = np.empty((0, len(X))), max(len(X), _WORK // len(X) ** 2)
            for start in range(0, X.shape[1], step):
                basis, triangle = np.linalg.qr(np.vstack([triangle, X[:, start : start + step].T]))
                self.bases.append(basis)
            X = triangle.T
        self.size = np.maximum(np.abs(X).max(axis=0), 1e-100)
        self.matrix = np.ones((len(X), X.shape[1] + 1), order="F")
        np.divide(X, self.size, out=self.matrix[:, :-1])
        self.penalty = np.append(self.size**-2.0, 0)

    def coefficients(self, theta: Floats) -> tuple[Floats, float]:
        """beta and the bias, for the columns as they were given."""
        reduced, tails = theta[:-1] / self.size, []
        for basis in self.bases[:0:-1]:
            reduced, tail = np.split(basis @ reduced, [len(reduced)])
            tails.append(tail)
        beta = np.zeros(len(self.centre))
        beta[self.varying] = np.concatenate([self.bases[0] @ reduced if self.bases else reduced, *tails[::-1]])
        return beta, theta[-1] - self.centre @ beta


def _newton_system(design: Design, curvature: Floats) -> Callable[[Floats], Floats]:
    """A solver for diag(penalty) + A' diag(curvature) A."""
    A, root = design.matrix, np.sqrt(curvature)[:, None]
    system = np.diag(design.penalty)
    step = block_rows(A.shape[1] ** 2, _WORK)
    for start in range(0, len(A), step):
        weighted = A[start : start + step] * root[start : start + step]
        system += weighted.T @ weighted
    unit = 1 / np.sqrt(np.maximum(system.diagonal(), 1e-300))
    system *= unit
    system *= unit[:, None]
    np.fill_diagonal(system, 1 + 2e-15)  # repeated columns may be too large for the penalty to tell apart
    return lambda right: unit * np.linalg.solve(system, unit * right)


def solve_svm(design: Design, signs: Floats, c: Floats) -> Solution:
    """Hinge loss, by Mehrotra's predictor-corrector interior-point method.

    The constraints are ``signs * f + shortfall - 1 = surplus``, with both non-negative. Their
    multipliers are ``c - alpha`` and ``alpha``.
    """
    A, penalty, n = design.matrix, design.penalty, len(signs)
    theta = np.zeros(A.shape[1])
    state = np.array([np.ones(n), np.full(n, 2.0), c / 2, c / 2])
    primal, dual = state[:2], state[2:]
    (surplus, shortfall), (alpha, spare) = primal, dual
    change = np.empty_like(state)
    best, least = theta, np.inf
    infeasible = 1.0  # the share of the first dual residual that is left; steps shrink it linearly

    def direction(target: Floats) -> tuple[Floats, float]:
        """The step that adds `target` to primal * dual, put in `change`, and the reciprocal of its limit."""
        pull = curvature * (target[0] / alpha - target[1] / spare - residual)
        step = solve((signs * (alpha + pull)) @ A - penalty * theta)
        change[2] = pull - curvature * signs * (A @ step)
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
        if not np.isfinite(gap) or (gap < 1e-11 * least and infeasible < 1e-11):
            break
        residual = margins + shortfall - surplus - 1
        curvature = 1 / (primal / dual).sum(axis=0)
        solve = _newton_system(design, curvature)
        _, limit = direction(-products)
        trial = state + change / max(limit, 1)
        centring = (np.vdot(trial[:2], trial[2:]) / gap) ** 3 * gap / (2 * n)
        step, limit = direction(centring - products - change[:2] * change[2:] / max(limit, 1))
        length = 1 / max(limit / 0.995, 1)
        theta = theta + length * step
        state += length * change
        infeasible *= 1 - length
    converged = gap < 1e-7 * least and infeasible < 1e-7
    return Solution(np.append(best[:-1], _best_bias(A[:, :-1] @ best[:-1], signs, c)), bool(converged))


def _best_bias(f: Floats, signs: Floats, c: Floats) -> float:
    """The bias of least hinge loss; the middle one, as in libsvm, if there is an interval of them."""
    kinks = signs - f
    order = kinks.argsort()
    positive = c[signs > 0].sum()
    slope = c[order].cumsum() - positive  # just after each kink
    flat = 1e-12 * min(positive, c[signs < 0].sum())
    ends = np.minimum(np.searchsorted(slope, [-flat, flat]), len(f) - 1)
    return float(kinks[order[ends]].mean())


@np.errstate(all="ignore")
def sigmoid(x: Floats, slope: Any = 1, offset: Any = 0) -> Floats:
    out = x * -slope
    out -= offset
    np.exp(out, out=out)
    out += 1
    return np.reciprocal(out, out=out)


def solve_logistic(design: Design, target: Floats, c: Floats) -> Solution:
    """Cross-entropy against `target` probabilities, by Newton's method with backtracking."""
    A, penalty = design.matrix, design.penalty

    def objective(theta: Floats) -> float:
        f = A @ theta
        terms = np.log1p(np.exp(-np.abs(f))) + np.where(f > 0, (1 - target) * f, -target * f)
        return float(penalty @ theta**2 / 2 + c @ terms)

    theta = np.zeros(A.shape[1])
    value = objective(theta)
    for _ in range(_MAX_STEPS):
        f = A @ theta
        p, q = sigmoid(f), sigmoid(f, -1)
        gradient = penalty * theta + (c * ((1 - target) * p - target * q)) @ A
        step = -_newton_system(design, c * p * q)(gradient)
        gain = -gradient @ step
        if gain <= 1e-13 * value:
            return Solution(theta + step, True)
        for length in 0.5 ** np.arange(50):
            if (reached := objective(theta + length * step)) <= value - 1e-4 * length * gain:
                break
        else:
            return Solution(theta, bool(gain < 1e-8 * value))
        theta, value = theta + length * step, reached
    return Solution(theta, False)


@np.errstate(all="ignore")
def fit_sigmoid(scores: Floats, signs: Floats, weights: Floats) -> tuple[float, float]:
    """Platt's slope and offset. His smoothed targets keep them finite when the scores separate the sides."""
    positives, negatives = (signs > 0).sum(), (signs < 0).sum()
    target = np.where(signs > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    design = Design(scores[:, None])
    design.penalty[:] = 0
    slope, offset = design.coefficients(solve_logistic(design, target, weights).theta)
    return slope[0], offset
