"""The softmax that gives the posteriors of a code that does not suit coupling."""

from collections.abc import Sequence

import numpy as np

from ..._decoding.plan import Plan
from ..._decoding.rule import Rule
from ..._inputs.weights import shares
from ..._running.blocks import block_rows
from ...typing import Floats
from ..learners.logistic import sigmoid
from ..learners.problems import Problems
from .inner_folds import FoldLearner, InnerFolds
from .posterior import softmax

_ROWS = 5000  # enough for one number, to about 2%


class SoftmaxSample:
    """Every learner's out-of-fold scores for the same sample of the training rows."""

    def __init__(self, problems: Problems, folds: InnerFolds, path: tuple[int, ...]) -> None:
        data = problems.data
        rows = np.sort(np.random.RandomState(0).permutation(len(data.rows))[:_ROWS])  # the same on every run
        held = folds.held_out(rows)
        self.folds, places = np.nonzero(held)
        self.rows = rows[places]
        self.truth = data.truth[self.rows]
        share_of_row = held[self.folds, places] / folds.counts[self.rows]
        self.v = shares(problems.weights[self.rows] * share_of_row)
        self.n = held.sum()
        self.scores = np.full((*path, len(self.rows), problems.coding.shape[1]), np.nan)

    def record(self, j: int, learners: list[FoldLearner]) -> None:
        """Score the sample for column j, with the `learners` of the folds."""
        for fold in np.unique(self.folds):
            own = self.folds == fold
            self.scores[..., own, j] = learners[fold].scores(self.rows[own])

    def temperature(self, plan: Plan, sigmoids: Floats, absent: Sequence[int]) -> Floats:
        """Of shape (), or (L,) for a path."""
        slope, offset = sigmoids[..., None, :]
        probabilities = sigmoid(self.scores, slope, offset)
        path = probabilities.shape[:-2]
        return np.reshape([self._fit(plan, probabilities[point], absent) for point in np.ndindex(path)], path)

    @np.errstate(all="ignore")
    def _fit(self, plan: Plan, probabilities: Floats, absent: Sequence[int]) -> float:
        """The temperature of least cross-entropy for the softmax of the quadratic negated losses.

        As in Platt's method the targets are smoothed, by one row's worth, which keeps it above 0 if no row is wrong.
        """
        K = len(plan.coding)
        smoothing = 1 / (self.n + 2)
        size = block_rows(K, 1 << 21)
        truth, v = self.truth, self.v

        def derivatives(sharpness: float) -> Floats:
            """The first two, by 1 / temperature."""
            total = np.zeros(2)
            for rows in (slice(start, start + size) for start in range(0, len(truth), size)):
                values = np.empty((len(truth[rows]), K))
                plan.kernel.decode(Rule("quadratic").numbers, probabilities[rows], values, None)
                values[:, absent] = np.nan
                p, known = values * sharpness, ~np.isnan(values)
                softmax(p)
                values = np.where(known, values - values[np.arange(len(values)), truth[rows], None], 0)
                mean = np.einsum("ik,ik->i", p, values)
                target = smoothing * values.sum(axis=1) / known.sum(axis=1)
                total += np.nan_to_num([mean - target, np.einsum("ik,ik,ik->i", p, values, values) - mean**2]) @ v[rows]
            return total

        low, high, sharpness = 1e-3, 1e7, float(plan.coding.shape[1])
        for _ in range(60):  # Newton's method, kept inside a shrinking bracket
            slope, curvature = derivatives(sharpness)
            low, high = (low, sharpness) if slope > 0 else (sharpness, high)
            step = sharpness - slope / curvature
            sharpness, before = step if low <= step <= high else (low * high) ** 0.5, sharpness
            if abs(sharpness / before - 1) < 1e-6:
                break
        return 1 / sharpness
