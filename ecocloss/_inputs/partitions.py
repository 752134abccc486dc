"""Stratified splits that draw their random numbers as MATLAB's ``cvpartition`` does."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import numpy as np

from ..typing import Integers, Random
from .checks import generator, integer
from .columns import Column, as_column, column_of_length
from .labels import rows_by_class, values_present

_NUDGE = 1e-9  # so that 0.29 * 100 counts as 29


def holdout(y: Any, test_fraction: float, *, rng: Random | None = None) -> tuple[Integers, Integers]:
    """Split the rows into a training set and a test set, class by class.

    Parameters
    ----------
    y : (n,) labels
        Rows with a missing label go into neither set. Every class keeps a training row.
    test_fraction : float
        Strictly between 0 and 1.
    rng : seed, Generator or RandomState, optional
        ``np.random.RandomState(s)`` gives the partitions of MATLAB's ``rng(s)``; use 5489 for ``rng default``.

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
    fraction, random = float(test_fraction), generator(rng)
    labels, codes = values_present(as_column(y, "y"))
    members = rows_by_class(codes, len(labels))

    def permutation(size: int) -> Integers:
        return random.random(size).argsort(kind="stable")

    sizes = np.array([len(rows) for rows in members], np.intp)
    tested = np.floor(fraction * sizes + _NUDGE).astype(np.intp)
    if (short := math.floor(fraction * sizes.sum() + _NUDGE) - tested.sum()) > 0:
        tested += permutation(len(labels)) < short
    is_test = np.zeros(len(codes), bool)
    for rows, kept in zip(members, np.maximum(sizes - tested, 1)):
        is_test[rows] = permutation(len(rows)) >= kept
    return np.flatnonzero(~is_test & (codes >= 0)), np.flatnonzero(is_test)


def kfold(y: Any, k: int = 10, *, rng: Random | None = None) -> Integers:
    """Deal the rows out to k folds, class by class.

    Parameters
    ----------
    y : (n,) labels
    k : int
        From 2 to the number of rows with a label, which is leave-one-out.
    rng : seed, Generator or RandomState, optional
        ``np.random.RandomState(s)`` gives the partitions of MATLAB's ``rng(s)``; use 5489 for ``rng default``.

    Returns
    -------
    (n,) integer array
        Each row's fold, from 0 to k - 1, or -1 if it has no label.

    Examples
    --------
    >>> sorted(kfold(list("aaaabb"), 2, rng=0)[:4].tolist())
    [0, 0, 1, 1]
    """
    k, codes = integer(k, "the number of folds"), values_present(as_column(y, "y"))[1]
    rows = np.flatnonzero(codes >= 0)
    if not 2 <= k <= len(rows):
        raise ValueError(f"the number of folds must be from 2 to the {len(rows)} rows that have a label, got {k}")
    folds = np.full(len(codes), -1, np.intp)
    folds[rows[np.lexsort((generator(rng).random(len(rows)), codes[rows]))]] = np.arange(1, len(rows) + 1) % k
    return folds


def as_folds(folds: Any, y: Column, rng: Any) -> Integers:
    """Fold numbers from 0, and -1 without a label: from how many there are to be, or from each row's group."""
    if isinstance(folds, str) or not hasattr(folds, "__len__") or getattr(folds, "ndim", 1) == 0:
        return kfold(y, integer(folds, "folds, unless it has a fold number for each row,"), rng=rng)
    labelled = values_present(y)[1] >= 0
    groups, codes = values_present(column_of_length(folds, "folds", len(y), "X"), labelled)
    if odd := [group for group in groups if isinstance(group, Real) and not (float(group) >= 0 and group % 1 == 0)]:
        raise ValueError(f"folds must be whole numbers from 0, or names of groups; got {odd[0]} for a row with a label")
    if codes.min() < 0:
        raise ValueError(f"folds is missing for row {np.flatnonzero(labelled)[codes.argmin()]}, which has a label")
    if len(groups) < 2:
        raise ValueError(f"folds must hold at least two different folds, got only {groups[0]!r}")
    numbers = np.full(len(y), -1, np.intp)
    numbers[labelled] = codes
    return numbers
