"""The public losses, margins and edges."""

from typing import Any, Self

import numpy as np

from .._inputs.arrays import Floats
from .._inputs.labels import Classes
from .._running.blocks import Run
from .._running.chunks import is_lazy
from .._stored import recipe, storable
from .evaluate import average, margins, tally
from .measures import EDGE, LossFunction, Measure, loss_function, merge_into, new_tally
from .scores import Batch, GivenScores


def _bind_class_scores(y_score: Any, y_true: Any, sample_weight: Any = None) -> Batch:
    return Batch.of(GivenScores(y_score), y_true, sample_weight)


def classification_loss(
    y_true: Any,
    y_score: Any,
    *,
    loss_fun: str | LossFunction = "classiferror",
    classes: Any = None,
    sample_weight: Any = None,
    prior: Any = None,
    cost: Any = None,
    workers: int = 1,
) -> Any:
    """The weighted mean loss of class scores, ``sum_i w_i term_i``.

    Parameters
    ----------
    y_true : (n,) labels
        Rows with a missing label are left out.
    y_score : (n, K) or (L, n, K) array
        Larger is likelier. With m the true class's score, the terms are below.
    loss_fun : str or callable
        ``"classiferror"``, ``"classifcost"`` (the cost of the argmax), ``"mincost"`` (the cost of the
        class of least expected cost), ``"binodeviance"`` log(1 + exp(-2m)), ``"exponential"`` exp(-m),
        ``"hinge"`` max(0, 1 - m), ``"logit"`` log(1 + exp(-m)), ``"quadratic"`` (1 - m)^2 or
        ``"crossentropy"`` -log(m) / K. A callable ``f(C, S, W, cost)`` gets the rows that count, as
        (n, K) boolean truth, (n, K) scores and (n,) weights that sum to 1, and returns the whole loss.
    classes : (K,) labels, optional
        The label of each column. Needed unless `y_true` holds exactly K labels, which are then sorted.
    sample_weight : (n,) array, optional
        Only the ratios matter.
    prior : (K,) array, mapping from label, "uniform" or "empirical", optional
        Each class's weights are scaled to sum to its prior; classes without weight drop out.
    cost : (K, K) array, optional
        ``cost[i, j]`` is the cost of predicting j when the truth is i; by default 1 off the diagonal.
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
    return average(
        _bind_class_scores,
        Run(workers),
        loss_function(loss_fun, cost),
        classes,
        prior,
        cost,
        y_score=y_score,
        y_true=y_true,
        sample_weight=sample_weight,
    )


def margin(y_true: Any, y_score: Any, *, classes: Any = None) -> Floats:
    """Each row's true-class score less its best other score: (n,), or (L, n) for a path.

    The arguments are those of `classification_loss`. A missing label gives NaN.

    Examples
    --------
    >>> margin(["a", "b"], [[0.75, 0.25], [0.625, 0.375]]).tolist()
    [0.5, -0.25]
    """
    return margins(_bind_class_scores, Run(), classes, y_score=y_score, y_true=y_true)


def edge(y_true: Any, y_score: Any, *, classes: Any = None, sample_weight: Any = None, prior: Any = None) -> Any:
    """The weighted mean of `margin`: a float, or (L,) for a path.

    The arguments are those of `classification_loss`.

    Examples
    --------
    >>> edge(["a", "b"], [[0.75, 0.25], [0.625, 0.375]])
    0.125
    """
    return average(
        _bind_class_scores,
        Run(),
        EDGE,
        classes,
        prior,
        None,
        y_score=y_score,
        y_true=y_true,
        sample_weight=sample_weight,
    )


@storable
class LossAccumulator:
    """A classification loss gathered from chunks of rows in any order, in O(K) memory.

    Parameters
    ----------
    classes, loss_fun, prior, cost
        As for `classification_loss`, but `loss_fun` must be a name.

    Examples
    --------
    >>> total = LossAccumulator(["a", "b"], prior="uniform")
    >>> total.update(["a"], [[1, 0]]).update(["b", "b"], [[0, 1], [1, 0]]).result()
    0.25
    """

    def __init__(self, classes: Any, *, loss_fun: str = "classiferror", prior: Any = None, cost: Any = None) -> None:
        if callable(loss_fun):
            raise TypeError("loss_fun must be a name: a callable needs all the scores at once")
        self._measure = Measure(loss_function(loss_fun, cost), Classes(classes), prior, cost)
        self._sums = new_tally(len(self._measure.classes))

    def update(self, y_true: Any, y_score: Any, sample_weight: Any = None) -> Self:
        """Add rows with (n, K) class scores. If that fails, nothing is added."""
        if any(map(is_lazy, (y_true, y_score, sample_weight))):
            raise TypeError("update takes rows in memory; pass Dask collections to classification_loss")
        if isinstance(y_score, list | tuple) and not y_score:
            y_score = np.empty((0, len(self._sums)))
        batch = _bind_class_scores(y_score, y_true, sample_weight)
        if batch.scores.path or batch.scores.n_classes != len(self._sums):
            raise ValueError(f"y_score must have shape (n, {len(self._sums)}), got {np.shape(y_score)}")
        merge_into(self._sums, tally(self._measure, batch, Run()))
        return self

    def merge(self, other: "LossAccumulator") -> Self:
        """Add the rows of another accumulator that has the same settings."""
        if not isinstance(other, LossAccumulator):
            raise TypeError(f"other must be a LossAccumulator, got {type(other).__name__}")
        for (name, ours), theirs in zip(self._settings().items(), other._settings().values()):
            if not np.array_equal(ours, theirs):
                raise ValueError(f"other must have the same {name}, {ours!r}; got {theirs!r}")
        merge_into(self._sums, other._sums)
        return self

    def result(self) -> float:
        """The loss of all the rows so far."""
        return self._measure.result(self._sums)

    def _settings(self) -> dict[str, Any]:
        measure = self._measure
        return {
            "classes": measure.classes.labels,
            "loss_fun": measure.function,
            "prior": measure.prior,
            "cost": measure.cost,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return (*recipe(self, self._settings()), self._sums.copy())

    def __setstate__(self, sums: Floats) -> None:
        self._sums = sums.copy()
