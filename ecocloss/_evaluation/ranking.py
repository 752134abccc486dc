"""The best few classes: the head of a stable descending sort, with NaN last."""

import numpy as np

from .._inputs.arrays import Array
from .._inputs.checks import integer
from ..typing import Integers


def how_many(k: object, n_classes: int, name: str) -> int:
    if not 1 <= (k := integer(k, name)) <= n_classes:
        raise ValueError(f"{name} must be from 1 to the {n_classes} classes, got {k}")
    return k


def _beside(scores: Array, mark: Array) -> tuple[Array, Array]:
    """Which scores sort ahead of their row's (n, 1) `mark`, and which tie with it."""
    ahead, tied = scores > mark, scores == mark
    if (last := np.isnan(mark[:, 0])).any():
        tied[last] = np.isnan(scores[last])
        ahead[last] = ~tied[last]
    return ahead, tied


def best_classes(scores: Array, k: int) -> Integers:
    """(n, k) columns, best first. Only those k are sorted."""
    ahead, tied = _beside(scores, -np.partition(-scores, k - 1, axis=1)[:, k - 1 : k])
    kept = ahead | (tied & (tied.cumsum(axis=1) <= k - ahead.sum(axis=1, keepdims=True)))
    columns = np.nonzero(kept)[1].reshape(-1, k)
    return np.take_along_axis(columns, np.argsort(-scores[kept].reshape(-1, k), axis=1, kind="stable"), axis=1)


def rank_of(scores: Array, columns: Integers) -> Integers:
    """How many scores sort ahead of one in each row."""
    ahead, tied = _beside(scores, np.take_along_axis(scores, columns[:, None], axis=1))
    return np.count_nonzero(ahead | (tied & (np.arange(scores.shape[1]) < columns[:, None])), axis=1)
