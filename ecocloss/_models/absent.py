"""The model of a fold whose training rows lack some classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._evaluation.scores import Derived, Scores
from .._inputs.arrays import Array
from .._inputs.weights import shares
from ..typing import Floats


def trained_prior(prior: Floats, absent: Sequence[int]) -> Floats:
    """The prior among the classes that had training rows."""
    if not absent:
        return prior
    trained = ~np.isin(np.arange(len(prior)), absent)
    return shares(np.where(trained, prior if prior[trained].any() else 1.0, 0))


class WithoutAbsent(Derived):
    """Other class scores, with NaN for the absent classes, which are therefore never chosen."""

    def __init__(self, inner: Scores, absent: Sequence[int]) -> None:
        super().__init__(inner)
        self.absent = list(absent)
        self.cost = inner.cost
        self.normalised = inner.normalised
        self.need_an_answer = True

    def values(self, block: Any, out: Floats | None = None) -> Array:
        return self._blank(self.inner.values(block, out))

    def ranking(self, block: Any) -> Array:
        return self._blank(self.inner.ranking(block))

    def _blank(self, values: Array) -> Array:
        values[:, self.absent] = np.nan
        return values
