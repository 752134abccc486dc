"""Splits of the rows that draw their random numbers as MATLAB's ``cvpartition`` does."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import numpy as np

from .._inputs.checks import generator, integer
from .._inputs.columns import as_column
from .._inputs.labels import look_up, rows_by_class, values_present
from ..typing import Integers, Random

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
    members = rows_by_class(codes, n_classes)

    def permutation(size: int) -> Integers:
        return random.random(size).argsort(kind="stable")

    # Each class's share is rounded down, and classes drawn at random make up the shortfall with a row each.
    sizes = np.array([len(rows) for rows in members], np.intp)
    tested = np.floor(fraction * sizes + _NUDGE).astype(np.intp)
    shortfall = math.floor(fraction * sizes.sum() + _NUDGE) - tested.sum()
    if shortfall > 0:
        tested += permutation(n_classes) < shortfall

    is_test = np.zeros(len(codes), bool)
    for rows, kept in zip(members, np.maximum(sizes - tested, 1)):
        is_test[rows] = permutation(len(rows)) >= kept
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

    Examples
    --------
    >>> sorted(kfold(list("aaaabb"), 2, rng=0)[:4].tolist())
    [0, 0, 1, 1]
    """
    k = integer(k, "the number of folds")
    _, codes = _strata(y, rng)
    rows = np.flatnonzero(codes >= 0)
    if not 2 <= k <= len(rows):
        raise ValueError(f"the number of folds must be from 2 to the {len(rows)} rows that have a label, got {k}")
    draws = generator(rng).random(len(rows))
    by_class_and_draw = rows[np.lexsort((draws, codes[rows]))]
    folds = np.full(len(codes), -1, np.intp)
    folds[by_class_and_draw] = np.arange(1, len(rows) + 1) % k
    return folds


def _strata(y: Any, rng: Random | None) -> tuple[int, Integers]:
    """How many classes there are, and each row's, or -1 without a label. A count of rows stands for one class."""
    if isinstance(y, int | np.integer):
        n_rows = integer(y, "y, unless it holds labels,")
        if n_rows < 2:
            raise ValueError(f"y must be labels, or a count of at least 2 rows; got {n_rows}")
        return 1, np.zeros(n_rows, np.intp)
    column = as_column(y, "y")
    labels, codes = values_present(column)
    is_plain_text = not column.declared and set(map(type, labels)) <= {str, bytes}
    if is_plain_text and _is_random_state(rng):  # MATLAB sorts numbers, and keeps a categorical's own order
        by_appearance = {label: k for k, label in enumerate(column.distinct())}
        codes = look_up(column, by_appearance)
    return len(labels), codes


def _is_random_state(rng: Random | None) -> bool:
    """Also once it is wrapped in a Generator. Only a seeded RandomState's bits come from no SeedSequence."""
    if isinstance(rng, np.random.Generator):
        return rng.bit_generator.seed_seq is None
    return isinstance(rng, np.random.RandomState)
