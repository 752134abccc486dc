"""The linear SVM by the augmented Lagrangian method (Hestenes 1969; Rockafellar 1976).

Each round minimises a hinge that is rounded off over a `width`, and shifted by the last round's multipliers
``alpha = c * share``. The shift makes the error fall faster than the width does, so that need not become tiny.
A row's `position` is its share before that is clipped to [0, 1]; it falls by 1 as its margin grows by the width.
"""

from typing import NamedTuple

import numpy as np

from ...._running.blocks import check_interrupt
from ....typing import Floats, Integers
from .conditioning import Conditioned
from .interior_point import lower_bound
from .newton import Solution

_MAX_ROUNDS = 25  # about 10 are needed
_MAX_NEWTON = 100  # steps in a round, of which about 10 are needed
_FEW_ROWS = 600  # too few for leaving some out to save time
_NARROWING = 5  # of the width in each round; more takes more Newton steps in all


class _Minimum(NamedTuple):
    theta: Floats
    position: Floats
    found: bool


class Multipliers:
    """Only the rows near the margin are visited. Each solution starts from the last."""

    def __init__(self, data: Conditioned, signs: Floats) -> None:
        self.A = data.matrix
        self.penalty = data.penalty
        self.signs = signs
        self.few = max(_FEW_ROWS, 16 * len(data.penalty))
        self.theta = np.zeros(len(data.penalty))
        self.share = np.zeros(len(signs))
        self.n_near = len(signs)

    def solve(self, c: Floats) -> Solution:
        theta = self.theta
        share = self.share
        width = 2.0
        if not theta.any() and len(c) > 8 * self.few:
            width = 0.5
            theta = self._from_a_sample(c, widths=(2.0, width))
        shortfall = 1 - self.signs * (self.A @ theta)
        self.n_near = len(c)
        gap = 1.0
        for _ in range(_MAX_ROUNDS):
            minimum, shortfall = self._round(c, theta, share, shortfall, width, gap**2 * 1e-3)
            if not minimum.found:
                break
            theta = minimum.theta
            share = minimum.position.clip(0, 1)

            # Rounding leaves some rows a hair inside the margin, which costs much if c is large. A stretch clears them.
            stretched = shortfall - 1e-12 * (1 - shortfall)
            losses = np.maximum(stretched, 0)
            objective = self.penalty @ theta**2 / 2 + c @ losses
            gap = min(c @ (losses - share * stretched) / objective, 1)
            if gap < 1e-11 and objective - self._bound(c * share) < 2e-11 * objective:
                self.theta = theta
                self.share = share
                return Solution(theta * (1 + 1e-12), True)
            width = max(width / _NARROWING, 1e-7)
        return Solution(theta, False)

    def _signed_rows(self, rows: Integers) -> Floats:
        """(p, n): the rows times their signs, as columns."""
        Z = self.A.T.take(rows, axis=1)
        Z *= self.signs[rows]
        return Z

    def _bound(self, alpha: Floats) -> float:
        rows = np.flatnonzero(alpha)
        return lower_bound(self.A.T.take(rows, axis=1).T, self.penalty, self.signs[rows], alpha[rows])

    def _from_a_sample(self, c: Floats, widths: tuple[float, ...]) -> Floats:
        """Coefficients in the neighbourhood of the optimum."""
        n = len(c)
        rows = np.sort(np.random.default_rng(0).choice(n, max(n // 16, 4 * self.few), replace=False))
        Z = self._signed_rows(rows)
        weights = c[rows] * (c.sum() / c[rows].sum())
        theta = self.theta
        for width in widths:
            theta = _minimise(Z, self.penalty, weights, width, theta, (1 - theta @ Z) / width, 0, 1e-3).theta
        return theta

    def _round(
        self, c: Floats, theta: Floats, share: Floats, shortfall: Floats, width: float, tolerance: float
    ) -> tuple[_Minimum, Floats]:
        """The minimum for one width, and every row's shortfall from its margin there."""
        n = len(c)
        position = share + shortfall / width
        distance = np.abs(position - 0.5)
        if theta.any():
            self.n_near = min(self.n_near, max(self.few, 2 * int(np.count_nonzero(distance < 1))))
        near = np.zeros(n, bool)
        while True:  # until no far row has strayed from where it was assumed to be
            if 2 * self.n_near < n:
                near |= distance <= np.partition(distance, self.n_near - 1)[self.n_near - 1]
            else:
                near[:] = True
            rows = np.flatnonzero(near)
            beyond = ~near & (position > 0.5)  # these rows pull with all their weight, and the other far rows with none
            pull = (beyond * c * self.signs) @ self.A if len(rows) < n else 0
            Z = self._signed_rows(rows)
            start = share[rows] + (1 - theta @ Z) / width
            minimum = _minimise(Z, self.penalty, c[rows], width, theta, start, pull, tolerance)

            shortfall = 1 - self.signs * (self.A @ minimum.theta)
            reached = share + shortfall / width
            strayed = ~near & np.where(beyond, reached < 1, reached > 0)
            n_strayed = np.count_nonzero(strayed)
            if not n_strayed:
                reached[rows] = minimum.position
                return minimum._replace(position=reached), shortfall
            if n_strayed < len(rows) / 4:
                near |= strayed
                theta = minimum.theta
            else:
                self.n_near = 4 * len(rows)


def _minimise(
    Z: Floats,
    penalty: Floats,
    c: Floats,
    width: float,
    theta: Floats,
    position: Floats,
    pull: Floats | float,
    tolerance: float,
) -> _Minimum:
    """Newton's method on a piecewise quadratic, whose gradient is ``penalty * theta - pull - Z @ (c * share)``."""
    root = np.sqrt(c / width)
    ridge = np.diag(penalty)
    share = position.clip(0, 1)
    for _ in range(_MAX_NEWTON):
        check_interrupt()
        curved = (share == position).nonzero()[0]
        weighted = Z.take(curved, axis=1)
        weighted *= root[curved]
        system = weighted @ weighted.T + ridge
        system[-1, -1] = system[-1, -1] or c.mean() / width  # with no row on the curve, the intercept has none
        system.flat[:: len(system) + 1] *= 1 + 1e-13  # for dependent columns too large for the penalty to tell apart
        outside = penalty * theta - pull
        alpha = c * share
        descent = Z @ alpha - outside
        try:
            step = np.linalg.solve(system, descent)
        except np.linalg.LinAlgError:
            break
        gain = descent @ step
        scale = alpha.sum()
        if not gain > 1e-22 * scale:
            return _Minimum(theta, position, bool(gain >= 0))

        # The slope along the step is piecewise linear and rising. Newton's method, kept in a bracket, finds its zero.
        change = step @ Z
        pulls = c * change
        change /= -width
        bend = penalty @ step**2
        base = outside @ step
        length = 1.0
        low = 0.0
        high = np.inf
        for _ in range(50):
            moved = position + length * change
            share = moved.clip(0, 1)
            slope = base + length * bend - pulls @ share
            if abs(slope) < 0.1 * gain + 1e-15 * scale:
                break
            if slope < 0:
                low = length
            else:
                high = length
            guess = length - slope / (bend - (pulls * change) @ (share == moved))
            length = guess if low < guess < high else min((low + high) / 2, 4 * length)
        else:
            break
        theta = theta + length * step
        position = moved
        if gain < tolerance * scale or (length == 1 and abs(slope) < 1e-9 * gain + 1e-17 * scale):
            return _Minimum(theta, position, True)
    return _Minimum(theta, position, False)
