"""Class scores or predicted labels that the caller holds, as the rows of a call."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from .._inputs.arrays import Array, is_kernel_ready, real_array
from .._inputs.labels import Classes
from .._inputs.naming import axis_names, class_order
from .._inputs.quick_classes import QuickClasses, as_classes
from .._running.blocks import COPIED, READ_IN_PLACE, Run, block_rows
from ..typing import Floats, Integers
from .lazy import rows_of
from .losses import Loss
from .predictions import TWO_COLUMNS, GivenLabels, holds_labels
from .rows import Labelling, Rows
from .scores import ClassScores
from .source import Block, Source
from .union import with_union

T = TypeVar("T")


class GivenScores(ClassScores):
    """Class scores that the caller holds, with the column of each class if they are not in order."""

    name = "y_score"

    def __init__(self, order: Integers | None, cost: Floats | None = None) -> None:
        self.order = order
        self.cost = cost

    def open(self, data: Any) -> Source:
        array = real_array(data, self.name)
        if array.ndim == 1 or (array.ndim == 2 and array.shape[1] == 1):
            raise ValueError(f"y_score must have a column for each class, got shape {array.shape}. {TWO_COLUMNS}")
        if array.ndim not in (2, 3) or array.shape[-1] < 2:
            raise ValueError(f"y_score must have shape (n, K) or (L, n, K) with K >= 2, got {array.shape}")
        n, K = array.shape[-2:]
        cells = READ_IN_PLACE // 2 if is_kernel_ready(array) else COPIED
        return Source(array, n_rows=n, n_classes=K, block_size=block_rows(K, cells), path=array.shape[:-2])

    def values(self, block: Block) -> Array:
        values = block.numbers(self.name)
        return values if self.order is None else values[:, self.order]


def column_order(y_score: Any, classes: Classes | None) -> Integers | None:
    """Each class's column, or None to go by position."""
    return None if classes is None else class_order(axis_names(y_score, -1), classes.index, "y_score")


def reader_of(y_score: Any, classes: QuickClasses, loss: Loss) -> ClassScores:
    """What reads `y_score` for this loss, when the classes are known."""
    if not holds_labels(y_score):
        return GivenScores(column_order(y_score, classes))
    _require_labels_suffice(loss)
    return GivenLabels(classes)


def rows_of_scores(y_score: Any, labelling: Labelling, classes: Any, run: Run) -> tuple[Rows, Classes]:
    """The rows of class scores, and their classes."""
    given = None if classes is None else as_classes(classes)
    rows = rows_of(GivenScores(column_order(y_score, given)), run, y_score, labelling)
    return rows, rows.classes(given, axis_names(y_score, -1), "y_score")


def judge(
    finish: Callable[[Rows, Classes], T],
    y_score: Any,
    labelling: Labelling,
    classes: Any,
    run: Run,
    loss: Loss,
    *,
    order_matters: bool,
) -> T:
    """What `finish` makes of the rows and the classes of `y_score`, which holds class scores or predicted labels."""
    if not holds_labels(y_score):
        return finish(*rows_of_scores(y_score, labelling, classes, run))
    _require_labels_suffice(loss)

    def work(known: QuickClasses, predictions: Any, truth: Labelling) -> T:
        return finish(rows_of(GivenLabels(known), run, predictions, truth), known)

    if classes is None:
        return with_union(work, y_score, labelling, order_matters=order_matters)
    return work(as_classes(classes), y_score, labelling)


def follows_class_order(prior: Any, cost: Any) -> bool:
    """Whether either is given by position."""
    if cost is not None and not (axis_names(cost, 0) and axis_names(cost, -1)):
        return True
    return not (prior is None or isinstance(prior, str | Mapping) or axis_names(prior, 0))


def _require_labels_suffice(loss: Loss) -> None:
    if loss.reads == "labels" and loss.top == 1:
        return
    if loss.top != 1:
        reader = f"top={loss.top}"
    else:
        reader = "a callable loss_fun" if loss.function else f"loss_fun={loss.name!r}"
    raise ValueError(
        f"y_score must have a column for each class for {reader}; predicted labels give only 'classiferror' and "
        f"'classifcost'. {TWO_COLUMNS}"
    )
