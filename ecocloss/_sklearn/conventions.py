"""How scikit-learn's estimators are put together and run: what wraps what, its splitters, and its settings."""

import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np

from .._inputs.arrays import is_missing
from .._inputs.checks import is_a
from .._inputs.columns import as_column
from ..typing import Integers

T = TypeVar("T")

# imbalanced-learn's Pipeline has its own methods, but they only skip its samplers, as adoption does.
_STOCK_LIBRARIES = ("sklearn.", "imblearn.pipeline")
USE_THE_SCORER = "for its loss, call ecocloss.sklearn.loss_scorer()(estimator, X, y), which gives it negated"


def is_pipeline(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.pipeline", "Pipeline")


def is_search(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.model_selection._search", "BaseSearchCV")


def is_frozen(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.frozen", "FrozenEstimator")


def is_libsvm(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.svm", "SVC", "NuSVC")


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


def first_reader(estimator: Any) -> Any:
    """The part of a fitted estimator that saw the training columns, and so may have recorded them."""
    if is_pipeline(estimator):
        parts = [step for _, step in estimator.steps if hasattr(step, "transform") or hasattr(step, "predict")]
        readers = [first_reader(part) for part in parts]
        return next((reader for reader in readers if not is_pipeline(reader)), estimator)  # past any that do nothing
    if is_a(estimator, "sklearn.pipeline", "FeatureUnion"):  # it reports only its first part, which may not know
        readers = [first_reader(part) for _, part in estimator.transformer_list]
        return next((reader for reader in readers if hasattr(reader, "n_features_in_")), estimator)
    if is_a(estimator, "sklearn.multiclass", "OneVsRestClassifier", "OutputCodeClassifier"):  # they pass X on
        return first_reader(estimator.estimators_[0])
    _, *wrapped = layers(estimator)
    return first_reader(wrapped[0]) if wrapped else estimator


def recorded_names(estimator: Any) -> Any:
    """The names of the columns that it was fitted on, or None if it did not record any."""
    return getattr(first_reader(estimator), "feature_names_in_", None)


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


def refuse_missing_labels(labels: Any, name: str) -> None:
    """The models would leave such rows out, but scikit-learn counts every row, and takes "" for a class."""
    _, values = as_column(labels, name).factorize()
    if missing := [value for value in values if is_missing(value)]:
        raise ValueError(
            f"{name} holds {missing[0]!r}, which ecocloss reads as a missing label, like NaN; "
            "give that class a name, or leave its rows out"
        )


def is_splitter(folds: Any) -> bool:
    return hasattr(type(folds), "split") and hasattr(type(folds), "get_n_splits")


def splits_of(splitter: Any, X: Any, classes: Integers, groups: Integers | None) -> Iterator[Any]:
    """The splitter gets the class numbers, since scikit-learn's take only some kinds of label."""
    rows = X if hasattr(X, "shape") else np.empty((len(classes), 0))  # it would take a dict's length for its rows
    # A row without a group counts for nothing, and must not make a group of its own.
    grouping = {} if groups is None else {"groups": np.maximum(groups, 0)}
    try:
        yield from splitter.split(rows, classes, **grouping)
    except ValueError as error:
        hint = "" if grouping else " If it needs groups, pass groups= with their column's name, or their values"
        raise ValueError(f"{type(splitter).__name__} could not split the rows: {error}{hint}") from error


def with_callers_settings(work: Callable[..., T]) -> Callable[..., T]:
    """scikit-learn keeps its configuration by thread, and it can change what a learner does. The result pickles."""
    get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
    return work if get_config is None else partial(_configured, get_config(), work)


def _configured(config: dict[str, Any], work: Callable[..., T], *arguments: Any) -> T:
    if "sklearn" not in sys.modules:  # another process, in which nothing has needed it
        return work(*arguments)
    with sys.modules["sklearn"].config_context(**config):
        return work(*arguments)
