"""The two-class problems that a coding matrix makes of a training set."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._decoding.coding import Coding
from ..._inputs.checks import listing
from ..._inputs.weights import shares
from ...typing import Floats, Integers
from ..base import trained_prior
from ..training import TrainingSet


class Problem(NamedTuple):
    rows: Integers  # among the training set's
    signs: Floats
    v: Floats  # weights that sum to 1


class Problems:
    """The two-class problem of each column."""

    def __init__(self, data: TrainingSet, coding: Coding) -> None:
        self.data, self.coding, self.prior = data, coding, trained_prior(data.prior, data.absent)
        self.within_class = np.empty(len(data.rows))
        for rows in filter(len, data.members):
            self.within_class[rows] = shares(data.weights[rows])

    @np.errstate(all="ignore")
    def problem(self, j: int) -> Problem:
        data, column = self.data, self.coding[:, j]
        weight = np.where(column != 0, self.prior, 0)
        for side in (column > 0, column < 0):
            other = (column != 0) & ~side
            if data.cost is not None:
                weight[side] *= data.cost[np.ix_(side, other)] @ shares(self.prior[other])
            if not weight[side].sum() > 0:
                raise ValueError(
                    f"learner {j} has no weight on the side of {listing(data.classes.labels[side].tolist())}: "
                    "each side needs a class whose prior, and whose cost of being taken for the other, is positive"
                )
        rows = np.sort(np.concatenate([data.members[k] for k in np.flatnonzero(column)]))
        truth = data.truth[rows]
        v = shares(self.within_class[rows] * weight[truth])
        return Problem(rows[v > 0], column[truth[v > 0]].astype(np.float64), v[v > 0])


class Trainer(Protocol):
    """Fits one kind of learner to the problems of one training set. Several threads may call it at once."""

    def fit(self, problem: Problem, like: Any = None) -> Any:
        """A fitted learner, which keeps any choices that were made in fitting the learner `like`."""

    def scores(self, learner: Any, rows: Integers) -> Floats:
        """Its (n,) scores for some training rows, or (L, n) on a path."""

    def bank(self, learners: list[Any]) -> Any:
        """The B fitted learners, held together as they are scored."""
