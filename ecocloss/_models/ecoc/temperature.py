"""The softmax that gives the posteriors of a code that does not suit coupling."""

from collections.abc import Sequence

import numpy as np

from ..._decoding.plan import Plan
from ..._decoding.rule import Rule
from ..._evaluation.temperature import best_temperature
from ..._inputs.weights import shares
from ...typing import Floats
from ..learners.logistic import sigmoid
from ..learners.problems import Problems
from .inner_folds import FoldLearner, InnerFolds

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

    def _fit(self, plan: Plan, probabilities: Floats, absent: Sequence[int]) -> float:
        """As in Platt's method the targets are smoothed, by one row's worth."""
        K = len(plan.coding)

        def neg_losses(rows: slice) -> Floats:
            values = np.empty((len(probabilities[rows]), K))
            plan.kernel.decode(Rule("quadratic").numbers, probabilities[rows], values, None)
            values[:, absent] = np.nan
            return values

        return best_temperature(neg_losses, K, self.truth, self.v, smoothing=1 / (self.n + 2))
