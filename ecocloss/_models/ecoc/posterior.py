"""An ECOC model's class probabilities."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _kernels
from ..._decoding.coding import Coding
from ..._decoding.coupling import Coupling, can_couple
from ..._evaluation.scores import ClassScores
from ..._evaluation.source import Block, Source
from ...typing import Floats
from ..learners.bank import Adopted
from ..predictors import Predictors


def trained_rows(coding: Coding, absent: Sequence[int]) -> Coding:
    return np.delete(coding, absent, axis=0) if absent else coding


def coupling_of(coding: Coding, learner_weight: Floats | None) -> Coupling:
    if not can_couple(coding):
        raise ValueError(
            f"a code with {coding.shape[1]} learners, fewer than {len(coding) - 1} of them independent, cannot "
            f"determine {len(coding)} class probabilities; fit with fit_posterior=True, which then uses a softmax"
        )
    return Coupling(coding, learner_weight)


class Softmax(ClassScores):
    """The softmax of ``scores / temperature``; NaN for a row whose scores all are."""

    def __init__(self, scores: ClassScores, temperature: Floats) -> None:
        """The temperature is () or (L,)."""
        self.scores = scores
        self.temperature = np.atleast_1d(temperature)

    def open(self, data: Any) -> Source:
        return self.scores.open(data)._replace(label_block_size=None)

    def values(self, block: Block) -> Floats:
        out = np.empty((block.n_rows, block.source.n_classes))
        self.write(block, out)
        return out

    @np.errstate(all="ignore")
    def write(self, block: Block, out: Floats) -> None:
        self.scores.write(block, out)
        out /= self.temperature[block.point]
        softmax(out)


def softmax(values: Floats) -> None:
    """In place, with probability 0 for NaN. A row that is all NaN stays so."""
    missing = np.isnan(values)
    unanswered = missing.all(axis=1)
    values[missing] = -np.inf
    values[unanswered] = 0
    _kernels.vector.normalise(values, values, None)
    values[unanswered] = np.nan


class AdoptedPosteriors(ClassScores):
    """The posteriors of the estimator that a model was adopted from."""

    def __init__(self, scores: ClassScores, predictors: Predictors, estimator: Adopted) -> None:
        """The model's other `scores` only serve to open X."""
        self.scores = scores
        self.predictors = predictors
        self.estimator = estimator

    def open(self, data: Any) -> Source:
        return self.scores.open(data)._replace(label_block_size=None)

    def values(self, block: Block) -> Floats:
        return self.estimator.predict_proba(*self.predictors.read(block))


class ModelPosteriors(ClassScores):
    """An `estimate` of the posteriors, completed: the prior where it has no answer, and 0 for an absent class."""

    name = "X"
    label_name = "y"
    normalised = True

    def __init__(
        self,
        estimate: ClassScores,
        prior: Floats | None,
        trained: Sequence[int] | None = None,
        prior_share: Floats | None = None,
    ) -> None:
        """If the estimate has columns for only some of the classes, those are `trained`.

        `prior_share`, of shape () or (L,), is how much of the prior to mix into every row.
        """
        self.estimate = estimate
        self.prior = prior
        self.trained = trained
        self.prior_share = None if prior_share is None else np.atleast_1d(prior_share)

    def open(self, data: Any) -> Source:
        source = self.estimate.open(data)
        return source if self.trained is None or self.prior is None else source._replace(n_classes=len(self.prior))

    def values(self, block: Block) -> Floats:
        out = np.empty((block.n_rows, block.source.n_classes))
        self.write(block, out)
        return out

    def write(self, block: Block, out: Floats) -> None:
        if self.trained is None:
            self.estimate.write(block, out)
        else:
            out[:] = 0
            out[:, self.trained] = self.estimate.values(block)
        if self.prior is None:
            return
        if self.prior_share is not None:
            share = self.prior_share[block.point]
            out *= 1 - share
            out += share * self.prior
        if math.isnan(np.add.reduce(out, axis=None)):
            out[np.isnan(out).any(axis=1)] = self.prior
