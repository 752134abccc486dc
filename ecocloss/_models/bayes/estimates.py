"""Estimating each kind of density from the training rows.

A row has a weight, of which only ratios matter, and a size: the number of rows that it stands for. The size is its
count under ``weighting="counts"``, and otherwise 1.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import Array, gaps, is_sparse, least
from ..._inputs.checks import RowError, logger
from ..._inputs.levels import Levels
from ..._inputs.weights import shares
from ..._stored import unchecked
from ...typing import Floats, Integers
from ..moments import moments_of, moments_of_sets
from ..row_sets import RowSets, points_of
from ..training import TrainingSet
from .densities import CategoricalDensity, KernelDensity, is_width, unbounded
from .likelihood import without_gaps
from .options import KernelOptions
from .packed import TokenDensities

_NORMAL_MEDIAN_DEVIATION = 0.6745  # in standard deviations, to the digits that MATLAB uses


@np.errstate(all="ignore")
def fit_normal(data: TrainingSet, columns: Sequence[int]) -> tuple[Floats, Floats]:
    """The (K, len(columns)) means and standard deviations."""
    if not columns:
        nothing = np.empty((len(data.classes), 0))
        return nothing, nothing
    X = data.numbers(columns)
    members = _members(data)
    classes = RowSets.of_sizes(list(map(len, members)), np.concatenate(members))
    v = np.concatenate([shares(data.weights[rows]) for rows in members])
    mean, deviation, span, size = moments_of_sets(points_of(X), classes, v, _sizes(data)[classes.rows])

    # A class without spread borrows from the whole column. If that has none either, the column is ignored.
    ignored = np.zeros(len(columns), bool)
    constant = ~(span > 0)
    flat = np.flatnonzero(constant.any(axis=0))
    if len(flat):
        whole = moments_of(X.take(flat, axis=1), data.weights, data.counts)
        mean[:, flat] = np.where(size[:, flat] == 0, whole.mean, mean[:, flat])
        borrowed = whole.deviation / np.sqrt(size[:, flat] + 1)
        deviation[:, flat] = np.where(constant[:, flat], borrowed, deviation[:, flat])
        ignored[flat] = ~(whole.range > 0)
        logger.debug(
            "%d columns have no spread in some class, which borrows the column's; %d have none and are ignored",
            len(flat),
            ignored.sum(),
        )
    usable = (is_width(deviation**2) & np.isfinite(mean)).all(axis=0) | ignored
    if not usable.all():
        raise _unrepresentable(data, columns[int(usable.argmin())])
    return mean, deviation


@np.errstate(all="ignore")
def fit_kernel(data: TrainingSet, j: int, options: KernelOptions) -> KernelDensity | None:
    """The density of column j, or None if it is empty."""
    x = data.numbers([j])[:, 0]
    present = ~np.isnan(x)
    if not present.any():
        return None
    mapped, log_jacobian = unbounded(x, options.support)
    outside = log_jacobian == -np.inf
    if outside.any():
        row = outside.argmax()
        problem = f"{data.table.name(j)} must lie strictly inside its support {options.support}, got {x[row]}"
        raise RowError(data.rows[row], problem)
    sizes = _sizes(data)
    column = _RepeatedValues(mapped[present], sizes[present])
    span = np.ptp(column.values)

    samples = []
    weights = []
    bandwidth = options.bandwidth.copy()
    for k, members in enumerate(_members(data)):
        rows = members[present[members]]
        if not len(rows):  # a class without values takes the whole column's
            rows = np.flatnonzero(present)
        distinct, places = np.unique(x[rows], return_inverse=True)
        samples.append(distinct)
        weights.append(np.bincount(places, shares(data.weights[rows])))
        if np.isnan(bandwidth[k]):
            occurrences = np.bincount(places, sizes[rows]).astype(np.float64)
            sample = _RepeatedValues(unbounded(distinct, options.support)[0], occurrences)
            bandwidth[k] = _rule_of_thumb(sample, column, options.as_matlab)
    if not (is_width(bandwidth).all() and span < np.inf):
        raise _unrepresentable(data, j)

    kernel = options.kernel
    if not span and not options.as_matlab and np.isnan(options.bandwidth).all():
        kernel = "normal"  # the same in every class and nowhere 0, so that a constant column decides nothing
    return KernelDensity(samples, weights, bandwidth, kernel, options.support)


class _RepeatedValues(NamedTuple):
    """Values, and the whole number of times that each occurs. Every statistic is that of the repeated values."""

    values: Floats
    counts: Floats

    def middle(self) -> tuple[float, float]:
        """The lower and the upper median."""
        order = np.argsort(self.values, kind="stable")  # linear for ascending values and for their deviations
        ends = self.counts[order].cumsum()
        n = ends[-1]
        lower, upper = self.values[order[np.searchsorted(ends, [(n - 1) // 2, n // 2], side="right")]]
        return lower, upper

    def median(self) -> float:
        lower, upper = self.middle()
        return lower if lower == upper else (lower + upper) / 2

    def std(self) -> float:
        """Exactly 0 for a constant, and safe from overflow."""
        span = np.ptp(self.values)
        if not span:
            return 0.0
        n = self.counts.sum()
        scaled = (self.values - self.values[0]) / span
        scaled -= self.counts @ scaled / n
        return float(np.sqrt(self.counts @ scaled**2 / (n - 1)) * span)


def _rule_of_thumb(sample: _RepeatedValues, column: _RepeatedValues, as_matlab: bool) -> float:
    """Silverman's bandwidth for one class's `sample` of a `column`, or 1 if no spread can be found."""
    spread = _spread(sample, column, as_matlab)
    return float(spread * (4 / (3 * sample.counts.sum())) ** 0.2) if spread else 1.0


def _spread(sample: _RepeatedValues, column: _RepeatedValues, as_matlab: bool) -> float:
    """An estimate of the standard deviation, from the median deviation unless that is 0."""
    deviations = np.abs(sample.values - sample.median())
    median_deviation = _RepeatedValues(deviations, sample.counts).median()
    if median_deviation:
        return median_deviation / _NORMAL_MEDIAN_DEVIATION
    if as_matlab:
        return float(np.ptp(sample.values))
    apart = deviations > 0
    if not apart.any():
        return column.std()
    # The cap keeps one wild value from flattening the peak.
    cap, _ = _RepeatedValues(deviations[apart], sample.counts[apart]).middle()
    return min(sample.std(), cap / _NORMAL_MEDIAN_DEVIATION)


@np.errstate(under="ignore")
def fit_categorical(data: TrainingSet, columns: Sequence[int], smoothing: float) -> dict[int, CategoricalDensity]:
    densities: dict[int, CategoricalDensity] = {}
    if not columns:
        return densities
    K = len(data.classes)
    members = _members(data)
    rows, classes, weights = _end_to_end(data, members)
    in_table = data.rows[rows]
    by_size = defaultdict(list)  # columns with as many levels share an array, which is checked and smoothed in one go
    for j in columns:
        by_size[len(data.all_categories[j].levels)].append(j)
    for m, group in by_size.items():
        starts = classes * m
        counts = np.zeros((len(group), K, m))
        for own, j in zip(counts, group):
            codes = data.all_categories[j].codes.take(in_table)
            if least(codes) >= 0:
                own[:] = _counts(starts + codes, weights, K, m)
        are_whole: Any = counts.max(axis=1).all(axis=1)  # no gaps, and no level that a fold lacks
        _smooth(counts.reshape(len(group) * K, m), smoothing)
        for j, own, is_whole in zip(group, counts, are_whole.tolist()):
            levels = data.all_categories[j].levels
            if not (is_whole and m):
                levels, own = _counts_present(data, j, members)
                _smooth(own, smoothing)
            densities[j] = unchecked(CategoricalDensity, levels=levels, probability=own)
    return densities


def _counts_present(data: TrainingSet, j: int, members: list[Integers]) -> tuple[Array, Floats]:
    """The levels that the rows of column j have, and their `_counts` in the rows without a gap."""
    levels, codes = data.categories(j)
    rows, classes, weights = _end_to_end(data, [own[codes[own] >= 0] for own in members])
    return Levels(levels).values, _counts(classes * len(levels) + codes[rows], weights, len(members), len(levels))


def _counts(places: Integers, weights: Floats, K: int, m: int) -> Floats:
    """(K, m): each class's weight on each level, given each row's flat place in that array."""
    return np.bincount(places, weights, K * m).reshape(K, m).astype(np.float64, copy=False)


def _end_to_end(data: TrainingSet, members: list[Integers]) -> tuple[Integers, Integers, Floats]:
    """Some rows of each class, with their class numbers and their scaled weights."""
    classes = np.arange(len(members)).repeat(list(map(len, members)))
    weights = [_scaled_weights(data, rows) if len(rows) else np.empty(0) for rows in members]
    return np.concatenate(members), classes, np.concatenate(weights)


@np.errstate(all="ignore")
def fit_tokens(data: TrainingSet, smoothing: float) -> TokenDensities:
    X = data.numbers(range(data.table.n_columns), tokens=True)
    counts = np.empty((len(data.classes), X.shape[1]))
    for k, rows in enumerate(_members(data)):
        block = X[rows]
        weights = _scaled_weights(data, rows)
        filled, incomplete = without_gaps(block)
        counts[k] = weights @ filled
        if incomplete.any() and data.counts is None:  # counts are their rows' sizes, whichever rows are present
            _rescale_for_gaps(counts[k], block, weights)
    _smooth(counts, smoothing)
    return TokenDensities(counts)


def _rescale_for_gaps(counts: Floats, block: Any, weights: Floats) -> None:
    """Make the weights of the rows that are present in each column sum to the number of those rows, in place."""
    missing = gaps(block)
    columns = np.flatnonzero(np.ones(len(weights)) @ missing)
    missing = missing[:, columns]
    present = (missing.toarray() if is_sparse(missing) else missing) == 0
    weight = weights @ present
    counts[columns] = np.where(weight > 0, counts[columns] / weight * present.sum(axis=0), 0)


@np.errstate(all="ignore")
def _smooth(counts: Floats, smoothing: float) -> None:
    """Turn each class's counts into probabilities, in place. No counts at all give equal ones, even if unsmoothed."""
    total = counts.sum(axis=1, keepdims=True)
    pseudo_count = np.where(total, smoothing, 1)
    total += pseudo_count * counts.shape[1]
    if not np.isfinite(total).all():
        raise ValueError("the counts in X, with smoothing, are too large to add up in float64")
    counts += pseudo_count
    counts /= total


def _members(data: TrainingSet) -> list[Integers]:
    """Each class's rows. An absent class needs some density, though it will never be chosen, so it gets them all."""
    return [rows if len(rows) else np.arange(len(data.rows)) for rows in data.members]


def _sizes(data: TrainingSet) -> Floats:
    return np.ones(len(data.rows)) if data.counts is None else data.counts


def _scaled_weights(data: TrainingSet, rows: Integers) -> Floats:
    """The weights of some rows, scaled to sum to the rows' size."""
    if data.counts is not None:
        return data.counts[rows]
    weights = data.weights[rows]
    weights /= weights.max()  # so that the sum cannot overflow
    weights *= len(rows) / weights.sum()
    return weights


def _unrepresentable(data: TrainingSet, j: int) -> ValueError:
    return ValueError(f"the spread of {data.table.name(j)} is too large or too small for float64; rescale it")
