"""Sums by class, from which a weighted mean follows under any prior."""

from typing import Any, Self

import numpy as np

from .._inputs.parameters import parameter
from .._inputs.weights import Prior, check_weights, full_cost, shares
from .._kernels import scalar
from ..typing import Floats, Integers

_SCALE, _WEIGHT, _TOTAL, _UNCLAIMED = range(4)  # the columns of the sums


class NoWeightError(ValueError):
    """There is nothing to average."""


class Tally:
    """Each class's sum of weights, of weights times terms, and of the weights of rows that no class claimed.

    Each is held times a scale of the class's own, so that weights of any size add up; see tally.pxi.
    """

    def __init__(self, n_classes: int) -> None:
        self.sums = np.zeros((n_classes, 4))
        self.sums[:, _SCALE] = 2.0**1000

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

    @np.errstate(all="ignore")
    def multipliers(self, prior: Prior) -> Floats:
        """What turns each class's sums into its part of the whole, up to a common factor."""
        weight = self.sums[:, _WEIGHT]
        if isinstance(prior, np.ndarray):
            present = np.where(weight > 0, prior, 0)
            if present.any():
                return np.where(present > 0, shares(present) / weight, 0)
        elif weight.any():
            scale = self.sums[:, _SCALE]
            return np.where(weight > 0, scale.min() / scale, 0)
        raise NoWeightError(
            "no row has any weight: a loss needs a row with a label, a positive sample_weight "
            "and a class whose prior is positive"
        )

    @np.errstate(all="ignore")
    def likeliest(self, prior: Prior) -> int:
        """The class for the rows that no class claimed: that of largest prior, or else of most weight."""
        in_force = prior if isinstance(prior, np.ndarray) else self.multipliers(prior) * self.sums[:, _WEIGHT]
        return int(in_force.argmax())

    @np.errstate(all="ignore")
    def mean(self, prior: Prior, cost: Floats | None) -> float:
        """The weighted mean term."""
        _, weight, total, unclaimed = self.sums.T
        multiplier = self.multipliers(prior)
        if unclaimed.any():
            total = total + unclaimed * full_cost(cost, len(total))[:, self.likeliest(prior)]
        parts = np.where(np.isfinite(total), multiplier * total, total)  # inf stays inf, however light
        counted = prior > 0 if isinstance(prior, np.ndarray) else True
        return float(parts.sum(where=counted) / (multiplier * weight).sum())

    @np.errstate(under="ignore")
    def row_weights(self, truth: Integers, weights: Floats | None, prior: Prior) -> Floats:
        """The weights of the tallied rows under the prior, summing to 1."""
        scaled = self.sums[truth, _SCALE] * (1 if weights is None else weights)
        return shares(scaled * self.multipliers(prior)[truth])

    def restore(self, sums: Any) -> None:
        """Take the `sums` that another tally of as many classes had."""
        stored = parameter(sums, "sums", finite=False)
        if stored.shape != self.sums.shape:
            raise ValueError(f"sums must have shape {self.sums.shape}, got {stored.shape}")
        weights = stored[:, [_SCALE, _WEIGHT, _UNCLAIMED]]
        if not (np.isfinite(weights).all() and (weights >= 0).all() and stored[:, _SCALE].all()):
            raise ValueError("sums must hold a positive scale and finite weights of 0 or more for each class")
        self.sums[:] = stored
