"""How scikit-learn's estimators are put together: what wraps what, and which methods are its own."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...._inputs.checks import is_a

# imbalanced-learn's Pipeline has its own methods, but they only skip its samplers, as `transformers_in` does.
_STOCK_LIBRARIES = ("sklearn.", "imblearn.pipeline")


def is_pipeline(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.pipeline", "Pipeline")


def is_search(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.model_selection._search", "BaseSearchCV")


def is_frozen(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.frozen", "FrozenEstimator")


def is_libsvm(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.svm", "SVC", "NuSVC")


def is_ours(estimator: Any) -> bool:
    return is_a(estimator, "ecocloss._adapters.estimators", "ECOCClassifier", "NaiveBayesClassifier")


def is_stock(estimator: Any, *methods: str) -> bool:
    """Whether those of the methods that it has are scikit-learn's own, and not a replacement."""
    return not any(_is_replaced(estimator, method) for method in methods)


def _is_replaced(estimator: Any, method: str) -> bool:
    if method in getattr(estimator, "__dict__", ()):
        return True
    owner = next((kind for kind in type(estimator).__mro__ if method in vars(kind)), None)
    if owner is None:
        return False
    # A function's __module__ is no evidence, since functools.wraps copies it. Its globals say where it was written.
    function = getattr(owner, method)
    written_in = getattr(function, "__globals__", {}).get("__name__", "")
    return not (owner.__module__.startswith(_STOCK_LIBRARIES) and written_in.startswith(_STOCK_LIBRARIES))


def layers(estimator: Any) -> list[Any]:
    """The estimator, and then whatever each pipeline, search or frozen estimator in it leaves the prediction to."""
    if is_pipeline(estimator):
        _, inner = estimator.steps[-1]
    elif is_search(estimator):
        inner = getattr(estimator, "best_estimator_", estimator.estimator)
    elif is_frozen(estimator):
        inner = estimator.estimator
    else:
        return [estimator]
    return [estimator, *layers(inner)]


def innermost(estimator: Any) -> Any:
    return layers(estimator)[-1]


def contents(estimator: Any) -> Iterator[Any]:
    """The estimator and all that it holds, however deep: settings, other estimators, and the grids of searches."""
    waiting = [estimator]
    seen = set()
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if isinstance(value, Mapping):
            waiting += [*value.keys(), *value.values()]
        elif isinstance(value, list | tuple):
            waiting += value
        elif hasattr(value, "fit") and not isinstance(value, type):
            waiting += getattr(value, "__dict__", {}).values()
