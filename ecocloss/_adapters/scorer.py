"""The classification losses as a scikit-learn scorer."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._evaluation.measures import LossFunction, loss_function
from .._evaluation.metrics import classification_loss
from .._inputs.arrays import Floats
from .._inputs.columns import as_column
from .._inputs.labels import Classes, in_order
from .._models.ecoc.outside import innermost
from .._stored import Stored


class LossScorer(Stored):
    """What `loss_scorer` returns."""

    loss_fun: str | LossFunction
    prior: Any
    cost: Any

    def __init__(self, loss_fun: str | LossFunction, prior: Any, cost: Any) -> None:
        self._set(loss_fun=loss_function(loss_fun, cost), prior=prior, cost=cost)

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        known = Classes(estimator.classes_)
        scores, impossible = self._class_scores(estimator, X, known)
        classes = list(known.index)
        if unknown := [label for label in as_column(y_true, "y_true").distinct() if label not in known.index]:
            classes = in_order(classes + unknown, None, "y_true")  # the training fold lacked a class
            padded = np.column_stack([scores, np.full(len(scores), impossible)])
            scores = padded[:, [known.index.get(label, -1) for label in classes]]
        prior = self.prior
        if isinstance(prior, Mapping):  # it may name a class that neither fold has
            prior = {label: prior[label] for label in classes if label in prior}
        return 0.0 - classification_loss(
            y_true,
            scores,
            loss_fun=self.loss_fun,
            classes=classes,
            sample_weight=sample_weight,
            prior=prior,
            cost=self.cost,
        )

    def _accept_sample_weight(self) -> bool:
        """Asked by scikit-learn's searches, of each scorer in a dict."""
        return True

    def _class_scores(self, estimator: Any, X: Any, known: Classes) -> tuple[Floats, float]:
        """(n, K) scores, and the score of a class that the estimator has never seen."""
        if self.loss_fun in ("classiferror", "classifcost"):
            predicted = known.encode(as_column(estimator.predict(X), "the prediction"), slice(None))
            return predicted[:, None] == np.arange(len(known)), 0
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(X), 0
        if self.loss_fun in ("mincost", "crossentropy") or not hasattr(estimator, "decision_function"):
            raise TypeError(f"loss_fun={self.loss_fun!r} needs an estimator with predict_proba, got {estimator!r}")
        if len(known) > 2 and getattr(innermost(estimator)[0], "decision_function_shape", None) == "ovo":
            raise ValueError("decision_function_shape='ovo' scores pairs, not classes; use 'ovr', or from_sklearn")
        scores = estimator.decision_function(X)
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, -np.inf


def loss_scorer(loss_fun: str | LossFunction | None = None, *, prior: Any = None, cost: Any = None) -> LossScorer:
    """Make a picklable ``scoring=`` argument that gives the negated `classification_loss`.

    The error (the default) and ``"classifcost"`` judge the estimator's own ``predict``. Other losses
    read ``predict_proba``, or else ``decision_function``. `prior` and `cost` are in the order of
    ``classes_``. A test label that the estimator never saw has probability 0.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> loss_scorer()(GaussianNB().fit(X, y), X, y)
    -0.04
    """
    return LossScorer("classiferror" if loss_fun is None else loss_fun, prior, cost)
