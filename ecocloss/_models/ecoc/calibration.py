"""Each learner's sigmoid, fitted to the scores of rows that the learner did not see."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import Array
from ...typing import Floats, Integers
from ..learners.linear.newton import fit_logistic_curve
from ..learners.logistic import cross_entropy
from ..learners.problems import Problem
from ..learners.template import Trainer
from .inner_folds import FoldLearner, InnerFolds

_CONSTANT = 1e-2  # scores that differ by less than this part of their size may be the solver's error alone
_NOISE = 1e-11  # scores that differ by less than this part of their size differ by rounding alone
_CLEARLY_LESS = 0.98  # as a factor on the log loss; a solver's error can do a little better by luck


class ScoredRows(NamedTuple):
    """Scores, with the sides, the weights and the numbers of the rows that they stand for."""

    scores: Floats
    signs: Floats
    v: Floats
    counts: Floats

    def log_loss(self, slope: float, offset: float) -> float:
        return float(self.v @ cross_entropy(slope * self.scores + offset, (self.signs + 1) / 2))


class Calibrated(NamedTuple):
    learner: Any
    sigmoid: Floats  # the slope and the offset: (2,), or (2, L) on a path
    fold_learners: list[FoldLearner]
    log_loss: Floats  # out of fold: (), or (L,)


def fit_calibrated(trainer: Trainer[Any], problem: Problem, folds: InnerFolds) -> Calibrated:
    """A learner, with the sigmoid that turns its scores into probabilities.

    Where a small side lies among a large one, an SVM does best to give every row to the large side, and then its
    scores say nothing. With the sides weighted alike they do, and the sigmoid puts their shares back. But a strong
    penalty also leaves the scores close together, and those may say more. So both are tried, point by point.
    """
    learner = trainer.fit(problem)
    scores = trainer.scores(learner, problem.rows)
    plain = _calibrated(trainer, learner, scores, problem, problem, folds)
    constant = _are_alike(scores, _CONSTANT)
    if not constant.any():
        return plain

    positive = problem.signs > 0
    alike = problem._replace(v=problem.v / (2 * np.bincount(positive, problem.v))[positive.astype(np.intp)])
    learner = trainer.fit(alike, like=learner)
    balanced = _calibrated(trainer, learner, trainer.scores(learner, problem.rows), alike, problem, folds)
    return _either(plain, balanced, constant & (plain.log_loss >= _CLEARLY_LESS * balanced.log_loss))


def _calibrated(
    trainer: Trainer[Any], learner: Any, own_scores: Floats, fitted_to: Problem, problem: Problem, folds: InnerFolds
) -> Calibrated:
    """For a learner that was `fitted_to` the rows of `problem`, perhaps under other weights."""
    fold_learners = folds.learners(trainer, fitted_to, learner, own_scores)
    held = folds.held_out(problem.rows)
    fold, place = np.nonzero(held)
    unseen_scores = np.concatenate([fold_learners[f](problem.rows[place[fold == f]]) for f in np.unique(fold)], axis=-1)
    counts = folds.counts[problem.rows]
    copies = held[fold, place]
    v = problem.v[place] * (copies / counts[place])
    # A side that was never held out scores better than its new rows will, and would draw the boundary to itself.
    keep_boundary = len(folds.spare_sides(problem)) < 2

    path = own_scores.shape[:-1]
    sigmoid = np.empty((2, *path))
    log_loss = np.empty(path)
    for point in np.ndindex(path):
        unseen = ScoredRows(unseen_scores[point], problem.signs[place], v, copies)
        seen = ScoredRows(own_scores[point], problem.signs, problem.v, counts)
        sigmoid[:, *point] = _trusted_sigmoid(unseen, seen, keep_boundary)
        log_loss[point] = unseen.log_loss(*sigmoid[:, *point])
    return Calibrated(learner, sigmoid, fold_learners, log_loss)


def _either(first: Calibrated, second: Calibrated, points: Array) -> Calibrated:
    """The second at those points of a path, and the first at the others."""
    if points.all():
        return second
    if not points.any():
        return first

    def scores(of_first: FoldLearner, of_second: FoldLearner, rows: Integers) -> Floats:
        return np.where(points[:, None], of_second(rows), of_first(rows))

    return Calibrated(
        first.learner.with_points_of(second.learner, points),
        np.where(points, second.sigmoid, first.sigmoid),
        [partial(scores, *pair) for pair in zip(first.fold_learners, second.fold_learners)],
        np.where(points, second.log_loss, first.log_loss),
    )


def _are_alike(scores: Floats, part: float) -> Array:
    """Whether they differ by at most that part of their size, for each point of a path."""
    return np.ptp(scores, axis=-1) <= part * np.abs(scores).max(axis=-1)


@np.errstate(all="ignore")
def _trusted_sigmoid(unseen: ScoredRows, seen: ScoredRows, keep_boundary: bool) -> tuple[float, float]:
    """The sigmoid of the out-of-fold scores; or a flat one, at the base rate, for a learner that knows nothing.

    Such a learner's scores may be rounding noise, or run the wrong way. They may also be unlike those of its folds,
    which shows when the sigmoid loses to the base rate even on the learner's own training rows.
    """
    positive = seen.signs > 0
    flat = 0.0, float(np.log(seen.v[positive].sum()) - np.log(seen.v[~positive].sum()))
    if _are_alike(unseen.scores, _NOISE) or _are_alike(seen.scores, _NOISE):
        return flat
    slope, offset = fit_sigmoid(unseen, keep_boundary=keep_boundary)
    return (slope, offset) if slope > 0 and seen.log_loss(slope, offset) < seen.log_loss(*flat) else flat


def fit_sigmoid(rows: ScoredRows, *, keep_boundary: bool = False) -> tuple[float, float]:
    """The slope and offset of greatest likelihood, as in MATLAB. With `keep_boundary`, the offset is 0.

    If the scores separate the sides, that slope is infinite. Platt's (1999) smoothed targets then keep it finite.
    """
    positive = rows.signs > 0
    target = positive.astype(np.float64)
    if _separates(rows.scores, positive) or _separates(-rows.scores, positive):
        n_positive = rows.counts[positive].sum()
        n_negative = rows.counts[~positive].sum()
        target = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    if not keep_boundary:
        return fit_logistic_curve(rows.scores, target, rows.v)
    # Beside its mirror image, each row pulls only on the slope.
    slope, _ = fit_logistic_curve(np.r_[rows.scores, -rows.scores], np.r_[target, 1 - target], np.tile(rows.v / 2, 2))
    return slope, 0.0


def _separates(scores: Floats, positive: Array) -> bool:
    """Rows that tie but for rounding count as tied. They would otherwise set a slope of the inverse of that."""
    return bool(scores[~positive].max() - scores[positive].min() <= 1e-9 * np.ptp(scores))
