"""The designs that are drawn at random, and whose length can be chosen."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .._kernels import scalar

Coding = NDArray[np.int8]
_CELLS = 1 << 22  # made at a time
_ROWS = 128  # compared at a time: enough for BLAS, and few enough to give up early on a poor draw
_STACK_CELLS = 1 << 16  # of the draws that are compared at a time


def shortest(K: int) -> int:
    """The fewest learners that can give every two classes opposite signs."""
    return (K - 1).bit_length()


def _draws(
    K: int, B: int, entries: Sequence[int], rng: "np.random.Generator", count: int, first: Coding | None = None
) -> Iterator[Coding]:
    """Stacks of (K, B) matrices, `count` in all, whose columns are two-sided and neither equal nor opposite.

    The first matrix begins with the columns `first`.
    """
    stream = np.zeros((0 if first is None else B, K), np.int8)
    if first is not None:
        stream[: len(first)] = first
    while count:
        if len(stream):
            chosen, unfinished = scalar.distinct_columns(stream, B)
            if len(chosen):
                yield stream[chosen].transpose(0, 2, 1)
            count -= len(chosen)
            stream = stream[unfinished:]
        # Each matrix takes at least a round of B columns, so nothing is drawn in vain. NumPy makes four int8 of each
        # 32 random bits. Padding the rounds to that leaves the result and `rng` alike however many are drawn at once.
        rounds = min(count, max(_STACK_CELLS // (K * B), 1))
        picks = rng.integers(len(entries), size=(rounds, math.ceil(K * B / 4) * 4), dtype=np.int8)
        drawn = np.array(entries, np.int8).take(picks[:, : K * B])
        stream = np.concatenate([stream, drawn.reshape(-1, K)])


def _least_distances(codings: Coding, to_beat: float) -> NDArray[np.float32]:
    """For each matrix, the fewest columns in which two rows have opposite signs. Stops once none exceeds `to_beat`."""
    plus = (codings > 0).astype(np.float32)
    minus = (codings < 0).astype(np.float32)
    left = np.concatenate([plus, minus], axis=2)
    right = np.concatenate([minus, plus], axis=2).mT
    least = np.full(len(codings), np.inf, np.float32)
    for start in range(0, codings.shape[1], _ROWS):
        distances = left[:, start : start + _ROWS] @ right[:, :, start:]
        own = np.arange(distances.shape[1])
        distances[:, own, own] = np.inf
        least = np.minimum(least, distances.min(axis=(1, 2)))
        if least.max() <= to_beat:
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
        return _single_draw(K, B, entries, rng)
    best = None
    distance = 0.0
    for codings in _draws(K, B, entries, rng, max(draws, 2)):
        least = _least_distances(codings, distance)
        if least.max() > distance:
            best = codings[least.argmax()]
            distance = least.max()
    if best is None:
        best = next(_draws(K, B, entries, rng, 1, _distinct_words(K, rng)))[0]
    return best.copy()


def _single_draw(K: int, B: int, entries: Sequence[int], rng: "np.random.Generator") -> Coding:
    coding = np.empty((K, B), np.int8)
    step = max(_CELLS // B, 1)
    for start in range(0, K, step):
        rows = coding[start : start + step]
        np.take(np.array(entries, np.int8), rng.integers(len(entries), size=rows.shape, dtype=np.int8), out=rows)
    alike = 1 - 2 / len(entries) ** 2  # the chance that a column does not oppose two rows
    # Without zeros, rows that are never opposed are equal, which is fatal. With zeros they are only close.
    if K * K * alike**B > (1e-9 if 0 not in entries else 1e-2):
        coding[:, : shortest(K)] = _distinct_words(K, rng).T
    return coding


def hadamard_code(K: int, B: int, rng: "np.random.Generator") -> Coding:
    """The first K rows of B columns of Sylvester's matrix, whose entry (k, j) is -1 if k & j has an odd bit count."""
    N = 1 << shortest(K)
    columns = np.arange(1, N, dtype=np.uint32)
    distance = 0
    draws = min(_CELLS // N, 100)  # the least distance takes few values, so more draws seldom raise it
    while B < N - 1 and (draws > 0 or distance == 0):
        drawn = np.sort(rng.choice(N - 1, B, replace=False) + 1).astype(np.uint32)
        least = _least_hadamard_distance(drawn, N)
        if least > distance:
            columns = drawn
            distance = least
        draws -= 1
    coding = np.empty((K, B), np.int8)
    step = max(_CELLS // B, 1)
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
