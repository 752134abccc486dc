"""The folds inside a fit, whose learners score the rows that they did not see."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._inputs.arrays import Array
from ...typing import Floats, Integers
from ..learners.problems import Problem
from ..learners.template import Trainer
from ..training import TrainingSet

N_FOLDS = 5
# A side of two rows can spare one only beside this many. Against fewer, the loss of half its rows tilts the learner
# so far that both sides' held-out rows seem to be on the wrong side.
_MANY = 10
# The quantiles of the weight at which rows are taken, to compare two learners' mean scores. They avoid round
# fractions, where rounding would choose between two rows.
_QUANTILES = (np.arange(200) + 1 / np.pi) / 200


FoldLearner = Callable[[Integers], Floats]  # some training rows' scores: (n,), or (L, n) on a path


class InnerFolds:
    """The rows, dealt out to the folds in turn, one class after another.

    Every learner has the same folds. A row that stands for several is dealt out like that many copies of it.
    """

    def __init__(self, data: TrainingSet) -> None:
        self.counts = np.ones(len(data.rows)) if data.counts is None else data.counts
        order = np.concatenate(data.members)
        self.ends = np.empty(len(order))  # how many have been dealt out after each row
        self.ends[order] = self.counts[order].cumsum()

    def held_out(self, rows: Integers) -> Floats:
        """(folds, n): how many of each row's copies each fold holds."""
        turns = np.arange(N_FOLDS)[:, None]
        ends = self.ends[rows]
        return (ends + turns) // N_FOLDS - (ends - self.counts[rows] + turns) // N_FOLDS

    def learners(self, trainer: Trainer[Any], problem: Problem, fitted: Any, scores: Floats) -> list[FoldLearner]:
        """For each fold, a learner like `fitted` that was trained without it. `scores` are those of `fitted`.

        Each is shifted to have the mean score of `fitted`, on rows that both were trained on. A strongly regularised
        learner's intercept can otherwise move from fold to fold by far more than its scores vary.
        """
        learners: list[FoldLearner] = []
        for held in self.held_out(problem.rows):
            part = self._without(problem, held)
            if part is None:
                learners.append(partial(trainer.scores, fitted))
                continue
            learner = trainer.fit(part, like=fitted)
            places, repeats = np.unique(part.v.cumsum().searchsorted(_QUANTILES), return_counts=True)
            rows = part.rows[places]
            gaps = scores[..., problem.rows.searchsorted(rows)] - trainer.scores(learner, rows)
            shift = np.average(gaps, axis=-1, weights=repeats, keepdims=True)
            learners.append(partial(_shifted_scores, trainer, learner, shift))
        return learners

    def spare_sides(self, problem: Problem) -> list[Array]:
        """Masks of the sides that have enough rows to hold some out."""
        counts = self.counts[problem.rows]
        fewest = 2 if counts.sum() >= _MANY + 2 else 3
        return [side for side in (problem.signs > 0, problem.signs < 0) if counts[side].sum() >= fewest]

    def _without(self, problem: Problem, held: Floats) -> Problem | None:
        """The problem without the `held` copies of its rows, or None if it can spare none of them.

        Each side keeps its total weight, and the problem its n, so that the objective is the whole one's but for
        sampling. One row more on a side can otherwise change which side an SVM gives most rows to.
        """
        counts = self.counts[problem.rows]
        kept = counts.copy()
        v = problem.v.copy()
        for side in self.spare_sides(problem):
            if held[side].sum() < counts[side].sum():
                kept[side] -= held[side]
                remaining = v[side] * (kept[side] / counts[side])
                v[side] = remaining / remaining.sum() * v[side].sum()
        if np.array_equal(kept, counts):
            return None
        seen = kept > 0
        part_counts = None if problem.counts is None else kept[seen]
        return Problem(problem.rows[seen], problem.signs[seen], v[seen], problem.n, part_counts)


def _shifted_scores(trainer: Trainer[Any], learner: Any, shift: Floats, rows: Integers) -> Floats:
    return trainer.scores(learner, rows) + shift
