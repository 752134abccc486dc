"""The two-class problems that a coding matrix makes of a training set."""

from functools import cached_property

import numpy as np

from ..._decoding.coding import Coding
from ..._inputs.arrays import Array
from ..._inputs.checks import listing
from ...typing import Floats, Integers
from ..absent import trained_prior
from ..row_sets import RowSets
from ..training import TrainingSet


class Batch(RowSets):
    """What some binary learners are fitted to. Each has a set of the training rows, in ascending order.

    Attributes
    ----------
    signs : (N,) array
    v : (N,) array
        Weights that sum to 1 for each learner.
    counts : (N,) array
        How many rows each stands for, which is 1 except under ``weighting="counts"``.
    n : (B,) array
        The number of rows in each learner's objective.
    """

    def __init__(self, sets: RowSets, signs: Floats, v: Floats, counts: Floats, n: Floats) -> None:
        super().__init__(sets.starts, sets.rows)
        self.signs = signs
        self.v = v
        self.counts = counts
        self.n = n

    def take(self, learners: Integers) -> "Batch":
        sets, places = self.subset(learners)
        return Batch(sets, self.signs[places], self.v[places], self.counts[places], self.n[learners])

    def weighted(self, v: Floats, counts: Floats) -> "Batch":
        """With other weights and counts, and without the rows whose count is then 0."""
        kept = counts > 0
        return Batch(self.where(kept), self.signs[kept], v[kept], counts[kept], self.n)

    @cached_property
    def sides(self) -> Integers:
        """(N,): 2 j for a row on learner j's -1 side, and 2 j + 1 for one on its +1 side."""
        return self.spread(2 * np.arange(len(self))) + (self.signs > 0)

    def side_sums(self, values: Array) -> Array:
        """(2 B,), in the order of `sides`."""
        return np.bincount(self.sides, values, 2 * len(self))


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
        self.counts = np.ones(len(data.rows)) if data.counts is None else data.counts
        self.members = RowSets.of_sizes(list(map(len, data.members)), np.concatenate(data.members))
        self.sizes = np.einsum("k,kj->j", self.members.sizes.astype(np.float64), coding != 0)  # each learner's rows

        largest = np.zeros(len(self.prior))
        np.maximum.at(largest, data.truth, data.weights)
        weights = np.ldexp(data.weights, -np.frexp(largest)[1][data.truth])  # so that no class's sum overflows
        # Each row's share of its class's weight, times that class's prior.
        self.weights = weights / np.bincount(data.truth, weights)[data.truth] * self.prior[data.truth]
        self._all_count = cost is None and bool(self.weights.all())

    @property
    def overlap(self) -> bool:
        """Whether the problems, and their inner folds, hold more pairs of rows than the training set does."""
        return self.calibrated or bool(self.sizes @ self.sizes > len(self.data.rows) ** 2)

    @np.errstate(under="ignore")
    def batch(self, columns: Integers) -> Batch:
        code = self.coding.T[columns]
        sets = self._rows_of(code)
        cells = sets.spread(np.arange(len(code)) * code.shape[1]) + self.data.truth[sets.rows]
        weights = self.weights[sets.rows]
        if not self._all_count:
            weights *= self._mean_costs(code, columns).ravel()[cells]
            kept = weights > 0
            sets = sets.where(kept)
            cells = cells[kept]
            weights = weights[kept]
        counts = self.counts[sets.rows]
        return Batch(sets, code.ravel()[cells].astype(np.float64), sets.shares(weights), counts, sets.sums(counts))

    def _rows_of(self, code: Array) -> RowSets:
        """For some columns of the code, as (B, K)."""
        n = len(self.weights)
        if code.all():
            return RowSets.repeated(np.arange(n), len(code))
        learners, classes = code.nonzero()
        parts, _ = self.members.subset(classes)
        offsets = parts.spread(learners * n)
        rows = parts.rows + offsets
        rows.sort()  # each learner's by themselves, since the offsets keep the learners apart
        rows -= offsets
        return RowSets(parts.starts[learners.searchsorted(np.arange(len(code) + 1))], rows)

    @np.errstate(all="ignore")
    def _mean_costs(self, code: Array, columns: Integers) -> Floats:
        """(B, K): the mean cost of taking each class for one on a learner's other side."""
        costs = np.ones(code.shape)
        for side, other in [(code > 0, code < 0), (code < 0, code > 0)]:
            if self.cost is not None:
                chances = other * self.prior
                np.copyto(costs, chances / chances.sum(axis=1, keepdims=True) @ self.cost.T, where=side)
            weightless = ~((side * costs) @ self.prior > 0)
            if weightless.any():
                j = weightless.argmax()
                raise ValueError(
                    f"learner {columns[j]} has no weight on the side of "
                    f"{listing(self.data.classes.labels[side[j]].tolist())}: each side needs a class whose prior, "
                    "and whose cost of being taken for the other, is positive"
                )
        return costs
