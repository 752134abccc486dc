"""Splitting the rows: `holdout` and `kfold`, which draw as MATLAB's ``cvpartition`` does, and any form of `folds`.

Each form becomes fold numbers from 0, with -1 for a row without a label.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from .. import _bridge
from .._inputs.arrays import Array
from .._inputs.checks import RowError, generator, integer
from .._inputs.columns import Column, as_column, column_of_length
from .._inputs.labels import in_order, look_up, rows_by_class, values_present
from ..typing import Floats, Integers, Random

_NUDGE = 1e-9  # so that 0.29 * 100 counts as 29


def holdout(y: Any, test_fraction: float, *, rng: Random | None = None) -> tuple[Integers, Integers]:
    """Split the rows into a training set and a test set, class by class.

    Parameters
    ----------
    y : (n,) labels, or the number of rows
        Rows with a missing label go into neither set. Every class keeps a training row. A number gives a split that
        takes no account of classes.
    test_fraction : float
        Strictly between 0 and 1.
    rng : seed, Generator or RandomState, optional
        ``np.random.RandomState(s)`` gives the partitions of MATLAB's ``rng(s)``; use 5489 for ``rng default``.
        As there, classes of plain text are then taken in order of first appearance.

    Returns
    -------
    train_index, test_index : ascending integer arrays

    Examples
    --------
    >>> train, test = holdout(list("aaaabbbb"), 0.25, rng=0)
    >>> len(train), len(test)
    (6, 2)
    """
    if not isinstance(test_fraction, Real):
        raise TypeError(f"test_fraction must be a number, got {test_fraction!r}")
    if not 0 < test_fraction < 1:
        raise ValueError(f"test_fraction must be strictly between 0 and 1, got {test_fraction}")
    fraction = float(test_fraction)
    random = generator(rng)
    n_classes, codes = _strata(y, rng)
    shifted = (codes + 1).astype(np.min_scalar_type(n_classes))  # NumPy sorts narrow integers by radix
    sizes = np.bincount(shifted, minlength=1)[1:]
    ends = sizes.cumsum()
    n_labelled = int(sizes.sum())
    by_class = shifted.argsort(kind="stable")[len(codes) - n_labelled :]

    # Each class's share is rounded down, and classes drawn at random make up the shortfall with a row each.
    tested = np.floor(fraction * sizes + _NUDGE).astype(np.intp)
    shortfall = math.floor(fraction * n_labelled + _NUDGE) - tested.sum()
    if shortfall > 0:
        tested += random.random(n_classes).argsort(kind="stable") < shortfall

    # Each class draws a permutation of its places, and tests the rows to which the last of them fall.
    permuted = _by_class_and_draw(np.arange(n_classes, dtype=shifted.dtype).repeat(sizes), random.random(n_labelled))
    is_test = np.zeros(len(codes), bool)
    is_test[by_class] = permuted >= (ends - np.minimum(tested, sizes - 1)).repeat(sizes)
    return np.flatnonzero(~is_test & (codes >= 0)), np.flatnonzero(is_test)


def kfold(y: Any, k: int = 10, *, rng: Random | None = None) -> Integers:
    """Deal the rows out to k folds, class by class.

    Parameters
    ----------
    y : (n,) labels, or the number of rows
        A number gives folds that take no account of classes.
    k : int
        From 2 to the number of rows with a label, which is leave-one-out.
    rng : seed, Generator or RandomState, optional
        ``np.random.RandomState(s)`` gives the partitions of MATLAB's ``rng(s)``; use 5489 for ``rng default``.
        As there, classes of plain text are then taken in order of first appearance.

    Returns
    -------
    (n,) integer array
        Each row's fold, from 0 to k - 1, or -1 if it has no label.

    Notes
    -----
    Like ``cvpartition``, it takes a uniform draw for each labelled row, sorts the rows by class and then by draw, and
    deals out the folds 1, 2, ..., k - 1, 0, 1, ... along that order.

    Examples
    --------
    >>> sorted(kfold(list("aaaabb"), 2, rng=0)[:4].tolist())
    [0, 0, 1, 1]
    """
    k = integer(k, "the number of folds")
    _, codes = _strata(y, rng)
    labelled = slice(None) if codes.min(initial=0) >= 0 else codes >= 0
    classes = codes[labelled]
    n = len(classes)
    if not 2 <= k <= n:
        raise ValueError(f"the number of folds must be from 2 to the {n} rows that have a label, got {k}")
    dealt = np.empty(n, np.min_scalar_type(k))  # narrow, so that it stays in the cache as it is filled at random
    turns = np.arange(k, dtype=dealt.dtype)[None].repeat(n // k + 1, axis=0).ravel()
    dealt[_by_class_and_draw(classes, generator(rng).random(n))] = turns[1 : n + 1]
    codes[labelled] = dealt
    return codes


def _by_class_and_draw(classes: Array, draws: Floats) -> Integers:
    """``np.lexsort((draws, classes))`` for draws in [0, 1), by a sort of values, which is many times as fast.

    The bits of class + draw are in the same order as that sum. The lowest of them make way for the row's number.
    """
    row_bits = len(draws).bit_length()
    keys = (classes + draws).view(np.int64)
    keys &= -1 << row_bits
    keys |= np.arange(len(keys))
    keys.sort()
    order = (keys & ((1 << row_bits) - 1)).astype(np.intp, copy=False)
    keys >>= row_bits
    tied = (keys[1:] == keys[:-1]).nonzero()[0]
    if len(tied):  # the few rows that only the lost bits tell apart
        places = np.union1d(tied, tied + 1)
        rows = order[places]
        order[places] = rows[np.lexsort((draws[rows], classes[rows]))]
    return order


def _strata(y: Any, rng: Random | None) -> tuple[int, Integers]:
    """How many classes there are, and each row's, or -1 without a label. A count of rows stands for one class."""
    if isinstance(y, int | np.integer):
        n_rows = integer(y, "y, unless it holds labels,")
        if n_rows < 2:
            raise ValueError(f"y must be labels, or a count of at least 2 rows; got {n_rows}")
        return 1, np.zeros(n_rows, np.intp)
    column = as_column(y, "y")
    labels = column.distinct()  # text comes in order of appearance
    is_plain_text = not column.declared and set(map(type, labels)) in ({str}, {bytes})
    if not (is_plain_text and _is_random_state(rng)):  # MATLAB sorts numbers, and keeps a categorical's own order
        labels = in_order(labels, column.order, column.name)
    return len(labels), look_up(column, {label: k for k, label in enumerate(labels)})


