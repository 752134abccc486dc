"""Adopting fitted scikit-learn estimators. If one has arrived, scikit-learn is already imported."""

import copy
from typing import Any

import numpy as np

from .._decoding.coding import Coding, coding_matrix
from .._inputs.checks import is_a, logger
from .._models.bayes.model import NaiveBayesModel
from .._models.ecoc.model import ECOCModel
from .._stored import replaced
from .adopted_bayes import adopt_naive_bayes
from .adopted_ecoc import LabelRule
from .conventions import (
    USE_THE_SCORER,
    first_reader,
    innermost,
    is_pipeline,
    is_stock,
    layers,
    recorded_names,
    refuse_missing_labels,
)
from .external_bank import ExternalBank
from .learner_scores import natural_factor, natural_loss

_SUPPORTED = {
    "sklearn.svm": ("SVC", "NuSVC", "LinearSVC"),
    "sklearn.multiclass": ("OneVsOneClassifier", "OneVsRestClassifier", "OutputCodeClassifier"),
    "sklearn.naive_bayes": ("GaussianNB", "MultinomialNB", "CategoricalNB"),
    "ecocloss._sklearn.estimators": ("ECOCClassifier", "NaiveBayesClassifier"),
}
_LABEL_METHODS = "predict", "_dense_predict", "_sparse_predict", "decision_function"
_WRAPPER_METHODS = "predict", "predict_proba", "_iter"


def from_sklearn(estimator: Any, *, prior: Any = None, cost: Any = None) -> ECOCModel | NaiveBayesModel:
    """Make a model of a fitted estimator, which by default predicts exactly what the estimator does.

    Naming a `binary_loss` decodes its learners' scores that way instead. If the estimator has
    ``predict_proba``, the model gives the same posteriors. It holds a copy, so neither is affected by the other.

    Parameters
    ----------
    estimator
        ``SVC``, ``NuSVC``, ``LinearSVC``, ``OneVsOneClassifier``, ``OneVsRestClassifier``,
        ``OutputCodeClassifier``, ``GaussianNB``, ``MultinomialNB``, ``CategoricalNB`` or an estimator of
        `ecocloss.sklearn`, also at the end of a ``Pipeline`` or inside a search object.
    prior : (K,) array, mapping from label or "uniform", optional
        By default that of a naive Bayes estimator or an ``ECOCClassifier``. The others hold none, so their losses
        are then plain weighted means.
    cost : (K, K) array, optional
        ``cost[i, j]`` is the cost of predicting j when the truth is i.

    Notes
    -----
    Linear learners, and SVMs with an rbf, poly or linear kernel, are scored by ecocloss. The estimator decides any row
    where two classes are so close that rounding could swap them. It also scores other learners and kernels, subclasses
    with their own ``predict``, rows with a missing cell, and sparse SVMs that would be far larger if dense.

    ``OneVsOneClassifier`` and ``OutputCodeClassifier`` have no probabilities, but if their learners do, the model
    couples those. Regressors, and output-code learners that have only probabilities, give 2p - 1 as their decision
    score. The constant columns of a code book are dropped.

    If the estimator recorded the names of its columns, the model finds them by name. Otherwise the estimator gets your
    frame as it is, less any columns that you name as ``y`` or ``sample_weight``. One of scikit-learn's own estimators
    that was fitted on an array always gets an array.

    A naive Bayes model holds only arrays, so it opens without scikit-learn. It scores close rows again in the
    estimator's arithmetic, so there its label may not be the class of largest posterior. If you pass `prior` or `cost`,
    ``predict`` follows that instead. On dense rows ``MultinomialNB`` breaks an exact tie by the row's place in the
    batch, so the model may break it the other way. With ``alpha=0`` it predicts the first class that scores NaN, which
    the model's labels copy and its posteriors do not.

    These are refused, since no model could match them:

    - a code book that gives two classes the same word;
    - a subclass of ``Pipeline`` or of a search that has its own ``predict`` or ``predict_proba``;
    - a naive Bayes subclass that has its own likelihood;
    - an ``ECOCClassifier`` whose ``binary_loss`` is a callable, or whose ``decoding`` could change a label. Pass those
      to the methods of its ``model_``.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from ecocloss.datasets import load_iris
    >>> from_sklearn(SVC().fit(*load_iris()))
    <ECOCModel: 3 classes, 3 SVC learners, binary_loss='hamming'>
    """
    kind = _kind_of(innermost(estimator))
    _check_wrappers(estimator)
    estimator = copy.deepcopy(estimator)
    classifier = innermost(estimator)
    if not hasattr(classifier, "classes_"):
        raise ValueError(_refusal(f"an unfitted {kind}"))
    if getattr(classifier, "multilabel_", False):
        raise ValueError(_refusal(f"a multilabel {kind}"))
    refuse_missing_labels(classifier.classes_, "the estimator's classes_")

    steps = _steps_in_front(estimator)
    reader = first_reader(estimator)
    inputs: dict[str, Any] = {
        "transformers": steps,
        "predictors": getattr(reader, "feature_names_in_", None),
        "n_predictors": getattr(reader, "n_features_in_", None),
    }
    logger.debug("adopting a %s behind %d pipeline steps", kind, len(steps))
    if kind in _SUPPORTED["ecocloss._sklearn.estimators"]:
        return _adopt_our_own(classifier._as_model(), prior, cost, inputs if steps else {})
    adopt = adopt_naive_bayes if kind in _SUPPORTED["sklearn.naive_bayes"] else _adopt_ecoc
    return adopt(kind, classifier, prior, classes=classifier.classes_, cost=cost, **inputs)


