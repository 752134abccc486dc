"""The public losses, margins and edges of class scores."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from .._inputs.arrays import Array, is_kernel_ready, real_array
from .._inputs.labels import Classes
from .._inputs.naming import axis_names, class_order
from .._running.blocks import COPIED, READ_IN_PLACE, Run, block_rows
from .._stored import reduced, storable
from ..typing import Floats, Integers, LossFunction, LossName, Matrix, Mean, Prior
from .confusion import Confusion
from .lazy import LazyRows, rows_of
from .losses import EDGE, as_loss
from .measure import Measure
from .rows import Labelling, Rows
from .scores import ClassScores
from .source import Block, Source


class GivenScores(ClassScores):
    """Class scores that the caller holds, with the column of each class if they are not in order."""

    name = "y_score"

    def __init__(self, order: Integers | None) -> None:
        self.order = order

    def open(self, data: Any) -> Source:
        array = real_array(data, self.name)
        if array.ndim == 1 or (array.ndim == 2 and array.shape[1] == 1):
            raise ValueError(
                f"y_score must have a column for each class, got shape {array.shape}. For two classes, pass "
                "np.column_stack([-f, f]) for decision values f, or np.column_stack([1 - p, p]) for probabilities p"
            )
        if array.ndim not in (2, 3) or array.shape[-1] < 2:
            raise ValueError(f"y_score must have shape (n, K) or (L, n, K) with K >= 2, got {array.shape}")
        n, K = array.shape[-2:]
        return Source(
            array, n, K, block_rows(K, READ_IN_PLACE // 2 if is_kernel_ready(array) else COPIED), array.shape[:-2]
        )

    def values(self, block: Block) -> Array:
        values = block.numbers(self.name)
        return values if self.order is None else values[:, self.order]


def _labelled_rows(
    y_true: Any, y_score: Any, classes: Any, sample_weight: Any = None, workers: int = 1
) -> tuple[Rows, Classes]:
    names = axis_names(y_score, -1)
    given = None if classes is None else Classes(classes)
    scores = GivenScores(None if given is None else class_order(names, given.index, "y_score"))
    rows = rows_of(scores, Run(workers), y_score, Labelling(y_true, sample_weight))
    return rows, rows.classes(given, names, "y_score")


def classification_loss(
    y_true: Any,
    y_score: Any,
    *,
    loss_fun: LossName | LossFunction = "classiferror",
    classes: Any = None,
    sample_weight: Any = None,
    prior: Prior | None = None,
    cost: Matrix | None = None,
    top: int = 1,
    workers: int = 1,
) -> Mean:
    """The weighted mean loss of class scores, ``sum_i w_i term_i``.

    Parameters
    ----------
    y_true : (n,) labels
        Rows with a missing label are left out.
    y_score : (n, K) or (L, n, K) array, or a frame
        Class scores, in which larger is likelier. Columns that are named after the classes are matched by name.
    loss_fun : str or callable
        ``"classiferror"``; ``"classifcost"``, the cost of the best class; ``"mincost"``, the cost of the class of least
        expected cost; or, with m the true class's score, ``"binodeviance"`` log(1 + exp(-2m)), ``"exponential"``
        exp(-m), ``"hinge"`` max(0, 1 - m), ``"logit"`` log(1 + exp(-m)), ``"quadratic"`` (1 - m)^2 or
        ``"crossentropy"`` -log(m) / K. A callable ``f(C, S, W, cost)`` gets the rows that count, as (n, K) boolean
        truth, (n, K) scores and (n,) weights that sum to 1, and returns the whole loss.
    classes : (K,) labels, optional
        The classes in order. By default the names of the scores' columns, or else the sorted labels, of which there
        must then be K.
    sample_weight : (n,) array, optional
        Only the ratios matter.
    prior : (K,) array, mapping from label, "uniform" or "empirical", optional
        Each class's row weights are scaled to sum to its prior. By default they are left as they are.
    cost : (K, K) array, optional
        ``cost[i, j]`` is the cost of predicting j when the truth is i. By default 1 off the diagonal.
    top : int
        For ``"classiferror"``: a row is right if its true class is among this many of the best.
    workers : int
        Threads, or -1 for every core. The result does not depend on it.

    Returns
    -------
    float, or (L,) array for a path

    Examples
    --------
    >>> classification_loss(["a", "b", "b", "b"], [[1, 0], [0, 1], [0, 1], [1, 0]])
    0.25
    """
    loss = as_loss(loss_fun, cost, top)
    rows, classes = _labelled_rows(y_true, y_score, classes, sample_weight, workers)
    return rows.measured(Measure(loss, classes, prior, cost))


def margin(y_true: Any, y_score: Any, *, classes: Any = None) -> Floats:
    """Each row's true-class score less its best other score: (n,), or (L, n) for a path.

    A missing label gives NaN.

    Parameters
    ----------
    y_true, y_score, classes
        As for `classification_loss`.

    Examples
    --------
    >>> margin(["a", "b"], [[0.75, 0.25], [0.625, 0.375]]).tolist()
    [0.5, -0.25]
    """
    rows, classes = _labelled_rows(y_true, y_score, classes)
    return rows.margins(classes)


def edge(
    y_true: Any, y_score: Any, *, classes: Any = None, sample_weight: Any = None, prior: Prior | None = None
) -> Mean:
    """The weighted mean of `margin`: a float, or (L,) for a path.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight, prior
        As for `classification_loss`.

    Examples
    --------
    >>> edge(["a", "b"], [[0.75, 0.25], [0.625, 0.375]])
    0.125
    """
    rows, classes = _labelled_rows(y_true, y_score, classes, sample_weight)
    return rows.measured(Measure(EDGE, classes, prior))


def confusion_matrix(
    y_true: Any, y_score: Any, *, classes: Any = None, sample_weight: Any = None, prior: Prior | None = None
) -> Array:
    """The rows of each true class (down) that go to each class (across): (K, K), or (L, K, K) for a path.

    It holds counts, or sums of `sample_weight`. With a `prior`
    it holds the loss's row weights, so it sums to 1, and off its diagonal to the error.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight, prior
        As for `classification_loss`.

    Examples
    --------
    >>> confusion_matrix(["a", "b", "b"], [[1, 0], [0, 1], [1, 0]]).tolist()
    [[1, 0], [1, 1]]
    """
    rows, classes = _labelled_rows(y_true, y_score, classes, sample_weight)
    return rows.measured(Confusion(classes, prior))


@storable
class LossAccumulator:
    """A classification loss gathered from chunks of rows in any order, in O(K) memory.

    Parameters
    ----------
    classes : (K,) labels
    loss_fun : str
        The name of a loss of `classification_loss`.
    prior, cost, top
        As for `classification_loss`.

    Examples
    --------
    >>> total = LossAccumulator(["a", "b"], prior="uniform")
    >>> total.update(["a"], [[1, 0]]).update(["b", "b"], [[0, 1], [1, 0]]).result()
    0.25
    """

    def __init__(
        self,
        classes: Any,
        *,
        loss_fun: LossName = "classiferror",
        prior: Prior | None = None,
        cost: Matrix | None = None,
        top: int = 1,
    ) -> None:
        if callable(loss_fun):
            raise TypeError("loss_fun must be a name: a callable needs all the scores at once")
        self._measure = Measure(as_loss(loss_fun, cost, top), Classes(classes), prior, cost)
        self._tally = self._measure.empty()

    def update(self, y_true: Any, y_score: Any, sample_weight: Any = None) -> Self:
        """Add rows with (n, K) class scores. If that fails, nothing is added.

        Parameters
        ----------
        y_true, y_score, sample_weight
            As for `classification_loss`.
        """
        classes = self._measure.classes
        if isinstance(y_score, list | tuple) and not y_score:
            y_score = np.empty((0, len(classes)))
        scores = GivenScores(class_order(axis_names(y_score, -1), classes.index, "y_score"))
        rows = rows_of(scores, Run(), y_score, Labelling(y_true, sample_weight))
        if isinstance(rows, LazyRows):
            raise TypeError("update takes rows in memory; pass Dask collections to classification_loss")
        if rows.source.path or rows.source.n_classes != len(classes):
            raise ValueError(f"y_score must have shape (n, {len(classes)}), got {np.shape(y_score)}")
        self._tally.merge(*rows.tally(self._measure))
        return self

    def merge(self, other: LossAccumulator) -> Self:
        """Add the rows of another accumulator that has the same settings.

        Parameters
        ----------
        other : LossAccumulator
        """
        if not isinstance(other, LossAccumulator):
            raise TypeError(f"other must be a LossAccumulator, got {type(other).__name__}")
        for (name, ours), theirs in zip(self._settings().items(), other._settings().values()):
            if not np.array_equal(ours, theirs):
                raise ValueError(f"other must have the same {name}, {ours!r}; got {theirs!r}")
        self._tally.merge(other._tally)
        return self

    def result(self) -> float:
        """The loss of all the rows so far."""
        return self._measure.result(self._tally)

    def _settings(self) -> dict[str, Any]:
        measure = self._measure
        return {
            "classes": measure.classes.labels,
            "loss_fun": measure.loss.name,
            "prior": measure.prior,
            "cost": measure.cost,
            "top": measure.loss.top,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return (*reduced(self, self._settings()), self._tally.sums.copy())

    def __setstate__(self, sums: Floats) -> None:
        self._tally.sums[:] = sums
