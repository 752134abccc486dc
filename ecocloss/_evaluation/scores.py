"""What gives class scores, a block of rows at a time. Every loss, margin and prediction is written against this."""

from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._inputs.arrays import Array, first_cell, floats
from .._inputs.checks import RowError
from .._kernels import MET_OUTSIDE_UNIT, NO_CLASS, UNDECIDED
from ..typing import Floats, Integers
from .ranking import best_classes, rank_of


class Source(NamedTuple):
    """Rows in memory, checked by the scorer that is to read them."""

    data: Any
    n_rows: int
    n_classes: int
    block_size: int
    path: tuple[int, ...] = ()  # (L,) if there are scores for each point of a regularisation path
    label_block_size: int | None = None  # if larger blocks will do where only the best classes are wanted
    labels: Any = None  # a Column, if the call has labels
    weights: Any = None  # likewise


class Block(NamedTuple):
    """Some rows of a source, at one point of the path."""

    source: Source
    rows: slice
    point: int = 0

    @property
    def n_rows(self) -> int:
        return self.rows.stop - self.rows.start

    def weights(self) -> Floats | None:
        column = self.source.weights
        return None if column is None else np.ascontiguousarray(column.numbers(self.rows), np.float64)

    def numbers(self, name: str) -> Array:
        """The block of an (n, m) or (L, n, m) array, as floats."""
        array = self.source.data
        return floats(array[self.rows] if array.ndim == 2 else array[self.point, self.rows], name)


class Scorer:
    """A way from some data to its (n, K) class scores. Subclasses supply `open` and `values`.

    It holds no rows, so threads share one, and Dask sends it to each chunk.
    """

    name: str  # of the argument that holds the data
    label_name = "y_true"
    fallback: int | None = None  # the class for rows that no class claims
    may_doubt = False

    def open(self, data: Any) -> Source:
        raise NotImplementedError

    def values(self, block: Block) -> Array:
        raise NotImplementedError

    def write(self, block: Block, out: Floats) -> None:
        """Put the values into `out`."""
        out[:] = self.values(block)

    def best(self, block: Block) -> Integers:
        """Each row's first largest score, NaN passed over; else NO_CLASS or UNDECIDED."""
        return best_class(self.values(block))

    def predicted(self, block: Block) -> Integers:
        """The classes that `predict` gives."""
        return self.best(block)

    def ranking(self, block: Block) -> Array:
        """(n, K) numbers that order the classes, and may keep differences that the values round away."""
        return self.values(block)

    def top(self, block: Block, k: int) -> tuple[Integers, Array]:
        """The (n, k) best classes, and their values."""
        classes = best_classes(self.ranking(block), k)
        return classes, np.take_along_axis(self.values(block), classes, axis=1)

    def within_top(self, block: Block, truth: Integers, k: int) -> tuple[Array, Integers]:
        """Whether each row's true class is among its k best, and `best`."""
        ranking = self.ranking(block)
        return rank_of(ranking, truth) < k, best_class(ranking)

    def values_and_best(self, block: Block) -> tuple[Array, Integers | None]:
        """The values, with `best` too where a row without an answer makes its values meaningless."""
        return self.values(block), None

    def probabilities(self, block: Block) -> tuple[Array, Integers]:
        """The values, checked to lie in [0, 1], and `best`."""
        values = self.values(block)
        chosen = np.empty(len(values), np.intp)
        if _kernels.vector.best_class(values, chosen) & MET_OUTSIDE_UNIT:
            raise not_probabilities(values, self.name, "this loss")
        return values, chosen

    @np.errstate(all="ignore")
    def least_cost(self, block: Block, cost: Floats | None) -> Integers:
        """Each row's class of least expected cost. A NaN probability counts as 0 and is never chosen."""
        values, chosen = self.probabilities(block)
        if cost is None:  # the same choice, but ties cannot be lost to rounding
            return chosen
        missing = np.isnan(values)
        expected = cost.T @ (np.where(missing, 0, values) if missing.any() else values).T
        expected[missing.T] = np.nan
        # BLAS rounds a row differently in different batches, so costs that agree to rounding are a tie.
        tie = np.fmin.reduce(expected) * (1 + len(cost) * 2.0**-51)
        return best_class(-np.maximum(expected, tie).T)

    @np.errstate(all="ignore")
    def log_true(self, block: Block, truth: Integers) -> Floats:
        """The log of each row's probability for its true class."""
        return np.log(true_scores(self.probabilities(block)[0], truth))

    def answered(self, chosen: Integers, counted: Array | bool = True, *, has_prior: bool = False) -> Integers:
        """Give rows without a class to `fallback`. Nothing is guessed: any other such row that counts is an error."""
        if chosen.min() >= 0:
            return chosen
        if self.fallback is not None:
            chosen[chosen == NO_CLASS] = self.fallback
        if (bad := (chosen == UNDECIDED if has_prior else chosen < 0) & counted).any():
            row = int(bad.argmax())
            if chosen[row] == NO_CLASS:
                raise RowError(
                    row, "every class's score is NaN; give prior= (to the model, if any) to choose the likeliest class"
                )
            raise RowError(row, "no class can be chosen: overflow left none above -inf, or inf - inf arose")
        return chosen

    def doubt(self, source: Source) -> float:
        """Evidence that the data is misread, or -inf for proof that it is not. `judge` gets the sum for a call."""
        return 0

    def judge(self, doubt: float) -> None:
        """Refuse the data if there is too much doubt."""


def best_class(values: Array) -> Integers:
    chosen = np.empty(len(values), np.intp)
    _kernels.vector.best_class(values, chosen, False)
    return chosen


def true_scores(values: Array, truth: Integers, *, margin: bool = False) -> Floats:
    out = np.empty(len(values))
    _kernels.vector.true_scores(values, truth, out, margin)
    return out


def not_probabilities(values: Array, name: str, reader: str) -> RowError:
    row, column = first_cell((values < 0) | (values > 1))
    return RowError(
        row, f"{reader} needs {name} to be probabilities in [0, 1], got {values[row, column]} in column {column}"
    )
