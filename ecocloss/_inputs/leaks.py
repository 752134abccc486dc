"""Columns of a training table that are no predictors, because they would give the answer away."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from ..typing import Floats, Integers
from .arrays import Array, is_missing
from .checks import is_a
from .columns import Column, as_column
from .frames import column_names
from .spelling import text_form
from .tables import Name, Table

_CHANCE_ROWS = 20  # in so few rows, a true predictor may well look like an id, or follow the label
_PROBES = 16
_ID_NAME = re.compile(
    r"""
    (?i: | unnamed:.* | \.\.\.1 | _*index(?:_level_\d+_*)? | level_0 | idx  # what libraries call a saved index
       | (?:row|sl|sr|serial) [\W_]* (?:|id|no\.?|nr|num|number|names?|idx|index)
       | (?:user|customer|patient|passenger|subject|sample|record) id
       | id (?:[\W_].*)? | .* [\W_] id )
    | .* [a-z\d] I[dD]  # PassengerId, but not grid
    """,
    re.VERBOSE,
)


def own_column(X: Any, value: Any) -> list[Hashable]:
    """The name of the column of X that an argument names or is: a list of one or none, since a name may be None."""
    if isinstance(value, Name):
        return [value.name]
    names = None if value is None else column_names(X)
    if names is None:
        return []
    if isinstance(X, np.ndarray):
        memory = getattr(value, "__array_interface__", None)
        return [name for name in names if memory == X[name].__array_interface__][:1]
    if isinstance(X, dict):
        same = [name for name in names if X[name] is value]
        if same:
            return same[:1]
    attribute = "_name" if is_a(value, "pyarrow", "Array", "ChunkedArray") else "name"
    name = (column_names(value) or [getattr(value, attribute, ())])[0]
    if (
        isinstance(name, Hashable)
        and name in set(names)
        and _are_equal(as_column(value, "y or sample_weight"), Table(X, [name]).column(0))
    ):
        return [name]
    return []


def group_columns(table: Table, groups: Any) -> list[Hashable]:
    """The names of the columns that are the `groups` of a cross-validation, as they are or under other names."""
    if table.names is None or not (isinstance(groups, Name) or _has_a_value_a_row(groups)):
        return []
    if own := own_column(table.source, groups):
        return own
    folds = as_column(groups, "folds")
    if len(folds) != table.n_rows:
        return []

    rows = np.arange(table.n_rows)
    codes = _numbered(folds, slice(None), {})
    followers = list(_followers(table, rows, codes))
    found = [j for j in followers if _are_equal(folds, table.column(j))]
    if not found and _is_beyond_chance(codes):
        found = [j for j in followers if table.column(j).categorical]
        numeric = [j for j in followers if j not in found]
        numbered = [j for j in numeric if _is_whole(table.numbers(slice(None), [j]))]
        if numbered and not found:  # a subject's number cannot be told from a subject's age
            name = table.names[numbered[0]]
            raise ValueError(
                f"column {name!r} has one value for each group in folds. If it is the group, pass folds={name!r}, "
                "which leaves it out. If it is a predictor, add the groups to X as a column, and pass that one's name"
            )
    return [table.names[j] for j in found]


def weight_columns(table: Table, weights: Floats | None) -> list[Hashable]:
    """The names of the columns that equal the `weights`. Weights that balance the classes would tell the class."""
    if table.names is None or weights is None or not (weights != weights[:1]).any():
        return []
    plain = np.flatnonzero(table.plain)
    row = int(weights.argmax())
    suspects = plain[table.numbers(slice(row, row + 1), plain)[0] == weights[row]].tolist()
    return [table.names[j] for j in suspects if np.array_equal(table.numbers(slice(None), [j])[:, 0], weights)]


def _has_a_value_a_row(folds: Any) -> bool:
    """Not a number of folds, a splitter, or a list of (train, test) pairs."""
    if isinstance(folds, list | tuple):
        return not any(isinstance(each, list | tuple | np.ndarray) and len(each) == 2 for each in folds[:1])
    return hasattr(folds, "__len__") and getattr(folds, "ndim", 1) > 0


def refuse_leaks(
    table: Table, labels: Column, rows: Integers, truth: Integers, declared: set[int], *, y_is_apart: bool
) -> None:
    """Refuse a predictor that stands for the label, or numbers the rows, in the `rows` that count.

    `truth` has those rows' classes. `declared` are the predictors named in ``categorical=``, which are spared.
    `y_is_apart` unless y was a column of the table.
    """
    if table.names is None:
        return
    names = table.names
    for j in _followers(table, rows, truth):
        if j in declared:
            continue
        name = names[j]
        if _are_equal(labels, table.column(j), rows):
            raise ValueError(
                f"column {name!r} equals y in every row, so the label would be a predictor. Drop the column from X, "
                f"or pass its name, {name!r}, as y. If it really is a predictor, pass categorical=[{name!r}]. That "
                "needs a learner that reads categories; with any learner, rename its values, and name y as a column"
            )
        if y_is_apart and _is_beyond_chance(truth):
            raise ValueError(
                f"column {name!r} has one value for each class, so it looks like the label, which would be a "
                f"predictor. Drop the column from X, or pass its name, {name!r}, as y. If it really is a predictor, "
                f"pass categorical=[{name!r}]; or, with any learner, add y to X as a column and pass that one's name"
            )

    for j in _named_as_ids(table, names, rows[0]):
        if j not in declared and _numbers_the_rows(table.column(j), rows):
            raise ValueError(
                f"{table.name(j)} looks like a row number or an id: it has a different whole number in every row, "
                "so a model would learn the order of the rows. Drop it (read_csv has index_col=), or rename it if it "
                "really is a measurement"
            )


def _named_as_ids(table: Table, names: list[Hashable], row: int) -> Iterator[int]:
    """One row rules out most columns of measurements, much faster than their names could be read."""
    plain = np.flatnonzero(table.plain)
    cells = table.numbers(slice(row, row + 1), plain)[0]
    suspects = np.delete(np.arange(table.n_columns), plain[cells > np.floor(cells)]).tolist()
    texts = map(str, map(names.__getitem__, suspects))
    return compress(suspects, map(_ID_NAME.fullmatch, texts))


def _numbers_the_rows(column: Column, rows: Integers) -> bool:
    with suppress(TypeError):  # such as dates, which another library's learner may read
        if not column.categorical:
            numbers = column.numbers(slice(None))[rows]
            present = rows[~np.isnan(numbers)]
            if len(present) > _CHANCE_ROWS and _is_whole(numbers):
                codes = _numbered(column, slice(None), {})  # not the floats, which would merge long ids
                return len(np.unique(codes[present])) == len(present)
    return False


def _is_whole(numbers: Array) -> bool:
    return np.array_equal(numbers, np.floor(numbers), equal_nan=True)


def _is_beyond_chance(codes: Integers) -> bool:
    """Whether a column that follows these codes is no accident. Any measurement follows codes that never repeat."""
    return len(codes) > _CHANCE_ROWS and len(codes) >= 2 * len(np.unique(codes))


def _followers(table: Table, rows: Integers, codes: Integers) -> Iterator[int]:
    """The columns whose values in the ascending `rows` map one-to-one onto those rows' `codes`."""
    suspects = ~table.plain
    suspects[_screened(table, rows, codes)] = True
    for j in np.flatnonzero(suspects).tolist():
        try:
            follows = _follows(table.column(j), rows, codes)
        except TypeError:  # such as dates, which another library's learner may read, and no label is
            follows = False
        if follows:
            yield j


