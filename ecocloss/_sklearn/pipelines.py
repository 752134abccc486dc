"""The way of X into an adopted estimator: the form that it takes, and the steps of its pipeline."""

import re
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._inputs.arrays import is_missing
from .._inputs.checks import is_a
from .._inputs.frames import column_names
from .._inputs.tables import Table
from .conventions import contents, is_pipeline, is_stock, layers
from .native_input import as_given, native, private_copy


def transformers_in(step: Any) -> list[Any]:
    """The transformers in a step, which may be a pipeline, "passthrough" or a sampler."""
    if is_pipeline(step) and is_stock(step, "transform", "_iter"):
        return [each for _, inner in step.steps for each in transformers_in(inner)]
    return [step] if hasattr(step, "transform") else []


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


def input_for(estimator: Any, table: Table, names: Sequence[Hashable] | None) -> Any:
    """Some rows, for an estimator that was fitted elsewhere, on the columns `names` if those are known.

    No names do not mean no frame: scikit-learn does not record names that are numbers, and a user's own transformer
    seldom records any. So a frame stays as it is, unless the estimator is known to have been fitted on a matrix.
    """
    if names is None and not _was_fitted_without(table.names or (), first_reader(estimator)):
        return as_given(table)
    X = native(table, names)
    return X if is_a(table.source, "pandas", "DataFrame") else with_known_gaps(X, estimator)


def with_known_gaps(X: Any, estimator: Any) -> Any:
    """A pandas frame with its missing text written as in training. To an encoder, None and NaN are two categories."""
    if not is_a(X, "pandas", "DataFrame"):
        return X
    gaps = X.isna()
    may_be_text = gaps.all() | np.array([kind.kind == "O" and kind != "category" for kind in X.dtypes])
    names = X.columns[may_be_text & gaps.any()]
    if names.empty:
        return X
    X = X.copy()
    for name, gap in _gaps_known_to(estimator).items():
        if name in names:
            cells = np.where(gaps[name], np.array(gap, object), X[name].to_numpy(object))
            X[name] = type(gaps[name])(cells, X.index, object)  # pandas would infer text, and so write NaN
    return X


def _gaps_known_to(estimator: Any) -> dict[Hashable, Any]:
    """What stands for a missing cell in each column that one of its encoders or imputers read as text."""
    gaps: dict[Hashable, Any] = {}
    for part in contents(estimator):
        names = getattr(part, "__dict__", {}).get("feature_names_in_", ())
        if is_a(part, "sklearn.impute", "SimpleImputer") and len(names) and part.statistics_.dtype == object:
            gaps |= dict.fromkeys(names, part.missing_values if is_missing(part.missing_values) else np.nan)
        elif len(names) and hasattr(part, "categories_"):
            for name, levels in zip(names, part.categories_):
                known = [level for level in levels.tolist() if level is None or level != level] or [np.nan]
                if levels.dtype == object and len(known) == 1:  # if it knows both, each stays what it is
                    gaps.setdefault(name, known[0])
    return gaps


def _was_fitted_without(names: Sequence[Hashable], reader: Any) -> bool:
    """Whether a reader that recorded no names would have recorded these."""
    keeps_records = hasattr(reader, "n_features_in_") and is_stock(reader, "fit")
    return keeps_records and any(isinstance(name, str) for name in names)


def pipeline_of(steps: Sequence[Any], names: Sequence[Hashable] | None) -> Callable[[Table], Table]:
    """What runs the transformers on a block. `names` are the columns that the first was fitted on."""
    return partial(_transformed, steps, names)


def _transformed(steps: Sequence[Any], names: Sequence[Hashable] | None, table: Table) -> Table:
    X = private_copy(input_for(steps[0], table, names))
    for step in steps:
        X = step.transform(X)
    return Table(X, documents=True)


def as_spelled_in(X: Any, names: Sequence[Hashable]) -> list[Hashable]:
    """The columns of X that recorded names stand for. A booster may know the column "col a" only as "col_a"."""

    def plain(name: Hashable) -> str:
        return re.sub(r"\W", "_", str(name))

    present = set(column_names(X) or ())
    others = {plain(name): name for name in present.difference(names)}
    return [name if name in present else others.get(plain(name), name) for name in names]