def _kind_of(classifier: Any) -> str:
    """The name of the supported class that it is, or derives from."""
    for module, names in _SUPPORTED.items():
        for name in names:
            if is_a(classifier, module, name):
                return name
    raise TypeError(_refusal(type(classifier).__name__))


def _refusal(got: str) -> str:
    names = ", ".join(name for names in _SUPPORTED.values() for name in names)
    return f"estimator must be a fitted, single-label {names}, alone or in a Pipeline or search; got {got}"


def _check_wrappers(estimator: Any) -> None:
    """A model keeps only the steps and the classifier, so what is around them must do nothing of its own."""
    for wrapper in layers(estimator)[:-1]:
        if not is_stock(wrapper, *_WRAPPER_METHODS):
            name = type(wrapper).__name__
            raise TypeError(f"{name} predicts in its own way, which a model of its parts would lose; {USE_THE_SCORER}")


def _steps_in_front(estimator: Any) -> list[Any]:
    """The transformers that X passes through on its way to the classifier."""
    steps = []
    for pipeline in filter(is_pipeline, layers(estimator)):
        for _, step in pipeline.steps[:-1]:
            steps += _transformers_in(step)
    return steps


def _transformers_in(step: Any) -> list[Any]:
    """The transformers in a step, which may be a pipeline, "passthrough" or a sampler."""
    if is_pipeline(step) and is_stock(step, "transform", "_iter"):
        return [each for _, inner in step.steps for each in _transformers_in(inner)]
    return [step] if hasattr(step, "transform") else []


def _adopt_our_own(model: Any, prior: Any, cost: Any, inputs: dict[str, Any]) -> ECOCModel | NaiveBayesModel:
    changes = {name: value for name, value in {"prior": prior, "cost": cost}.items() if value is not None}
    if prior is not None:
        changes["prior_rows"] = None
    if getattr(model, "cost_free", None):  # it gives the posteriors, so it reads the same X
        changes["cost_free"] = _adopt_our_own(model.cost_free, prior, None, inputs)
    return replaced(model, **changes, **inputs)


def _adopt_ecoc(kind: str, classifier: Any, prior: Any, **description: Any) -> ECOCModel:
    coding, learners = _coding_and_learners(kind, classifier)
    by_pairs = kind in ("SVC", "NuSVC", "OneVsOneClassifier")
    by_code_book = kind == "OutputCodeClassifier"
    rule = _label_rule(kind, classifier, learners)
    bank = ExternalBank(
        learners,
        n_learners=coding.shape[1],
        names=recorded_names(learners[0]),
        factors=[natural_factor(each, additive=by_pairs) for each in learners],
        signed=by_code_book,
        columns=getattr(classifier, "pairwise_indices_", None),
        label_rule=LabelRule(classifier, rule, own_posteriors=hasattr(classifier, "predict_proba")),
        keeps_frames=kind != "OneVsOneClassifier",  # which makes a matrix of X for its learners
    )
    if len(coding) > 2 and by_pairs:
        binary_loss = "hamming"
    elif len(coding) > 2 and by_code_book:
        binary_loss = "linear"
    else:
        binary_loss = natural_loss(learners)
    return ECOCModel(coding, bank, binary_loss=binary_loss, prior=prior, **description)


def _coding_and_learners(kind: str, classifier: Any) -> tuple[Coding, list[Any]]:
    K = len(classifier.classes_)
    if kind in ("SVC", "NuSVC"):
        by_pairs = copy.copy(classifier)
        by_pairs.decision_function_shape = "ovo"
        by_pairs.break_ties = False
        return coding_matrix(K), [by_pairs]
    if kind == "LinearSVC":
        return coding_matrix(K, "onevsall"), [classifier]
    if kind == "OneVsRestClassifier":
        return coding_matrix(K, "onevsall"), list(classifier.estimators_)
    if kind == "OneVsOneClassifier":  # here the later class is the positive one
        return coding_matrix(K) * (1 if K == 2 else -1), list(classifier.estimators_)
    book = np.where(classifier.code_book_ > 0, 1, -1)
    varying = np.flatnonzero(np.ptp(book, axis=0))
    if not len(varying):
        raise ValueError(f"the code book gives all the classes {classifier.classes_.tolist()} the same word")
    return book[:, varying], [classifier.estimators_[j] for j in varying]


def _label_rule(kind: str, classifier: Any, learners: list[Any]) -> str | None:
    """How its labels follow from the learners' decision scores, if it chooses them in the stock way."""
    if not all(is_stock(each, *_LABEL_METHODS) for each in (classifier, *learners)):
        return None
    breaks_ties = kind in ("SVC", "NuSVC") and classifier.break_ties
    if breaks_ties and classifier.decision_function_shape == "ovo":
        return None  # it refuses to predict
    if kind == "OutputCodeClassifier":
        return "nearest"
    if len(classifier.classes_) == 2:
        return "votes"
    if kind in ("LinearSVC", "OneVsRestClassifier"):
        return "largest"
    return "confidence" if breaks_ties or kind == "OneVsOneClassifier" else "votes"
