"""Every guess about a training table: what the caller probably did not mean, judged from the values in its cells.

A guess may only refuse. Each yields what it suspects and how to mend it, and reads the rows that count.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import combinations, compress
from typing import Any

import numpy as np

from .._inputs.arrays import Array
from .._inputs.checks import listing
from .._inputs.columns import Column, as_column
from .._inputs.repeats import CHANCE_ROWS, are_equal, columns_equal_to, followers, is_beyond_chance, numbered
from .._inputs.spelling import Quantity, bare, both, differ_in_decimals, normal_form, read_quantity, worst_cell
from .._inputs.tables import named_column, unsplit_hint
from .._inputs.weights import shares
from .._kernels import scalar
from ..typing import Floats, Integers
from .training import TrainingSet

_FEW = 10  # this many distinct values make a sound category, whatever they look like
_FEW_CODES = 53  # and this many, if they are nothing but digits: months, days, or the weeks of a year
_MANY_ROWS = 10  # a label with this many rows is a class, whatever it looks like
_NO_LABEL = ("?", "", "nan", "NaN", "<NA>", "#N/A", "<undefined>")  # what files and str() make of a missing value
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


class SuspectDataError(ValueError):
    """A training table looks like a mistake, such as a label among the predictors. ``check_data=False`` accepts it."""


def check_table(data: TrainingSet) -> None:
    """An estimator is fitted to folds, resamples and pairs of classes, in which sound data can look like anything."""
    for guess in [_numbers_as_text] if data.in_estimator else _GUESSES:
        for suspicion in guess(data):
            raise SuspectDataError(f"{suspicion}. If the data is as you mean it, pass check_data=False")


def _unsplit_file(data: TrainingSet) -> Iterator[str]:
    hint = unsplit_hint(data.table.names)
    if hint and not data.declared and data.table.column(0).categorical:
        yield f"X has only {data.table.name(0)}{hint}"


# Labels that are not classes


def _odd_labels(data: TrainingSet) -> Iterator[str]:
    if data.classes_are_listed or data.labels.declared:
        return
    name = data.labels.name
    counts = _counted(data, data.classes.index, data.truth)
    for label in counts:
        if isinstance(label, str | bytes) and bare(label) in _NO_LABEL:
            yield f"{name} holds {label!r}, which looks like a missing label. Make it None"
    if _look_continuous(counts):
        yield (
            f"{name} looks continuous, or like row ids: it has {len(counts)} different values in "
            f"{sum(counts.values())} rows, such as {listing(counts, 3)}. Group them into classes"
        )
    yield from _two_spellings(counts, name)


def _look_continuous(counts: Mapping[Any, int]) -> bool:
    """Fractions with few rows each, or values of which nearly all occur once. Real classes often have a long tail."""
    K = len(counts)
    n_large = sum(count >= _MANY_ROWS for count in counts.values())
    if K <= _FEW or n_large >= 0.8 * K:  # such as half-point grades, of which a few are rare
        return False
    numbers = _quantities(counts)
    if 2 * len(numbers) >= K and any(number.is_fraction for number in numbers):
        return True
    n_lone = sum(count == 1 for count in counts.values())
    return K > 100 and n_lone > 0.9 * K  # far beyond the tail of any real classes


# Columns that give the answer away


def _weights_as_predictor(data: TrainingSet) -> Iterator[str]:
    """Weights that balance the classes tell the class. But a true predictor, such as an amount, may be a weight too."""
    if data.table.names is None or data.all_weights is None or not np.ptp(data.all_weights):
        return
    for j in columns_equal_to(data.table, data.all_weights):
        yield (
            f"{data.table.name(j)} equals sample_weight, and would be a predictor as well. If it only holds the "
            f"weights, pass sample_weight={data.table.names[j]!r}, which leaves it out"
        )


def _groups_as_predictor(data: TrainingSet) -> Iterator[str]:
    """A subject's number cannot be told from a subject's age."""
    table = data.table
    for argument, groups in data.groups_apart.items():
        codes = numbered(groups)
        if table.names is None or not is_beyond_chance(codes):
            continue
        for j in followers(table, np.arange(table.n_rows), codes):
            if _is_whole(table.numbers([j])):
                yield (
                    f"{table.name(j)} has one value for each group in {argument}. If it is the group, pass "
                    f"{argument}={table.names[j]!r}, which leaves it out"
                )


def _label_as_predictor(data: TrainingSet) -> Iterator[str]:
    table = data.table
    if table.names is None:
        return
    for j in followers(table, data.rows, data.truth):
        if j in data.declared:
            continue
        mend = f"Drop the column from X, or pass its name, {table.names[j]!r}, as y"
        if are_equal(data.labels, table.column(j), data.rows):
            yield f"{table.name(j)} equals y in every row, so the label would be a predictor. {mend}"
        elif not data.labels_are_in_table and is_beyond_chance(data.truth):
            yield f"{table.name(j)} has one value for each class, so it looks like the label under other names. {mend}"


def _row_numbers(data: TrainingSet) -> Iterator[str]:
    table = data.table
    if table.names is None:
        return
    # One row rules out most columns of measurements, much faster than their names could be read.
    plain = np.flatnonzero(table.plain)
    cells = table[data.rows[0] : data.rows[0] + 1].numbers(plain)[0]
    suspects = np.delete(np.arange(table.n_columns), plain[cells > np.floor(cells)]).tolist()
    names = [str(table.names[j]) for j in suspects]
    for j in compress(suspects, map(_ID_NAME.fullmatch, names)):
        if j not in data.declared and _numbers_the_rows(table.column(j), data.rows):
            yield (
                f"{table.name(j)} looks like a row number or an id: it has a different whole number in every row, "
                "so a model would learn the order of the rows. Drop it (read_csv has index_col=)"
            )


def _numbers_the_rows(column: Column, rows: Integers) -> bool:
    with suppress(TypeError):  # such as dates, which another library's learner may read
        if not column.categorical:
            numbers = column.numbers()[rows]
            present = rows[~np.isnan(numbers)]
            if len(present) > CHANCE_ROWS and _is_whole(numbers):
                codes = numbered(column)  # not the floats, which would merge long ids
                return len(np.unique(codes[present])) == len(present)
    return False


def _is_whole(numbers: Array) -> bool:
    return np.array_equal(numbers, np.floor(numbers), equal_nan=True)


# Text that is not categories


def _numbers_as_text(data: TrainingSet) -> Iterator[str]:
    for column, counts in _text_columns(data):
        if _look_numeric(counts):
            # It may be in a row that does not count, such as one of units.
            culprit = worst_cell([*counts, *column.distinct()])
            yield (
                f"{column.name} is text, though mostly numbers: it holds {culprit!r}. Convert the column to numbers, "
                "without any unit and with None or NaN for missing (read_csv has na_values= and decimal=)"
            )


def _look_numeric(texts: Collection[Any]) -> bool:
    if len(texts) <= _FEW_CODES and all(bare(text).removeprefix("-").isdecimal() for text in texts):
        return False
    numbers = _quantities(texts)
    if 2 * len(numbers) < len(texts):
        return False
    if len(numbers) > _FEW:
        return True
    # A few doses or sizes are categories: "0.5mg" always, and "0.5%" beside a word such as "placebo".
    has_words = len(numbers) < len(texts)
    return any(each.is_fraction and not each.unit and not (each.symbol and has_words) for each in numbers)


def _quantities(values: Collection[Any]) -> list[Quantity]:
    """The values that are numbers. The letters of codes such as 12A and 14C vary too much to pass for a unit."""
    found = [quantity for quantity in map(read_quantity, values) if quantity is not None]
    units = Counter(quantity.unit for quantity in found if quantity.unit)
    usual = max(units, key=units.__getitem__, default=None)
    return [
        quantity
        for quantity in found
        if quantity.unit is None or (units[quantity.unit] > 1 and (quantity.unit == usual or quantity.is_fraction))
    ]


def _odd_categories(data: TrainingSet) -> Iterator[str]:
    for column, counts in _text_columns(data):
        n_rows = sum(counts.values())
        if len(counts) > max(_FEW, 0.75 * n_rows):  # then at least half of the rows have a level of their own
            yield (
                f"{column.name} has {len(counts)} different texts in {n_rows} rows, such as {listing(counts, 3)}, "
                "so it looks like row ids or free text. Drop it"
            )
        yield from _two_spellings(counts, column.name)


def _two_spellings(counts: Mapping[Any, int], name: str) -> Iterator[str]:
    """Real values may share a normal form, as "hid" and "hId" do. So two must also look alike, or one be rare."""
    spellings = defaultdict(list)
    for value in sorted(counts, key=counts.__getitem__, reverse=True):
        if isinstance(value, str | bytes):
            spellings[normal_form(value)].append(value)
    for texts in spellings.values():
        for usual, other in combinations(texts, 2):
            are_letters = len(bare(usual)) == len(bare(other)) == 1
            # A slip is rare beside what was meant. Single letters are often grades or codes, whose case counts.
            is_rare = 10 * counts[other] < counts[usual] and not are_letters
            if (is_rare or bare(usual) == bare(other)) and not differ_in_decimals(usual, other):
                yield (
                    f"{name} holds both {both(usual, other)}, in {counts[usual]} and {counts[other]} rows, which look "
                    "like two spellings of one value. Make them the same"
                )


def _text_columns(data: TrainingSet) -> Iterator[tuple[Column, dict[Any, int]]]:
    """The columns that are read as categories only because they hold text, with the count of each text."""
    for j, (levels, codes) in data.all_categories.items():
        if len(levels) and isinstance(levels[0], str | bytes) and j not in data.declared:
            column = data.table.column(j)
            if not column.declared:
                yield column, _counted(data, levels.tolist(), codes[data.rows])


def _counted(data: TrainingSet, values: Iterable[Any], codes: Integers) -> dict[Any, int]:
    """How many rows hold each value, given each row's number among them."""
    return dict(zip(values, map(int, np.bincount(codes + 1, data.counts)[1:].tolist())))


