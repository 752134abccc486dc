"""Class scores, a block of rows at a time. Every loss, margin and prediction is written against this."""

from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._inputs.arrays import Array, Codes, Floats, first_cell, floats, is_kernel_ready, real_array
from .._inputs.checks import RowError
from .._inputs.columns import Column, as_column, column_of_length
from .._kernels import MET_OUTSIDE_UNIT, NO_CLASS, UNDECIDED
from .._running.blocks import COPIED, READ_IN_PLACE, block_rows


class Block(NamedTuple):
    """Some rows, at one point of a regularisation path."""

    rows: slice
    point: int = 0

    @property
    def n_rows(self) -> int:
        return self.rows.stop - self.rows.start


class Scores:
    """The (n, K) class scores of some data, or (L, n, K) for a path. Subclasses supply `values`."""

    n_rows: int
    n_classes: int
    block_size: int
    path: tuple[int, ...] = ()
    name: str  # the argument that the rows came from
    fallback: int | None = None  # a model's likeliest class, for rows that no class claims

    def values(self, block: Block) -> Array:
        raise NotImplementedError

    def write(self, block: Block, out: Floats) -> None:
        """Put the values into `out`."""
        out[:] = self.values(block)

    def best(self, block: Block) -> Codes:
        """Each row's first largest score, NaN passed over; else NO_CLASS or UNDECIDED."""
        return best_class(self.values(block))[0]

    def values_and_best(self, block: Block) -> tuple[Array, Codes | None]:
        """The values, with `best` too where a row without an answer makes its values meaningless."""
        return self.values(block), None

    def probabilities(self, block: Block) -> tuple[Array, Codes]:
        """The values, checked to lie in [0, 1], and `best`."""
        values = self.values(block)
        chosen, met = best_class(values)
        if met & MET_OUTSIDE_UNIT:
            raise not_probabilities(values, self.name, "this loss")
        return values, chosen

    @np.errstate(all="ignore")
    def least_cost(self, block: Block, cost: Floats | None) -> Codes:
        """Each row's class of least expected cost. A NaN probability counts as 0 and is never chosen."""
        values, chosen = self.probabilities(block)
        if cost is None:  # the same choice, but ties cannot be lost to rounding
            return chosen
        missing = np.isnan(values)
        expected = cost.T @ (np.where(missing, 0, values) if missing.any() else values).T
        expected[missing.T] = np.nan
        # BLAS rounds a row differently in different batches, so costs that agree to rounding are a tie.
        tie = np.fmin.reduce(expected) * (1 + len(cost) * 2.0**-51)
        return best_class(-np.maximum(expected, tie).T)[0]

    @np.errstate(all="ignore")
    def log_true(self, block: Block, truth: Codes) -> Floats:
        """The log of each row's probability for its true class."""
        return np.log(true_scores(self.probabilities(block)[0], truth))

    def finish(self) -> None:
        """Called once every block has been read."""


class GivenScores(Scores):
    """Class scores that the caller holds."""

    name = "y_score"

    def __init__(self, y_score: Any) -> None:
        self.array = array = real_array(y_score, "y_score")
        if array.ndim == 1 or (array.ndim == 2 and array.shape[1] == 1):
            raise ValueError(
                f"y_score must have a column for each class, got shape {array.shape}. For two classes, pass "
                "np.column_stack([-f, f]) for decision values f, or np.column_stack([1 - p, p]) for probabilities p"
            )
        if array.ndim not in (2, 3) or array.shape[-1] < 2:
            raise ValueError(f"y_score must have shape (n, K) or (L, n, K) with K >= 2, got {array.shape}")
        self.path, self.n_rows, self.n_classes = array.shape[:-2], *array.shape[-2:]
        self.block_size = block_rows(self.n_classes, READ_IN_PLACE // 2 if is_kernel_ready(array) else COPIED)

    def values(self, block: Block) -> Array:
        return read_block(self.array, block, self.name)


class Batch(NamedTuple):
    """Scores with the labels and weights of the same rows."""

    scores: Scores
    labels: Column | None = None
    weights: Column | None = None

    @classmethod
    def of(cls, scores: Scores, y: Any, sample_weight: Any) -> "Batch":
        labels = as_column(y, "y_true")
        if len(labels) != scores.n_rows:
            hint = "; its transpose would fit" if scores.name == "y_score" and len(labels) == scores.n_classes else ""
            raise ValueError(f"y_true has {len(labels)} rows but {scores.name} has {scores.n_rows}{hint}")
        if sample_weight is None:
            return cls(scores, labels)
        return cls(scores, labels, column_of_length(sample_weight, "sample_weight", scores.n_rows, scores.name))


def read_block(array: Array, block: Block, name: str) -> Array:
    return floats(array[block.rows] if array.ndim == 2 else array[block.point, block.rows], name)


def best_class(values: Array) -> tuple[Codes, int]:
    chosen = np.empty(len(values), np.intp)
    return chosen, _kernels.vector.best_class(values, chosen)


def true_scores(values: Array, truth: Codes, *, margin: bool = False) -> Floats:
    out = np.empty(len(values))
    _kernels.vector.true_scores(values, truth, out, margin)
    return out


def not_probabilities(values: Array, name: str, reader: str) -> RowError:
    row, column = first_cell((values < 0) | (values > 1))
    return RowError(
        row, f"{reader} needs {name} to be probabilities in [0, 1], got {values[row, column]} in column {column}"
    )


def refuse_unanswered(chosen: Codes, has_prior: bool, counted: Array | bool = True) -> None:
    """Nothing is guessed: raise for the first row that counts and whose class cannot be told."""
    bad = (chosen == UNDECIDED if has_prior else chosen < 0) & counted
    if bad.any():
        row = int(bad.argmax())
        if chosen[row] == NO_CLASS:
            raise RowError(
                row, "every class's score is NaN; give prior= (to the model, if any) to choose the likeliest class"
            )
        raise RowError(row, "no class can be chosen: overflow left none above -inf, or inf - inf arose")