def _screened(table: Table, rows: Integers, codes: Integers) -> Integers:
    """Read a few rows of all the plain columns, and keep those that repeat the first row just where the codes do."""

    def cells(row: int, columns: Integers) -> Array:
        return table.numbers(slice(row, row + 1), columns)[0]

    columns = np.flatnonzero(table.plain)
    first = cells(rows[0], columns)
    alike = codes == codes[0]
    for should_repeat, others in (True, rows[alike][1:]), (False, rows[~alike]):
        for row in others[:: len(others) // _PROBES + 1]:
            if not len(columns):
                break
            probe = cells(row, columns)
            repeats = (probe == first) | (np.isnan(probe) & np.isnan(first))
            columns = columns[repeats == should_repeat]
            first = first[repeats == should_repeat]
    return columns


def _follows(column: Column, rows: Integers, codes: Integers) -> bool:
    for n in (32, 1024, len(rows)):  # most columns fail at once
        head = rows[:n]
        values = _numbered(column, slice(head[0], head[-1] + 1), {})[head - head[0]]
        pairs = values * (codes.max() + 1) + codes[:n]
        if not len(np.unique(pairs)) == len(np.unique(values)) == len(np.unique(codes[:n])):
            return False
    return True


def _are_equal(a: Column, b: Column, rows: Array | slice = slice(None)) -> bool:
    """Whether two columns agree in those rows, as values or as their text forms."""
    if len(a) != len(b):
        return False
    index: dict[str | None, int] = {}
    return np.array_equal(_numbered(a, slice(None), index)[rows], _numbered(b, slice(None), index)[rows])


def _numbered(column: Column, rows: slice, index: dict[str | None, int]) -> Integers:
    """The number that each row's text form has in `index`, to which new forms are added."""
    codes, values = column.factorize(rows)
    numbers = []
    for value in values:
        form = None if is_missing(value) else text_form(int(value) if isinstance(value, bool) else value)
        numbers.append(index.setdefault(form, len(index)))
    return np.array(numbers, np.intp)[codes]
