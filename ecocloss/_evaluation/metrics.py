"""The public functions of class scores and predicted labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._inputs.arrays import Array
from .._inputs.labels import Classes
from .._inputs.naming import axis_names
from .._inputs.weights import as_cost
from .._running.blocks import Run
from ..typing import Floats, LossFunction, LossName, Matrix, Mean, Prior, Weighting
from .comparison import RowLosses
from .confusion import Confusion
from .given import GivenScores, column_order, follows_class_order, judge, rows_of_scores
from .lazy import LazyRows, rows_of
from .losses import EDGE, PREDICTION, as_loss
from .measure import Measure
from .row_terms import row_losses_of
from .rows import Labelling, Rows
from .source import Block
from .temperature import best_temperature, refuse_probabilities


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
    """The weighted mean loss of class scores or predicted labels, ``sum_i w_i term_i``.

    Parameters
    ----------
    y_true : (n,) labels
        Rows with a missing label are left out.
    y_score : (n, K) or (L, n, K) array or frame, or (n,) labels
        Class scores, in which larger is likelier. Columns that are named after the classes are matched by name.
        Predicted labels will do for ``"classiferror"`` and ``"classifcost"``.
    loss_fun : str or callable
        ``"classiferror"``; ``"classifcost"``, the cost of the best class; or, with m the true class's score,
        ``"binodeviance"`` log(1 + exp(-2m)), ``"exponential"`` exp(-m), ``"hinge"`` max(0, 1 - m), ``"logit"``
        log(1 + exp(-m)) or ``"quadratic"`` (1 - m)^2. Four need probabilities S: ``"mincost"``, the cost of the class
        of least expected cost; ``"logloss"`` -log(m); ``"crossentropy"`` -log(m) / K; and ``"brier"``, the sum of
        (S - truth)^2 over the classes. A callable ``f(C, S, W, cost)`` gets the rows that count, as (n, K) boolean
        truth, (n, K) scores and (n,) weights that sum to 1, and returns the whole loss.
    classes : (K,) labels, optional
        The classes in order. By default the names of the scores' columns, or else the sorted labels, of which there
        must then be K. For predicted labels, by default the sorted labels of both arguments.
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
    >>> classification_loss(["a", "b", "b", "b"], ["a", "b", "b", "a"])
    0.25
    """
    loss = as_loss(loss_fun, cost, top)

    def mean(rows: Rows, known: Classes) -> Mean:
        return rows.measured(Measure(loss, known, prior, cost))

    labelling = Labelling(y_true, sample_weight)
    return judge(mean, y_score, labelling, classes, Run(workers), loss, order_matters=follows_class_order(prior, cost))


def row_losses(
    y_true: Any,
    y_score: Any,
    *,
    loss_fun: LossName = "classiferror",
    classes: Any = None,
    sample_weight: Any = None,
    prior: Prior | None = None,
    cost: Matrix | None = None,
    top: int = 1,
    groups: Any = None,
    weighting: Weighting | None = None,
    workers: int = 1,
) -> RowLosses:
    """Each row's term and weight in `classification_loss`, for a standard error, an interval or `compare`.

    Parameters
    ----------
    y_true, y_score, classes, sample_weight, prior, cost, top, workers
        As for `classification_loss`.
    loss_fun : str
        The name of a loss of `classification_loss`.
    groups : (n,) values, optional
        Rows with the same value, such as those of one subject, are not taken as independent. With Dask collections,
        pass the values in memory.
    weighting : {"relative", "counts"}, optional
        With ``"counts"``, a row stands for as many rows as its `sample_weight`. By default only the ratios matter.

    Returns
    -------
    RowLosses
        It is in memory, also for Dask collections.

    Examples
    --------
    >>> low, high = row_losses([0, 1] * 15, [0, 1] * 15).interval()
    >>> low, round(high, 3)
    (0.0, 0.135)
    """
    loss = as_loss(loss_fun, cost, top)

    def each(rows: Rows, known: Classes) -> RowLosses:
        return row_losses_of(rows, Measure(loss, known, prior, cost), [] if groups is None else [groups], weighting)

    labelling = Labelling(y_true, sample_weight)
    return judge(each, y_score, labelling, classes, Run(workers), loss, order_matters=follows_class_order(prior, cost))


def classify(y_score: Any, *, classes: Any = None, cost: Matrix | None = None) -> Array:
    """Each row's label: the class of best score, or with a `cost` the class of least expected cost.

    A tie goes to the first class. A class that scores NaN is never chosen, and a row of NaN is an error.

    Parameters
    ----------
    y_score : (n, K) or (L, n, K) array, or a frame
        Class scores, in which larger is likelier. With a `cost` they must be probabilities.
    classes : (K,) labels, optional
        The classes in order. By default the names of the scores' columns, or else ``range(K)``.
    cost : (K, K) array, optional
        ``cost[i, j]`` is the cost of predicting j when the truth is i.

    Returns
    -------
    (n,) array of labels, or (L, n) for a path

    Examples
    --------
    >>> classify([[0.8, 0.2], [0.95, 0.05]], classes=["well", "ill"], cost=[[0, 1], [9, 0]]).tolist()
    ['ill', 'well']
    """
    given = None if classes is None else Classes(classes)
    order = column_order(y_score, given)
    K = rows_of(GivenScores(order), Run(), y_score).source.n_classes
    known = (given or Classes(axis_names(y_score, -1) or range(K))).of_length(K)
    return rows_of(GivenScores(order, as_cost(cost, known)), Run(), y_score).predictions(known.labels)


def margin(y_true: Any, y_score: Any, *, classes: Any = None) -> Floats:
    """Each row's true-class score less its best other score: (n,), or (L, n) for a path.

    A missing label gives NaN.

    Parameters
    ----------
    y_true, classes
        As for `classification_loss`.
    y_score : (n, K) or (L, n, K) array, or a frame
        Class scores, in which larger is likelier.

    Examples
    --------
    >>> margin(["a", "b"], [[0.75, 0.25], [0.625, 0.375]]).tolist()
    [0.5, -0.25]
    """
    rows, classes = rows_of_scores(y_score, Labelling(y_true), classes, Run())
    return rows.margins(classes)


def edge(
    y_true: Any, y_score: Any, *, classes: Any = None, sample_weight: Any = None, prior: Prior | None = None
) -> Mean:
    """The weighted mean of `margin`: a float, or (L,) for a path.

    Parameters
    ----------
    y_true, classes, sample_weight, prior
        As for `classification_loss`.
    y_score : (n, K) or (L, n, K) array, or a frame
        Class scores, in which larger is likelier.

    Examples
    --------
    >>> edge(["a", "b"], [[0.75, 0.25], [0.625, 0.375]])
    0.125
    """
    rows, classes = rows_of_scores(y_score, Labelling(y_true, sample_weight), classes, Run())
    return rows.measured(Measure(EDGE, classes, prior))


def confusion_matrix(
    y_true: Any, y_score: Any, *, classes: Any = None, sample_weight: Any = None, prior: Prior | None = None
) -> Array:
    """The rows of each true class (down) that go to each class (across): (K, K), or (L, K, K) for a path.

    Parameters
    ----------
    y_true, y_score, classes
        As for `classification_loss`. `y_score` holds class scores or predicted labels.
    sample_weight : (n,) array, optional
        The matrix then holds sums of these weights, in place of counts.
    prior : (K,) array, mapping from label, "uniform" or "empirical", optional
        The matrix then holds the loss's row weights, so it sums to 1, and off its diagonal to the error.

    Examples
    --------
    >>> confusion_matrix(["a", "b", "b"], [[1, 0], [0, 1], [1, 0]]).tolist()
    [[1, 0], [1, 1]]
    """

    def matrix(rows: Rows, known: Classes) -> Array:
        return rows.measured(Confusion(known, prior))

    return judge(matrix, y_score, Labelling(y_true, sample_weight), classes, Run(), PREDICTION, order_matters=True)


def fit_temperature(
    y_true: Any, y_score: Any, *, classes: Any = None, sample_weight: Any = None, prior: Prior | None = None
) -> Mean:
    """The temperature T for which ``softmax(y_score / T)`` has the least log loss. Fit it on rows held out of training.

    T is always finite and positive. If no row is wrong, it allows for one error in n + 2 rows. If the scores are no
    better than chance, it is so large that the probabilities are even.

    Parameters
    ----------
    y_true, classes, sample_weight, prior
        As for `classification_loss`.
    y_score : (n, K) or (L, n, K) array, or a frame
        Logits, negated losses or the logs of probabilities. A class that scores NaN or -inf has probability 0, and a
        row whose true class does is passed over. Probabilities themselves are refused.

    Returns
    -------
    float, or (L,) array for a path

    Examples
    --------
    >>> round(fit_temperature([0, 0, 0, 1], [[2, 0]] * 4), 4)  # the odds are 3, so T is 2 / log(3)
    1.8205
    """
    rows, classes = rows_of_scores(y_score, Labelling(y_true, sample_weight), classes, Run())
    if isinstance(rows, LazyRows):
        raise TypeError("fit_temperature reads the scores several times, so it takes them in memory; compute a sample")
    source = rows.source
    truth, weights = Measure(EDGE, classes, prior).weighted_truth(Block(source, slice(0, source.n_rows)))

    def at(point: int) -> float:
        def scores(own: slice) -> Array:
            return rows.scores.values(Block(source, own, point))

        refuse_probabilities(scores, len(classes), weights)
        return best_temperature(scores, len(classes), truth, weights)

    return np.array([at(point) for point in range(source.n_points)]) if source.path else at(0)
