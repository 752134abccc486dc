"""The two-class problems that a coding matrix makes of a training set."""

from typing import NamedTuple

import numpy as np

from ..._decoding.coding import Coding
from ..._inputs.checks import listing
from ..._inputs.weights import shares
from ...typing import Floats, Integers
from ..absent import trained_prior
from ..training import TrainingSet


class Problem(NamedTuple):
    """What one binary learner is fitted to."""

    rows: Integers  # ascending, among the training set's
    signs: Floats
    v: Floats  # weights that sum to 1
    n: float  # the number of rows in the learner's objective
    counts: Floats | None = None  # how many rows each stands for, under weighting="counts"


class Problems:
    """The two-class problem of each column.

    Parameters
    ----------
    cost
        What weights the classes, or None.
    omit
        Whether the learners are to score NaN for a row with a missing cell.
    calibrated
        Whether each learner will get a sigmoid.
    """

    def __init__(self, data: TrainingSet, coding: Coding, cost: Floats | None, *, omit: bool, calibrated: bool) -> None:
        self.data = data
        self.coding = coding
        self.cost = cost
        self.omit = omit
        self.calibrated = calibrated
        self.prior = trained_prior(data.prior, data.absent)
        self.within_class = np.empty(len(data.rows))  # each row's share of its class's weight
        for rows in filter(len, data.members):
            self.within_class[rows] = shares(data.weights[rows])

    @property
    def sizes(self) -> Integers:
        """The number of rows in each problem."""
        return np.einsum("k,kj->j", list(map(len, self.data.members)), self.coding != 0)

    @np.errstate(all="ignore")
    def problem(self, j: int) -> Problem:
        data = self.data
        column = self.coding[:, j]
        rows = np.sort(np.concatenate([data.members[k] for k in np.flatnonzero(column)]))
        v = shares(self.within_class[rows] * self._class_weights(j)[data.truth[rows]])
        rows = rows[v > 0]
        signs = column[data.truth[rows]].astype(np.float64)
        if data.counts is None:
            return Problem(rows, signs, v[v > 0], n=len(rows))
        return Problem(rows, signs, v[v > 0], n=data.counts[rows].sum(), counts=data.counts[rows])

    def _class_weights(self, j: int) -> Floats:
        """Each class's prior, times the mean cost of taking it for a class on the other side."""
        column = self.coding[:, j]
        weights = np.where(column != 0, self.prior, 0)
        for side, other in [(column > 0, column < 0), (column < 0, column > 0)]:
            if self.cost is not None:
                weights[side] *= self.cost[np.ix_(side, other)] @ shares(self.prior[other])
            if not weights[side].sum() > 0:
                raise ValueError(
                    f"learner {j} has no weight on the side of {listing(self.data.classes.labels[side].tolist())}: "
                    "each side needs a class whose prior, and whose cost of being taken for the other, is positive"
                )
        return weights
