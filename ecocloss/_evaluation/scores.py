"""What gives scores for a block of rows, and how they become classes. Every loss and prediction reads these."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _kernels
from .._inputs.arrays import Array
from .._inputs.checks import RowError, integer
from .._kernels import NO_CLASS, RETRY, UNDECIDED
from ..typing import Floats, Integers
from .probabilities import SLACK, check_distributions, likeliest


class Scores(ABC):
    """A way from a block of data to its (n, width) scores: one for each class, or for each binary learner.

    A block is a slice of what `read` returns. A `Scores` holds no rows, so threads share one, and Dask sends it to
    each chunk. The methods after `values` follow from it, and are overridden to be quicker or more exact.
    """

    name: str  # of the argument that holds the data
    label_name = "y_true"  # of the argument that holds the labels
    width: int
    read: Callable[[Any], Any]  # checks a call's data, and gives an array, a `Table` or a `Column`
    points: Sequence["Scores"] = ()  # those at each point, if they are of a model's regularisation path
    fallback: int | None = None  # the class for rows that no class claims
    cost: Floats | None = None  # if given, a prediction is the class of least expected cost
    normalised = False  # whether the values are known to be probabilities, and so need no check
    need_an_answer = False  # whether a row's values mean nothing unless it has a best class
    suspect_from: int | None = None  # if given, so many cells that all lie in [0, 1] are refused as probabilities

    @abstractmethod
    def block_size(self, data: Any, labels_only: bool) -> int:
        """How many rows to take at a time. Work on the best classes alone may take more."""

    @abstractmethod
    def values(self, block: Any, out: Floats | None = None) -> Array:
        """The block's scores. They may be put in `out`, which saves the caller a copy."""

    def best(self, block: Any) -> Integers:
        """Each row's first largest score, NaN passed over; else NO_CLASS or UNDECIDED."""
        return best_class(self.ranking(block))

    def ranking(self, block: Any) -> Array:
        """Numbers that order the classes, and may keep differences that the values round away."""
        return self.values(block)

    def top(self, block: Any, k: int) -> tuple[Integers, Array]:
        """The (n, k) best classes, and their values."""
        classes = best_classes(self.ranking(block), k)
        return classes, np.take_along_axis(self.values(block), classes, axis=1)

    def within_top(self, block: Any, truth: Integers, k: int) -> tuple[Array, Integers]:
        """Whether each row's true class is among its k best, and `best`. A class that scores NaN never is."""
        ranking = self.ranking(block)
        scored = ~np.isnan(true_scores(ranking, truth))
        return scored & (rank_of(ranking, truth) < k), best_class(ranking)

    def log_losses(self, block: Any, truth: Integers) -> Floats:
        """Minus the log of each row's probability for its true class."""
        return proper_scores(self, block, truth, brier=False)

    def answer(self, block: Any, chosen: Integers, counted: Array | bool = True, *, has_prior: bool = False) -> None:
        """Give the rows without a class to `fallback`, in place. Any other such row that counts is an error.

        If the caller `has_prior`, it will give them to that prior's likeliest class itself.
        """
        if self.fallback is not None:
            chosen[chosen == NO_CLASS] = self.fallback
        unanswered = counted & (chosen == UNDECIDED if has_prior else chosen < 0)
        if not unanswered.any():
            return
        row = int(unanswered.argmax())
        if chosen[row] == NO_CLASS:
            raise RowError(
                row,
                "every class's score is NaN; give prior= (to the model, if any) to choose the likeliest class, "
                "or leave the row out",
            )
        raise RowError(row, "no class can be chosen: overflow left none above -inf, or inf - inf arose")


class Derived(Scores):
    """Scores that are worked out from `inner` ones, and so read the same data."""

    def __init__(self, inner: Scores) -> None:
        self.inner = inner
        self.name = inner.name
        self.label_name = inner.label_name
        self.read = inner.read
        self.width = inner.width
        self.fallback = inner.fallback
        self.suspect_from = inner.suspect_from

    def block_size(self, data: Any, labels_only: bool) -> int:
        return self.inner.block_size(data, False)

    def values(self, block: Any, out: Floats | None = None) -> Array:
        return self.inner.values(block, out)


