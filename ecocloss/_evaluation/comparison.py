"""Each row's loss, and the paired comparison of two classifiers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from .._inputs.arrays import Array
from .._inputs.checks import flag, integer, option
from .._inputs.columns import as_column
from .._inputs.groups import check_counts
from .._inputs.labels import label_array
from .._inputs.parameters import indices, parameter, positive, require, shaped
from .._inputs.weights import full_cost
from .._stored import Stored, unchecked
from ..typing import Floats, Integers, Mean
from .losses import LOSSES
from .uncertainty import (
    Sampling,
    as_fewer_rows,
    interval,
    mcnemar_p,
    p_value,
    spread_of,
    standard_error,
    typical_extreme,
)

_SAME_WEIGHT = 1e-9  # relative: a prior that is the rows' own shares changes their weights only by rounding
_COSTS_OF_LABELS = ("classiferror", "classifcost", "mincost")  # they differ in how a label is chosen, not in its cost


class RowLosses(Stored):
    """Each row's part in a loss, from which its uncertainty follows. It is immutable and picklable.

    Make one with `row_losses`, or with the method of that name of a model or a cross-validation.

    Attributes
    ----------
    terms : (n,) array, or (L, n) for a path
        Each row's loss, in the order of the rows; 0 for a row that does not count.
    weights : (n,) array
        They sum to 1, and are 0 for a row that does not count.
    mean : float, or (L,) array
        The loss, which is ``terms @ weights``.
    stderr : float, or (L,) array
        The standard error of `mean`. It is NaN for a single row or group, or if `mean` is not finite.
    classes : (K,) array
    truth : (n,) integer array
        Each row's class number; 0 for a row that does not count.
    stratified : bool
        Whether a prior fixed each class's weight, so that only the spread within the classes adds uncertainty.
    limits : (2, K) array
        The least and the greatest term that a row of each class can have.
    bounded : bool
        If it is False the terms have no upper limit, and `limits` holds the term of a clear mistake in its place.
    loss_fun, cost, top
        Which loss it is. `cost` is None for the default, and `loss_fun` if release 0.3.0 stored these rows.
    groupings : tuple of (n,) integer arrays
        Each row's group number: by `groups`, and by a cross-validation's per-row `folds`.
    counts : (n,) array or None
        How many rows each stands for, under ``weighting="counts"``.
    prior_rows : float or None
        How many training rows the prior was estimated from, if it was.
    cross_validated : bool
        Whether each row also trained the models that scored the others, which doubles the variance.

    Examples
    --------
    >>> from ecocloss import row_losses
    >>> rows = row_losses(["a", "a", "b", "b"], ["a", "b", "b", "b"])
    >>> rows.terms.tolist(), rows.mean, rows.stderr
    ([0.0, 1.0, 0.0, 0.0], 0.25, 0.25)
    """

    terms: Floats
    weights: Floats
    mean: Mean
    classes: Array
    truth: Integers
    stratified: bool
    limits: Floats
    bounded: bool
    loss_fun: str | None
    cost: Floats | None
    top: int
    groupings: tuple[Integers, ...]
    counts: Floats | None
    prior_rows: float | None
    cross_validated: bool

    def __init__(
        self,
        terms: Any,
        weights: Any,
        *,
        mean: Any,
        classes: Any,
        truth: Any,
        stratified: bool,
        limits: Any,
        bounded: bool,
        loss_fun: str | None = None,
        cost: Any = None,
        top: int = 1,
        groupings: Sequence[Any] = (),
        counts: Any = None,
        prior_rows: float | None = None,
        cross_validated: bool = False,
    ) -> None:
        terms = parameter(terms, "terms", finite=False)
        if terms.ndim not in (1, 2) or not terms.size:
            raise ValueError(f"terms must have shape (n,) or (L, n), got {terms.shape}")
        weights = shaped(weights, "weights", terms.shape[-1:])
        require((weights >= 0) & (weights <= 1), weights, "weights", "from 0 to 1")
        if abs(weights.sum() - 1) > 1e-9:  # more than the rounding in a sum of shares
            raise ValueError(f"weights must sum to 1, got {weights.sum()}")
        labels = as_column(classes, "classes")
        limits = shaped(limits, "limits", (2, len(labels)))
        require(limits[0] <= limits[1], limits[0], "limits", "the least terms and then the greatest")
        self._set(
            terms=terms,
            weights=weights,
            mean=_checked_mean(mean, terms, weights),
            classes=label_array(labels.values.tolist(), labels),
            truth=_number_for_each_row(truth, "truth", len(labels), len(weights)),
            stratified=flag(stratified, "stratified"),
            limits=limits,
            bounded=flag(bounded, "bounded"),
            loss_fun=None if loss_fun is None else option(loss_fun, "loss_fun", LOSSES),
            cost=None if cost is None else shaped(cost, "cost", (len(labels), len(labels))),
            top=integer(top, "top"),
            groupings=tuple(_number_for_each_row(each, "groupings", len(weights), len(weights)) for each in groupings),
            counts=None if counts is None else _checked_counts(counts, weights),
            prior_rows=None if prior_rows is None else float(positive(prior_rows, "prior_rows", ())),
            cross_validated=flag(cross_validated, "cross_validated"),
        )

    def __repr__(self) -> str:
        return f"<RowLosses: {len(self.weights)} rows, mean={_shown(self.mean)}, stderr={_shown(self.stderr)}>"

    @cached_property
    def stderr(self) -> Mean:
        """The standard error of `mean`."""
        counted, sampling, _ = _sampling(self, self, self.limits)
        layers = np.atleast_2d(self.terms)[:, counted]
        return _result([standard_error(spread_of(layer, sampling)) for layer in layers], self.terms)

    @np.errstate(all="ignore")
    def interval(self, level: float = 0.95) -> tuple[Mean, Mean]:
        """A confidence interval for the loss: two floats, or two (L,) arrays for a path.

        With many independent rows it is ``mean ± z * stderr``. With few it is wider, and holds even if no row is wrong.

        Parameters
        ----------
        level : float
            How often such intervals are to hold the true loss; strictly between 0 and 1.

        Notes
        -----
        The plain interval says that the loss is exactly 0 if no row is wrong. So this one first adds z^2 / 2 imagined
        rows of the least possible loss, and as many of the greatest. Under a prior, a class's share of them is in
        proportion to its prior squared, divided by its number of rows. For the error or a cost, groups count as the
        fewer independent rows that they are worth.

        Only the error, the costs and ``"brier"`` have a greatest value. For the other losses a large term of the sample
        stands in for it, or the term of a clear mistake if that is larger. A clear mistake gives the true class a
        probability of 0.05, or a score of -1.

        A prior estimated from m training rows adds ``sum_k prior_k (loss_k - loss)^2 / m`` to the variance. With
        groups, m is reduced as if the training rows were grouped like the test rows. A prior counts as stated if
        nothing says how many rows it came from, as in a model from `from_matlab`, an adopted estimator that had
        fractional weights, or a model stored by release 0.3.0 or earlier. Under a prior, a class of one row is given
        the variance of all the rows.
        """
        level = _checked_level(level)
        counted, sampling, limits = _sampling(self, self, self.limits)
        lows = []
        highs = []
        for terms, mean in zip(np.atleast_2d(self.terms)[:, counted], np.atleast_1d(self.mean)):
            stretched = limits if self.bounded else _stretched(limits, terms, sampling)
            spread = spread_of(terms, sampling)
            if self.loss_fun in _COSTS_OF_LABELS:  # only their terms often lie at the limits, as the added rows' do
                spread = as_fewer_rows(spread)
            ends = interval(spread, stretched, level)
            least, greatest = stretched @ sampling.stratum_weights
            low, high = _around(mean, ends, least, greatest if self.bounded else math.inf)
            lows.append(low)
            highs.append(high)
        return _result(lows, self.terms), _result(highs, self.terms)


class Comparison(Stored):
    """What `compare` returns. Each attribute is a float, or an (L,) array for a path; they unpack in this order.

    Attributes
    ----------
    difference
        The first loss less the second, so it is negative if the first classifier is the better.
    stderr
        The standard error of the difference.
    low, high
        Its confidence interval.
    p_value
        Two-sided, for the hypothesis that the two true losses are equal.
    """

    difference: Mean
    stderr: Mean
    low: Mean
    high: Mean
    p_value: Mean

    def __init__(self, difference: Any, stderr: Any, low: Any, high: Any, p_value: Any) -> None:
        given = {"difference": difference, "stderr": stderr, "low": low, "high": high, "p_value": p_value}
        arrays = {name: parameter(value, name, finite=False) for name, value in given.items()}
        shapes = [array.shape for array in arrays.values()]
        if len(set(shapes)) > 1 or len(shapes[0]) > 1:
            raise ValueError(f"a Comparison takes five numbers, or five arrays of shape (L,); got the shapes {shapes}")
        require(~(arrays["stderr"] < 0), arrays["stderr"], "stderr", "non-negative")
        require(~(arrays["low"] > arrays["high"]), arrays["low"], "low", "at most high")
        require(~(np.abs(arrays["p_value"] - 0.5) > 0.5), arrays["p_value"], "p_value", "from 0 to 1")
        self._set(**{name: array if array.ndim else float(array) for name, array in arrays.items()})

    def __iter__(self) -> Iterator[Mean]:
        return iter(self._parameters().values())

    def __repr__(self) -> str:
        return f"Comparison({', '.join(f'{name}={_shown(value)}' for name, value in self._parameters().items())})"


@np.errstate(all="ignore")
def compare(a: RowLosses, b: RowLosses, *, level: float = 0.95) -> Comparison:
    """Compare two classifiers on the same rows: the loss `a` less the loss `b`, row by row.

    For the error of independent rows with equal weights, the p-value is that of the mid-p McNemar test, the default of
    MATLAB's ``testcholdout``. Otherwise it is 1 less the level at which the interval just reaches 0. It allows for
    groups, a cross-validation or an estimated prior if either side has them.

    Parameters
    ----------
    a, b : RowLosses
        Of the same loss and the same rows, with the same labels and weights. Either may be of a path, or both of paths
        of one length.
    level : float
        Of the confidence interval; strictly between 0 and 1.

    Returns
    -------
    Comparison

    Notes
    -----
    McNemar's test can disagree with the interval in a close case. It is not used if a model's prior was estimated from
    fewer rows than are tested; state the prior to have it.

    ``"classiferror"``, ``"classifcost"`` and ``"mincost"`` are one loss when their costs are equal. After a fit with a
    cost, naive Bayes reports that cost and an ECOC model reports its error, so give both the same ``loss_fun``.

    If a loss is infinite or NaN, the standard error, the interval and the p-value are NaN.

    Examples
    --------
    >>> from ecocloss import row_losses
    >>> y = [0, 1] * 10
    >>> result = compare(row_losses(y, y), row_losses(y, [0] * 20))
    >>> result.difference, round(result.p_value, 4)
    (-0.5, 0.001)
    """
    level = _checked_level(level)
    places = _check_pair(a, b)
    _check_same_loss(a, b, places)
    counted, sampling, limits = _sampling(a, b, a.limits - b.limits[::-1, places])
    takes_mcnemar = a.bounded and _are_plain_rows(sampling) and _counts_errors(a) and _counts_errors(b)

    def at_point(differences: Floats, difference: float) -> tuple[float, ...]:
        spread = spread_of(differences, sampling)
        stretched = limits if a.bounded else _stretched(limits, differences, sampling)
        possible = stretched @ sampling.stratum_weights if a.bounded else (-math.inf, math.inf)
        low, high = _around(difference, interval(spread, stretched, level), *possible)
        if takes_mcnemar:
            p = mcnemar_p(_how_many(differences < 0, sampling.counts), _how_many(differences > 0, sampling.counts))
        else:
            p = p_value(spread, stretched, difference) if math.isfinite(difference) else math.nan
        return difference, standard_error(spread), low, high, p

    terms = a.terms - b.terms
    points = map(at_point, np.atleast_2d(terms)[:, counted], np.atleast_1d(a.mean - b.mean))
    difference, stderr, low, high, p = (_result(values, terms) for values in zip(*points))
    return unchecked(Comparison, difference=difference, stderr=stderr, low=low, high=high, p_value=p)


def _check_pair(a: RowLosses, b: RowLosses) -> Integers:
    """Refuse results that are not of the same rows. Returns where each class of `a` that has rows stands in `b`."""
    for name, rows in {"a": a, "b": b}.items():
        if not isinstance(rows, RowLosses):
            raise TypeError(f"{name} must be the result of row_losses, got {type(rows).__name__}")
    if len(a.weights) != len(b.weights):
        raise ValueError(f"a and b must be of the same rows, got {len(a.weights)} rows and {len(b.weights)}")
    if a.terms.ndim == b.terms.ndim == 2 and len(a.terms) != len(b.terms):
        raise ValueError(f"a and b have paths of {len(a.terms)} and {len(b.terms)} points; select one point of either")

    in_b = {label: k for k, label in enumerate(b.classes.tolist())}
    places = np.array([in_b.get(label, -1) for label in a.classes.tolist()], np.intp)
    truth = a.truth if list(in_b) == a.classes.tolist() else places[a.truth]
    mislabelled = truth != b.truth
    if mislabelled.any() and (mislabelled := mislabelled & (a.weights > 0) & (b.weights > 0)).any():
        row = mislabelled.argmax()
        raise ValueError(
            f"a and b must be of the same rows in the same order, but row {row} has the label "
            f"{a.classes.item(a.truth[row])!r} in a and {b.classes.item(b.truth[row])!r} in b"
        )
    reweighted = a.weights != b.weights
    if reweighted.any() and (reweighted := abs(a.weights - b.weights) > _SAME_WEIGHT * b.weights).any():
        row = reweighted.argmax()
        raise ValueError(
            f"a and b must have the same weights, but row {row} has {a.weights[row]:.6g} in a and "
            f"{b.weights[row]:.6g} in b. Give both the same sample_weight and prior; a model uses its own prior "
            "unless it is given another, such as prior='empirical'"
        )
    if (a.counts is not None or b.counts is not None) and (recounted := _counts(a) != _counts(b)).any():
        row = recounted.argmax()
        raise ValueError(
            f"a and b must have the same counts, but row {row} stands for {_counts(a)[row]:.0f} in a and "
            f"{_counts(b)[row]:.0f} in b. Give both the same sample_weight and weighting"
        )
    return places


def _check_same_loss(a: RowLosses, b: RowLosses, places: Integers) -> None:
    """Refuse to take one loss from another. Of rows that were stored without its name, only the limits tell."""
    shared = np.flatnonzero(places >= 0)
    same = a.bounded == b.bounded and np.array_equal(a.limits[:, shared], b.limits[:, places[shared]])
    if same and a.loss_fun and b.loss_fun:
        same = a.top == b.top and (a.loss_fun == b.loss_fun or {a.loss_fun, b.loss_fun} <= set(_COSTS_OF_LABELS))
        if a.cost is not None or b.cost is not None:
            same = same and np.array_equal(_cost_among(a, shared), _cost_among(b, places[shared]))
    if not same:
        raise ValueError(
            f"a and b must be of the same loss, but a is of {_described(a)} and b of {_described(b)}. Give both the "
            "same loss_fun, cost, top and classes: loss_fun='classiferror' for the error, or loss_fun='classifcost' "
            "with one cost. A model uses its own cost unless it is given another"
        )


def _cost_among(rows: RowLosses, classes: Integers) -> Floats:
    return full_cost(rows.cost, len(rows.classes))[np.ix_(classes, classes)]


def _described(rows: RowLosses) -> str:
    if rows.loss_fun is None:
        return "a loss that was stored without its name"
    top = "" if rows.top == 1 else f" with top={rows.top}"
    cost = "" if rows.cost is None else f" with the cost {' '.join(np.array2string(rows.cost, threshold=25).split())}"
    return f"{rows.loss_fun!r}{top}{cost}"


def _counts(rows: RowLosses) -> Floats:
    """How many rows each stands for; 0 if it does not count."""
    return np.where(rows.weights > 0, 1.0 if rows.counts is None else rows.counts, 0)


def _how_many(chosen: Array, counts: Floats | None) -> int:
    return int(np.count_nonzero(chosen) if counts is None else counts @ chosen)


def _sampling(a: RowLosses, b: RowLosses, limits: Floats) -> tuple[Array | slice, Sampling, Floats]:
    """The rows that count; how they were drawn, by all that either result knows; and the `limits` of their strata."""
    counted = slice(None) if a.weights.min() > 0 else a.weights > 0
    weights = a.weights[counted]
    counts = None if a.counts is None else a.counts[counted]
    n_rows = len(weights) if counts is None else counts.sum()
    numbered = (_renumbered(groups[counted]) for groups in (a.groupings if a is b else a.groupings + b.groupings))
    groupings = [groups for groups, present in numbered if len(present) < n_rows]  # lone rows are no groups
    pooled = Sampling(
        weights, counts, None, np.ones(1), weights, groupings, None, a.cross_validated or b.cross_validated
    )
    if not (a.stratified and b.stratified):  # weights of classes that come from the rows are as uncertain as those are
        return counted, pooled, np.array([[limits[0].min()], [limits[1].max()]])
    strata, classes = _renumbered(a.truth[counted])
    prior_rows = min((rows.prior_rows for rows in (a, b) if rows.prior_rows is not None), default=None)
    return counted, pooled.in_strata(strata)._replace(prior_rows=prior_rows), limits[:, classes]


def _renumbered(numbers: Integers) -> tuple[Integers, Integers]:
    """In the same order, from 0 and without gaps; and what each of those was."""
    numbers = numbers.astype(np.intp)
    present = np.bincount(numbers) > 0
    return numbers if present.all() else (present.cumsum() - 1)[numbers], present.nonzero()[0]


def _counts_errors(rows: RowLosses) -> bool:
    return bool(((rows.terms == 0) | (rows.terms == 1)).all())


def _are_plain_rows(sampling: Sampling) -> bool:
    """Whether they are independent and of equal weight, as McNemar's test takes them to be.

    It lets the classes' shares vary as these rows' do, which covers a prior that was estimated from at least as many.
    """
    if sampling.groupings or sampling.cross_validated:
        return False
    weights, counts, *_ = sampling
    n_rows = len(weights) if counts is None else counts.sum()
    if sampling.prior_rows is not None and round(sampling.prior_rows) < n_rows:
        return False
    of_one_row = weights if counts is None else weights / counts
    return bool(of_one_row.min() >= (1 - _SAME_WEIGHT) * of_one_row.max())


def _stretched(limits: Floats, terms: Floats, sampling: Sampling) -> Floats:
    """For a loss without a bound: the limits, or the terms' own extremes where those lie further out."""
    least = np.minimum(limits[0], -typical_extreme(-terms, sampling.counts))
    greatest = np.maximum(limits[1], typical_extreme(terms, sampling.counts))
    return np.array([least, greatest])


