"""Sums by class, from which a weighted mean follows under any prior."""

from typing import Self

import numpy as np

from .._inputs.weights import Prior, check_weights, shares
from .._kernels import scalar
from ..typing import Floats, Integers


class NoWeightError(ValueError):
    """There is nothing to average."""


class Tally:
    """Each class's sum of weights, of weights times terms, and of the weights of rows that no class claimed.

    Each is held times a scale of the class's own, so that weights of any size add up; see tally.pxi.
    """

    def __init__(self, n_classes: int) -> None:
        self.sums = np.zeros((n_classes, 4))
        self.sums[:, 0] = 2.0**1000

    def add(
        self,
        truth: Integers,
        weights: Floats | None,
        terms: Floats | None,
        chosen: Integers | None,
        cost: Floats | None,
    ) -> Self:
        """Add rows whose term is `terms`, or else the cost of `chosen`. None is unit weights and unit costs."""
        if not scalar.tally(self.sums, truth, weights, terms, chosen, cost) and weights is not None:
            check_weights(weights)
        return self

    def merge(self, other: "Tally") -> None:
        scalar.merge_tallies(self.sums, other.sums)

    @np.errstate(all="ignore")
    def multipliers(self, prior: Prior) -> tuple[Floats, Floats]:
        """What turns each class's sums into its part of the whole, and the prior in force. Not normalised."""
        scale, weight = self.sums.T[:2]
        if isinstance(prior, np.ndarray):
            present = np.where(weight > 0, prior, 0)
            if present.any():
                return np.where(present > 0, shares(present) / weight, 0), prior
        elif weight.any():
            common = np.where(weight > 0, scale.min() / scale, 0)
            return common, common * weight
        raise NoWeightError(
            "no row has any weight: a loss needs a row with a label, a positive sample_weight "
            "and a class whose prior is positive"
        )

    @np.errstate(all="ignore")
    def mean(self, prior: Prior, cost: Floats | None) -> float:
        """The weighted mean term. The rows that no class claimed go to the class of largest prior."""
        _, weight, total, unclaimed = self.sums.T
        multiplier, in_force = self.multipliers(prior)
        likeliest = in_force.argmax()
        total = total + unclaimed * (np.arange(len(total)) != likeliest if cost is None else cost[:, likeliest])
        parts = np.where(np.isfinite(total), multiplier * total, total)  # inf stays inf, however light
        return float(
            parts.sum(where=prior > 0 if isinstance(prior, np.ndarray) else True) / (multiplier * weight).sum()
        )

    @np.errstate(under="ignore")
    def row_weights(self, truth: Integers, weights: Floats | None, prior: Prior) -> Floats:
        """The weights of the tallied rows under the prior, summing to 1."""
        return shares((1 if weights is None else weights) * self.sums[truth, 0] * self.multipliers(prior)[0][truth])
