"""What gives class scores, a block of rows at a time. Every loss, margin and prediction is written against this."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .. import _kernels
from .._inputs.arrays import Array
from ..typing import Floats, Integers
from .probabilities import check_distributions
from .ranking import best_classes, rank_of
from .source import Block, Source


class Guard(ABC):
    """Refuses data that is probably misread. The evidence adds up over the chunks of a call."""

    @abstractmethod
    def evidence(self, source: Source) -> Any:
        """What speaks for a misreading."""

    @abstractmethod
    def judge(self, evidence: Any) -> None:
        """Raise an error if that is too much."""


class ClassScores(ABC):
    """A way from some data to its (n, K) class scores, in which larger is likelier.

    It holds no rows, so threads share one, and Dask sends it to each chunk. Only `open` and `values` are needed.
    The other methods follow from `values`, and are overridden where there is a quicker or more exact way.
    """

    name: str  # of the argument that holds the data
    label_name = "y_true"  # of the argument that holds the labels
    fallback: int | None = None  # the class for rows that no class claims
    cost: Floats | None = None  # if given, a prediction is the class of least expected cost
    normalised = False  # whether the values are known to be probabilities, and so need no check
    guard: Guard | None = None

    @abstractmethod
    def open(self, data: Any) -> Source:
        """Check the data, and choose the size of its blocks."""

    @abstractmethod
    def values(self, block: Block) -> Array:
        """The block's (n, K) scores."""

    def write(self, block: Block, out: Floats) -> None:
        """Put the values into `out`."""
        out[:] = self.values(block)

    def best(self, block: Block) -> Integers:
        """Each row's first largest score, NaN passed over; else NO_CLASS or UNDECIDED."""
        return best_class(self.values(block))

    def values_and_best(self, block: Block) -> tuple[Array, Integers | None]:
        """The values, with `best` too where a row without an answer makes its values meaningless."""
        return self.values(block), None

    def ranking(self, block: Block) -> Array:
        """(n, K) numbers that order the classes, and may keep differences that the values round away."""
        return self.values(block)

    def top(self, block: Block, k: int) -> tuple[Integers, Array]:
        """The (n, k) best classes, and their values."""
        classes = best_classes(self.ranking(block), k)
        return classes, np.take_along_axis(self.values(block), classes, axis=1)

    def within_top(self, block: Block, truth: Integers, k: int) -> tuple[Array, Integers]:
        """Whether each row's true class is among its k best, and `best`. A class that scores NaN never is."""
        ranking = self.ranking(block)
        scored = ~np.isnan(true_scores(ranking, truth))
        return scored & (rank_of(ranking, truth) < k), best_class(ranking)

    def check_answers(self, block: Block, chosen: Integers, counted: Array) -> None:
        """Raise an error of its own, if it has one, for a `counted` row to which `best` gave no class."""
        return

    def probabilities(self, block: Block, truth: Integers) -> Array:
        """The values as probabilities that sum to 1, in each row that has a true class."""
        values = self.values(block)
        if not self.normalised:
            check_distributions(values, self.name, truth)
        return values

    @np.errstate(all="ignore")
    def log_true(self, block: Block, truth: Integers) -> Floats:
        """The log of each row's probability for its true class."""
        return np.log(true_scores(self.probabilities(block, truth), truth))


def best_class(values: Array) -> Integers:
    chosen = np.empty(len(values), np.intp)
    _kernels.vector.best_class(values, chosen, False)
    return chosen


def true_scores(values: Array, truth: Integers, *, margin: bool = False) -> Floats:
    out = np.empty(len(values))
    _kernels.vector.true_scores(values, truth, out, margin)
    return out