def _around(mean: float, ends: tuple[float, float], least: float, greatest: float) -> tuple[float, float]:
    """The ends of an interval, moved to lie within what is possible and to hold the mean, if that is finite."""
    if not math.isfinite(mean):
        return math.nan, math.nan
    low, high = (min(max(end, least), greatest) for end in ends)  # an end that is NaN stays so, since it comes first
    return min(low, mean), max(high, mean)


def _result(values: Sequence[Any], terms: Floats) -> Mean:
    """A value for each point of the path of the `terms`, or a float if they have none."""
    return parameter(values, "values", finite=False) if terms.ndim == 2 else float(values[0])


def _checked_level(level: Any) -> float:
    if not isinstance(level, Real):
        raise TypeError(f"level must be a number, got {level!r}")
    if not 0 < float(level) < 1:
        raise ValueError(f"level must be strictly between 0 and 1, such as 0.95; got {level}")
    return float(level)


def _number_for_each_row(values: Any, name: str, stop: int, n_rows: int) -> Integers:
    numbers = indices(values, name, stop)
    if len(numbers) != n_rows:
        raise ValueError(f"{name} must have shape ({n_rows},), got {numbers.shape}")
    return numbers


def _checked_counts(counts: Any, weights: Floats) -> Floats:
    checked = shaped(counts, "counts", weights.shape)
    check_counts(checked)
    require(checked >= (weights > 0), checked, "counts", "at least 1 for a row of some weight, and never negative")
    return checked


@np.errstate(all="ignore")
def _checked_mean(mean: Any, terms: Floats, weights: Floats) -> Mean:
    """The mean is stored, so that it is the loss to the last bit."""
    stated = parameter(mean, "mean", finite=False)
    if stated.shape != terms.shape[:-1]:
        raise ValueError(f"mean must have shape {terms.shape[:-1]}, got {stated.shape}")
    # This is to catch a wrong mean, so it leaves ample room for sums in another order, and for sums that underflow.
    rounding = 1e-6 * (np.abs(terms) @ weights) + 1e-280 * (1 + np.abs(terms).max())
    if (np.abs(stated - terms @ weights) > rounding).any():
        raise ValueError(f"mean must be terms @ weights, {terms @ weights}; got {stated}")
    return stated if stated.ndim else float(stated)


def _shown(value: Mean) -> str:
    if np.ndim(value):
        return f"[{', '.join(map(_shown, value))}]"
    return f"{value:.4g}"
