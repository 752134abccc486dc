"""Training binary learners from other libraries."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from threading import Lock
from typing import Any, NamedTuple

from .._inputs.checks import is_a, listing
from .._inputs.tables import take_rows
from .._models.learners.problems import Batch, Problems
from .._models.learners.template import Template, Trainer
from .._models.row_sets import RowSets
from .._models.training import TrainingSet
from ..typing import BinaryLossName, Floats, Integers
from .conventions import contents, is_frozen, is_libsvm, is_pipeline, is_search, layers
from .external_bank import ExternalBank
from .learner_scores import (
    MAX_LOG_ODDS,
    has_only_probabilities,
    log_odds,
    log_odds_limit,
    natural_factor,
    natural_loss,
    offered_scores,
    sigmoid_input,
)
from .learner_weights import row_weights, surely_takes_weights, weights_argument
from .native_input import native, private_copy, without_rows


class ExternalTemplate(Template):
    """Another library's classifier, as the template of a learner."""

    reads_documents = True

    def __init__(self, learner: Any) -> None:
        _check_learner(learner)
        self.learner = learner
        # The lock is here, and not in a trainer, since the folds of a cross-validation each have their own trainer.
        self.turn = Lock() if any(map(_uses_a_global_generator, contents(learner))) else nullcontext()

    def __repr__(self) -> str:
        return repr(self.learner)

    def read_predictors(self, data: TrainingSet) -> None:
        if data.declared:
            raise ValueError("categorical= is for ecocloss's own learners; give this one an encoder in a pipeline")

    def trainer(self, problems: Problems) -> "ExternalTrainer":
        return ExternalTrainer(self.learner, problems, self.turn)


class FittedClone(NamedTuple):
    """One binary learner."""

    estimator: Any
    rows: Integers  # of the table, on which it was fitted
    weighted: bool
    log_odds_limit: float


class ExternalTrainer(Trainer[FittedClone]):
    """Fits clones of a classifier, for which the +1 side is class 1 and the other class 0. A batch is one
    learner, which waits its `turn`."""

    def __init__(self, learner: Any, problems: Problems, turn: AbstractContextManager[Any]) -> None:
        _check_class_keys(learner, problems)
        table = problems.data.table
        self.learner = learner
        self.turn = turn
        self.rows = problems.data.rows
        self.calibrated = problems.calibrated
        self.pairwise = (
            is_a(learner, "sklearn.base", "BaseEstimator") and learner.__sklearn_tags__().input_tags.pairwise
        )
        if self.pairwise and table.n_rows != table.n_columns:
            shape = table.n_rows, table.n_columns
            raise ValueError(f"a learner with a precomputed kernel needs square X, got shape {shape}")
        self.names = None if self.pairwise else table.names
        self.X = native(table, self.names)

    def fit(self, problem: Batch, like: FittedClone | None = None) -> FittedClone:
        learner = self.learner if like is None else _with_winners(like.estimator)
        weights = row_weights(problem)
        if like and not like.weighted and not surely_takes_weights(learner):
            weights = None  # they are not the caller's, and only serve the calibration
        rows = self.rows[problem.rows]
        X = self._input(rows, rows)
        y = (problem.signs > 0).astype(int)

        clone = learner.__sklearn_clone__() if hasattr(learner, "__sklearn_clone__") else copy.deepcopy(learner)
        with self.turn:
            clone.fit(X, y, **weights_argument(learner, weights))
        if not offered_scores(clone):
            raise _not_a_learner(learner)

        limit = self._log_odds_limit(clone, rows) if like is None else like.log_odds_limit
        return FittedClone(clone, rows, weights is not None, limit)

    def scores(self, learner: FittedClone, sets: RowSets) -> Floats:
        X = self._input(self.rows[sets.rows], learner.rows)
        factor = natural_factor(learner.estimator)
        return sigmoid_input(learner.estimator, X, len(sets.rows), factor, learner.log_odds_limit).T

    def bank(self, learners: list[FittedClone]) -> ExternalBank:
        return ExternalBank(
            [each.estimator for each in learners],
            n_learners=len(learners),
            names=self.names,
            factors=[natural_factor(each.estimator) for each in learners],
            columns=[each.rows for each in learners] if self.pairwise else None,
            log_odds_limits=[each.log_odds_limit for each in learners] if self.calibrated else None,
            like=without_rows(self.X),
        )

    def binary_loss(self, learners: list[FittedClone]) -> BinaryLossName:
        return natural_loss([each.estimator for each in learners]) if learners else "hinge"

    def _input(self, rows: Integers, training_rows: Integers) -> Any:
        """A copy of some rows of the table. Of a precomputed kernel, a learner reads its training rows' columns."""
        X = take_rows(self.X, rows)
        return X[:, training_rows] if self.pairwise else private_copy(X)

    def _log_odds_limit(self, estimator: Any, rows: Integers) -> float:
        if not (self.calibrated and has_only_probabilities(estimator)):
            return MAX_LOG_ODDS  # nothing will read it
        return log_odds_limit(log_odds(estimator, self._input(rows, rows), len(rows)))


