"""The classification losses as a scikit-learn scorer."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .._evaluation.losses import as_loss
from .._evaluation.metrics import classification_loss
from .._inputs.columns import as_column
from .._inputs.labels import Classes, in_order
from .._inputs.naming import places_of
from .._models.learners.external.conventions import innermost
from .._stored import Stored
from ..typing import Floats, LossFunction, LossName, Matrix, Prior


class LossScorer(Stored):
    """What `loss_scorer` returns."""

    loss_fun: LossName | LossFunction
    prior: Any
    cost: Any
    top: int
    request: bool | str | None  # for sample_weight, under metadata routing
    _reads: str
    _sign = -1  # this, _kwargs, _score_func and _accept_sample_weight are what scikit-learn reads of a scorer

    def __init__(
        self, loss_fun: LossName | LossFunction, prior: Any, cost: Any, top: int = 1, request: bool | str | None = None
    ) -> None:
        loss = as_loss(loss_fun, cost, top)
        self._set(
            loss_fun=loss.function or loss.name,
            prior=prior,
            cost=cost,
            request=request,
            top=loss.top,
            _reads=loss.reads if loss.top == 1 else "scores",
            _kwargs={},
        )

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        known = Classes(estimator.classes_)
        scores, impossible = self._class_scores(estimator, X, known)
        classes = list(known.index)
        if unknown := [label for label in as_column(y_true, "y_true").distinct() if label not in known.index]:
            classes = in_order(classes + unknown, None, "y_true")  # the training fold lacked a class
            padded = np.column_stack([scores, np.full(len(scores), impossible)])
            scores = padded[:, [known.index.get(label, -1) for label in classes]]
        return 0.0 - self._loss(y_true, scores, classes, sample_weight)

    def _loss(self, y_true: Any, scores: Any, classes: list[Any], sample_weight: Any) -> Any:
        prior = self.prior
        if isinstance(prior, Mapping) and (places := places_of(classes, names := list(prior))) is not None:
            prior = {names[place]: prior[names[place]] for place in places}  # it may name a class that neither fold has
        return classification_loss(
            y_true,
            scores,
            loss_fun=self.loss_fun,
            classes=classes,
            sample_weight=sample_weight,
            prior=prior,
            cost=self.cost,
            top=self.top,
        )

    def _score_func(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
        """The loss of predicted labels, by which ``TunedThresholdClassifierCV`` compares thresholds."""
        if self._reads != "labels":
            raise ValueError("this scorer does not judge labels; use 'classiferror' or 'classifcost', without top")
        predicted = as_column(y_pred, "y_pred")
        known = Classes(in_order(as_column(y_true, "y_true").distinct() + predicted.distinct(), None, "y_true"))
        scores = known.encode(predicted, slice(None))[:, None] == np.arange(len(known))
        return self._loss(y_true, scores, list(known.index), sample_weight)

    def _accept_sample_weight(self) -> bool:
        return True

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under metadata routing, ask for the weights (True, or an alias) or decline them, as for any scorer.

        Parameters
        ----------
        sample_weight : bool, str or None
        """
        if not sys.modules["sklearn"].get_config()["enable_metadata_routing"]:
            raise RuntimeError("set_score_request needs sklearn.set_config(enable_metadata_routing=True)")
        self._set(request=sample_weight)
        return self

    def _get_metadata_request(self) -> Any:  # how scikit-learn 1.8 asks, to tune a threshold
        return self.get_metadata_routing()

    def get_metadata_routing(self) -> Any:
        """What scikit-learn asks, under metadata routing."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        routing.score.add_request(param="sample_weight", alias=self.request)
        return routing

    def _class_scores(self, estimator: Any, X: Any, known: Classes) -> tuple[Floats, float]:
        """(n, K) scores, and the score of a class that the estimator has never seen."""
        if self._reads == "labels":
            predicted = known.encode(as_column(estimator.predict(X), "the prediction"), slice(None))
            return predicted[:, None] == np.arange(len(known)), 0
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(X), 0 if self.top == 1 else np.nan
        if self._reads == "probabilities" or not hasattr(estimator, "decision_function"):
            raise TypeError(f"loss_fun={self.loss_fun!r} needs an estimator with predict_proba, got {estimator!r}")
        if len(known) > 2 and getattr(innermost(estimator), "decision_function_shape", None) == "ovo":
            raise ValueError("decision_function_shape='ovo' scores pairs, not classes; use 'ovr', or from_sklearn")
        scores = estimator.decision_function(X)
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, -np.inf


def loss_scorer(
    loss_fun: LossName | LossFunction | None = None,
    *,
    prior: Prior | None = None,
    cost: Matrix | None = None,
    top: int = 1,
) -> LossScorer:
    """Make a picklable ``scoring=`` argument that gives the negated `classification_loss`.

    The error (the default) and ``"classifcost"`` judge the estimator's own ``predict``. Other losses, and the
    error with `top`, read ``predict_proba``, or else ``decision_function``. `prior` and `cost` are in the order
    of ``classes_``. A test label that the estimator never saw has probability 0.

    Parameters
    ----------
    loss_fun, prior, cost, top
        As for `ecocloss.classification_loss`.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> loss_scorer()(GaussianNB().fit(X, y), X, y)
    -0.04
    """
    return LossScorer("classiferror" if loss_fun is None else loss_fun, prior, cost, top)
