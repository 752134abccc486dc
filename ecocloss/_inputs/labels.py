"""Labels to class numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from enum import Enum
from functools import cached_property
from itertools import combinations, repeat
from typing import Any

import numpy as np

from .._kernels import NO_CLASS
from ..typing import Integers
from .arrays import NUMBER_TYPES, Array, is_missing
from .checks import RowError, listing
from .columns import Column, as_column
from .spelling import differ_in_decimals, gist

UNKNOWN = -2
_IGNORE_MARKS = (-100, -1, 255)  # of PyTorch, of semi-supervised learning, and of segmentation masks


def label_array(labels: Sequence[Any], like: Column | None = None) -> Array:
    """A read-only array of the labels, with the dtype they came in or else the natural one."""
    if like is not None and isinstance(like.values, np.ndarray) and like.values.dtype.kind in "iufb":
        array = np.array(labels, dtype=like.values.dtype.newbyteorder("="))
    elif (kinds := set(map(type, labels))) in ({str}, {bytes}, {int}, {float}, {bool}):
        array = np.array(labels, dtype=object if kinds == {int} and max(labels) >= 2**63 else None)
    else:
        array = np.empty(0)
    if array.tolist() != list(labels):  # mixed kinds, a trailing NUL, or integers beyond 64 bits
        array = np.fromiter(labels, dtype=object)
    array.flags.writeable = False
    return array


def look_up(column: Column, rows: slice, index: dict[Any, int]) -> Integers:
    """Each row's number in `index`: NO_CLASS for a missing value, UNKNOWN for one that is not there."""
    codes, values = column.factorize(rows)
    numbers = list(map(index.get, values, repeat(UNKNOWN)))
    if UNKNOWN in numbers:
        numbers = [NO_CLASS if k == UNKNOWN and is_missing(value) else k for k, value in zip(numbers, values)]
    in_place = codes if codes.flags.writeable else None
    return np.array(numbers, dtype=np.intp).take(codes, out=in_place, mode="clip")  # "clip" spares a buffer


def in_order(labels: Iterable[Any], order: list[Any] | None, name: str) -> list[Any]:
    """The labels in their categorical's `order`, or else sorted; an Enum's members as they were defined."""
    labels = set(labels)
    if order is not None:
        return [label for label in order if label in labels]
    try:
        return sorted(labels)
    except TypeError:
        examples = list({type(label): label for label in labels}.values())
        if len(examples) == 1 and isinstance(examples[0], Enum):
            return [label for label in type(examples[0]) if label in labels]
        raise TypeError(
            f"{name} mixes kinds of label that cannot be sorted, such as {listing(examples)}; "
            "use one kind, or a categorical that gives their order"
        ) from None


def values_present(column: Column, rows: Array | slice = slice(None)) -> tuple[list[Any], Integers]:
    """The ordered values that occur in `rows`, and each such row's place among them (NO_CLASS if missing)."""
    values = column.distinct()
    codes = look_up(column, slice(None), {value: i for i, value in enumerate(values)})[rows]
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    ordered = in_order((value for value, count in zip(values, counts) if count), column.order, column.name)
    place = {value: i for i, value in enumerate(ordered)}
    return ordered, np.array([*(place.get(value, NO_CLASS) for value in values), NO_CLASS])[codes]


class Classes:
    """The labels of the K classes, in order."""

    def __init__(self, classes: Any, *, inferred: bool = False) -> None:
        if isinstance(classes, set | frozenset):
            raise TypeError("classes must be in order, got a set")
        column = as_column(classes, "classes")
        codes, values = column.factorize(slice(None))
        labels = [values[code] for code in codes.tolist()]
        if any(map(is_missing, labels)):
            raise ValueError(f"classes must not hold a missing label, got {listing(labels)}")
        self.index = {label: k for k, label in enumerate(labels)}
        if len(self.index) < len(labels):
            raise ValueError(f"classes must be distinct, got {Counter(labels).most_common(1)[0][0]!r} twice")
        if len(labels) < 2:
            raise ValueError(f"classes must list at least two labels, got {listing(labels)}")
        self.labels = label_array(labels, column)
        self.inferred = inferred

    @classmethod
    def infer(cls, found: Iterable[Any], order: list[Any] | None, n_classes: int, name: str) -> "Classes":
        """The classes of K score columns, when the labels alone settle them."""
        labels = in_order(found, None, name)
        if len(labels) != n_classes:
            raise ValueError(_cannot_infer(name, f"holds {len(labels)} distinct labels, {listing(labels)}", n_classes))
        if marks := ignore_marks(labels, n_classes):
            raise ValueError(
                f"{name} holds {marks[0]!r} beside class numbers, so it looks like a mark for rows to ignore. Pass "
                f"classes=range({n_classes}) and give those rows a sample_weight of 0; or, if it is a class, pass "
                "classes= with the label of each class in order"
            )
        if order is not None and (own := in_order(labels, order, name)) != labels:
            problem = f"is a categorical whose order, {listing(own)}, is not the sorted one"
            raise ValueError(_cannot_infer(name, problem, n_classes))
        return cls(label_array(labels), inferred=True)

    def of_length(self, n_classes: int) -> "Classes":
        if len(self) != n_classes:
            raise ValueError(f"classes must list {n_classes} labels, got {len(self)}: {listing(self.index)}")
        return self

    def __len__(self) -> int:
        return len(self.index)

    def encode(self, column: Column, rows: slice, weights: Array | None = None) -> Integers:
        """Class numbers, with NO_CLASS for a missing label, and for an unknown one in a row of weight 0."""
        codes = look_up(column, rows, self.index)
        if codes.min(initial=0) != UNKNOWN:
            return codes
        unknown = codes == UNKNOWN
        if weights is not None:
            unknown &= weights != 0
        if unknown.any():
            row = int(unknown.argmax())
            places, values = column.factorize(rows)
            label = values[places[row]]
            if self.inferred:
                problem = f"holds {label!r} as well as {listing(self.index)}"
                raise RowError(row, _cannot_infer(column.name, problem, len(self)))
            raise RowError(row, f"{column.name} holds {label!r}, which is not in classes {listing(self.index)}")
        return np.maximum(codes, NO_CLASS)


