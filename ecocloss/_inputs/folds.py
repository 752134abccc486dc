"""The forms of a cross-validation's `folds`. Each becomes fold numbers from 0, with -1 for a row without a label."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from ..typing import Integers
from .checks import integer
from .columns import Column, column_of_length
from .labels import values_present
from .partitions import kfold


def as_folds(folds: Any, y: Column, rng: Any) -> Integers:
    """From how many folds there are to be, or from each row's group."""
    if isinstance(folds, str) or not hasattr(folds, "__len__") or getattr(folds, "ndim", 1) == 0:
        return kfold(y, integer(folds, "folds, unless it has a fold number for each row,"), rng=rng)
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
    """Whether it is one of scikit-learn's splitters, or the (train, test) pairs that one gives."""
    if isinstance(folds, list | tuple):
        return bool(folds) and _is_a_split(folds[0])
    return isinstance(folds, Iterator) or _is_a_splitter(folds)


def _is_a_splitter(folds: Any) -> bool:
    return hasattr(type(folds), "split") and hasattr(type(folds), "get_n_splits")


def _is_a_split(pair: Any) -> bool:
    return isinstance(pair, list | tuple) and len(pair) == 2 and all(np.ndim(rows) == 1 for rows in pair)


def folds_of_splits(folds: Any, X: Any, y: Column) -> Integers:
    """From splits whose test sets partition the labelled rows. The folds are numbered in the splits' order."""
    _, classes = values_present(y)
    labelled = classes >= 0
    splits = _splits_by(folds, X, classes) if _is_a_splitter(folds) else folds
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
    return as_folds(numbers, y, None)


def _splits_by(splitter: Any, X: Any, classes: Integers) -> Iterator[Any]:
    """The splitter gets the class numbers, since scikit-learn's take only some kinds of label."""
    rows = X if hasattr(X, "shape") else np.empty((len(classes), 0))  # it would take a dict's length for its rows
    try:
        yield from splitter.split(rows, classes)
    except ValueError as error:
        raise ValueError(
            f"{type(splitter).__name__} could not split the rows: {error} If it needs groups, "
            "pass folds=list(splitter.split(X, y, groups))"
        ) from error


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
