"""Binary scores that the caller holds, and class scores by decoding any binary scores."""

from typing import Any

import numpy as np

from .._evaluation.probabilities import not_probabilities
from .._evaluation.scores import Derived, Scores
from .._inputs.arrays import Array, floats, is_kernel_ready, real_array
from .._inputs.checks import RowError
from .._inputs.parameters import parameter
from .._kernels import MET_NAN, MET_NO_ANSWER
from .._running.blocks import ALONE, COPIED, READ_IN_PLACE, block_rows
from ..typing import Floats, Integers
from .coding import Coding
from .plan import Plan
from .rule import Rule

_PYTHON_ROWS = 256  # rows a block where a callable loss is run on each, so that progress and Ctrl-C are prompt


class GivenBinaryScores(Scores):
    """The (n, B) scores of a code's learners. They are `suspect` if nothing says that they are decision scores."""

    def __init__(self, coding: Coding, name: str = "scores", *, suspect: bool = False) -> None:
        self.name = name
        self.n_classes, self.width = coding.shape
        if suspect:
            # Decision scores have both signs, so six in [0, 1] suggest probabilities. But if some class has no -1,
            # a few rows of that class may well have only small positive scores.
            self.suspect_from = 6 if coding.min(axis=1).max() < 0 else 32

    def read(self, data: Any) -> Array:
        """(n, B) or (L, n, B). With one learner, the caller may leave out its axis."""
        B = self.width
        array = real_array(data, self.name)
        if array.ndim in (2, 3) and array.shape[-1] == B:
            return array
        if array.ndim == 1 and (B == 1 or not array.size):
            return array.reshape(-1, B)
        raise ValueError(
            f"{self.name} must have shape (n, {B}) or (L, n, {B}) for a {self.n_classes} x {B} coding, "
            f"got {array.shape}{self._hint(array)}"
        )

    def _hint(self, array: Array) -> str:
        if array.shape == (self.width,):
            return f"; for one row, pass {self.name}[None]"
        if self.width == 1 and array.shape[1:] == (2,) and len(array) > 1:
            return f"; if these are a learner's scores for its two sides, pass {self.name}[:, 1]"
        if array.ndim in (2, 3) and array.shape[-2] == self.width:
            return f"; the transpose of {self.name} would fit"
        if array.ndim in (2, 3) and array.shape[-1] == self.n_classes:
            return "; the transpose of coding would fit, unless these are class scores"
        return ""

    def block_size(self, data: Array, labels_only: bool) -> int:
        if labels_only:  # which leave nothing in the cache, so the blocks can be larger
            return block_rows(self.width, 4 * READ_IN_PLACE if is_kernel_ready(data) else COPIED)
        return block_rows(max(self.width, self.n_classes), READ_IN_PLACE if is_kernel_ready(data) else COPIED)

    def values(self, block: Array, out: Floats | None = None) -> Array:
        return floats(block, self.name)


def decoded(inner: Scores, plan: Plan, rule: Rule, fallback: int | None = None) -> Scores:
    """The negated losses of the `inner` binary scores, under a code and a rule."""
    return (NegLossesInPython if callable(rule.binary_loss) else NegLosses)(inner, plan, rule, fallback)


class _Decoded(Derived):
    need_an_answer = True

    def __init__(self, inner: Scores, plan: Plan, rule: Rule, fallback: int | None) -> None:
        super().__init__(inner)
        self.plan = plan
        self.rule = rule
        self.width = len(plan.coding)
        self.fallback = fallback


class NegLosses(_Decoded):
    """By a named binary loss, in the kernels."""

    def block_size(self, data: Any, labels_only: bool) -> int:
        size = self.inner.block_size(data, labels_only)
        return min(size, self.plan.max_rows) if labels_only else size

    def values(self, block: Any, out: Floats | None = None) -> Array:
        binary = self.inner.values(block)
        values = np.empty((len(binary), self.width)) if out is None else out
        if self.plan.kernel.decode(self.rule.numbers, binary, values, None) & self.rule.refused:
            raise self._not_probabilities(binary)
        return values

    def best(self, block: Any) -> Integers:
        binary = self.inner.values(block)
        chosen = np.empty(len(binary), np.intp)
        if self.plan.kernel.decode(self.rule.numbers, binary, None, chosen) & self.rule.refused:
            raise self._not_probabilities(binary)
        return chosen

    def top(self, block: Any, k: int) -> tuple[Integers, Array]:
        return self._top(block, k)[:2]

    def within_top(self, block: Any, truth: Integers, k: int) -> tuple[Array, Integers]:
        classes, values, met = self._top(block, k)
        hit = ((classes == truth[:, None]) & ~np.isnan(values)).any(axis=1)
        return hit, self.best(block) if met & MET_NO_ANSWER else classes[:, 0]

    def _top(self, block: Any, k: int) -> tuple[Integers, Array, int]:
        binary = self.inner.values(block)
        classes, values, met = self.plan.top(self.rule, binary, k)
        if met & self.rule.refused:
            raise self._not_probabilities(binary)
        return classes, values, met

    def fill_gradient(self, data: Array, upstream: Array, out: Floats) -> None:
        """That of ``sum(upstream * values)`` by the binary scores. A class whose learners all abstain is left out."""

        def work(rows: slice) -> None:
            binary = self.inner.values(data[rows])
            met = self.plan.kernel.gradient(self.rule.numbers, binary, floats(upstream[rows], "upstream"), out[rows])
            if met & self.rule.refused:
                raise self._not_probabilities(binary)
            if met & MET_NAN:
                raise RowError(np.isnan(out[rows, 0]).argmax(), "upstream must be finite")

        list(ALONE.blocks(work, len(data), self.block_size(data, False)))

    def _not_probabilities(self, binary: Array) -> RowError:
        return not_probabilities(binary, "scores", f"binary_loss={self.rule.binary_loss!r}")


class NegLossesInPython(_Decoded):
    """By a user's function, which takes one row at a time."""

    def block_size(self, data: Any, labels_only: bool) -> int:
        return min(self.inner.block_size(data, False), _PYTHON_ROWS)

    def values(self, block: Any, out: Floats | None = None) -> Floats:
        function = self.rule.binary_loss
        assert callable(function)
        scores = self.inner.values(block)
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
