"""The weight of each pair of true and predicted class."""

from typing import Any

import numpy as np

from .._inputs.arrays import Array
from .._inputs.labels import Classes
from .._inputs.weights import check_weights
from ..typing import Floats, Integers
from .losses import PREDICTION
from .measure import Measure
from .tally import Tally


class Pairs:
    """Weights, each for a place in the flattened (K, K + 1) matrix. Column 0 is for rows that no class claimed."""

    def __init__(self, places: Integers | slice, weights: Array) -> None:
        self.places = places
        self.weights = weights

    @np.errstate(over="ignore")
    def merge(self, other: "Pairs") -> None:
        # Counts stay integers until weights arrive.
        self.weights = self.weights.astype(np.result_type(self.weights, other.weights), copy=False)
        np.add.at(self.weights, other.places, other.weights)  # type: ignore[arg-type]


class Confusion(Measure):
    """A measure whose result is a confusion matrix."""

    def __init__(self, classes: Classes, prior: Any) -> None:
        super().__init__(PREDICTION, classes, prior)

    def empty(self) -> Pairs:
        K = len(self.classes)
        return Pairs(slice(None), np.zeros(K * (K + 1), np.int64))

    def summarise(self, truth: Integers, weights: Floats | None, terms: Floats | None, chosen: Any) -> Pairs:
        if weights is not None:
            check_weights(weights)
        places = truth * (len(self.classes) + 1) + (chosen + 1)
        amounts = np.ones(len(places), np.int64) if weights is None else weights
        counted = self.counted(truth, weights)
        return Pairs(places, amounts) if counted.all() else Pairs(places[counted], amounts[counted])

    @np.errstate(all="ignore")
    def result(self, pairs: Pairs) -> Array:
        K = len(self.classes)
        table = pairs.weights.reshape(K, K + 1)
        unclaimed = table[:, 0]
        matrix = table[:, 1:].copy()
        totals = table.sum(axis=1, dtype=np.float64)
        if not np.isfinite(totals).all():
            raise ValueError("the sums of sample_weight are too large for float64; scale the weights down")
        if self.prior is None:
            return matrix

        # Taken as one row, each class gets the weight that the prior gives it.
        classes = np.arange(K)
        tally = Tally(K).add(classes, totals, None, classes, None)
        class_weights = tally.row_weights(classes, totals, self.prior)
        matrix[:, tally.likeliest(self.prior)] += unclaimed
        return matrix / np.where(totals > 0, totals, 1)[:, None] * class_weights[:, None]
