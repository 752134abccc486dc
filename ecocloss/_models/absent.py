"""The model of a fold whose training rows lack some classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._evaluation.scores import ClassScores, best_class
from .._evaluation.source import Block, Source
from .._inputs.arrays import Array
from .._inputs.weights import shares
from ..typing import Floats, Integers


def trained_prior(prior: Floats, absent: Sequence[int]) -> Floats:
    """The prior among the classes that had training rows."""
    if not absent:
        return prior
    trained = ~np.isin(np.arange(len(prior)), absent)
    return shares(np.where(trained, prior if prior[trained].any() else 1.0, 0))


class WithoutAbsent(ClassScores):
    """Other class scores, with NaN for the absent classes, which are therefore never chosen."""

    def __init__(self, scores: ClassScores, absent: Sequence[int]) -> None:
        self.scores = scores
        self.absent = list(absent)
        self.name = scores.name
        self.label_name = scores.label_name
        self.fallback = scores.fallback
        self.cost = scores.cost
        self.normalised = scores.normalised

    def open(self, data: Any) -> Source:
        return self.scores.open(data)._replace(label_block_size=None)  # even labels need the (n, K) values

    def values(self, block: Block) -> Array:
        return self._blank(self.scores.values(block))

    def ranking(self, block: Block) -> Array:
        return self._blank(self.scores.ranking(block))

    def best(self, block: Block) -> Integers:
        return best_class(self.ranking(block))

    def values_and_best(self, block: Block) -> tuple[Array, Integers]:
        values = self.values(block)
        return values, best_class(values)

    def probabilities(self, block: Block, truth: Integers) -> Array:
        """An absent class has the probability 0."""
        return self.scores.probabilities(block, truth)

    def log_true(self, block: Block, truth: Integers) -> Floats:
        return self.scores.log_true(block, truth)

    def _blank(self, values: Array) -> Array:
        values[:, self.absent] = np.nan
        return values
