"""Training a naive Bayes model."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from ..._inputs.arrays import Codes, Floats, gaps, is_sparse, parameter, require
from ..._inputs.checks import RowError, is_a, listing, logger, option
from ..._inputs.tables import Table
from ..._inputs.weights import shares
from ..training import TrainingSet, weighted_moments
from .densities import KERNELS, CategoricalDensity, Density, KernelDensity, NormalDensity, TokenDensity, unbounded
from .likelihood import without_gaps
from .model import DISTRIBUTIONS, UNSEEN, NaiveBayesModel

_SUPPORTS = {"unbounded": (-math.inf, math.inf), "positive": (0.0, math.inf)}
_TINY = np.finfo(np.float64).tiny


def fit_naive_bayes(
    X: Any,
    y: Any,
    *,
    distribution: Any = None,
    kernel: Any = "normal",
    bandwidth: Any = None,
    support: Any = "unbounded",
    unseen: str = "skip",
    classes: Any = None,
    sample_weight: Any = None,
    prior: Any = None,
    cost: Any = None,
    observations_in: str = "rows",
) -> NaiveBayesModel:
    """Fit a density to each predictor in each class, like MATLAB's ``fitcnb``.

    A missing cell is left out of the fit, and later of the product. `distribution`, `kernel`,
    `bandwidth` and `support` each take one value, a list with one for each predictor, or a mapping
    from column name (or number, for a matrix).

    Parameters
    ----------
    X, y, classes, sample_weight, prior, observations_in
        As for `fit_ecoc`. X may be sparse only for ``"mn"``.
    distribution : {"normal", "kernel", "mvmn", "mn"}, optional
        By default normal for numbers, and mvmn (categorical) for text, booleans and categoricals.
        ``"mn"`` reads the columns as token counts, and applies to all or none.
    kernel : {"normal", "box", "triangle", "epanechnikov"}
    bandwidth : float, optional
        Also (K, 1) for one a class, or (K, p). By default, and for None or NaN, a rule of thumb.
    support : "unbounded", "positive" or (low, high)
    unseen : {"skip", "prior"}
        A level not seen in training counts as missing, or gives the whole row the prior, as in MATLAB.
    cost : (K, K) array, optional
        `predict` and the default loss choose the class of least expected cost.

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> round(fit_naive_bayes(X, y).loss(X, y), 4)
    0.04
    """
    unseen = option(unseen, "unseen", UNSEEN)
    data = TrainingSet(X, y, classes, sample_weight, prior, cost, observations_in)
    table = data.table
    distribution, kernel, bandwidth, support = map(_labelled, (distribution, kernel, bandwidth, support))
    kinds = _distributions(distribution, table)
    for name, value in {"kernel": kernel, "bandwidth": bandwidth, "support": support}.items():
        for j, each in enumerate(_by_column(value, name, table) if isinstance(value, Mapping) else ()):
            if each is not None and kinds[j] != "kernel":
                raise ValueError(f"{name} is given for {table.name(j)}, whose distribution is not 'kernel'")
    kernels = [option(each, "kernel", KERNELS) for each in _by_column(kernel, "kernel", table, "normal")]
    supports = _supports(support, table)
    widths = _bandwidths(bandwidth, table, len(data.classes))
    if "kernel" not in kinds and (
        set(kernels) != {"normal"} or set(supports) != {_SUPPORTS["unbounded"]} or bandwidth is not None
    ):
        raise ValueError("kernel, bandwidth and support need distribution='kernel' for some column")
    logger.debug("distributions, as given or by column type: %s", listing(kinds, 50))

    if "mn" in kinds:
        return NaiveBayesModel(_fit_tokens(data), unseen=unseen, **data.description())
    normal = [j for j, kind in enumerate(kinds) if kind == "normal"]
    densities: dict[int, Density] = dict(zip(normal, _fit_normal(data, normal)))
    for j, kind in enumerate(kinds):
        if kind == "kernel":
            densities[j] = _fit_kernel(data, j, kernels[j], widths[:, j], supports[j])
        elif kind == "mvmn":
            densities[j] = _fit_categorical(data, j)
    return NaiveBayesModel([densities[j] for j in range(len(kinds))], unseen=unseen, **data.description())


def _labelled(value: Any) -> Any:
    """A series indexed by column name, such as one made from ``frame.dtypes``, is a mapping."""
    return value.to_dict() if is_a(value, "pandas", "Series") and value.index.inferred_type == "string" else value


def _by_column(value: Any, name: str, table: Table, default: Any = None) -> list[Any]:
    """One value, a list or a mapping, as a list with an entry for each predictor."""
    if isinstance(value, Mapping):
        keys = range(table.n_columns) if table.names is None else table.names
        if unknown := [key for key in value if key not in keys]:
            raise ValueError(f"{name} names {listing(unknown)}, which are not among the predictors {listing(keys)}")
        values = [value.get(key) for key in keys]
    elif isinstance(value, str) or not hasattr(value, "__len__"):
        values = [value] * table.n_columns
    elif len(values := list(value)) != table.n_columns:
        raise ValueError(f"{name} must have an entry for each of the {table.n_columns} predictors, got {len(values)}")
    return [default if each is None else each for each in values]


def _distributions(distribution: Any, table: Table) -> list[str]:
    stated = _by_column(distribution, "distribution", table)
    if None in stated:
        defaults = ("mvmn" if categorical else "normal" for categorical in table.categorical())
        stated = [default if kind is None else kind for kind, default in zip(stated, defaults)]
    kinds = [option(kind, "distribution", DISTRIBUTIONS) for kind in stated]
    if "mn" in kinds and len(set(kinds)) > 1:
        raise ValueError(f"distribution 'mn' applies to all columns or none, got {listing(kinds)}")
    if table.sparse and "mn" not in kinds:
        raise TypeError("X must be dense unless distribution='mn', got a sparse matrix; pass X.toarray()")
    return kinds


def _supports(support: Any, table: Table) -> list[tuple[float, float]]:
    def bounds(value: Any) -> tuple[float, float]:
        if isinstance(value, str):
            return _SUPPORTS[option(value, "support", _SUPPORTS, " or (low, high)")]
        pair = parameter(value, "support", finite=False)
        if pair.shape != (2,) or not pair[0] < pair[1]:
            raise ValueError(f"support must be 'unbounded', 'positive' or (low, high) with low < high, got {value!r}")
        return float(pair[0]), float(pair[1])

    if isinstance(support, list | tuple | np.ndarray) and all(isinstance(each, Real) for each in support):
        return [bounds(support)] * table.n_columns
    return [bounds(each) for each in _by_column(support, "support", table, "unbounded")]


def _bandwidths(bandwidth: Any, table: Table, K: int) -> Floats:
    """(K, p), with NaN where the rule of thumb is to apply."""
    p = table.n_columns
    if isinstance(bandwidth, Mapping):
        columns = [parameter(each, "bandwidth", finite=False) for each in _by_column(bandwidth, "bandwidth", table)]
        if odd := [each.shape for each in columns if each.shape not in ((), (K,))]:
            raise ValueError(f"a column's bandwidth must be a number or have shape ({K},), got {odd[0]}")
        bandwidth = np.transpose([np.broadcast_to(each, K) for each in columns])
    widths = parameter(bandwidth, "bandwidth", finite=False)
    if widths.shape not in ((), (p,), (1, p), (K, 1), (K, p)):
        raise ValueError(f"bandwidth must be a number or have shape ({p},), ({K}, 1) or ({K}, {p}); got {widths.shape}")
    require(np.isnan(widths) | ((widths >= _TINY) & (widths < np.inf)), widths, "bandwidth", "positive and finite")
    return np.broadcast_to(widths, (K, p))


def _unrepresentable(data: TrainingSet, j: int) -> ValueError:
    return ValueError(f"the spread of {data.table.name(j)} is too large or too small for float64; rescale it")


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
def _fit_normal(data: TrainingSet, columns: list[int]) -> list[NormalDensity]:
    if not columns:
        return []
    X = data.numbers(columns)
    by_class = [_moments(np.ascontiguousarray(X[rows].T), data.weights[rows]) for rows in data.members]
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
    usable = ((variance >= _TINY) & (variance < np.inf) & np.isfinite(mean)).all(axis=1)
    if not (usable | ignored).all():
        raise _unrepresentable(data, columns[(usable | ignored).argmin()])
    return list(map(NormalDensity, mean, np.sqrt(variance)))


def _rule_of_thumb(t: Floats) -> float:
    spread = np.median(np.abs(t - np.median(t))) / 0.6745 or np.ptp(t)
    return float(spread * (4 / (3 * len(t))) ** 0.2) if spread else 1.0


@np.errstate(all="ignore")
def _fit_kernel(data: TrainingSet, j: int, kernel: str, widths: Floats, support: tuple[float, float]) -> Density:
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
    samples, weights, bandwidth = [], [], []
    for members, width in zip(data.members, widths):
        rows = members[present[members]] if present[members].any() else np.flatnonzero(present)
        sample, places = np.unique(x[rows], return_inverse=True)
        weight = np.bincount(places, shares(data.weights[rows]))
        samples.append(sample[weight > 0])
        weights.append(weight[weight > 0])
        bandwidth.append(_rule_of_thumb(t[rows]) if np.isnan(width) else width)
    if not all(_TINY <= width < np.inf for width in bandwidth) or not np.ptp(t[present]) < np.inf:
        raise _unrepresentable(data, j)
    return KernelDensity(samples, weights, bandwidth, kernel, support)


def _weighted_counts(codes: Codes, weights: Floats, n_levels: int) -> Floats:
    """Each level's share of the weight, times the number of values present."""
    present = codes >= 0
    if not present.any():
        return np.zeros(n_levels)
    totals = np.bincount(codes[present], weights[present] / weights[present].max(), n_levels)
    return totals * (present.sum() / totals.sum())


