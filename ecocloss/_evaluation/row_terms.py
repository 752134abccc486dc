"""Keeping the terms that a loss would only add up."""

from typing import Any, NamedTuple

import numpy as np

from .._inputs.checks import option
from .._inputs.groups import group_numbers, require_groups
from .._inputs.weights import full_cost
from .._running.chunks import is_lazy
from ..typing import Floats, Integers
from .comparison import RowLosses
from .measure import Measure
from .rows import Rows
from .tally import Tally


class _Piece(NamedTuple):
    """What a block gave to its tally."""

    truth: Integers
    weights: Floats | None
    terms: Floats | None
    chosen: Integers | None


class _Kept:
    """A tally, with the pieces that went into it, in their order."""

    def __init__(self, tally: Tally, pieces: list[_Piece]) -> None:
        self.tally = tally
        self.pieces = pieces

    def merge(self, other: "_Kept") -> None:
        self.tally.merge(other.tally)
        self.pieces += other.pieces

    def joined(self, field: str) -> Any:
        """One field of all the pieces, or None if they lack it."""
        parts = [getattr(piece, field) for piece in self.pieces]
        return None if parts[0] is None else np.concatenate(parts)


class _Keeping(Measure):
    """Another measure, which also keeps its rows."""

    keeps_rows = True

    def __init__(self, measure: Measure) -> None:
        super().__init__(measure.loss, measure.classes, None)
        self.prior = measure.prior
        self.cost = measure.cost

    def empty(self) -> _Kept:
        return _Kept(super().empty(), [])

    def summarise(
        self, truth: Integers, weights: Floats | None, terms: Floats | None, chosen: Integers | None
    ) -> _Kept:
        tally = super().empty().add(truth, weights, terms, chosen, self.cost)
        return _Kept(tally, [_Piece(truth, weights, terms, chosen)])


def row_losses_of(
    rows: Rows,
    measure: Measure,
    groupings: list[Any],
    weighting: str | None,
    *,
    prior_from_these_rows: bool = False,
    prior_rows: float | None = None,
    cross_validated: bool = False,
) -> RowLosses:
    """The terms and the weights of ``rows.measured(measure)``. Each of the `groupings` has a value for each row.

    A prior that was worked out from these rows is as uncertain as they are, so it makes no strata of the classes.
    """
    are_counts = weighting is not None and option(weighting, "weighting", ("relative", "counts")) == "counts"
    if any(map(is_lazy, groupings)):
        raise TypeError(
            "groups must be in memory, as the result is; pass the values of its Dask column, after .compute()"
        )
    loss = measure.loss
    if loss.function is not None:
        raise TypeError("loss_fun must be a name: a callable gives the whole loss, and no term for each row")
    points: list[Any] = rows.suited_to(measure).tally(_Keeping(measure))
    means = [measure.result(kept.tally) for kept in points]  # refuses rows without any weight

    truth = points[0].joined("truth")
    given_weights = points[0].joined("weights")
    counted = measure.counted(truth, given_weights)
    weights = measure.row_weights(points[0].tally, truth, given_weights)
    truth = np.where(counted, truth, 0)
    terms = np.array([np.where(counted, _terms(kept, truth, measure), 0) for kept in points])

    weights = rows.in_order(weights)
    numbers = [group_numbers(groups, len(weights), "y") for groups in groupings]
    for each in numbers:
        require_groups(each, weights > 0)

    point = slice(None) if rows.source.path else 0
    return RowLosses(
        rows.in_order(terms[point]),
        weights,
        mean=means[point],
        classes=measure.classes.labels,
        truth=rows.in_order(truth),
        stratified=not prior_from_these_rows and isinstance(measure.prior, np.ndarray),
        limits=_limits(measure),
        bounded=loss.bounded,
        loss_fun=loss.name,
        cost=measure.cost,
        top=loss.top,
        groupings=[np.maximum(each, 0) for each in numbers],
        counts=rows.in_order(np.where(counted, given_weights, 0)) if are_counts and given_weights is not None else None,
        prior_rows=prior_rows,
        cross_validated=cross_validated,
    )


def _terms(kept: _Kept, truth: Integers, measure: Measure) -> Floats:
    terms = kept.joined("terms")
    if terms is not None:
        return terms
    chosen = kept.joined("chosen")
    chosen[chosen < 0] = kept.tally.likeliest(measure.prior)
    return full_cost(measure.cost, len(measure.classes))[truth, chosen]


def _limits(measure: Measure) -> Floats:
    """(2, K): each class's least term, and its worst."""
    if measure.cost is not None:
        return np.array([measure.cost.min(axis=1), measure.cost.max(axis=1)])
    K = len(measure.classes)
    return np.array([np.zeros(K), np.full(K, measure.loss.worst(K))])