# Weights that may be counts


def _table_of_counts(data: TrainingSet) -> Iterator[str]:
    if data.weighting or len(data.all_categories) < data.table.n_columns or (data.weights % 1).any():
        return
    if _are_heavy(data.weights) and _predictors_of_cells(data) is not None:
        yield (
            "X looks like a table of counts: its predictors are all categorical, no two rows are alike, and "
            "sample_weight holds whole numbers. Pass weighting='counts' if a row stands for that many rows, "
            "or weighting='relative' if only the ratios of the weights matter"
        )


def _cells_dealt_to_folds(data: TrainingSet) -> Iterator[str]:
    """Folds given by row may be sites, which each have their own counts, and so repeat one another's rows."""
    if data.counts is None or list(data.groupings) != ["folds"] or not _are_heavy(data.counts):
        return
    predictors = _predictors_of_cells(data)
    if predictors is None:
        return
    folds = numbered(as_column(named_column(data.table.source, data.groupings["folds"], "folds"), "folds"))[data.rows]
    _, firsts = scalar.factorize(predictors)
    is_split = np.bincount(predictors, folds != folds[firsts][predictors]) > 0
    if np.average(is_split[predictors], weights=shares(data.counts)) > 0.5:  # most cases, and no coincidence
        yield (
            "folds deals out the cells of a table of counts: no two rows are alike, and rows that differ only in their "
            "label are in different folds. A model would be tested on the very cases that its counts lack. Repeat the "
            "rows, as with np.repeat(X, counts, axis=0), and make folds of those"
        )