@np.errstate(under="ignore")
def _fit_categorical(data: TrainingSet, j: int) -> CategoricalDensity:
    levels, codes = data.levels(j)
    if levels.dtype.kind == "f":
        data.numbers([j])  # refuses infinities
    smoothed = 1 + np.array([_weighted_counts(codes[rows], data.weights[rows], len(levels)) for rows in data.members])
    return CategoricalDensity(levels, smoothed / smoothed.sum(axis=1, keepdims=True))


@np.errstate(all="ignore")
def _fit_tokens(data: TrainingSet) -> list[Density]:
    X = data.numbers(list(range(data.table.n_columns)), counts=True)
    smoothed = np.ones((len(data.members), X.shape[1]))
    for row, members in zip(smoothed, data.members):
        block, weights = X[members], data.weights[members] / data.weights[members].max()
        missing = gaps(block)
        present, weight = len(members) - np.ones(len(members)) @ missing, np.full(len(row), weights.sum())
        if len(partial := np.flatnonzero(present < len(members))):
            missing = missing[:, partial]
            weight[partial] = weights @ ((missing.toarray() if is_sparse(missing) else missing) == 0)
        row += np.where(weight > 0, weights @ without_gaps(block)[0] / weight * present, 0)
    if not np.isfinite(smoothed.sum()):
        raise ValueError("the counts in X are too large to add up in float64")
    return list(map(TokenDensity, (smoothed / smoothed.sum(axis=1, keepdims=True)).T))
