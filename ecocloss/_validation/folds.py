"""The forms of a cross-validation's `folds`. Each becomes fold numbers from 0, with -1 for a row without a label."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from .. import _bridge
from .._inputs.checks import RowError, integer
from .._inputs.columns import Column, column_of_length
from .._inputs.labels import rows_by_class, values_present
from ..typing import Integers
from .partitions import kfold


def as_folds(folds: Any, X: Any, y: Column, groups: Integers | None, rng: "np.random.Generator") -> Integers:
    """From any form. Each of the `groups` is kept within one fold; -1 is a row without a group."""
    if holds_splits(folds):
        numbers = _of_splits(folds, X, y, groups)
    elif is_per_row(folds):
        numbers = _of_rows(folds, y)
    else:
        k = integer(folds, "folds, unless it has a fold number for each row,")
        return kfold(y, k, rng=rng) if groups is None else _dealt_by_group(y, groups, k, rng)
    if groups is not None:
        _check_whole(groups, numbers)
    return numbers


def is_per_row(folds: Any) -> bool:
    """Whether it gives each row's fold, as opposed to a number of folds or to splits."""
    has_rows = not isinstance(folds, str) and hasattr(folds, "__len__") and getattr(folds, "ndim", 1) > 0
    return has_rows and not holds_splits(folds)


def _dealt_by_group(y: Column, groups: Integers, k: int, rng: "np.random.Generator") -> Integers:
    """Each group in turn joins the fold that has the least of its classes so far, or of those the smallest."""
    labels, classes = values_present(y)
    labelled = classes >= 0
    members = [rows for rows in rows_by_class(np.where(labelled, groups, -1), groups.max() + 1) if len(rows)]
    if not 2 <= k <= len(members):
        raise ValueError(
            f"the number of folds must be from 2 to the {len(members)} groups that have a label, got {k}; "
            "pass that as folds=, or finer groups"
        )
    class_sizes = np.bincount(classes[labelled])
    sizes = np.zeros((k, len(labels)))  # of each class in each fold
    numbers = np.where(labelled, 0, -1).astype(np.intp)
    # Large groups tend to go first, so that small ones can even the folds out.
    precedence = (1 + rng.random(len(members))) * list(map(len, members))
    for group in precedence.argsort()[::-1]:
        rows = members[group]
        crowding = sizes[:, classes[rows]] @ (1 / class_sizes[classes[rows]] ** 2)  # by share, so rare classes count
        fold = np.lexsort((sizes.sum(axis=1), crowding))[0]
        np.add.at(sizes[fold], classes[rows], 1)
        numbers[rows] = fold
    return numbers


def _check_whole(groups: Integers, folds: Integers) -> None:
    rows = np.flatnonzero((folds >= 0) & (groups >= 0))
    _, firsts, places = np.unique(groups[rows], return_index=True, return_inverse=True)
    first_of_group = rows[firsts][places]
    apart = folds[rows] != folds[first_of_group]
    if apart.any():
        raise RowError(
            rows[apart.argmax()],
            f"folds must keep each group together, but this row is in another fold than row "
            f"{first_of_group[apart.argmax()]} of its group. Pass a number as folds, or a splitter such as GroupKFold",
        )


def _of_rows(folds: Any, y: Column) -> Integers:
    """From each row's fold, by number or by name."""
    _, classes = values_present(y)
    labelled = classes >= 0
    groups, codes = values_present(column_of_length(folds, "folds", len(y), "X"), labelled)
    for group in groups:
        if isinstance(group, Real) and not (float(group) >= 0 and group % 1 == 0):
            raise ValueError(
                f"folds must be whole numbers from 0, or names of groups; got {group} for a row with a label"
            )
    if codes.min(initial=0) < 0:
        raise ValueError(f"folds is missing for row {np.flatnonzero(labelled)[codes.argmin()]}, which has a label")
    if len(groups) < 2:
        got = f"only {groups[0]!r}" if groups else "no row with a label"
        raise ValueError(f"folds must hold at least two different folds, got {got}")
    numbers = np.full(len(y), -1, np.intp)
    numbers[labelled] = codes
    return numbers


def holds_splits(folds: Any) -> bool:
    """Whether it is a splitter, or the (train, test) pairs that one gives."""
    if isinstance(folds, list | tuple):
        return bool(folds) and _is_a_split(folds[0])
    return isinstance(folds, Iterator) or _bridge.is_splitter(folds)


def _is_a_split(pair: Any) -> bool:
    return isinstance(pair, list | tuple) and len(pair) == 2 and all(np.ndim(rows) == 1 for rows in pair)


def _of_splits(folds: Any, X: Any, y: Column, groups: Integers | None) -> Integers:
    """From splits whose test sets partition the labelled rows. The folds are numbered in the splits' order."""
    _, classes = values_present(y)
    labelled = classes >= 0
    splits = _bridge.splits_of(folds, X, classes, groups) if _bridge.is_splitter(folds) else folds
    numbers = np.full(len(y), -1, np.intp)
    for number, pair in enumerate(splits):
        if not _is_a_split(pair):
            raise TypeError(f"folds must give (train, test) pairs of row numbers, got {pair!r}")
        train, test = (_rows_in(rows, len(y), number) & labelled for rows in pair)
        again = test & (numbers >= 0)
        if again.any():
            raise _not_a_partition(f"row {again.argmax()} is in two test sets")
        odd = (train == test) & labelled
        if odd.any():
            row = odd.argmax()
            raise _not_a_partition(f"split {number} has row {row} in {'both' if test[row] else 'neither'} of its sets")
        numbers[test] = number
    untested = labelled & (numbers < 0)
    if untested.any():
        raise _not_a_partition(f"row {untested.argmax()} is in no test set")
    return _of_rows(numbers, y)


def _rows_in(rows: Any, n_rows: int, split: int) -> Any:
    """An (n,) mask, from row numbers or a mask."""
    array = np.asarray(rows)
    if array.dtype == bool and len(array) == n_rows:
        return array
    if array.size and not (array.dtype.kind in "iu" and array.min() >= 0 and array.max() < n_rows):
        raise ValueError(f"split {split} of folds must hold row numbers from 0 to {n_rows - 1}")
    counts = np.bincount(array.astype(np.intp), minlength=n_rows)
    if counts.max(initial=0) > 1:
        raise _not_a_partition(f"split {split} has row {counts.argmax()} twice in one set")
    return counts > 0


def _not_a_partition(problem: str) -> ValueError:
    return ValueError(
        f"folds must partition the rows, testing each once and training on all the others, but {problem}. Use a "
        "splitter such as StratifiedKFold; for other splits, fit a model on each yourself"
    )
