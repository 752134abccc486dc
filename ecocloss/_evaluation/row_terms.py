"""Keeping the terms that a loss would only add up."""

from typing import Any

import numpy as np

from .._inputs.arrays import Array, least
from .._inputs.groups import as_weighting, check_counts, group_numbers, require_groups
from .._inputs.parameters import narrowed
from .._running.chunks import is_lazy
from .._stored import unchecked
from ..typing import Floats, Integers
from .comparison import RowLosses
from .measures import Kept, Measure, Outcomes
from .tally import Tally


class RowTerms(Measure):
    """The `RowLosses` of another measure. Each of the `groupings` has a value for each row.

    A prior that was worked out from these rows is as uncertain as they are, so it makes no strata of the classes.
    """

    keeps_rows = True

    def __init__(
        self,
        measure: Measure,
        groupings: list[Any],
        weighting: str | None,
        *,
        prior_from_these_rows: bool = False,
        prior_rows: float | None = None,
        cross_validated: bool = False,
    ) -> None:
        super().__init__(measure.loss, measure.classes, measure.prior, measure.cost)
        self.are_counts = as_weighting(weighting) == "counts"
        if any(map(is_lazy, groupings)):
            raise TypeError(
                "groups must be in memory, as the result is; pass the values of its Dask column, after .compute()"
            )
        if self.loss.function is not None:
            raise TypeError("loss_fun must be a name: a callable gives the whole loss, and no term for each row")
        self.groupings = groupings
        self.stratified = not prior_from_these_rows and isinstance(self.prior, np.ndarray)
        self.prior_rows = prior_rows
        self.cross_validated = cross_validated

    def summary(self, outcomes: Outcomes) -> Kept:
        return Kept(outcomes, super().summary(outcomes))

    def result(self, summary: Kept) -> RowLosses:
        mean = summary.tally.mean(self.prior, self.cost)  # which refuses rows without any weight
        outcomes = summary.joined()
        return self._row_losses(outcomes, summary.tally, self._terms(outcomes, summary.tally), mean)

    def result_of_path(self, summaries: list[Kept]) -> RowLosses:
        means = np.array([each.tally.mean(self.prior, self.cost) for each in summaries])
        terms = np.array([self._terms(each.joined(), each.tally) for each in summaries])
        return self._row_losses(summaries[0].joined(), summaries[0].tally, terms, means)

    def _terms(self, outcomes: Outcomes, tally: Tally) -> Floats:
        """Those of the rows that do not count mean nothing."""
        truth, _, terms, chosen = outcomes
        if terms is not None:
            return terms
        assert chosen is not None
        if least(chosen) < 0:
            chosen = np.where(chosen < 0, tally.likeliest(self.prior), chosen)
        return (truth != chosen).astype(np.float64) if self.cost is None else self.cost[truth, chosen]

    def _row_losses(self, outcomes: Outcomes, tally: Tally, terms: Floats, mean: Any) -> RowLosses:
        truth, given, _, _ = outcomes
        weights = tally.row_weights(truth, given, self.prior)
        if not least(weights):
            counted = self.counted(truth, given)
            truth = np.where(counted, truth, 0)
            terms = np.where(counted, terms, 0)
            given = None if given is None else np.where(counted, given, 0)
        counts = given.copy() if self.are_counts and given is not None else None
        if counts is not None:
            check_counts(counts)
        return unchecked(
            RowLosses,
            terms=terms,
            weights=weights,
            mean=mean,
            classes=self.classes.labels,
            truth=narrowed(truth, len(self.classes)),
            stratified=self.stratified,
            limits=self._limits(),
            bounded=self.loss.bounded,
            loss_fun=self.loss.name,
            cost=self.cost,
            top=self.loss.top,
            groupings=tuple(_numbered(groups, weights) for groups in self.groupings),
            counts=counts,
            prior_rows=self.prior_rows,
            cross_validated=self.cross_validated,
        )

    def _limits(self) -> Floats:
        """(2, K): each class's least term, and its worst."""
        if self.cost is not None:
            return np.array([self.cost.min(axis=1), self.cost.max(axis=1)])
        K = len(self.classes)
        limits = np.zeros((2, K))
        limits[1].fill(self.loss.worst(K))
        return limits


def _numbered(groups: Any, weights: Floats) -> Array:
    numbers: Integers = group_numbers(groups, len(weights), "y")
    require_groups(numbers, weights > 0)
    return narrowed(np.maximum(numbers, 0), len(weights))
