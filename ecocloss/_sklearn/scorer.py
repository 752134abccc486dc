"""The classification losses as a scikit-learn scorer.

It is imported with the package, so that a stored one opens. scikit-learn is therefore imported only where it is used.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .._evaluation.classification import classification_loss
from .._evaluation.losses import as_loss
from .._inputs.arrays import Array, as_array
from .._inputs.checks import is_a, listing, option
from .._inputs.columns import as_column
from .._inputs.labels import as_classes, in_order, label_array
from .._inputs.naming import axis_names, places_of
from .._inputs.parameters import parameter, require
from .._stored import Stored
from ..typing import Floats, LossFunction, LossName, Matrix, Prior
from .conventions import innermost, refuse_missing_labels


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
        if loss.top < 1:
            raise ValueError(f"top must be at least 1, got {top}")
        _check_prior(prior)
        _check_cost(cost)
        self._set(
            loss_fun=loss.function or loss.name,
            prior=prior,
            cost=cost,
            request=_checked_request(request),
            top=loss.top,
            _reads=loss.reads if loss.top == 1 else "scores",
            _kwargs={},
        )

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        trained = as_array(estimator.classes_, "classes_").tolist()
        refuse_missing_labels(trained, "the estimator's classes_")
        labels = self._labels_behind(trained) if _is_a_stand_in(estimator) else trained
        numbered = labels != trained
        if numbered:
            y_true = _labelled(y_true, labels)
        if self._reads == "labels":
            predicted = _labelled(estimator.predict(X), labels) if numbered else estimator.predict(X)
            loss = self._loss_of_labels(y_true, predicted, labels, sample_weight)
        else:
            loss = self._loss_of_scores(y_true, estimator, X, labels, sample_weight)
        return 0.0 - loss  # never -0.0

    def _labels_behind(self, numbers: list[Any]) -> list[Any]:
        """The labels that a stand-in's classes stand for, if it has numbered them and the prior or cost names them."""
        if len(numbers) == 1:
            raise ValueError(
                "the estimator shows its scorer one class only, so every candidate would score as perfect; "
                "if it is a RidgeClassifierCV on two classes, pass it cv=5"
            )
        names = class_names_in(self.prior) or class_names_in(self.cost)
        if not names or numbers != list(range(len(numbers))):
            return numbers
        if len(names) != len(numbers):
            raise ValueError(
                f"this estimator shows its scorer only the numbers of its {len(numbers)} classes, so the prior and "
                f"the cost must name exactly those classes; got {listing(names)}"
            )
        return numbers if places_of(numbers, names) is not None else in_order(names, None, "prior")

    def _loss_of_labels(self, y_true: Any, predicted: Any, trained: list[Any], sample_weight: Any) -> float:
        classes = _with_unseen(trained, y_true)
        if len(classes) == 1 and (self.cost is None or not np.diagonal(self.cost).any()):
            return 0.0  # there is no other class to mistake it for
        codes = as_classes(classes).encode(as_column(predicted, "the prediction"))
        return self._loss(y_true, codes[:, None] == np.arange(len(classes)), classes, sample_weight)

    def _loss_of_scores(self, y_true: Any, estimator: Any, X: Any, trained: list[Any], sample_weight: Any) -> float:
        classes = _with_unseen(trained, y_true)
        if len(classes) == 1:
            raise ValueError(
                f"the training and test rows hold one class only, so loss_fun={self.loss_fun!r} has no scores to "
                "compare; use stratified folds"
            )
        scores, impossible = self._class_scores(estimator, X, len(trained))
        if classes != trained:
            place = {label: k for k, label in enumerate(trained)}
            padded = np.column_stack([scores, np.full(len(scores), impossible)])
            scores = padded[:, [place.get(label, -1) for label in classes]]
        return self._loss(y_true, scores, classes, sample_weight)

    def _class_scores(self, estimator: Any, X: Any, n_classes: int) -> tuple[Floats, float]:
        """(n, K) scores, and the score of a class that the estimator has never seen."""
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(X), 0 if self.top == 1 else np.nan
        if self._reads == "probabilities" or not hasattr(estimator, "decision_function"):
            raise TypeError(f"loss_fun={self.loss_fun!r} needs an estimator with predict_proba, got {estimator!r}")
        if n_classes > 2 and getattr(innermost(estimator), "decision_function_shape", None) == "ovo":
            raise ValueError("decision_function_shape='ovo' scores pairs, not classes; use 'ovr', or from_sklearn")
        scores = estimator.decision_function(X)
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
        return scores, -np.inf

    def _loss(self, y_true: Any, scores: Any, classes: list[Any], sample_weight: Any) -> Any:
        return classification_loss(
            y_true,
            scores,
            loss_fun=self.loss_fun,
            classes=classes,
            sample_weight=sample_weight,
            prior=self._prior_of(classes),
            cost=self.cost,
            top=self.top,
        )

    def _prior_of(self, classes: list[Any]) -> Any:
        """A mapping may also name a class that neither fold has."""
        if not isinstance(self.prior, Mapping):
            return self.prior
        names = list(self.prior)
        places = places_of(classes, names)
        return self.prior if places is None else {names[place]: self.prior[names[place]] for place in places}

    def _score_func(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
        """The loss of predicted labels, by which ``TunedThresholdClassifierCV`` compares thresholds."""
        if self._reads != "labels":
            raise ValueError("this scorer does not judge labels; use 'classiferror' or 'classifcost', without top")
        predicted_classes = in_order(as_column(y_pred, "y_pred").distinct(), None, "y_pred")
        return self._loss_of_labels(y_true, y_pred, predicted_classes, sample_weight)

    def _accept_sample_weight(self) -> bool:
        return True

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under metadata routing, ask for the weights (True, or an alias) or decline them, as for any scorer.

        Parameters
        ----------
        sample_weight : bool, str or None
            None leaves it to scikit-learn's default for scorers.
        """
        from sklearn import get_config

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("set_score_request needs sklearn.set_config(enable_metadata_routing=True)")
        self._set(request=_checked_request(sample_weight))
        return self

    def _get_metadata_request(self) -> Any:  # how scikit-learn 1.8 asks, to tune a threshold
        return self.get_metadata_routing()

    def get_metadata_routing(self) -> Any:
        """What scikit-learn asks, under metadata routing."""
        # Whether a scorer gets the weights unasked depends on the version, so start from one of scikit-learn's own.
        from sklearn.metrics import make_scorer

        routing = make_scorer(self._score_func).get_metadata_routing()
        routing.score.owner = type(self).__name__
        if self.request is not None:
            routing.score.add_request(param="sample_weight", alias=self.request)
        return routing


def class_names_in(setting: Any) -> list[Any] | None:
    """The classes that a prior, a cost or a coding matrix names."""
    return list(setting) if isinstance(setting, Mapping) else axis_names(setting, 0)


def _is_a_stand_in(estimator: Any) -> bool:
    """Whether it is what ``RidgeClassifierCV`` or ``LogisticRegressionCV`` shows its scorer in place of itself.

    That was never fitted, and its classes may be the numbers of the sorted labels.
    """
    is_linear = is_a(estimator, "sklearn.linear_model._base", "LinearClassifierMixin")
    return is_linear and not hasattr(estimator, "n_features_in_")


def _labelled(numbers: Any, labels: list[Any]) -> Array:
    return label_array(labels)[np.asarray(numbers, np.intp)]


def _with_unseen(trained: list[Any], y_true: Any) -> list[Any]:
    """The classes of the training fold; sorted in with those of the test fold, if that has others."""
    refuse_missing_labels(y_true, "y_true")
    unseen = set(as_column(y_true, "y_true").distinct()).difference(trained)
    return in_order([*trained, *unseen], None, "y_true") if unseen else trained


def _check_prior(prior: Any) -> None:
    """As much as can be told without the classes."""
    if isinstance(prior, str):
        option(prior, "prior", ("uniform", "empirical"), ", a vector or a mapping")
    elif prior is not None:
        vector = parameter(list(prior.values()) if isinstance(prior, Mapping) else prior, "prior")
        if vector.ndim != 1:
            raise ValueError(f"prior must have one value a class, got shape {vector.shape}")
        require(vector >= 0, vector, "prior", "non-negative")


def _check_cost(cost: Any) -> None:
    if cost is not None:
        matrix = parameter(cost, "cost")
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"cost must be a square matrix, truth by prediction; got shape {matrix.shape}")
        require(matrix >= 0, matrix, "cost", "non-negative")


def _checked_request(request: Any) -> bool | str | None:
    if not (request is None or isinstance(request, bool) or (isinstance(request, str) and request.isidentifier())):
        raise ValueError(f"the request for sample_weight must be True, False, None or a name, got {request!r}")
    return request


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

    Notes
    -----
    Under metadata routing, the scorer gets weights as scikit-learn's own scorers do. Before scikit-learn 1.10 you must
    ask for them, with ``set_score_request(sample_weight=True)``.

    ``RidgeClassifierCV``, and ``LogisticRegressionCV`` from scikit-learn 1.10 on, show a scorer class numbers in place
    of labels. A prior or a cost that is keyed by label must then name exactly the classes of y. On two classes,
    ``RidgeClassifierCV`` without ``cv`` shows a scorer only one class, which is refused; pass ``cv=5``.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> loss_scorer()(GaussianNB().fit(X, y), X, y)
    -0.04
    """
    return LossScorer("classiferror" if loss_fun is None else loss_fun, prior, cost, top)
