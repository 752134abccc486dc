"""Training binary learners from other libraries."""

import copy
import inspect
import sys
from typing import Any

import numpy as np

from ...._inputs.checks import is_a
from ...._inputs.handover import native, private_copy
from ...._inputs.tables import take_rows
from ....typing import Floats, Integers
from ...training import TrainingSet
from ..problems import Problem, Problems
from ..template import Template, Trainer
from .bank import ExternalBank
from .conventions import is_search, layers, natural_factor, natural_loss, offered_scores

_Fitted = tuple[Any, Integers]  # an estimator, and its training rows


def _check_learner(learner: Any) -> None:
    """What can be told before fitting. Some learners, such as stacks, show their scores only afterwards."""
    if isinstance(learner, type) or not hasattr(learner, "fit"):
        raise _not_a_learner(learner)
    for layer, _ in layers(learner):
        while layer is not None:  # through wrappers such as CalibratedClassifierCV
            if is_a(layer, "sklearn.frozen", "FrozenEstimator"):
                raise TypeError(
                    "learner must be trained for each column, and a FrozenEstimator never is; "
                    "pass the estimator inside it, or adopt a fitted one with from_sklearn"
                )
            layer = getattr(layer, "estimator", None)


def _not_a_learner(learner: Any) -> TypeError:
    return TypeError(
        "learner must be one of ecocloss's, such as LinearSVM(), or a classifier object with fit and "
        f"decision_function or predict_proba; got {learner!r}"
    )


class ExternalTemplate(Template):
    """Another library's classifier, as the template of a learner."""

    reads_documents = True

    def __init__(self, learner: Any) -> None:
        _check_learner(learner)
        self.learner = learner

    def __repr__(self) -> str:
        return repr(self.learner)

    def judge(self, data: TrainingSet) -> None:
        if data.declared:
            raise ValueError("categorical= is for ecocloss's own learners; give this one an encoder in a pipeline")

    def trainer(self, problems: Problems) -> "ExternalTrainer":
        return ExternalTrainer(self.learner, problems)


class ExternalTrainer(Trainer[_Fitted]):
    """A `Trainer` of clones of a classifier, for which the +1 side is class 1 and the other class 0."""

    def __init__(self, learner: Any, problems: Problems) -> None:
        data = problems.data
        self.learner, self.rows = learner, data.rows
        tagged = is_a(learner, "sklearn.base", "BaseEstimator")
        self.pairwise = tagged and learner.__sklearn_tags__().input_tags.pairwise
        if self.pairwise and data.table.n_rows != data.table.n_columns:
            shape = data.table.n_rows, data.table.n_columns
            raise ValueError(f"a learner with a precomputed kernel needs square X, got shape {shape}")
        self.names = None if self.pairwise else data.table.names
        self.X = native(data.table, slice(None), self.names)

    def fit(self, problem: Problem, like: _Fitted | None = None) -> _Fitted:
        learner = self.learner if like is None else _with_winners(like[0])
        clone = learner.__sklearn_clone__() if hasattr(learner, "__sklearn_clone__") else copy.deepcopy(learner)
        rows = self.rows[problem.rows]
        X = take_rows(self.X, rows)
        clone.fit(
            X[:, rows] if self.pairwise else private_copy(X),
            (problem.signs > 0).astype(int),
            **_weights_argument(learner, problem, in_a_fold=like is not None),
        )
        if not offered_scores(clone):
            raise _not_a_learner(learner)
        return clone, rows

    def scores(self, fitted: _Fitted, rows: Integers) -> Floats:
        return self.bank([fitted]).ask(take_rows(self.X, self.rows[rows]), None)[:, 0]

    def bank(self, fitted: list[_Fitted]) -> ExternalBank:
        estimators, columns = zip(*fitted)
        factors = list(map(natural_factor, estimators))
        return ExternalBank(estimators, len(fitted), self.names, factors, columns=columns if self.pairwise else None)

    def binary_loss(self, learners: list[_Fitted]) -> Any:
        return natural_loss([estimator for estimator, _ in learners]) if learners else "hinge"


def _with_winners(estimator: Any) -> Any:
    """A fitted estimator with each search replaced by its winner, so that a clone gives scores of the same kind."""
    if is_search(estimator):
        return _with_winners(estimator.best_estimator_)
    if hasattr(estimator, "steps"):
        *before, (name, last) = estimator.steps
        estimator = copy.copy(estimator)
        estimator.steps = [*before, (name, _with_winners(last))]
    return estimator


def _weights_argument(learner: Any, problem: Problem, *, in_a_fold: bool) -> dict[str, Floats]:
    weights = problem.v * problem.n
    if np.abs(weights - 1).max() <= 1e-12:  # within the rounding of scaling them to the prior
        return {}
    *_, (inner, prefix) = layers(learner)
    parameters = inspect.signature(inner.fit).parameters
    if "sample_weight" not in parameters and all(p.kind != p.VAR_KEYWORD for p in parameters.values()):
        if in_a_fold:  # the whole problem had no weights, so these only make up for the rows held out
            return {}
        raise TypeError(
            f"learner {type(inner).__name__} takes no sample_weight, and the rows have unequal "
            "weights from sample_weight, prior or cost"
        )
    routed = (
        is_a(learner, "sklearn.base", "BaseEstimator")
        and sys.modules["sklearn"].get_config()["enable_metadata_routing"]
    )
    return {f"{'' if routed else prefix}sample_weight": weights}
