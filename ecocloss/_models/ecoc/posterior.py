"""An ECOC model's class probabilities."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _kernels
from ..._decoding.coding import Coding
from ..._decoding.coupling import Coupling, can_couple
from ..._evaluation.scores import Derived, Scores
from ...typing import Floats


def trained_rows(coding: Coding, absent: Sequence[int]) -> Coding:
    return np.delete(coding, absent, axis=0) if absent else coding


def coupling_of(coding: Coding, learner_weight: Floats | None) -> Coupling:
    if not can_couple(coding):
        raise ValueError(
            f"a code with {coding.shape[1]} learners, fewer than {len(coding) - 1} of them independent, cannot "
            f"determine {len(coding)} class probabilities; fit with fit_posterior=True, which then uses a softmax"
        )
    return Coupling(coding, learner_weight)


class Softmax(Derived):
    """The softmax of ``scores / temperature``, with probability 0 for NaN. A row that is all NaN stays so."""

    def __init__(self, inner: Scores, temperature: float) -> None:
        super().__init__(inner)
        self.temperature = temperature

    @np.errstate(all="ignore")
    def values(self, block: Any, out: Floats | None = None) -> Floats:
        values = self.inner.values(block, out)
        values /= self.temperature
        missing = np.isnan(values)
        unanswered = missing.all(axis=1)
        values[missing] = -np.inf
        values[unanswered] = 0
        _kernels.vector.normalise(values, values, None)
        values[unanswered] = np.nan
        return values


class Completed(Derived):
    """An estimate of the posteriors, with the prior where it has no answer, and 0 for an absent class."""

    normalised = True

    def __init__(
        self,
        inner: Scores,
        prior: Floats | None,
        trained: Sequence[int] | None = None,
        prior_share: float | None = None,
    ) -> None:
        """If the estimate has columns for only some of the classes, those are `trained`.

        `prior_share` is how much of the prior to mix into every row.
        """
        super().__init__(inner)
        self.fallback = None
        self.width = inner.width if prior is None else len(prior)
        self.prior = prior
        self.trained = trained
        self.prior_share = prior_share

    def values(self, block: Any, out: Floats | None = None) -> Floats:
        if self.trained is None:
            values = self.inner.values(block, out)
        else:
            values = np.zeros((len(block), self.width))
            values[:, self.trained] = self.inner.values(block)
        if self.prior is None:
            return values
        if self.prior_share is not None:
            values *= 1 - self.prior_share
            values += self.prior_share * self.prior
        if math.isnan(np.add.reduce(values, axis=None)):
            values[np.isnan(values).any(axis=1)] = self.prior
        return values
