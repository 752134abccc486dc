"""Class scores or predicted labels that the caller holds."""

from typing import Any, NoReturn

import numpy as np

from .._inputs.arrays import Array, floats, is_kernel_ready, is_missing, real_array
from .._inputs.checks import RowError, is_a, listing
from .._inputs.columns import Column, as_column
from .._inputs.labels import Classes
from .._inputs.naming import axis_names, class_order
from .._running.blocks import COPIED, READ_IN_PLACE, block_rows
from ..typing import Floats, Integers
from .losses import Loss
from .scores import Scores

_TWO_COLUMNS = (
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


class GivenScores(Scores):
    """Class scores, with the column of each class if they are not in order. `width` is known once they are read."""

    name = "y_score"

    def __init__(self, width: int = 0, order: Integers | None = None, cost: Floats | None = None) -> None:
        self.width = width
        self.order = order
        self.cost = cost

    def read(self, data: Any) -> Array:
        array = real_array(data, self.name)
        if array.ndim == 1 or (array.ndim == 2 and array.shape[1] == 1):
            raise ValueError(f"y_score must have a column for each class, got shape {array.shape}. {_TWO_COLUMNS}")
        if array.ndim not in (2, 3) or array.shape[-1] < 2:
            raise ValueError(f"y_score must have shape (n, K) or (L, n, K) with K >= 2, got {array.shape}")
        return array

    def block_size(self, data: Array, labels_only: bool) -> int:
        # Most losses read a block twice, so it should still be in the cache.
        return block_rows(data.shape[-1], READ_IN_PLACE // 2 if is_kernel_ready(data) else COPIED)

    def values(self, block: Array, out: Floats | None = None) -> Array:
        values = floats(block, self.name)
        return values if self.order is None else values[:, self.order]


def column_order(y_score: Any, classes: Classes | None) -> Integers | None:
    """Each class's column, or None to go by position."""
    return None if classes is None else class_order(axis_names(y_score, -1), classes, "y_score")


class GivenLabels(Scores):
    """Predicted labels. They give each row's best class, and nothing else."""

    name = "y_score"

    def __init__(self, classes: Classes) -> None:
        self.classes = classes
        self.width = len(classes)

    def read(self, data: Any) -> Column:
        return as_column(data, self.name)

    def block_size(self, data: Column, labels_only: bool) -> int:
        return block_rows(1)

    def values(self, block: Column, out: Floats | None = None) -> NoReturn:
        raise TypeError("predicted labels have no class scores")

    def best(self, block: Column) -> Integers:
        return self.classes.numbers(block)

    def answer(self, block: Any, chosen: Integers, counted: Array | bool = True, *, has_prior: bool = False) -> None:
        unanswered = counted & (chosen < 0)
        if unanswered.any():
            row = int(unanswered.argmax())
            raise RowError(row, self._problem(block.cell(row)))

    def _problem(self, label: Any) -> str:
        if is_missing(label):
            return (
                "y_score has no prediction. Fill one in, or give the row a sample_weight of 0 to leave it out; "
                "to count such rows as errors, give them a label of their own"
            )
        known = listing(self.classes)
        if isinstance(label, float):
            return (
                f"y_score must have a column for each class, or hold predicted labels; it holds {label!r}, which is "
                f"not in classes {known}. {_TWO_COLUMNS}. If it is a label, list it in classes="
            )
        return f"y_score holds {label!r}, which is not in classes {known}"


def require_labels_suffice(loss: Loss) -> None:
    if loss.reads == "labels" and loss.top == 1:
        return
    if loss.top != 1:
        reader = f"top={loss.top}"
    else:
        reader = "a callable loss_fun" if loss.function else f"loss_fun={loss.name!r}"
    raise ValueError(
        f"y_score must have a column for each class for {reader}; predicted labels give only 'classiferror' and "
        f"'classifcost'. {_TWO_COLUMNS}"
    )
