"""A table's rows in the form that another library's estimator expects, and through the steps of its pipeline.

The rows may be the caller's own memory, so hand over a `private_copy`.
"""

import sys
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._inputs.arrays import floats, is_missing
from .._inputs.checks import is_a
from .._inputs.columns import Column
from .._inputs.frames import is_frame, select_columns
from .._inputs.tables import Table, take_rows
from .conventions import contents, first_reader, is_stock


def native(table: Table, names: Sequence[Hashable] | None, like: Any = None) -> Any:
    """A frame if the estimator knows its columns by `names`, else a matrix.

    `like` is the frame that it was fitted on, without rows. The result then has its library and its types of column,
    which a few rows may not show: a column of None can be numbers, text or categories.
    """
    own = _library_of(table.source)
    library = _library_of(like) or own or next(filter(sys.modules.get, ("pandas", "polars")), None)
    if names is None or library is None or table.sparse:
        return _as_matrix(table)
    if library == own:
        frame = _as_given(table)
    else:
        frame = _frame_of({name: table.column(j) for j, name in enumerate(names)}, library)
    return frame if like is None else _with_types_of(like, frame)


def without_rows(X: Any) -> Any:
    """A frame's names and types, holding none of its data. None for anything else."""
    if is_a(X, "pandas", "DataFrame"):
        pandas = sys.modules["pandas"]  # a slice would keep Arrow's buffers, and some of its types cannot be taken from
        return pandas.DataFrame({name: pandas.Series([], dtype=kind) for name, kind in X.dtypes.items()})
    if is_a(X, "polars", "DataFrame"):
        return X.clear()
    return X.schema.empty_table() if is_frame(X) else None


def _as_given(table: Table) -> Any:
    """The caller's own kind of frame or series; a matrix if X was neither."""
    X = table.source
    if table.names is not None and is_frame(X):
        return select_columns(take_rows(X, table.rows), table.names)
    if is_a(X, "pandas", "Series") or is_a(X, "polars", "Series"):
        return take_rows(X, table.rows)
    return _as_matrix(table)


def private_copy(X: Any) -> Any:
    """A copy for an estimator, which may work in place. Polars and Arrow lend only read-only memory."""
    return X.copy() if hasattr(X, "copy") else X


def _library_of(X: Any) -> str | None:
    if not is_frame(X):
        return None
    return next((library for library in ("pandas", "polars") if is_a(X, library, "DataFrame")), "pyarrow")


def _frame_of(columns: dict[Hashable, Column], library: str) -> Any:
    module = sys.modules[library]
    cells = {name: _cells(column) for name, column in columns.items()}
    if library == "polars":
        return module.DataFrame(cells, strict=False)  # so that integers may stand among floats
    if library == "pyarrow":
        return module.table(cells)
    for name, column in columns.items():
        if column.declared:
            cells[name] = module.Categorical(cells[name], column.order, ordered=column.ranked)
        elif all(cell is None for cell in cells[name]):
            cells[name] = np.full(len(cells[name]), np.nan)  # as read_csv has an empty column
    return module.DataFrame(cells)


def _cells(column: Column) -> Any:
    """A list with None where a cell is missing. To other libraries, empty text is not."""
    codes, values = column.factorize()
    values = [None if is_missing(value) and not isinstance(value, str | bytes) else value for value in values]
    return [values[code] for code in codes.tolist()]


def _with_types_of(like: Any, frame: Any) -> Any:
    """Numbers stay as they are, since the training type may be too narrow for them."""
    if is_a(like, "polars", "DataFrame"):
        is_open = {name: frame.schema[name] == sys.modules["polars"].Null for name in like.columns}
        return frame.cast({name: kind for name, kind in like.schema.items() if is_open[name] or not kind.is_numeric()})
    if not is_a(like, "pandas", "DataFrame"):
        types = sys.modules["pyarrow"].types
        for j, (kind, own) in enumerate(zip(like.schema.types, frame.schema.types)):
            if types.is_null(own) or types.is_dictionary(kind):
                frame = frame.set_column(j, frame.schema.names[j], frame.column(j).cast(kind))
        return frame
    frame = frame.copy(deep=False)
    for name, kind, own in zip(like.columns, like.dtypes, frame.dtypes):
        if kind == "category":
            frame[name] = _with_categories(frame[name], kind)
        elif kind.kind not in "iufb" and kind != own:
            frame[name] = frame[name].astype(kind).mask(frame[name].isna())  # pandas 2 would write "nan"
        elif kind.kind in "iufb" and own.kind not in "iufb":
            frame[name] = frame[name].to_numpy(np.float64, na_value=np.nan)
    return frame


