"""Each learner's sigmoid, fitted to the scores of rows that the learner did not see."""

from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import Array
from ...typing import Floats, Integers
from ..learners.linear.newton import fit_logistic_curve
from ..learners.logistic import cross_entropy
from ..learners.problems import Problem
from ..learners.template import Trainer
from ..training import TrainingSet

N_FOLDS = 5
_FEWEST = 3  # rows that a side needs to spare one
_NOISE = 1e-11  # scores that differ by less than this part of their size differ by rounding alone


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


class Sample(NamedTuple):
    """Scores, with the sides, the weights and the numbers of the rows that they stand for."""

    scores: Floats
    signs: Floats
    v: Floats
    counts: Floats


def calibrate(trainer: Trainer[Any], problem: Problem, fitted: Any, folds: InnerFolds, learners: list[Any]) -> Floats:
    """The slope and offset of a `fitted` learner, (2,) or (2, L), from the `learners` of the folds."""
    counts = folds.counts[problem.rows]
    held = folds.held_out(problem.rows)
    fold, place = np.nonzero(held)
    parts = [trainer.scores(learners[f], problem.rows[place[fold == f]]) for f in np.unique(fold)]
    unseen_scores = np.concatenate(parts, axis=-1)
    copies = held[fold, place]
    v = problem.v[place] * (copies / counts[place])

    own_scores = trainer.scores(fitted, problem.rows)
    sigmoids = np.empty((2, *own_scores.shape[:-1]))
    for point in np.ndindex(own_scores.shape[:-1]):
        unseen = Sample(unseen_scores[point], problem.signs[place], v, copies)
        seen = Sample(own_scores[point], problem.signs, problem.v, counts)
        sigmoids[:, *point] = _trusted_sigmoid(unseen, seen)
    return sigmoids


@np.errstate(all="ignore")
def _trusted_sigmoid(unseen: Sample, seen: Sample) -> tuple[float, float]:
    """The sigmoid of the out-of-fold scores; or a flat one, at the base rate, for a learner that knows nothing.

    Such a learner's scores may be rounding noise, or run the wrong way. They may also be unlike those of its folds,
    which shows when the sigmoid loses to the base rate even on the learner's own training rows.
    """
    positive = seen.signs > 0
    flat = 0.0, float(np.log(seen.v[positive].sum()) - np.log(seen.v[~positive].sum()))
    if any(np.ptp(each.scores) <= _NOISE * np.abs(each.scores).max() for each in (unseen, seen)):
        return flat

    def training_loss(slope: float, offset: float) -> float:
        return float(seen.v @ cross_entropy(slope * seen.scores + offset, positive.astype(np.float64)))

    slope, offset = fit_sigmoid(unseen)
    return (slope, offset) if slope > 0 and training_loss(slope, offset) < training_loss(*flat) else flat


def fit_sigmoid(sample: Sample) -> tuple[float, float]:
    """The slope and offset of greatest likelihood, as in MATLAB.

    If the scores separate the sides, that slope is infinite. Platt's (1999) smoothed targets then keep it finite.
    """
    positive = sample.signs > 0
    target = positive.astype(np.float64)
    if _separates(sample.scores, positive) or _separates(-sample.scores, positive):
        n_positive = sample.counts[positive].sum()
        n_negative = sample.counts[~positive].sum()
        target = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    return fit_logistic_curve(sample.scores, target, sample.v)


def _separates(scores: Floats, positive: Array) -> bool:
    """Rows that tie but for rounding count as tied. They would otherwise set a slope of the inverse of that."""
    return bool(scores[~positive].max() - scores[positive].min() <= 1e-9 * np.ptp(scores))
