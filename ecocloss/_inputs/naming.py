"""Matching the names along an axis (of scores, a coding matrix, a prior or a cost) to the classes."""

from collections import deque
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from ..typing import Integers
from .checks import is_a, listing
from .frames import column_names, lost_names, names_along
from .spelling import normal_form, text_form

_Reading = list[Hashable]  # what each of some names or labels may stand for


class _DefaultIndex(list[int]):
    """0, 1, ...: what pandas fills in, but also what it makes of those keys in a dict. It is false, as None is."""

    def __bool__(self) -> bool:
        return False


def axis_names(value: Any, axis: int) -> list[Any] | None:
    """The names along the first (0) or the last (-1) axis. The result is false if the library just filled them in."""
    if type(value) is np.ndarray:
        return None
    if isinstance(value, (list, tuple, deque)):
        return _names_of_parts(value) if axis and value and type(value[0]) not in (list, tuple, np.ndarray) else None
    if is_a(value, "pandas", "DataFrame", "Series") or is_a(value, "dask.dataframe", "DataFrame"):
        index = getattr(value, "_meta", value).axes[axis]
        is_default = is_a(index, "pandas", "RangeIndex")
    elif is_a(value, "xarray", "DataArray") and value.ndim:
        index = names_along(value, axis)
        is_default = is_a(value.indexes.get(value.dims[axis]), "pandas", "RangeIndex")
    else:
        index = column_names(value) if axis else None
        is_default = False
    if index is None:
        return None
    names = list(index)
    if is_default and names == list(range(len(names))):
        return _DefaultIndex(names)
    polars_default = [f"column_{j}" for j in range(len(names))]
    return None if names == polars_default else names


def _names_of_parts(parts: Sequence[Any]) -> list[Any] | None:
    """Of a list of named rows, or of a frame for each point of a path. NumPy stacks them by position."""

    def names(part: Any) -> list[Any] | None:
        own = axis_names(part, -1) if hasattr(part, "__array__") else None
        return column_names([part]) if own is None else own

    first = names(parts[0])
    if first is not None:
        if hint := lost_names(first):
            raise ValueError(f"the rows of a list have the fields {listing(first)}{hint}")
        for place, part in enumerate(parts):
            if names(part) != first:
                raise ValueError(
                    f"the parts of a list must have the same names in the same order; the first has {listing(first)}, "
                    f"and number {place} has {listing(names(part) or [])}. Make one frame of them"
                )
    return first


def places_of(labels: Collection[Any], names: list[Any]) -> Integers | None:
    """Where each label stands among the names, as itself or else as text; None unless they all do."""
    for form in (lambda label: label, text_form):
        index = {form(name): j for j, name in enumerate(names)}
        places = [index.get(form(label), -1) for label in labels]
        if len(index) == len(names) and -1 not in places and len(set(places)) == len(places):
            return np.array(places, np.intp)
    return None


def class_order(
    names: list[Any] | None, labels: Collection[Any], what: str, *, strict: bool = False
) -> Integers | None:
    """Where each class stands along an axis with these `axis_names`, or None to go by position.

    Names that are nearly the classes are refused, unless they are in the classes' order. If `strict`, so are names
    that have nothing to do with them.
    """
    if names is None or len(names) != len(labels):
        return None
    if names:
        places = places_of(labels, names)
        if places is not None:
            return places
    positions = list(range(len(labels)))
    if not names or list(map(normal_form, names)) == positions:
        if list(labels) != positions and _is_reordering(list(map(normal_form, labels)), positions):
            raise ValueError(
                f"{what} is labelled {listing(positions)}, which may be positions, or the classes {listing(labels)} "
                "in another order; put it in the order of the classes, and pass it as np.asarray(...)"
            )
    elif not _may_go_by_position(names, labels, strict=strict):
        raise ValueError(
            f"{what} is labelled {listing(names)}, which are not the classes {listing(labels)}; "
            "use the classes' own names, or pass it as np.asarray(...) to match by position"
        )
    return None


def _may_go_by_position(names: list[Any], labels: Collection[Any], *, strict: bool) -> bool:
    of_names = _readings(names)
    of_labels = _readings(labels)
    if any(reading in of_labels for reading in of_names):
        return True
    if strict or not set(of_names[0]).isdisjoint(of_labels[0]):
        return False

    K = len(labels)
    countings = [list(range(K)), list(range(1, K + 1))]
    label_forms = set().union(*of_labels) - {""}
    for reading in of_names:
        if reading in countings:  # p1 and p2 only number the columns, unless the classes are just 1 and 2
            misleads = _is_reordering(of_labels[0], reading)
        else:
            is_shuffled = any(_is_reordering(reading, counting) for counting in countings)
            misleads = is_shuffled or not label_forms.isdisjoint(reading)
        if misleads:
            return False
    return True


def _readings(values: Iterable[Any]) -> list[_Reading]:
    """The values' forms: first whole, and then less each start and end that they share, as p_spam and p_ham do."""
    texts = list(map(text_form, values))
    shared_start = _shared_length(texts)
    shared_end = _shared_length([text[::-1] for text in texts])
    readings = []
    for start in range(shared_start + 1):
        for end in range(shared_end + 1):
            stems: _Reading = [text[start : len(text) - end] for text in texts]
            forms: _Reading = list(map(normal_form, stems))
            readings.append(forms if len(set(forms)) == len(forms) else stems)  # hid and hId stay apart
    return readings


def _shared_length(texts: list[str]) -> int:
    """How many characters they all start with."""
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts))))


def _is_reordering(first: list[Any], second: list[Any]) -> bool:
    return first != second and set(first) == set(second)


def classes_named(names: list[Any] | None, found: list[Any]) -> list[Any] | None:
    """The classes, if an axis has the name of every label `found`; a label takes the place of its text form."""
    places = places_of(found, names) if names else None
    if names is None or places is None:
        return None
    classes = list(names)
    for place, label in zip(places, found):
        classes[place] = label
    return classes
