"""Each learner's sigmoid, fitted to the scores of rows that the learner did not see."""

from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import Array
from ...typing import Floats
from ..learners.linear.newton import fit_logistic_curve
from ..learners.logistic import cross_entropy
from ..learners.problems import Problem
from ..learners.template import Trainer
from .inner_folds import FoldLearner, InnerFolds

_CONSTANT = 1e-2  # scores that differ by less than this part of their size may be the solver's error alone
_NOISE = 1e-11  # scores that differ by less than this part of their size differ by rounding alone


class Sample(NamedTuple):
    """Scores, with the sides, the weights and the numbers of the rows that they stand for."""

    scores: Floats
    signs: Floats
    v: Floats
    counts: Floats


class Calibrated(NamedTuple):
    learner: Any
    sigmoid: Floats  # the slope and the offset: (2,), or (2, L) on a path
    fold_learners: list[FoldLearner]


def fit_calibrated(trainer: Trainer[Any], problem: Problem, folds: InnerFolds) -> Calibrated:
    """A learner, with the sigmoid that turns its scores into probabilities."""
    fitted_to = problem
    learner = trainer.fit(problem)
    own_scores = trainer.scores(learner, problem.rows)
    if _are_alike(own_scores, _CONSTANT):
        # Where a small side lies among a large one, an SVM does best to give every row to the large side, and then
        # its scores say nothing. With the sides weighted alike they do, and the sigmoid puts their shares back.
        positive = problem.signs > 0
        fitted_to = problem._replace(v=problem.v / (2 * np.bincount(positive, problem.v))[positive.astype(np.intp)])
        learner = trainer.fit(fitted_to, like=learner)
        own_scores = trainer.scores(learner, problem.rows)

    fold_learners = folds.learners(trainer, fitted_to, learner, own_scores)
    held = folds.held_out(problem.rows)
    fold, place = np.nonzero(held)
    parts = [fold_learners[f].scores(problem.rows[place[fold == f]]) for f in np.unique(fold)]
    unseen_scores = np.concatenate(parts, axis=-1)
    counts = folds.counts[problem.rows]
    copies = held[fold, place]
    v = problem.v[place] * (copies / counts[place])

    sigmoid = np.empty((2, *own_scores.shape[:-1]))
    for point in np.ndindex(own_scores.shape[:-1]):
        unseen = Sample(unseen_scores[point], problem.signs[place], v, copies)
        seen = Sample(own_scores[point], problem.signs, problem.v, counts)
        sigmoid[:, *point] = _trusted_sigmoid(unseen, seen)
    return Calibrated(learner, sigmoid, fold_learners)


def _are_alike(scores: Floats, part: float) -> bool:
    """Whether they differ by at most that part of their size, at every point of a path."""
    return bool((np.ptp(scores, axis=-1) <= part * np.abs(scores).max(axis=-1)).all())


@np.errstate(all="ignore")
def _trusted_sigmoid(unseen: Sample, seen: Sample) -> tuple[float, float]:
    """The sigmoid of the out-of-fold scores; or a flat one, at the base rate, for a learner that knows nothing.

    Such a learner's scores may be rounding noise, or run the wrong way. They may also be unlike those of its folds,
    which shows when the sigmoid loses to the base rate even on the learner's own training rows.
    """
    positive = seen.signs > 0
    flat = 0.0, float(np.log(seen.v[positive].sum()) - np.log(seen.v[~positive].sum()))
    if _are_alike(unseen.scores, _NOISE) or _are_alike(seen.scores, _NOISE):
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
