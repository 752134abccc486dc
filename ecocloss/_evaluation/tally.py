"""Sums by class, from which a weighted mean follows under any prior."""

from typing import Any, Self

import numpy as np

from .._inputs.parameters import parameter
from .._inputs.weights import Prior, check_weights, full_cost
from .._kernels import scalar
from ..typing import Floats, Integers

_SCALE, _WEIGHT, _TOTAL, _UNCLAIMED = range(4)  # the columns of the sums
_EMPTY = np.array([[2.0**1000, 0, 0, 0]])  # the first weight lowers the scale to its own
_NO_WEIGHT = (
    "no row has any weight: a loss needs a row with a label, a positive sample_weight "
    "and a class whose prior is positive"
)


class NoWeightError(ValueError):
    """There is nothing to average."""


class Tally:
    """Each class's sum of weights, of weights times terms, and of the weights of rows that no class claimed.

    Each is held times a scale of the class's own, so that weights of any size add up; see tally.pxi.
    """

    def __init__(self, n_classes: int) -> None:
        self.sums = _EMPTY.repeat(n_classes, axis=0)

    def add(
        self,
        truth: Integers,
        weights: Floats | None,
        terms: Floats | None,
        chosen: Integers | None,
        cost: Floats | None,
    ) -> Self:
        """Add rows whose term is `terms`, or else the cost of `chosen`. None is unit weights and unit costs."""
        weights_are_valid = scalar.tally(self.sums, truth, weights, terms, chosen, cost)
        if weights is not None and not weights_are_valid:
            check_weights(weights)
        return self

    def merge(self, other: "Tally") -> None:
        scalar.merge_tallies(self.sums, other.sums)

    def multipliers(self, prior: Prior) -> Floats:
        """What turns each class's sums into its part of the whole, up to a common factor."""
        multipliers = np.empty(len(self.sums))
        if not scalar.multipliers(self.sums, prior if isinstance(prior, np.ndarray) else None, multipliers):
            raise NoWeightError(_NO_WEIGHT)
        return multipliers

    @np.errstate(all="ignore")
    def likeliest(self, prior: Prior) -> int:
        """The class for the rows that no class claimed: that of largest prior, or else of most weight."""
        in_force = prior if isinstance(prior, np.ndarray) else self.multipliers(prior) * self.sums[:, _WEIGHT]
        return int(in_force.argmax())

    def mean(self, prior: Prior, cost: Floats | None) -> float:
        """The weighted mean term."""
        sums = self.sums
        if np.count_nonzero(sums[:, _UNCLAIMED]):
            sums = sums.copy()
            with np.errstate(all="ignore"):
                sums[:, _TOTAL] += sums[:, _UNCLAIMED] * full_cost(cost, len(sums))[:, self.likeliest(prior)]
        mean = scalar.tally_mean(sums, prior if isinstance(prior, np.ndarray) else None)
        if mean is None:
            raise NoWeightError(_NO_WEIGHT)
        return mean

    def row_weights(self, truth: Integers, weights: Floats | None, prior: Prior) -> Floats:
        """The weights of the tallied rows under the prior. They sum to 1, and are 0 for a row that does not count."""
        result = np.empty(len(truth))
        scalar.row_weights(self.sums, self.multipliers(prior), truth, weights, result)
        return result

    def restore(self, sums: Any) -> None:
        """Take the `sums` that another tally of as many classes had."""
        stored = parameter(sums, "sums", finite=False)
        if stored.shape != self.sums.shape:
            raise ValueError(f"sums must have shape {self.sums.shape}, got {stored.shape}")
        weights = stored[:, [_SCALE, _WEIGHT, _UNCLAIMED]]
        if not (np.isfinite(weights).all() and (weights >= 0).all() and stored[:, _SCALE].all()):
            raise ValueError("sums must hold a positive scale and finite weights of 0 or more for each class")
        self.sums[:] = stored