def _with_categories(column: Any, kind: Any) -> Any:
    """Each level gets the code that it had in training, which is all that some boosters read. New ones come last."""
    column = column.astype("category").cat.remove_unused_categories()
    new = column.cat.categories.difference(kind.categories, sort=False)
    return column.cat.set_categories(kind.categories.append(new) if len(new) else kind.categories, ordered=kind.ordered)


def _as_matrix(table: Table) -> Any:
    """Documents stay flat, and a table with categories becomes an array of objects."""
    if table.matrix is not None:
        block = table.matrix[:, 0] if table.flat else table.matrix
        return floats(block, "X") if np.ma.isMaskedArray(block) else block
    if not any(table.categorical()):
        return table.numbers()
    factorized = (table.column(j).factorize() for j in range(table.n_columns))
    return np.column_stack([np.array(values, dtype=object)[codes] for codes, values in factorized])


def input_for(estimator: Any, table: Table, names: Sequence[Hashable] | None) -> Any:
    """Some rows, for an estimator that was fitted elsewhere, on the columns `names` if those are known.

    No names do not mean no frame: scikit-learn does not record names that are numbers, and a user's own transformer
    seldom records any. So a frame stays as it is, unless the estimator is known to have been fitted on a matrix.
    """
    reader = first_reader(estimator)
    if names is None and not _was_fitted_without(table.names or (), reader):
        return _as_given(table)
    if names is not None and (categories := _categories_known_to(reader)) and not _has_categories(table.source):
        names = table.names or names  # a booster may have respelled them
        return native(table, names, _booster_frame(names, categories))
    X = native(table, names)
    return X if is_a(table.source, "pandas", "DataFrame") else with_known_gaps(X, estimator)


def _has_categories(X: Any) -> bool:
    return is_a(X, "pandas", "DataFrame") and any(kind == "category" for kind in X.dtypes)


def _categories_known_to(booster: Any) -> list[tuple[int | None, Any]]:
    """The place and the levels of each categorical column in LightGBM's or XGBoost's training frame.

    LightGBM does not record the places if any of those columns is ordered, so they are then None.
    """
    if is_a(booster, "lightgbm", "LGBMModel"):
        levels = booster.booster_.pandas_categorical or []
        settings = booster.booster_.params
        places = settings.get("categorical_column") or settings.get("categorical_feature", ())  # a copy renames it
        return list(zip(places if len(places) == len(levels) else [None] * len(levels), levels))
    if is_a(booster, "xgboost", "XGBModel"):
        trees = booster.get_booster()
        # It keeps the levels from release 3.1 on, and gives them only through Arrow.
        has_levels = "c" in (trees.feature_types or ()) and hasattr(trees, "get_categories")
        if has_levels and find_spec("pyarrow") and find_spec("pandas"):
            columns = trees.get_categories(export_to_arrow=True).to_arrow()
            return [(j, levels.to_pandas()) for j, (_, levels) in enumerate(columns) if levels is not None]
    return []


def _booster_frame(names: Sequence[Hashable], categories: list[tuple[int | None, Any]]) -> Any:
    """Its training frame, without rows. A booster knows a category only by its type, and takes no text."""
    import pandas

    types = {j: pandas.CategoricalDtype(levels) for j, levels in categories}
    if None in types:
        raise ValueError(
            "the estimator did not record which of its columns are categories; pass X as a pandas frame with the "
            "types that it had in training"
        )
    return pandas.DataFrame({name: pandas.Series([], dtype=types.get(j, float)) for j, name in enumerate(names)})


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