def _check_learner(learner: Any) -> None:
    """What can be told before fitting. Some learners, such as stacks, show their scores only afterwards."""
    if isinstance(learner, type) or not hasattr(learner, "fit"):
        raise _not_a_learner(learner)
    for layer in layers(learner):
        while layer is not None:  # through wrappers such as CalibratedClassifierCV
            if is_frozen(layer):
                raise TypeError(
                    "learner must be trained for each column, and a FrozenEstimator never is; "
                    "pass the estimator inside it, or adopt a fitted one with from_sklearn"
                )
            layer = getattr(layer, "estimator", None)


def _check_class_keys(learner: Any, problems: Problems) -> None:
    """A learner's classes are the sides 0 and 1, so a setting that is keyed by label would reach other rows."""
    index = problems.data.classes.index
    for name, setting in _keyed_settings(learner):
        for key in setting:
            if key in (0, 1):
                on_its_side = problems.coding == (1 if key else -1)
                if key not in index or (on_its_side[index[key]].all() and on_its_side.sum(axis=0).max() == 1):
                    continue  # it can only mean the side, or that side is always just this class
            raise ValueError(
                f"the learner's {name} names the class {key!r}, but a learner sees only the sides 0 and 1 of its "
                f"column of the code, not the classes {listing(index)}. Leave it out, and weight the classes with "
                "the ECOC model's own prior= or cost="
            )


def _keyed_settings(learner: Any) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    """The settings that map classes to weights, in any part of the learner or of its grid."""
    for part in contents(learner):
        settings = part if isinstance(part, Mapping) else getattr(part, "__dict__", {})
        for name, value in settings.items():
            if isinstance(name, str) and name.rpartition("__")[2] in ("class_weight", "prior"):
                yield from ((name, each) for each in contents(value) if isinstance(each, Mapping))


def _not_a_learner(learner: Any) -> TypeError:
    hint = f". That is a class, so call it: {learner.__name__}()" if isinstance(learner, type) else ""
    return TypeError(
        "learner must be one of ecocloss's, such as LinearSVM(), or a classifier object with fit and "
        f"decision_function or predict_proba; got {learner!r}{hint}"
    )


def _uses_a_global_generator(part: Any) -> bool:
    """Whether a part of a learner, or a setting in its grid, makes it draw from liblinear's or libsvm's generator.

    Each has one for the whole process, so two fits at once take each other's numbers. libsvm draws only to fit
    probabilities.
    """
    if isinstance(part, str):
        return part == "liblinear" or part.rpartition("__")[2] == "probability"
    if is_libsvm(part):
        return hasattr(part, "predict_proba")
    if is_a(part, "sklearn.calibration", "CalibratedClassifierCV"):
        return part.estimator is None  # which stands for a LinearSVC
    return is_a(part, "sklearn.svm", "LinearSVC", "LinearSVR")


def _with_winners(estimator: Any) -> Any:
    """A fitted estimator with each search replaced by its winner, so that a clone gives scores of the same kind."""
    if is_search(estimator):
        return _with_winners(estimator.best_estimator_)
    if is_pipeline(estimator):
        *before, (name, last) = estimator.steps
        estimator = copy.copy(estimator)
        estimator.steps = [*before, (name, _with_winners(last))]
    return estimator
