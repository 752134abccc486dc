"""A coding matrix compiled for the kernels."""

from functools import cached_property
from typing import Any

import numpy as np

from .. import _kernels
from .._evaluation.ranking import best_classes
from .._inputs.arrays import Array
from .._kernels import RETRY
from .._running.blocks import block_rows
from ..typing import Floats, Integers
from .coding import Coding
from .rule import Rule

_SCANNED_CLASSES = 32  # with fewer, the tables are not worth making


class Plan:
    """What the kernels need of a coding matrix, under any rule. Threads may share one."""

    def __init__(self, coding: Coding) -> None:
        (K, B), self.coding = coding.shape, coding
        additions, self.counts, depths = _kernels.scalar.make_plan(coding)
        dense = (B in (1, K) or K >= _SCANNED_CLASSES) and self.counts.min() == B
        self.rivals = _rivals(coding) if dense and B in (1, K) else None
        self.scans = dense and K >= _SCANNED_CLASSES and B <= _kernels.vector.MAX_SCAN_COLUMNS
        tables = _packed(coding) if self.scans else (None, None)
        self.kernel = _kernels.vector.Kernel(B, additions, self.counts, depths, self.rivals, *tables)

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask's workers, whose CPU may take another build."""
        return Plan, (self.coding,)

    @cached_property
    def pairs(self) -> Integers:
        """(B, 2), for a one-vs-one code: each column's +1 class and its -1 class."""
        return np.stack([self.coding.argmax(axis=0), self.coding.argmin(axis=0)], axis=1)

    @cached_property
    def max_rows(self) -> int:
        """The most rows in one call to a kernel, which cannot be interrupted."""
        return block_rows(self.coding.size, 1 << 33)

    def top(self, rule: Rule, scores: Array, k: int) -> tuple[Integers, Floats, int]:
        """The (n, k) best classes and their negated losses, and MET_ bits."""
        classes, values, met = np.full((len(scores), k), RETRY, np.intp), np.empty((len(scores), k)), 0
        by_rivals = self.rivals is not None and rule.binary_loss != "hamming"
        if self.scans and k <= _kernels.vector.MAX_SCAN_BEST and not by_rivals:
            met = self.kernel.scan(rule.numbers, scores, classes, values)
        rest, step = np.flatnonzero(classes[:, 0] == RETRY), block_rows(max(self.coding.shape))
        for rows in (rest[start : start + step] for start in range(0, len(rest), step)):
            every, own = np.empty((len(rows), len(self.coding))), scores[rows]
            met |= self.kernel.decode(rule.numbers, own, every, np.empty(len(rows), np.intp))
            classes[rows] = best_classes(self._own_scores(rule, own) if by_rivals else every, k)
            values[rows] = np.take_along_axis(every, classes[rows], axis=1)
        return classes, values, met

    def _own_scores(self, rule: Rule, scores: Array) -> Floats:
        """What ranks the classes of a one-vs-all code, as in `best_rival` of rank.pxi."""
        assert self.rivals is not None
        columns, neutral = self.rivals[:-1], 0.5 * rule.probabilities
        own = scores[:, np.maximum(columns, ~columns)].astype(np.float64)
        own[np.isnan(own)] = neutral
        return np.where(columns >= 0, own, (0 if (columns < 0).all() else 2 * neutral) - own)


def _rivals(coding: Coding) -> Integers | None:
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
    rivals = np.where(coding[classes, columns] > 0, columns, ~columns)
    return np.append(rivals, -1 if (rivals == classes).all() else (rivals < 0).sum()).astype(np.intp)


def _packed(coding: Coding) -> tuple[Array, Array]:
    """A bit for each -1, laid out for the scan, and again class by class in 64-bit words.

    The scan reads one byte of 64 classes at a time, with classes i and 32 + i sharing a 16-bit word.
    """
    (K, B), bits = coding.shape, np.packbits(coding < 0, axis=1, bitorder="little")
    signs = np.zeros((-(-K // 64) * 64, -(-B // 64) * 8), np.uint8)
    signs[:K, : bits.shape[1]] = bits
    blocks = signs[:, : bits.shape[1]].reshape(-1, 2, 32, bits.shape[1]).transpose(0, 3, 2, 1)
    return blocks.ravel(), signs.ravel()
