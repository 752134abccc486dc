"""The way of X into an adopted estimator: the form that it takes, and the steps of its pipeline."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

from ...._inputs.checks import is_a
from ...._inputs.frames import column_names
from ...._inputs.handover import as_given, native, private_copy
from ...._inputs.tables import Table
from .conventions import is_pipeline, is_stock, layers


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


def input_for(estimator: Any, table: Table, rows: slice, names: Sequence[Hashable] | None) -> Any:
    """Some rows, for an estimator that was fitted elsewhere, on the columns `names` if those are known.

    No names do not mean no frame: scikit-learn does not record names that are numbers, and a user's own transformer
    seldom records any. So a frame stays as it is, unless the estimator is known to have been fitted on a matrix.
    """
    if names is None and not _was_fitted_without(table.names or (), first_reader(estimator)):
        return as_given(table, rows)
    return native(table, rows, names)


def _was_fitted_without(names: Sequence[Hashable], reader: Any) -> bool:
    """Whether a reader that recorded no names would have recorded these."""
    keeps_records = hasattr(reader, "n_features_in_") and is_stock(reader, "fit")
    return keeps_records and any(isinstance(name, str) for name in names)


def run_pipeline(steps: Sequence[Any], table: Table, rows: slice, names: Sequence[Hashable] | None) -> Table:
    """What the transformers make of some rows. `names` are the columns that the first was fitted on."""
    X = private_copy(input_for(steps[0], table, rows, names))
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
