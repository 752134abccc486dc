"""Labels to class numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from .._kernels import NO_CLASS, scalar
from ..typing import Integers
from .arrays import Array, is_missing, least
from .checks import RowError, listing
from .columns import Column, as_column, holds_integers

UNKNOWN = -2
_MANY = 1 << 10  # classes, from which a dict of them all takes longer to make than a batch does to score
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
    return _read_only(array)


def look_up(column: Column, index: dict[Any, int]) -> Integers:
    """Each row's number in `index`: NO_CLASS for a missing value, UNKNOWN for one that is not there."""
    codes, values = column.factorize()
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
    codes = look_up(column, {value: i for i, value in enumerate(values)})[rows]
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    ordered = in_order((value for value, count in zip(values, counts) if count), column.order, column.name)
    place = {value: i for i, value in enumerate(ordered)}
    return ordered, np.array([*(place.get(value, NO_CLASS) for value in values), NO_CLASS])[codes]


class Classes:
    """The distinct labels of the K classes, in order. `as_classes` makes them from what a caller passes.

    Attributes
    ----------
    labels : read-only (K,) array
    origin : str
        They were ``"listed"``, or ``"inferred"`` from the true labels, or ``"sampled"`` from some of the rows.
    """

    def __init__(self, labels: Array, origin: str = "listed") -> None:
        self.labels = labels
        self.origin = origin
        self._integers = labels.astype(np.intp, copy=False) if holds_integers(labels) else None
        self._index: dict[Any, int] | None = None
        self._sorter: Integers | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.labels.tolist())

    def __contains__(self, label: object) -> bool:
        return label in self.index

    @property
    def index(self) -> dict[Any, int]:
        """Each label's number."""
        if self._index is None:
            self._index = {label: k for k, label in enumerate(self.labels.tolist())}
        return self._index

    def of_length(self, n_classes: int) -> "Classes":
        if len(self.labels) != n_classes:
            raise ValueError(f"classes must list {n_classes} labels, got {len(self)}: {listing(self)}")
        return self

    def numbers(self, column: Column) -> Integers:
        """Each row's class number: NO_CLASS for a missing label, and UNKNOWN for one that is no class."""
        codes = self._by_table(column.values)
        if codes is not None:
            return codes
        is_short = len(column.whole) < len(self) // 16  # a bisection costs about as much as so many entries of a dict
        if is_short and self._sorter is not None and self._index is None:
            codes = look_up(column, self._index_of(column.distinct()))
            if UNKNOWN not in codes:
                return codes
        codes = look_up(column, self.index)
        if self.origin == "sampled" and UNKNOWN in codes:
            raise ValueError("the sample lacks a label")
        return codes

    def _by_table(self, values: Any) -> Integers | None:
        """The class numbers, if the labels are close integers and all of them are classes."""
        if self._integers is None or not holds_integers(values):
            return None
        codes = np.empty(len(values), np.intp)
        return codes if scalar.place_integers(values.astype(np.intp, copy=False), self._integers, codes) else None

    def _index_of(self, wanted: list[Any]) -> dict[Any, int]:
        """A part of the index, by bisection: those of the `wanted` labels that are classes, and of their type."""
        keys = np.array(wanted)
        kinds = "U" if self.labels.dtype.kind == "U" else "iu"
        if self._sorter is None or keys.ndim != 1 or keys.dtype.kind not in kinds:
            return {}
        # A key that the cast changes only finds some other class.
        places = self.labels.searchsorted(keys.astype(self.labels.dtype), sorter=self._sorter)
        numbers = self._sorter[np.minimum(places, len(self) - 1)]
        return dict(zip(self.labels[numbers].tolist(), numbers.tolist()))

    def encode(self, column: Column, weights: Array | None = None) -> Integers:
        """Class numbers, with NO_CLASS for a missing label, and for an unknown one in a row of weight 0."""
        codes = self.numbers(column)
        if not len(codes) or least(codes) != UNKNOWN:
            return codes
        unknown = codes == UNKNOWN
        if weights is not None:
            unknown &= weights != 0
        if unknown.any():
            row = int(unknown.argmax())
            label = column.cell(row)
            if self.origin == "inferred":
                problem = f"holds {label!r} as well as {listing(self)}"
                raise RowError(row, cannot_infer(column.name, problem, len(self)))
            raise RowError(row, f"{column.name} holds {label!r}, which is not in classes {listing(self)}")
        return np.maximum(codes, NO_CLASS)


def as_classes(classes: Any) -> Classes:
    """Checked, and copied."""
    if isinstance(classes, range) and len(classes) >= 2:
        return classes_in(classes)
    if isinstance(classes, set | frozenset):
        raise TypeError("classes must be in order, got a set")
    column = as_column(classes, "classes")
    if len(column) >= _MANY and (many := _many_classes(column.values)):
        return many
    labels = column.tolist()
    if any(map(is_missing, labels)):
        raise ValueError(f"classes must not hold a missing label, got {listing(labels)}")
    if len(set(labels)) < len(labels):
        raise ValueError(f"classes must be distinct, got {Counter(labels).most_common(1)[0][0]!r} twice")
    if len(labels) < 2:
        raise ValueError(f"classes must list at least two labels, got {listing(labels)}")
    return Classes(label_array(labels, column))


@lru_cache(maxsize=4)  # a training loop asks for the same ones in every batch
def classes_in(numbers: range, origin: str = "listed") -> Classes:
    return Classes(_read_only(np.arange(numbers.start, numbers.stop, numbers.step)), origin)


def _many_classes(values: Any) -> Classes | None:
    """Sound integers or texts, checked by sorting and not one by one. None for anything else."""
    if type(values) is not np.ndarray or values.dtype.kind not in "iuU" or not values.dtype.isnative:
        return None
    ascending = (values[1:] > values[:-1]).all()
    sorter = np.arange(len(values)) if ascending else values.argsort()
    if is_missing(values[sorter[0]].item()) or not (ascending or (values[sorter[1:]] != values[sorter[:-1]]).all()):
        return None
    classes = Classes(_read_only(values.copy()))
    classes._sorter = sorter
    return classes


def _read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array


def ignore_marks(labels: list[Any], n_classes: int) -> list[Any]:
    """Those of some sorted labels that probably mean "no label", because the others are class numbers."""
    marks = [label for label in labels if label in _IGNORE_MARKS]
    if not marks:
        return []
    others = set(labels).difference(marks)
    if not others or not others <= set(range(n_classes)):
        return []
    consecutive = labels[-1] - labels[0] == len(labels) - 1
    return [] if consecutive or labels == [-1, 1] else marks


def cannot_infer(name: str, problem: str, n_classes: int) -> str:
    return (
        f"{name} {problem}, and the scores are for {n_classes} classes; pass classes= with the label of "
        f"each class in order (range({n_classes}) if the labels are class numbers)"
    )


def rows_by_class(codes: Integers, n_classes: int) -> list[Integers]:
    """The ascending row numbers of each class."""
    shifted = (codes + 1).astype(np.min_scalar_type(n_classes))  # NumPy sorts narrow integers by radix
    ends = np.bincount(shifted, minlength=n_classes + 1).cumsum()
    return np.split(shifted.argsort(kind="stable"), ends[:-1])[1:]
