"""Exact Newton steps on conditioned columns, and logistic regression by them."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...._running.blocks import block_rows, check_interrupt
from ....typing import Floats
from ..logistic import cross_entropy, sigmoid
from .conditioning import WORK, Conditioned
from .methods import Method, Plane

MAX_STEPS = 500


class Solution(NamedTuple):
    theta: Floats  # the coefficients of the conditioned columns, the intercept last
    converged: bool


def newton_system(data: Conditioned, curvature: Floats) -> Callable[[Floats], Floats]:
    """A solver for diag(penalty) + A' diag(curvature) A."""
    A = data.matrix
    root = np.sqrt(curvature)[:, None]
    step = max(block_rows(A.shape[1] ** 2, WORK), A.shape[1])
    blocks = [slice(start, start + step) for start in range(0, len(A), step)]
    system = np.diag(data.penalty)
    for rows in blocks:
        check_interrupt()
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
    upper = np.diag(np.maximum(np.sqrt(data.penalty) * unit, 1e-14))
    for rows in blocks:
        upper = np.asarray(np.linalg.qr(np.vstack([A[rows] * root[rows] * unit, upper]), mode="r"))
    lower = upper.T[::-1, ::-1]  # reversed, it is upper triangular too, so LU is just back substitution

    def solve(right: Floats) -> Floats:
        halfway = np.linalg.solve(lower, (unit * right)[::-1])[::-1]
        return unit * np.linalg.solve(upper, halfway)

    return solve


class ExactLogistic(Method):
    def __init__(self, X: Floats, signs: Floats) -> None:
        self.data = Conditioned(X)
        self.target = (signs + 1) / 2
        self.theta = np.zeros(len(self.data.penalty))

    def solve(self, c: Floats) -> Plane | None:
        self.theta, converged = _minimise(self.data, self.target, c, self.theta)
        return self.data.plane(self.theta) if converged and self.data.reproduces(self.theta) else None


@np.errstate(all="ignore")
def fit_logistic_curve(x: Floats, target: Floats, weights: Floats) -> tuple[float, float]:
    """The slope and offset, both unpenalised, of the logistic curve that best fits `target` probabilities."""
    data = Conditioned(x[:, None])
    data.penalty[:] = 0
    coef, intercept = data.plane(_minimise(data, target, weights, np.zeros(len(data.penalty))).theta)
    return coef[0], intercept


def _minimise(data: Conditioned, target: Floats, c: Floats, theta: Floats) -> Solution:
    """Cross-entropy against `target` probabilities, by Newton's method with backtracking, from `theta`."""
    A = data.matrix

    def objective(theta: Floats) -> float:
        return float(data.penalty @ theta**2 / 2 + c @ cross_entropy(A @ theta, target))

    value = objective(theta)
    for _ in range(MAX_STEPS):
        f = A @ theta
        p = sigmoid(f)
        q = sigmoid(f, -1)  # 1 - p would lose its digits
        gradient = data.penalty * theta + (c * ((1 - target) * p - target * q)) @ A
        step = -newton_system(data, c * p * q)(gradient)
        gain = -gradient @ step
        rounding = 1e-15 * (value + (c * np.abs(p - target)) @ (np.abs(A) @ np.abs(theta)))
        # A row far out can hide a whole column while its own loss fades, so its score has to settle too.
        settled = (np.abs(A @ step) <= 1e-4 * (1 + np.abs(f))).all()
        if settled and gain <= max(1e-13 * value, rounding):
            return Solution(theta + step, True)
        for length in 0.5 ** np.arange(50):
            reached = objective(theta + length * step)
            if reached <= value - 1e-4 * length * gain + rounding:
                break
        else:
            return Solution(theta, False)
        theta = theta + length * step
        value = reached
    return Solution(theta, False)
