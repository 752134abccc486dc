"""Estimating each kind of density from the training rows."""

import numpy as np

from ..._inputs.arrays import gaps, is_sparse
from ..._inputs.checks import RowError, logger
from ..._inputs.weights import shares
from ...typing import Floats, Integers
from ..moments import weighted_moments
from ..training import TrainingSet
from .densities import CategoricalDensity, Density, KernelDensity, NormalDensity, TokenDensity, unbounded
from .likelihood import without_gaps

TINY = np.finfo(np.float64).tiny


def _unrepresentable(data: TrainingSet, j: int) -> ValueError:
    return ValueError(f"the spread of {data.table.name(j)} is too large or too small for float64; rescale it")


def _members(data: TrainingSet) -> list[Integers]:
    """Each class's rows. An absent class needs some density, though it will never be chosen, so it gets them all."""
    return [rows if len(rows) else np.arange(len(data.rows)) for rows in data.members]


def _moments(values: Floats, weights: Floats) -> Floats:
    """(4, p) from (p, n): count, mean, variance and whether constant, each over the values present."""
    result = np.array([np.full(len(values), len(weights)), *weighted_moments(values, weights)])
    for j in np.flatnonzero(np.isnan(result[1])):
        present = ~np.isnan(values[j])
        if present.any():
            result[:, j] = present.sum(), *weighted_moments(values[j, present], weights[present])
        else:
            result[:, j] = 0, np.nan, np.nan, True
    return result


@np.errstate(all="ignore")
def fit_normal(data: TrainingSet, columns: list[int]) -> list[NormalDensity]:
    if not columns:
        return []
    X = data.numbers(columns)
    by_class = [_moments(np.ascontiguousarray(X[rows].T), data.weights[rows]) for rows in _members(data)]
    count, mean, variance, constant = np.stack(by_class, axis=-1)
    ignored = np.zeros(len(columns), bool)
    if len(flat := np.flatnonzero(constant.any(axis=1))):
        _, overall_mean, overall_variance, ignored[flat] = _moments(X[:, flat].T, data.weights)
        mean[flat] = np.where(count[flat] == 0, overall_mean[:, None], mean[flat])
        variance[flat] = np.where(constant[flat], overall_variance[:, None] / (count[flat] + 1), variance[flat])
        logger.debug(
            "%d columns have no spread in some class, which borrows the column's; %d have none and are ignored",
            len(flat),
            ignored.sum(),
        )
    usable = ((variance >= TINY) & (variance < np.inf) & np.isfinite(mean)).all(axis=1)
    if not (usable | ignored).all():
        raise _unrepresentable(data, columns[(usable | ignored).argmin()])
    return list(map(NormalDensity, mean, np.sqrt(variance)))


def _deviation(t: Floats) -> float:
    """The standard deviation: exactly 0 for a constant, and safe from overflow."""
    span = np.ptp(t)
    return float(span and ((t - t[0]) / span).std(ddof=1) * span)


def _rule_of_thumb(t: Floats, column: Floats, as_matlab: bool) -> float:
    """Silverman's, from the median deviation. If that is 0, MATLAB takes the range, and then 1 whatever the units."""
    deviations = np.abs(t - np.median(t))
    spread = np.median(deviations) / 0.6745
    if not spread and as_matlab:
        spread = np.ptp(t)
    elif not spread and deviations.any():  # capped, so that one wild value does not flatten the peak
        spread = min(_deviation(t), np.quantile(deviations[deviations > 0], 0.5, method="lower") / 0.6745)
    elif not spread:
        spread = _deviation(column)
    return float(spread * (4 / (3 * len(t))) ** 0.2) if spread else 1.0


@np.errstate(all="ignore")
def fit_kernel(
    data: TrainingSet, j: int, kernel: str, support: tuple[float, float], widths: Floats, as_matlab: bool
) -> Density:
    x = data.numbers([j])[:, 0]
    present = ~np.isnan(x)
    if not present.any():
        return NormalDensity(*np.full((2, len(widths)), np.nan))
    t, log_jacobian = unbounded(x, support)
    if (outside := log_jacobian == -np.inf).any():
        row = outside.argmax()
        raise RowError(
            data.rows[row], f"{data.table.name(j)} must lie strictly inside its support {support}, got {x[row]}"
        )
    column = t[present]
    if not as_matlab and np.isnan(widths).all() and not np.ptp(column):
        kernel = "normal"  # the same in every class and nowhere 0, so that a constant column decides nothing
    samples, weights, bandwidth = [], [], []
    for members, width in zip(_members(data), widths):
        rows = members[present[members]] if present[members].any() else np.flatnonzero(present)
        sample, places = np.unique(x[rows], return_inverse=True)
        weight = np.bincount(places, shares(data.weights[rows]))
        samples.append(sample[weight > 0])
        weights.append(weight[weight > 0])
        bandwidth.append(_rule_of_thumb(t[rows], column, as_matlab) if np.isnan(width) else width)
    if not all(TINY <= width < np.inf for width in bandwidth) or not np.ptp(column) < np.inf:
        raise _unrepresentable(data, j)
    return KernelDensity(samples, weights, bandwidth, kernel, support)


def _weighted_counts(codes: Integers, weights: Floats, n_levels: int) -> Floats:
    """Each level's share of the weight, times the number of values present."""
    present = codes >= 0
    if not present.any():
        return np.zeros(n_levels)
    totals = np.bincount(codes[present], weights[present] / weights[present].max(), n_levels)
    return totals * (present.sum() / totals.sum())


@np.errstate(all="ignore")
def _smoothed_shares(counts: Floats, smoothing: Floats) -> Floats:
    """Each class's (count + smoothing) / total. Without smoothing, a class with no counts gets equal shares."""
    smoothed = np.where(counts.any(axis=1, keepdims=True), counts + smoothing, 1)
    if not np.isfinite(smoothed.sum()):
        raise ValueError("the counts in X, with smoothing, are too large to add up in float64")
    return smoothed / smoothed.sum(axis=1, keepdims=True)


@np.errstate(under="ignore")
def fit_categorical(data: TrainingSet, j: int, smoothing: Floats) -> CategoricalDensity:
    levels, codes = data.categories(j)
    counts = np.array([_weighted_counts(codes[rows], data.weights[rows], len(levels)) for rows in _members(data)])
    return CategoricalDensity(levels, _smoothed_shares(counts, smoothing))


@np.errstate(all="ignore")
def fit_tokens(data: TrainingSet, smoothing: Floats) -> list[Density]:
    X = data.numbers(list(range(data.table.n_columns)), tokens=True)
    counts = np.zeros((len(_members(data)), X.shape[1]))
    for row, members in zip(counts, _members(data)):
        block, weights = X[members], data.weights[members] / data.weights[members].max()
        missing = gaps(block)
        present, weight = len(members) - np.ones(len(members)) @ missing, np.full(len(row), weights.sum())
        if len(partial := np.flatnonzero(present < len(members))):
            missing = missing[:, partial]
            weight[partial] = weights @ ((missing.toarray() if is_sparse(missing) else missing) == 0)
        row += np.where(weight > 0, weights @ without_gaps(block)[0] / weight * present, 0)
    return list(map(TokenDensity, _smoothed_shares(counts, smoothing).T))
