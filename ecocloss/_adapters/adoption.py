"""Adopting fitted scikit-learn estimators. If one has arrived, scikit-learn is already imported."""

import copy
from typing import Any

import numpy as np

from .._decoding.coding import coding_matrix
from .._inputs.checks import is_a, logger
from .._models.bayes.model import NaiveBayesModel
from .._models.ecoc.model import ECOCModel
from .._models.learners.external.adopted import LabelRule
from .._models.learners.external.bank import ExternalBank
from .._models.learners.external.conventions import innermost, is_stock, layers, natural_factor, natural_loss
from .adopted_bayes import adopt_naive_bayes

_SUPPORTED = {
    "sklearn.svm": ("SVC", "NuSVC", "LinearSVC"),
    "sklearn.multiclass": ("OneVsOneClassifier", "OneVsRestClassifier", "OutputCodeClassifier"),
    "sklearn.naive_bayes": ("GaussianNB", "MultinomialNB", "CategoricalNB"),
}
_LABEL_METHODS = "predict", "_dense_predict", "_sparse_predict", "decision_function"


def from_sklearn(estimator: Any, *, prior: Any = None, cost: Any = None) -> ECOCModel | NaiveBayesModel:
    """Make a model of a fitted estimator, which by default predicts exactly what the estimator does.

    Naming a `binary_loss` decodes its learners' scores that way instead. Naive Bayes estimators keep
    their posteriors. The model holds a copy, so neither is affected by the other.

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
    <ECOCModel: 3 classes, 3 SVC learners, binary_loss='hamming'>
    """
    kind = next(
        (name for module, names in _SUPPORTED.items() for name in names if is_a(innermost(estimator), module, name)),
        None,
    )
    if kind is None:
        raise TypeError(_refusal(type(innermost(estimator)).__name__))
    steps, inner = _unwrap(copy.deepcopy(estimator))
    if not hasattr(inner, "classes_"):
        raise ValueError(_refusal(f"an unfitted {kind}"))
    if getattr(inner, "multilabel_", False):
        raise ValueError(_refusal(f"a multilabel {kind}"))

    first = _first_reader(steps[0]) if steps else inner
    shared = {
        "classes": inner.classes_,
        "cost": cost,
        "transformers": steps,
        "predictors": getattr(first, "feature_names_in_", None),
        "n_predictors": getattr(first, "n_features_in_", None),
    }
    logger.debug("adopting a %s behind %d pipeline steps", kind, len(steps))
    if kind.endswith("NB"):
        return adopt_naive_bayes(kind, inner, prior, **shared)
    coding, learners = _coding_and_learners(kind, inner)
    by_pairs = kind in ("SVC", "NuSVC", "OneVsOneClassifier")
    bank = ExternalBank(
        learners,
        coding.shape[1],
        getattr(learners[0], "feature_names_in_", None),
        [natural_factor(each, additive=by_pairs) for each in learners],
        signed=kind == "OutputCodeClassifier",
        columns=getattr(inner, "pairwise_indices_", None),
        label_rule=LabelRule(inner, _voting_rule(kind, inner, learners)),
    )
    binary_loss = natural_loss(learners)
    if len(coding) > 2 and (by_pairs or kind == "OutputCodeClassifier"):
        binary_loss = "hamming" if by_pairs else "linear"
    return ECOCModel(coding, bank, binary_loss=binary_loss, prior=prior, **shared)


def _voting_rule(kind: str, estimator: Any, learners: list[Any]) -> str | None:
    """How the estimator's labels follow from the learners' decision scores, if it chooses them in the stock way."""
    if not all(is_stock(each, *_LABEL_METHODS) for each in (estimator, *learners)):
        return None
    if getattr(estimator, "break_ties", False) and estimator.decision_function_shape == "ovo":
        return None  # it refuses to predict
    if len(estimator.classes_) == 2 and kind != "OutputCodeClassifier":
        return "votes"
    if kind in ("SVC", "NuSVC"):
        return "confidence" if estimator.break_ties else "votes"
    return {"OneVsOneClassifier": "confidence", "OutputCodeClassifier": "nearest"}.get(kind, "largest")


def _refusal(got: str) -> str:
    names = ", ".join(name for names in _SUPPORTED.values() for name in names)
    return f"estimator must be a fitted, single-label {names}, alone or in a Pipeline or search; got {got}"


def _unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers in front of the classifier, and the classifier."""
    *outer, inner = (layer for layer, _ in layers(estimator))
    return [each for layer in outer for _, step in getattr(layer, "steps", ())[:-1] for each in _flat(step)], inner


def _flat(step: Any) -> list[Any]:
    """The transformers in a step, which may be a pipeline, "passthrough" or a sampler."""
    if hasattr(step, "steps"):
        return [each for _, inner in step.steps for each in _flat(inner)]
    return [step] if hasattr(step, "transform") else []


def _first_reader(step: Any) -> Any:
    """What saw the training columns. A union reports only its first part's, which may be "passthrough"."""
    parts = [flat[0] for _, part in getattr(step, "transformer_list", ()) if (flat := _flat(part))]
    return next((each for each in map(_first_reader, parts) if hasattr(each, "n_features_in_")), step)


def _coding_and_learners(kind: str, estimator: Any) -> tuple[Any, list[Any]]:
    K = len(estimator.classes_)
    if kind in ("SVC", "NuSVC"):
        pairs = copy.copy(estimator)
        pairs.decision_function_shape, pairs.break_ties = "ovo", False
        return coding_matrix(K), [pairs]
    if kind == "OneVsOneClassifier":  # here the later class is the positive one
        return coding_matrix(K) * (1 if K == 2 else -1), list(estimator.estimators_)
    if kind == "OutputCodeClassifier":
        book = np.where(estimator.code_book_ > 0, 1, -1)
        varying = np.flatnonzero(np.ptp(book, axis=0))
        if not len(varying):
            raise ValueError(f"the code book gives all the classes {estimator.classes_.tolist()} the same word")
        return book[:, varying], [estimator.estimators_[j] for j in varying]
    return coding_matrix(K, "onevsall"), [estimator] if kind == "LinearSVC" else list(estimator.estimators_)
