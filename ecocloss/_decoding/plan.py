"""A coding matrix compiled for the kernels."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from .. import _kernels
from .._evaluation.scores import best_classes
from .._inputs.arrays import Array
from .._kernels import RETRY
from .._running.blocks import block_rows
from ..typing import Floats, Integers
from .coding import Coding, pairs_of
from .rule import Rule

# With fewer classes, or more zeros, the tables of the scan and of the look-up are not worth making.
_SCANNED_CLASSES = 32
_LOOKED_UP_CLASSES = 12
_LEAST_DENSITY = 0.2
_MOST_LOOKED_UP = 2**16 - 1  # classes, which it numbers in 16 bits


class Plan:
    """What the kernels need of a coding matrix, under any rule. Threads may share one."""

    def __init__(self, coding: Coding) -> None:
        K, B = coding.shape
        self.coding = coding
        additions, self.counts, depths = _kernels.scalar.make_plan(coding)
        fewest = self.counts.min() if B in (1, K) or K >= _LOOKED_UP_CLASSES else 0  # a small code is spared the time
        dense = fewest == B
        self.own_columns = _own_columns(coding) if dense and B in (1, K) else None
        short = B <= _kernels.vector.MAX_SCAN_COLUMNS
        scans = short and dense and K >= _SCANNED_CLASSES
        looks_up = short and _LOOKED_UP_CLASSES <= K <= _MOST_LOOKED_UP and fewest >= _LEAST_DENSITY * B
        blocks = _blocks(coding) if scans else None
        signs = _signs(coding, dense) if scans or looks_up else None
        self.kernel = _kernels.vector.CompiledCode(B, additions, self.counts, depths, self.own_columns, blocks, signs)

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask's workers, whose CPU may take another build."""
        return Plan, (self.coding,)

    @cached_property
    def pairs(self) -> Integers:
        return pairs_of(self.coding)

    @cached_property
    def max_rows(self) -> int:
        """The most rows in one call to a kernel, which cannot be interrupted."""
        return block_rows(self.coding.size, 1 << 33)  # entries of the code: about a second at the worst

    def top(self, rule: Rule, scores: Array, k: int) -> tuple[Integers, Floats, int]:
        """The (n, k) best classes and their negated losses, and MET_ bits."""
        classes = np.full((len(scores), k), RETRY, np.intp)
        values = np.empty((len(scores), k))
        by_own_column = self.own_columns is not None and rule.binary_loss != "hamming"
        in_kernel = k <= _kernels.vector.MAX_BEST and not by_own_column
        met = self.kernel.top(rule.numbers, scores, classes, values, True) if in_kernel and len(scores) else 0

        left = np.flatnonzero(classes[:, 0] == RETRY)
        if in_kernel and len(left):
            their_classes = classes[left]
            their_values = values[left]
            met |= self.kernel.top(rule.numbers, scores[left], their_classes, their_values, False)
            classes[left] = their_classes
            values[left] = their_values
            left = left[their_classes[:, 0] == RETRY]

        step = block_rows(max(self.coding.shape))
        for start in range(0, len(left), step):
            rows = left[start : start + step]
            their_scores = scores[rows]
            every = np.empty((len(rows), len(self.coding)))
            met |= self.kernel.decode(rule.numbers, their_scores, every, np.empty(len(rows), np.intp))
            classes[rows] = best_classes(self._own_scores(rule, their_scores) if by_own_column else every, k)
            values[rows] = np.take_along_axis(every, classes[rows], axis=1)
        return classes, values, met

    def _own_scores(self, rule: Rule, scores: Array) -> Floats:
        """What ranks the classes of a one-vs-all code, as in `best_by_own_column` of rank.pxi."""
        assert self.own_columns is not None
        columns = self.own_columns[:-1]
        neutral = 0.5 if rule.probabilities else 0
        own = scores[:, np.maximum(columns, ~columns)].astype(np.float64)
        own[np.isnan(own)] = neutral
        return np.where(columns >= 0, own, (0 if (columns < 0).all() else 2 * neutral) - own)


def _own_columns(coding: Coding) -> Integers | None:
    """If each class has a column against the rest: that column, as ~j if the class is its -1; else None.

    A last entry says how many are -1, or is itself -1 if column k is class k's +1 for every k.
    """
    K, B = coding.shape
    classes = np.arange(K)
    if K == 2:
        columns = classes % B
    else:
        sums = coding.sum(axis=0, dtype=np.intp)
        if (np.abs(sums) != K - 2).any():
            return None
        columns = (coding != np.sign(sums).astype(np.int8)).argmax(axis=1)
        if len(np.unique(columns)) < K or not (coding[classes, columns] * sums[columns] < 0).all():
            return None
    if K == 2 and (coding[0] == coding[1]).any():
        return None
    own_columns = np.where(coding[classes, columns] > 0, columns, ~columns)
    return np.append(own_columns, -1 if (own_columns == classes).all() else (own_columns < 0).sum()).astype(np.intp)


def _signs(coding: Coding, dense: bool) -> Array:
    """Each class's entries in 64-bit words: a bit for each -1, or with zeros two bits for each entry."""
    flags = coding < 0 if dense else coding.astype("<i2").view(np.uint8)  # two bytes, of which +1 sets one and -1 both
    bits = np.packbits(flags, axis=1, bitorder="little")
    signs = np.zeros((len(coding), math.ceil(bits.shape[1] / 8) * 8), np.uint8)
    signs[:, : bits.shape[1]] = bits
    return signs.ravel()


def _blocks(coding: Coding) -> Array:
    """A bit for each -1, as the scan reads them: a byte of 64 classes at a time, with i beside 32 + i."""
    bits = np.packbits(coding < 0, axis=1, bitorder="little")
    spare = np.arange(len(bits), math.ceil(len(bits) / 64) * 64)
    padded = np.concatenate([bits, bits[spare % 32]])  # a class of the same lane leaves that lane's minimum as it is
    return padded.reshape(-1, 2, 32, bits.shape[1]).transpose(0, 3, 2, 1).ravel()
