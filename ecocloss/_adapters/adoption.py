"""Adopting fitted scikit-learn estimators. If one has arrived, scikit-learn is already imported."""

import copy
from typing import Any

import numpy as np

from .._decoding.coding import coding_matrix
from .._inputs.arrays import Array, floats, real_array
from .._inputs.checks import is_a, logger
from .._models.bayes.densities import CategoricalDensity, Density, NormalDensity, TokenDensity
from .._models.bayes.model import NaiveBayesModel
from .._models.ecoc.model import ECOCModel
from .._models.ecoc.outside import OutsideBank, innermost, natural_loss, offered_scores
from .._stored import Stored

_SUPPORTED = {
    "sklearn.svm": ("SVC", "NuSVC", "LinearSVC"),
    "sklearn.multiclass": ("OneVsOneClassifier", "OneVsRestClassifier", "OutputCodeClassifier"),
    "sklearn.naive_bayes": ("GaussianNB", "MultinomialNB", "CategoricalNB"),
}


class Truncation(Stored):
    """A pipeline step that reads numbers as ``CategoricalNB`` does."""

    def __init__(self) -> None:
        pass

    def transform(self, X: Any) -> Array:
        return np.trunc(floats(real_array(X, "X"), "X"))


def from_sklearn(estimator: Any, *, prior: Any = None, cost: Any = None) -> ECOCModel | NaiveBayesModel:
    """Adopt a fitted estimator's learners, not its voting rule: labels can differ from its own.

    ``binary_loss="hamming"`` reproduces ``SVC.predict``, ``"linear"`` reproduces
    ``OutputCodeClassifier.predict``, and the default reproduces one-vs-rest. Naive Bayes estimators
    keep their posteriors. The model holds a copy, so neither is affected by the other.

    Parameters
    ----------
    estimator
        ``SVC``, ``NuSVC``, ``LinearSVC``, ``OneVsOneClassifier``, ``OneVsRestClassifier``,
        ``OutputCodeClassifier``, ``GaussianNB``, ``MultinomialNB`` or ``CategoricalNB``, also at the
        end of a ``Pipeline`` or inside a search object.
    prior : (K,) array, mapping from label or "uniform", optional
        By default a naive Bayes estimator's own. The others hold none, so their losses are then plain
        weighted means.
    cost : (K, K) array, optional

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from ecocloss.datasets import load_iris
    >>> from_sklearn(SVC().fit(*load_iris()))
    <ECOCModel: 3 classes, 3 SVC learners, binary_loss='hinge'>
    """
    kind = next(
        (name for module, names in _SUPPORTED.items() for name in names if is_a(innermost(estimator)[0], module, name)),
        None,
    )
    if kind is None:
        raise TypeError(_refusal(type(innermost(estimator)[0]).__name__))
    steps, inner = _unwrap(copy.deepcopy(estimator))
    if not hasattr(inner, "classes_"):
        raise ValueError(_refusal(f"an unfitted {kind}"))
    if getattr(inner, "multilabel_", False):
        raise ValueError(_refusal(f"a multilabel {kind}"))
    if getattr(inner, "pairwise_indices_", None) is not None:
        raise ValueError(_refusal(f"a {kind} on a precomputed kernel"))

    first = steps[0] if steps else inner
    if kind == "CategoricalNB":
        steps.append(Truncation())
    shared = {
        "classes": inner.classes_,
        "cost": cost,
        "transformers": steps,
        "predictors": getattr(first, "feature_names_in_", None),
        "n_predictors": getattr(first, "n_features_in_", None),
    }
    logger.debug("adopting a %s behind %d pipeline steps", kind, len(steps))
    if kind.endswith("NB"):
        own_prior = inner.class_prior_ if kind == "GaussianNB" else np.exp(inner.class_log_prior_)
        return NaiveBayesModel(_densities(kind, inner), prior=own_prior if prior is None else prior, **shared)
    coding, learners = _coding_and_learners(kind, inner)
    signed = kind == "OutputCodeClassifier" and "decision" not in offered_scores(learners[0])
    one_vs_rest = kind in ("OneVsRestClassifier", "LinearSVC") and len(coding) > 2
    bank = OutsideBank(learners, coding.shape[1], getattr(learners[0], "feature_names_in_", None), signed, one_vs_rest)
    return ECOCModel(coding, bank, binary_loss=natural_loss(learners[0])[0], prior=prior, **shared)


def _refusal(got: str) -> str:
    names = ", ".join(name for names in _SUPPORTED.values() for name in names)
    return f"estimator must be a fitted, single-label {names}, alone or in a Pipeline or search; got {got}"


def _unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers in front of the classifier, and the classifier."""
    if hasattr(estimator, "steps"):
        *before, last = (step for _, step in estimator.steps)
        later, inner = _unwrap(last)
        return [step for step in before if hasattr(step, "transform")] + later, inner
    return _unwrap(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else ([], estimator)


def _coding_and_learners(kind: str, estimator: Any) -> tuple[Any, list[Any]]:
    K = len(estimator.classes_)
    if kind in ("SVC", "NuSVC"):
        estimator.decision_function_shape, estimator.break_ties = "ovo", False
        return coding_matrix(K), [estimator]
    if kind == "OneVsOneClassifier":  # here the later class is the positive one
        return coding_matrix(K) * (1 if K == 2 else -1), list(estimator.estimators_)
    if kind == "OutputCodeClassifier":
        book = np.where(estimator.code_book_ > 0, 1, -1)
        varying = np.flatnonzero(np.ptp(book, axis=0))
        if not len(varying):
            raise ValueError(f"the code book gives all the classes {estimator.classes_.tolist()} the same word")
        return book[:, varying], [estimator.estimators_[j] for j in varying]
    return coding_matrix(K, "onevsall"), [estimator] if kind == "LinearSVC" else list(estimator.estimators_)


def _densities(kind: str, estimator: Any) -> list[Density]:
    if kind == "MultinomialNB":
        return list(map(TokenDensity, np.exp(estimator.feature_log_prob_.T)))
    if kind == "CategoricalNB":
        return [CategoricalDensity(np.arange(logs.shape[1]), np.exp(logs)) for logs in estimator.feature_log_prob_]
    if not (usable := (estimator.var_ > 0).all(axis=0)).all():
        raise ValueError(f"the GaussianNB has no variance in column {usable.argmin()}; refit it with var_smoothing > 0")
    return list(map(NormalDensity, estimator.theta_.T, np.sqrt(estimator.var_.T, dtype=np.float64)))
