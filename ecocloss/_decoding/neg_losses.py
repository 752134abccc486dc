"""Class scores by decoding binary scores."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._evaluation.scores import Block, Scorer, Source, best_class, not_probabilities
from .._inputs.arrays import Array, floats, is_kernel_ready, real_array
from .._inputs.checks import RowError
from .._inputs.parameters import parameter
from .._kernels import MET_NO_ANSWER, MET_OUTSIDE_UNIT
from .._running.blocks import COPIED, READ_IN_PLACE, block_rows
from ..typing import Floats, Integers
from .coding import Coding
from .plan import Plan
from .rule import Rule

SUSPICIOUS_COUNT = 16  # decision scores that all lie in [0, 1]


class DecodingScorer(Scorer):
    """Negated losses. Subclasses supply `open` and the `binary` scores."""

    ranks_in_kernel = True  # False if a subclass changes the order of the classes

    def __init__(self, plan: Plan, rule: Rule) -> None:
        self.plan, self.rule = plan, rule

    def binary(self, block: Block) -> Array:
        raise NotImplementedError

    def source(self, data: Any, n_rows: int, path: tuple[int, ...], size: int, label_size: int) -> Source:
        if callable(self.rule.binary_loss):  # Python is slow
            return Source(data, n_rows, len(self.plan.coding), min(size, 256), path)
        return Source(data, n_rows, len(self.plan.coding), size, path, label_size if self.ranks_in_kernel else None)

    def decode(self, block: Block, values: Floats | None, chosen: Integers | None) -> None:
        """Fill whichever of the two is given."""
        rule, scores = self.rule, self.binary(block)
        if callable(rule.binary_loss):
            self._call(rule.binary_loss, scores, values, chosen)
        else:
            self._check(self.plan.kernel.decode(rule.numbers, scores, values, chosen), scores)

    def _check(self, met: int, scores: Array) -> None:
        if met & MET_OUTSIDE_UNIT and self.rule.probabilities:
            raise not_probabilities(scores, "scores", f"binary_loss={self.rule.binary_loss!r}")

    def _call(
        self, function: Callable[..., Any], scores: Array, values: Floats | None, chosen: Integers | None
    ) -> None:
        if self.rule.probabilities and ((scores < 0) | (scores > 1)).any():
            raise not_probabilities(scores, "scores", "score_type='probability'")
        coding, name = parameter(self.plan.coding, "coding", finite=False), "the result of binary_loss"
        values = np.empty((len(scores), len(coding))) if values is None else values
        for i, row in enumerate(scores):
            losses = floats(real_array(function(coding, row.astype(np.float64)), name), name)
            if losses.shape != (len(coding),):
                raise RowError(i, f"binary_loss must return shape ({len(coding)},), got {losses.shape}")
            values[i] = 0 - losses
        if (broken := np.isnan(values).any(axis=1) & np.isfinite(scores).all(axis=1)).any():
            raise RowError(int(broken.argmax()), "binary_loss returned NaN for finite scores")
        values[np.isnan(scores).all(axis=1)] = np.nan
        if chosen is not None:
            chosen[:] = best_class(values)

    def values(self, block: Block) -> Array:
        return self.values_and_best(block)[0]

    def write(self, block: Block, out: Floats) -> None:
        self.decode(block, out, None)

    def best(self, block: Block) -> Integers:
        chosen = np.empty(block.n_rows, np.intp)
        self.decode(block, None, chosen)
        return chosen

    def top(self, block: Block, k: int) -> tuple[Integers, Array]:
        return self._top(block, k)[:2]

    def within_top(self, block: Block, truth: Integers, k: int) -> tuple[Array, Integers]:
        classes, _, all_answered = self._top(block, k)
        return (classes == truth[:, None]).any(axis=1), classes[:, 0] if all_answered else self.best(block)

    def _top(self, block: Block, k: int) -> tuple[Integers, Array, bool]:
        if callable(self.rule.binary_loss) or not self.ranks_in_kernel:
            return *super().top(block, k), False
        scores = self.binary(block)
        classes, values, met = self.plan.top(self.rule, scores, k)
        self._check(met, scores)
        return classes, values, not met & MET_NO_ANSWER

    def values_and_best(self, block: Block) -> tuple[Array, Integers]:
        values, chosen = np.empty((block.n_rows, block.source.n_classes)), np.empty(block.n_rows, np.intp)
        self.decode(block, values, chosen)
        return values, chosen


class GivenBinaryScores(DecodingScorer):
    """Binary scores that the caller holds."""

    name = "scores"

    def __init__(self, plan: Plan, rule: Rule, fallback: int | None = None) -> None:
        super().__init__(plan, rule)
        self.fallback, self.may_doubt = fallback, rule.assumes_decisions

    def open(self, data: Any) -> Source:
        array = binary_array(data, self.plan.coding, self.name)
        cells, label_cells = (READ_IN_PLACE, 4 * READ_IN_PLACE) if is_kernel_ready(array) else (COPIED, COPIED)
        size = block_rows(max(self.plan.coding.shape), cells)
        return self.source(array, array.shape[-2], array.shape[:-2], size, self.plan.rows_for_labels(label_cells))

    def binary(self, block: Block) -> Array:
        return block.numbers(self.name)

    def doubt(self, source: Source) -> float:
        """How many scores there are, if all lie in [0, 1]. Decision scores show themselves in the first few rows."""
        count, start, step = 0, 0, 4
        while self.may_doubt and start < source.n_rows:
            for point in range(*source.path or (1,)):
                scores = self.binary(Block(source, slice(start, start + step), point))
                if ((scores < 0) | (scores > 1)).any():
                    return -math.inf
                count += int(np.count_nonzero(scores == scores))
            start, step = start + step, min(8 * step, block_rows(source.data.shape[-1]))
        return count

    def judge(self, doubt: float) -> None:
        if doubt >= SUSPICIOUS_COUNT:
            raise ValueError(
                "all the scores lie in [0, 1], as probabilities do, but would be read as decision values; pass "
                "score_type='probability' if they are probabilities, or score_type='decision' if they are not"
            )


def binary_array(scores: Any, coding: Coding, name: str) -> Array:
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
