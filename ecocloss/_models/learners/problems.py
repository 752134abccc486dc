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

    @np.errstate(under="ignore")
    def __init__(self, data: TrainingSet, coding: Coding, cost: Floats | None, *, omit: bool, calibrated: bool) -> None:
        self.data = data
        self.coding = coding
        self.cost = cost
        self.omit = omit
        self.calibrated = calibrated
        self.prior = trained_prior(data.prior, data.absent)
        self.weights = np.empty(len(data.rows))  # each row's share of its class's weight, times that class's prior
        for prior, rows in zip(self.prior, data.members):
            if len(rows):
                self.weights[rows] = shares(data.weights[rows]) * prior
        self._all_count = cost is None and bool(self.weights.all())

    @property
    def overlap(self) -> bool:
        """Whether the problems, and their inner folds, hold more pairs of rows than the training set does."""
        sizes = np.einsum("k,kj->j", [float(len(rows)) for rows in self.data.members], self.coding != 0)
        return self.calibrated or bool(sizes @ sizes > len(self.data.rows) ** 2)

    def problem(self, j: int) -> Problem:
        data = self.data
        signs = self.coding[:, j].take(data.truth)
        rows = signs.nonzero()[0]
        weights = self.weights[rows]
        if not self._all_count:
            weights = self._costed(j, rows)
            rows = rows[weights > 0]
            weights = weights[weights > 0]
        v = weights / weights.sum()
        if data.counts is None:
            return Problem(rows, signs[rows].astype(np.float64), v, n=len(rows))
        return Problem(rows, signs[rows].astype(np.float64), v, n=data.counts[rows].sum(), counts=data.counts[rows])

    @np.errstate(all="ignore")
    def _costed(self, j: int, rows: Integers) -> Floats:
        """The rows' weights, each times the mean cost of taking its class for one on the other side."""
        column = self.coding[:, j]
        factors = np.ones(len(column))
        for side, other in [(column > 0, column < 0), (column < 0, column > 0)]:
            if self.cost is not None:
                factors[side] = self.cost[np.ix_(side, other)] @ shares(self.prior[other])
            if not self.prior[side] @ factors[side] > 0:
                raise ValueError(
                    f"learner {j} has no weight on the side of {listing(self.data.classes.labels[side].tolist())}: "
                    "each side needs a class whose prior, and whose cost of being taken for the other, is positive"
                )
        return shares(self.weights[rows] * factors[self.data.truth[rows]])
