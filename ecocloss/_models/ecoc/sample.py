"""What is fitted to all the learners' probabilities at once: a softmax's temperature, or a hedge for coupling."""

from collections.abc import Callable

import numpy as np

from ..._decoding.coupling import Coupling
from ..._decoding.plan import Plan
from ..._decoding.rule import Rule
from ..._evaluation.temperature import best_temperature
from ..._inputs.weights import shares
from ...typing import Floats, Integers
from ..learners.problems import Problems
from .calibration import N_FOLDS, InnerFolds
from .posterior import trained_rows

_ROWS = 5000  # enough for one number, to about 2%
_CONTRADICTION = 1e-3  # between a learner's probability and the coupled one


class OutOfFoldSample:
    """Every learner's out-of-fold scores for the same sample of the training rows."""

    def __init__(self, problems: Problems, folds: InnerFolds, path: tuple[int, ...]) -> None:
        data = problems.data
        self.problems = problems
        self.path = path
        rows = np.sort(np.random.RandomState(0).permutation(len(data.rows))[:_ROWS])  # the same on every run
        held = folds.held_out(rows)
        fold, places = np.nonzero(held)
        rows = rows[places]
        self.rows_by_fold = [rows[fold == each] for each in range(N_FOLDS)]
        self.truth = data.truth[rows]
        self.v = shares(problems.weights[rows] * (held[fold, places] / problems.counts[rows]))
        self.one_row = 1 / (held.sum() + 2)  # the chance of what no row showed, by Laplace's rule
        self.scores = np.full((*path, len(rows), problems.coding.shape[1]), np.nan)

    def record(self, columns: Integers, scores: Floats) -> None:
        """Keep the (L, B, n) scores of the learners of some columns."""
        self.scores[..., columns] = scores.transpose(0, 2, 1).reshape(*self.path, len(self.truth), -1)

    @np.errstate(all="ignore")
    def _at_each_point(self, fit: Callable[[Floats], float], sigmoids: Floats) -> Floats:
        """What is fitted to the (n, B) probabilities: of shape (), or (L,) on a path."""
        slope, offset = sigmoids[..., None, :]
        probabilities = 1 / (1 + np.exp(-slope * self.scores - offset))
        return np.reshape([fit(probabilities[point]) for point in np.ndindex(self.path)], self.path)

    def temperature(self, sigmoids: Floats) -> Floats:
        """For the softmax of the quadratic negated losses. As in Platt's method, the targets are smoothed."""
        plan = Plan(self.problems.coding)
        K = len(plan.coding)

        def fit(probabilities: Floats) -> float:
            def neg_losses(rows: slice) -> Floats:
                values = np.empty((len(probabilities[rows]), K))
                plan.kernel.decode(Rule("quadratic").numbers, probabilities[rows], values, None)
                values[:, self.problems.data.absent] = np.nan
                return values

            return best_temperature(neg_losses, K, self.truth, self.v, smoothing=self.one_row)

        return self._at_each_point(fit, sigmoids)

    def prior_share(self, sigmoids: Floats, learner_weight: Floats) -> Floats:
        """How much of the prior to mix into an ordinal code's coupled posteriors: 0, unless its learners contradict.

        A class's probability is the difference between two learners'. Where their curves cross it is exactly 0, and
        yet rows of that class do turn up there.
        """
        absent = self.problems.data.absent
        coding = trained_rows(self.problems.coding, absent)
        coupling = Coupling(coding, learner_weight)
        places = self.truth - np.searchsorted(absent, self.truth)
        candidates = np.geomspace(self.one_row, 1, 40)[:, None]  # each at most a quarter above the last, for 5,000 rows

        def fit(probabilities: Floats) -> float:
            posteriors = np.empty((len(probabilities), len(coding)))
            for start in range(0, len(posteriors), coupling.block_size):
                rows = slice(start, start + coupling.block_size)
                coupling.couple(probabilities[rows], posteriors[rows])
            if not (np.abs(posteriors @ (coding > 0) - probabilities) > _CONTRADICTION).any():
                return 0.0
            own = posteriors[np.arange(len(places)), places]
            mixed = (1 - candidates) * own + candidates * self.problems.prior[self.truth]
            return float(candidates[(np.log(mixed + 1e-300) @ self.v).argmax(), 0])

        return self._at_each_point(fit, sigmoids)
