"""The designs that are drawn at random, and whose length can be chosen."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Coding = NDArray[np.int8]
_CELLS = 1 << 22  # made at a time


def shortest(K: int) -> int:
    """The fewest learners that can give every two classes opposite signs."""
    return (K - 1).bit_length()


def _random_columns(
    K: int, B: int, entries: Sequence[int], rng: "np.random.Generator", first: Iterable[Coding] = ()
) -> Coding:
    """B two-sided columns, none equal or opposite to another, beginning with those of `first`."""
    columns = {bytes(column * column[0]): column for column in first}
    while len(columns) < B:
        drawn = np.array(entries, np.int8)[rng.integers(len(entries), size=(B, K), dtype=np.int8)]
        drawn = drawn[(drawn.max(axis=1) > 0) & (drawn.min(axis=1) < 0)]
        leading = drawn[np.arange(len(drawn)), (drawn != 0).argmax(axis=1)]
        columns.update(zip(map(bytes, drawn * leading[:, None]), drawn))
    return np.array(list(columns.values())[:B]).T.copy()


def _least_distance(coding: Coding, to_beat: float) -> float:
    """The fewest columns in which two rows have opposite signs. Stops once it cannot exceed `to_beat`."""
    plus, minus = (coding > 0).astype(np.float32), (coding < 0).astype(np.float32)
    left, right = np.hstack([plus, minus]), np.hstack([minus, plus])
    least = math.inf
    for start in range(0, len(coding), 128):
        distance = left[start : start + 128] @ right[start:].T
        np.fill_diagonal(distance, np.inf)
        least = min(least, distance.min())
        if least <= to_beat:
            break
    return least


def _signs(bits: NDArray[np.integer]) -> Coding:
    """+1 where the lowest bit is 0, and -1 where it is 1."""
    return 1 - 2 * (bits & 1).astype(np.int8)


def _distinct_words(K: int, rng: "np.random.Generator") -> Coding:
    """The columns of a shortest code. It has over half of all the words, so no two columns are equal or opposite."""
    words = rng.permutation(1 << shortest(K))[:K]
    return np.array([_signs(words >> bit) for bit in range(shortest(K))])


def random_code(K: int, B: int, entries: Sequence[int], rng: "np.random.Generator") -> Coding:
    """The best of many draws, or for many classes, where a search gains nothing, one draw.

    If a draw is unlikely to give every two rows opposite signs somewhere, its first columns see to that.
    """
    draws = min(int(1e10 / (K * K * B)), 1000, 10**6 // B)  # about the same work at any size
    if K > 1000 and draws < 2:
        coding, step = np.empty((K, B), np.int8), max(_CELLS // B, 1)
        for rows in (coding[start : start + step] for start in range(0, K, step)):
            np.take(np.array(entries, np.int8), rng.integers(len(entries), size=rows.shape, dtype=np.int8), out=rows)
        alike = 1 - 2 / len(entries) ** 2  # the chance that a column does not oppose two rows
        if K * K * alike**B > (1e-9 if 0 not in entries else 1e-2):
            coding[:, : shortest(K)] = _distinct_words(K, rng).T
        return coding
    best, distance = None, 0.0
    for _ in range(max(draws, 2)):
        coding = _random_columns(K, B, entries, rng)
        if (least := _least_distance(coding, distance)) > distance:
            best, distance = coding, least
    return _random_columns(K, B, entries, rng, _distinct_words(K, rng)) if best is None else best


def hadamard_code(K: int, B: int, rng: "np.random.Generator") -> Coding:
    """The first K rows of B columns of Sylvester's matrix, whose entry (k, j) is -1 if k & j has an odd bit count."""
    N = 1 << shortest(K)
    columns, distance, draws = np.arange(1, N, dtype=np.uint32), 0, min(_CELLS // N, 100)
    while B < N - 1 and (draws > 0 or distance == 0):
        drawn = np.sort(rng.choice(N - 1, B, replace=False) + 1).astype(np.uint32)
        if (least := _least_hadamard_distance(drawn, N)) > distance:
            columns, distance = drawn, least
        draws -= 1
    coding, step = np.empty((K, B), np.int8), max(_CELLS // B, 1)
    for start in range(0, K, step):
        rows = np.arange(start, min(start + step, K), dtype=np.uint32)
        coding[start : start + step] = _signs(np.bitwise_count(rows[:, None] & columns))
    return coding


def _least_hadamard_distance(columns: NDArray[np.uint32], N: int) -> int:
    """Rows a and b differ where row a ^ b is -1, and the Walsh-Hadamard transform sums every row at once."""
    sums = np.bincount(columns, minlength=N).astype(np.int32)
    for _ in range(shortest(N)):
        sums = np.concatenate([sums[::2] + sums[1::2], sums[::2] - sums[1::2]])
    return (len(columns) - int(sums[1:].max())) // 2
