"""Each learner's sigmoid, fitted to the scores of rows that the learner did not see. A batch is done at once."""

from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import Array
from ...typing import Floats, Integers
from ..learners.linear.linear_fits import fit_planes
from ..learners.problems import Batch, Problems
from ..learners.template import Trainer
from ..row_sets import RowSets, points_of

N_FOLDS = 5
# A side of two rows can spare one only beside this many. Against fewer, the loss of half its rows tilts the learner
# so far that both sides' held-out rows seem to be on the wrong side.
_MANY = 10
_QUANTILES = 200  # of the weight, at which rows are taken to compare two learners' mean scores
_CONSTANT = 1e-2  # scores that differ by less than this part of their size may be the solver's error alone
_NOISE = 1e-11  # scores that differ by less than this part of their size differ by rounding alone
_CLEARLY_LESS = 0.98  # as a factor on the log loss; a solver's error can do a little better by luck
_UNPENALISED = 1e30  # as the weight of a loss beside the penalty, which rounding then hides


class InnerFolds:
    """The rows, dealt out to the folds in turn, one class after another.

    Every learner has the same folds. A row that stands for several is dealt out like that many copies of it.
    """

    def __init__(self, problems: Problems) -> None:
        order = problems.members.rows
        counts = problems.counts.astype(np.int64)
        ends = np.empty_like(counts)  # how many have been dealt out after each row
        ends[order] = counts[order].cumsum()
        ends = ends + np.arange(N_FOLDS)[:, None]
        self._held = (ends // N_FOLDS - (ends - counts) // N_FOLDS).astype(np.float64)

    def held_out(self, rows: Integers) -> Floats:
        """(folds, n): how many of each row's copies each fold holds."""
        return self._held.take(rows, axis=1)


def _spare_sides(batch: Batch) -> Array:
    """(2 B,): whether each side has enough rows to hold some out."""
    return batch.side_sums(batch.counts) >= np.where(batch.n >= _MANY + 2, 2, 3).repeat(2)


def _without(batch: Batch, held: Floats) -> tuple[Batch, Array]:
    """The problems without the `held` copies of their rows, on the sides that can spare them; and which rows stay.

    Each side keeps its total weight, and each problem its n, so that the objective is the whole one's but for
    sampling. One row more on a side can otherwise change which side an SVM gives most rows to.
    """
    spared = _spare_sides(batch) & (batch.side_sums(held) < batch.side_sums(batch.counts))
    kept = batch.counts - held * spared[batch.sides]
    v = batch.v * (kept / batch.counts)
    return batch.weighted(v * (batch.side_sums(batch.v) / batch.side_sums(v))[batch.sides], kept), kept > 0


def _quantile_weights(batch: Batch) -> Floats:
    """(N,): the share of its learner's quantiles that falls on each row."""
    after = batch.v.cumsum() - batch.spread(np.arange(len(batch)))
    # They avoid round fractions, where rounding would choose between two rows.
    passed = np.floor(np.array([after - batch.v, after]) * _QUANTILES - 1 / np.pi)
    return (passed[1] - passed[0]) / _QUANTILES


class Calibrated(NamedTuple):
    learners: Any
    sigmoids: Floats  # (2, L, B): the slopes and the offsets
    sample_scores: Floats  # (L, B, n), out of fold
    log_loss: Floats  # (L, B), out of fold


@np.errstate(under="ignore")
def fit_calibrated(trainer: Trainer[Any], batch: Batch, folds: InnerFolds, sample: list[Integers]) -> Calibrated:
    """Learners, with the sigmoids that turn their scores into probabilities. Each fold also scores a `sample` of rows.

    Where a small side lies among a large one, an SVM does best to give every row to the large side, and then its
    scores say nothing. With the sides weighted alike they do, and the sigmoid puts their shares back. But a strong
    penalty also leaves the scores close together, and those may say more. So both are tried, point by point.
    """
    learners = trainer.fit(batch)
    scores = trainer.scores(learners, batch)
    plain = _calibrated(trainer, learners, scores, batch, batch, folds, sample)
    constant = _are_alike(batch, scores, _CONSTANT)
    again = np.flatnonzero(constant.any(axis=0))
    if not len(again):
        return plain

    some = batch.take(again)
    alike = some.weighted(some.v / (2 * some.side_sums(some.v))[some.sides], some.counts)
    learners = trainer.fit(alike, like=learners if len(some) == len(batch) else learners.take(again))
    balanced = _calibrated(trainer, learners, trainer.scores(learners, some), alike, some, folds, sample)
    better = constant[:, again] & (plain.log_loss[:, again] >= _CLEARLY_LESS * balanced.log_loss)
    if not better.any():
        return plain
    if better.all() and len(some) == len(batch):
        return balanced
    plain.sigmoids[..., again] = np.where(better, balanced.sigmoids, plain.sigmoids[..., again])
    plain.sample_scores[:, again] = np.where(better[..., None], balanced.sample_scores, plain.sample_scores[:, again])
    return plain._replace(learners=plain.learners.spliced(learners, again, better))


def _calibrated(
    trainer: Trainer[Any],
    learners: Any,
    scores: Floats,
    fitted_to: Batch,
    batch: Batch,
    folds: InnerFolds,
    sample: list[Integers],
) -> Calibrated:
    """For learners with these `scores`, which were `fitted_to` the rows of the batch, perhaps under other weights.

    Each fold's learner is shifted to have the mean score of the whole one, on rows that both were trained on. A
    strongly regularised learner's intercept can otherwise move from fold to fold by far more than its scores vary.
    """
    L = len(scores)
    held = folds.held_out(batch.rows)
    by_fold = []
    sample_scores = [np.empty((L, len(batch), 0))]
    for fold in range(N_FOLDS):
        part, kept = _without(fitted_to, held[fold])
        whole = np.array_equal(part.counts, batch.counts)
        others = learners if whole else trainer.fit(part, like=learners)
        weights = np.zeros(len(kept))
        weights[kept] = _quantile_weights(part)
        wanted = (weights > 0) | (held[fold] > 0)
        sets = batch.where(wanted)
        found = trainer.scores(others, sets)
        shift = sets.sums((scores[:, wanted] - found) * weights[wanted])
        by_fold.append((found + sets.spread(shift))[:, held[fold, wanted] > 0])
        if sample and len(sample[fold]):
            found = trainer.scores(others, RowSets.repeated(sample[fold], len(batch)))
            sample_scores.append(found.reshape(L, len(batch), -1) + shift[..., None])

    # Each row appears once for each fold that holds a copy of it.
    folds_of, places = np.nonzero(held)
    order = places.argsort(kind="stable")
    copies = held[folds_of, places][order]
    places = places[order]
    sets = RowSets(places.searchsorted(batch.starts), places)
    unseen = Batch(sets, batch.signs[places], batch.v[places] * (copies / batch.counts[places]), copies, batch.n)
    unseen_scores = np.hstack(by_fold)[:, order]
    sigmoids = np.stack([_trusted_sigmoids(unseen, new, batch, own) for new, own in zip(unseen_scores, scores)], axis=1)
    return Calibrated(learners, sigmoids, np.dstack(sample_scores), _log_loss(unseen, unseen_scores, sigmoids))


def _are_alike(sets: RowSets, scores: Floats, part: float) -> Array:
    """Whether each learner's scores differ by at most that part of their size."""
    high = sets.reduce(np.maximum, scores)
    low = sets.reduce(np.minimum, scores)
    return high - low <= part * np.maximum(high, -low)


@np.errstate(all="ignore")
def _log_loss(batch: Batch, scores: Floats, sigmoids: Floats) -> Floats:
    slope, offset = batch.spread(sigmoids)
    against = -batch.signs * (slope * scores + offset)
    return batch.sums(batch.v * (np.log1p(np.exp(-np.abs(against))) + np.maximum(against, 0)))


@np.errstate(all="ignore")
def _trusted_sigmoids(unseen: Batch, unseen_scores: Floats, seen: Batch, scores: Floats) -> Floats:
    """(2, B): those of the out-of-fold scores; or a flat one, at the base rate, for a learner that knows nothing.

    Such a learner's scores may be rounding noise, or run the wrong way. They may also be unlike those of its folds,
    which shows when the sigmoid loses to the base rate even on the learner's own training rows.
    """
    minus, plus = np.log(seen.side_sums(seen.v)).reshape(-1, 2).T
    flat = np.array([np.zeros(len(seen)), plus - minus])
    # A side that was never held out scores better than its new rows will, and would draw the boundary to itself.
    fitted = fit_sigmoids(unseen, unseen_scores, keep_boundary=_spare_sides(seen).reshape(-1, 2).sum(axis=1) < 2)
    noise = _are_alike(unseen, unseen_scores, _NOISE) | _are_alike(seen, scores, _NOISE)
    beats_the_base_rate = _log_loss(seen, scores, fitted) < _log_loss(seen, scores, flat)
    return np.where(~noise & (fitted[0] > 0) & beats_the_base_rate, fitted, flat)


@np.errstate(all="ignore")
def fit_sigmoids(batch: Batch, scores: Floats, keep_boundary: Array) -> Floats:
    """(2, B): the slopes and offsets of greatest likelihood, as in MATLAB. With `keep_boundary`, the offset is 0.

    If the scores separate the sides, that slope is infinite. Platt's (1999) smoothed targets then keep it finite.
    """
    separated = _separates(batch, scores) | _separates(batch, -scores)
    doubt = (separated.repeat(2) / (batch.side_sums(batch.counts) + 2))[batch.sides]
    mirrored = batch.spread(keep_boundary)
    # It is logistic regression on the score. A smoothed target is a second row, on the other side; and beside its
    # mirror image, a row pulls only on the slope.
    weights = batch.v * np.array([1 - doubt, doubt, mirrored * (1 - doubt), mirrored * doubt])
    places, copy = np.nonzero(weights.T)
    sets = RowSets(places.searchsorted(batch.starts), places + len(scores) * (copy >= 2))
    signs = batch.signs[places] * np.array([1.0, -1, -1, 1])[copy]
    problems = Batch(sets, signs, sets.shares(weights[copy, places]), np.ones(len(signs)), batch.n)
    totals = np.full((len(batch), 1), _UNPENALISED)
    X = points_of(np.r_[scores, -scores][:, None])
    planes = fit_planes(X, problems, totals, "logistic", refusal=None, indicators=np.zeros(1, bool))
    slope = planes.coef[0] / planes.frame.scale
    return np.array([slope, np.where(keep_boundary, 0, planes.intercept[0] - slope * planes.frame.mean)])


def _separates(batch: Batch, scores: Floats) -> Array:
    """Rows that tie but for rounding count as tied. They would otherwise set a slope of the inverse of that."""
    highest_minus = batch.reduce(np.maximum, np.where(batch.signs < 0, scores, -np.inf))
    lowest_plus = batch.reduce(np.minimum, np.where(batch.signs > 0, scores, np.inf))
    spread = batch.reduce(np.maximum, scores) - batch.reduce(np.minimum, scores)
    return highest_minus - lowest_plus <= 1e-9 * spread
