"""Predicted labels in place of class scores."""

from typing import Any, NoReturn

import numpy as np

from .._inputs.arrays import Array, is_missing
from .._inputs.checks import RowError, is_a, listing
from .._inputs.columns import as_column
from .._inputs.quick_classes import QuickClasses
from .._running.blocks import block_rows
from ..typing import Integers
from .scores import ClassScores
from .source import Block, Source

TWO_COLUMNS = (
    "For two classes, pass np.column_stack([-f, f]) for decision values f, "
    "or np.column_stack([1 - p, p]) for probabilities p"
)


def holds_labels(y_score: Any) -> bool:
    """Whether it has one value a row. A list is told by its first row, so that it is converted only once."""
    shape = getattr(y_score, "shape", None)
    if shape is not None:
        return bool(shape) and shape[1:] in ((), (1,))
    if isinstance(y_score, list | tuple):
        return not y_score or np.shape(y_score[0]) in ((), (1,))
    return is_a(y_score, "pyarrow", "Array", "ChunkedArray") or np.ndim(y_score) == 1


class GivenLabels(ClassScores):
    """Predicted labels that the caller holds. They give each row's best class, and nothing else."""

    name = "y_score"

    def __init__(self, classes: QuickClasses) -> None:
        self.classes = classes

    def open(self, data: Any) -> Source:
        column = as_column(data, self.name)
        return Source(column, n_rows=len(column), n_classes=len(self.classes), block_size=block_rows(1))

    def values(self, block: Block) -> NoReturn:
        raise TypeError("predicted labels have no class scores")

    def best(self, block: Block) -> Integers:
        return self.classes.numbers(block.source.data, block.rows)

    def check_answers(self, block: Block, chosen: Integers, counted: Array) -> None:
        unanswered = counted & (chosen < 0)
        if unanswered.any():
            row = int(unanswered.argmax())
            codes, values = block.source.data.factorize(block.rows)
            raise RowError(row, self._problem(values[codes[row]]))

    def _problem(self, label: Any) -> str:
        if is_missing(label):
            return (
                "y_score has no prediction. Fill one in, or give the row a sample_weight of 0 to leave it out; "
                "to count such rows as errors, give them a label of their own"
            )
        known = listing(self.classes.index)
        if isinstance(label, float):
            return (
                f"y_score must have a column for each class, or hold predicted labels; it holds {label!r}, which is "
                f"not in classes {known}. {TWO_COLUMNS}. If it is a label, list it in classes="
            )
        return f"y_score holds {label!r}, which is not in classes {known}"
