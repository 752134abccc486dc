"""Training a naive Bayes model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from ..._inputs.checks import is_a, listing, logger, option
from ..._inputs.parameters import parameter, require
from ..._inputs.tables import Table
from ..._running.blocks import Run
from ...typing import (
    Bandwidths,
    Categorical,
    Distributions,
    Floats,
    Kernels,
    Matrix,
    ObservationsIn,
    Prior,
    Supports,
    Unseen,
    Weighting,
)
from ..recipe import Recipe
from ..training import TrainingSet
from .densities import KERNELS, Density
from .estimates import TINY, fit_categorical, fit_kernel, fit_normal, fit_tokens
from .model import DISTRIBUTIONS, UNSEEN, NaiveBayesModel

_SUPPORTS = {"unbounded": (-math.inf, math.inf), "positive": (0.0, math.inf)}


def fit_naive_bayes(
    X: Any,
    y: Any,
    *,
    distribution: Distributions | None = None,
    kernel: Kernels = "normal",
    bandwidth: Bandwidths = None,
    support: Supports = "unbounded",
    smoothing: float = 1,
    unseen: Unseen = "skip",
    categorical: Categorical | None = None,
    classes: Any = None,
    sample_weight: Any = None,
    weighting: Weighting | None = None,
    prior: Prior | None = None,
    cost: Matrix | None = None,
    observations_in: ObservationsIn = "rows",
) -> NaiveBayesModel:
    """Fit a density to each predictor in each class, like MATLAB's ``fitcnb``.

    A missing cell is left out of the fit, and later of the product. `distribution`, `kernel`,
    `bandwidth` and `support` each take one value, a list with one for each predictor, or a mapping
    from column name (or number, for a matrix). X may be sparse only for ``"mn"``.

    Parameters
    ----------
    X : (n, p) array, sparse matrix or table
        A table is a pandas or Polars frame, an Arrow table, a dict of columns or a structured array.
    y : (n,) labels, or the name of a column of X
        Rows with a missing label are left out.
    distribution : {"normal", "kernel", "mvmn", "mn"}, optional
        By default normal for numbers, and mvmn (categorical) for text, booleans and categoricals.
        ``"mn"`` reads the columns as token counts, and applies to all or none.
    kernel : {"normal", "box", "triangle", "epanechnikov"}
    bandwidth : float or "matlab", optional
        Also (K, 1) for one a class, or (K, p). By default, and for None or NaN, a rule of thumb.
        ``"matlab"`` is MATLAB's rule, which differs where most of a class's values are equal.
    support : "unbounded", "positive" or (low, high)
    smoothing : float
        The pseudo-count of ``"mn"`` and ``"mvmn"``.
    unseen : {"skip", "prior"}
        A level not seen in training counts as missing, or gives the whole row the prior, as in MATLAB.
    categorical : column names or numbers, or "all", optional
        Predictors to take as categories, whatever their type and however their values look.
    classes : (K,) labels, optional
        The classes in order, which are then taken as they are. By default the sorted labels, or a categorical's order.
    sample_weight : (n,) array, or the name of a column of X, optional
    weighting : {"relative", "counts"}, optional
        With ``"relative"``, only the ratios of the weights matter. With ``"counts"``, a row stands for that many rows.
        The default is relative, but refuses what looks like a table of counts.
    prior : (K,) array, mapping from label, "uniform" or "empirical", optional
        Each class's row weights are scaled to sum to its prior. By default the weighted class shares.
    cost : (K, K) array, optional
        `predict` and the default loss choose the class of least expected cost.
    observations_in : {"rows", "columns"}
        With ``"columns"``, a matrix X is (p, n).

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> round(fit_naive_bayes(X, y).loss(X, y), 4)
    0.04
    """
    recipe = BayesRecipe(
        X,
        y,
        distribution=distribution,
        kernel=kernel,
        bandwidth=bandwidth,
        support=support,
        smoothing=smoothing,
        unseen=unseen,
        categorical=categorical,
        classes=classes,
        sample_weight=sample_weight,
        weighting=weighting,
        prior=prior,
        cost=cost,
        observations_in=observations_in,
    )
    return recipe.train(recipe.data, Run())


class BayesRecipe(Recipe[NaiveBayesModel]):
    """The arguments of `fit_naive_bayes`, checked. Those that are `shared` with other fits go to the `TrainingSet`."""

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        distribution: Any = None,
        kernel: Any = "normal",
        bandwidth: Any = None,
        support: Any = "unbounded",
        smoothing: float = 1,
        unseen: str = "skip",
        **shared: Any,
    ) -> None:
        self.unseen = option(unseen, "unseen", UNSEEN)
        self.smoothing = parameter(smoothing, "smoothing")
        if self.smoothing.ndim or self.smoothing < 0:
            raise ValueError(f"smoothing must be one number, not negative; got {smoothing!r}")
        self.data = data = TrainingSet(X, y, **shared)
        table = data.table
        distribution, kernel, bandwidth, support = map(_labelled, (distribution, kernel, bandwidth, support))
        self.kinds, declared = _distributions(distribution, data)
        for name, value in {"kernel": kernel, "bandwidth": bandwidth, "support": support}.items():
            for j, each in enumerate(_by_column(value, name, table) if isinstance(value, Mapping) else ()):
                if each is not None and self.kinds[j] != "kernel":
                    raise ValueError(f"{name} is given for {table.name(j)}, whose distribution is not 'kernel'")
        self.kernels = [option(each, "kernel", KERNELS) for each in _by_column(kernel, "kernel", table, "normal")]
        self.supports = _supports(support, table)
        self.widths, self.by_matlabs_rule = _bandwidths(bandwidth, table, len(data.classes))
        if "kernel" not in self.kinds and (
            set(self.kernels) != {"normal"} or set(self.supports) != {_SUPPORTS["unbounded"]} or bandwidth is not None
        ):
            raise ValueError("kernel, bandwidth and support need distribution='kernel' for some column")
        logger.debug("distributions, as given or by column type: %s", listing(self.kinds, 50))
        data.judge_categories([j for j, kind in enumerate(self.kinds) if kind == "mvmn"], declared)

    def train(self, data: TrainingSet, run: Run) -> NaiveBayesModel:
        if "mn" in self.kinds:
            return NaiveBayesModel(fit_tokens(data, self.smoothing), unseen=self.unseen, **data.description())
        normal = [j for j, kind in enumerate(self.kinds) if kind == "normal"]
        densities: dict[int, Density] = dict(zip(normal, fit_normal(data, normal)))
        for j, kind in enumerate(self.kinds):
            if kind == "kernel":
                settings = self.kernels[j], self.supports[j], self.widths[:, j], self.by_matlabs_rule[j]
                densities[j] = fit_kernel(data, j, *settings)
            elif kind == "mvmn":
                densities[j] = fit_categorical(data, j, self.smoothing)
        return NaiveBayesModel([densities[j] for j in sorted(densities)], unseen=self.unseen, **data.description())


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


def _distributions(distribution: Any, data: TrainingSet) -> tuple[list[str], set[int]]:
    """Each column's distribution, and the columns that the caller made categorical."""
    table = data.table
    stated = [
        kind if kind is None else option(kind, "distribution", DISTRIBUTIONS)
        for kind in _by_column(distribution, "distribution", table)
    ]
    for j in data.declared:  # one distribution for all the columns is for those not named categorical
        if stated[j] not in (None, "mvmn") and (stated[j] == "mn" or not isinstance(distribution, str)):
            raise ValueError(f"{table.name(j)} is in categorical=, so its distribution cannot be {stated[j]!r}")
        stated[j] = "mvmn"
    declared = {j for j, kind in enumerate(stated) if kind == "mvmn"}
    kinds = [kind or ("mvmn" if data.categorical[j] else "normal") for j, kind in enumerate(stated)]
    if "mn" in kinds and len(set(kinds)) > 1:
        raise ValueError(f"distribution 'mn' applies to all columns or none, got {listing(kinds)}")
    if table.sparse and "mn" not in kinds:
        raise TypeError("X must be dense unless distribution='mn', got a sparse matrix; pass X.toarray()")
    return kinds, declared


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


