"""The ECOC model: binary learners in front of a decoder."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..._decoding.coding import Coding, as_coding
from ..._decoding.coupling import Coupling
from ..._decoding.plan import Plan
from ..._decoding.rule import loss_name
from ..._evaluation.confusion import Confusion
from ..._evaluation.losses import EDGE, Loss, as_loss
from ..._inputs.arrays import Array
from ..._inputs.checks import integer, option
from ..._inputs.labels import Classes
from ..._inputs.naming import axis_names
from ..._inputs.parameters import parameter
from ..._running.blocks import Run
from ...typing import (
    BinaryLoss,
    BinaryLossName,
    Classifier,
    Decoding,
    ECOCLoss,
    Floats,
    Matrix,
    Mean,
    ObservationsIn,
    Prior,
    Progress,
    Vector,
)
from ..base import Model
from ..learners.bank import Bank
from ..learners.encoding import Encoding
from ..learners.external.bank import SharedLearner
from ..learners.kernel.bank import KernelLearner
from ..learners.linear.bank import LinearBank
from ..learners.linear.templates import LinearLearner
from .posterior import CoupledScorer, SoftmaxScorer, coupling_for
from .scores import AdoptedScorer, ECOCScorer, FoldScorer


class ECOCModel(Model):
    """A fitted error-correcting output code classifier: immutable, thread-safe and picklable.

    Make one with `fit_ecoc`, `from_sklearn`, `from_matlab` or `ECOCModel.from_linear`.

    On a regularisation path, every result gains a leading axis of length L.

    Attributes
    ----------
    classes : (K,) array
    prior : (K,) array, or None if the model has none
    cost : (K, K) array
    coding : (K, B) int8 array
    binary_loss : str
        The default for the methods that decode.
    bank
        The learners, held together as they are scored.
    sigmoid : (2, B) or (2, L, B) array, or None
        Slopes and offsets: a learner's probability is ``1 / (1 + exp(-(slope * score + offset)))``.
    temperature : array of shape () or (L,), or None
        If the code is too short to couple, the posteriors are the softmax of ``neg_loss / temperature``.
    learner_weight : (B,) array, or None
        The learners' weights in coupling, if they are not equal.
    predictors, response
        The column names in training, or None.
    n_predictors : int
    transformers
        The steps of an adopted pipeline before its classifier.
    absent : tuple of int
        The classes that had no training rows in this fold of a cross-validation. They score NaN.
    """

    coding: Coding
    binary_loss: BinaryLossName
    bank: Bank
    sigmoid: Floats | None
    temperature: Floats | None
    learner_weight: Floats | None
    _plan: Plan

    def __init__(
        self,
        coding: Matrix,
        bank: Bank,
        *,
        binary_loss: str,
        classes: Any,
        sigmoid: Any = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
        predictors: Sequence[Hashable] | None = None,
        response: Hashable | None = None,
        transformers: Sequence[Any] = (),
        n_predictors: int | None = None,
        absent: Sequence[int] = (),
        temperature: Any = None,
        learner_weight: Any = None,
    ) -> None:
        self._describe(classes, prior, cost, predictors, n_predictors, response, transformers, absent)
        plan = Plan(as_coding(coding, self.classes.tolist()))
        self._set(coding=plan.coding, bank=bank, binary_loss=loss_name(binary_loss), _plan=plan)
        for name, value in {"sigmoid": sigmoid, "temperature": temperature, "learner_weight": learner_weight}.items():
            self._set(**{name: None if value is None else parameter(value, name)})

    @classmethod
    def from_linear(
        cls,
        coding: Matrix,
        coef: Any,
        intercept: Any,
        *,
        learner: Literal["svm", "logistic"] = "svm",
        classes: Any = None,
        mean: Vector | Matrix | None = None,
        scale: Vector | Matrix | None = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
    ) -> ECOCModel:
        """Make a model of linear learners trained elsewhere: ``((x - mean) / scale) @ coef[j] + intercept[j]``.

        Parameters
        ----------
        coef : (B, p) array, or (L, B, p) for a path
            MATLAB's ``Beta``, one learner a row.
        intercept : (B,) or (L, B) array
            MATLAB's ``Bias``.
        learner : {"svm", "logistic"}
            Logistic learners give probabilities, and are decoded by the quadratic loss.
        classes : (K,) labels, optional
            By default the names of the rows of `coding`, or else ``range(K)``.
        mean, scale : (p,) or (B, p) arrays, optional
            MATLAB's ``Mu`` and ``Sigma``. A column whose scale is 0 is only centred.
        prior, cost : optional
            Without a prior, losses are plain weighted means. A row with a missing cell scores NaN.

        Examples
        --------
        >>> model = ECOCModel.from_linear([[-1], [1]], [[2.0]], [-1.0], classes=["low", "high"])
        >>> model.predict([[0.0], [1.0]]).tolist()
        ['low', 'high']
        """
        logistic = option(learner, "learner", ("svm", "logistic")) == "logistic"
        (K, B), coef = as_coding(coding).shape, parameter(coef, "coef")
        if coef.ndim not in (2, 3) or coef.shape[-2] != B or not coef.size:
            hint = "; its transpose would fit" if coef.shape[-1:] == (B,) else ""
            raise ValueError(f"coef must have shape ({B}, p) or (L, {B}, p), got {coef.shape}{hint}")
        bank = LinearBank(
            coef, intercept, 0 if mean is None else mean, 1 if scale is None else scale, Encoding.plain(coef.shape[-1])
        )
        return cls(
            coding,
            bank,
            binary_loss="quadratic" if logistic else "hinge",
            classes=Classes(axis_names(coding, 0) or range(K) if classes is None else classes).of_length(K).labels,
            sigmoid=[np.ones_like(bank.intercept), np.zeros_like(bank.intercept)] if logistic else None,
            prior=prior,
            cost=cost,
            n_predictors=coef.shape[-1],
        )

    @cached_property
    def learners(self) -> tuple[LinearLearner | KernelLearner | SharedLearner | Classifier | None, ...]:
        """The B fitted learners. In a fold of a cross-validation, None is one that lacked a side."""
        return self.bank.learners()

    def __repr__(self) -> str:
        K, B = self.coding.shape
        path = "".join(f", a path of {length}" for length in self.bank.path)
        return f"<ECOCModel: {K} classes, {B} {self.bank.kind} learners{path}, binary_loss={self.binary_loss!r}>"

    def select(self, point: int) -> ECOCModel:
        """The model at one point of a regularisation path, like MATLAB's ``selectModels``.

        Parameters
        ----------
        point : int
            Its place among the learner's `lambdas`, from 0.
        """
        if not self.bank.path:
            raise ValueError("this model has no path to select from; fit one with a sequence of lambdas")
        if not -self.bank.path[0] <= integer(point, "point") < self.bank.path[0]:
            raise ValueError(f"point must be from 0 to {self.bank.path[0] - 1}, got {point}")
        sigmoid = None if self.sigmoid is None else self.sigmoid[:, point]
        temperature = None if self.temperature is None else self.temperature[point]
        return type(self)(**self._parameters(bank=self.bank.select(point), sigmoid=sigmoid, temperature=temperature))

    def _scorer(self, binary_loss: BinaryLoss | None = None, decoding: Decoding = "lossweighted") -> ECOCScorer:
        kind = AdoptedScorer if self.bank.referee and binary_loss is None else FoldScorer if self.absent else ECOCScorer
        return kind(self, self._plan, binary_loss, decoding)

    def _loss(self, loss_fun: Any, cost: Any, top: int) -> Loss:
        return as_loss("classiferror" if loss_fun is None else loss_fun, cost, top, ecoc=True)

    def loss(
        self,
        X: Any,
        y: Any = None,
        *,
        loss_fun: ECOCLoss = "classiferror",
        sample_weight: Any = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
        top: int = 1,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Mean:
        """The weighted loss, as in `ecoc_loss`. `prior` and `cost` default to the model's."""
        measure = self._measure(self._loss(loss_fun, cost, top), prior, cost)
        scorer = self._scorer(binary_loss, decoding)
        return self._rows(scorer, X, observations_in, Run(workers, progress), y, sample_weight).mean(measure)

    def predict(
        self,
        X: Any,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Array:
        """The (n,) labels of largest negated loss."""
        scorer = self._scorer(binary_loss, decoding)
        return self._rows(scorer, X, observations_in, Run(workers, progress)).labels(self.classes)

    def top_k(
        self,
        X: Any,
        k: int,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> tuple[Array, Floats]:
        """The (n, k) labels of largest negated loss, best first, and those negated losses."""
        scorer = self._scorer(binary_loss, decoding)
        return self._rows(scorer, X, observations_in, Run(workers, progress)).top(k, self.classes)

    def neg_loss(
        self,
        X: Any,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """The (n, K) negated losses, which are this model's class scores."""
        scorer = self._scorer(binary_loss, decoding)
        return self._rows(scorer, X, observations_in, Run(workers, progress)).values()

    def margin(
        self,
        X: Any,
        y: Any = None,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """The (n,) negated losses of the true classes, less the best of the others."""
        scorer = self._scorer(binary_loss, decoding)
        return self._rows(scorer, X, observations_in, Run(workers, progress), y, None).margins(self._classes)

    def edge(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        prior: Prior | None = None,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Mean:
        """The weighted mean of `margin`."""
        scorer = self._scorer(binary_loss, decoding)
        return self._rows(scorer, X, observations_in, Run(workers, progress), y, sample_weight).mean(
            self._measure(EDGE, prior)
        )

    def confusion_matrix(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        prior: Prior | None = None,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Array:
        """The (K, K) `confusion_matrix` of `predict`. The model's own prior does not weight it."""
        scorer = self._scorer(binary_loss, decoding)
        rows = self._rows(scorer, X, observations_in, Run(workers, progress), y, sample_weight)
        return rows.mean(Confusion(self._classes, prior))

    def binary_scores(
        self,
        X: Any,
        *,
        binary_loss: BinaryLoss | None = None,
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """The learners' (n, B) scores: decision values or probabilities, whichever `binary_loss` reads."""
        scorer = self._scorer(binary_loss)
        return self._rows(scorer, X, observations_in, Run(workers, progress)).map(
            ECOCScorer.write_binary, self.coding.shape[1]
        )

    def predict_proba(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Floats:
        """The (n, K) posteriors; the prior where all the learners abstain.

        They are the `ecoc_posterior` of the learners' probabilities, or a softmax if the model has a `temperature`.
        """
        return self._rows(self._posterior_scorer(), X, observations_in, Run(workers, progress)).values()

    def _posterior_scorer(self) -> ECOCScorer:
        if self.temperature is not None:
            return SoftmaxScorer(self, self._plan, self.temperature)
        return CoupledScorer(self, self._plan, self._coupling)

    @cached_property
    def _coupling(self) -> Coupling | None:
        return coupling_for(self)
