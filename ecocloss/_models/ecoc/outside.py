"""Binary learners from other libraries, known only by scikit-learn's conventions."""

import copy
import inspect
import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import Array, Floats, as_array
from ..._inputs.checks import is_a
from ..._inputs.tables import Table
from ..._stored import Stored
from .encoding import Encoding
from .linear import LinearBank

_METHODS = {"decision": "decision_function", "probability": "predict_proba"}


def innermost(estimator: Any) -> tuple[Any, str]:
    """The classifier inside any pipelines and searches, and the prefix of its fit parameters."""
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        inner, prefix = innermost(last)
        return inner, f"{name}__{prefix}"
    if is_a(estimator, "sklearn.model_selection._search", "BaseSearchCV"):
        return innermost(getattr(estimator, "best_estimator_", estimator.estimator))
    return estimator, ""


def offered_scores(estimator: Any) -> tuple[str, ...]:
    return tuple(kind for kind, method in _METHODS.items() if hasattr(estimator, method))


def natural_loss(estimator: Any) -> tuple[str, float]:
    """The binary loss that suits a learner, and what to multiply its decision scores by for it."""
    inner, _ = innermost(estimator)
    if is_a(inner, "sklearn.ensemble", "AdaBoostClassifier"):
        return "exponential", 1
    if is_a(inner, "sklearn.ensemble", "GradientBoostingClassifier", "HistGradientBoostingClassifier"):
        return ("exponential", 1) if inner.loss == "exponential" else ("binodeviance", 0.5)  # half the log-odds
    if is_a(inner, "sklearn.svm", "SVC", "NuSVC") or "probability" not in offered_scores(estimator):
        return "hinge", 1
    return "quadratic", 1


def check_learner(learner: Any) -> None:
    if isinstance(learner, type) or not hasattr(learner, "fit") or not offered_scores(learner):
        raise TypeError(
            "learner must be LinearSVM(), LinearLogistic(), or a classifier object with fit and "
            f"decision_function or predict_proba; got {learner!r}"
        )


def fit_outside(learner: Any, X: Any, signs: Floats, v: Floats) -> Any:
    """A fitted clone, for which the +1 side is class 1 and the other class 0."""
    clone = learner.__sklearn_clone__() if hasattr(learner, "__sklearn_clone__") else copy.deepcopy(learner)
    weights = {}
    if v.max() > v.min() * (1 + 1e-12):  # beyond the rounding of scaling them to the prior
        inner, prefix = innermost(learner)
        parameters = inspect.signature(inner.fit).parameters
        if "sample_weight" not in parameters and all(p.kind != p.VAR_KEYWORD for p in parameters.values()):
            raise TypeError(
                f"learner {type(inner).__name__} takes no sample_weight, and the rows have unequal "
                "weights from sample_weight, prior or cost"
            )
        if (
            is_a(learner, "sklearn.base", "BaseEstimator")
            and sys.modules["sklearn"].get_config()["enable_metadata_routing"]
        ):
            prefix = ""
        weights[f"{prefix}sample_weight"] = v * len(v)
    clone.fit(X, (signs > 0).astype(int), **weights)
    return clone


def score_outside(estimator: Any, X: Any, score_type: str, width: int = 1) -> Array:
    """A binary learner's scores for its second class, or `width` columns of decision scores."""
    method = _METHODS[score_type]
    scores = as_array(getattr(estimator, method)(X), method)
    expected = (X.shape[0], 2 if score_type == "probability" else width)
    if scores.shape != expected and (*scores.shape, 1) != expected:
        raise ValueError(f"the learner's {method} must return shape {expected}, got {scores.shape}")
    return scores.reshape(expected)[:, -width:] * (natural_loss(estimator)[1] if score_type == "decision" else 1)


class SharedLearner(NamedTuple):
    """One binary learner of an estimator that holds them all."""

    estimator: Any
    column: int  # of its decision_function


class OutsideBank(Stored):
    """B fitted estimators, or one whose ``decision_function`` gives all B columns.

    `names` are the columns that they were fitted on, if that was a frame. With `signed`, a learner
    that has only probabilities gives 2p - 1 as its decision score. `one_vs_rest` says that learner k is
    class k against the rest.
    """

    path = ()
    estimators: tuple[Any, ...]
    n_learners: int
    names: tuple[Hashable, ...] | None
    signed: bool
    one_vs_rest: bool
    score_types: tuple[str, ...]
    _linear: LinearBank | None

    def __init__(
        self,
        estimators: Sequence[Any],
        n_learners: int,
        names: Sequence[Hashable] | None,
        signed: bool = False,
        one_vs_rest: bool = False,
    ) -> None:
        offered = [kind for kind in _METHODS if all(kind in offered_scores(each) for each in estimators)]
        if len(estimators) < n_learners:
            offered = ["decision"]
        self._set(
            estimators=tuple(estimators),
            n_learners=n_learners,
            names=None if names is None else tuple(names),
            signed=signed,
            one_vs_rest=one_vs_rest,
            score_types=("decision", "probability") if signed else tuple(offered),
            _linear=_collapse(estimators),
        )

    @property
    def learners(self) -> tuple[Any, ...]:
        if len(self.estimators) == self.n_learners:
            return self.estimators
        return tuple(SharedLearner(self.estimators[0], j) for j in range(self.n_learners))

    def is_one_product(self, score_type: str | None) -> bool:
        return self._linear is not None and score_type == "decision"

    def scores(self, table: Table, rows: slice, point: int, score_type: str) -> Floats:
        if self._linear is not None and self.is_one_product(score_type):
            scores = self._linear.scores(table, rows, point, score_type)
            if not np.isnan(scores[:, 0]).any():  # what a missing cell means is for the estimators to say
                return scores
        X = table.native(rows, self.names)
        if self.signed and score_type == "decision":
            return 2 * self._each(X, "probability") - 1
        return self._each(X, score_type)

    def _each(self, X: Any, score_type: str) -> Floats:
        width = self.n_learners // len(self.estimators)
        scores = np.empty((X.shape[0], self.n_learners), order="F")
        for j, estimator in enumerate(self.estimators):
            scores[:, j * width : (j + 1) * width] = score_outside(estimator, X, score_type, width)
        return scores


def _collapse(estimators: Sequence[Any]) -> LinearBank | None:
    """One matrix product in place of B calls, if the estimators' decision is scikit-learn's linear one."""
    for each in estimators:
        method = getattr(type(each), "decision_function", None)
        if getattr(method, "__qualname__", "") != "LinearClassifierMixin.decision_function":
            return None
        if not isinstance(each.coef_, np.ndarray):
            return None
    coefs = [np.atleast_2d(each.coef_) for each in estimators]
    intercept = np.concatenate([np.broadcast_to(each.intercept_, len(coef)) for each, coef in zip(estimators, coefs)])
    return LinearBank(np.vstack(coefs), intercept, 0, 1, Encoding.plain(coefs[0].shape[1]))
