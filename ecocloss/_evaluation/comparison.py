"""Each row's loss, and the paired comparison of two classifiers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs.arrays import Array
from .._inputs.checks import flag
from .._inputs.columns import as_column
from .._inputs.labels import label_array
from .._inputs.parameters import indices, parameter, require, shaped
from .._stored import Stored
from ..typing import Floats, Integers, Mean
from .uncertainty import Sample, interval, mcnemar_p, normal_p, normal_quantile, standard_error, typical_extreme

_SAME_WEIGHT = 1e-9  # relative: a prior that is the rows' own shares changes their weights only by rounding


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
        The standard error of `mean`, for independent rows. It is NaN for a single row, or if `mean` is not finite.
    classes : (K,) array
    truth : (n,) integer array
        Each row's class number; 0 for a row that does not count.
    stratified : bool
        Whether a prior fixed each class's weight, so that only the spread within the classes adds uncertainty.
    limits : (2, K) array
        The least and the greatest term that a row of each class can have.
    bounded : bool
        If it is False the terms have no upper limit, and `limits` holds the term of a clear mistake in its place.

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
    ) -> None:
        terms = parameter(terms, "terms", finite=False)
        if terms.ndim not in (1, 2) or not terms.size:
            raise ValueError(f"terms must have shape (n,) or (L, n), got {terms.shape}")
        weights = shaped(weights, "weights", terms.shape[-1:])
        require((weights >= 0) & (weights <= 1), weights, "weights", "from 0 to 1")
        if abs(weights.sum() - 1) > 1e-9:
            raise ValueError(f"weights must sum to 1, got {weights.sum()}")
        labels = as_column(classes, "classes")
        truth = indices(truth, "truth", len(labels))
        if truth.shape != weights.shape:
            raise ValueError(f"truth must have shape {weights.shape}, got {truth.shape}")
        limits = shaped(limits, "limits", (2, len(labels)))
        require(limits[0] <= limits[1], limits[0], "limits", "the least terms and then the greatest")
        self._set(
            terms=terms,
            weights=weights,
            mean=_checked_mean(mean, terms, weights),
            classes=label_array(labels.values.tolist(), labels),
            truth=truth,
            stratified=flag(stratified, "stratified"),
            limits=limits,
            bounded=flag(bounded, "bounded"),
        )

    def __repr__(self) -> str:
        return f"<RowLosses: {len(self.weights)} rows, mean={_shown(self.mean)}, stderr={_shown(self.stderr)}>"

    @cached_property
    def stderr(self) -> Mean:
        """The standard error of `mean`."""
        return _result([standard_error(sample) for sample in self._samples()], self.terms)

    def interval(self, level: float = 0.95) -> tuple[Mean, Mean]:
        """A confidence interval for the loss: two floats, or two (L,) arrays for a path.

        With many rows it is ``mean ± z * stderr``. With few it is wider, and holds even if no row is wrong.

        Parameters
        ----------
        level : float
            How often such intervals are to hold the true loss; strictly between 0 and 1.
        """
        return _limited_interval(
            self._samples(), normal_quantile(level), self.mean, self.terms, open_ends=(False, not self.bounded)
        )

    def _samples(self) -> list[Sample]:
        return _samples(self.terms, self, self.limits, stratified=self.stratified, bounded=self.bounded)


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

    For the error with equal weights, the p-value is that of the mid-p McNemar test, the default of MATLAB's
    ``testcholdout``. Otherwise it is the normal test of ``sum(w * d) / sqrt(sum(w**2 * d**2))``, for the rows' weights
    w and differences d.

    Parameters
    ----------
    a, b : RowLosses
        Of the same rows, with the same labels and weights. Either may be of a path, or both of paths of one length.
    level : float
        Of the confidence interval; strictly between 0 and 1.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from ecocloss import row_losses
    >>> y = [0, 1] * 10
    >>> result = compare(row_losses(y, y), row_losses(y, [0] * 20))
    >>> result.difference, round(result.p_value, 4)
    (-0.5, 0.001)
    """
    z = normal_quantile(level)
    places = _check_pair(a, b)
    differences = a.terms - b.terms
    difference = a.mean - b.mean
    bounded = a.bounded and b.bounded
    limits = a.limits - b.limits[::-1, places]
    samples = _samples(differences, a, limits, stratified=a.stratified and b.stratified, bounded=bounded)
    low, high = _limited_interval(samples, z, difference, differences, open_ends=(not bounded, not bounded))
    counts_errors = _counts_errors(a) and _counts_errors(b)
    return Comparison(
        difference=difference,
        stderr=_result([standard_error(sample) for sample in samples], differences),
        low=low,
        high=high,
        p_value=_result([_p_value(sample, counts_errors) for sample in samples], differences),
    )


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
    mislabelled = (places[a.truth] != b.truth) & (a.weights > 0) & (b.weights > 0)
    if mislabelled.any():
        row = mislabelled.argmax()
        raise ValueError(
            f"a and b must be of the same rows in the same order, but row {row} has the label "
            f"{a.classes.item(a.truth[row])!r} in a and {b.classes.item(b.truth[row])!r} in b"
        )
    reweighted = ~np.isclose(a.weights, b.weights, rtol=_SAME_WEIGHT, atol=0)
    if reweighted.any():
        row = reweighted.argmax()
        raise ValueError(
            f"a and b must have the same weights, but row {row} has {a.weights[row]:.6g} in a and "
            f"{b.weights[row]:.6g} in b. Give both the same sample_weight and prior; a model uses its own prior "
            "unless it is given another, such as prior='empirical'"
        )
    return places


