"""Where the learners' (n, B) scores come from: the interface, and scores that the caller holds."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from .._evaluation.scores import Guard
from .._evaluation.source import Block, Source
from .._inputs.arrays import Array, is_kernel_ready, real_array
from .._running.blocks import COPIED, READ_IN_PLACE, block_rows
from .coding import Coding


class BinaryScores(ABC):
    """A way from some data to the learners' scores. `name` and `label_name` are as for class scores."""

    name: str
    label_name = "y_true"

    @abstractmethod
    def open(self, data: Any, coding: Coding) -> Source:
        """Check the data, and choose the size of its blocks, both for class scores and for labels alone."""

    @abstractmethod
    def read(self, block: Block) -> Array:
        """The block's (n, B) scores."""


class GivenBinaryScores(BinaryScores):
    """Binary scores that the caller holds."""

    def __init__(self, name: str = "scores") -> None:
        self.name = name

    def open(self, data: Any, coding: Coding) -> Source:
        array = _binary_array(data, coding, self.name)
        in_place = is_kernel_ready(array)
        return Source(
            array,
            n_rows=array.shape[-2],
            n_classes=len(coding),
            block_size=block_rows(max(coding.shape), READ_IN_PLACE if in_place else COPIED),
            path=array.shape[:-2],
            label_block_size=block_rows(coding.shape[1], 4 * READ_IN_PLACE if in_place else COPIED),
        )

    def read(self, block: Block) -> Array:
        return block.numbers(self.name)


class ScoreRange(NamedTuple):
    """How many scores were read, with the least and the greatest."""

    n_scores: float = 0
    low: float = math.inf
    high: float = -math.inf

    def joined(self, other: "ScoreRange") -> "ScoreRange":
        return ScoreRange(self.n_scores + other.n_scores, min(self.low, other.low), max(self.high, other.high))


class ProbabilityGuard(Guard):
    """Refuses probabilities, or bits, that would be read as decision scores because nothing says what they are."""

    def __init__(self, coding: Coding) -> None:
        # If some class has no -1, a row of that class may well have only small positive decision scores.
        self.suspicious_count = 6 if coding.min(axis=1).max() < 0 else 32

    def evidence(self, source: Source) -> ScoreRange:
        """Decision scores show themselves in the first few rows, and then no more are read."""
        if source.data.size and _holds_booleans(source.data):
            return ScoreRange(math.inf, 0, 1)
        seen = ScoreRange()
        start = 0
        step = 4
        while start < source.n_rows and seen.low >= 0 and seen.high <= 1:
            for point in range(source.n_points):
                scores = Block(source, slice(start, start + step), point).numbers("scores")
                present = scores[~np.isnan(scores)]
                seen = seen.joined(ScoreRange(present.size, present.min(initial=np.inf), present.max(initial=-np.inf)))
            start += step
            step = min(8 * step, block_rows(source.data.shape[-1]))
        return seen

    def judge(self, evidence: ScoreRange) -> None:
        if evidence.n_scores >= self.suspicious_count and 0 <= evidence.low < evidence.high <= 1:
            raise ValueError(
                "all the scores lie in [0, 1], as probabilities do, but would be read as decision values; pass "
                "score_type='probability' if they are probabilities or bits, or score_type='decision' if they are not"
            )


def _holds_booleans(array: Array) -> bool:
    """Nullable booleans arrive as objects. The first cells will do, since more would be evidence enough as numbers."""
    if array.dtype == object:
        return any(isinstance(cell, bool | np.bool_) for cell in array.flat[:32])
    return array.dtype.kind == "b"


def _binary_array(scores: Any, coding: Coding, name: str) -> Array:
    """Check that there is a score for each learner: (n, B), (L, n, B), or (n,) if B = 1."""
    K, B = coding.shape
    array = real_array(scores, name)
    if array.ndim == 1 and (B == 1 or not array.size):
        return array.reshape(-1, B)
    if array.ndim in (2, 3) and array.shape[-1] == B:
        return array
    hint = ""
    if array.shape == (B,):
        hint = f"; for one row, pass {name}[None]"
    elif B == 1 and array.shape[1:] == (2,) and len(array) > 1:
        hint = f"; if these are a learner's scores for its two sides, pass {name}[:, 1]"
    elif array.ndim in (2, 3) and array.shape[-2] == B:
        hint = f"; the transpose of {name} would fit"
    elif array.ndim in (2, 3) and array.shape[-1] == K:
        hint = "; the transpose of coding would fit, unless these are class scores"
    raise ValueError(f"{name} must have shape (n, {B}) or (L, n, {B}) for a {K} x {B} coding, got {array.shape}{hint}")
