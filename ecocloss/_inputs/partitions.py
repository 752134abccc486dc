"""A stratified split that draws its random numbers as MATLAB's ``cvpartition`` does."""

import math
from numbers import Real
from typing import Any

import numpy as np

from .arrays import Codes
from .checks import generator
from .columns import as_column
from .labels import rows_by_class, values_present

_NUDGE = 1e-9  # so that 0.29 * 100 counts as 29


def holdout(y: Any, test_fraction: float, *, rng: Any = None) -> tuple[Codes, Codes]:
    """Split the rows into a training set and a test set, class by class.

    Parameters
    ----------
    y : (n,) labels
        Rows with a missing label go into neither set. Every class keeps a training row.
    test_fraction : float
        Strictly between 0 and 1.
    rng : seed, Generator or RandomState, optional
        ``np.random.RandomState(s)`` gives the rows of MATLAB's ``rng(s)``; use 5489 for ``rng default``.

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

    def permutation(size: int) -> Codes:
        return random.random(size).argsort(kind="stable")

    sizes = np.array([len(rows) for rows in members], np.intp)
    tested = np.floor(fraction * sizes + _NUDGE).astype(np.intp)
    if (short := math.floor(fraction * sizes.sum() + _NUDGE) - tested.sum()) > 0:
        tested += permutation(len(labels)) < short
    is_test = np.zeros(len(codes), bool)
    for rows, kept in zip(members, np.maximum(sizes - tested, 1)):
        is_test[rows] = permutation(len(rows)) >= kept
    return np.flatnonzero(~is_test & (codes >= 0)), np.flatnonzero(is_test)
