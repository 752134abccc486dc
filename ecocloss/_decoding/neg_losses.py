"""Class scores by decoding binary scores."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._evaluation.probabilities import not_probabilities
from .._evaluation.scores import ClassScores, Guard, best_class
from .._evaluation.source import Block, Source
from .._inputs.arrays import Array, floats, real_array
from .._inputs.checks import RowError
from .._inputs.parameters import parameter
from .._kernels import MET_NO_ANSWER, MET_OUTSIDE_UNIT
from ..typing import Floats, Integers
from .binary import BinaryScores, GivenBinaryScores, ProbabilityGuard
from .plan import Plan
from .rule import Rule

_PYTHON_ROWS = 256  # rows a block where a callable loss is run on each, so that progress and Ctrl-C are prompt


class NegLosses(ClassScores):
    """The negated losses of some binary scores, under a code and a rule."""

    def __init__(
        self, binary: BinaryScores, plan: Plan, rule: Rule, fallback: int | None = None, guard: Guard | None = None
    ) -> None:
        self.binary = binary
        self.plan = plan
        self.rule = rule
        self.fallback = fallback
        self.guard = guard
        self.name = binary.name
        self.label_name = binary.label_name

    @classmethod
    def of_given_scores(cls, plan: Plan, rule: Rule, fallback: int | None = None) -> "NegLosses":
        """For scores that the caller holds, which may not be of the type that the rule assumes."""
        guard = ProbabilityGuard(plan.coding) if rule.assumes_decisions else None
        return cls(GivenBinaryScores(), plan, rule, fallback, guard)

    def open(self, data: Any) -> Source:
        source = self.binary.open(data, self.plan.coding)
        if callable(self.rule.binary_loss):
            return source._replace(block_size=min(source.block_size, _PYTHON_ROWS), label_block_size=None)
        if (source.label_block_size or source.block_size) > self.plan.max_rows:
            return source._replace(label_block_size=self.plan.max_rows)
        return source

    def values(self, block: Block) -> Array:
        return self.values_and_best(block)[0]

    def write(self, block: Block, out: Floats) -> None:
        self._decode(block, out, None)

    def best(self, block: Block) -> Integers:
        chosen = np.empty(block.n_rows, np.intp)
        self._decode(block, None, chosen)
        return chosen

    def values_and_best(self, block: Block) -> tuple[Array, Integers]:
        values = np.empty((block.n_rows, len(self.plan.coding)))
        chosen = np.empty(block.n_rows, np.intp)
        self._decode(block, values, chosen)
        return values, chosen

    def top(self, block: Block, k: int) -> tuple[Integers, Array]:
        if callable(self.rule.binary_loss):
            return super().top(block, k)
        return self._top(block, k)[:2]

    def within_top(self, block: Block, truth: Integers, k: int) -> tuple[Array, Integers]:
        if callable(self.rule.binary_loss):
            return super().within_top(block, truth, k)
        classes, values, met = self._top(block, k)
        hit = ((classes == truth[:, None]) & ~np.isnan(values)).any(axis=1)
        return hit, self.best(block) if met & MET_NO_ANSWER else classes[:, 0]

    def _top(self, block: Block, k: int) -> tuple[Integers, Array, int]:
        scores = self.binary.read(block)
        classes, values, met = self.plan.top(self.rule, scores, k)
        self._check(met, scores)
        return classes, values, met

    def _decode(self, block: Block, values: Floats | None, chosen: Integers | None) -> None:
        """Fill whichever of the two is given."""
        scores = self.binary.read(block)
        if not callable(self.rule.binary_loss):
            self._check(self.plan.kernel.decode(self.rule.numbers, scores, values, chosen), scores)
            return
        found = self._call(self.rule.binary_loss, scores)
        if values is not None:
            values[:] = found
        if chosen is not None:
            chosen[:] = best_class(found)

    def _check(self, met: int, scores: Array) -> None:
        if met & MET_OUTSIDE_UNIT and self.rule.probabilities:
            raise not_probabilities(scores, "scores", f"binary_loss={self.rule.binary_loss!r}")

    def _call(self, function: Callable[[Floats, Floats], Any], scores: Array) -> Floats:
        """The negated losses by a user's function, which takes one row at a time."""
        if self.rule.probabilities and ((scores < 0) | (scores > 1)).any():
            raise not_probabilities(scores, "scores", "score_type='probability'")
        coding = parameter(self.plan.coding, "coding", finite=False)
        name = "the result of binary_loss"
        values = np.empty((len(scores), len(coding)))
        for i, row in enumerate(scores):
            losses = floats(real_array(function(coding, row.astype(np.float64)), name), name)
            if losses.shape != (len(coding),):
                raise RowError(i, f"binary_loss must return shape ({len(coding)},), got {losses.shape}")
            values[i] = 0 - losses  # not -losses, which would give -0
        broken = np.isnan(values).any(axis=1) & np.isfinite(scores).all(axis=1)
        if broken.any():
            raise RowError(int(broken.argmax()), "binary_loss returned NaN for finite scores")
        values[np.isnan(scores).all(axis=1)] = np.nan
        return values
