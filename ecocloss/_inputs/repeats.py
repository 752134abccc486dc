"""Finding the columns of a table that repeat another argument of a fit: its labels, weights or groups."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ..typing import Floats, Integers
from .arrays import Array, is_missing
from .checks import is_a
from .columns import Column, as_column
from .frames import column_names
from .groups import as_groups
from .spelling import text_form
from .tables import Name, Table

CHANCE_ROWS = 20  # in so few rows, a true predictor may well look like an id, or follow the label
_PROBES = 16  # rows of each kind. Each halves the chance that a 0/1 column has to be read in full.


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
        and are_equal(as_column(value, "y or sample_weight"), Table(X, [name]).column(0))
    ):
        return [name]
    return []


def group_columns(table: Table, groups: Column) -> list[Hashable]:
    """The names of the columns that equal the `groups`, or else of the categories that pair off with them.

    Such a category is of no use to a model, since no level that it is tested on was in its training rows.
    """
    assert table.names is not None
    codes = numbered(groups)
    paired = list(followers(table, np.arange(table.n_rows), codes))
    found = [j for j in paired if are_equal(groups, table.column(j))]
    if not found and is_beyond_chance(codes):
        found = [j for j in paired if table.column(j).categorical]
    return [table.names[j] for j in found]


def columns_equal_to(table: Table, numbers: Floats) -> Iterator[int]:
    """The columns that hold just these numbers. One row rules out most of them."""
    row = int(numbers.argmax())
    probe = slice(row, row + 1)
    plain = np.flatnonzero(table.plain)
    suspects = np.delete(np.arange(table.n_columns), plain[table[probe].numbers(plain)[0] != numbers[row]])
    for j in suspects.tolist():
        column = table.column(j)
        with suppress(TypeError):  # such as dates
            if column.cell(row) == numbers.item(row) and np.array_equal(column.numbers(), numbers):
                yield j


def is_beyond_chance(codes: Integers) -> bool:
    """Whether a column that follows these codes is no accident. Any measurement follows codes that never repeat."""
    return len(codes) > CHANCE_ROWS and len(codes) >= 2 * len(np.unique(codes))


def followers(table: Table, rows: Integers, codes: Integers) -> Iterator[int]:
    """The columns whose values in the ascending `rows` map one-to-one onto those rows' `codes`."""
    suspects = ~table.plain
    suspects[_screened(table, rows, codes)] = True
    for j in np.flatnonzero(suspects).tolist():
        with suppress(TypeError):  # such as dates, which another library's learner may read, and no label is
            if _follows(table.column(j), rows, codes):
                yield j


def _screened(table: Table, rows: Integers, codes: Integers) -> Integers:
    """Read a few rows of all the plain columns, and keep those that repeat the first row just where the codes do."""

    def cells(row: int, columns: Integers) -> Array:
        return table[row : row + 1].numbers(columns)[0]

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
        values = numbered(column[head[0] : head[-1] + 1])[head - head[0]]
        pairs = values * (codes.max() + 1) + codes[:n]
        if not len(np.unique(pairs)) == len(np.unique(values)) == len(np.unique(codes[:n])):
            return False
    return True


def are_equal(a: Column, b: Column, rows: Array | slice = slice(None)) -> bool:
    """Whether two columns agree in those rows, as values or as their text forms."""
    if len(a) != len(b):
        return False
    index: dict[str | None, int] = {}
    return np.array_equal(numbered(as_groups(a), index)[rows], numbered(as_groups(b), index)[rows])


def numbered(column: Column, index: dict[str | None, int] | None = None) -> Integers:
    """The number that each row's text form has in `index`, to which new forms are added."""
    index = {} if index is None else index
    codes, values = column.factorize()
    numbers = []
    for value in values:
        form = None if is_missing(value) else text_form(int(value) if isinstance(value, bool) else value)
        numbers.append(index.setdefault(form, len(index)))
    return np.array(numbers, np.intp)[codes]
