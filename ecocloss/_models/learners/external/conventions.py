"""What is known of other libraries' binary classifiers: scikit-learn's conventions, and each one's scale."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...._inputs.arrays import Array, as_array
from ...._inputs.checks import is_a

_METHODS = {"decision": "decision_function", "probability": "predict_proba"}


def is_search(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.model_selection._search", "BaseSearchCV")


def layers(estimator: Any) -> Iterator[tuple[Any, str]]:
    """The estimator and what each pipeline or search in it wraps, with the prefix of each one's fit parameters."""
    prefix = ""
    yield estimator, prefix
    while hasattr(estimator, "steps") or is_search(estimator) or is_a(estimator, "sklearn.frozen", "FrozenEstimator"):
        if hasattr(estimator, "steps"):
            name, estimator = estimator.steps[-1]
            prefix += f"{name}__"
        else:
            estimator = getattr(estimator, "best_estimator_", estimator.estimator)
        yield estimator, prefix


def innermost(estimator: Any) -> Any:
    return list(layers(estimator))[-1][0]


def is_stock(estimator: Any, *methods: str) -> bool:
    """Whether those of the methods that it has are scikit-learn's own, and not a subclass's."""
    own = (getattr(type(estimator), method) for method in methods if hasattr(type(estimator), method))
    return all(each.__module__.startswith("sklearn.") for each in own) and not vars(estimator).keys() & set(methods)


def offered_scores(estimator: Any) -> tuple[str, ...]:
    """The one that it decides by comes first."""
    return tuple(kind for kind, method in _METHODS.items() if hasattr(estimator, method))


def _is_boosted(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.ensemble", "GradientBoostingClassifier", "HistGradientBoostingClassifier")


def natural_loss(estimators: Sequence[Any]) -> str:
    """The binary loss that suits fitted learners. The winners of a search may be of several kinds."""
    losses = set()
    for estimator in estimators:
        inner = innermost(estimator)
        if is_a(inner, "sklearn.ensemble", "AdaBoostClassifier"):
            losses.add("exponential")
        elif _is_boosted(inner):
            losses.add("exponential" if inner.loss == "exponential" else "binodeviance")
        elif is_a(inner, "sklearn.svm", "SVC", "NuSVC") or "probability" not in offered_scores(estimator):
            losses.add("hinge")
        else:
            losses.add("quadratic")
    if len(losses) == 1:
        return losses.pop()
    return "quadratic" if all("probability" in offered_scores(each) for each in estimators) else "hinge"


def natural_factor(estimator: Any, *, additive: bool = True) -> float:
    """What a booster's decision score is multiplied by, to be the half log-odds that its binary loss expects.

    AdaBoost's is 4 f / sum(alpha), for the additive score f. Undoing that, if `additive`, scales each learner
    differently, and so changes how their scores rank.
    """
    inner = innermost(estimator)
    if additive and is_a(inner, "sklearn.ensemble", "AdaBoostClassifier"):
        return float(inner.estimator_weights_.sum()) / 4
    return 0.5 if _is_boosted(inner) and inner.loss != "exponential" else 1.0


def read_scores(estimator: Any, X: Any, n_rows: int, score_type: str, width: int = 1) -> Array:
    """A binary learner's (n, 1) scores for its second class, or (n, width) decision scores.

    For want of a decision_function, a probability or a regressor's estimate p gives the decision score 2p - 1.
    """
    offered = offered_scores(estimator)
    method = _METHODS[score_type if score_type in offered else "probability"] if offered else "predict"
    scores = as_array(getattr(estimator, method)(X), method)
    expected = (n_rows, 2 if method == "predict_proba" else width)
    if scores.shape != expected and (*scores.shape, 1) != expected:
        raise ValueError(f"the learner's {method} must return shape {expected}, got {scores.shape}")
    scores = scores.reshape(expected)[:, -width:]
    return scores if score_type in offered else 2.0 * scores - 1
