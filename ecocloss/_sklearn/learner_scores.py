"""Reading the scores of another library's binary classifier, and what their scale is."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._inputs.arrays import Array, as_array
from .._inputs.checks import is_a
from ..typing import BinaryLossName, Floats
from .conventions import innermost, is_libsvm

_METHODS = {"decision": "decision_function", "probability": "predict_proba"}

MAX_LOG_ODDS = 36.0  # past this, a probability rounds to 1
_LEAST_LIMIT = 3.0  # for learners that are certain of all their training rows, and may be less so of others


def offered_scores(estimator: Any) -> tuple[str, ...]:
    """The types of score that it has. The one that it decides by comes first."""
    return tuple(score_type for score_type, method in _METHODS.items() if hasattr(estimator, method))


def has_only_probabilities(estimator: Any) -> bool:
    return offered_scores(estimator) == ("probability",)


def result_of(estimator: Any, method: str, X: Any, shape: tuple[int, int]) -> Array:
    """What a method returns for X, checked to have that shape. A single column may come flat."""
    result = as_array(getattr(estimator, method)(X), method)
    if shape not in (result.shape, (*result.shape, 1)):
        raise ValueError(f"{type(estimator).__name__}.{method} must return shape {shape}, got {result.shape}")
    return result.reshape(shape)


def second_probability(estimator: Any, X: Any, n_rows: int) -> Array:
    """(n, 1): the probability of its second class."""
    return result_of(estimator, "predict_proba", X, (n_rows, 2))[:, 1:]


def decision_scores(estimator: Any, X: Any, n_rows: int, width: int = 1) -> Array:
    """(n, width) scores. Without a decision_function, a probability or a regressor's estimate p gives 2p - 1."""
    offered = offered_scores(estimator)
    if "decision" in offered:
        return result_of(estimator, "decision_function", X, (n_rows, width))
    if "probability" in offered:
        return 2.0 * second_probability(estimator, X, n_rows) - 1
    return 2.0 * result_of(estimator, "predict", X, (n_rows, width)) - 1


def log_odds(estimator: Any, X: Any, n_rows: int) -> Floats:
    """(n, 1): the log-odds of its second class, which are infinite where it is certain."""
    both = result_of(estimator, "predict_proba", X, (n_rows, 2)).astype(np.float64)
    with np.errstate(divide="ignore"):  # 1 - p would lose the digits that the first column has
        logs = np.log(both.clip(min=0))
    return logs[:, 1:] - logs[:, :1]


def log_odds_limit(training_log_odds: Floats) -> float:
    """What stands for certainty: a little beyond a learner's largest finite log-odds.

    A forest's unanimous vote is only a little surer than one with a single dissenter. As a huge number it would be
    an outlier, and each such row that was wrong would flatten the sigmoid.
    """
    largest = np.abs(training_log_odds[np.isfinite(training_log_odds)]).max(initial=0)
    return float(np.clip(largest + 1, _LEAST_LIMIT, MAX_LOG_ODDS))


def sigmoid_input(estimator: Any, X: Any, n_rows: int, factor: float, limit: float | None) -> Floats:
    """(n, 1): its decision scores times the `factor`, or else its log-odds within the `limit`.

    Without a limit, its probabilities are taken as they are.
    """
    if not has_only_probabilities(estimator):
        return decision_scores(estimator, X, n_rows).astype(np.float64) * factor
    if limit is None:
        return second_probability(estimator, X, n_rows).astype(np.float64)
    return log_odds(estimator, X, n_rows).clip(-limit, limit)


def natural_loss(estimators: Sequence[Any]) -> BinaryLossName:
    """The binary loss that suits fitted learners. The winners of a search may be of several kinds."""
    losses = set(map(_loss_of, estimators))
    if len(losses) == 1:
        return losses.pop()
    return "quadratic" if all("probability" in offered_scores(each) for each in estimators) else "hinge"


def _loss_of(estimator: Any) -> BinaryLossName:
    inner = innermost(estimator)
    if _is_adaboost(inner):
        return "exponential"
    if _is_gradient_boosting(inner):
        return "exponential" if inner.loss == "exponential" else "binodeviance"
    if is_libsvm(inner) or "probability" not in offered_scores(estimator):
        return "hinge"
    return "quadratic"


def natural_factor(estimator: Any, *, additive: bool = True) -> float:
    """What a booster's decision score is multiplied by, to be the half log-odds that its binary loss expects.

    AdaBoost's is 4 f / sum(alpha), for the additive score f. Undoing that, if `additive`, scales each learner
    differently, and so changes how their scores rank.
    """
    inner = innermost(estimator)
    if additive and _is_adaboost(inner):
        return float(inner.estimator_weights_.sum()) / 4
    return 0.5 if _is_gradient_boosting(inner) and inner.loss != "exponential" else 1.0


def _is_adaboost(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.ensemble", "AdaBoostClassifier")


def _is_gradient_boosting(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.ensemble", "GradientBoostingClassifier", "HistGradientBoostingClassifier")