def _bandwidths(bandwidth: Any, table: Table, K: int) -> tuple[Floats, list[bool]]:
    """(K, p), with NaN where a rule of thumb is to apply; and for each column, whether that is MATLAB's."""
    p = table.n_columns
    by_matlabs_rule = [False] * p
    if isinstance(bandwidth, Mapping | str) or (isinstance(bandwidth, list) and str in map(type, bandwidth)):
        columns = []
        for j, each in enumerate(_by_column(bandwidth, "bandwidth", table)):
            by_matlabs_rule[j] = isinstance(each, str) and bool(option(each, "bandwidth", ["matlab"], " or numbers"))
            columns.append(parameter(None if by_matlabs_rule[j] else each, "bandwidth", finite=False))
        if odd := [each.shape for each in columns if each.shape not in ((), (K,))]:
            raise ValueError(f"a column's bandwidth must be a number or have shape ({K},), got {odd[0]}")
        bandwidth = np.transpose([np.broadcast_to(each, K) for each in columns])
    widths = parameter(bandwidth, "bandwidth", finite=False)
    if widths.shape not in ((), (p,), (1, p), (K, 1), (K, p)):
        raise ValueError(f"bandwidth must be a number or have shape ({p},), ({K}, 1) or ({K}, {p}); got {widths.shape}")
    require(np.isnan(widths) | ((widths >= TINY) & (widths < np.inf)), widths, "bandwidth", "positive and finite")
    return np.broadcast_to(widths, (K, p)), by_matlabs_rule