def _counts_errors(rows: RowLosses) -> bool:
    return rows.bounded and bool(((rows.terms == 0) | (rows.terms == 1)).all())


def _p_value(sample: Sample, counts_errors: bool) -> float:
    equal_weights = np.ptp(sample.weights) <= _SAME_WEIGHT * sample.weights.max()
    if counts_errors and equal_weights:
        return mcnemar_p(int((sample.terms < 0).sum()), int((sample.terms > 0).sum()))
    return normal_p(sample.terms, sample.weights)


def _samples(terms: Floats, rows: RowLosses, limits: Floats, *, stratified: bool, bounded: bool) -> list[Sample]:
    """A sample of the `terms` for each point of their path, with the weights and the classes of `rows`."""
    counted = rows.weights > 0
    weights = rows.weights[counted]
    if stratified:
        strata = rows.truth[counted].astype(np.intp)
        least, greatest = limits
    else:
        strata = np.zeros(len(weights), np.intp)
        least = limits[0].min(keepdims=True)
        greatest = limits[1].max(keepdims=True)

    def sample(values: Floats) -> Sample:
        if bounded:
            return Sample(values, weights, strata, least, greatest)
        low = np.minimum(least, -typical_extreme(-values))
        high = np.maximum(greatest, typical_extreme(values))
        return Sample(values, weights, strata, low, high)

    return [sample(layer[counted]) for layer in np.atleast_2d(terms)]


def _limited_interval(
    samples: list[Sample], z: float, mean: Mean, terms: Floats, *, open_ends: tuple[bool, bool]
) -> tuple[Mean, Mean]:
    """Each sample's interval. It is cut to what the terms can average, unless that end is open, and holds the mean."""
    lows = []
    highs = []
    for sample, estimate in zip(samples, np.atleast_1d(mean)):
        low, high = interval(sample, z) if np.isfinite(estimate) else (np.nan, np.nan)
        if not open_ends[0]:
            low = max(low, float(sample.weights @ sample.least[sample.strata]))
        if not open_ends[1]:
            high = min(high, float(sample.weights @ sample.greatest[sample.strata]))
        lows.append(np.minimum(low, estimate))
        highs.append(np.maximum(high, estimate))
    return _result(lows, terms), _result(highs, terms)


def _result(values: list[Any], terms: Floats) -> Mean:
    """A value for each point of the path of the `terms`, or a float if they have none."""
    return parameter(values, "values", finite=False) if terms.ndim == 2 else float(values[0])


@np.errstate(all="ignore")
def _checked_mean(mean: Any, terms: Floats, weights: Floats) -> Mean:
    """The mean is stored, so that it is the loss to the last bit."""
    stated = parameter(mean, "mean", finite=False)
    if stated.shape != terms.shape[:-1]:
        raise ValueError(f"mean must have shape {terms.shape[:-1]}, got {stated.shape}")
    rounding = 1e-6 * (np.abs(terms) @ weights) + 1e-280 * (1 + np.abs(terms).max())  # the sums may underflow
    if (np.abs(stated - terms @ weights) > rounding).any():
        raise ValueError(f"mean must be terms @ weights, {terms @ weights}; got {stated}")
    return stated if stated.ndim else float(stated)


def _shown(value: Mean) -> str:
    if np.ndim(value):
        return f"[{', '.join(map(_shown, value))}]"
    return f"{value:.4g}"
