"""The public functions of class scores and predicted labels."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from .._inputs.arrays import Array
from .._inputs.columns import as_column
from .._inputs.labels import Classes, as_classes
from .._inputs.naming import axis_names
from .._inputs.weights import as_cost
from .._running.blocks import ALONE, Run
from .._running.chunks import is_lazy
from ..typing import Floats, LossFunction, LossName, Matrix, Mean, Prior, Weighting
from .comparison import RowLosses
from .given import GivenLabels, GivenScores, column_order, holds_labels, require_labels_suffice
from .inferring import SAMPLED_FROM, classes_of_labels, classes_of_sample, classes_of_scores
from .losses import EDGE, PREDICTION, Loss, as_loss
from .measures import Confusion, Measure, checked_measure
from .outputs import PREDICTED_NUMBERS, margins, predictions
from .row_terms import RowTerms
from .rows import Rows, map_rows, measure_rows, read_rows
from .temperature import best_temperature, refuse_probabilities

_ANY_SCORES = GivenScores()  # which serves to read them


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

    Notes
    -----
    A row does not count if its label is missing, its weight is 0, or its class's prior is 0. It then adds nothing, even
    if its term is inf or NaN. A row of weight 0 may have a label that is not a class.

    A class that scores NaN is never chosen, and ``"mincost"`` and ``"brier"`` count it as probability 0. If m itself is
    NaN, so are the losses that use m, and ``"brier"``. A row that is all NaN goes to the class of largest prior, and is
    an error without one. Expected costs that agree to rounding are a tie.

    For ``"logloss"``, ``"crossentropy"`` and ``"brier"``, each row without NaN must sum to 1, give or take 0.02. Rows
    rounded to two or three decimals may be as far off as that rounding can take them, up to 0.09.

    Predicted labels may not be missing in a row that counts, or lie outside `classes`. They need `classes` if they hold
    a float that is no true label, write a class differently from the labels, share no value with them, or look like
    class numbers where the labels do not. They also need it beside a mark for rows to ignore, such as -100, and where
    the order of the classes matters and a categorical's is not the sorted one.

    Examples
    --------
    >>> classification_loss(["a", "b", "b", "b"], [[1, 0], [0, 1], [0, 1], [1, 0]])
    0.25
    >>> classification_loss(["a", "b", "b", "b"], ["a", "b", "b", "a"])
    0.25
    """
    loss = as_loss(loss_fun, cost, top)
    measure_for = partial(checked_measure, loss, prior=prior, cost=cost)
    return _measured(
        measure_for, loss, y_true, y_score, sample_weight, classes, Run(workers), _by_position(prior, cost)
    )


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

    def measure_for(known: Classes) -> Measure:
        return RowTerms(checked_measure(loss, known, prior, cost), [] if groups is None else [groups], weighting)

    return _measured(
        measure_for, loss, y_true, y_score, sample_weight, classes, Run(workers), _by_position(prior, cost)
    )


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
    rows = read_rows(_ANY_SCORES, y_score)
    K = rows.data.shape[-1]
    names = axis_names(y_score, -1) if classes is None else None
    if classes is None and not names and cost is None:
        return map_rows(PREDICTED_NUMBERS, GivenScores(K), rows, ALONE)
    known = as_classes(names or range(K) if classes is None else classes)
    order = None if classes is None else column_order(y_score, known)
    scores = GivenScores(K, order, as_cost(cost, known.of_length(K)))
    return map_rows(predictions(known.labels), scores, rows, ALONE)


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
    scores, rows, known = _read_scores(y_true, y_score, None, classes)
    return map_rows(margins(known), scores, rows, ALONE)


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
    scores, rows, known = _read_scores(y_true, y_score, sample_weight, classes)
    return measure_rows(checked_measure(EDGE, known, prior), scores, rows, ALONE)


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
    return _measured(partial(Confusion, prior=prior), PREDICTION, y_true, y_score, sample_weight, classes, ALONE, True)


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
    scores, rows, known = _read_scores(y_true, y_score, sample_weight, classes)
    if rows.lazy:
        raise TypeError("fit_temperature reads the scores several times, so it takes them in memory; compute a sample")
    assert rows.labels is not None
    measure = checked_measure(EDGE, known, prior)
    truth, given = measure.labelling(rows.labels, rows.weights)
    weights = measure.row_weights(truth, given)

    def temperature_of(layer: Array) -> float:
        def values(own: slice) -> Array:
            return scores.values(layer[own])

        refuse_probabilities(values, len(known), weights)
        return best_temperature(values, len(known), truth, weights)

    if rows.path:
        return np.array([temperature_of(layer) for layer in rows.data.swapaxes(0, 1)])
    return temperature_of(rows.data)


def _read_scores(y_true: Any, y_score: Any, weights: Any, classes: Any) -> tuple[GivenScores, Rows, Classes]:
    """The checked arguments of a call that needs class scores."""
    listed = None if classes is None else as_classes(classes)
    order = column_order(y_score, listed)
    rows = read_rows(_ANY_SCORES, y_score, y_true, weights)
    K = rows.data.shape[-1]
    known = classes_of_scores(rows, K, axis_names(y_score, -1), "y_score") if listed is None else listed.of_length(K)
    return GivenScores(K, order), rows, known


def _measured(
    measure_for: Callable[[Classes], Measure],
    loss: Loss,
    y_true: Any,
    y_score: Any,
    weights: Any,
    classes: Any,
    run: Run,
    order_matters: bool,
) -> Any:
    """A measure's result for class scores or predicted labels. The measure is made once the classes are known."""
    if not holds_labels(y_score):
        scores, rows, known = _read_scores(y_true, y_score, weights, classes)
        return measure_rows(measure_for(known), scores, rows, run)
    require_labels_suffice(loss)

    def result_for(known: Classes) -> Any:
        labels = GivenLabels(known)
        return measure_rows(measure_for(known), labels, read_rows(labels, y_score, y_true, weights), run)

    if classes is not None:
        return result_for(as_classes(classes))
    if not any(map(is_lazy, (y_score, y_true, weights))):
        y_score = as_column(y_score, "y_score")
        y_true = as_column(y_true, "y_true")
        # To find all the labels takes as long as the work itself, so those of a sample are tried first. If anything
        # is then amiss, the attempt with all of them gives the result or the error.
        if len(y_score) >= SAMPLED_FROM:
            with suppress(ValueError, TypeError):
                return result_for(classes_of_sample(y_true, y_score, weights, order_matters))
    return result_for(classes_of_labels(y_true, y_score, weights, order_matters))


def _by_position(prior: Any, cost: Any) -> bool:
    """Whether either follows the order of the classes, for want of names."""
    if cost is not None and not (axis_names(cost, 0) and axis_names(cost, -1)):
        return True
    return not (prior is None or isinstance(prior, str | Mapping) or axis_names(prior, 0))
