"""An ECOC model's class probabilities: by coupling, or for a short code by a softmax."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _kernels
from ..._decoding.coding import Coding
from ..._decoding.coupling import Coupling, can_couple
from ..._decoding.plan import Plan
from ..._evaluation.scores import Block, Source
from ...typing import Floats
from ..base import trained_prior
from .scores import ECOCScorer, rule_for

if TYPE_CHECKING:
    from .model import ECOCModel


def trained_rows(coding: Coding, absent: tuple[int, ...]) -> Coding:
    return np.delete(coding, absent, axis=0) if absent else coding


def coupling_for(model: "ECOCModel") -> Coupling | None:
    """None if only one class was trained."""
    rule_for(model, "quadratic", "lossweighted")  # the first thing to complain of is learners without probabilities
    coding = trained_rows(model.coding, model.absent)
    if len(coding) > 1 and not can_couple(coding):
        raise ValueError(
            f"a code with {coding.shape[1]} learners, fewer than {len(coding) - 1} of them independent, cannot "
            f"determine {len(coding)} class probabilities; fit with fit_posterior=True, which then uses a softmax"
        )
    return Coupling(coding, model.learner_weight) if len(coding) > 1 else None


class _PosteriorScorer(ECOCScorer):
    def finish(self, out: Floats, unanswered: Any) -> None:
        if self.model.prior is not None:
            out[unanswered] = trained_prior(self.model.prior, self.model.absent)
        self.blank(out)


class CoupledScorer(_PosteriorScorer):
    def __init__(self, model: "ECOCModel", plan: Plan, coupling: Coupling | None) -> None:
        super().__init__(model, plan, "quadratic")
        self.coupling = coupling

    def open(self, data: Any) -> Source:
        source = super().open(data)
        return source._replace(block_size=min(source.block_size, self.coupling.block_size)) if self.coupling else source

    def write(self, block: Block, out: Floats) -> None:
        trained = np.delete(np.arange(out.shape[1]), self.model.absent)
        posteriors = np.full((len(out), len(trained)), np.nan) if self.model.absent else out
        if self.coupling:
            self.coupling.couple(self.binary(block), posteriors)
        if self.model.absent:
            out[:, trained] = posteriors
        self.finish(out, np.isnan(posteriors[:, 0]))


class SoftmaxScorer(_PosteriorScorer):
    def __init__(self, model: "ECOCModel", plan: Plan, temperature: Floats) -> None:
        super().__init__(model, plan, "quadratic")
        self.temperature = np.atleast_1d(temperature)

    def write(self, block: Block, out: Floats) -> None:
        self.decode(block, out, None)
        self.finish(out, softmax(self.blank(out), self.temperature[block.point]))


def softmax(values: Floats, temperature: float) -> Any:
    """In place, with probability 0 for NaN. Returns which rows are all NaN; they stay so."""
    values /= temperature
    missing = np.isnan(values)
    unanswered = missing.all(axis=1)
    values[missing] = -np.inf
    values[unanswered] = 0
    _kernels.vector.normalise(values, values, None)
    values[unanswered] = np.nan
    return unanswered
