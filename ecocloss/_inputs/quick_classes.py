"""Quicker ways than a dict from labels to class numbers: for many rows, and for very many classes."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..typing import Integers
from .arrays import Array, is_missing
from .columns import Column
from .labels import UNKNOWN, Classes, look_up

_MANY = 1 << 10  # rows or classes
_WIDEST_TABLE = 1 << 16


class QuickClasses(Classes):
    """Classes that look a long run of integer labels up in a table."""

    def numbers(self, column: Column, rows: slice) -> Integers:
        """Each row's class number: NO_CLASS for a missing label, and UNKNOWN for one that is no class."""
        if len(column.values) >= _MANY and _holds_integers(column.values) and self._table is not None:
            least, table = self._table
            block = column.values[rows]
            if len(block) and least <= int(block.min()) and int(block.max()) < least + len(table):
                places = np.subtract(block, least, dtype=np.intp, casting="unsafe")
                if self._are_consecutive:
                    return places
                return table.take(places, out=places, mode="clip")  # "clip" spares a buffer
        return look_up(column, rows, self.index)

    @cached_property
    def _table(self) -> tuple[int, Integers] | None:
        """The least label, and the class number of each integer from there on; None unless they are small integers."""
        if not _holds_integers(self.labels):
            return None
        least = int(self.labels.min())
        greatest = int(self.labels.max())
        if max(-least, greatest) > _WIDEST_TABLE:
            return None
        table = np.full(greatest - least + 1, UNKNOWN, np.intp)
        table[self.labels.astype(np.intp) - least] = np.arange(len(self))
        return least, table

    @cached_property
    def _are_consecutive(self) -> bool:
        return bool((np.diff(self.labels.astype(np.intp)) == 1).all())

    def encode(self, column: Column, rows: slice, weights: Array | None = None) -> Integers:
        codes = self.numbers(column, rows)
        return super().encode(column, rows, weights) if codes.min(initial=0) == UNKNOWN else codes


def _holds_integers(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype.kind in "iu"


class _LazyIndex(Mapping[Any, int]):
    """Each label's number. The dict is made when it is first needed."""

    def __init__(self, labels: Array) -> None:
        self.labels = labels

    @cached_property
    def whole(self) -> dict[Any, int]:
        return {label: k for k, label in enumerate(self.labels.tolist())}

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.whole)

    def __getitem__(self, label: Any) -> int:
        return self.whole[label]


class _ManyClasses(QuickClasses):
    """So many integers or texts that a dict would cost more than a batch does. Its labels are found by bisection."""

    def __init__(self, labels: Array, sorter: Integers | None) -> None:
        self.labels = labels
        self.sorter = sorter
        self.lazy_index = _LazyIndex(labels)
        self.index = self.lazy_index  # type: ignore[assignment]
        self.inferred = False

    def numbers(self, column: Column, rows: slice) -> Integers:
        if len(column) < len(self) // 16:
            _, values = column.factorize(rows)
            wanted = [value for value in values if not is_missing(value)]
            codes = look_up(column, rows, self._index_of(wanted))
            if codes.min(initial=0) != UNKNOWN:
                return codes
        return look_up(column, rows, self.lazy_index.whole)

    def _index_of(self, wanted: list[Any]) -> dict[Any, int]:
        """A part of the index: it has those of the `wanted` labels that are classes, and of the classes' own type."""
        keys = np.array(wanted)
        if keys.ndim != 1 or keys.dtype.kind not in ("U" if self.labels.dtype.kind == "U" else "iu"):
            return {}
        # A key that the cast changes only finds some other class.
        places = self.labels.searchsorted(keys.astype(self.labels.dtype), sorter=self.sorter)
        places = np.minimum(places, len(self) - 1)
        numbers = places if self.sorter is None else self.sorter[places]
        return dict(zip(self.labels[numbers].tolist(), numbers.tolist()))


def as_classes(classes: Any) -> QuickClasses:
    """The classes for one call, which may be a view of the caller's array."""
    if isinstance(classes, range) and len(classes) >= _MANY:
        labels = np.arange(classes.start, classes.stop, classes.step)
    elif type(classes) is list and len(classes) >= _MANY and set(map(type, classes)) == {int}:
        labels = np.array(classes)
    elif type(classes) is np.ndarray and classes.ndim == 1 and len(classes) >= _MANY:
        labels = classes.view()
    else:
        return QuickClasses(classes)
    if labels.dtype.kind not in "iuU" or not labels.dtype.isnative:
        return QuickClasses(classes)

    sorter = None if _ascends(labels) else labels.argsort()
    ordered = labels if sorter is None else labels[sorter]
    if (sorter is not None and not _ascends(ordered)) or is_missing(ordered[0].item()):
        return QuickClasses(classes)  # which says what is wrong
    labels.flags.writeable = False
    return _ManyClasses(labels, sorter)


def _ascends(labels: Array) -> bool:
    return bool((labels[1:] > labels[:-1]).all())
