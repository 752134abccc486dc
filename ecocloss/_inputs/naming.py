"""Matching the names along an axis (of scores, a coding matrix, a prior or a cost) to the classes."""

from collections.abc import Collection
from itertools import takewhile
from typing import Any

import numpy as np

from ..typing import Integers
from .checks import is_a, listing
from .spelling import gist, text_form
from .tables import column_names


def axis_names(value: Any, axis: int) -> list[Any] | None:
    """The names along the first (0) or the last (-1) axis, unless they are just what the library fills in."""
    if type(value) is np.ndarray:
        return None
    if is_a(value, "pandas", "DataFrame", "Series") or is_a(value, "dask.dataframe", "DataFrame"):
        index = getattr(value, "_meta", value).axes[axis]
    elif is_a(value, "xarray", "DataArray") and value.ndim:
        index = value.indexes.get(value.dims[axis])
    else:
        index = column_names(value) if axis else None
    names = [] if index is None else list(index)
    if is_a(index, "pandas", "RangeIndex") and _are_positions(names):
        return None
    return None if names == [f"column_{j}" for j in range(len(names))] else names


def _are_positions(names: list[Any]) -> bool:
    return list(map(text_form, names)) == list(map(str, range(len(names))))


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
    """Where each class stands along a named axis, or None to go by position.

    Names that are nearly the classes are refused, and if `strict` so are ones that have nothing to do with them.
    """
    if names is None or len(names) != len(labels):
        return None
    if (places := places_of(labels, names)) is not None:
        return places
    if _are_positions(names):
        return None
    ours, theirs = ([gist(text_form(each)) for each in side] for side in (labels, names))
    stems = _stems(theirs, ours)
    if stems != ours and (strict or set(ours) & {*theirs, *stems}):
        raise ValueError(
            f"{what} is labelled {listing(names)}, which are not the classes {listing(labels)}; "
            "use the classes' own names, or pass it as np.asarray(...) to match by position"
        )
    return None


def _stems(names: list[str], labels: list[str]) -> list[str]:
    """Names such as p_spam and p_ham, less the part that they share. Numbers such as p1 and p2 are only positions."""
    if all(label.isdigit() for label in labels):
        return []
    start, end = _shared_start(names), _shared_start([name[::-1] for name in names])
    cuts = ([name[i : len(name) - j] for name in names] for i in range(start + 1) for j in range(end + 1))
    return next((cut for cut in cuts if set(cut) == set(labels)), [])


def _shared_start(names: list[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names))))


def classes_named(names: list[Any] | None, found: list[Any]) -> list[Any] | None:
    """The classes, if an axis has the name of every label `found`; a label takes the place of its text form."""
    if names is None or (places := places_of(found, names)) is None:
        return None
    classes = list(names)
    for place, label in zip(places, found):
        classes[place] = label
    return classes