def _are_heavy(weights: Floats) -> bool:
    """Lighter weights give much the same result whether or not they are counts."""
    return (weights / len(weights)).sum() > 2 - 1e-9  # their mean, which cannot overflow this way


def _predictors_of_cells(data: TrainingSet) -> Integers | None:
    """A number for each row's predictors, if no two rows have both the same predictors and the same label."""
    if data.table.sparse:
        return None
    predictors = np.zeros(len(data.rows), np.intp)
    for j in range(data.table.n_columns):
        try:
            codes = data.all_categories[j].codes if j in data.all_categories else numbered(data.table.column(j))
        except TypeError:  # such as dates, which another library's learner may read
            return None
        predictors, firsts = scalar.factorize(predictors * (len(codes) + 1) + codes[data.rows] + 1)
        if len(firsts) == len(predictors):
            break
    _, firsts = scalar.factorize(predictors * len(data.classes) + data.truth)
    return predictors if len(firsts) == len(predictors) else None


# In order of cause: a file that was not split also looks like row ids.
_GUESSES = [
    _unsplit_file,
    _odd_labels,
    _weights_as_predictor,
    _groups_as_predictor,
    _label_as_predictor,
    _row_numbers,
    _numbers_as_text,
    _odd_categories,
    _table_of_counts,
    _cells_dealt_to_folds,
]