def ignore_marks(labels: list[Any], n_classes: int) -> list[Any]:
    """Those of some sorted labels that probably mean "no label", because the others are class numbers."""
    marks = [label for label in labels if label in _IGNORE_MARKS]
    others = set(labels).difference(marks)
    if not marks or not others or not others <= set(range(n_classes)):
        return []
    consecutive = labels[-1] - labels[0] == len(labels) - 1
    return [] if consecutive or labels == [-1, 1] else marks


def _cannot_infer(name: str, problem: str, n_classes: int) -> str:
    return (
        f"{name} {problem}, and the scores are for {n_classes} classes; pass classes= with the label of "
        f"each class in order (range({n_classes}) if the labels are class numbers)"
    )


def rows_by_class(codes: Integers, n_classes: int) -> list[Integers]:
    """The ascending row numbers of each class."""
    shifted = (codes + 1).astype(np.min_scalar_type(n_classes))  # NumPy sorts narrow integers by radix
    ends = np.bincount(shifted, minlength=n_classes + 1).cumsum()
    return np.split(shifted.argsort(kind="stable"), ends[:-1])[1:]


class Levels:
    """The values that a categorical predictor took in training."""

    MISSING = NO_CLASS
    UNSEEN = UNKNOWN

    def __init__(self, values: Any) -> None:
        column = as_column(values, "levels")
        self.values = label_array(column.values.tolist(), column)
        self.index = {value: i for i, value in enumerate(self.values.tolist())}
        self.are_numbers = all(isinstance(level, NUMBER_TYPES) for level in self.index)  # or booleans

    def encode(self, column: Column, rows: slice, *, exactly: bool = False) -> Integers:
        """Level numbers, or MISSING or UNSEEN. Unless `exactly`, "Red" is the level "red", and 1 the level "1"."""
        codes = look_up(column, rows, self.index)
        if exactly or not self.index or UNKNOWN not in codes:
            return codes
        unseen = np.flatnonzero(codes == UNKNOWN)
        places, values = column.factorize(rows)
        distinct, firsts = np.unique(places[unseen], return_index=True)
        meant = np.empty(len(values), np.intp)
        for row, place in sorted(zip(unseen[firsts].tolist(), distinct.tolist())):
            if problem := self._misreading(values[place]):
                raise RowError(row, f"{column.name} {problem}")
            meant[place] = self._level_like(values[place])
        codes[unseen] = meant[places[unseen]]
        return codes

    @cached_property
    def _by_form(self) -> dict[Any, list[Any]]:
        """The levels of each normal form."""
        levels: dict[Any, list[Any]] = {}
        for level in self.index:
            levels.setdefault(gist(level), []).append(level)
        return levels

    @cached_property
    def _spelling_matters(self) -> bool:
        """Whether training told two spellings of one normal form apart, as with the vowels "hid" and "hId"."""
        pairs = (pair for levels in self._by_form.values() for pair in combinations(levels, 2))
        return not all(differ_in_decimals(*pair) for pair in pairs)

    @cached_property
    def _some_read_as_numbers(self) -> bool:
        return any(isinstance(form, Decimal) for form in self._by_form)

    def _level_like(self, value: Any) -> int:
        if self._spelling_matters:
            return UNKNOWN
        alike = [level for level in self._by_form.get(gist(value), ()) if not differ_in_decimals(value, level)]
        return self.index[alike[0]] if len(alike) == 1 else UNKNOWN

    def _misreading(self, value: Any) -> str | None:
        """Why a value cannot be a new level of this column, but shows that the column is of another kind."""
        if value in (np.inf, -np.inf):
            return f"of X must be finite or missing, got {value}"
        if self.values.dtype == bool:
            held = None if gist(value) in (0, 1) else "booleans"
        elif self.are_numbers:
            held = None if isinstance(gist(value), Decimal) else "numbers"
        else:  # a file's reader makes numbers of a batch that happens to lack the other levels
            held = "text" if isinstance(value, NUMBER_TYPES) and not self._some_read_as_numbers else None
        return held and f"holds {value!r}, but in training it held {held}, such as {listing(self.index, 3)}"