class PathScores(Derived):
    """The scores at each point of a model's regularisation path."""

    def __init__(self, points: Sequence[Scores]) -> None:
        super().__init__(points[0])
        self.points = points
        self.normalised = points[0].normalised

    def block_size(self, data: Any, labels_only: bool) -> int:
        return self.inner.block_size(data, labels_only)


def best_class(values: Array) -> Integers:
    chosen = np.empty(len(values), np.intp)
    _kernels.vector.best_class(values, chosen, False)
    return chosen


def true_scores(values: Array, truth: Integers, *, margin: bool = False) -> Floats:
    out = np.empty(len(values))
    _kernels.vector.true_scores(values, truth, out, margin)
    return out


def proper_scores(scores: Scores, block: Any, truth: Integers, *, brier: bool) -> Floats:
    """Each row's log loss or Brier score. The values must sum to 1 in each row that has a true class."""
    values = scores.values(block)
    terms = np.empty(len(values))
    if _kernels.vector.proper_scores(values, truth, terms, SLACK, brier) and not scores.normalised:
        check_distributions(values, scores.name, truth)
    return terms


@np.errstate(all="ignore")
def least_cost(scores: Scores, block: Any, cost: Floats | None, truth: Integers | None = None) -> Integers:
    """Each row's class of least expected cost. A NaN probability counts as 0 and is never chosen.

    If `truth` is given, only the rows that have a true class need hold probabilities.
    """
    # Under the default cost that is the likeliest class, and comparing the scores loses no tie to rounding.
    if cost is None and scores.normalised:
        return scores.best(block)
    values = scores.values(block)
    best = likeliest(values, scores.name, truth)
    if cost is None:
        return best

    missing = np.isnan(values)
    expected = cost.T @ (np.where(missing, 0, values) if missing.any() else values).T
    expected[missing.T] = np.nan
    # BLAS rounds a row differently in different batches, so costs that agree to rounding are a tie.
    tie = np.fmin.reduce(expected) * (1 + len(cost) * 2.0**-51)
    return best_class(-np.maximum(expected, tie).T)


# The best few classes are the head of a stable descending sort, with NaN last.

_MOST_PICKING = 1 << 13  # k times K, beyond which k passes over the classes take longer than partitioning them


def how_many(k: object, n_classes: int, name: str) -> int:
    if not 1 <= (k := integer(k, name)) <= n_classes:
        raise ValueError(f"{name} must be from 1 to the {n_classes} classes, got {k}")
    return k


def _beside(scores: Array, mark: Array) -> tuple[Array, Array]:
    """Which scores sort ahead of their row's (n, 1) `mark`, and which tie with it."""
    ahead = scores > mark
    tied = scores == mark
    if (last := np.isnan(mark[:, 0])).any():
        tied[last] = np.isnan(scores[last])
        ahead[last] = ~tied[last]
    return ahead, tied


def best_classes(scores: Array, k: int) -> Integers:
    """(n, k) columns, best first."""
    if k * scores.shape[1] > _MOST_PICKING or not len(scores):
        return _by_partition(scores, k)
    classes = np.empty((len(scores), k), np.intp)
    _kernels.vector.best_columns(scores, classes, np.empty(classes.shape))
    left = np.flatnonzero(classes[:, 0] == RETRY)  # their best k reach NaN or -inf
    if len(left):
        classes[left] = _by_partition(scores[left], k)
    return classes


def _by_partition(scores: Array, k: int) -> Integers:
    ahead, tied = _beside(scores, -np.partition(-scores, k - 1, axis=1)[:, k - 1 : k])
    kept = ahead | (tied & (tied.cumsum(axis=1) <= k - ahead.sum(axis=1, keepdims=True)))
    columns = np.nonzero(kept)[1].reshape(-1, k)
    return np.take_along_axis(columns, np.argsort(-scores[kept].reshape(-1, k), axis=1, kind="stable"), axis=1)


def rank_of(scores: Array, columns: Integers) -> Integers:
    """How many scores sort ahead of one in each row."""
    ahead, tied = _beside(scores, np.take_along_axis(scores, columns[:, None], axis=1))
    return np.count_nonzero(ahead | (tied & (np.arange(scores.shape[1]) < columns[:, None])), axis=1)