def _is_random_state(rng: Random | None) -> bool:
    """Also once it is wrapped in a Generator. Only a seeded RandomState's bits come from no SeedSequence."""
    if isinstance(rng, np.random.Generator):
        return rng.bit_generator.seed_seq is None
    return isinstance(rng, np.random.RandomState)


def as_folds(folds: Any, X: Any, y: Column, groups: Integers | None, rng: np.random.Generator) -> Integers:
    """From any form. Each of the `groups` is kept within one fold; -1 is a row without a group."""
    if not (holds_splits(folds) or is_per_row(folds)):
        k = integer(folds, "folds, unless it has a fold number for each row,")
        return kfold(y, k, rng=rng) if groups is None else _dealt_by_group(y, groups, k, rng)
    _, classes = values_present(y)
    if holds_splits(folds):
        folds = _of_splits(folds, X, classes, groups)
    numbers = _of_rows(folds, labelled=classes >= 0)
    if groups is not None:
        _check_whole(groups, numbers)
    return numbers


def is_per_row(folds: Any) -> bool:
    """Whether it gives each row's fold, as opposed to a number of folds or to splits."""
    has_rows = not isinstance(folds, str) and hasattr(folds, "__len__") and getattr(folds, "ndim", 1) > 0
    return has_rows and not holds_splits(folds)


def _dealt_by_group(y: Column, groups: Integers, k: int, rng: np.random.Generator) -> Integers:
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


def _of_rows(folds: Any, labelled: Array) -> Integers:
    """From each row's fold, by number or by name."""
    names, codes = values_present(column_of_length(folds, "folds", len(labelled), "X"), labelled)
    for name in names:
        if isinstance(name, Real) and not (float(name) >= 0 and name % 1 == 0):
            raise ValueError(
                f"folds must be whole numbers from 0, or names of groups; got {name} for a row with a label"
            )
    if codes.min(initial=0) < 0:
        raise ValueError(f"folds is missing for row {np.flatnonzero(labelled)[codes.argmin()]}, which has a label")
    if len(names) < 2:
        got = f"only {names[0]!r}" if names else "no row with a label"
        raise ValueError(f"folds must hold at least two different folds, got {got}")
    numbers = np.full(len(labelled), -1, np.intp)
    numbers[labelled] = codes
    return numbers


def holds_splits(folds: Any) -> bool:
    """Whether it is a splitter, or the (train, test) pairs that one gives."""
    if isinstance(folds, list | tuple):
        return bool(folds) and _is_a_split(folds[0])
    return isinstance(folds, Iterator) or _bridge.is_splitter(folds)


def _is_a_split(pair: Any) -> bool:
    return isinstance(pair, list | tuple) and len(pair) == 2 and all(np.ndim(rows) == 1 for rows in pair)


def _of_splits(folds: Any, X: Any, classes: Integers, groups: Integers | None) -> Integers:
    """From splits whose test sets partition the labelled rows. The folds are numbered in the splits' order."""
    labelled = classes >= 0
    splits = _bridge.splits_of(folds, X, classes, groups) if _bridge.is_splitter(folds) else folds
    numbers = np.full(len(classes), -1, np.intp)
    for number, pair in enumerate(splits):
        if not _is_a_split(pair):
            raise TypeError(f"folds must give (train, test) pairs of row numbers, got {pair!r}")
        train, test = (_rows_in(rows, len(classes), number) & labelled for rows in pair)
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
    return numbers


def _rows_in(rows: Any, n_rows: int, split: int) -> Array:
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
