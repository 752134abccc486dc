"""The folds inside a fit, whose learners score the rows that they did not see."""

from typing import Any

import numpy as np

from ...typing import Floats, Integers
from ..learners.problems import Problem
from ..learners.template import Trainer
from ..training import TrainingSet

N_FOLDS = 5
_FEWEST = 3  # rows that a side needs to spare one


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

    def learners(self, trainer: Trainer[Any], problem: Problem, fitted: Any) -> list[Any]:
        """For each fold, a learner like `fitted` that was trained without it."""
        parts = (self._without(problem, held) for held in self.held_out(problem.rows))
        return [fitted if part is None else trainer.fit(part, like=fitted) for part in parts]

    def _without(self, problem: Problem, held: Floats) -> Problem | None:
        """The problem without the `held` copies of its rows, or None if it can spare none of them.

        Each side keeps its total weight, and the problem its n. Otherwise the intercept would move from fold to
        fold, which can hide all that a strongly regularised learner knows.
        """
        counts = self.counts[problem.rows]
        kept = counts.copy()
        v = problem.v.copy()
        for side in (problem.signs > 0, problem.signs < 0):
            if counts[side].sum() >= _FEWEST and held[side].sum() < counts[side].sum():
                kept[side] -= held[side]
                remaining = v[side] * (kept[side] / counts[side])
                v[side] = remaining / remaining.sum() * v[side].sum()
        if np.array_equal(kept, counts):
            return None
        seen = kept > 0
        part_counts = None if problem.counts is None else kept[seen]
        return Problem(problem.rows[seen], problem.signs[seen], v[seen], problem.n, part_counts)
